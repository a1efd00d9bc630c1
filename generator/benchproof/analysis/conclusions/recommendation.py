"""The setting to ship for the spec's goal, and what it takes to serve the goal's rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.conclusions.conclusion import Cited
from benchproof.analysis.conclusions.drawbacks import WeakerChecks, weaker_checks
from benchproof.analysis.conclusions.ranking import Choice, choose
from benchproof.analysis.conclusions.sizing import Sizing, size_for
from benchproof.analysis.rank import quality_cases
from benchproof.analysis.ranking import Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.spec.page import Goal


@dataclass(frozen=True, eq=False, kw_only=True)
class Recommendation(Choice):
    kind = "recommendation"
    goal: Goal
    sizing: Sizing | None = None
    cheaper: tuple[CellResult, Sizing] | None = None  # another way to serve the rate
    unserved: Sequence[CellResult] = ()  # a cell of each kind of work that the best carries at no load
    open_claims: Sequence[ClaimResult] = ()  # on the best's quality
    checks: WeakerChecks | None = None

    @property
    def is_unrankable(self) -> bool:
        """True if it has rivals, and can be compared with none of them."""
        rivals = self.ranking.by_variant[1:]
        return bool(rivals) and all(rival.obstacle for rival in rivals)


def recommend(judge: Judge, claims: Sequence[ClaimResult], goal: Goal, ranking: Ranking) -> Recommendation:
    choice = choose(judge, ranking, for_goal=True)
    if ranking.best is None:
        return Recommendation(**vars(choice), goal=goal)
    best = ranking.best.cell
    sizing = size_for(judge, best, goal.rate) if goal.rate else None
    open_claims = [result for result, case in quality_cases(claims, best.cell.variant) if case.status != "holds"]
    scaling = judge.doubts.named("linear-scaling") if sizing else []
    choice = replace(
        choice,
        support=support([choice.support], scaling, is_open=bool(open_claims)),
        cited=[Cited(best, metric) for metric in (goal.metric, "slo_attainment") if metric in best.values],
    )
    return Recommendation(
        **vars(choice),
        goal=goal,
        sizing=sizing,
        cheaper=_cheaper(judge, ranking, goal.rate, sizing) if goal.rate and sizing else None,
        unserved=_unserved(judge, best, choice.shortfalls),
        open_claims=open_claims,
        checks=weaker_checks(judge, best.cell.variant),
    )


def _cheaper(judge: Judge, ranking: Ranking, rate: float, sizing: Sizing) -> tuple[CellResult, Sizing] | None:
    """The best in the goal's metric need not be the cheapest way to serve the rate, nor at its cheapest load."""

    def cost(fleet: Sizing) -> float:
        return (fleet.usd_per_hour if sizing.usd_per_hour else fleet.gpus) or math.inf

    best, *others = ranking.cells
    others.sort(key=lambda cell: cell.cell.variant != best.cell.variant)  # so that a rival must cost less to be named
    fleets = [(cell, fleet) for cell in others if (fleet := size_for(judge, cell, rate))]
    cell, cheapest = min(fleets, key=lambda pair: cost(pair[1]), default=(best, sizing))
    return (cell, cheapest) if cost(cheapest) < cost(sizing) < math.inf else None


def _unserved(judge: Judge, best: CellResult, shortfalls: Sequence[CellResult]) -> list[CellResult]:
    its_cells = (cell for cell in judge.experiment.cells if cell.cell.variant == best.cell.variant)
    served = {cell.work for cell in its_cells if cell not in shortfalls}
    return list({cell.work: cell for cell in shortfalls if cell.work not in served}.values())
