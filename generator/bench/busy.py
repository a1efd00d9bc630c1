"""How busy the client's core was, over a stretch of time that is known only afterwards."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil

from bench.server import CORES

_LOOK_EVERY_S = 0.1


def idle_s() -> list[float]:
    """Of the server's core and of the client's, since the machine started."""
    times = psutil.cpu_times(percpu=True)
    return [times[core].idle + times[core].iowait for core in CORES]


class Looks:
    def __init__(self) -> None:
        self._rows: list[tuple[float, float]] = []

    def add(self) -> None:
        self._rows.append((time.monotonic(), idle_s()[1]))

    def busy_share(self, start_s: float, end_s: float) -> float:
        """The times are on the monotonic clock, as the server's log has them."""
        rows = np.array(self._rows)
        before, after = np.interp([start_s, end_s], rows[:, 0], rows[:, 1])
        return float(1 - (after - before) / (end_s - start_s))


@contextmanager
def watching_the_client() -> Iterator[Looks]:
    looks, done = Looks(), threading.Event()

    def keep_looking() -> None:
        while not done.wait(_LOOK_EVERY_S):
            looks.add()

    (thread := threading.Thread(target=keep_looking)).start()
    try:
        yield looks
    finally:
        done.set()
        thread.join()
