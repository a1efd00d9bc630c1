"""Keeps secrets and local paths out of whatever is stored or shown, without changing a result.

A field is treated by what it holds. Ids, keys, numbers and dates are never touched. A setting is masked where its
own name or looks say so, and leaves a tag by which equal values can be told from unequal ones. Only free text, such
as a log, is searched for the values of known secrets.

No such search can be complete, so it only guards what has to be public. `record.disclosure` decides what that is.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, get_type_hints
from urllib.parse import quote, quote_plus, unquote

from msgspec import structs

from benchproof.record.disclosure import Disclosure
from benchproof.record.quotes import SentTexts
from benchproof.record.secrets import MASK, SecretFinder, Span, is_number, is_plain
from benchproof.record.tags import KEY_VARIABLE, TAG_DIGITS, TAGGED, Tagger
from benchproof.record.types import Check, Holds, Host, Launch, Manifest, Record, Request, Settings, TextKind

R = TypeVar("R", bound=Record)
_SHORTEST = 6  # to search text for a shorter value would garble ordinary words
_SHORTEST_GIVEN = 4  # for one that is known to be a key
_MOST_SEARCHED = 512  # spellings that are sought inside words too. Further ones are sought only as whole words
_WORD = re.compile(r"""[^\s"'\\,&;:=()\[\]{}<>]+""")


class Masker:
    """`secrets` are known already; so are those in the environment. One that is part of a `public` name is a
    placeholder, as `ollama` often is. `private` values are hidden where they are set, and are sought only in free
    text. The project's folder becomes `.`, and the home folder `~`."""

    def __init__(
        self,
        root: Path,
        secrets: Iterable[str] = (),
        public: Iterable[str] = (),
        finder: SecretFinder | None = None,
        disclosure: Disclosure | None = None,
        private: Iterable[str] = (),
    ) -> None:
        self.finder = finder or SecretFinder()
        self.disclosure = disclosure or Disclosure()
        self.sent_texts = SentTexts()
        self._root, self._public = root, list(public)
        given = (*secrets, os.environ.get(KEY_VARIABLE, "").strip())
        self._given = [secret for secret in dict.fromkeys(given) if len(secret) >= _SHORTEST_GIVEN]
        ambient = (secret for secret in self.finder.find(dict(os.environ)) if len(secret) >= _SHORTEST)
        names = "\n".join(self._public)
        self._secrets = [secret for secret in dict.fromkeys((*self._given, *ambient)) if secret not in names]
        self._private = [value for value in private if len(value) >= _SHORTEST]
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
        given = (*self._given, *sorted(secrets))
        wider = Masker(self._root, given, self._public, self.finder, self.disclosure, self._private)
        wider._tagger, wider._stored_tags = self._tagger, self._stored_tags
        return wider

    def disclosing_at_most(self, kinds: Iterable[TextKind]) -> "Masker":
        narrower = self.knowing(())
        narrower.disclosure = replace(self.disclosure, kinds=self.disclosure.kinds.intersection(kinds))
        return narrower

    def like(self, stored: str) -> "Masker":
        """One that treats a value as it was treated in settings that are stored already, so that the two stay equal."""
        alike = Masker(self._root, self._given, (*self._public, stored), self.finder, self.disclosure, self._private)
        alike._tagger, alike._stored_tags = self._tagger, set(TAGGED.findall(stored))
        return alike

    def text(self, text: str) -> str:
        """Free text. A secret that it gives away in one place is masked in the others too."""
        spans = self.finder.in_text(text)
        parts = (word for start, end in spans for word in _WORD.findall(text, start, end))
        own = {word for word in parts if len(word) >= _SHORTEST and _is_distinctive(word)}
        spans += chain(self._known.spans(text), self._known_private.spans(text), _whole_words(text, own))
        return self._short_paths(_replaced(text, spans, lambda _: MASK))

    def log(self, text: str) -> str:
        """A program's output, which may also repeat the prompts that it was sent."""
        return _replaced(text := self.text(text), [*self.sent_texts.spans_in(text)], lambda _: MASK)

    def label(self, text: str) -> str:
        """Text that other records refer to or are told apart by. Unequal labels stay unequal."""
        return self._change(text, self.finder.in_text(text))

    def tagged(self, value: Any, name: str = "") -> Any:
        """Settings with each secret replaced by its tag, so that they group as they would have."""
        return self.finder.rewrite(value, name, self._change)

    def shown(self, value: Any, name: str = "") -> Any:
        return _untagged(self.tagged(value, name))

    def fields(self, settings: Settings) -> dict[str, str]:
        """A tag for each setting that is hidden or holds a secret. Those of a map are listed by path, as `env.HOOK`."""
        tagged = self.tagged(settings)
        public = dict(leaves(self.disclosure.engine(tagged)))
        return {
            path: self._tagger.tag(text)
            for path, text in leaves(tagged)
            if TAGGED.search(text) or public.get(path) != text
        }

    def host(self, host: Host) -> Host:
        """A plain hash of a host's name could be matched against a list of likely names."""
        return structs.replace(host, id=self._tagger.tag(host.id)) if has_guessable_id(host) else host

    def is_in(self, text: str) -> bool:
        """Whether it has a known secret that could hardly stand there by chance."""
        return any(_is_distinctive(text[start:end]) for start, end in self._known.spans(text))

    def record(self, record: R) -> R:
        """The record as it may be stored."""
        holdings = _holdings(type(record))
        record = self._without_private_text(record)
        changes: dict[str, Any] = {}
        for name, holds in holdings.items():
            if value := getattr(record, name):
                changes[name] = self._field(value, holds)
        return structs.replace(record, **changes) if changes else record

    def _without_private_text(self, record: Any) -> Any:
        """A tag that a record has already stays: it was made from the value before that was hidden."""
        match record:
            case Request() if record.failure and "errors" not in self.disclosure.kinds:
                return structs.replace(record, error=self.disclosure.error(record), prompt=None, text=None)
            case Host():
                return self.host(record)
            case Check():
                return self.disclosure.check(record)
            case Launch():
                launch = self.disclosure.launch(record)
                tags = self.fields(record.settings) | record.masked
                return structs.replace(launch, masked=tags, error=launch.error and self.log(launch.error))
            case Manifest():
                return structs.replace(record, masked=record.masked | self.fields({"workloads": record.workloads}))
        return record

    def _field(self, value: Any, holds: Holds) -> Any:
        if holds is Holds.SETTINGS:
            return self.shown(value)
        if holds is Holds.REPORTED:
            return self.finder.rewrite(self.shown(value), "", self._without_private_values)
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

    def _without_private_values(self, text: str, _: list[Span]) -> str:
        return _replaced(text, [*self._known_private.spans(text)], lambda _: MASK)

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
    def _known_private(self) -> "_KnownSecrets":
        return _KnownSecrets(self._private)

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


def has_guessable_id(host: Host) -> bool:
    """True until the hash of the host's name has been replaced by its tag."""
    return len(host.id) < TAG_DIGITS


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


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each value of nested settings as JSON, with its dotted path. A list is one value."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else key)
    else:
        yield path, json.dumps(value, default=str)


@cache
def _holdings(kind: type[Record]) -> dict[str, Holds]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}
