"""Sustained decode: holds streams open, and marks a window that starts once all of them are decoding."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import cycle
from time import perf_counter_ns

from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.job import Job
from benchproof.measure.client.session import Session

_POLL_S = 0.01
_STREAMS_PER_TURN = 8


class Sustained:
    """A request that ends early is replaced. One that fails is not, or a refusing server would be flooded."""

    def __init__(self, session: Session, jobs: Sequence[Job], duration_s: float) -> None:
        self.window_ns: tuple[int, int] | None = None
        self._session = session
        self._jobs = cycle(jobs)
        self._duration_ns = round(duration_s * 1e9)
        self._open: dict[int, Exchange] = {}  # by stream
        self._starting: set[int] = set()  # streams that have had no text yet

    def share_done(self) -> float:
        return min(1, (perf_counter_ns() - self.window_ns[0]) / self._duration_ns) if self.window_ns else 0

    async def hold(self, streams: int, patience_s: float, opening: Callable[[], Awaitable[int]]) -> None:
        """There is no window if every stream fails, or if one has no text after `patience_s`. Once all are
        decoding, `opening` gives the time at which the window opens."""
        for stream in range(streams):
            self._starting.add(stream)
            self._send(stream)
            if (stream + 1) % _STREAMS_PER_TURN == 0:
                await asyncio.sleep(0)
        if await self._all_decoding(patience_s):
            opens_ns = await opening()
            self.window_ns = (opens_ns, opens_ns + self._duration_ns)
            while self._open and (left_ns := self.window_ns[1] - perf_counter_ns()) > 0:
                await asyncio.sleep(min(left_ns / 1e9, 0.25))
            await self._wind_down(self.window_ns[1])

    def _send(self, stream: int) -> None:
        self._open[stream] = self._session.send(next(self._jobs), partial(self._ended, stream))

    def _ended(self, stream: int, exchange: Exchange) -> None:
        del self._open[stream]
        self._starting.discard(stream)
        if self.window_ns is None or perf_counter_ns() < self.window_ns[1]:
            exchange.parse()
            if exchange.failure() is None:
                self._send(stream)

    async def _all_decoding(self, patience_s: float) -> bool:
        deadline_ns = perf_counter_ns() + patience_s * 1e9
        while self._starting and perf_counter_ns() < deadline_ns:
            await asyncio.sleep(_POLL_S)
            for stream in list(self._starting):
                exchange = self._open[stream]
                exchange.parse()
                if exchange.stream.times_ns:
                    self._starting.remove(stream)
        if self._starting:
            reason = f"{len(self._starting)} streams had no text within stall_s, {patience_s:g} s"
            while self._open:
                self._session.abandon(next(iter(self._open.values())), "timeout", reason)
        return bool(self._open)

    async def _wind_down(self, closed_ns: int) -> None:
        """A stream is cut at its first event after the window, if the server has been counting its tokens.
        Otherwise it runs to its end, where the count comes."""
        while self._open:
            await asyncio.sleep(_POLL_S)
            for exchange in [exchange for exchange in self._open.values() if exchange.read_ns > closed_ns]:
                exchange.parse()
                stream = exchange.stream
                ending = stream.over or stream.finish_reason
                if stream.counts_as_it_goes and stream.times_ns[-1] > closed_ns and not ending:
                    self._session.cut(exchange)
