"""What an importer has to read, and a run still may not keep: home folders, errors and private settings."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from benchproof.importers.facts import REPORTED, Facts, plain_key
from benchproof.importers.importer import Row
from benchproof.record.disclosure import Disclosure
from benchproof.record.homes import without_homes
from benchproof.record.secrets import MASK, plain_name
from benchproof.record.tags import TAGGED, Tagger
from benchproof.record.types import Request
from benchproof.text.numerals import is_numeral

# Some formats take any key that they don't know for a setting. Under these names, text is no setting to publish.
_PERSONAL = re.compile(
    r"(\w+_)?(prompt|question|message|reply|replie|response|answer|error|exception|traceback|author|owner|e_?mail)s?"
    r"(_(text|message|msg)s?)?|(\w+_)?texts?|(in|out)puts?|completions?|user(_?name)?|operator|(created|run|tested)_by"
)


@dataclass(frozen=True)
class Privacy:
    """The run's writer applies `disclosure` too, but by then settings have become names, an index and an extract."""

    disclosure: Disclosure = field(default_factory=Disclosure)
    _tagger: Tagger = field(default_factory=Tagger)

    @property
    def keeps_whole_files(self) -> bool:
        return "imported-files" in self.disclosure.kinds

    def facts(self, facts: Facts) -> Facts:
        """A private value stands as its tag, so that rows that differ in it stay apart."""
        return self.hiding(without_homes(facts), self.tag)

    def hiding(self, facts: Facts, hide: Callable[[Any], Any]) -> Facts:
        return {key: self._hidden(key, value, hide) for key, value in facts.items()}

    def tag(self, value: Any) -> str:
        text = str(value)
        return text if text == MASK or TAGGED.fullmatch(text) else f"{MASK}-{self._tagger.tag(text)}"

    def row(self, row: Row) -> Row:
        """But for its facts, which are made public as each source gives them."""
        return replace(
            row,
            figures=without_homes(row.figures),
            sources=without_homes(row.sources),
            notes=without_homes(row.notes),
            requests=self.requests(row.requests),
            checks=without_homes(row.checks),
        )

    def requests(self, requests: list[Request]) -> list[Request]:
        """A server's error may quote the prompt, and an import has no prompt to tell that by."""
        if "errors" in self.disclosure.kinds:
            return [
                structs.replace(request, error=without_homes(request.error)) if request.error else request
                for request in requests
            ]
        return [
            structs.replace(request, error=None, prompt=None, text=None)
            if request.error or request.prompt or request.text
            else request
            for request in requests
        ]

    def _hidden(self, path: str, value: Any, hide: Callable[[Any], Any]) -> Any:
        if isinstance(value, dict):
            return {key: self._hidden(f"{path}.{key}", item, hide) for key, item in value.items()}
        if isinstance(value, list):
            return [self._hidden(path, item, hide) for item in value]
        return hide(value) if value is not None and self._is_private(path, value) else value

    def _is_private(self, path: str, value: Any) -> bool:
        names = plain_key(path).removeprefix(REPORTED).split(".")
        if not self.disclosure.shown_names.isdisjoint(map(plain_name, names)):
            return False
        if "env" in names:
            return self.disclosure.hides("env", {names[-1]: value})
        if not isinstance(value, str) or is_numeral(value):
            return False
        return self.disclosure.hides(names[-1], value) or any(map(_PERSONAL.fullmatch, names))
