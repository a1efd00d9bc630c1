"""What is still to be measured, as engines fail and time runs out."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable

from benchproof.measure.run.forecast import Forecast
from benchproof.measure.run.plan import Step, Turn
from benchproof.measure.run.progress import Estimate

MAX_FAILED_STARTS = 2


class Schedule:
    """Hands out turns, and their steps. `deadline` is on the monotonic clock."""

    def __init__(
        self, turns: Iterable[Turn], weight: Callable[[Step], float], forecast: Forecast, deadline: float | None
    ) -> None:
        self._waiting = deque(turns)
        self._rest: deque[Step] = deque()  # of the turn in progress
        self._deadline = deadline
        self._begun = 0  # the highest round so far
        self._failed_starts: Counter[str] = Counter()
        steps = [step for turn in self._waiting for step in turn.steps]
        weights = {cell: weight(step) for cell, step in {step.cell: step for step in steps}.items()}
        self.steps = Estimate([(step.cell, weights[step.cell]) for step in steps], forecast.rounds)
        self.launches = Estimate([(turn.variant, 1) for turn in self._waiting], forecast.startups)
        self.total = len(steps)
        self.last_round: int | None = None  # set once the time limit has cut the plan short

    @property
    def has_deadline(self) -> bool:
        return self._deadline is not None

    def next_turn(self) -> str | None:
        """The variant whose turn it is."""
        if self._waiting:
            self._consider(self._waiting[0].steps[0].number)
        if not self._waiting:
            return None
        turn = self._waiting.popleft()
        self._rest = deque(turn.steps)
        return turn.variant

    def next_step(self) -> Step | None:
        if self._rest:
            self._consider(self._rest[0].number)
        return self._rest.popleft() if self._rest else None

    def has_turn(self, variant: str) -> bool:
        return any(turn.variant == variant for turn in self._waiting)

    def gave_up_on(self, variant: str) -> bool:
        return self._failed_starts[variant] >= MAX_FAILED_STARTS

    def failed_to_start(self, variant: str) -> None:
        """A turn of one round is lost. An engine that starts once is tried again, after the others."""
        self._failed_starts[variant] += 1
        rest, self._rest = tuple(self._rest), deque()
        if self.gave_up_on(variant):
            self._lose(rest)
            for turn in [turn for turn in self._waiting if turn.variant == variant]:
                self._waiting.remove(turn)
                self.launches.finish(variant, None)
                self._lose(turn.steps)
        elif len({step.number for step in rest}) > 1:
            self._again(Turn(variant, rest), self._waiting.append)
        else:
            self._lose(rest)

    def died(self, step: Step) -> None:
        """The rest of that round is lost. The turn's later rounds get a new launch."""
        rest, self._rest = self._rest, deque()
        self._lose(other for other in rest if other.number == step.number)
        if later := tuple(other for other in rest if other.number != step.number):
            self._again(Turn(step.cell.variant, later), self._waiting.appendleft)

    def _again(self, turn: Turn, add: Callable[[Turn], None]) -> None:
        add(turn)
        self.launches.repeat(turn.variant)

    def _lose(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self.steps.finish(step.cell, None)

    def _consider(self, number: int) -> None:
        """A round is begun only if every variant seems able to finish it in time. The first always is."""
        if number <= self._begun:
            return
        if self._begun and self._deadline and time.monotonic() + self._seconds_through(number) > self._deadline:
            self._cut(self._begun)
        else:
            self._begun = number

    def _seconds_through(self, number: int) -> float:
        turns = [turn for turn in self._waiting if turn.steps[0].number <= number]
        steps = (*self._rest, *(step for turn in turns for step in turn.steps))
        measuring = self.steps.seconds(step.cell for step in steps if step.number <= number)
        return (measuring or 0) + (self.launches.seconds(turn.variant for turn in turns) or 0)

    def _cut(self, last: int) -> None:
        self.last_round = last
        self._rest = deque(self._through(last, self._rest))
        turns = [Turn(turn.variant, self._through(last, turn.steps)) for turn in self._waiting]
        self._waiting = deque(turn for turn in turns if turn.steps)
        for turn in turns:
            if not turn.steps:
                self.launches.finish(turn.variant, None)

    def _through(self, last: int, steps: Iterable[Step]) -> tuple[Step, ...]:
        kept = []
        for step in steps:
            if step.number <= last:
                kept.append(step)
            else:
                self.steps.finish(step.cell, None)
        return tuple(kept)
