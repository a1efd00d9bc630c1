"""A stranger's text, made fit to stand in a question to the user."""

import re


def on_one_line(text: str) -> str:
    """It can neither start a line nor hide part of one. Line ends, marks that turn the text's direction and all else
    that has no shape are spelt out, and a long gap, which would wrap to a new line, is counted."""
    spelt = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return re.sub(" {5,}", lambda match: f" [{len(match[0])} spaces] ", spelt)
