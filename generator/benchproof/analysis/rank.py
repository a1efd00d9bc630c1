"""The one place that chooses a winner.

`order` sets cells against each other by their figures, and `rank` first takes out those that may not win at all. Every
sentence, chart and recommendation that names a best variant, and every race that drops one, reads a `Ranking`.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from benchproof.analysis.assess import Judge
from benchproof.analysis.assessment import Doubt, Region
from benchproof.analysis.claims.results import ClaimResult, Judgement
from benchproof.analysis.compare.comparisons import compare
from benchproof.analysis.compare.failures import failed_alike
from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.compare.work_done import loops_far_more, shortfall
from benchproof.analysis.ranking import Entrant, Exclusion, Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.stats.gaps import Scores, gap, noise_of_each, risk_for_each_rival
from benchproof.analysis.stats.intervals import CONFIDENCE, FEWEST_ROUNDS, LogRatio
from benchproof.analysis.stats.noise import Noise
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.slo import ATTAINMENT

WITHIN_SLO = Region(low=ATTAINMENT)
_FAR_BELOW = 0.95  # however wide its interval, nobody would ship such a share


def rank(
    judge: Judge,
    cells: Sequence[CellResult],
    metric: str,
    claims: Sequence[ClaimResult] = (),
    must_serve: bool = False,
    among: int = 1,
) -> Ranking:
    """With `must_serve`, this is a choice of what to serve, so a cell must carry its load. A variant that fails one of
    the `claims` on quality is out. `among` rankings share the risk of a false winner."""
    excluded = {cell: entrant for cell in cells if (entrant := _excluded(judge, cell, metric, claims, must_serve))}
    if not must_serve and len(cells) > 1 and failed_alike(*cells):
        excluded = {c: e for c, e in excluded.items() if e.exclusion != "bad-requests" or not _has_figure(c, metric)}
    excluded = _looping(cells, metric) | _doing_other_work(judge, cells, metric) | excluded
    if must_serve:
        excluded |= _ahead_by_missing_the_slo([cell for cell in cells if cell not in excluded], metric)
    qualifying = order(judge, [cell for cell in cells if cell not in excluded], metric, among)
    sign = METRICS[metric].sign
    others = sorted(excluded.values(), key=lambda entrant: (entrant.value is None, -sign * (entrant.value or 0)))
    return Ranking(metric, [*qualifying.entrants, *others])


def order(judge: Judge, cells: Sequence[CellResult], metric: str, among: int = 1) -> Ranking:
    """Ranks the cells by their figures alone. One with no figure is left out."""
    scored = [cell for cell in cells if _has_figure(cell, metric)]
    return Ranking(metric, _Contenders(judge, metric, scored, among).entrants() if scored else [])


def serves(judge: Judge, cell: CellResult) -> bool:
    """True if the cell carries its load: with whole replies, with no growing queue, and within any SLO."""
    return not cell.is_spoilt(judge.spec.tolerance_pct) and not _misses_slo(judge, cell)


def is_below_the_slo(judge: Judge, cell: CellResult) -> bool:
    """True if too few of its requests met the SLO, by more than chance."""
    if "slo_attainment" not in cell.values:
        return False
    share, _ = judge.bound(cell, "slo_attainment", WITHIN_SLO)
    rounds = cell.by_round("slo_attainment")
    is_below_in_each = len(rounds) >= FEWEST_ROUNDS and max(rounds) < ATTAINMENT
    return share.ends[1] < ATTAINMENT or share.value < _FAR_BELOW or is_below_in_each


def quality_cases(claims: Sequence[ClaimResult], variant: str) -> Iterator[tuple[ClaimResult, Judgement]]:
    for result in claims:
        if METRICS[result.claim.metric].kind == "quality":
            yield from ((result, judgement) for judgement in result.judgements if judgement.variant == variant)


def _excluded(
    judge: Judge, cell: CellResult, metric: str, claims: Sequence[ClaimResult], must_serve: bool
) -> Entrant | None:
    """The cell as an entrant, if it can't win."""
    entrant = Entrant(cell, cell.get(metric), "excluded")
    for result, judgement in quality_cases(claims, cell.cell.variant):
        if judgement.status == "fails":
            return replace(entrant, exclusion="quality", failed_claim=(result, judgement))
    if cell.is_spoilt(judge.spec.tolerance_pct):
        return replace(entrant, exclusion="bad-requests")
    if must_serve and (code := _misses_slo(judge, cell)):
        return replace(entrant, exclusion=code)
    return None if _has_figure(cell, metric) else replace(entrant, exclusion="no-figure")


def _doing_other_work(judge: Judge, cells: Sequence[CellResult], metric: str) -> dict[CellResult, Entrant]:
    """The cells that cut their prompts, or that another model answered, where a rival did the work."""
    suspects = {*judge.doubts.cells_with("other-model"), *judge.doubts.cells_with("truncated-prompts")}
    return {
        cell: Entrant(cell, cell.get(metric), "excluded", "other-work")
        for cell in cells
        if cell.cell in suspects and any(shortfall(judge.spec, cell, rival) for rival in cells)
    }


def _looping(cells: Sequence[CellResult], metric: str) -> dict[CellResult, Entrant]:
    """The cells whose replies fell into loops, where those of another variant did not."""
    return {
        cell: Entrant(cell, cell.get(metric), "excluded", "loops")
        for cell in cells
        if cell.replies.looping
        and any(loops_far_more(cell, rival) for rival in cells if rival.cell.variant != cell.cell.variant)
    }


def _ahead_by_missing_the_slo(cells: list[CellResult], metric: str) -> dict[CellResult, Entrant]:
    """A cell whose requests fell short of the SLO, perhaps by chance, is not ruled out. But until more rounds clear
    it, it is not chosen over one whose requests met it."""
    sign, short = METRICS[metric].sign, [cell for cell in cells if (cell.get("slo_attainment") or 1) < ATTAINMENT]
    best = max((sign * cell.values[metric].value for cell in cells if cell not in short), default=math.inf)
    ahead = (cell for cell in short if sign * cell.values[metric].value > best)
    return {cell: Entrant(cell, cell.get(metric), "excluded", "slo-open", could_still_win=True) for cell in ahead}


def _misses_slo(judge: Judge, cell: CellResult) -> Exclusion | None:
    if any(result.header.status == "below-min" for result in cell.unbracketed):
        return "below-search"
    if is_below_the_slo(judge, cell):
        return "slo"
    if cell.setup.slo and not cell.setup.is_search and "slo_attainment" not in cell.values:
        return "slo-unknown"
    return "overload" if cell.cell in judge.doubts.cells_with("overload") else None


def _has_figure(cell: CellResult, metric: str) -> bool:
    return min(cell.by_round(metric), default=cell.get(metric) or 0) > 0


class _Contenders:
    """Sets cells against each other on the logs of their rounds, with the noise pooled over the cells at one load."""

    def __init__(self, judge: Judge, metric: str, cells: list[CellResult], among: int) -> None:
        self._judge, self._metric = judge, metric
        self._scores = {cell: self._scored(cell) for cell in cells}
        self._paired = bool(set.intersection(*map(set, self._scores.values())))
        # One variant's loads share its launches, so they are not independent, and each load has noise of its own.
        loads: dict[Cell, list[CellResult]] = {}
        for cell in cells:
            loads.setdefault(cell.cell.of(""), []).append(cell)
        self._noises: dict[CellResult, Noise] = {}
        for alike in loads.values():
            self._noises |= zip(alike, noise_of_each([self._scores[cell] for cell in alike], self._paired), strict=True)
        risk = min(1 - (cell.confidence or CONFIDENCE) for cell in cells) / among
        rivals = max(1, len({cell.cell.variant for cell in cells}) - 1)
        self._confidence = 1 - 2 * risk_for_each_rival(rivals, risk)
        self._band = math.log1p(judge.spec.noise_band_pct / 100)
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
        """The cell with the best mean over the rounds that this cell ran. One that a race dropped early is compared on
        those rounds alone."""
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

    def _obstacle(self, cell: CellResult, rival: CellResult, least_lead: float) -> Doubt | None:
        """Why the rival can't be said to be ahead, though the log of its lead is at least `least_lead`."""
        comparison = compare(self._judge.spec, Pair(cell, rival), self._metric)
        # Two loads have other prompts by design. A search's floor is enough to beat a capacity that was bracketed.
        is_harmless = {
            "prompts-differ": cell.cell.point != rival.cell.point,
            "capacity-not-bracketed": not cell.unbracketed,
        }
        if (issue := comparison.invalidated_by) and not is_harmless.get(issue.code):
            return Doubt(issue, unbounded="either")
        doubts = self._judge.doubts.on_ratio(comparison)
        towards_cell = "higher" if comparison.sign > 0 else "lower"
        if unbounded := [doubt for doubt in doubts if doubt.unbounded in ("either", towards_cell)]:
            return unbounded[0]
        # The pair's own interval rests on a few rounds, so an issue of known size is set against the pooled one.
        gains = [(doubt.shift * comparison.sign, doubt) for doubt in doubts if doubt.shift and doubt.can_change_outcome]
        if gains and sum(max(0, gain) for gain, _ in gains) > least_lead:
            return max(gains, key=lambda pair: pair[0])[1]
        return None

    def _gap(self, cell: CellResult, rival: CellResult) -> LogRatio:
        noises = (self._noises[cell], self._noises[rival])
        difference = gap(self._scores[cell], self._scores[rival], noises, self._paired)
        return difference._replace(confidence=self._confidence, above=cell.log_step)

    def _scored(self, cell: CellResult) -> Scores:
        values = {_turn(result): value for result in cell.rounds if (value := result.get(self._metric))}
        values = values or {cell: cell.values[self._metric].value}
        return {turn: METRICS[self._metric].sign * math.log(value) for turn, value in values.items()}


def _turn(result: Result) -> Hashable:
    """Equal for the rounds of variants that took turns."""
    run = result.run
    return (run.lender, run.series, result.header.number) if run.manifest.interleaved else result
