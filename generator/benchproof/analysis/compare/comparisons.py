"""Sets one cell against another in one metric: the change and its interval."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Generic, Literal, TypeVar

from msgspec import Struct, structs

from benchproof.analysis.compare.comparability import has_only_failures, metric_obstacle, mix_obstacle, pair_obstacle
from benchproof.analysis.compare.failures import change_range_pct
from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult, Sweep
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.analysis.stats import intervals
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.analysis.stats.noise import Noise, shrunken
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.model import Spec

T = TypeVar("T")
U = TypeVar("U")
Method = Literal["paired", "welch", "runs", "means", "medians"]

FEWEST_RUNS = 3  # of a baseline, for the noise between them to be known


class Comparison(Struct, frozen=True, eq=False):
    pair: Pair
    metric: str
    change_pct: float | None = None
    low_pct: float | None = None
    high_pct: float | None = None
    means: tuple[float, float] | None = None  # the two numbers whose ratio is the change
    method: Method | None = None
    log_ratio: intervals.LogRatio | None = None  # None if it has no interval
    is_stated: bool = False  # a figure in it is somebody's word
    invalidated_by: Issue | None = None  # why it has no change
    range_pct: tuple[float, float] | None = None  # if that is only failed requests: the change however they are counted

    @property
    def cell(self) -> Cell:
        return self.pair.candidate.cell

    @property
    def sign(self) -> int:
        """A change times this is a gain."""
        return METRICS[self.metric].sign

    @property
    def gain_pct(self) -> float:
        return 0 if self.change_pct is None else self.change_pct * self.sign

    @property
    def leaves_out_rounds(self) -> bool:
        """True if it is over the rounds that both sides ran, and one of them has more."""
        counts = (len(side.by_round(self.metric)) for side in self.pair.sides)
        return self.method == "paired" and self.log_ratio is not None and max(counts) > self.log_ratio.rounds

    @property
    def estimate(self) -> Estimate | None:
        """The candidate's figure over the baseline's, with the interval that the rounds alone give."""
        if self.log_ratio:
            return as_estimate(self.log_ratio)
        return (
            None if self.change_pct is None else Estimate(1 + self.change_pct / 100, "ratio", is_stated=self.is_stated)
        )


def as_estimate(ratio: intervals.LogRatio) -> Estimate:
    value, low, high = (1 + pct / 100 for pct in ratio.percent())
    return Estimate(value, "ratio", low, high)


class AgainstBaseline(Mapping[tuple[Cell, str], T], Generic[T]):
    """A value for each cell and metric that has a counterpart in the baseline, worked out when first asked for."""

    def __init__(self, cells: list[Cell], metrics: Callable[[Cell], list[str]], make: Callable[[Cell, str], T]) -> None:
        self.cells = dict.fromkeys(cells)
        self.metrics, self._make = metrics, cache(make)

    def of(self, cell: Cell) -> list[T]:
        return [self._make(cell, metric) for metric in self.metrics(cell)] if cell in self.cells else []

    def mapped(self, function: Callable[[T], U]) -> "AgainstBaseline[U]":
        return AgainstBaseline([*self.cells], self.metrics, lambda cell, metric: function(self._make(cell, metric)))

    def __getitem__(self, key: tuple[Cell, str]) -> T:
        cell, metric = key
        if cell not in self.cells or metric not in self.metrics(cell):
            raise KeyError(key)
        return self._make(cell, metric)

    def __iter__(self) -> Iterator[tuple[Cell, str]]:
        return ((cell, metric) for cell in self.cells for metric in self.metrics(cell))

    def __len__(self) -> int:
        return sum(len(self.metrics(cell)) for cell in self.cells)


def against_baseline(spec: Spec, all_pairs: list[Pair]) -> AgainstBaseline[Comparison]:
    pairs = {pair.candidate.cell: pair for pair in all_pairs if pair.baseline.cell.variant == spec.baseline}

    @cache
    def obstacle(cell: Cell) -> Issue | None:
        return pair_obstacle(spec, pairs[cell])

    @cache
    def metrics(cell: Cell) -> list[str]:
        pair = pairs[cell]
        return [
            metric
            for metric in pair.baseline.values
            if METRICS[metric].comparable and (metric in pair.candidate.values or obstacle(cell))
            if metric in spec.named_metrics or not pair.repeats_ttft(metric)
        ]

    neighbours: dict[tuple[Sweep, str], list[Cell]] = {}
    for cell, pair in pairs.items():
        neighbours.setdefault((pair.candidate.sweep, cell.variant), []).append(cell)

    @cache
    def ratios(cell: Cell, metric: str) -> dict[int, float]:
        return {} if obstacle(cell) else pairs[cell].log_ratios(metric)

    @cache
    def noises(sweep: Sweep, variant: str, metric: str, rounds: tuple[int, ...]) -> dict[Cell, Noise]:
        """Over these rounds alone, so that a cell which a run has stopped keeps the interval that stopped it."""
        cells = [cell for cell in neighbours[sweep, variant] if ratios(cell, metric).keys() >= set(rounds)]
        rows = [[ratios(cell, metric)[number] for number in rounds] for cell in cells]
        return dict(zip(cells, shrunken(rows), strict=True))

    def make(cell: Cell, metric: str) -> Comparison:
        pair, rounds = pairs[cell], tuple(ratios(cell, metric))
        noise = (
            noises(pair.candidate.sweep, cell.variant, metric, rounds)[cell] if len(rounds) >= FEWEST_ROUNDS else None
        )
        return _with_range(spec, _compare(pair, metric, obstacle(cell), noise))

    return AgainstBaseline([*pairs], metrics, make)


def compare(spec: Spec, pair: Pair, metric: str) -> Comparison:
    return _with_range(spec, _compare(pair, metric, pair_obstacle(spec, pair)))


def compare_part(spec: Spec, whole: Pair, part: str, metric: str) -> Comparison | None:
    """The change for one workload of a mix. What rules out comparing the mix rules this out too: a server that fails
    the long prompts has an easy time with the rest."""
    ours, theirs = (side.parts.get(part) for side in whole.sides)
    if not (ours and theirs and metric in ours.values and metric in theirs.values):
        return None
    return _compare(Pair(ours, theirs), metric, pair_obstacle(spec, whole))


def compare_with_alone(spec: Spec, mixed: CellResult, part: str, alone: CellResult, metric: str) -> Comparison:
    """A workload within a mix against itself, on one variant. Their prompts are of one kind, and not the same."""
    return _compare(Pair(mixed.parts[part], alone), metric, mix_obstacle(spec, mixed, part, alone))


def _with_range(spec: Spec, comparison: Comparison) -> Comparison:
    pair, metric, obstacle = comparison.pair, comparison.metric, comparison.invalidated_by
    if not obstacle or obstacle.code != "failed-requests" or not has_only_failures(spec, pair):
        return comparison
    range_pct = None if metric_obstacle(pair, metric) else change_range_pct(pair, metric)
    return structs.replace(comparison, range_pct=range_pct)


def _compare(pair: Pair, metric: str, obstacle: Issue | None, noise: Noise | None = None) -> Comparison:
    """`noise` is that of the paired ratio, where its neighbours tell it better than its own rounds do."""
    if obstacle := obstacle or metric_obstacle(pair, metric):
        return Comparison(pair, metric, invalidated_by=obstacle)
    candidate, baseline, is_paired = pair.samples(metric)
    # A source that gives no rounds gives their median, which is set against the other side's. One round is its own.
    method: Method = "means" if len(candidate) * len(baseline) > 1 else "medians"
    ours, theirs = ((side.values if method == "means" else side.medians)[metric] for side in pair.sides)
    is_stated = "stated" in (ours.evidence, theirs.evidence)
    if is_stated or min(len(candidate), len(baseline)) < FEWEST_ROUNDS:
        change = (ours.value / theirs.value - 1) * 100
        return Comparison(pair, metric, change, means=(ours.value, theirs.value), method=method, is_stated=is_stated)
    if is_paired:
        method, ratio = "paired", intervals.paired(candidate, baseline)
        if noise:
            ratio = ratio._replace(error=math.sqrt(noise.variance / ratio.rounds), freedom=noise.freedom)
    elif len(runs := _by_series(pair.baseline, metric)) >= FEWEST_RUNS:
        method, ratio = "runs", intervals.against_runs(candidate, runs)
        baseline = [*map(intervals.geometric_mean, runs)]
    else:
        method, ratio = "welch", intervals.welch(candidate, baseline)
    # A capacity may be higher than a search found, and so its cost lower.
    steps = [side.log_step for side in (pair.baseline, pair.candidate)]
    below, above = steps if METRICS[metric].better == "higher" else steps[::-1]
    ratio = ratio._replace(below=below, above=above, confidence=pair.confidence)
    means = (intervals.geometric_mean(candidate), intervals.geometric_mean(baseline))
    return Comparison(pair, metric, *ratio.percent(), means, method, ratio)


def _by_series(cell: CellResult, metric: str) -> list[list[float]]:
    by_series: dict[str, list[float]] = {}
    for result in cell.rounds:
        if result.run.measured and (value := result.get(metric)):
            by_series.setdefault(result.run.series, []).append(value)
    return list(by_series.values())
