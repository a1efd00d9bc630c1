"""Sustained decode: holds streams open, and marks a window that starts once all of them are decoding."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from time import perf_counter_ns

from benchproof.measure.client.bursts import Burst
from benchproof.measure.client.exchange import Exchange, Job
from benchproof.measure.client.session import Session
from benchproof.measure.loads.load import Cue, Load, LoadKind, T
from benchproof.spec.workload import Workload

_POLL_S = 0.01


class SustainedDecode(LoadKind):
    name = "sustained"
    has_window = True
    warm_up_tokens = 32

    async def send(self, load: Load, session: Session, cue: Cue, zero_ns: int) -> None:
        await _HeldStreams(session, load.jobs, cue).hold(
            load.streams, load.workload.duration_s or 0, load.workload.stall_s
        )

    def share_done(self, load: Load, session: Session, cue: Cue) -> float:
        window = cue.window_ns
        return min(1, (perf_counter_ns() - window[0]) / (window[1] - window[0])) if window else 0

    def seconds(self, workload: Workload, arrivals_s: Callable[[], float]) -> float | None:
        return workload.duration_s

    def surely_sent(self, prepared: Sequence[T], streams: int) -> Sequence[T]:
        """One on each stream. More follow only if replies end early."""
        return prepared[:streams]


class _HeldStreams:
    """A request that ends early is replaced. One that fails is not, or a refusing server would be flooded."""

    def __init__(self, session: Session, jobs: Sequence[Job], cue: Cue) -> None:
        self._session = session
        self._jobs = cycle(jobs)
        self._cue = cue
        self._open: dict[int, Exchange] = {}  # by stream
        self._starting: set[int] = set()  # streams that have had no text yet

    async def hold(self, streams: int, duration_s: float, patience_s: float) -> None:
        """There is no window if every stream fails, or if one has no text after `patience_s`."""
        burst = Burst()
        for stream in range(streams):
            self._starting.add(stream)
            self._send(stream)
            await burst.make_way()
        if await self._all_decoding(patience_s):
            opens_ns = await self._cue.window_opens_ns()
            closes_ns = opens_ns + round(duration_s * 1e9)
            self._cue.window_ns = (opens_ns, closes_ns)
            while self._open and (left_ns := closes_ns - perf_counter_ns()) > 0:
                await asyncio.sleep(min(left_ns / 1e9, 0.25))
            await self._wind_down(closes_ns)

    def _send(self, stream: int) -> None:
        self._open[stream] = self._session.send(next(self._jobs), partial(self._ended, stream))

    def _ended(self, stream: int, exchange: Exchange) -> None:
        del self._open[stream]
        self._starting.discard(stream)
        if (window := self._cue.window_ns) is None or perf_counter_ns() < window[1]:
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
                if exchange.reply.times_ns:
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
                reply = exchange.reply
                ending = reply.over or reply.finish_reason
                if reply.counts_as_it_goes and reply.times_ns[-1] > closed_ns and not ending:
                    self._session.cut(exchange)
