"""Sorts another tool's error messages into benchproof's kinds of failure."""

import re
from collections import Counter
from collections.abc import Iterable
from http import HTTPStatus

from benchproof.record.secrets import MASK
from benchproof.record.types import FailureKind, Figure, Request
from benchproof.text.terminal import shortened

_LONGEST = 300
_KINDS: tuple[tuple[FailureKind, str], ...] = (
    ("timeout", r"timeout ?error|timed out|ReadTimeout"),
    ("truncated", r"PayloadError|IncompleteRead|ServerDisconnected|RemoteProtocolError|cancell?ed"),
    ("connect", r"Connect(or|ion)? ?(Error|Refused)|Cannot connect"),
    ("http", r"Bad Request|Not Found|Unauthorized|Too Many Requests|Server Error|Bad Gateway|Service Unavailable"),
    ("empty", r"never received a valid chunk"),
)
# Stand-ins, codes, and the words that importers use where a tool gives no message.
_WORDLESS = re.compile(rf"({MASK} [a-z]+ ?)+|(error code )?-?[\d.]+|(?i:true|yes|incomplete|errored|cancelled)")


def failure_of(error: object) -> tuple[FailureKind, str]:
    """The kind, and the message. Of a traceback, only the last line is kept."""
    lines = str(error).strip().splitlines() or [""]
    message = lines[-1] if lines[0].startswith("Traceback") else " ".join(lines)
    for kind, signs in _KINDS:
        if stand_in_for(kind) in message or re.search(signs, message, re.IGNORECASE):
            return kind, shortened(message, _LONGEST)
    return "unknown", shortened(message, _LONGEST)


def stand_in_for(kind: FailureKind) -> str:
    """What an extract has in place of a message. It is sorted into the same kind."""
    return f"{MASK} {kind}"


def is_wordless(message: str) -> bool:
    """Whether it has none of a server's words."""
    return bool(_WORDLESS.fullmatch(message))


def failed_request(code: float, message: object, prompt_tokens: int | None) -> Request:
    """For a tool whose error code is an HTTP status, or else a number of its own such as -1."""
    kind, error = failure_of(message or f"error code {code:g}")
    status = int(code) if _is_status(code) else None
    return Request(failure="http" if status else kind, error=error, status=status, prompt_tokens=prompt_tokens)


def failures_by_status(counts: Iterable[tuple[float, int]]) -> list[Figure]:
    """`counts` pairs such codes with how often each came."""
    kinds = Counter[str]()
    for code, count in counts:
        if _is_status(code):
            kinds["rate-limited" if code == HTTPStatus.TOO_MANY_REQUESTS else "http"] += count
    return [Figure(metric="failed", value=count, label=kind) for kind, count in kinds.items()]


def _is_status(code: float) -> bool:
    return 400 <= code < 600
