"""Sorts another tool's error messages into benchproof's kinds of failure."""

import re

from benchproof.record.types import FailureKind
from benchproof.text.terminal import shortened

_LONGEST = 300
_KINDS: tuple[tuple[FailureKind, str], ...] = (
    ("timeout", r"timeout ?error|timed out|ReadTimeout"),
    ("truncated", r"PayloadError|IncompleteRead|ServerDisconnected|RemoteProtocolError|cancell?ed"),
    ("connect", r"Connect(or|ion)? ?(Error|Refused)|Cannot connect"),
    ("http", r"Bad Request|Not Found|Unauthorized|Too Many Requests|Server Error|Bad Gateway|Service Unavailable"),
    ("empty", r"never received a valid chunk"),
)


def failure_of(error: object) -> tuple[FailureKind, str]:
    """The kind, and the message. Of a traceback, only the last line is kept."""
    lines = str(error).strip().splitlines() or [""]
    message = lines[-1] if lines[0].startswith("Traceback") else " ".join(lines)
    for kind, signs in _KINDS:
        if re.search(signs, message, re.IGNORECASE):
            return kind, shortened(message, _LONGEST)
    return "unknown", shortened(message, _LONGEST)
