"""Open-loop load: requests arrive on a schedule, however the server is doing. A cap makes some of them wait."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from time import perf_counter_ns

from msgspec import to_builtins

from benchproof.measure.client.exchange import Exchange, Job
from benchproof.measure.client.session import Session
from benchproof.measure.loads.load import SENDS_PER_TURN, Cue, Load, LoadKind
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
        for index, (job, arrival_s) in enumerate(zip(load.jobs, load.arrivals_s, strict=True), 1):
            due_ns = zero_ns + round(arrival_s * 1e9)
            if misses.are_too_many(due_ns) or (index - 1 == load.enough_jobs and not misses.count):
                break
            if not session.hung:
                await until(due_ns)
            if places.admit(job, min(due_ns, perf_counter_ns())):
                session.keep_spares(spares)
            if index % SENDS_PER_TURN == 0:
                await asyncio.sleep(0)  # replies are read in the middle of a burst too
        await places.all_ended()

    def streams(self, concurrency: int | None, requests: int) -> int:
        return min(concurrency or requests, requests)

    def first_connections(self, load: Load) -> int:
        return _spares(load) * len(load.endpoints)

    def seconds(self, workload: Workload, arrivals_s: Callable[[], float]) -> float:
        return arrivals_s()

    def split(self, load: Load, workers: int) -> list[Load]:
        """Workers take the arrivals in turn, and each its share of any cap."""
        workers = min(workers, load.streams)
        return [
            load.part(range(worker, len(load.jobs), workers), len(range(worker, load.streams, workers)), worker)
            for worker in range(workers)
        ]


class _Places:
    """An arrival is sent at once if the load has a place for it. Otherwise it waits its turn, and its time runs."""

    def __init__(self, session: Session, load: Load, on_end: Callable[[Exchange], None]) -> None:
        self._session = session
        self._on_end = on_end
        self._free = self._places = load.streams
        self._idle = asyncio.Event()
        self._no_wait_ns = 0 if load.workload.max_concurrency else None
        self._waiting: deque[tuple[Job, int, int]] = deque()

    def admit(self, job: Job, due_ns: int) -> bool:
        if not self._free:
            self._waiting.append((job, due_ns, perf_counter_ns()))
            return False
        self._free -= 1
        self._idle.clear()
        self._send(job, due_ns, self._no_wait_ns)
        return True

    async def all_ended(self) -> None:
        await self._idle.wait()

    def _send(self, job: Job, due_ns: int, wait_ns: int | None) -> None:
        exchange = self._session.converse(job, self._ended)
        exchange.due_ns, exchange.wait_ns = due_ns, wait_ns

    def _ended(self, exchange: Exchange) -> None:
        self._on_end(exchange)
        if self._waiting:
            job, due_ns, since_ns = self._waiting.popleft()
            self._send(job, due_ns, perf_counter_ns() - since_ns)
        else:
            self._free += 1
        if self._free == self._places:
            self._idle.set()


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
        if self._allowed is not None:
            self._unjudged.append(exchange)

    def are_too_many(self, next_due_ns: int) -> bool:
        """It judges only replies that have been parsed, and only in the time to spare before the next arrival."""
        until_ns = min(next_due_ns - _JUDGING_NS, perf_counter_ns() + _JUDGING_NS)
        while self._unjudged and not self._unjudged[0].raw and perf_counter_ns() < until_ns:
            request = self._unjudged.popleft().record(self._zero_ns, keep_text=False, keep_events=True)
            self.count += count_within([request], self._slo) == 0
        return self._allowed is not None and self.count > self._allowed


def _spares(load: Load) -> int:
    """The idle connections that are kept ready on each replica, so that an arrival seldom waits for one."""
    rate = len(load.arrivals_s) / max(load.arrivals_s[-1], _SPARE_S)
    return min(_MAX_SPARES, load.streams, math.ceil(rate * _SPARE_S))


async def until(due_ns: int) -> None:
    """Sleeps to just short of the time, then turns the loop, which goes on reading, until it has come."""
    while (left_ns := due_ns - perf_counter_ns()) > 0:
        # The kernel may stretch a wait by a thousandth.
        await asyncio.sleep(max(0, 0.99 * left_ns - _TIMER_ERROR_NS) / 1e9)
