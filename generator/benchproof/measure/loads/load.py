"""Puts one round's load on a server from this process, in the way that its workload asks."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from time import perf_counter_ns
from typing import Any

from benchproof.engines.endpoint import Endpoint
from benchproof.measure.client.clock import LagMeter, run_quietly
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.job import Job
from benchproof.measure.client.outcome import to_request
from benchproof.measure.client.session import Session
from benchproof.measure.loads.closed_loop import closed_loop
from benchproof.measure.loads.open_loop import open_loop
from benchproof.measure.loads.sustained import Sustained
from benchproof.record.types import ClientLoad, Request, Worker
from benchproof.record.writer import now
from benchproof.spec.workload import Workload

# Spare connections cover the arrivals of this long. They are few, as an idle one can hold a server's thread.
_SPARE_S = 0.02
_MAX_SPARES = 256

# Entered around the timed requests. It is given a function that tells the share of them that is done.
Watch = Callable[[Callable[[], float]], AbstractContextManager[None]]
Sent = tuple[Any, Request]  # a job's `sent_for`, and what came of it


@dataclass(frozen=True)
class Load:
    """A closed loop, unless it has arrivals or a time to hold its streams for."""

    workload: Workload
    endpoints: list[Endpoint]
    jobs: list[Job]
    requests: int  # with conversations, more than the jobs
    streams: int = 1
    arrivals_s: list[float] | None = None
    hold_s: float | None = None
    keep_text: bool = False
    keep_events: bool = True
    rotate: bool = True  # whether equally busy replicas take turns, or the first is preferred


@dataclass(frozen=True)
class Applied:
    """Times count from the first request."""

    started: str
    sent: list[Sent]
    client: ClientLoad | None
    window_us: tuple[int, int] | None
    hung: bool
    workers: list[Worker] = field(default_factory=list)


class Cue:
    """When a load starts, and when its sustained window opens. A lone process waits for nobody."""

    async def start_ns(self) -> int:
        return perf_counter_ns()

    async def window_opens_ns(self) -> int:
        return perf_counter_ns()


@dataclass(frozen=True)
class Driven:
    """A load that has ended, before its replies are turned into records."""

    started: str
    exchanges: list[Exchange]
    client: ClientLoad | None
    window_ns: tuple[int, int] | None
    hung: bool

    def drain(self, load: Load, zero_ns: int) -> Iterator[Sent]:
        """Lets go of each reply as its record is made, so that memory never holds all of both."""
        self.exchanges.reverse()
        while self.exchanges:
            exchange = self.exchanges.pop()
            yield exchange.job.sent_for, to_request(exchange, zero_ns, load.keep_text, load.keep_events)


def apply(load: Load, watch: Watch) -> Applied:
    driven = drive(load, watch, Cue())
    zero_ns = min(exchange.due_ns or exchange.start_ns for exchange in driven.exchanges)
    window = driven.window_ns
    window_us = ((window[0] - zero_ns) // 1000, (window[1] - zero_ns) // 1000) if window else None
    return Applied(driven.started, list(driven.drain(load, zero_ns)), driven.client, window_us, driven.hung)


def drive(load: Load, watch: Watch, cue: Cue) -> Driven:
    async def run() -> Driven:
        workload = load.workload
        streams = len(load.jobs) if load.arrivals_s else load.streams
        spares = _spares(load.arrivals_s) if load.arrivals_s else 0
        with closing(Session(load.endpoints, streams, workload.timeout_s, workload.stall_s, load.rotate)) as session:
            held = Sustained(session, load.jobs, load.hold_s) if load.hold_s else None
            with watch(held.share_done if held else lambda: session.ended / load.requests):
                await session.open_connections(spares * len(load.endpoints))
                zero_ns = await cue.start_ns()
                started, meter = now(), LagMeter()
                if held:
                    await held.hold(streams, workload.stall_s, cue.window_opens_ns)
                elif load.arrivals_s:
                    await open_loop(session, load.jobs, zero_ns, load.arrivals_s, spares, workload.think_s)
                else:
                    await closed_loop(session, load.jobs, streams, workload.think_s)
                window_ns = held.window_ns if held else None
                return Driven(started, session.exchanges, meter.stop(), window_ns, session.hung)

    return run_quietly(run)


def _spares(arrivals_s: list[float]) -> int:
    rate = len(arrivals_s) / max(arrivals_s[-1], _SPARE_S)
    return min(_MAX_SPARES, math.ceil(rate * _SPARE_S))
