"""Open-loop load: requests arrive on a schedule, however the server is doing."""

import asyncio
from collections.abc import Sequence
from time import perf_counter_ns

from benchproof.measure.client.conversation import converse
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.job import Job
from benchproof.measure.client.session import Session

_TIMER_ERROR_NS = 2_000_000  # the loop's timers count whole milliseconds, and can be one late
_SENDS_PER_TURN = 8


async def open_loop(
    session: Session, jobs: Sequence[Job], zero_ns: int, arrivals_s: Sequence[float], spares: int, think_s: float | None
) -> None:
    """`spares` idle connections are kept ready on each replica, so that an arrival seldom waits for one."""
    finished = asyncio.Event()
    running = len(jobs)

    def on_end(_: Exchange) -> None:
        nonlocal running
        if (running := running - 1) == 0:
            finished.set()

    for index, (job, arrival_s) in enumerate(zip(jobs, arrivals_s, strict=True), 1):
        due_ns = zero_ns + round(arrival_s * 1e9)
        if not session.hung:
            await until(due_ns)
        due_ns = min(due_ns, perf_counter_ns())
        converse(session, job, think_s, on_end).due_ns = due_ns
        session.keep_spares(spares)
        if index % _SENDS_PER_TURN == 0:
            await asyncio.sleep(0)  # replies are read in the middle of a burst too
    await finished.wait()


async def until(due_ns: int) -> None:
    """Sleeps to just short of the time, then turns the loop, which goes on reading, until it has come."""
    while (left_ns := due_ns - perf_counter_ns()) > 0:
        # The kernel may stretch a wait by a thousandth.
        await asyncio.sleep(max(0, 0.99 * left_ns - _TIMER_ERROR_NS) / 1e9)
