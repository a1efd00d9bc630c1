"""Sets a report's limitations against one statement: whom each favours, how far it could move the figure, and
whether that could overturn the statement."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import TYPE_CHECKING

from msgspec import structs

from benchproof.analysis.compare.borrowing import Loan
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.limitations.rule import Bearing, Instance, Reanalysis, Rule
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.estimate import average
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.page import OwnLimitation
from benchproof.text import wording

if TYPE_CHECKING:
    from benchproof.analysis.limitations import Limitation

Range = tuple[float, float]  # what a statement says that a figure lies within
ANYTHING: Range = (-math.inf, math.inf)
_SLACK = 1.1  # a reanalysis is an estimate, so a weakness is taken to reach a little further
_TINY = 1e-9


@dataclass(frozen=True)
class Reason:
    """A limitation, as it bears on one statement."""

    code: str
    title: str
    text: str
    bearing: Bearing
    favours: str | None = None  # a variant
    size_pct: float | None = None  # how far it could move the figure, or the ratio of two; None if unknown
    decides: bool = False  # the statement can't be said to stand
    shift: float = 0  # the log of the factor by which the figure would change without it

    @property
    def could_overturn(self) -> bool | None:
        """None if that can't be told."""
        return True if self.decides or self.bearing == "confounds" else None if self.size_pct is None else False

    def effect_among(self, titled: Callable[[str], str]) -> str:
        size = "" if self.size_pct is None else f"could move it by {wording.rounded(self.size_pct, 2)}%"
        return ", ".join(filter(None, (size, self.favours and f"favours {titled(self.favours)}")))

    @property
    def effect(self) -> str:
        return self.effect_among(str)


@dataclass(frozen=True)
class Size:
    pct: float
    metric: str
    cell: Cell


class Weighing:
    def __init__(self, limitations: "Sequence[Limitation]", own: Sequence[tuple[OwnLimitation, str]]) -> None:
        """`own` are the author's limitations, each with its text as the page shows it."""
        self._own = own
        self._limitations = {found.rule.code: found for found in limitations}
        self._by_cell: dict[Cell, list[tuple[Rule, Instance]]] = {}
        for found in limitations:
            for instance in found.instances if found.rule.scope in ("cells", "comparisons") else ():
                for cell in instance.cells if (instance.bearing or found.rule.bearing) != "describes" else ():
                    self._by_cell.setdefault(cell, []).append((found.rule, instance))
        self._movable = {cell for cell, own in self._by_cell.items() if any(_can_decide(one) for _, one in own)}

    def on_change(self, comparison: Comparison, gain: Range) -> list[Reason]:
        """`gain` is in percent, and positive where the candidate is better."""
        metric, sides = comparison.metric, (comparison.pair.candidate, comparison.pair.baseline)
        names = [side.cell.variant for side in sides]
        reasons: list[Reason] = []
        spared: list[Reason] = []
        for rule, found in self._touching(sides, metric, compared=True).items():
            reason = _reason(rule, found)
            again = next((one.again for _, one in found if one.again), None)
            shifts = [_shift(side, metric, again, bool(comparison.estimate)) if again else None for side in sides]
            # A figure that is flattered favours its own variant, and one that is understated the other.
            favoured = {
                side ^ (one.bias == "understates")
                for side, one in found
                if one.bias and shifts[side] is None and (rule.excuses or side or one.bias == "flatters")
            }
            if any(metric in one.voids for _, one in found) or len(favoured) > 1:
                reason = replace(reason, decides=True)
            elif favoured:
                side = favoured.pop()
                reason = replace(reason, favours=names[side], decides=math.isfinite(gain[side]))
            elif shifts != [None, None]:
                reason = _sized(reason, (shifts[0] or 0) - (shifts[1] or 0), comparison.sign, names)
            # The candidate's own failures and stalls are no excuse for its loss.
            (spared if not rule.excuses and reason.shift * comparison.sign > 0 else reasons).append(reason)
        if comparison.change_pct is not None:
            ends = comparison.estimate.percent()[1:] if comparison.estimate else (comparison.change_pct,) * 2
            low, high = sorted(1 + comparison.sign * end / 100 for end in gain)
            reasons = _deciding(reasons, (1 + ends[0] / 100, 1 + ends[1] / 100), (low, high))
        return [*reasons, *spared, *self.general(names, metric)]

    def on_figure(self, cell: CellResult, metric: str, within: Range, broken: bool = False) -> list[Reason]:
        """With `broken`, the statement is that a bound was broken, which only a fault of the measuring can undo."""
        sign = -1 if METRICS[metric].better == "lower" else 1
        # Each round must keep to a bound, and one is enough to break it.
        worst = max if math.isfinite(within[1]) != broken else min
        values = cell.by_round(metric) or [cell.get(metric) or 0]
        bounded = math.isinf(within[0]) or math.isinf(within[1])
        value = worst(values) if bounded else cell.get(metric) or 0
        reasons, spared = [], []
        for rule, found in self._touching((cell,), metric, compared=False).items():
            reason, instance = _reason(rule, found), found[0][1]
            if any(metric in one.voids for _, one in found):
                reason = replace(reason, decides=True)
            elif instance.bias == "flatters":
                reason = replace(reason, favours=cell.cell.variant, decides=math.isfinite(within[sign < 0]))
            elif instance.again and (other := _reanalysed(cell, metric, instance.again)):
                then = worst(other) if bounded else average(metric, other)
                reason = _sized(reason, _log_ratio(then, value), sign, [cell.cell.variant, None])
            if broken and not rule.excuses:
                spared.append(replace(reason, decides=False))
            else:
                reasons.append(reason)
        return [*_deciding(reasons, (value, value), within), *spared, *self.general([cell.cell.variant], metric)]

    def general(self, variants: Sequence[str], metric: str) -> list[Reason]:
        """What touches every figure, and what the author says of these."""
        wide = [code for code, found in self._limitations.items() if found.rule.scope == "report"]
        own = [
            Reason("author", "Stated by the author", text, "weakens")
            for stated, text in self._own
            if metric in (stated.metrics or [metric]) and not set(variants).isdisjoint(stated.variants or variants)
        ]
        return [*self.named(*wide), *own]

    def own_for(self, loan: Loan) -> Iterator[tuple[OwnLimitation, str]]:
        """The author's limitations of a variant that another report takes, under its name there."""
        name = next(iter(loan.cells)).variant
        for stated, text in self._own:
            if name in (stated.variants or [name]):
                yield structs.replace(stated, variants=[loan.variant]), text

    def on_claims(self) -> list[Reason]:
        return self.named(*(code for code, found in self._limitations.items() if found.rule.scope == "claims"))

    def named(self, *codes: str) -> list[Reason]:
        """Those of these limitations that the report has."""
        present = (self._limitations[code] for code in codes if code in self._limitations)
        return [
            Reason(
                one.rule.code,
                one.rule.title,
                one.summary,
                "confounds" if one.rule.bearing == "confounds" else "weakens",
            )
            for one in present
        ]

    def qualified(self, comparison: Comparison, band_pct: float) -> Comparison:
        """Withheld if it can't tell the variants apart. If a weakness could overturn its verdict, its interval is
        widened to where that reaches."""
        pair, low, high = comparison.pair, comparison.low_pct, comparison.high_pct
        if comparison.change_pct is None or self._movable.isdisjoint((pair.candidate.cell, pair.baseline.cell)):
            return comparison
        deciding = [reason for reason in self.on_change(comparison, said_by(comparison, band_pct)) if reason.decides]
        if unbounded := [reason for reason in deciding if reason.size_pct is None]:
            return Comparison(
                pair, comparison.metric, "withheld", reason=wording.lowered(unbounded[0].title), cause=unbounded[0].code
            )
        if not deciding or low is None or high is None:
            return comparison
        down, up = _reach(deciding)
        return structs.replace(
            comparison,
            verdict="inconclusive",
            low_pct=(100 + low) * down - 100,
            high_pct=(100 + high) * up - 100,
            reason=f"the interval is widened for {wording.listing(reason.code for reason in deciding)}",
        )

    def _touching(
        self, cells: Sequence[CellResult], metric: str, compared: bool
    ) -> dict[Rule, list[tuple[int, Instance]]]:
        """Each rule's instances that reach the metric, with the index of the cell that they touch."""
        found: dict[Rule, list[tuple[int, Instance]]] = {}
        for side, cell in enumerate(cells):
            for rule, instance in self._by_cell.get(cell.cell, ()):
                if (compared or rule.scope == "cells") and reaches(rule, instance, metric):
                    found.setdefault(rule, []).append((side, instance))
        return found


def reaches(rule: Rule, instance: Instance, metric: str) -> bool:
    if metric in METRICS and METRICS[metric].kind == "count":
        return rule.code == "simulated" or metric in instance.voids
    return metric in instance.metrics if instance.metrics else metric.startswith(rule.reach or "")


def said_by(comparison: Comparison, band_pct: float) -> Range:
    """The gain that a comparison's verdict, or a bare change, tells a reader of."""
    if comparison.change_pct is None or (comparison.verdict == "inconclusive" and not comparison.reason):
        return ANYTHING
    gain = comparison.sign * comparison.change_pct
    return (
        (band_pct, math.inf)
        if gain > band_pct
        else (-math.inf, -band_pct)
        if gain < -band_pct
        else (-band_pct, band_pct)
    )


def largest_size(report: Report, limitation: "Limitation") -> Size | None:
    """The furthest that it could move a figure in a main table. None if that is unknown."""
    sizes = (instance_size(report, limitation.rule, instance) for instance in limitation.instances)
    return max(filter(None, sizes), key=lambda size: size.pct, default=None)


def instance_size(report: Report, rule: Rule, instance: Instance) -> Size | None:
    sizes = [
        Size(abs(math.expm1(shift)) * 100, metric, cell)
        for cell in instance.cells
        for metric in (report.usual_metrics[cell.group, cell.workload] if instance.again else ())
        if instance.again and reaches(rule, instance, metric)
        if (shift := _shift(report.selection.cells[cell], metric, instance.again, by_means=True)) is not None
    ]
    return max(sizes, key=lambda size: size.pct, default=None)


def _can_decide(instance: Instance) -> bool:
    return bool(instance.again or instance.bias or instance.voids)


def _reason(rule: Rule, found: list[tuple[int, Instance]]) -> Reason:
    instance = next((one for _, one in found if one.bearing == "confounds"), found[0][1])
    return Reason(rule.code, rule.title, instance.text, instance.bearing or rule.bearing)


def _sized(reason: Reason, shift: float, sign: int, names: Sequence[str | None]) -> Reason:
    favours = names[sign * shift > 0] if abs(shift) > _TINY else None
    return replace(reason, favours=favours, size_pct=abs(math.expm1(shift)) * 100, shift=shift)


def _deciding(reasons: list[Reason], found: Range, within: Range) -> list[Reason]:
    """Weaknesses that push the same way are added up. Where one is enough, the others are not blamed."""

    def crosses(together: list[Reason], up: bool) -> bool:
        moved = found[up] * _reach(together)[up]
        return moved > within[1] >= found[1] if up else moved < within[0] <= found[0]

    blamed = []
    for up in (False, True):
        pushing = [reason for reason in reasons if abs(reason.shift) > _TINY and (reason.shift > 0) == up]
        blamed += [one for one in pushing if crosses([one], up)] or (pushing if crosses(pushing, up) else [])
    return [replace(reason, decides=True) if reason in blamed else reason for reason in reasons]


def _reach(reasons: list[Reason]) -> Range:
    """The factors by which they could lower and raise a figure."""
    shifts = [_SLACK * reason.shift for reason in reasons]
    return math.exp(sum(min(0, shift) for shift in shifts)), math.exp(min(50, sum(max(0, shift) for shift in shifts)))


def _reanalysed(cell: CellResult, metric: str, again: Reanalysis) -> list[float]:
    """Each round's figure without the weakness. Empty if the reanalysis says nothing of that metric."""
    results = [result for result in cell.rounds or cell.results if result.get(metric) is not None]
    others = [again(result).get(metric) for result in results]
    if all(other is None for other in others):
        return []
    return [result.get(metric) or 0 if other is None else other for result, other in zip(results, others, strict=True)]


def _shift(cell: CellResult, metric: str, again: Reanalysis, by_means: bool) -> float | None:
    if not (others := _reanalysed(cell, metric, again)):
        return None
    values = [value for result in cell.rounds or cell.results if (value := result.get(metric)) is not None]
    return fmean(map(_log_ratio, others, values)) if by_means else _log_ratio(median(others), median(values))


def _log_ratio(top: float, bottom: float) -> float:
    return math.log(max(top, _TINY) / max(bottom, _TINY))
