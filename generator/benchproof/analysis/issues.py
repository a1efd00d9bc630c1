"""What is wrong with a measurement, and what that does to its figures. Rules find issues, and `assess` weighs them."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.metrics import METRICS
from benchproof.record.types import Cell

# What it does to a conclusion that it touches. One that `describes` tells how to read a figure, and moves none.
Bearing = Literal["confounds", "weakens", "describes"]
# What it touches: its cells' figures, only comparisons with them, their levels more than their ratios, every figure,
# every claim, what the author names, or just the one comparison or statement for which it was found.
Scope = Literal["cells", "comparisons", "levels", "report", "claims", "author", "statement"]
Bias = Literal["flatters", "understates"]  # a figure is too good or too poor, by an amount that has no bound
Correction = Callable[[Result], Mapping[str, float]]  # the figures that a round would have had without the issue

_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Issue:
    text: str  # the evidence, as the rule that found it words it. No logic reads it
    cells: tuple[Cell, ...] = ()
    metrics: Collection[str] = ()  # empty: all within its reach
    corrected_values: Correction | None = None  # None: its size is unknown
    bias: Bias | None = None  # for the metrics that `corrected_values` does not give
    invalidates: Collection[str] = ()  # metrics on which it leaves no verdict standing
    bearing: Bearing | None = None
    rounds: tuple[Result, ...] = ()  # those whose timelines show it
    # A rule leaves these out, and its issues get them from its registration.
    code: str = ""
    title: str = ""
    scope: Scope = "statement"
    reach: Collection[str] = ()  # the metrics that any issue of its rule can move; empty for all
    is_measurement_artifact: bool = True  # False if the server itself did it, so that it excuses no loss
    # These are only for an issue that the author states, or that comes from another report.
    variants: Collection[str] = ()  # empty: all
    author_index: int | None = None  # its place in the spec's `limitations`
    origin: str | None = None  # the title of the report in which it was found

    def reaches(self, metric: str) -> bool:
        if metric in METRICS and METRICS[metric].kind == "count":
            return self.code == "simulated" or metric in self.invalidates
        return metric in (self.metrics or self.reach or (metric,))

    @property
    def can_decide(self) -> bool:
        """True if enough is known of its effect to turn a verdict."""
        return bool(self.corrected_values or self.bias or self.invalidates)


def corrected_rounds(cell: CellResult, metric: str, correction: Correction) -> list[tuple[float, float]]:
    """Each round's figure as it is, and as it would be. Empty if the correction says nothing of that metric."""
    figures = [
        (value, correction(result).get(metric))
        for result in cell.rounds or cell.results
        if (value := result.get(metric)) is not None
    ]
    if all(corrected is None for _, corrected in figures):
        return []
    return [(value, value if corrected is None else corrected) for value, corrected in figures]


def log_shift(cell: CellResult, metric: str, correction: Correction, of_medians: bool = False) -> float | None:
    """The log of the factor by which the correction changes the cell's figure. None if it says nothing of it."""
    if not (rounds := corrected_rounds(cell, metric, correction)):
        return None
    values, corrected = zip(*rounds, strict=True)
    return log_ratio(median(corrected), median(values)) if of_medians else fmean(map(log_ratio, corrected, values))


def log_ratio(top: float, bottom: float) -> float:
    return math.log(max(top, _TINY) / max(bottom, _TINY))
