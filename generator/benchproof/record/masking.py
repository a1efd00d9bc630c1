"""Keeps secrets and local paths out of whatever is stored or shown, without changing a result.

A field is treated by what it holds. Ids, keys, numbers and dates are never touched. A setting is masked where its
own name or looks say so, and leaves a tag by which equal values can be told from unequal ones. Only free text, such
as a log, is searched for the values of known secrets.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, get_type_hints
from urllib.parse import quote, quote_plus, unquote

from msgspec import structs

from benchproof.record.secrets import MASK, SecretFinder, Span, is_number, is_plain
from benchproof.record.tags import TAGGED, Tagger
from benchproof.record.types import Holds, Launch, Manifest, Record, Settings

R = TypeVar("R", bound=Record)
_SHORTEST = 6  # to search text for a shorter value would garble ordinary words
_SHORTEST_GIVEN = 4  # for one that is known to be a key
_MOST_SEARCHED = 512  # spellings that are sought inside words too. Further ones are sought only as whole words
_WORD = re.compile(r"""[^\s"'\\,&;:=()\[\]{}<>]+""")


class Masker:
    """`secrets` are known already; so are those in the environment. One that is part of a `public` name is a
    placeholder, as `ollama` often is. The project's folder becomes `.`, and the home folder `~`."""

    def __init__(
        self, root: Path, secrets: Iterable[str] = (), public: Iterable[str] = (), finder: SecretFinder | None = None
    ) -> None:
        self.finder = finder or SecretFinder()
        self._root, self._public = root, list(public)
        self._given = [secret for secret in dict.fromkeys(secrets) if len(secret) >= _SHORTEST_GIVEN]
        ambient = (secret for secret in self.finder.find(dict(os.environ)) if len(secret) >= _SHORTEST)
        names = "\n".join(self._public)
        self._secrets = [secret for secret in dict.fromkeys((*self._given, *ambient)) if secret not in names]
        self._tagger = Tagger()
        self._stored_tags: set[str] = set()
        folders = {str(Path.home()): "~", str(root.resolve()): ".", str(root): "."}
        self._folders = [
            (re.compile(rf"(?<![\w.-]){re.escape(folder)}(?![\w-]|\.\w)"), folders[folder])
            for folder in sorted(folders, key=len, reverse=True)
            if len(folder) > 1
        ]

    @property
    def knows_any(self) -> bool:
        return bool(self._secrets)

    def knowing(self, secrets: Iterable[str]) -> "Masker":
        wider = Masker(self._root, (*self._given, *sorted(secrets)), self._public, self.finder)
        wider._tagger, wider._stored_tags = self._tagger, self._stored_tags
        return wider

    def like(self, stored: str) -> "Masker":
        """One that treats a value as it was treated in settings that are stored already, so that the two stay equal."""
        alike = Masker(self._root, self._given, (*self._public, stored), self.finder)
        alike._tagger, alike._stored_tags = self._tagger, set(TAGGED.findall(stored))
        return alike

    def text(self, text: str) -> str:
        """Free text. A secret that it gives away in one place is masked in the others too."""
        spans = self.finder.in_text(text)
        parts = (word for start, end in spans for word in _WORD.findall(text, start, end))
        own = {word for word in parts if len(word) >= _SHORTEST and _is_distinctive(word)}
        spans += chain(self._known.spans(text), _whole_words(text, own))
        return self._short_paths(_replaced(text, spans, lambda _: MASK))

    def label(self, text: str) -> str:
        """Text that other records refer to or are told apart by. Unequal labels stay unequal."""
        return self._change(text, self.finder.in_text(text))

    def tagged(self, value: Any, name: str = "") -> Any:
        """Settings with each secret replaced by its tag, so that they group as they would have."""
        return self.finder.rewrite(value, name, self._change)

    def shown(self, value: Any, name: str = "") -> Any:
        return _untagged(self.tagged(value, name))

    def fields(self, settings: Settings) -> dict[str, str]:
        """A tag for each setting that holds a secret. Those of a map are listed one by one, as `env.HF_TOKEN`."""
        return {
            path: self._tagger.tag(text) for path, text in _leaves(self.tagged(settings), "") if TAGGED.search(text)
        }

    def is_in(self, text: str) -> bool:
        """Whether it has a known secret that could hardly stand there by chance."""
        return any(_is_distinctive(text[start:end]) for start, end in self._known.spans(text))

    def record(self, record: R) -> R:
        changes: dict[str, Any] = {}
        for name, holds in _holdings(type(record)).items():
            if value := getattr(record, name):
                changes[name] = self._field(value, holds)
        if isinstance(record, Launch):
            changes["masked"] = record.masked | self.fields(record.settings)
        elif isinstance(record, Manifest):
            changes["masked"] = record.masked | self.fields({"workloads": record.workloads})
        return structs.replace(record, **changes) if changes else record

    def _field(self, value: Any, holds: Holds) -> Any:
        if holds is Holds.SETTINGS:
            return self.shown(value)
        if holds is Holds.WORKLOADS:  # their names are the user's, and say nothing of what is under them
            return {name: self.shown(settings) for name, settings in value.items()}
        if holds is Holds.COMMANDS:
            return self._field([self.shown(words) for words in value], Holds.TEXT)
        if holds is Holds.HASHES:
            return {self.label(path): digest for path, digest in value.items()}
        if isinstance(value, list):
            return [self._field(item, holds) for item in value]
        if isinstance(value, dict):
            return {key: self._field(item, holds) for key, item in value.items()}
        if isinstance(value, Record):
            return self.record(value)
        return value if not isinstance(value, str) else self.text(value) if holds is Holds.TEXT else self.label(value)

    def _change(self, text: str, spans: list[Span]) -> str:
        if self._stored_tags and not is_plain(text) and self._mask(text) in self._stored_tags:
            return self._mask(text)
        return self._short_paths(_replaced(text, [*spans, *self._random.spans(text)], self._mask))

    def _mask(self, secret: str) -> str:
        return f"{MASK}-{self._tagger.tag(secret)}"

    def _short_paths(self, text: str) -> str:
        for pattern, short in self._folders if "/" in text else ():
            text = pattern.sub(short, text)
        return text

    @cached_property
    def _known(self) -> "_KnownSecrets":
        return _KnownSecrets(self._secrets)

    @cached_property
    def _random(self) -> "_KnownSecrets":
        """The secrets that no setting could equal by chance."""
        return _KnownSecrets([secret for secret in self._secrets if not is_plain(secret)])


class _KnownSecrets:
    """Finds known secrets in any of their spellings, in a time that does not grow with their number."""

    def __init__(self, secrets: list[str]) -> None:
        spellings = list(dict.fromkeys(form for secret in secrets for form in _spellings(secret)))
        patterns = (
            re.escape(form)
            if len(form) >= _SHORTEST and _is_distinctive(form)
            else rf"(?<![\w.-]){re.escape(form)}(?![\w-])"
            for form in sorted(spellings[:_MOST_SEARCHED], key=len, reverse=True)
        )
        self._pattern = re.compile("|".join(patterns)) if spellings else None
        self._words = set(spellings[_MOST_SEARCHED:])

    def spans(self, text: str) -> Iterator[Span]:
        yield from (match.span() for match in self._pattern.finditer(text)) if self._pattern else ()
        yield from _whole_words(text, self._words)


def _is_distinctive(secret: str) -> bool:
    """One word or one number may well stand in a text for a reason of its own."""
    return not (is_number(secret) or (secret.isalpha() and is_plain(secret)))


def _whole_words(text: str, words: set[str]) -> Iterator[Span]:
    for match in _WORD.finditer(text) if words else ():
        if (word := match[0].rstrip(".")) in words or (word := match[0]) in words:
            yield match.start(), match.start() + len(word)


def _spellings(secret: str) -> list[str]:
    """As JSON, Python, YAML, a shell and a URL write it, and each line of one that has several."""
    escaped = [json.dumps(secret)[1:-1], repr(secret)[1:-1], secret.replace("'", "''"), secret.replace("'", "'\"'\"'")]
    lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST]
    quoted = [how(secret, safe, errors="replace") for how in (quote, quote_plus) for safe in ("", "/")]
    return [secret, *escaped, *lines, *quoted, unquote(secret)]


def _replaced(text: str, spans: list[Span], mask: Callable[[str], str]) -> str:
    """Spans that overlap are masked as one."""
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    parts: list[str] = []
    position = 0
    for start, end in merged:
        parts += (text[position:start], mask(text[start:end]))
        position = end
    return "".join((*parts, text[position:]))


def _untagged(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _untagged(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_untagged, value)]
    return TAGGED.sub(MASK, value) if isinstance(value, str) else value


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """A list is one leaf."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    else:
        yield path, json.dumps(value, default=str)


@cache
def _holdings(kind: type[Record]) -> dict[str, Holds]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}
