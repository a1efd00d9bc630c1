"""The one place that chooses a winner.

`exclusion` says whether a cell may win at all. `order` sets cells against each other, and `rank` does both. Every
sentence, chart and recommendation that names a best variant, and every race that drops one, reads a `Ranking`.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

from benchproof.analysis.compare.comparisons import Comparison, Pair, compare, flaw
from benchproof.analysis.conclusions.claims import ClaimResult, Judgement
from benchproof.analysis.limitations import RULES
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.report import Report
from benchproof.analysis.stats.gaps import Noise, Scores, gap, pooled_noise
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, LogRatio, confidence_of_each
from benchproof.analysis.weighing import Reason
from benchproof.metrics import METRICS
from benchproof.record.types import Cell, Dropped
from benchproof.spec.slo import ATTAINMENT

Exclusion = Literal["quality", "bad-requests", "no-figure", "below-search", "slo", "slo-unknown", "overload"]
Outcome = Literal["best", "tied", Dropped]  # as runs and exports spell it
_OUTCOMES: dict[Exclusion, Dropped] = {"quality": "quality", "bad-requests": "flawed", "no-figure": "flawed"}


@dataclass(frozen=True)
class Obstacle:
    """Why the best can't be said to be ahead of an entrant, whatever their figures are."""

    code: Literal["withheld", "unbounded-weakness", "explained-by-weakness"]
    comparison: Comparison
    weakness: Reason | None = None


@dataclass(frozen=True, eq=False)
class Entrant:
    cell: CellResult
    value: float | None  # its figure in the ranking's metric
    standing: Literal["best", "tied", "behind", "excluded"]
    exclusion: Exclusion | None = None
    rival: CellResult | None = None  # the cell that it was set against
    gap: LogRatio | None = None  # to that rival, and negative if it is behind
    obstacle: Obstacle | None = None
    could_still_win: bool = False  # more rounds could yet put it well ahead of the best

    @property
    def variant(self) -> str:
        return self.cell.cell.variant

    @property
    def qualifies(self) -> bool:
        return self.standing != "excluded"

    @property
    def is_contending(self) -> bool:
        return self.standing in ("best", "tied") or self.could_still_win

    @property
    def outcome(self) -> Outcome:
        if self.exclusion:
            return _OUTCOMES.get(self.exclusion, "slo")
        return "best" if self.standing == "best" else "tied" if self.standing == "tied" else "beaten"


@dataclass(frozen=True, eq=False)
class Ranking:
    metric: str
    entrants: list[Entrant]  # the best, those tied with it, those behind, and then the excluded

    @property
    def best(self) -> Entrant | None:
        return self.entrants[0] if self.entrants and self.entrants[0].qualifies else None

    @cached_property
    def of(self) -> dict[Cell, Entrant]:
        return {entrant.cell.cell: entrant for entrant in self.entrants}

    @cached_property
    def by_variant(self) -> list[Entrant]:
        """Each variant at its best load."""
        first: dict[str, Entrant] = {}
        for entrant in self.entrants:
            first.setdefault(entrant.variant, entrant)
        return list(first.values())

    @property
    def ties(self) -> list[Entrant]:
        return [entrant for entrant in self.by_variant if entrant.standing == "tied"]

    @property
    def cells(self) -> list[CellResult]:
        """Those that qualify, the best first."""
        return [entrant.cell for entrant in self.entrants if entrant.qualifies]

    @property
    def excluded_but_ahead(self) -> list[Entrant]:
        """The variants that had a better figure than the best, and don't qualify at any load."""
        if self.best is None or self.best.value is None:
            return []
        sign, best = _sign(self.metric), self.best.value
        excluded = (entrant for entrant in self.by_variant if not entrant.qualifies)
        return [entrant for entrant in excluded if entrant.value and sign * (entrant.value - best) > 0]

    @property
    def is_settled(self) -> bool:
        """True if no other variant could still be better by more than the noise band."""
        if self.best is None:
            return True
        rivals = (entrant for entrant in self.entrants if entrant.variant != self.best.variant)
        return len(self.best.cell.rounds) >= FEWEST_ROUNDS and not any(rival.could_still_win for rival in rivals)


def rank(report: Report, cells: Sequence[CellResult], metric: str, must_serve: bool) -> Ranking:
    """With `must_serve`, this is a choice of what to serve, so a cell must carry its load and pass the claims on
    quality. Those must have been judged.
    """
    exclusions = {cell: exclusion(report, cell, metric, must_serve) for cell in cells}
    excluded = [Entrant(cell, cell.get(metric), "excluded", code) for cell, code in exclusions.items() if code]
    excluded.sort(key=lambda entrant: (entrant.value is None, -_sign(metric) * (entrant.value or 0)))
    qualifying = order(report, [cell for cell, code in exclusions.items() if code is None], metric)
    return Ranking(metric, [*qualifying.entrants, *excluded])


def order(report: Report, cells: Sequence[CellResult], metric: str) -> Ranking:
    """Ranks the cells by their figures alone. One with no figure is left out."""
    scored = [cell for cell in cells if _has_figure(cell, metric)]
    return Ranking(metric, _Contenders(report, metric, scored).entrants() if scored else [])


def exclusion(report: Report, cell: CellResult, metric: str, must_serve: bool) -> Exclusion | None:
    """Why the cell can't win. No further round can mend any of these."""
    if must_serve and any(judged.status == "fails" for _, judged in quality_judgements(report, cell.cell.variant)):
        return "quality"
    if flaw(cell, report.spec.tolerance_pct):
        return "bad-requests"
    if must_serve and (code := _misses_slo(report, cell)):
        return code
    return None if _has_figure(cell, metric) else "no-figure"


def serves(report: Report, cell: CellResult) -> bool:
    """True if the cell carries its load: with whole replies, with no growing queue, and within any SLO."""
    return not flaw(cell, report.spec.tolerance_pct) and not _misses_slo(report, cell)


def worst_attainment(cell: CellResult) -> float | None:
    """The share of requests within the SLO in the cell's worst round."""
    return min(cell.by_round("slo_attainment"), default=cell.get("slo_attainment"))


def quality_judgements(report: Report, variant: str) -> Iterator[tuple[ClaimResult, Judgement]]:
    for result in report.claims:
        if METRICS[result.claim.metric].kind == "quality":
            yield from ((result, judgement) for judgement in result.judgements if judgement.variant == variant)


def _misses_slo(report: Report, cell: CellResult) -> Exclusion | None:
    if any(result.header.status == "below-min" for result in cell.unbracketed):
        return "below-search"
    attainment = worst_attainment(cell)
    if attainment is not None and attainment < ATTAINMENT:
        return "slo"
    if attainment is None and cell.workload.get("slo") and not cell.results[-1].search:
        return "slo-unknown"
    return "overload" if cell.cell in report.cells_with("overload") else None


def _has_figure(cell: CellResult, metric: str) -> bool:
    return min(cell.by_round(metric), default=cell.get(metric) or 0) > 0


def _sign(metric: str) -> int:
    return 1 if METRICS[metric].better == "higher" else -1


class _Contenders:
    """Sets cells against each other on the logs of their rounds, with the noise pooled over the cells at one load."""

    def __init__(self, report: Report, metric: str, cells: list[CellResult]) -> None:
        self._report, self._metric = report, metric
        self._scores = {cell: self._scored(cell) for cell in cells}
        self._paired = bool(set.intersection(*map(set, self._scores.values())))
        # One variant's loads share its launches, so they are not independent, and each load has noise of its own.
        loads: dict[Cell, list[Scores]] = {}
        for cell, scores in self._scores.items():
            loads.setdefault(cell.cell.of(""), []).append(scores)
        self._noises = {load: pooled_noise(entrants, self._paired) for load, entrants in loads.items()}
        # The leader is the luckiest of many, so its rivals share the risk. In a race, the looks share it instead.
        among_rivals = confidence_of_each(len({cell.cell.variant for cell in cells}) - 1)
        self._confidence = max(cell.confidence or among_rivals for cell in cells)
        self._band = math.log1p(report.spec.noise_band_pct / 100)
        self._strongest: dict[frozenset[Hashable], CellResult] = {}

    def entrants(self) -> list[Entrant]:
        behind = {cell: entrant for cell in self._scores if (entrant := self._behind(cell, self._strongest_for(cell)))}
        left = [cell for cell in self._scores if cell not in behind] or list(self._scores)
        longest = max(left, key=lambda cell: len(self._scores[cell]))
        best = max(left, key=lambda cell: self._gap(cell, longest).mean)
        others = [
            behind.get(cell) or self._behind(cell, best) or self._tied(cell, best)
            for cell in self._scores
            if cell is not best
        ]
        others.sort(key=lambda entrant: (entrant.standing == "behind", -self._gap(entrant.cell, best).mean))
        return [Entrant(best, best.get(self._metric), "best"), *others]

    def _strongest_for(self, cell: CellResult) -> CellResult:
        """The leader over the turns that the cell had, so that what beat it then still does."""
        turns = frozenset(self._scores[cell] if self._paired else ())
        if turns not in self._strongest:
            rivals = {rival: scores for rival, scores in self._scores.items() if turns <= scores.keys()}
            self._strongest[turns] = max(
                rivals, key=lambda rival: fmean(rivals[rival][turn] for turn in turns or rivals[rival])
            )
        return self._strongest[turns]

    def _behind(self, cell: CellResult, rival: CellResult) -> Entrant | None:
        """The cell as an entrant, if it trails by more than the noise band and its whole interval is behind."""
        difference = self._gap(cell, rival)
        at_best = difference.mean + difference.above + (difference.margin if difference.freedom else 0)
        if difference.mean >= -self._band or at_best >= 0 or self._obstacle(cell, rival, -at_best):
            return None
        value = cell.get(self._metric)
        return Entrant(cell, value, "behind", rival=rival, gap=difference, could_still_win=not difference.freedom)

    def _tied(self, cell: CellResult, best: CellResult) -> Entrant:
        difference, obstacle = self._gap(cell, best), self._obstacle(cell, best, math.inf)
        is_open = not obstacle and (not difference.freedom or difference.mean + difference.margin > self._band)
        value = cell.get(self._metric)
        return Entrant(cell, value, "tied", rival=best, gap=difference, obstacle=obstacle, could_still_win=is_open)

    def _obstacle(self, cell: CellResult, rival: CellResult, least_lead: float) -> Obstacle | None:
        """Why the rival can't be said to be ahead, though the log of its lead is at least `least_lead`."""
        comparison = compare(self._report.spec, Pair(cell, rival), self._metric)
        # Two loads have other prompts by design. A search's floor is enough to beat a capacity that was bracketed.
        is_harmless = {
            "prompts-differ": cell.cell.point != rival.cell.point,
            "capacity-not-bracketed": not cell.unbracketed,
        }
        if comparison.change_pct is None and not is_harmless.get(comparison.cause or ""):
            return Obstacle("withheld", comparison)
        reasons = self._report.weighing.on_change(comparison, (-math.inf, 0))
        if unbounded := [reason for reason in reasons if reason.decides and reason.size_pct is None]:
            return Obstacle("unbounded-weakness", comparison, unbounded[0])
        # The pair's own interval rests on a few rounds, so a weakness of known size is set against the pooled one.
        artifacts = (reason for reason in reasons if reason.code in RULES and RULES[reason.code].excuses)
        if sum(max(0, reason.shift * comparison.sign) for reason in artifacts) > least_lead:
            return Obstacle("explained-by-weakness", comparison)
        return None

    def _gap(self, cell: CellResult, rival: CellResult) -> LogRatio:
        noises = (self._noise(cell), self._noise(rival))
        difference = gap(self._scores[cell], self._scores[rival], noises, self._paired)
        return difference._replace(confidence=self._confidence, above=cell.log_step)

    def _noise(self, cell: CellResult) -> Noise:
        return self._noises[cell.cell.of("")]

    def _scored(self, cell: CellResult) -> Scores:
        values = {_turn(result): value for result in cell.rounds if (value := result.get(self._metric))}
        values = values or {cell: cell.values[self._metric].value}
        return {turn: _sign(self._metric) * math.log(value) for turn, value in values.items()}


def _turn(result: Result) -> Hashable:
    """Equal for the rounds of variants that took turns."""
    run = result.run
    return (run.lender, run.series, result.header.number) if run.manifest.interleaved else result
