"""Sets every variant, at each of its loads, against the goal: which are out, which are beaten, and which is best."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

from benchproof.analysis.compare.comparisons import FEWEST_ROUNDS, Pair, compare, flaw, log_step, mean_of_rounds
from benchproof.analysis.compare.stats import LogRatio, confidence_of_each
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.claims import ClaimResult, Judgement
from benchproof.analysis.goal.gaps import Noise, Scores, gap, luck_of_best, pooled_noise
from benchproof.analysis.limitations import RULES
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.report import Report
from benchproof.errors import InputError, suggest
from benchproof.metrics import METRICS
from benchproof.record.types import Cell, Dropped
from benchproof.spec.page import Goal
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

Outcome = Literal["best", "tied", Dropped]
OUTCOMES: dict[Outcome, str] = {
    "best": "best",
    "tied": "tied",
    "beaten": "beaten",
    "slo": "misses the SLO",
    "flawed": "not ranked",
    "quality": "fails a check",
}
_CLOSE = 2  # an entrant within so many margins of the best might have won, with luck


@dataclass(frozen=True)
class Entrant:
    cell: CellResult
    value: float | None  # of the goal's metric
    outcome: Outcome
    why: str = ""  # it is out, as words that follow its name
    open: bool = False  # more rounds could yet put it well ahead of the best
    rival: CellResult | None = None  # what it was set against
    gap: LogRatio | None = None  # to that one

    @property
    def qualifies(self) -> bool:
        return self.outcome in ("best", "tied", "beaten")

    @property
    def is_in(self) -> bool:
        return self.outcome in ("best", "tied") or self.open


@dataclass(frozen=True)
class Race:
    goal: Goal
    entrants: list[Entrant]  # the best, those tied with it, the beaten, and then those that don't qualify
    close: int = 1  # how many might have won
    luck: float = 1  # how many times better than it is the best of those looks, on average

    @property
    def best(self) -> Entrant | None:
        return next((one for one in self.entrants[:1] if one.outcome == "best"), None)

    @cached_property
    def of(self) -> dict[Cell, Entrant]:
        return {one.cell.cell: one for one in self.entrants}

    @cached_property
    def by_variant(self) -> list[Entrant]:
        """Each variant at its best load."""
        found: dict[str, Entrant] = {}
        for one in self.entrants:
            found.setdefault(one.cell.cell.variant, one)
        return list(found.values())

    @property
    def ties(self) -> list[Entrant]:
        return [one for one in self.by_variant if one.outcome == "tied"]

    @property
    def is_settled(self) -> bool:
        """Whether no other variant could still be better by more than the noise band."""
        if self.best is None:
            return True
        rivals = (one for one in self.entrants if one.cell.cell.variant != self.best.cell.cell.variant)
        return len(self.best.cell.rounds) >= FEWEST_ROUNDS and not any(one.open for one in rivals)

    @property
    def expected(self) -> float | None:
        """The best one's figure, less the luck of having been picked."""
        if self.best is None or self.best.value is None:
            return None
        return self.best.value / self.luck ** _sign(self.goal.metric)


def run_race(report: Report) -> Race | None:
    """It needs the claims to have been judged."""
    if not (goal := report.spec.goal) or not (cells := _contest(report, goal)):
        return None
    unfit = {cell: found for cell in cells if (found := _unfit(report, cell, goal.metric))}
    out = [Entrant(cell, figure(cell, goal.metric), *found) for cell, found in unfit.items()]
    out.sort(key=lambda one: (one.value is None, -_sign(goal.metric) * (one.value or 0)))
    if not (fit := [cell for cell in cells if cell not in unfit]):
        return Race(goal, out)
    field = _Contenders(report, goal.metric, fit)
    ranked = field.ranked()
    close = [one for one in ranked[1:] if one.gap and one.gap.freedom and -one.gap.mean < _CLOSE * one.gap.margin]
    luck = math.exp(luck_of_best(1 + len(close)) * field.error(ranked[0].cell)) if close else 1
    return Race(goal, [*ranked, *out], 1 + len(close), luck)


def figure(cell: CellResult, metric: str) -> float | None:
    return mean_of_rounds(cell, metric) or cell.get(metric)


def in_words(found: LogRatio, metric: str) -> str:
    change = wording.change(math.expm1(_sign(metric) * found.mean) * 100)
    return f"{change} over {wording.count(found.rounds, 'round')}{', with no interval' * (not found.freedom)}"


def _contest(report: Report, goal: Goal) -> list[CellResult]:
    """One workload's cells. Of swept lengths and depths, the longest."""
    cells = [cell for cell in report.cells if cell.cell.variant not in report.spec.following_variants]
    present = dict.fromkeys(cell.cell.workload for cell in cells)
    if goal.workload and cells and not report.spec.workloads and goal.workload not in present:
        raise InputError(f"goal.workload: there is no workload '{goal.workload}'. {suggest(goal.workload, present)}")
    having = (cell.cell.workload for cell in cells if goal.metric in cell.values)
    workload = report.spec.goal_workload or next(having, next(iter(present), None))
    cells = [cell for cell in cells if cell.cell.workload == workload]
    works = [phrases.work(cell) for cell in cells if cell.cell.group == cells[0].cell.group]
    return [cell for cell in cells if phrases.work(cell) == works[-1]]


def _unfit(report: Report, cell: CellResult, metric: str) -> tuple[Dropped, str] | None:
    """No further round can mend any of these."""
    for result, judgement in quality_judgements(report, cell.cell.variant):
        if judgement.status == "fails":
            return "quality", f"fails the claim that {result.text}, with {judgement.evidence}"
    if problem := flaw(cell, report.spec.tolerance_pct, " "):
        return "flawed", problem.strip()
    return _misses_slo(report, cell) or (
        None if _is_scored(cell, metric) else ("flawed", f"has no {wording.title(metric)}")
    )


def _misses_slo(report: Report, cell: CellResult) -> tuple[Dropped, str] | None:
    if any(result.header.status == "below-min" for result in cell.unbracketed):
        return "slo", "missed the SLO at the search's lowest load"
    if (
        worst := min(cell.by_round("slo_attainment"), default=cell.get("slo_attainment"))
    ) is not None and worst < ATTAINMENT:
        pooled = cell.get("slo_attainment") or 0
        though = f", though {wording.share(pooled)} of all" * (pooled >= ATTAINMENT)
        return "slo", f"had {wording.share(worst)} of a round's requests within the SLO{though}"
    if cell.workload.get("slo") and not cell.results[-1].search and worst is None:
        return "slo", "has no record of how many requests met the SLO"
    return ("slo", "had a queue that kept growing") if cell.cell in report.cells_with("overload") else None


def serves(report: Report, cell: CellResult) -> bool:
    return not flaw(cell, report.spec.tolerance_pct) and not _misses_slo(report, cell)


def quality_judgements(report: Report, variant: str) -> Iterator[tuple[ClaimResult, Judgement]]:
    results = (result for result in report.claims if METRICS[result.claim.metric].kind == "quality")
    return ((result, one) for result in results for one in result.judgements if one.variant == variant)


def _is_scored(cell: CellResult, metric: str) -> bool:
    return min(cell.by_round(metric), default=cell.get(metric) or 0) > 0


def _sign(metric: str) -> int:
    return 1 if METRICS[metric].better == "higher" else -1


class _Contenders:
    """The cells that qualify."""

    def __init__(self, report: Report, metric: str, cells: list[CellResult]) -> None:
        self._report, self._metric = report, metric
        self._scores = {cell: self._scored(cell) for cell in cells}
        self._paired = bool(set.intersection(*(set(own) for own in self._scores.values())))
        # One variant's loads share its launches, so they are not independent, and each load has noise of its own.
        loads: dict[Cell, list[Scores]] = {}
        for cell, own in self._scores.items():
            loads.setdefault(cell.cell.of(""), []).append(own)
        self._noises = {load: pooled_noise(entrants, self._paired) for load, entrants in loads.items()}
        # The leader is the luckiest of many, so its rivals share the risk. In a race, the looks share it instead.
        rivals = confidence_of_each(len({cell.cell.variant for cell in cells}) - 1)
        self._confidence = max(cell.confidence or rivals for cell in cells)
        self._band = math.log1p(report.spec.noise_band_pct / 100)
        self._strongest: dict[frozenset[Hashable], CellResult] = {}

    def ranked(self) -> list[Entrant]:
        beaten = {cell: found for cell in self._scores if (found := self._beaten(cell, self._strongest_for(cell)))}
        left = [cell for cell in self._scores if cell not in beaten] or list(self._scores)
        longest = max(left, key=lambda cell: len(self._scores[cell]))
        best = max(left, key=lambda cell: self._gap(cell, longest).mean)
        others = [
            beaten.get(cell) or self._beaten(cell, best) or self._tied(cell, best)
            for cell in self._scores
            if cell is not best
        ]
        others.sort(key=lambda one: (one.outcome == "beaten", -self._gap(one.cell, best).mean))
        return [Entrant(best, figure(best, self._metric), "best"), *others]

    def error(self, cell: CellResult) -> float:
        """The standard error of its level among the others."""
        scores, noise = self._scores[cell], self._noise(cell)
        alone = noise if noise.freedom else pooled_noise([scores], paired=False)
        return math.sqrt(alone.variance / len(scores))

    def _strongest_for(self, cell: CellResult) -> CellResult:
        """The leader over the turns that the cell had, so that what beat it then still does."""
        turns = frozenset(self._scores[cell] if self._paired else ())
        if turns not in self._strongest:
            rivals = {one: own for one, own in self._scores.items() if turns <= own.keys()}
            self._strongest[turns] = max(
                rivals, key=lambda one: fmean(rivals[one][turn] for turn in turns or rivals[one])
            )
        return self._strongest[turns]

    def _beaten(self, cell: CellResult, rival: CellResult) -> Entrant | None:
        """Behind by more than the noise band, with an interval that is wholly behind."""
        found = self._gap(cell, rival)
        reach = found.mean + found.above + (found.margin if found.freedom else 0)
        if found.mean >= -self._band or reach >= 0 or self._obstacle(cell, rival, -reach):
            return None
        why = f"was beaten by {phrases.variant(self._report, rival)} {phrases.load(self._report, rival.cell)}".strip()
        why += f" ({in_words(found, self._metric)})"
        return Entrant(cell, figure(cell, self._metric), "beaten", why, not found.freedom, rival, found)

    def _tied(self, cell: CellResult, best: CellResult) -> Entrant:
        found, obstacle = self._gap(cell, best), self._obstacle(cell, best, math.inf)
        is_open = not obstacle and (not found.freedom or found.mean + found.margin > self._band)
        return Entrant(cell, figure(cell, self._metric), "tied", obstacle or "", is_open, best, found)

    def _obstacle(self, cell: CellResult, rival: CellResult, lead: float) -> str | None:
        """Why the rival can't be said to be ahead, though the log of its lead is at least that."""
        comparison = compare(self._report.spec, Pair(cell, rival), self._metric)
        # Two loads have other prompts by design. A search's floor is enough to beat a capacity that was bracketed.
        harmless = {
            "prompts-differ": cell.cell.point != rival.cell.point,
            "capacity-not-bracketed": not cell.unbracketed,
        }
        if comparison.change_pct is None and not harmless.get(comparison.cause or ""):
            return f"can't be compared with the best, as {comparison.reason}"
        reasons = self._report.weighing.on_change(comparison, (-math.inf, 0))
        # The pair's own interval rests on a few rounds, so a weakness of known size is set against the pooled one.
        helping = sum(
            max(0, reason.shift * comparison.sign)
            for reason in reasons
            if RULES.get(reason.code) and RULES[reason.code].excuses
        )
        unsized = [reason for reason in reasons if reason.decides and reason.size_pct is None]
        if unsized:
            return f"can't be compared with the best: {wording.lowered(unsized[0].title)}"
        return "is behind by no more than a weakness could explain" if helping > lead else None

    def _gap(self, cell: CellResult, rival: CellResult) -> LogRatio:
        found = gap(self._scores[cell], self._scores[rival], (self._noise(cell), self._noise(rival)), self._paired)
        return found._replace(confidence=self._confidence, above=log_step(cell))

    def _noise(self, cell: CellResult) -> Noise:
        return self._noises[cell.cell.of("")]

    def _scored(self, cell: CellResult) -> Scores:
        values = {_turn(result): value for result in cell.rounds if (value := result.get(self._metric))}
        values = values or {cell: cell.values[self._metric].value}
        return {turn: _sign(self._metric) * math.log(value) for turn, value in values.items()}


def _turn(result: Result) -> Hashable:
    run = result.run
    return (run.lender, run.series, result.header.number) if run.manifest.interleaved else result
