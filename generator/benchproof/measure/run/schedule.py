"""What is still to be measured, as engines fail and time runs out."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable

from benchproof.measure.run.forecast import Forecast
from benchproof.measure.run.plan import Visit
from benchproof.measure.run.progress import Estimate
from benchproof.measure.step import Step

MAX_FAILED_STARTS = 2


class Schedule:
    """Hands out visits, and their steps. `deadline` is on the monotonic clock."""

    def __init__(self, weight: Callable[[Step], float], forecast: Forecast, deadline: float | None) -> None:
        self._weight = weight
        self._waiting: deque[Visit] = deque()
        self._rest: deque[Step] = deque()  # of the visit in progress
        self._deadline = deadline
        self._begun = 0  # the highest round so far
        self._failed_starts: Counter[str] = Counter()
        self.steps = Estimate(forecast.rounds)
        self.launches = Estimate(forecast.startups)
        self.last_round: int | None = None  # set once the time limit has cut the plan short

    @property
    def has_deadline(self) -> bool:
        return self._deadline is not None

    def add(self, visits: list[Visit]) -> None:
        visits = [visit for visit in visits if not self.gave_up_on(visit.variant)]
        self._waiting += visits
        steps = [step for visit in visits for step in visit.steps]
        weights = {cell: self._weight(step) for cell, step in {step.cell: step for step in steps}.items()}
        self.steps.add([(step.cell, weights[step.cell]) for step in steps])
        self.launches.add([(visit.variant, 1) for visit in visits])

    def next_visit(self) -> str | None:
        """The variant to go to next."""
        if self._waiting:
            self._consider(self._waiting[0].steps[0].number)
        if not self._waiting:
            return None
        visit = self._waiting.popleft()
        self._rest = deque(visit.steps)
        return visit.variant

    def next_step(self) -> Step | None:
        if self._rest:
            self._consider(self._rest[0].number)
        return self._rest.popleft() if self._rest else None

    def has_visit(self, variant: str) -> bool:
        return any(visit.variant == variant for visit in self._waiting)

    def gave_up_on(self, variant: str) -> bool:
        return self._failed_starts[variant] >= MAX_FAILED_STARTS

    def failed_to_start(self, variant: str) -> None:
        """A visit of one round is lost. An engine that starts once is tried again, after the others."""
        self._failed_starts[variant] += 1
        rest, self._rest = tuple(self._rest), deque()
        if self.gave_up_on(variant):
            self._lose(rest)
            for visit in [visit for visit in self._waiting if visit.variant == variant]:
                self._waiting.remove(visit)
                self.launches.finish(variant, None)
                self._lose(visit.steps)
        elif len({step.number for step in rest}) > 1:
            self._again(Visit(variant, rest), self._waiting.append)
        else:
            self._lose(rest)

    def died(self, step: Step) -> None:
        """The rest of that round is lost. The visit's later rounds get a new launch."""
        rest, self._rest = self._rest, deque()
        self._lose(other for other in rest if other.number == step.number)
        if later := tuple(other for other in rest if other.number != step.number):
            self._again(Visit(step.cell.variant, later), self._waiting.appendleft)

    def _again(self, visit: Visit, add: Callable[[Visit], None]) -> None:
        add(visit)
        self.launches.repeat(visit.variant)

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
        visits = [visit for visit in self._waiting if visit.steps[0].number <= number]
        steps = (*self._rest, *(step for visit in visits for step in visit.steps))
        measuring = self.steps.seconds(step.cell for step in steps if step.number <= number)
        return (measuring or 0) + (self.launches.seconds(visit.variant for visit in visits) or 0)

    def _cut(self, last: int) -> None:
        self.last_round = last
        self._rest = deque(self._through(last, self._rest))
        visits = [Visit(visit.variant, self._through(last, visit.steps)) for visit in self._waiting]
        self._waiting = deque(visit for visit in visits if visit.steps)
        for visit in visits:
            if not visit.steps:
                self.launches.finish(visit.variant, None)

    def _through(self, last: int, steps: Iterable[Step]) -> tuple[Step, ...]:
        kept = []
        for step in steps:
            if step.number <= last:
                kept.append(step)
            else:
                self.steps.finish(step.cell, None)
        return tuple(kept)
