"""Open-loop load: requests arrive on a schedule, however the server is doing. A cap makes some of them wait."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter_ns

from msgspec import to_builtins

from benchproof.measure.client.bursts import Burst
from benchproof.measure.client.exchange import Exchange, Job
from benchproof.measure.client.session import Session
from benchproof.measure.loads.load import Cue, Load, LoadKind
from benchproof.metrics.latency import count_within
from benchproof.spec.workload import Workload

_TIMER_ERROR_NS = 2_000_000  # the loop's timers count whole milliseconds, and can be one late
# Spare connections cover the arrivals of this long. They are few, as an idle one can hold a server's thread.
_SPARE_S = 0.02
_MAX_SPARES = 256
# The longest that a probe judges replies in a row, and the time that it leaves before an arrival.
_JUDGING_NS = 1_000_000


class OpenLoop(LoadKind):
    name = "open"

    async def send(self, load: Load, session: Session, cue: Cue, zero_ns: int) -> None:
        misses = _Misses(load, zero_ns)
        places, spares = _Places(session, load, misses.add), _spares(load)
        schedule = zip(load.jobs, load.arrivals_s, _sessions(load), strict=True)
        burst = Burst()
        for index, (job, arrival_s, in_session) in enumerate(schedule, 1):
            due_ns = zero_ns + round(arrival_s * 1e9)
            if misses.are_too_many(due_ns) or (index - 1 == load.enough_jobs and not misses.count):
                places.drop_held()
                break
            if not session.hung:
                await until(due_ns)
            if places.admit(_Arrival(job, min(due_ns, perf_counter_ns()), in_session)):
                session.keep_spares(spares)
            await burst.make_way()
        await places.all_ended()

    def streams(self, concurrency: int | None, requests: int) -> int:
        return min(concurrency or requests, requests)

    def first_connections(self, load: Load) -> int:
        return _spares(load) * len(load.endpoints)

    def seconds(self, workload: Workload, arrivals_s: Callable[[], float]) -> float:
        return arrivals_s()

    def split(self, load: Load, workers: int) -> list[Load]:
        """Workers take the arrivals in turn, and each its share of any cap. A session stays with one worker."""
        users: dict[object, list[int]] = {}
        for index, session in enumerate(_sessions(load)):
            users.setdefault(index if session is None else ("session", session), []).append(index)
        workers, groups = min(workers, load.streams, len(users)), [*users.values()]
        parts = []
        for worker in range(workers):
            own = sorted(index for group in groups[worker::workers] for index in group)
            is_capped = load.streams < len(load.jobs)
            streams = len(range(worker, load.streams, workers)) if is_capped else len(own)
            parts.append(load.part(own, streams, worker))
        return parts


@dataclass(slots=True)
class _Arrival:
    job: Job
    due_ns: int
    session: int | None
    held_ns: int | None = None


class _Places:
    """An arrival is sent at once if the load has a place for it. Otherwise it waits its turn, and its time runs.

    A session's turn arrives only once the reply before it has ended, since its user could not have sent it sooner.
    """

    def __init__(self, session: Session, load: Load, on_end: Callable[[Exchange], None]) -> None:
        self._session = session
        self._on_end = on_end
        self._free = self._places = load.streams
        self._idle = asyncio.Event()
        self._no_wait_ns = 0 if load.workload.max_concurrency else None
        self._waiting: deque[tuple[_Arrival, int]] = deque()  # each with the time at which it began to wait
        self._held: dict[int, deque[_Arrival]] = {}  # for each session with a request under way: its later turns

    def admit(self, arrival: _Arrival) -> bool:
        """Whether it was sent."""
        if arrival.session is not None:
            if arrival.session in self._held:
                self._held[arrival.session].append(arrival)
                return False
            self._held[arrival.session] = deque()
        return self._send_or_wait(arrival)

    def drop_held(self) -> None:
        for turns in self._held.values():
            turns.clear()

    async def all_ended(self) -> None:
        await self._idle.wait()

    def _send_or_wait(self, arrival: _Arrival) -> bool:
        if not self._free:
            self._waiting.append((arrival, perf_counter_ns()))
            return False
        self._free -= 1
        self._idle.clear()
        self._send(arrival, self._no_wait_ns)
        return True

    def _send(self, arrival: _Arrival, wait_ns: int | None) -> None:
        exchange = self._session.converse(arrival.job, partial(self._ended, arrival.session))
        exchange.due_ns, exchange.wait_ns, exchange.held_ns = arrival.due_ns, wait_ns, arrival.held_ns

    def _ended(self, session: int | None, exchange: Exchange) -> None:
        self._on_end(exchange)
        if self._waiting:
            arrival, since_ns = self._waiting.popleft()
            self._send(arrival, perf_counter_ns() - since_ns)
        else:
            self._free += 1
        if session is not None:
            self._release_next_turn(session)
        if self._free == self._places:
            self._idle.set()

    def _release_next_turn(self, session: int) -> None:
        if not self._held[session]:
            del self._held[session]
            return
        turn, now_ns = self._held[session].popleft(), perf_counter_ns()
        self._send_or_wait(_Arrival(turn.job, now_ns, session, held_ns=now_ns - turn.due_ns))


class _Misses:
    """Counts a probe's requests that have missed the SLO. Of a conversation it sees only the last turn.

    It may count too few, but never too many, so a probe that is ended early fails by its records too.
    """

    def __init__(self, load: Load, zero_ns: int) -> None:
        self._allowed = load.allowed_misses
        self._slo = to_builtins(load.workload.slo)
        self._zero_ns = zero_ns
        self._unjudged: deque[Exchange] = deque()
        self.count = 0

    def add(self, exchange: Exchange) -> None:
        if self._allowed is not None and exchange.job.cancel_s is None:
            self._unjudged.append(exchange)

    def are_too_many(self, next_due_ns: int) -> bool:
        """It judges only replies that have been parsed, and only in the time to spare before the next arrival."""
        until_ns = min(next_due_ns - _JUDGING_NS, perf_counter_ns() + _JUDGING_NS)
        while self._unjudged and not self._unjudged[0].raw and perf_counter_ns() < until_ns:
            request = self._unjudged.popleft().record(self._zero_ns, keep_text=False, keep_events=True)
            self.count += count_within([request], self._slo) == 0
        return self._allowed is not None and self.count > self._allowed


def _sessions(load: Load) -> Sequence[int | None]:
    return load.sessions or [None] * len(load.jobs)


def _spares(load: Load) -> int:
    """The idle connections that are kept ready on each replica, so that an arrival seldom waits for one."""
    rate = len(load.arrivals_s) / max(load.arrivals_s[-1], _SPARE_S)
    return min(_MAX_SPARES, load.streams, math.ceil(rate * _SPARE_S))


async def until(due_ns: int) -> None:
    """Sleeps to just short of the time, then turns the loop, which goes on reading, until it has come."""
    while (left_ns := due_ns - perf_counter_ns()) > 0:
        # The kernel may stretch a wait by a thousandth.
        await asyncio.sleep(max(0, 0.99 * left_ns - _TIMER_ERROR_NS) / 1e9)
