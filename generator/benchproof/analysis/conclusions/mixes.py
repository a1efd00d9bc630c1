"""What each workload of a mix gets, and what the others do to it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from benchproof.analysis.assess import Judge
from benchproof.analysis.assessment import Change
from benchproof.analysis.compare.comparisons import compare_part, compare_with_alone
from benchproof.analysis.conclusions.change import Changed, cases_of
from benchproof.analysis.conclusions.conclusion import Conclusion, citing
from benchproof.analysis.conclusions.patterns import as_picked, find_patterns
from benchproof.analysis.conclusions.trade_off import Figures, each_figure
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.record.types import Cell

MOST_VARIANTS = 4
_SAME_RATE = 0.02


@dataclass(frozen=True)
class PartChanges:
    """One part of one cell of a mix. Its changes are by metric."""

    alone: CellResult | None  # the same workload, measured by itself
    against_alone: dict[str, Change]
    against_baseline: dict[str, Change]


@dataclass(frozen=True, eq=False, kw_only=True)
class Crowding(Changed):
    """One part of a mix against the same workload alone, at the heaviest load that has both."""

    part: str

    @property
    def worst(self) -> Change:
        return min(self.cases, key=lambda case: case.gain_pct)


@dataclass(frozen=True, eq=False, kw_only=True)
class PartChange(Changed):
    """A variant against the baseline in one part. A gain for the whole mix can hide a loss there."""

    part: str


@dataclass(frozen=True, eq=False, kw_only=True)
class PartSpeed(Figures):
    """What a part gets, where it was not measured alone."""

    part: str


def latencies(cell: CellResult) -> list[str]:
    """Those that tell how a part fares. A long prefill shows in the others' time per token."""
    wanted = ("ttft_p50_ms", "tpot_p50_ms") if "ttft_p50_ms" in cell.values else ("e2e_p50_ms",)
    return [name for name in wanted if name in cell.values]


def heaviest(cells: list[CellResult]) -> list[CellResult]:
    """The first few variants at a sweep's last point."""
    last = max(cells, key=lambda cell: cell.load, default=None)
    return [cell for cell in cells if last and cell.cell.point == last.cell.point][:MOST_VARIANTS]


def part_changes(judge: Judge) -> dict[tuple[Cell, str], PartChanges]:
    """By cell and part."""
    return {
        (cell.cell, part): _part_changes(judge, cell, part) for cell in judge.experiment.cells for part in cell.parts
    }


def mix_conclusions(judge: Judge, parts: dict[tuple[Cell, str], PartChanges]) -> Iterator[Conclusion]:
    for sweep in judge.experiment.sweeps.values():
        for part in dict.fromkeys(name for cell in sweep for name in cell.parts):
            changes = {cell: parts[cell.cell, part] for cell in sweep if part in cell.parts}
            if conclusion := _crowding(judge, part, changes) or _part_speed(judge, part, heaviest([*changes])):
                yield conclusion
            yield from _between_variants(judge, part, changes)


def _part_changes(judge: Judge, cell: CellResult, part: str) -> PartChanges:
    alone, against_alone, against_baseline = _alone(judge, cell, part), {}, {}
    for metric in (name for name in cell.parts[part].values if METRICS[name].comparable):
        if alone and metric in alone.values and METRICS[metric].kind == "latency":
            against_alone[metric] = judge.change(compare_with_alone(judge.spec, cell, part, alone, metric))
        whole = judge.experiment.comparisons.get((cell.cell, metric))
        if whole and (comparison := compare_part(judge.spec, whole.pair, part, metric)):
            against_baseline[metric] = judge.change(comparison)
    return PartChanges(alone, against_alone, against_baseline)


def _alone(judge: Judge, cell: CellResult, part: str) -> CellResult | None:
    """The part measured by itself in the same run: at the rate that it has in the mix, or else at the mix's load."""
    weights, rate = cell.setup.mix, cell.cell.rate
    if not weights:  # the parts of a trace are no workloads
        return None
    others = [
        other
        for other in judge.experiment.cells
        if (other.cell.variant, other.cell.workload) == (cell.cell.variant, part)
        and other.results[-1].run is cell.results[-1].run
    ]
    own_rate = rate * weights[part] / sum(weights.values()) if rate else math.nan
    as_often = (other for other in others if math.isclose(other.cell.rate or 0, own_rate, rel_tol=_SAME_RATE))
    return next(as_often, None) or next((other for other in others if other.cell.point == cell.cell.point), None)


def _crowding(judge: Judge, part: str, changes: dict[CellResult, PartChanges]) -> Crowding | None:
    cases = [
        case
        for cell in heaviest([cell for cell in changes if changes[cell].alone])
        for metric in latencies(cell.parts[part])
        if (case := changes[cell].against_alone.get(metric))
    ]
    if not cases:
        return None
    cases = [judge.picked(case, len(cases) * len(next(iter(changes)).parts)) for case in cases]
    patterns = as_picked(judge, cases)
    return Crowding(support=judge.stated_changes(cases), cited=citing(cases), patterns=patterns, part=part)


def _part_speed(judge: Judge, part: str, cells: list[CellResult]) -> PartSpeed | None:
    parts = [cell.parts[part] for cell in cells]
    if metrics := [name for name in latencies(parts[0]) if all(name in cell.values for cell in parts)]:
        return PartSpeed(support=judge.stated_figures(parts, *metrics), cited=each_figure(parts, *metrics), part=part)
    return None


def _between_variants(judge: Judge, part: str, changes: dict[CellResult, PartChanges]) -> Iterator[PartChange]:
    for variant in [name for name in judge.experiment.variants if name != judge.spec.baseline][:MOST_VARIANTS]:
        cells = (cell for cell in changes if cell.cell.variant == variant)
        cases = (changes[cell].against_baseline.get(name) for cell in cells for name in latencies(cell.parts[part]))
        patterns = find_patterns(judge, [*filter(None, cases)], len(next(iter(changes)).parts))
        if moved := [pattern for pattern in patterns if pattern.moved]:
            told = cases_of(moved)
            yield PartChange(support=judge.stated_changes(told), cited=citing(told), patterns=moved, part=part)
