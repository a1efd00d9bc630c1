"""Closed-loop load: each stream sends its next request as soon as its last one ends."""

import asyncio

from benchproof.measure.client.bursts import Burst
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.session import Session
from benchproof.measure.loads.load import Cue, Load, LoadKind


class ClosedLoop(LoadKind):
    name = "closed"

    async def send(self, load: Load, session: Session, cue: Cue, zero_ns: int) -> None:
        pending = iter(load.jobs)
        finished = asyncio.Event()
        running = load.streams

        def send_next(_: Exchange | None = None) -> None:
            nonlocal running
            if job := next(pending, None):
                session.converse(job, send_next)
            elif (running := running - 1) == 0:
                finished.set()

        burst = Burst()
        for _ in range(load.streams):
            send_next()
            await burst.make_way()
        await finished.wait()
