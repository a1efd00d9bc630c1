"""The values that `rank` gives: each entrant as best, tied, behind, or excluded for a coded reason."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from benchproof.analysis.assessment import Doubt
from benchproof.analysis.claims.results import ClaimResult, Judgement
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, LogRatio
from benchproof.metrics import METRICS
from benchproof.record.types import Cell, Dropped

Exclusion = Literal[
    "quality",
    "bad-requests",
    "other-work",
    "loops",
    "no-figure",
    "below-search",
    "slo",
    "slo-open",
    "slo-unknown",
    "overload",
]
Outcome = Literal["best", "tied", "open", Dropped]  # as runs and exports spell it
_OUTCOMES: dict[Exclusion, Outcome] = {
    "slo-open": "open",
    "quality": "quality",
    "bad-requests": "flawed",
    "other-work": "flawed",
    "loops": "flawed",
    "no-figure": "flawed",
}


@dataclass(frozen=True, eq=False)
class Entrant:
    cell: CellResult
    value: float | None  # its figure in the ranking's metric
    standing: Literal["best", "tied", "behind", "excluded"]
    exclusion: Exclusion | None = None
    rival: CellResult | None = None  # the cell that it was set against
    gap: LogRatio | None = None  # to that rival, and negative if it is behind
    obstacle: Doubt | None = None  # why the best can't be said to be ahead of it, whatever their figures are
    failed_claim: tuple[ClaimResult, Judgement] | None = None  # on quality
    could_still_win: bool = False  # more rounds could yet put it well ahead of the best

    @property
    def variant(self) -> str:
        return self.cell.cell.variant

    @property
    def qualifies(self) -> bool:
        return self.standing != "excluded"

    @property
    def was_judged_on_fewer_rounds(self) -> bool:
        """True if it was set against its rival in the rounds that both ran, and its own figure is over more."""
        return self.gap is not None and len(self.cell.rounds) > self.gap.rounds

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
        sign, best = METRICS[self.metric].sign, self.best.value
        excluded = (entrant for entrant in self.by_variant if not entrant.qualifies)
        return [entrant for entrant in excluded if entrant.value and sign * (entrant.value - best) > 0]

    @property
    def is_settled(self) -> bool:
        """True if no other variant could still be better by more than the noise band."""
        if self.best is None:
            return True
        rivals = (entrant for entrant in self.entrants if entrant.variant != self.best.variant)
        return len(self.best.cell.rounds) >= FEWEST_ROUNDS and not any(rival.could_still_win for rival in rivals)


@dataclass(frozen=True)
class Contests:
    for_goal: Ranking | None
    within_slo: list[Ranking]  # the foremost first: the first workload, at its longest prompts
    by_load: list[Ranking]

    @cached_property
    def of(self) -> dict[Cell, Ranking]:
        return {cell: ranking for ranking in (*self.across_loads, *self.by_load) for cell in ranking.of}

    @property
    def across_loads(self) -> list[Ranking]:
        return [self.for_goal, *self.within_slo] if self.for_goal else self.within_slo
