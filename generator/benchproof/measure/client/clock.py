"""Runs a load on a quiet event loop, and records how well the loop kept up."""

import asyncio
import gc
import time
from array import array
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import numpy as np
import uvloop

from benchproof.record.types import ClientLoad

T = TypeVar("T")

TICK_S = 0.01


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
    """A timer that fires late shows by how much a read could have been stamped late."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._lags_s = array("d")
        self._wall, self._cpu = time.perf_counter(), time.process_time()
        self._arm()

    def stop(self) -> ClientLoad | None:
        self._timer.cancel()
        if time.perf_counter() > self._due:  # a freeze at the very end
            self._note_lag()
        if not self._lags_s:
            return None
        p50, p99, worst = np.percentile(np.maximum(self._lags_s, 0) * 1e3, (50, 99, 100)).round(3).tolist()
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
