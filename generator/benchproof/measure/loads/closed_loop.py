"""Closed-loop load: each stream sends its next request as soon as its last one ends."""

import asyncio
from time import perf_counter_ns

from benchproof.measure.client.bursts import Burst
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.session import Session
from benchproof.measure.loads.load import Cue, Load, LoadKind


class ClosedLoop(LoadKind):
    name = "closed"

    async def send(self, load: Load, session: Session, cue: Cue, zero_ns: int) -> None:
        """Streams that start together tend to end together. So their next requests are a burst too, and sent all at
        once they would leave the other streams unread for several tokens."""
        ended: asyncio.Queue[tuple[Exchange, int]] = asyncio.Queue()

        def note_end(exchange: Exchange) -> None:
            ended.put_nowait((exchange, perf_counter_ns()))

        burst = Burst()
        for index, job in enumerate(load.jobs):
            if index >= load.streams:
                earlier, seen_ns = await ended.get()
                earlier.end_delay_ns += perf_counter_ns() - seen_ns
            session.converse(job, note_end)
            await burst.make_way()
        for _ in range(min(load.streams, len(load.jobs))):
            await ended.get()
