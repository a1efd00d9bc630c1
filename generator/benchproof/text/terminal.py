"""Other programs' output, made fit to be quoted."""

import re

_ESCAPE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


def without_escapes(text: str) -> str:
    """Drops ANSI colours and cursor moves."""
    return _ESCAPE.sub("", text)


def shortened(text: str, most: int) -> str:
    """Cut between words, since half of a secret would no longer be recognised."""
    return text if len(text) <= most else text[:most].rpartition(" ")[0] + " ..."
