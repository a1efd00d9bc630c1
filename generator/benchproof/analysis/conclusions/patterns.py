"""The pattern that one variant's changes in one metric make over the loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal, get_args

from msgspec import structs

from benchproof.analysis.assess import NOTABLE_PCT, Judge
from benchproof.analysis.assessment import Change, Direction
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.analysis.stats.intervals import geometric_mean
from benchproof.metrics import METRICS
from benchproof.record.types import Cell

# Where a change shows: in every case, only at the heavier loads, in some other part of the cases, or each way in some.
Spread = Literal["uniform", "under-load", "some-cases", "crossover"]

PAYS_PCT = -10  # more GPUs pay where throughput for each falls by no more than this


Axis = Literal["load", "context"]


@dataclass(frozen=True)
class Trend:
    """How a change moves as the load rises, or as the context grows."""

    axis: Axis
    shape: Literal["first-shows", "turns", "grows", "shrinks"]
    is_loss: bool  # at the heaviest load, or the longest context


@dataclass(frozen=True)
class GpuScaling:
    gpus: int
    baseline_gpus: int
    per_gpu_pct: Sequence[float] = ()  # each case's change for one GPU
    paying: Sequence[Change] | None = None  # the cases in which the extra GPUs pay; None if that can't be told
    only_under_load: bool = False
    shorter_wait: Change | None = None  # in TTFT, at the last load at which they pay


@dataclass(frozen=True, kw_only=True)
class Pattern:
    metric: str
    cases: list[Change]
    direction: Direction | Literal["mixed"]
    spread: Spread | None  # None if no case is shown to have changed
    change_pct: float | None  # from the geometric mean of the cases' ratios
    overall: Estimate | None  # that ratio, if the cases are not shown to differ. Each then has its direction
    trend: Trend | None  # if it is alike in every workload that has several loads
    trend_workloads: list[str]
    despite_failures: dict[Change, int]  # cases with no ratio whose direction stands all the same: 1 for a gain, or -1
    gpus: GpuScaling | None

    @property
    def moved(self) -> list[Change]:
        return [case for case in self.cases if case.has_moved]

    @property
    def given(self) -> list[Change]:
        return [case for case in self.cases if case.change_pct is not None]


def find_patterns(judge: Judge, changes: Sequence[Change], among: int = 1) -> list[Pattern]:
    """One for each metric among the changes. `among` such sets of changes share the risk of a false finding."""
    metrics = dict.fromkeys(change.metric for change in changes)
    return [_pattern(judge, [c for c in changes if c.metric == metric], among * len(metrics)) for metric in metrics]


def as_picked(judge: Judge, changes: Sequence[Change]) -> list[Pattern]:
    """For changes that have been judged as picked out already, each by itself."""
    return [_described(judge, [change], None) for change in changes]


def _pattern(judge: Judge, cases: list[Change], among: int) -> Pattern:
    if joined := judge.together(cases, among):
        direction, overall = joined
        return _described(judge, [structs.replace(case, direction=direction) for case in cases], overall)
    return _described(judge, _picked_in_steps(judge, cases, among, sharing=len(cases)), None)


def _picked_in_steps(judge: Judge, cases: list[Change], among: int, sharing: int) -> list[Change]:
    """Each case that is shown to have changed hands its share of the risk to the rest (Holm)."""
    picked = [judge.picked(case, among * sharing) for case in cases]
    unmoved = sum(not case.has_moved for case in picked)
    return _picked_in_steps(judge, cases, among, unmoved) if 0 < unmoved < sharing else picked


def _described(judge: Judge, cases: list[Change], overall: Estimate | None) -> Pattern:
    moved = [case for case in cases if case.has_moved]
    directions = {case.direction for case in moved or cases}
    direction: Direction | Literal["mixed"] = "mixed" if moved else "unclear"
    if len(directions) == 1:
        direction = directions.pop()
    ratios = [1 + case.change_pct / 100 for case in cases if case.change_pct is not None]
    trend, workloads = _common_trend(cases) if len(ratios) == len(cases) and not overall else (None, [])
    return Pattern(
        metric=cases[0].metric,
        cases=cases,
        direction=direction,
        spread="crossover" if direction == "mixed" else _spread(cases, moved),
        change_pct=(geometric_mean(ratios) - 1) * 100 if min(ratios, default=0) > 0 else None,
        overall=overall,
        trend=trend,
        trend_workloads=workloads,
        despite_failures={case: way for case in cases if (way := _way_despite_failures(case))},
        gpus=_gpu_scaling(judge, cases),
    )


def _spread(cases: list[Change], moved: list[Change]) -> Spread | None:
    def is_lighter(case: Change) -> bool:
        """True if this load is below every load at which the result changed, and its workload has such a load."""
        is_swept = any(other.cell.workload == case.cell.workload for other in moved)
        return is_swept and 0 < case.pair.candidate.load < min(other.pair.candidate.load for other in moved)

    if not moved:
        return None
    if moved == cases:
        return "uniform"
    return "under-load" if all(is_lighter(case) for case in cases if not case.has_moved) else "some-cases"


def _common_trend(cases: list[Change]) -> tuple[Trend | None, list[str]]:
    """Along the loads or, failing that, along the contexts. With it come the workloads that show it."""
    for axis in get_args(Axis):
        if turn := _turn(cases, axis):
            return turn, [case.cell.workload for case in cases]
        sweeps = [sweep for sweep in _sweeps(cases, axis) if len(sweep) > 1]
        trends = [_trend(sweep, axis) for sweep in sweeps]
        if len(set(trends)) == 1 and trends[0]:
            return trends[0], [sweep[0].cell.workload for sweep in sweeps]
    return None, []


def _turn(cases: list[Change], axis: Axis) -> Trend | None:
    """Gains and losses lie on two sides of one point. Each sweep that begins below it goes on beyond it, since the
    turn could otherwise be one between workloads."""
    moved = sorted((case for case in cases if case.has_moved), key=lambda case: _position(case.cell, axis))
    sides = [list(side) for _, side in groupby(moved, key=lambda case: case.direction)]
    if len(sides) != 2 or _position(sides[0][-1].cell, axis) == _position(sides[1][0].cell, axis):
        return None
    low, high = map(set, sides)
    is_crossed = all(high.intersection(sweep) for sweep in _sweeps(cases, axis) if low.intersection(sweep))
    return Trend(axis, "turns", moved[-1].direction == "worse") if is_crossed else None


def _sweeps(cases: list[Change], axis: Axis) -> list[list[Change]]:
    """The cases that differ along this axis alone, in its order."""
    cleared = ("concurrency", "rate") if axis == "load" else ("length", "depth")
    sweeps: dict[Cell, list[Change]] = {}
    for case in sorted(cases, key=lambda case: _position(case.cell, axis)):
        sweeps.setdefault(structs.replace(case.cell, **dict.fromkeys(cleared)), []).append(case)
    return list(sweeps.values())


def _position(cell: Cell, axis: Axis) -> float:
    return cell.context if axis == "context" else cell.concurrency or cell.rate or 0


def _trend(sweep: list[Change], axis: Axis) -> Trend | None:
    stretches = [next(stretch) for _, stretch in groupby(sweep, key=lambda case: case.direction)]
    first, last = sweep[0], sweep[-1]
    is_loss = last.direction == "worse"
    if len(stretches) == 2 and first.direction == "level" and last.has_moved:
        return Trend(axis, "first-shows", is_loss)
    if len(stretches) > 1 or not first.has_moved:
        return None
    if first.low_pct is None or first.high_pct is None or last.low_pct is None or last.high_pct is None:
        are_apart = abs(last.gain_pct - first.gain_pct) > NOTABLE_PCT
    else:
        are_apart = max(first.low_pct, last.low_pct) > min(first.high_pct, last.high_pct)
    steps = [abs(after.gain_pct) - abs(before.gain_pct) for before, after in pairwise(sweep)]
    if are_apart and (min(steps) > 0 or max(steps) < 0):
        return Trend(axis, "grows" if steps[0] > 0 else "shrinks", is_loss)
    return None


def _way_despite_failures(case: Change) -> int:
    """For a change that is withheld for failed requests alone: its way, if no way of counting them turns it."""
    least, most = case.range_pct or (0, 0)
    return case.sign if least > 0 else -case.sign if most < 0 else 0


def _gpu_scaling(judge: Judge, cases: list[Change]) -> GpuScaling | None:
    """None unless the metric is of all the GPUs together, and the report's variants differ in their numbers."""
    given = {case: case.change_pct for case in cases if case.change_pct is not None}
    counts = {tuple(side.setup.gpus for side in case.pair.sides) for case in given}
    ours, theirs = counts.pop() if len(counts) == 1 else (None, None)
    metric = METRICS[cases[0].metric]
    if not ours or not theirs or metric.family not in ("throughput", "sustained", "capacity") or metric.over_all_gpus:
        return None
    if ours == theirs:
        do_differ = len({cell.setup.gpus for cell in judge.experiment.cells if cell.launch}) > 1
        return GpuScaling(ours, theirs) if do_differ else None
    per_gpu = {case: (100 + pct) * theirs / ours - 100 for case, pct in given.items()}
    least_pct = (100 + PAYS_PCT) * ours / theirs - 100
    is_open = any(case.direction == "unclear" or judge.gain(case, least_pct).outcome == "open" for case in given)
    if ours < theirs or len(given) < len(cases) or is_open:
        return GpuScaling(ours, theirs, [*per_gpu.values()])
    paying = [case for case in cases if per_gpu[case] >= PAYS_PCT]
    others = [case.pair.candidate.load for case in cases if case not in paying]
    if not paying or not others:
        return GpuScaling(ours, theirs, [*per_gpu.values()], paying)
    only_under_load = min(case.pair.candidate.load for case in paying) > max(others)
    wait = judge.changes.get((paying[-1].cell, "ttft_p50_ms"))
    shorter_wait = wait if wait and wait.direction == "better" else None
    return GpuScaling(ours, theirs, [*per_gpu.values()], paying, only_under_load, shorter_wait)
