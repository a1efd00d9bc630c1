"""What an importer has to read, and a run still may not keep: home folders, errors, questions and private settings."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from benchproof.importers.facts import REPORTED, Facts, plain_key
from benchproof.importers.importer import Row
from benchproof.record.secrets import MASK
from benchproof.record.tags import TAGGED, Tagger
from benchproof.record.types import Case, Check, Request, TextKind
from benchproof.record.variables import is_public_variable
from benchproof.text.numerals import is_numeral

T = TypeVar("T")

# The files come from any machine. The last form is how lm-eval spells a model's path in a folder's name.
HOME = re.compile(
    r"""(?<![\w.~-])(?<!:/)(?:(?:/[\w.-]+){0,4}?/(?:home\d*|[Uu]sers)/[^/\s"',:;]+|/root(?![\w.-]))"""
    r"""|\b[A-Za-z]:[/\\]+[Uu]sers[/\\]+(?:[^/\\\n"':]{1,64}(?=[/\\])|[^/\\\s"']+)"""
    r"|(?<![^/])__(?:home|Users)__[^/]+?(?=__|/|$)"
)
_MAY_HAVE_HOME = re.compile(rb"[/\\_](home|[Uu]sers|root)")
# Some formats take any key that they don't know for a setting. Under these names, text is no setting to publish.
_PERSONAL = re.compile(
    r"(\w+_)?(prompt|question|message|reply|replie|response|answer|error|exception|traceback|author|owner|e_?mail)s?"
    r"(_(text|message|msg)s?)?|(\w+_)?texts?|(in|out)puts?|completions?|user(_?name)?|operator|(created|run|tested)_by"
)


@dataclass(frozen=True)
class Privacy:
    disclosed: frozenset[TextKind] = frozenset()
    shown: frozenset[str] = frozenset()  # the names that the user has made public
    _tagger: Tagger = field(default_factory=Tagger)

    @classmethod
    def of(cls, disclosed: Iterable[TextKind], shown: Iterable[str]) -> "Privacy":
        return cls(frozenset(disclosed), frozenset(plain_key(name.rpartition(".")[2]) for name in shown))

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
            checks=[*map(self.check, row.checks)],
        )

    def requests(self, requests: list[Request]) -> list[Request]:
        """A server's error may quote the prompt, and an import has no prompt to tell that by."""
        if "errors" in self.disclosed:
            return [structs.replace(one, error=without_homes(one.error)) if one.error else one for one in requests]
        return [
            structs.replace(one, error=None, prompt=None, text=None) if one.error or one.prompt or one.text else one
            for one in requests
        ]

    def check(self, check: Check) -> Check:
        if "questions" not in self.disclosed:
            check = structs.replace(check, cases=[*map(verdict_of, check.cases)])
        return without_homes(check)

    def _hidden(self, path: str, value: Any, hide: Callable[[Any], Any]) -> Any:
        if isinstance(value, dict):
            return {key: self._hidden(f"{path}.{key}", item, hide) for key, item in value.items()}
        if isinstance(value, list):
            return [self._hidden(path, item, hide) for item in value]
        return hide(value) if value is not None and self._is_private(path, value) else value

    def _is_private(self, path: str, value: Any) -> bool:
        names = plain_key(path).removeprefix(REPORTED).split(".")
        if not self.shown.isdisjoint(names):
            return False
        if "env" in names:
            return "variables" not in self.disclosed and not is_public_variable(names[-1].upper(), str(value))
        if not isinstance(value, str) or is_numeral(value):
            return False
        if names[-1] in ("up", "down"):
            return "commands" not in self.disclosed
        return any(map(_PERSONAL.fullmatch, names))


def verdict_of(case: Case) -> Case:
    """All that a score is counted from, and that two variants' cases are paired by."""
    return Case(
        name=case.name,
        passed=case.passed,
        reason="it passed" if case.passed else "it failed",
        reply=None if case.reply is None else MASK,
        cut_off=case.cut_off,
        fingerprint=case.fingerprint,
    )


def without_homes(value: T) -> T:
    """Text, or any data or record, with `~` for each home folder in it."""
    if not _MAY_HAVE_HOME.search(msgspec.json.encode(value)):
        return value
    changed: T = with_leaves(value, _short, change_key=_short)
    return changed


def _short(value: Any) -> Any:
    return HOME.sub("~", value) if isinstance(value, str) else value


def with_leaves(value: Any, change: Callable[[Any], Any], change_key: Callable[[Any], Any] = str) -> Any:
    """A copy of nested data or records, in which `change` has had each single value."""
    if isinstance(value, dict):
        return {change_key(key): with_leaves(item, change, change_key) for key, item in value.items()}
    if isinstance(value, list):
        return [with_leaves(item, change, change_key) for item in value]
    if isinstance(value, Struct):
        return structs.replace(value, **with_leaves(structs.asdict(value), change, change_key))
    return change(value)
