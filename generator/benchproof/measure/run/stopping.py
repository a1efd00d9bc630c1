"""When a run has measured enough. The rules are in the analysis, and `benchproof.api` joins the two."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from benchproof.measure.run.plan import Plan, Visit
from benchproof.measure.step import Step
from benchproof.record.types import Batch, Cell, Look, Stopping
from benchproof.record.writer import RunWriter
from benchproof.text import wording

_STOPS_SAID = 8


class StoppingRule(Protocol):
    @property
    def record(self) -> Stopping | None:
        """What the run stores of the rule. None if it never depends on results."""

    def opening(self, cells: Sequence[Cell]) -> Batch:
        """The rounds to take before any result is known."""

    def look(self, run: str) -> Look | None:
        """Decides what follows the last batch of that run, from its results. The run ends when nothing does."""


class RoundsDue:
    """Keeps the rule's decisions in the run, so that a resumed one carries them out and does not make them again."""

    def __init__(self, plan: Plan, rule: StoppingRule, writer: RunWriter, is_done: Callable[[Step], bool]) -> None:
        self._plan, self._rule, self._writer, self._is_done = plan, rule, writer, is_done

    def untaken(self) -> list[Visit]:
        visits = (visit for batch in self._writer.manifest.batches for visit in self._plan.visits(batch))
        left = (
            Visit(visit.variant, tuple(step for step in visit.steps if not self._is_done(step))) for visit in visits
        )
        return [visit for visit in left if visit.steps]

    def more(self, say: Callable[[str], None]) -> list[Visit]:
        """A round that was lost is not offered twice."""
        looks, look = self._writer.manifest.looks, self._rule.look(self._writer.manifest.run)
        if look is None:
            return []
        if look not in looks:
            self._writer.update(looks=[*looks, look])
        for line in _lines(look):
            say(line)
        return self._plan.visits(look.next) if look.next else []


def _lines(look: Look) -> Iterator[str]:
    going = look.next and f"going on to round {look.next.last} with {wording.count(len(look.next.cells), 'cell')}"
    yield f"after round {look.after}: {going or 'stopping'}"
    yield from (f"  {stop.cell} {stop.text}" for stop in look.stops[:_STOPS_SAID])
    if len(look.stops) > _STOPS_SAID:
        yield f"  and {len(look.stops) - _STOPS_SAID} more stop here"
