"""What the wording of a conclusion comes to."""

from collections.abc import Sequence
from typing import NamedTuple

from benchproof.analysis.reduce.runs import Run


class Record(NamedTuple):
    """A figure or a count that belongs to no cell, and the file that has it."""

    text: str
    run: Run
    file: str


class Grid(NamedTuple):
    """A small table, for cases that would make a sentence too long."""

    corner: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[str]]]


class Said(NamedTuple):
    """It is shown as `subject: text more`."""

    subject: str  # a statement that can stand alone
    text: str  # the sentence that follows the colon
    records: Sequence[Record] = ()
    more: Sequence[str | None] = ()  # further sentences, the most needed first. An opening may not have room for all
    table: Grid | None = None


def joined(*sentences: str | None) -> str:
    """Those that are empty are left out."""
    return " ".join(filter(None, sentences))
