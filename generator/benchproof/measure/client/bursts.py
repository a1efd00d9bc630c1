"""Shares the event loop between a burst of sends and the replies that come meanwhile."""

import asyncio
from time import perf_counter_ns

_FEWEST_SENDS = 8  # in a turn of the loop
_LONGEST_NS = 4_000_000  # well under a gap between tokens, so that a first token is read before the second comes
_SHARE_OF_READING = 0.25


class Burst:
    """A turn's reading takes longer with every open stream. With a fixed number of sends in each turn, the last of
    4,096 streams would start seconds late. So the time for sending grows with the time that reading took."""

    def __init__(self) -> None:
        self._sends = 0
        self._until_ns = 0

    async def make_way(self) -> None:
        """Await it after each send. Now and then it lets the loop read."""
        self._sends += 1
        if self._sends >= _FEWEST_SENDS and (before_ns := perf_counter_ns()) > self._until_ns:
            await asyncio.sleep(0)
            now_ns = perf_counter_ns()
            self._sends, self._until_ns = 0, now_ns + min(_LONGEST_NS, round((now_ns - before_ns) * _SHARE_OF_READING))
