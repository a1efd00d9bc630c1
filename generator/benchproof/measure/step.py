"""The unit of measuring."""

from dataclasses import dataclass

from benchproof.record.types import Cell


@dataclass(frozen=True)
class Step:
    """One round of one cell."""

    cell: Cell
    number: int
