"""Reads users' text files, whichever way an editor saved them."""

import codecs
from pathlib import Path

from benchproof.errors import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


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
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) >= 2 and data[:2].count(0) == 1:
        return "utf-16-le" if data[1] == 0 else "utf-16-be"
    return "utf-8-sig"
