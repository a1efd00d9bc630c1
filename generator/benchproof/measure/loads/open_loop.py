"""Open-loop load: requests arrive on a schedule, however the server is doing."""

import asyncio
import math
from collections.abc import Callable
from time import perf_counter_ns

from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.session import Session
from benchproof.measure.loads.load import SENDS_PER_TURN, Cue, Load, LoadKind
from benchproof.spec.workload import Workload

_TIMER_ERROR_NS = 2_000_000  # the loop's timers count whole milliseconds, and can be one late
# Spare connections cover the arrivals of this long. They are few, as an idle one can hold a server's thread.
_SPARE_S = 0.02
_MAX_SPARES = 256


class OpenLoop(LoadKind):
    name = "open"

    async def send(self, load: Load, session: Session, cue: Cue, zero_ns: int) -> None:
        finished = asyncio.Event()
        running, spares = len(load.jobs), _spares(load)

        def on_end(_: Exchange) -> None:
            nonlocal running
            if (running := running - 1) == 0:
                finished.set()

        for index, (job, arrival_s) in enumerate(zip(load.jobs, load.arrivals_s, strict=True), 1):
            due_ns = zero_ns + round(arrival_s * 1e9)
            if not session.hung:
                await until(due_ns)
            due_ns = min(due_ns, perf_counter_ns())
            session.converse(job, load.workload.think_s, on_end).due_ns = due_ns
            session.keep_spares(spares)
            if index % SENDS_PER_TURN == 0:
                await asyncio.sleep(0)  # replies are read in the middle of a burst too
        await finished.wait()

    def streams(self, concurrency: int | None, requests: int) -> int:
        return requests

    def first_connections(self, load: Load) -> int:
        return _spares(load) * len(load.endpoints)

    def seconds(self, workload: Workload, arrivals_s: Callable[[], float]) -> float:
        return arrivals_s()

    def split(self, load: Load, workers: int) -> list[Load]:
        """Workers take the arrivals in turn."""
        shares = (range(worker, len(load.jobs), workers) for worker in range(min(workers, len(load.jobs))))
        return [load.part(own, len(own), worker) for worker, own in enumerate(shares)]


def _spares(load: Load) -> int:
    """The idle connections that are kept ready on each replica, so that an arrival seldom waits for one."""
    rate = len(load.arrivals_s) / max(load.arrivals_s[-1], _SPARE_S)
    return min(_MAX_SPARES, math.ceil(rate * _SPARE_S))


async def until(due_ns: int) -> None:
    """Sleeps to just short of the time, then turns the loop, which goes on reading, until it has come."""
    while (left_ns := due_ns - perf_counter_ns()) > 0:
        # The kernel may stretch a wait by a thousandth.
        await asyncio.sleep(max(0, 0.99 * left_ns - _TIMER_ERROR_NS) / 1e9)
