"""How busy the client's core was, over a stretch of time that is known only afterwards."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bench.server import CORES

_LOOK_EVERY_S = 0.1


def idle_s() -> list[float]:
    """Of the server's core and of the client's, since the machine started."""
    rows = {line.split()[0]: line.split()[1:] for line in Path("/proc/stat").read_text().splitlines()}
    return [(int(rows[f"cpu{core}"][3]) + int(rows[f"cpu{core}"][4])) / os.sysconf("SC_CLK_TCK") for core in CORES]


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
