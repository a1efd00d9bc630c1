"""Closed-loop load: each stream sends its next request as soon as its last one ends."""

import asyncio

from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.session import Session
from benchproof.measure.loads.load import SENDS_PER_TURN, Cue, Load, LoadKind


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

        for index in range(1, load.streams + 1):
            send_next()
            if index % SENDS_PER_TURN == 0:
                await asyncio.sleep(0)  # early replies are read while later streams still start
        await finished.wait()
