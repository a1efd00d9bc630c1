"""What a reference comes to: an amount, a claim as it was judged, or a chart or table that is yet to be drawn."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.errors import InputError
from benchproof.text import wording

NOT_MEASURED = "(not yet measured)"
SHARE, PERCENT, POINTS, TIMES = "share", "%", "points", "×"  # units that no metric has
_DIGITS = 3


@dataclass(frozen=True)
class Origin:
    """Where a figure is from."""

    analysis: Analysis
    record: CellResult | FigureResult | CheckResult
    metric: str
    description: str
    against: CellResult | None = None  # the baseline, if the figure is a change


@dataclass(frozen=True, repr=False)
class Amount:
    """A figure, or what arithmetic makes of figures. With no `origins`, its report has no results yet."""

    text: str = NOT_MEASURED
    origins: tuple[Origin, ...] = ()
    value: float | None = None
    unit: str = ""
    resolution: float = 0  # the last digit that its source printed, or 0 if it was worked out from records
    verdict: str = ""  # what must be said with it, such as a change's interval
    marks: tuple[str, ...] = ()  # `stated`, `simulated` and `retracted`, which pass to whatever is made of it
    why_no_value: str = ""

    @property
    def note(self) -> str:
        return "; ".join(filter(None, (self.verdict, *self.marks)))

    def __repr__(self) -> str:
        """Its words alone, since a template can print it."""
        return f"{self.text} ({self.note})" if self.note else self.text

    def __add__(self, other: "Amount | float") -> "Amount":
        return _combined(operator.add, self, other)

    def __radd__(self, other: float) -> "Amount":
        return _combined(operator.add, other, self)

    def __sub__(self, other: "Amount | float") -> "Amount":
        return _combined(operator.sub, self, other)

    def __rsub__(self, other: float) -> "Amount":
        return _combined(operator.sub, other, self)

    def __mul__(self, other: "Amount | float") -> "Amount":
        return _combined(operator.mul, self, other)

    def __rmul__(self, other: float) -> "Amount":
        return _combined(operator.mul, other, self)

    def __truediv__(self, other: "Amount | float") -> "Amount":
        return _combined(operator.truediv, self, other)

    def __rtruediv__(self, other: float) -> "Amount":
        return _combined(operator.truediv, other, self)

    def __neg__(self) -> "Amount":
        negated = self * -1
        if negated.value is None:
            return negated
        return replace(negated, text=_shown(negated.value, self.unit, self.resolution), unit=self.unit)

    def __round__(self, places: int = 0) -> "Amount":
        """It rounds the number that is shown, so 5.83 s becomes 5.8 s. It can take digits away, and adds none."""
        if self.value is None:
            return self
        step = 10.0 ** -max(-15, min(places, 15)) * _shown_unit(self.value, self.unit)[1]
        return replace(self, text=_shown(self.value, self.unit, max(self.resolution, step)))


@dataclass(frozen=True)
class Statement:
    """An author's sentence, and how the claim behind it came out. Both are None until the report has results."""

    sentence: str
    analysis: Analysis | None = None
    result: ClaimResult | None = None
    allows_indicative: bool = False


@dataclass(frozen=True)
class Exhibit:
    """A chart or a table of these cells. `analysis` is None until the report has results."""

    function: str
    keys: dict[str, Any]
    analysis: Analysis | None = None
    cells: tuple[CellResult, ...] = ()


Cited = Amount | Statement | Exhibit


def _combined(operation: Callable[[float, float], float], left: Amount | float, right: Amount | float) -> Amount:
    """The result has no interval, so it is only indicative unless it merely scales one figure."""
    figures = [side for side in (left, right) if isinstance(side, Amount)]
    if not all(isinstance(side, Amount | int | float) for side in (left, right)):
        raise InputError("only figures and numbers can be part of a sum.")
    if not all(figure.origins for figure in figures):
        return Amount()
    if reason := next((figure.why_no_value for figure in figures if figure.value is None), None):
        raise InputError(reason)
    first, second = (side if isinstance(side, Amount) else Amount(value=side) for side in (left, right))
    assert first.value is not None and second.value is not None
    value = operation(first.value, second.value)
    if not math.isfinite(value):
        raise InputError("its result is too large to be a number.")
    if operation in (operator.add, operator.sub):
        unit, resolution = _unit_of_sum(first, second, operation is operator.sub), max(f.resolution for f in figures)
    else:
        unit = _unit_of_product(first, second, operation is operator.truediv) if len(figures) == 2 else ""
        resolution = abs(value) * max(f.resolution / abs(f.value) if f.value else 0 for f in figures)
    if unit == SHARE and operation is operator.sub and len(figures) == 2:
        value, unit, resolution = value * 100, POINTS, resolution * 100
    origins = tuple(origin for figure in figures for origin in figure.origins)
    is_indicative = len(origins) > 1 or any(figure.verdict for figure in figures)
    return Amount(
        text=_shown(value, unit, resolution),
        origins=origins,
        value=value,
        unit=unit,
        resolution=resolution,
        verdict=_withheld(origins) or ("indicative" if is_indicative else ""),
        marks=tuple(dict.fromkeys(mark for figure in figures for mark in figure.marks)),
    )


def _unit_of_sum(first: Amount, second: Amount, is_difference: bool) -> str:
    """A bare number is taken to be in the figure's unit. But a ratio less 1 is no longer so many times."""
    units = {side.unit for side in (first, second) if side.origins}
    if len(units) > 1 and units != {TIMES, ""}:
        named = wording.listing(side.unit or "a plain number" for side in (first, second))
        raise InputError(f"{named} can't be added or subtracted.")
    if TIMES in units:
        return ""
    return POINTS if units == {PERCENT} and is_difference else units.pop()


def _unit_of_product(first: Amount, second: Amount, is_quotient: bool) -> str:
    """Of two figures. A bare factor may convert the unit, as 3,600 does, so it leaves none: the author names it."""
    above, below = ("" if side.unit in (TIMES, SHARE) else side.unit for side in (first, second))
    if is_quotient and first.unit == second.unit:
        return TIMES
    if not below:
        return above
    if is_quotient:
        return f"{above} per {below}".strip()
    return f"{above} × {below}" if above else below


def _withheld(origins: tuple[Origin, ...]) -> str:
    """Dividing one figure by another must not get round a change that the report withholds."""
    records = {id(origin.record) for origin in origins}
    for origin in origins:
        if isinstance(origin.record, CellResult):
            change = origin.analysis.changes.get((origin.record.cell, origin.metric))
            if change and change.verdict == "withheld" and id(change.pair.baseline) in records:
                return "the report withholds this comparison"
    return ""


def _shown_unit(value: float, unit: str) -> tuple[str, float]:
    """The unit that a value is shown in, and how many of its own units make one of those."""
    if unit == SHARE:
        return PERCENT, 0.01
    return ("s", 1000) if unit == "ms" and abs(value) >= 999.5 else (unit, 1)


def _shown(value: float, unit: str, resolution: float) -> str:
    """Three significant digits or the whole number, and no digit that its parts don't have."""
    unit, size = _shown_unit(value, unit)
    value /= size
    places = _DIGITS - 1 - math.floor(math.log10(abs(value) or 1))
    if resolution:
        known_places = round(-math.log10(resolution / size))
        places = min(places, known_places)
        value = round(value, known_places) if known_places < 0 else value
    number = f"{value:.2e}" if places > 7 or abs(value) >= 1e15 else f"{value:z,.{max(0, places)}f}"
    return f"{number}{unit}" if unit in (PERCENT, TIMES) else f"{number} {unit}".strip()
