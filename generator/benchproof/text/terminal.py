"""Other programs' output, made fit to be quoted."""

import re
from collections.abc import Collection, Sequence

# A colour or a cursor move; a title or a link, up to its end; any other escape.
_ESCAPE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ACTIVE = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)


def printable(text: str) -> str:
    """With nothing that a terminal would act on, but for tabs and line ends."""
    return _CONTROL.sub("", without_escapes(text).replace("\r\n", "\n").replace("\r", "\n"))


def escaped(text: str) -> str:
    """Spells out each character that a terminal would act on, as JSON does. So JSON keeps its meaning."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def shortened(text: str, most: int) -> str:
    """Cut between words, since half of a secret would no longer be recognised."""
    return text if len(text) <= most else text[:most].rpartition(" ")[0] + " ..."


def clipped(text: str, most: int) -> str:
    """On one line, with nothing that a terminal would act on, and cut anywhere. For text that has been masked."""
    line = " ".join(printable(text).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def columns(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """The rows as aligned lines. Empty columns are left out, and those numbered in `right` are aligned to the right."""
    widths = {index: max(map(len, cells)) for index, cells in enumerate(zip(*rows, strict=True)) if any(cells)}
    return [
        "  ".join(
            row[at].rjust(width) if at in right else row[at].ljust(width) for at, width in widths.items()
        ).rstrip()
        for row in rows
    ]
