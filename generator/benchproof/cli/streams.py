"""Guards standard output and standard error, so that no spec, imported file or server can steer the terminal."""

import re
import sys
from collections.abc import Iterable
from typing import Any, TextIO

from benchproof.text.terminal import escaped

# A progress bar begins a write by going back to the start of its line and clearing it, or moves up to another bar.
_REDRAW = re.compile(r"\r(?:\x1b\[K)?|(?:\x1b\[A)+\Z")


class _GuardedStream:
    """A text stream that writes control characters as escapes."""

    encoding = "utf-8"  # click goes around a stream that says it is ASCII

    def __init__(self, stream: TextIO, shows_progress: bool) -> None:
        self._stream = stream
        self._shows_progress = shows_progress

    def write(self, text: str) -> int:
        redraw = _REDRAW.match(text) if self._shows_progress else None
        start = redraw.end() if redraw else 0
        self._stream.write(text[:start] + escaped(text[start:]))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def guard_streams() -> None:
    """Pipes are guarded too, since a pager or a CI log hands what it is given to a terminal.

    The guards stay until the process ends, so that they cover a traceback as well.
    """
    if sys.stdout and not isinstance(sys.stdout, _GuardedStream):
        sys.stdout = _GuardedStream(sys.stdout, shows_progress=False)
    if sys.stderr and not isinstance(sys.stderr, _GuardedStream):
        sys.stderr = _GuardedStream(sys.stderr, shows_progress=True)
