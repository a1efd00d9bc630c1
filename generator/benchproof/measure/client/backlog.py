"""Parses replies in the gaps between reads and writes, while keeping their pile bounded."""

import asyncio
from collections import deque

from benchproof.measure.client.exchange import Exchange

SLICE_ITEMS = 64  # about 50 microseconds of work, which is the most that parsing adds to a timestamp
MAX_ITEMS = 400_000  # about 70 MB, over open requests and again over ended ones


class Backlog:
    def __init__(self, streams: int) -> None:
        self.busy = False  # set by every read
        self.queue_at = 256
        self.parse_at = max(2 * self.queue_at, MAX_ITEMS // streams)
        self._queue: deque[Exchange] = deque()
        self._ended: deque[tuple[Exchange, int]] = deque()
        self._ended_items = 0
        self._scheduled: asyncio.Handle | None = None
        self._loop = asyncio.get_running_loop()

    def add(self, exchange: Exchange) -> None:
        if len(exchange.raw) >= self.parse_at:
            exchange.parse()
        elif not exchange.queued:
            exchange.queued = True
            self._queue.append(exchange)
            self._scheduled = self._scheduled or self._loop.call_soon(self._work)

    def add_ended(self, exchange: Exchange) -> None:
        """If the loop is never idle, the oldest ended requests are parsed all the same."""
        self.add(exchange)
        self._ended.append((exchange, len(exchange.raw)))
        self._ended_items += len(exchange.raw)
        while self._ended_items > MAX_ITEMS:
            oldest, items = self._ended.popleft()
            self._ended_items -= items
            oldest.parse()

    def close(self) -> None:
        if self._scheduled:
            self._scheduled.cancel()
        self._queue.clear()
        self._ended.clear()

    def _work(self) -> None:
        """Runs once in each turn of the loop, and parses only if that turn read nothing."""
        if self.busy:
            self.busy = False
        else:
            exchange = self._queue[0]
            exchange.parse(SLICE_ITEMS)
            if not exchange.raw:
                self._queue.popleft().queued = False
        self._scheduled = self._loop.call_soon(self._work) if self._queue else None
