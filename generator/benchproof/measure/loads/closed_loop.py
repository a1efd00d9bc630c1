"""Closed-loop load: each stream sends its next request as soon as its last one ends."""

import asyncio
from collections.abc import Iterable

from benchproof.measure.client.conversation import converse
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.job import Job
from benchproof.measure.client.session import Session

_SENDS_PER_TURN = 8


async def closed_loop(session: Session, jobs: Iterable[Job], streams: int, think_s: float | None = None) -> None:
    pending = iter(jobs)
    finished = asyncio.Event()
    running = streams

    def send_next(_: Exchange | None = None) -> None:
        nonlocal running
        if job := next(pending, None):
            converse(session, job, think_s, send_next)
        elif (running := running - 1) == 0:
            finished.set()

    for index in range(1, streams + 1):
        send_next()
        if index % _SENDS_PER_TURN == 0:
            await asyncio.sleep(0)  # early replies are read while later streams still start
    await finished.wait()
