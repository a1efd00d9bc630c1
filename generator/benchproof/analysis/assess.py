"""The one place that gives a verdict or a certainty.

Every statement says that an estimate lies in a region: a verdict that a ratio is outside the noise band, a claim that
it is past a threshold, a sentence that a figure is about what it gives. `assess` says whether that is so. `support`
grades a conclusion from the statements that it rests on. A `Judge` puts a report's statements into that form.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from benchproof.analysis.assessment import (
    CERTAINTIES,
    Assessment,
    Certainty,
    Change,
    CheckChange,
    Direction,
    Doubt,
    Outcome,
    Region,
    Support,
    Verdict,
    lowest,
)
from benchproof.analysis.compare.comparisons import Comparison, as_estimate, compare
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.doubts import NO_SHIFT, Doubts
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.estimate import Estimate, average
from benchproof.analysis.reduce.levels import level
from benchproof.analysis.stats.intervals import CONFIDENCE, FEWEST_ROUNDS, LogRatio, geometric_mean, one_sided
from benchproof.analysis.stats.patterns import chance_if_alike, overall
from benchproof.metrics import METRICS, REQUEST_COUNTS

MOST_DOUBTS = 3  # that a conclusion names
NOTABLE_PCT = 10  # a figure that could be further off than this is no longer the figure that was given
_SLACK = 1.1  # a correction is an estimate, so an issue is taken to reach a little further
_WITHOUT_INTERVAL = ("few-rounds", "few-runs")
_VERDICTS: dict[Direction, Verdict] = {"better": "better", "worse": "worse", "level": "equivalent"}


def assess(estimate: Estimate | None, region: Region, doubts: Sequence[Doubt] = ()) -> Assessment:
    """Is the truth in the region? It is open if the interval crosses an edge, or if an issue could carry it across."""
    if estimate is None:
        doubts = [replace(doubt, decides=doubt.decides or doubt.unbounded == "either") for doubt in doubts]
        return Assessment("invalid", _grade(None, doubts), doubts)
    is_inside = region.holds(estimate.value)
    side = region if is_inside else Region(high=region.low) if estimate.value < region.low else Region(low=region.high)
    doubts = _weighed(doubts, estimate.ends, side)
    is_clear = all(region.holds(end) == is_inside and side.holds(end) for end in estimate.ends)
    outcome: Outcome = "open"
    if is_clear and not any(doubt.decides for doubt in doubts):
        outcome = "yes" if is_inside else "no"
    return Assessment(outcome, _grade(estimate, doubts), doubts)


def support(parts: Iterable[Assessment | Support], doubts: Iterable[Doubt] = (), *, is_open: bool = False) -> Support:
    """A conclusion is as certain as its weakest part. `doubts` bear on all of it, and `is_open` says that its evidence
    leaves something that it states unsettled."""
    parts, doubts = list(parts), list(doubts)
    grades: list[Certainty] = [
        "low" if is_open else "high",
        *(part.certainty for part in parts),
        *map(_allowed, doubts),
    ]
    return Support(lowest(grades), _foremost([*(doubt for part in parts for doubt in part.doubts), *doubts]))


def surest(parts: Sequence[Support]) -> Support:
    """For a conclusion that any one of its parts is enough to show."""
    return replace(support(parts), certainty=max((part.certainty for part in parts), key=CERTAINTIES.index))


def mean_change(changes: Sequence[Change]) -> Estimate | None:
    """The geometric mean of their ratios. None if one has no ratio, and without an interval if one has none."""
    if ratio := _mean_ratio(changes):
        return as_estimate(ratio)
    ratios = [estimate.value for change in changes if (estimate := change.estimate)]
    is_stated = any(change.is_stated for change in changes)
    return Estimate(geometric_mean(ratios), "ratio", is_stated=is_stated) if len(ratios) == len(changes) else None


def judge_checks(pair: CheckPair) -> CheckChange:
    """Nothing is better for the baseline's errors and cut-off replies, and the candidate's own are no excuse."""
    judged = partial(CheckChange, pair.candidate, pair.baseline, pair.cases, pair.invalidated_by, pair.shared)
    if pair.difference is None:
        return judged(verdict="withheld", turns_on_unanswered=False)
    if pair.difference.high < 0:
        return judged(verdict="worse", turns_on_unanswered=pair.excused.difference_points().high >= 0)
    if pair.credited.difference_points().low > 0:
        return judged(verdict="better", turns_on_unanswered=False)
    return judged(verdict="inconclusive", turns_on_unanswered=pair.difference.low > 0)


class Judge:
    """Assesses statements about one experiment, each with the issues that bear on it."""

    def __init__(self, experiment: Experiment, doubts: Doubts) -> None:
        self.experiment, self.spec, self.doubts = experiment, experiment.spec, doubts
        self.changes = experiment.comparisons.mapped(self.change)
        self.check_changes = [*map(judge_checks, experiment.check_pairs)]

    def between(self, cell: CellResult, other: CellResult, metric: str) -> Change:
        """Any two cells, judged as a variant is against the baseline."""
        known = self.changes.get((cell.cell, metric))
        is_known = known and known.pair.sides == (cell, other)
        return known if known and is_known else self.change(compare(self.spec, Pair(cell, other), metric))

    def change(self, comparison: Comparison) -> Change:
        """The verdict against the noise band. It is withheld if an issue of any size could turn it. If one of known
        size could, the interval is widened to where that reaches."""
        changed = partial(Change, *structs.astuple(comparison))
        if (estimate := comparison.estimate) is None:
            return changed(verdict="withheld", direction="withheld")
        direction, region = self._direction(comparison, estimate)
        doubts = self.doubts.on_ratio(comparison) if self.doubts.can_decide(comparison) else []
        deciding = assess(estimate, region, doubts).deciding if doubts else []
        if unbounded := [doubt.issue for doubt in deciding if doubt.shift is None]:
            pair, metric = comparison.pair, comparison.metric
            return Change(pair, metric, invalidated_by=unbounded[0], verdict="withheld", direction="withheld")
        if comparison.low_pct is None or comparison.high_pct is None:
            return changed(verdict="indicative", direction="unclear" if deciding else direction)
        if direction != "level" and (lacking := self.doubts.on_noise_between_runs(comparison)):
            return changed(verdict="inconclusive", direction="unclear", widened_for=[lacking])
        if not deciding:
            return changed(verdict=_VERDICTS.get(direction, "inconclusive"), direction=direction)
        down, up = _reach(deciding)
        widened = changed(verdict="inconclusive", direction="unclear", widened_for=[doubt.issue for doubt in deciding])
        low_pct, high_pct = (100 + comparison.low_pct) * down - 100, (100 + comparison.high_pct) * up - 100
        return structs.replace(widened, low_pct=low_pct, high_pct=high_pct)

    def picked(self, change: Change, among: int) -> Change:
        """The change as one of so many that a conclusion could have picked out. They share one risk (Bonferroni)."""
        if not change.has_moved or change.log_ratio is None:
            return change
        direction, _ = self._direction(change, as_estimate(_shared(change.log_ratio, among)))
        return structs.replace(change, direction=direction)

    def together(self, changes: Sequence[Change], among: int) -> tuple[Direction, Estimate] | None:
        """The one change that these come to, as one of so many. None if they differ, or can't be joined."""
        ratios = [change.log_ratio for change in changes if change.log_ratio and not change.widened_for]
        if len(ratios) < max(2, len(changes)):
            return None
        rounds = _by_round(changes)
        spread = max(ratio.mean - ratio.below for ratio in ratios) - min(ratio.mean + ratio.above for ratio in ratios)
        whole = overall(ratios, rounds)
        if (
            spread > math.log1p(self.spec.noise_band_pct / 100)
            and chance_if_alike(ratios, rounds) < 1 - whole.confidence
        ):
            return None
        direction, region = self._direction(changes[0], as_estimate(_shared(whole, among)))
        if any(assess(as_estimate(whole), region, self.doubts.on_ratio(change)).deciding for change in changes):
            direction = "unclear"
        return direction, as_estimate(whole)

    def gain(self, comparison: Comparison, least_pct: float, among: int = 1) -> Assessment:
        """Does the candidate gain at least so much? That was asked in advance, so it has its own one-sided risk. A
        claim fails if any of its cases does, so the `among` cases share the risk of saying no."""
        edge = 1 + comparison.sign * least_pct / 100
        region = Region(low=edge) if comparison.sign > 0 else Region(high=edge)
        estimate = comparison.estimate
        if ratio := comparison.log_ratio:
            estimate = _for_a_claim(region, as_estimate(ratio.one_sided()), as_estimate(ratio.one_sided(among)))
        return assess(estimate, region, self.doubts.on_ratio(comparison))

    def on_average(self, changes: Sequence[Change], region: Region, among: int) -> Assessment:
        """Is the mean of these ratios in a region that was fixed in advance? The risks are as in `gain`. It is open
        without an interval, and if an issue of any one change could carry the mean across."""
        estimate, ratio = mean_change(changes), _mean_ratio(changes)
        if ratio:
            estimate = as_estimate(ratio.one_sided())
            if assess(estimate, region).outcome == "no":
                estimate = as_estimate(ratio.one_sided(among))
        found = [assess(estimate, region, self.doubts.on_ratio(change)) for change in changes]
        outcomes = {assessment.outcome for assessment in found}
        doubts = [doubt for assessment in found for doubt in assessment.doubts]
        return Assessment(outcomes.pop() if ratio and len(outcomes) == 1 else "open", _grade(estimate, doubts), doubts)

    def stated_changes(self, changes: Sequence[Change], doubts: Iterable[Doubt] = ()) -> Support:
        """For a conclusion that gives these changes, with their sizes."""
        is_open = all(change.direction in ("unclear", "withheld") for change in changes)
        return support(map(self._stated_change, changes), doubts, is_open=is_open)

    def stated_figures(self, cells: Iterable[CellResult], *metrics: str) -> Support:
        """For a conclusion that gives these figures as they are. Every round must be near its figure."""
        assessments, doubts = [], []
        for cell, metric in ((cell, metric) for cell in cells for metric in metrics):
            value, rounds = cell.values[metric], cell.by_round(metric)
            estimate = Estimate(value.value, "geometric-mean", is_stated=value.evidence == "stated")
            near = Region(value.value * (1 - NOTABLE_PCT / 100), value.value * (1 + NOTABLE_PCT / 100))
            if len(rounds) >= FEWEST_ROUNDS and all(map(near.holds, rounds)):
                estimate = structs.replace(estimate, low=value.value, high=value.value)
            elif cell.cell in self.doubts.cells_with("unstable"):
                doubts += self.doubts.named("unstable")
            assessments.append(assess(estimate, near, self.doubts.on_level(cell, metric, partial(average, metric))))
        return support(assessments, doubts)

    def bound(self, cell: CellResult, metric: str, region: Region, among: int = 1) -> tuple[Estimate, Assessment]:
        """Is the true figure within the bound? The risks are as in `gain`. If it is not, only a fault of the measuring
        can undo that. A count of requests is a fact, and every round's must keep to the bound."""
        summary: Callable[[Sequence[float]], float] = partial(average, metric)
        value, confidence = cell.values[metric], cell.confidence or CONFIDENCE
        if metric in REQUEST_COUNTS:
            summary = max if math.isfinite(region.high) else min
            worst = summary(cell.by_round(metric) or [value.value])
            estimate = either_way = Estimate(worst, "worst-round", worst, worst, value.evidence == "stated")
        elif METRICS[metric].is_fraction and region.low >= 1:  # no interval could show that, so it is of these requests
            estimate = either_way = Estimate(value.value, "pooled", is_stated=value.evidence == "stated")
        else:
            estimate = level(cell, metric, one_sided(confidence))
            either_way = _for_a_claim(region, estimate, level(cell, metric, one_sided(confidence, among)))
        doubts = self.doubts.on_level(cell, metric, summary)
        if not region.holds(estimate.value):
            doubts = [replace(doubt, can_change_outcome=doubt.issue.is_measurement_artifact) for doubt in doubts]
        return estimate, assess(either_way, region, doubts)

    def _direction(self, comparison: Comparison, estimate: Estimate) -> tuple[Direction, Region]:
        """What the rounds alone say of the ratio, and the region that this puts it in."""
        band = self.spec.noise_band_pct / 100
        within, above, below = Region(1 - band, 1 + band), Region(low=1 + band), Region(high=1 - band)
        better, worse = (above, below) if comparison.sign > 0 else (below, above)
        regions: dict[Direction, Region] = {"level": within, "better": better, "worse": worse}
        low, high = estimate.ends
        return next(((name, r) for name, r in regions.items() if r.holds(low) and r.holds(high)), ("unclear", Region()))

    def _stated_change(self, change: Change) -> Assessment:
        """A sentence gives a change's size as well as its direction, so an issue that could halve it overturns it."""
        if (estimate := change.estimate) is None:
            return assess(None, Region(), self.doubts.on_ratio(change))
        assessment = assess(estimate, self._direction(change, estimate)[1], self.doubts.on_ratio(change))
        least = abs(math.log(estimate.value)) / 2
        doubts = [
            replace(doubt, decides=True)
            if abs(doubt.shift or 0) > least and (doubt.size_pct or 0) > NOTABLE_PCT
            else doubt
            for doubt in assessment.doubts
        ]
        return Assessment(assessment.outcome, _grade(estimate, doubts), doubts)


def _mean_ratio(changes: Sequence[Change]) -> LogRatio | None:
    ratios = [change.log_ratio for change in changes if change.log_ratio]
    return overall(ratios, _by_round(changes)) if len(ratios) == len(changes) else None


def _by_round(changes: Sequence[Change]) -> list[dict[int, float]]:
    return [change.pair.log_ratios(change.metric) if change.method == "paired" else {} for change in changes]


def _shared(ratio: LogRatio, among: int) -> LogRatio:
    return ratio._replace(confidence=1 - (1 - ratio.confidence) / among)


def _for_a_claim(region: Region, to_hold: Estimate, to_fail: Estimate) -> Estimate:
    """With the end that could show the claim from the first, and the end that could refute it from the second."""
    if math.isfinite(region.low):
        return structs.replace(to_hold, high=to_fail.high)
    return structs.replace(to_hold, low=to_fail.low)


def _weighed(doubts: Sequence[Doubt], ends: tuple[float, float], side: Region) -> list[Doubt]:
    """Sets `decides` on each doubt that could move the interval across an edge of its side. If none can alone, but
    those that push the same way can together, it is set on all of them."""

    def crosses(together: list[Doubt]) -> bool:
        down, up = _reach(together)
        return ends[0] * down < side.low <= ends[0] or ends[1] <= side.high < ends[1] * up

    has_edge = {"lower": math.isfinite(side.low), "higher": math.isfinite(side.high), "either": True}
    able = [doubt for doubt in doubts if doubt.can_change_outcome]
    blamed = [doubt for doubt in able if doubt.unbounded and has_edge[doubt.unbounded]]
    for way in (-1, 1):
        pushing = [doubt for doubt in able if way * (doubt.shift or 0) > NO_SHIFT]
        blamed += [doubt for doubt in pushing if crosses([doubt])] or (pushing if crosses(pushing) else [])
    return [replace(doubt, decides=True) if doubt in blamed else doubt for doubt in doubts]


def _reach(doubts: list[Doubt]) -> tuple[float, float]:
    """The factors by which they could lower and raise an estimate."""
    shifts = [_SLACK * doubt.shift for doubt in doubts if doubt.shift]
    return math.exp(sum(min(0, shift) for shift in shifts)), math.exp(min(50, sum(max(0, shift) for shift in shifts)))


def _grade(estimate: Estimate | None, doubts: Sequence[Doubt]) -> Certainty:
    if estimate and estimate.is_stated:
        return "very-low"
    return lowest(["high" if estimate and estimate.has_interval else "low", *map(_allowed, doubts)])


def _allowed(doubt: Doubt) -> Certainty:
    """The most certainty that a statement can have with this doubt."""
    if doubt.is_confound:
        return "very-low"
    if doubt.decides or doubt.issue.code in _WITHOUT_INTERVAL:
        return "low"
    return "moderate" if doubt.shift is None else "high"


def _foremost(doubts: list[Doubt]) -> list[Doubt]:
    """One for each rule or stated limitation, the likeliest to overturn first. One that moves nothing is dropped."""

    def weight(doubt: Doubt) -> tuple[int, bool, bool, float]:
        is_authors = doubt.issue.scope == "author"
        return CERTAINTIES.index(_allowed(doubt)), not doubt.decides, not is_authors, -(doubt.size_pct or 0)

    first: dict[object, Doubt] = {}
    for doubt in sorted(doubts, key=weight):
        if doubt.size_pct is None or doubt.size_pct >= 0.05 or doubt.could_overturn:
            first.setdefault(doubt.issue if doubt.issue.scope == "author" else doubt.issue.code, doubt)
    return list(first.values())[:MOST_DOUBTS]
