"""Keeps secrets and local paths out of whatever is stored or shown."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "REDACTED"

# Masking a shorter value wherever it occurs would garble ordinary words and numbers.
_SHORTEST_SECRET = 6
_SHORTEST_KEY = 4  # for one that is known to be a key, which is then masked only as a whole word
_MOST_VALUES = 16  # after one flag: vLLM's --api-key takes several
_SECRET_NAME = re.compile(
    r"(?:api[-_]?keys?|secrets?|passw(?:or)?d|passphrase|(?:access|auth|api|hf|hub)[-_]?token)(?:$|[-_])"
    r"|(?:credentials?|authorization|cookie|signature|(?:^|[-_])auth|[-_](?:key|pass|pat)"
    r"|(?<!eos)(?<!bos)(?<!pad)(?<!unk)(?<!per)(?<!first)[-_]token|^token)$",
    re.IGNORECASE,
)
# These say where a secret is kept.
_POINTER_NAME = re.compile(r"[-_](?:env|file|path|dir|name|url)$", re.IGNORECASE)
_NOT_SECRET = frozenset({"", "none", "null", "true", "false", "empty", MASK.lower()})
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])([\w-]{3,64})(?:\\?["']?[ \t]*[=:][ \t]*\[?\\?["']?|(?<=key|ken)[ \t]+["']?)"""
    r"""(?=(?:Bearer |Basic )?([^\s"'\\,&;)\]}]+))"""
)
_SHAPES = re.compile(
    r"\b(?:hf_[A-Za-z0-9]{20,}|sk-[\w-]{20,}|gh[pousr]_[A-Za-z0-9]{20,})"
    r"|(?<=Bearer )[\w.~+/=-]{16,}|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)"
    r"|(?:(?<=[?&]key=)|(?<=[?&]sig=))[\w.~%+/=-]{6,}"
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _POINTER_NAME.search(name)


def find_secrets(value: Any) -> Iterator[str]:
    """The secrets in nested data or in text: known by a key's or a flag's name, or by their shape."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            if isinstance(item, str) and is_secret_name(str(key)):
                yield from _plausible(item.removeprefix("Bearer ").removeprefix("Basic "))
            yield from find_secrets(item)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _in_words(item, value[index + 1 : index + 1 + _MOST_VALUES]) if isinstance(item, str) else ()
            yield from find_secrets(item)
    elif isinstance(value, str):
        yield from _in_text(value)


def _in_words(word: str, following: Iterable[Any]) -> Iterator[str]:
    """In a list of arguments a value is a whole word, whatever characters it holds."""
    name, equals, value = word.partition("=")
    if re.fullmatch(r"[\w-]+", name) and is_secret_name(name) and (equals or name[0] == "-"):
        values = [value] if equals else takewhile(lambda item: isinstance(item, str) and item[:1] != "-", following)
        for item in values:
            yield from _plausible(item)


def _in_text(text: str) -> Iterator[str]:
    yield from (shape for shape in _SHAPES.findall(text) if shape != MASK)
    for match in _ASSIGNMENT.finditer(text):
        name, value = match.groups()
        # "--api-key VALUE" and "token=VALUE" assign; "the api_key expired" and "bad token: VALUE" are prose.
        assigns = "=" in match[0] or re.match(r"--?\w", name) or (":" in match[0] and name.lower() != "token")
        if assigns and is_secret_name(name):
            yield from _plausible(value)


def _plausible(value: str) -> Iterator[str]:
    if len(value) >= _SHORTEST_SECRET and value.lower() not in _NOT_SECRET:
        yield value


def _spellings(secret: str) -> set[str]:
    """As JSON, Python, YAML, a shell and a URL write it, and each line of one that has several."""
    escaped = {json.dumps(secret)[1:-1], repr(secret)[1:-1], secret.replace("'", "''"), secret.replace("'", "'\"'\"'")}
    lines = {line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST_SECRET}
    quoted = {how(secret, safe, errors="replace") for how in (quote, quote_plus) for safe in ("", "/")}
    return {secret, *escaped, *lines, *quoted, unquote(secret)}


class Redactor:
    """Masks the given secrets, those in the environment, and any that the text itself gives away.
    The project's folder becomes `.` and the home folder `~`.

    A key that is part of a `public` name is a placeholder, as `ollama` is, and masking it would rename things.
    """

    def __init__(self, root: Path, secrets: Iterable[str] = (), public: Iterable[str] = ()) -> None:
        named = {name: value for name, value in os.environ.items() if is_secret_name(name)}
        given = (secret for secret in secrets if len(secret) >= _SHORTEST_KEY and secret.lower() not in _NOT_SECRET)
        self._public = "\n".join(public)
        self._secrets = {form for secret in (*given, *find_secrets(named)) for form in _spellings(secret)}
        folders = {str(Path.home()): "~", str(root.resolve()): ".", str(root): "."}
        self._folders = [
            (re.compile(rf"(?<![\w.-]){re.escape(folder)}(?![\w-]|\.\w)"), folders[folder])
            for folder in sorted(folders, key=len, reverse=True)
            if len(folder) > 1
        ]

    def text(self, text: str) -> str:
        return self._mask(text, find_secrets(text))

    def data(self, value: Any) -> Any:
        """A copy of JSON-like data with every string cleaned."""
        return self._clean(value, set(find_secrets(value)))

    def _clean(self, value: Any, found: set[str]) -> Any:
        if isinstance(value, dict):
            return {key: self._clean(item, found) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._clean(item, found) for item in value]
        return self._mask(value, found) if isinstance(value, str) else value

    def _mask(self, text: str, found: Iterable[str]) -> str:
        for secret in sorted({*self._secrets, *found}, key=lambda secret: (-len(secret), secret)):
            if secret in self._public:
                continue
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, MASK)
            else:
                text = re.sub(rf"(?<![\w.:/-]){re.escape(secret)}(?![\w:/-])", MASK, text)
        for pattern, short in self._folders:
            text = pattern.sub(short, text)
        return text
