"""Puts a load on a server from this process, and turns what came of it into records."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from benchproof.measure.client.clock import LagMeter, run_quietly, with_delays
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.repetition import repetition
from benchproof.measure.client.session import Session
from benchproof.measure.loads.load import Cue, Load
from benchproof.record.types import ClientLoad, Request, Worker
from benchproof.record.writer import now

# Entered around the timed requests. It is given a function that tells the share of them that is done.
Watch = Callable[[Callable[[], float]], AbstractContextManager[None]]
Sent = tuple[Any, Request]  # a job's `sent_for`, and what came of it


@dataclass(frozen=True)
class Applied:
    """Times count from the first request."""

    started: str
    sent: list[Sent]
    client: ClientLoad | None
    window_us: tuple[int, int] | None
    hung: bool
    workers: list[Worker] = field(default_factory=list)


@dataclass(frozen=True)
class Driven:
    """A load that has ended, before its replies are turned into records."""

    started: str
    exchanges: list[Exchange]
    client: ClientLoad
    hung: bool

    def drain(self, load: Load, zero_ns: int) -> Iterator[Sent]:
        """Lets go of each reply as its record is made, so that memory never holds all of both."""
        self.exchanges.reverse()
        while self.exchanges:
            exchange = self.exchanges.pop()
            request = exchange.record(zero_ns, load.keep_text, load.keep_events)
            yield exchange.job.sent_for, structs.replace(request, repetition=repetition(exchange.reply.text))


def apply(load: Load, watch: Watch) -> Applied:
    driven = drive(load, watch, cue := Cue())
    zero_ns = min(exchange.due_ns or exchange.start_ns for exchange in driven.exchanges)
    window = cue.window_ns
    window_us = ((window[0] - zero_ns) // 1000, (window[1] - zero_ns) // 1000) if window else None
    return Applied(driven.started, list(driven.drain(load, zero_ns)), driven.client, window_us, driven.hung)


def drive(load: Load, watch: Watch, cue: Cue) -> Driven:
    async def run() -> Driven:
        kind, workload = load.kind, load.workload
        session = Session(load.endpoints, load.streams, workload.timeout_s, workload.stall_s, load.rotate)
        with closing(session), watch(lambda: kind.share_done(load, session, cue)):
            await session.open_connections(kind.first_connections(load))
            zero_ns = await cue.start_ns()
            started, meter = now(), LagMeter()
            await kind.send(load, session, cue, zero_ns)
            client = meter.stop()
        client = with_delays(client, session.receiver, session.exchanges)
        return Driven(started, session.exchanges, client, session.hung)

    cue.window_ns = None
    return run_quietly(run)
