"""Parses replies in the gaps between reads and writes, while keeping their pile bounded."""

import asyncio
import random
from collections import deque

from benchproof.measure.client.exchange import QUEUE_AT_BYTES, Exchange
from benchproof.measure.client.receiver import Receiver

SLICE_ITEMS = 96  # about 50 microseconds of work, which is the most that parsing adds to a timestamp
# Unparsed input, which piles up only while the core is full. Parsing would then take a tenth of the time from reading,
# so there is room for over a million events. Requests tend to end together, just as their successors are timed, so
# what ended ones leave can wait longest.
OPEN_BYTES = 128 * 10**6
ENDED_BYTES = 256 * 10**6
_QUIET_READS = 4  # under a steady flow no turn is empty, although the loop has time to spare


class Backlog:
    def __init__(self, streams: int, receiver: Receiver) -> None:
        self._receiver = receiver
        self._reads = 0  # the receiver's, up to the last turn of the loop
        self._share = max(2 * QUEUE_AT_BYTES, OPEN_BYTES // streams)
        self._queue: deque[Exchange] = deque()
        self._ended: deque[tuple[Exchange, int]] = deque()
        self._ended_bytes = 0
        self._scheduled: asyncio.Handle | None = None
        self._loop = asyncio.get_running_loop()

    def add(self, exchange: Exchange) -> None:
        """Queues an exchange for the next idle moment. Past its share of the pile, it is parsed now."""
        if exchange.unparsed > (exchange.call_at if exchange.queued else self._share):
            exchange.parse()
        elif not exchange.queued:
            exchange.queued = True
            # Streams fill at one pace. With one limit, all would be parsed in the same turn, and stall it.
            exchange.call_at = int(self._share * (1 + random.random()) / 2)
            self._queue.append(exchange)
            self._scheduled = self._scheduled or self._loop.call_soon(self._work)

    def add_ended(self, exchange: Exchange) -> None:
        """If the loop is never idle, the oldest ended requests are parsed all the same."""
        self.add(exchange)
        self._ended.append((exchange, exchange.unparsed))
        self._ended_bytes += exchange.unparsed
        while self._ended_bytes > ENDED_BYTES:
            oldest, size = self._ended.popleft()
            self._ended_bytes -= size
            oldest.parse()

    def close(self) -> None:
        if self._scheduled:
            self._scheduled.cancel()
        self._queue.clear()
        self._ended.clear()

    def _work(self) -> None:
        """Runs once in each turn of the loop, and parses only if that turn read next to nothing."""
        earlier, self._reads = self._reads, self._receiver.reads
        if self._reads - earlier <= _QUIET_READS:
            exchange = self._queue[0]
            exchange.parse(SLICE_ITEMS)
            if not exchange.raw:
                self._queue.popleft().queued = False
                exchange.call_at = QUEUE_AT_BYTES
        self._scheduled = self._loop.call_soon(self._work) if self._queue else None
