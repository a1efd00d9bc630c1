"""Sets each cell against the baseline's: the change, its interval, and a verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

from benchproof.analysis.compare.setups import workload_differences
from benchproof.analysis.reduce.cells import CellResult, failed_of_sent
from benchproof.analysis.reduce.values import Values
from benchproof.analysis.stats import intervals
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.model import Spec
from benchproof.text import wording

Verdict = Literal["better", "worse", "equivalent", "inconclusive", "indicative", "withheld"]
Method = Literal["paired", "welch", "runs", "medians"]

FEWEST_RUNS = 3  # of a baseline, for the noise between them to be known


@dataclass(frozen=True, eq=False)
class Pair:
    """Two variants at one point."""

    candidate: CellResult
    baseline: CellResult

    @cached_property
    def interleaved(self) -> bool:
        runs = {result.run for result in (*self.candidate.results, *self.baseline.results)}
        return len({(run.lender, run.series) for run in runs}) == 1 and all(run.manifest.interleaved for run in runs)

    @property
    def confidence(self) -> float:
        return max(side.confidence or intervals.CONFIDENCE for side in (self.candidate, self.baseline))

    def repeats_ttft(self, metric: str) -> bool:
        return metric.startswith("first_answer_") and not (self.candidate.reasons or self.baseline.reasons)

    def earlier_looks(self) -> Iterator["Pair"]:
        """The pair as it stood before each extension, the latest first."""
        sides = (self.candidate, self.baseline)
        runs = list(dict.fromkeys(result.run for result in self.candidate.results))
        for count in range(len(runs) - 1, 0, -1) if runs[-1].manifest.extends else ():
            ours, theirs = ([one for one in side.results if one.run not in runs[count:]] for side in sides)
            if theirs:
                yield Pair(CellResult(self.candidate.cell, ours), CellResult(self.baseline.cell, theirs))

    @cached_property
    def paired_rounds(self) -> list[tuple[Values, Values]]:
        """The two sides' values in each round that they shared."""
        theirs = {result.header.number: result.reduced.values for result in self.baseline.rounds}
        ours = {result.header.number: result.reduced.values for result in self.candidate.rounds if self.interleaved}
        return [(ours[number], theirs[number]) for number in sorted(ours.keys() & theirs.keys())]

    @cached_property
    def all_values(self) -> list[Values]:
        return [result.reduced.values for result in (*self.candidate.results, *self.baseline.results)]

    @cached_property
    def work_unknown(self) -> bool:
        """Whether the two come from different reports, and an import's lengths are unstated."""
        sides = (self.candidate.results[-1], self.baseline.results[-1])
        origins = {(side.run.lender, side.header.cell.workload) for side in sides}
        stated = (
            side.run.measured
            or ("output_tokens" in side.workload and (side.header.cell.length or "input_tokens" in side.workload))
            for side in sides
        )
        return len(origins) > 1 and not all(stated)

    @cached_property
    def prompts_differ(self) -> bool:
        ours, theirs = (
            {r.header.number: r.header.fingerprint for r in side.rounds if r.header.fingerprint}
            for side in (self.candidate, self.baseline)
        )
        return any(ours[number] != theirs[number] for number in ours.keys() & theirs.keys())


class Obstacle(NamedTuple):
    reason: str
    cause: str | None


class Comparison(Struct, frozen=True, eq=False):
    pair: Pair
    metric: str
    verdict: Verdict
    change_pct: float | None = None
    low_pct: float | None = None
    high_pct: float | None = None
    means: tuple[float, float] | None = None  # the two numbers whose ratio is the change
    method: Method | None = None
    estimate: intervals.LogRatio | None = None
    reason: str | None = None  # why it is withheld, only indicative, or has a wider interval than its rounds give
    stated: bool = False  # a figure in it is somebody's word
    cause: str | None = None  # the code of the limitation that it is withheld for

    @property
    def cell(self) -> Cell:
        return self.pair.candidate.cell

    @property
    def sign(self) -> int:
        """A change times this is a gain."""
        return 1 if METRICS[self.metric].better == "higher" else -1

    @property
    def gain_pct(self) -> float:
        return (self.change_pct or 0) * self.sign

    def __str__(self) -> str:
        if self.change_pct is None:
            return f"withheld ({self.reason})"
        if self.low_pct is None or self.high_pct is None:
            return f"{wording.percent(self.change_pct)} (indicative)"
        return f"{wording.percent(self.change_pct)} ({wording.interval(self.low_pct, self.high_pct)}, {self.verdict})"


def make_pairs(spec: Spec, cells: dict[Cell, CellResult]) -> list[Pair]:
    """Each cell with the baseline's at its point. Where the baseline has none, or there is no baseline, with
    the first there: readers compare those too, so the rules must look at them."""
    first: dict[Cell, CellResult] = {}
    for cell, result in cells.items():
        first.setdefault(cell.of(""), cells.get(cell.of(spec.baseline or ""), result))
    return [Pair(result, first[cell.of("")]) for cell, result in cells.items() if first[cell.of("")] is not result]


def compare_all(spec: Spec, pairs: list[Pair]) -> Iterator[Comparison]:
    for pair in pairs:
        if pair.baseline.cell.variant == spec.baseline:
            obstacle = _obstacle(pair, spec.tolerance_pct, spec.variant_title)
            for metric in pair.baseline.values:
                is_wanted = metric in spec.named_metrics or not pair.repeats_ttft(metric)
                if METRICS[metric].comparable and is_wanted and (metric in pair.candidate.values or obstacle):
                    yield _compare(pair, metric, obstacle, spec.noise_band_pct)


def compare(spec: Spec, pair: Pair, metric: str) -> Comparison:
    return _compare(pair, metric, _obstacle(pair, spec.tolerance_pct, spec.variant_title), spec.noise_band_pct)


def compare_part(spec: Spec, whole: Comparison, part: str) -> Comparison | None:
    """The same change for one workload of a mix. What rules out comparing the mix rules this out too: a server that
    fails the long prompts has an easy time with the rest."""
    ours, theirs = (side.parts.get(part) for side in (whole.pair.candidate, whole.pair.baseline))
    if not (ours and theirs and whole.metric in ours.values and whole.metric in theirs.values):
        return None
    obstacle = _obstacle(whole.pair, spec.tolerance_pct, spec.variant_title)
    return _compare(Pair(ours, theirs), whole.metric, obstacle, spec.noise_band_pct)


def compare_with_alone(spec: Spec, mixed: CellResult, part: str, alone: CellResult, metric: str) -> Comparison:
    """A workload within a mix against itself, on one variant. Their prompts are of one kind, and not the same."""
    flawed = flaw(mixed, spec.tolerance_pct, "the mix") or flaw(alone, spec.tolerance_pct, f"{part} alone")
    why = flawed or (mixed.unrepresentative and "the author says that these speeds rank nothing")
    return _compare(Pair(mixed.parts[part], alone), metric, Obstacle(why, None) if why else None, spec.noise_band_pct)


def verdict(low_pct: float, high_pct: float, band_pct: float, higher_is_better: bool) -> Verdict:
    if low_pct > band_pct:
        return "better" if higher_is_better else "worse"
    if high_pct < -band_pct:
        return "worse" if higher_is_better else "better"
    return "equivalent" if low_pct >= -band_pct and high_pct <= band_pct else "inconclusive"


def flaw(cell: CellResult, tolerance_pct: float, name: str | None = None) -> str | None:
    """The failed, short and long requests that keep a cell's figures from being relied on."""
    if cell.bad_share_pct() <= cell.tolerance_pct(tolerance_pct):
        return None
    return bad_requests([cell], name or cell.cell.variant)


def bad_requests(cells: list[CellResult], name: str) -> str:
    counts = {
        "failed": failed_of_sent(cells)[0],
        "short": sum(cell.short for cell in cells),
        "long": sum(cell.long for cell in cells),
    }
    bad = " and ".join(f"{wording.number(count)} {kind}" for kind, count in counts.items() if count)
    return f"{name} has {bad} {'request' if sum(counts.values()) == 1 else 'requests'}"


def only_failures(pair: Pair) -> bool:
    """Whether failed requests are all that stands in the way of comparing it."""
    sides = (pair.candidate, pair.baseline)
    if any(side.short or side.long for side in sides):
        return False
    return any(side.failures for side in sides) and _obstacle(pair, 100) is None


def _obstacle(pair: Pair, tolerance_pct: float, titled: Callable[[str], str] = str) -> Obstacle | None:
    """What rules out any comparison of the two cells."""
    if pair.candidate.unrepresentative or pair.baseline.unrepresentative:
        return Obstacle("the author says that these speeds rank nothing", "unrepresentative")
    if flaws := {
        side: text
        for side in (pair.candidate, pair.baseline)
        if (text := flaw(side, tolerance_pct, titled(side.cell.variant)))
    }:
        side = next(iter(flaws))
        code = "failed-requests" if side.failures else "short-outputs" if side.short else "long-outputs"
        return Obstacle("; ".join(flaws.values()), code)
    for side in (pair.candidate, pair.baseline):
        if any(one.died and not one.reduced.failures for one in side.timed):
            return Obstacle(f"an engine of {titled(side.cell.variant)} died in a round", "incomplete-run")
    if pair.candidate.unbracketed or pair.baseline.unbracketed:
        return Obstacle("a search did not bracket the capacity", "capacity-not-bracketed")
    if pair.prompts_differ:
        return Obstacle("the prompts differ", "prompts-differ")
    if keys := workload_differences(pair.candidate.results[-1], pair.baseline.results[-1]):
        return Obstacle(f"the workloads differ in {wording.listing(keys)}", "undeclared-difference")
    return Obstacle("the workloads are not known to be the same", "other-reports") if pair.work_unknown else None


def _compare(pair: Pair, metric: str, obstacle: Obstacle | None, band_pct: float) -> Comparison:
    if obstacle := obstacle or _metric_obstacle(pair, metric):
        return Comparison(pair, metric, "withheld", reason=obstacle.reason, cause=obstacle.cause)
    ours, theirs = pair.candidate.medians[metric], pair.baseline.medians[metric]
    a, b, paired = _samples(pair, metric)
    stated = "stated" in (ours.evidence, theirs.evidence)
    if stated or min(len(a), len(b)) < FEWEST_ROUNDS:
        reason = "a figure is stated, not measured" if stated else f"under {FEWEST_ROUNDS} rounds a side"
        change = (ours.value / theirs.value - 1) * 100
        return Comparison(
            pair,
            metric,
            "indicative",
            change,
            means=(ours.value, theirs.value),
            method="medians",
            reason=reason,
            stated=stated,
        )
    runs = [] if paired else _by_series(pair.baseline, metric)
    method: Method = "paired" if paired else "runs" if len(runs) >= FEWEST_RUNS else "welch"
    if method == "runs":
        estimate, b = intervals.against_runs(a, runs), [*map(intervals.geometric_mean, runs)]
    else:
        estimate = intervals.paired(a, b) if paired else intervals.welch(a, b)
    # A capacity may be higher than a search found, and so its cost lower.
    steps = [side.log_step for side in (pair.baseline, pair.candidate)]
    below, above = steps if METRICS[metric].better == "higher" else steps[::-1]
    estimate = estimate._replace(below=below, above=above, confidence=pair.confidence)
    change, low, high = estimate.percent()
    outcome = verdict(low, high, band_pct, METRICS[metric].better == "higher")
    means = (intervals.geometric_mean(a), intervals.geometric_mean(b))
    return Comparison(pair, metric, outcome, change, low, high, means, method, estimate)


def _by_series(cell: CellResult, metric: str) -> list[list[float]]:
    found: dict[str, list[float]] = {}
    for result in cell.rounds:
        if result.run.measured and (value := result.get(metric)):
            found.setdefault(result.run.series, []).append(value)
    return list(found.values())


def _metric_obstacle(pair: Pair, metric: str) -> Obstacle | None:
    values = [own[metric] for own in pair.all_values if metric in own]
    if len({value.definition for value in values}) > 1:
        return Obstacle("the metric is defined differently", "mixed-definitions")
    return Obstacle("a value is zero", None) if any(value.value <= 0 for value in values) else None


def _samples(pair: Pair, metric: str) -> tuple[list[float], list[float], bool]:
    """Each side's values by round, and whether they are paired. Pairing drops a round that one side lacks."""
    shared = [(a[metric].value, b[metric].value) for a, b in pair.paired_rounds if metric in a and metric in b]
    if len(shared) >= FEWEST_ROUNDS:
        return [a for a, _ in shared], [b for _, b in shared], True
    return pair.candidate.by_round(metric), pair.baseline.by_round(metric), False
