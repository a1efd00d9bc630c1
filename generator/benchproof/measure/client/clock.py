"""Runs a load on a quiet event loop, and records how well the loop kept up."""

import asyncio
import gc
import time
from array import array
from collections.abc import Callable, Coroutine
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
import uvloop
from msgspec import structs

from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.receiver import Receiver
from benchproof.record.types import ClientLoad

T = TypeVar("T")

TICK_S = 0.01
_MOST_UNSTAMPED = 0.001  # of the reads, in a round that counts as timed by the kernel


def run_quietly(load: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Runs `load` with the garbage collector off. A bug in a callback is raised here, not logged and lost."""
    bugs: list[BaseException] = []

    async def guarded() -> T:
        task = asyncio.current_task()

        def on_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
            if task and not isinstance(error := context.get("exception"), OSError | None):
                bugs.append(error)
                task.cancel()

        asyncio.get_running_loop().set_exception_handler(on_error)
        return await load()

    # A notebook calls from inside a loop of its own, which stands still meanwhile. A thread would not get Ctrl-C.
    outer = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    gc.disable()
    try:
        return uvloop.run(guarded())
    except asyncio.CancelledError:
        if bugs:
            raise bugs[0] from None
        raise
    finally:
        gc.enable()
        asyncio._set_running_loop(outer)


class LagMeter:
    """A timer that fires late shows how long bytes could have waited unread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._lags_s = array("d")
        self._wall, self._cpu = time.perf_counter(), time.process_time()
        self._arm()

    def stop(self) -> ClientLoad:
        self._timer.cancel()
        if time.perf_counter() > self._due:  # a freeze at the very end
            self._note_lag()
        p50, p99, worst = np.percentile(np.maximum(self._lags_s or [0], 0) * 1e3, (50, 99, 100)).round(3).tolist()
        share = (time.process_time() - self._cpu) / (time.perf_counter() - self._wall)
        return ClientLoad(lag_p50_ms=p50, lag_p99_ms=p99, lag_max_ms=worst, cpu_share=round(share, 3))

    def _arm(self) -> None:
        self._due = time.perf_counter() + TICK_S
        self._timer = self._loop.call_later(TICK_S, self._tick)

    def _tick(self) -> None:
        self._note_lag()
        self._arm()

    def _note_lag(self) -> None:
        lag_s = time.perf_counter() - self._due
        # The ticks that a freeze swallowed count too, so that the percentiles are over time and not over ticks.
        self._lags_s.extend(lag_s - missed * TICK_S for missed in range(max(1, int(lag_s / TICK_S))))


def with_delays(load: ClientLoad, receiver: Receiver, exchanges: list[Exchange]) -> ClientLoad:
    """Adds what the kernel's stamps show: how late the client really was, and which events that made late."""
    delays = np.frombuffer(receiver.delays_ns, dtype=np.float32)
    if not len(delays) or receiver.unstamped > _MOST_UNSTAMPED * len(delays):
        return structs.replace(load, clock="client")
    events = merged = merged_first = 0
    for exchange in exchanges:
        exchange.parse()
        events += len(times := exchange.reply.times_ns)
        if exchange.merged and len(times) > 1:
            # A server may also send several events in one segment, which is none of the client's doing.
            merged += min(exchange.merged, len(times) - len(set(times)))
            merged_first += times[0] == times[1]
    p50, p99, worst = (round(float(ns) / 1e6, 3) for ns in np.percentile(delays, (50, 99, 100)))
    return structs.replace(
        load,
        clock="kernel",
        read_delay_p50_ms=p50,
        read_delay_p99_ms=p99,
        read_delay_max_ms=worst,
        end_delay_mean_ms=round(fmean(exchange.end_delay_ns for exchange in exchanges) / 1e6, 3),
        merged_segments=sum(exchange.merged for exchange in exchanges),
        merged_share=round(merged / max(events, 1), 5),
        merged_first_share=round(merged_first / len(exchanges), 5),
    )
