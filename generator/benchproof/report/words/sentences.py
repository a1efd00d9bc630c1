"""What the wording of a conclusion comes to."""

from collections.abc import Sequence
from typing import NamedTuple

from benchproof.analysis.reduce.runs import Run


class Record(NamedTuple):
    """A figure or a count that belongs to no cell, and the file that has it."""

    text: str
    run: Run
    file: str


class Said(NamedTuple):
    subject: str
    text: str
    records: Sequence[Record] = ()


def joined(*sentences: str | None) -> str:
    """Those that are empty are left out."""
    return " ".join(filter(None, sentences))
