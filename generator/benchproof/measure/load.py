"""Puts one round's load on a server, in the way that its workload asks."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass

from benchproof.engines.endpoint import Endpoint
from benchproof.measure.client.clock import LagMeter, run_quietly
from benchproof.measure.client.closed_loop import closed_loop
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.job import Job
from benchproof.measure.client.open_loop import open_loop
from benchproof.measure.client.session import Session
from benchproof.measure.client.sustained import Sustained
from benchproof.record.types import ClientLoad
from benchproof.record.writer import now
from benchproof.spec.workload import Workload

# Spare connections cover the arrivals of this long. They are few, as an idle one can hold a server's thread.
_SPARE_S = 0.02
_MAX_SPARES = 256


@dataclass(frozen=True)
class Load:
    """A closed loop, unless it has arrivals or a time to hold its streams for."""

    jobs: list[Job]
    requests: int  # with conversations, more than the jobs
    streams: int = 1
    arrivals_s: list[float] | None = None
    hold_s: float | None = None


@dataclass(frozen=True)
class Applied:
    started: str
    exchanges: list[Exchange]
    client: ClientLoad | None
    window_ns: tuple[int, int] | None


def apply(
    load: Load,
    workload: Workload,
    endpoints: list[Endpoint],
    timed: Callable[[Callable[[], float]], AbstractContextManager[None]],
) -> Applied:
    async def run() -> Applied:
        streams = len(load.jobs) if load.arrivals_s else load.streams
        spares = _spares(load.arrivals_s) if load.arrivals_s else 0
        with closing(Session(endpoints, streams, workload.timeout_s, workload.stall_s)) as session:
            held = Sustained(session, load.jobs, load.hold_s) if load.hold_s else None
            with timed(held.share_done if held else lambda: session.ended / load.requests):
                await session.open_connections(spares * len(endpoints))
                started, meter = now(), LagMeter()
                if held:
                    await held.hold(streams, workload.stall_s)
                elif load.arrivals_s:
                    await open_loop(session, load.jobs, load.arrivals_s, spares, workload.think_s)
                else:
                    await closed_loop(session, load.jobs, streams, workload.think_s)
                return Applied(started, session.exchanges, meter.stop(), held.window_ns if held else None)

    return run_quietly(run)


def _spares(arrivals_s: list[float]) -> int:
    rate = len(arrivals_s) / max(arrivals_s[-1], _SPARE_S)
    return min(_MAX_SPARES, math.ceil(rate * _SPARE_S))
