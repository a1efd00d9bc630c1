"""Tells secrets from settings, by the name that a value stands under and by its looks. It changes nothing itself."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any, Literal

MASK = "REDACTED"
Span = tuple[int, int]
# The form of a key's value, where that tells more than its name: HTTP headers, an address, or a command line.
SecretForm = Literal["headers", "url", "words"]


class Suspicion(IntEnum):
    """What a name says of the value under it."""

    NONE = 0
    IF_RANDOM = 1  # `routing-key`: a secret unless the value is a number or plain words
    IF_LONG = 2  # a header or a query parameter, since a gateway can call its key anything
    ALWAYS = 3  # `HF_TOKEN`
    ORDERED = 4  # the user has said so, which holds for the shortest value too


_SHORTEST, _SHORTEST_NUMBER, _LONG = 4, 6, 12
_ANYWHERE = re.compile(r"(?:api_?keys?|secrets?|passw(?:or)?d|passphrase|(?:^|_)pwd|(?:access|auth|api)_?token)(?:$|_)")
_AT_THE_END = re.compile(r"(?:credentials?|authorization|cookie|signature|(?:^|_)(?:auth|sig)|_pass|_pat|^token)$")
# A key or a token of one of these kinds, or from one of these, opens something.
_ISSUERS = (
    "access account admin anthropic app auth aws azure bearer client cohere deploy encryption gcp gemini gh github "
    "gitlab google groq hf hub huggingface license master mistral my ngc oauth openai openrouter private refresh "
    "security service signing slack ssh ssl subscription tls together vault wandb x"
)
_ISSUED = re.compile(rf"(?:^|_)(?:{'|'.join(_ISSUERS.split())})_?(?:key|token)(?:$|_)")
_FOR_A_STAGE = re.compile(r"_(?:key|token)_(?:prod|production|live|staging|stage|dev|test|backup|old|new)(?:_\d+)?$")
_KEY_OR_TOKEN = re.compile(r"(?:^|_)(?:keys?|token)(?:$|_)")
# These say where a secret is kept or what kind it is, or name one of a model's tokens.
_INNOCENT = re.compile(
    r"_(?:env|file|path|dir|name|url|map|d?type)$|(?:^|_)(?:eos|bos|pad|unk|sep|cls|mask|stop)_token"
)
_PLAIN_HEADER = re.compile(r"content_type|cache_control|accept.*|user_agent|host|.*version")
_PLACEHOLDER = re.compile(
    rf"none|null|true|false|empty|disabled|enabled|<\w+>|\*+|\$\{{?\w+\}}?|{MASK}(?:-[0-9a-f]+)?",
    re.IGNORECASE | re.ASCII,
)
_NUMBER = re.compile(r"[-+]?\d[\d.,:_TZ/ +-]*(?:[eE][-+]?\d+)?")  # or a date
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +")
_FLAG = re.compile(r"--[A-Za-z][\w.-]*|-[A-Za-z][a-z_-]*\d?")
_SHORT_FLAGS = frozenset({"-hft"})  # llama.cpp's --hf-token
# How people make up a password: `letmein2024`, `sk-1234`, `Summer!`.
_MADE_UP = re.compile(r"[A-Za-z]{3}\d{3}|^sk-|[!$%^&*#]")

# Each of these reads a stretch of text at most once, so that time is linear in a log.
_SHAPES = re.compile(
    r"\b(?:hf_[A-Za-z0-9]{20,}|sk-[\w-]{20,}|gh[pousr]_[A-Za-z0-9]{20,})"
    r"""|(?<=Bearer )[\w.~+/=-]{16,}|(?<=://)[^/\s:@"']*+:[^/\s"]+(?=@)"""
)
_LONE_USER = re.compile(r"""(?<=://)[^/\s:@"']++(?=@)""")
_PARAMETER = re.compile(r"[?&]([^=&?#\s]++)=([^&#\s]++)")
_QUOTE = r"""\\{0,3}["']"""
_NAME = re.compile(
    rf"(?<![\w-])([\w-]{{3,80}}+)(?:(?:{_QUOTE})?[ \t]{{0,8}}([=:])[ \t]{{0,8}}|(?:{_QUOTE},)?[ \t]{{1,8}}(?=\S))"
)
_VALUE = re.compile(
    r"""\\{1,3}"([^"\n]*?)\\{1,3}"|"((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.)*+)'"""
    r"""|(?:\\{0,3}["'])?((?:(?:Bearer|Basic|Token) +)?[^\s"'\\,&;()\[\]{}]++)"""
)
_LIST_OPENS, _NEXT_ITEM, _NEXT_WORD = (
    re.compile(r"[\[(]\s{0,80}"),
    re.compile(r",\s{0,80}"),
    re.compile(r" +(?=[^-\s])"),
)
_LONGEST_PLAIN = 200


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`--api-key`, `API Key` and `apiKey` are all `api_key`."""
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()))


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


def is_plain(value: str) -> bool:
    """Whether a person could have made it up as a name, like `prefix-cache-aware` or `Qwen3-30B-A3B`."""
    if len(value) > _LONGEST_PLAIN or (re.fullmatch(r"[0-9a-fA-F-]{16,}", value) and not is_number(value)):
        return False
    return is_number(value) or (not _MADE_UP.search(value) and all(map(_is_word, re.findall(r"[A-Za-z0-9]+", value))))


def _is_word(word: str) -> bool:
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", word)
    if any(
        len(piece) > 8 and (piece.isdigit() or len(re.findall("[aeiouyAEIOUY]", piece)) * 5 < len(piece))
        for piece in pieces
    ):
        return False
    return len(word) <= 5 or (
        len(word) <= 24 and (len(pieces) <= 3 or (word.isalpha() and len(word) >= 4 * len(pieces)))
    )


class SecretFinder:
    """`mask` and `show` are names on which the user has overruled it. `forms` are by the name of a spec's key."""

    def __init__(
        self, mask: Iterable[str] = (), show: Iterable[str] = (), forms: Mapping[str, SecretForm] | None = None
    ) -> None:
        self._mask, self._show = set(map(plain_name, mask)), set(map(plain_name, show))
        self._forms = forms or {}
        self._suspicion = lru_cache(maxsize=4096)(self._judge_name)

    def find(self, value: Any, name: str = "") -> list[str]:
        """The secrets in settings, which may be nested."""
        found: list[str] = []

        def note(text: str, spans: list[Span]) -> str:
            found.extend(text[start:end] for start, end in spans)
            return text

        self.rewrite(value, name, note)
        return found

    def rewrite(
        self, value: Any, name: str, change: Callable[[str, list[Span]], str], least: Suspicion = Suspicion.NONE
    ) -> Any:
        """A copy of settings, in which `change` has had each text with the spans of its secrets. Keys stay."""
        if self._is_shown(name):
            return value
        suspicion, form = max(least, self._suspicion(name)), self._forms.get(plain_name(name))
        if isinstance(value, Mapping):
            handed = suspicion if suspicion == Suspicion.ORDERED else min(suspicion, Suspicion.IF_RANDOM)
            return {
                key: self.rewrite(item, str(key), change, max(handed, _as_header(str(key), form == "headers")))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return list(self._rewrite_items(value, name, change, suspicion))
        if isinstance(value, str):
            return change(value, _whole(value, 0, suspicion) or self._in_setting(value, form))
        if type(value) is int and (spans := _whole(str(value), 0, suspicion)):
            return changed if (changed := change(str(value), spans)) != str(value) else value
        return value

    def in_text(self, text: str, is_command: bool = False) -> list[Span]:
        """The secrets that a text gives away itself: by their shape, or by a name before them."""
        spans = [match.span() for match in _SHAPES.finditer(text) if not _PLACEHOLDER.fullmatch(match[0])]
        spans += [
            match.span() for match in _LONE_USER.finditer(text) if not is_plain(match[0]) and MASK not in match[0]
        ]
        position = 0
        while match := _NAME.search(text, position):
            name, sign, position = match[1], match[2], match.end()
            suspicion = self._suspicion(name)
            if text[match.start() - 1 : match.start()] in ("?", "&") and name.lower() == "key":
                suspicion = Suspicion.NONE if self._is_shown(name) else Suspicion.ALWAYS
            # "--api-key VALUE" and "token=VALUE" assign; "the api_key expired" and "bad token: VALUE" are prose.
            is_prose = sign is None or (sign == ":" and match[0].lower().startswith("token:"))
            if suspicion and (name[0] == "-" or not is_prose):
                for found in _values_at(text, position, suspicion, sign is None, is_command):
                    spans.append(found)
                    position = found[1]
        return spans

    def _is_shown(self, name: str) -> bool:
        return bool(self._show) and not self._show.isdisjoint(_spellings(name))

    def _judge_name(self, name: str) -> Suspicion:
        plain = plain_name(name)
        if not self._mask.isdisjoint(_spellings(name)):
            return Suspicion.ORDERED
        if self._is_shown(name) or _INNOCENT.search(plain) or name in ("PWD", "OLDPWD"):
            return Suspicion.NONE
        if name in _SHORT_FLAGS or any(each.search(plain) for each in (_ANYWHERE, _AT_THE_END, _ISSUED, _FOR_A_STAGE)):
            return Suspicion.ALWAYS
        return Suspicion.IF_RANDOM if _KEY_OR_TOKEN.search(plain) else Suspicion.NONE

    def _rewrite_items(
        self, items: Iterable[Any], name: str, change: Callable[[str, list[Span]], str], least: Suspicion
    ) -> Iterator[Any]:
        """In a list of arguments a value is a whole word, whatever it holds. A flag may take several."""
        flag = None
        for item in items:
            own, equals, _ = item.partition("=") if isinstance(item, str) else ("", "", "")
            if isinstance(item, str) and least < Suspicion.ALWAYS and _FLAG.fullmatch(item):
                flag = item
                yield item
            elif equals and re.fullmatch(r"[\w.-]+", own) and (self._is_shown(own) or self._suspicion(own)):
                flag = own if own.startswith("--") else flag
                spans = _whole(item[len(own) + 1 :], len(own) + 1, self._suspicion(own)) or self.in_text(item)
                yield item if self._is_shown(own) else change(item, spans)
            else:
                flag = None if own.startswith("--") else flag
                yield self.rewrite(item, flag or name, change, least)

    def _in_setting(self, value: str, form: SecretForm | None) -> list[Span]:
        spans = self.in_text(value, is_command=form == "words")
        for match in _PARAMETER.finditer(value) if form == "url" else ():
            if not self._is_shown(match[1]):
                spans += _whole(match[2], match.start(2), _as_header(match[1], True))
        return spans


def _spellings(name: str) -> tuple[str, str]:
    """`env.HF_TOKEN` also goes by its last part."""
    return plain_name(name), plain_name(name.rpartition(".")[2])


def _as_header(name: str, is_one: bool) -> Suspicion:
    return Suspicion.IF_LONG if is_one and not _PLAIN_HEADER.fullmatch(plain_name(name)) else Suspicion.NONE


def _whole(value: str, offset: int, suspicion: Suspicion) -> list[Span]:
    """The value's span, less any `Bearer`, if it is a secret under a name of that suspicion."""
    if not suspicion:
        return []
    start = scheme.end() if (scheme := _SCHEME.match(value)) else 0
    bare = value[start:]
    if not bare.strip() or _PLACEHOLDER.fullmatch(bare):
        return []
    shortest = {
        Suspicion.ORDERED: 1,
        Suspicion.ALWAYS: _SHORTEST_NUMBER if is_number(bare) else _SHORTEST,
        Suspicion.IF_LONG: _SHORTEST_NUMBER if start or not is_plain(bare) else _LONG,
        Suspicion.IF_RANDOM: len(bare) + 1 if is_plain(bare) else _SHORTEST_NUMBER,
    }[suspicion]
    return [(offset + start, offset + len(value))] if len(bare) >= shortest else []


def _values_at(text: str, position: int, suspicion: Suspicion, after_flag: bool, is_command: bool) -> Iterator[Span]:
    """The secrets among what follows a name: one value, a list of them, or a flag's words."""
    between = _NEXT_WORD if after_flag else None
    if opening := _LIST_OPENS.match(text, position):
        position, between = opening.end(), _NEXT_ITEM
    while match := _VALUE.match(text, position):
        group = match.lastindex or 0
        if after_flag and match[group].startswith("--"):
            return
        yield from (found := _whole(match[group], match.start(group), suspicion))
        if not (following := between and between.match(text, match.end())) or (between is _NEXT_WORD and not found):
            return
        position = following.end()
        if between is _NEXT_WORD and not is_command:  # in prose, what follows a flag's value is mostly just words
            suspicion = Suspicion.IF_RANDOM
