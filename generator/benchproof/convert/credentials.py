"""Keeps the secrets of a command line out of the spec, which will be committed, and out of messages."""

from typing import Any

from benchproof.record.secrets import MASK
from benchproof.spec.model import Masking
from benchproof.spec.secrets import secret_finder

_FINDER = secret_finder(Masking())
_LONGEST_QUOTED = 60


def has_secret(value: Any, name: str = "") -> bool:
    return bool(_FINDER.find(value, name))


def names_a_secret(name: str) -> bool:
    """Whether any value under the name is one. A run's masking lets a short one pass, and a variable."""
    return has_secret("plain-words", name)


def quotable(text: str) -> str:
    """The user's text, fit for a message or a comment: on one line, and with no secret that can be told."""
    text = MASK if has_secret(text) else "".join(filter(str.isprintable, text))
    return text if len(text) <= _LONGEST_QUOTED else f"{text[:_LONGEST_QUOTED]}..."
