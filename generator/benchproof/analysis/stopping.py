"""Rules for how many rounds each cell gets. Each is a `StoppingRule`, as the runner knows it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from benchproof.analysis.conclusions import standings
from benchproof.analysis.conclusions.claims import ClaimResult, Judgement
from benchproof.analysis.report import Report
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, confidence_of_each, confidence_of_extension
from benchproof.record.types import Batch, Cell, Dropped, Look, Manifest, Stop, StopCause, Stopping

_GROWTH = 1.6  # from one look to the next: 2, 3, 5, 8, 13, 21
_WORTH_A_LOOK = 1.15  # each look widens every interval, so one that is nearer than this to the last is left out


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
    read: Callable[[str], Report]  # a run, judged alone

    @property
    def record(self) -> Stopping:
        looks = [self.rounds]
        while looks[-1] < self.max_rounds:
            after = round(looks[-1] * _GROWTH)
            looks.append(after if after * _WORTH_A_LOOK < self.max_rounds else self.max_rounds)
        with_intervals = sum(rounds >= FEWEST_ROUNDS for rounds in looks)
        return Stopping(rule="sequential", looks=looks, confidence=confidence_of_each(with_intervals))

    def opening(self, cells: Sequence[Cell]) -> Batch:
        return Batch(first=1, last=self.rounds, cells=list(cells))

    def look(self, run: str) -> Look:
        report = self.read(run)
        manifest = next(one.manifest for one in report.selection.current if one.id == run)
        batch, reasons = manifest.batches[-1], dict(_reasons_to_go_on(report))
        going = [cell for cell in manifest.planned if cell in reasons]
        until = next((rounds for rounds in self.record.looks if rounds > batch.last), None)
        stops = [
            Stop(cell=cell, cause="limit", text=f"reached max_rounds while {reasons[cell]}")
            if cell in reasons
            else _stop(report, cell)
            for cell in batch.cells
            if cell not in reasons or until is None
        ]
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


def _reasons_to_go_on(report: Report) -> Iterator[tuple[Cell, str]]:
    for result, judgement, cell in _claimed(report):
        if result.status != "fails" and judgement.needs_rounds:  # one case that fails settles a claim
            yield cell, f"the claim that {result.text} was open"
    if (race := report.contests.for_goal) and not race.is_settled:
        yield from ((entrant.cell.cell, "the goal was open") for entrant in race.entrants if entrant.is_contending)


def _claimed(report: Report) -> Iterator[tuple[ClaimResult, Judgement, Cell]]:
    """Each cell that a claim rests on, the baseline's included."""
    for result in report.claims:
        for one in result.judgements:
            if one.cell:
                yield result, one, one.cell
                if result.claim.relative:
                    yield result, one, one.cell.of(report.spec.baseline or "")


def _stop(report: Report, cell: Cell) -> Stop:
    cause: StopCause
    race = report.contests.for_goal
    entrant = race.of.get(cell) if race else None
    claims = [(result, one) for result, one, own in _claimed(report) if own == cell]
    if race and entrant and entrant.outcome != "best" and entrant.outcome != "tied":
        cause, text = entrant.outcome, standings.why(report, entrant, race.metric)
    elif stuck := [one for result, one in claims if one.status == "not-shown" and result.status != "fails"]:
        cause, text = "stuck", f"has a claim that more rounds won't settle: {stuck[0].evidence}"
    elif entrant:
        cause, text = (
            "settled",
            "was the best, and no other could be far ahead"
            if entrant.outcome == "best"
            else "was tied with the best, and more rounds would not change the choice",
        )
    elif claims:
        cause, text = "settled", "had its claims settled"
    else:
        cause, text = (
            "unasked",
            "has no result" if cell not in report.selection.cells else "is part of no claim and no goal",
        )
    return Stop(cell=cell, cause=cause, text=text)
