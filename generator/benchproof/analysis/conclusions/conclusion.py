"""What a conclusion is, and the rules that grade it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from benchproof.analysis.conclusions.facts import Facts
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.weighing import Reason
from benchproof.record.types import Cell

Kind = Literal["ranking", "change", "trade-off", "recommendation", "quality", "claim", "shift"]
Certainty = Literal["very-low", "low", "moderate", "high"]
CERTAINTIES: tuple[Certainty, ...] = get_args(Certainty)  # lowest first
MOST_REASONS = 3


@dataclass(frozen=True)
class Cited:
    """A figure that a conclusion rests on, and the one that it is set against."""

    cell: CellResult
    metric: str
    against: CellResult | None = None


@dataclass(frozen=True)
class Recorded:
    """A figure or a count that belongs to no cell, and the file that has it."""

    text: str
    run: Run
    file: str


@dataclass(frozen=True)
class Conclusion:
    kind: Kind
    subject: str
    text: str
    certainty: Certainty
    cells: list[Cell]
    reasons: list[Reason]
    cited: Sequence[Cited] = ()
    recorded: Sequence[Recorded] = ()
    facts: Facts | None = None

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}"


def conclude(
    kind: Kind, subject: str, text: str, cited: Sequence[Cited], reasons: Iterable[Reason], ceiling: Certainty
) -> Conclusion:
    """`ceiling` is the most that its evidence allows: `low` without an interval, `very-low` for a stated figure."""
    found = list(reasons)
    cells = dict.fromkeys(side.cell for one in cited for side in (one.cell, one.against) if side)
    return Conclusion(kind, subject, text, grade(found, ceiling), list(cells), foremost(found), cited)


def grade(reasons: Iterable[Reason], ceiling: Certainty) -> Certainty:
    return lowest([ceiling, *map(_allowed, reasons)])


def lowest(grades: Iterable[Certainty]) -> Certainty:
    return min(grades, key=CERTAINTIES.index, default="very-low")


def foremost(reasons: Iterable[Reason]) -> list[Reason]:
    """One for each code, those likeliest to overturn first. One that could move nothing is left out."""

    def rank(reason: Reason) -> tuple[int, bool, bool, float]:
        return CERTAINTIES.index(_allowed(reason)), not reason.decides, reason.code != "author", -(reason.size_pct or 0)

    by_code: dict[str, Reason] = {}
    for reason in sorted(reasons, key=rank):
        if reason.size_pct is None or reason.size_pct >= 0.05 or reason.could_overturn:
            by_code.setdefault(reason.text if reason.code == "author" else reason.code, reason)
    return list(by_code.values())[:MOST_REASONS]


def _allowed(reason: Reason) -> Certainty:
    if reason.bearing == "confounds":
        return "very-low"
    if reason.decides or reason.code == "few-rounds":
        return "low"
    return "moderate" if reason.size_pct is None else "high"
