"""Reads users' text files, whichever way an editor saved them."""

import io
import json
import re
from pathlib import Path

from benchproof.errors import InputError

CONFLICT = "a conflict marker from a git merge. Keep one side of the conflict, and delete the markers."
_MARKER = re.compile(r"^(?:<{7} |={7}\r?$|>{7} )", re.MULTILINE)


def read_bytes(path: Path, name: str, limit_mb: int) -> bytes:
    """The file's bytes. `name` is what messages call it."""
    try:
        if path.stat().st_size > limit_mb * 2**20:
            raise InputError(f"{name}: the file is larger than the limit of {limit_mb} MB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None


def decode(data: bytes, name: str) -> str:
    """UTF-8, UTF-16 or UTF-32 as text with `\\n` line ends. Other encodings can't be told apart."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    # A log may well have one such line, as a rule across the screen.
    if "\n=======\n" in text and "\n>>>>>>> " in text and (marker := conflict_line(text)):
        raise InputError(f"{name}:{marker}: {CONFLICT}")
    return text


def conflict_line(text: str) -> int | None:
    """The first line that git wrote around the two sides of a merge."""
    match = _MARKER.search(text)
    return text.count("\n", 0, match.start()) + 1 if match else None
