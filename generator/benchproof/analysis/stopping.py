"""Rules for how many rounds each cell gets. Each is a `StoppingRule`, as the runner knows it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from benchproof.analysis.claims.results import ClaimResult, Judgement
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.ranking import Entrant
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, confidence_of_extension
from benchproof.analysis.stats.looks import confidence_at_each
from benchproof.record.types import Batch, Cell, Dropped, Look, Manifest, Stop, StopCause, Stopping

_GROWTH = 1.6  # from one look to the next: 2, 3, 5, 8, 13, 21
_WORTH_A_LOOK = 1.15  # each look widens every interval, so one that is nearer than this to the last is left out


@dataclass(frozen=True)
class Reason:
    """Why a cell gets no more rounds. With `limit`, the claim or the entrant is what was still open."""

    cell: Cell
    cause: StopCause
    claim: tuple[ClaimResult, Judgement] | None = None
    entrant: Entrant | None = None  # in the goal's ranking


@dataclass(frozen=True)
class FixedRounds:
    """It never looks at the results, so one 95% interval at the end is an honest one."""

    rounds: int
    record = None

    def opening(self, cells: Sequence[Cell]) -> Batch:
        return Batch(first=1, last=self.rounds, cells=list(cells))

    def look(self, run: str) -> None:
        return None


@dataclass(frozen=True)
class Sequential:
    """Looks at a few rounds that are fixed beforehand, and goes on only with what is still open."""

    rounds: int
    max_rounds: int
    read: Callable[[str], Analysis]  # a run, judged alone
    explain: Callable[[Analysis, Reason], str]  # for the record

    @property
    def record(self) -> Stopping:
        looks = [self.rounds]
        while looks[-1] < self.max_rounds:
            after = round(looks[-1] * _GROWTH)
            looks.append(after if after * _WORTH_A_LOOK < self.max_rounds else self.max_rounds)
        with_intervals = tuple(rounds for rounds in looks if rounds >= FEWEST_ROUNDS)
        return Stopping(rule="sequential", looks=looks, confidence=confidence_at_each(with_intervals))

    def opening(self, cells: Sequence[Cell]) -> Batch:
        return Batch(first=1, last=self.rounds, cells=list(cells))

    def look(self, run: str) -> Look:
        analysis = self.read(run)
        manifest = next(current.manifest for current in analysis.selection.current if current.id == run)
        batch, still_open = manifest.batches[-1], {reason.cell: reason for reason in _still_open(analysis)}
        going = [cell for cell in manifest.planned if cell in still_open]
        until = next((rounds for rounds in self.record.looks if rounds > batch.last), None)
        stopping = (cell for cell in batch.cells if cell not in still_open or until is None)
        reasons = (still_open.get(cell) or _why_done(analysis, cell) for cell in stopping)
        stops = [Stop(cell=reason.cell, cause=reason.cause, text=self.explain(analysis, reason)) for reason in reasons]
        following = Batch(first=batch.last + 1, last=until, cells=going) if going and until else None
        return Look(after=batch.last, stops=stops, next=following)


@dataclass(frozen=True)
class Extension:
    """More rounds for a finished run. They are a further look, however the user came to ask for them."""

    rounds: int
    extended: Sequence[Manifest]  # the run and its earlier extensions

    @property
    def record(self) -> Stopping:
        return Stopping(
            rule="extension",
            looks=[self._had + self.rounds],
            confidence=confidence_of_extension(len(self.extended)),
            extends=[manifest.run for manifest in self.extended],
        )

    def opening(self, cells: Sequence[Cell]) -> Batch:
        """What a race has dropped stays out."""
        first = self.extended[0]
        dropped = {cell for cell, (_, stop) in first.stops.items() if stop.cause in get_args(Dropped)}
        kept = set(first.planned) - dropped
        return Batch(first=self._had + 1, last=self._had + self.rounds, cells=[c for c in cells if c in kept])

    def look(self, run: str) -> None:
        return None

    @property
    def _had(self) -> int:
        return self.extended[-1].batches[-1].last


def _still_open(analysis: Analysis) -> Iterator[Reason]:
    """The cells that need more rounds, each with its reason for stopping if it can have none."""
    for cell, result, case in _claimed(analysis):
        if result.status != "fails" and case.needs_rounds:  # one case that fails settles a claim
            yield Reason(cell, "limit", claim=(result, case))
    if (race := analysis.contests.for_goal) and not race.is_settled:
        yield from (Reason(e.cell.cell, "limit", entrant=e) for e in race.entrants if e.is_contending)


def _claimed(analysis: Analysis) -> Iterator[tuple[Cell, ClaimResult, Judgement]]:
    """Each cell that a claim rests on, the baseline's included."""
    for result in analysis.claims:
        for case in result.judgements:
            if case.cell:
                yield case.cell, result, case
                if result.claim.relative:
                    yield case.cell.of(analysis.spec.baseline or ""), result, case


def _why_done(analysis: Analysis, cell: Cell) -> Reason:
    race = analysis.contests.for_goal
    entrant = race.of.get(cell) if race else None
    if entrant and entrant.outcome != "best" and entrant.outcome != "tied" and entrant.outcome != "open":
        return Reason(cell, entrant.outcome, entrant=entrant)
    claims = [(result, case) for claimed, result, case in _claimed(analysis) if claimed == cell]
    if stuck := [(result, case) for result, case in claims if case.status == "not-shown" and result.status != "fails"]:
        return Reason(cell, "stuck", claim=stuck[0])
    return Reason(cell, "settled" if entrant or claims else "unasked", entrant=entrant)
