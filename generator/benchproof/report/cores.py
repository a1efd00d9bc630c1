"""Shares slow, independent pieces of a build among the machine's cores."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_PROCESSES = 8
_work: list[Callable[[int], Any]] = []  # a forked process finds it here, so only the results are copied


def on_all_cores(function: Callable[[T], R], items: Sequence[T], least: int = 2) -> list[R]:
    """As `map`. A process is worth starting for `least` items. It is forked, which is safe only on Linux, and only
    with no other thread."""
    can_fork = sys.platform == "linux" and threading.active_count() == 1 and not _work
    count = min(len(os.sched_getaffinity(0)), MOST_PROCESSES, len(items) // least) if can_fork else 1
    if count < 2:
        return [*map(function, items)]
    _work.append(lambda index: function(items[index]))
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), initializer=_start)
    try:
        return [*pool.map(_do, range(len(items)), chunksize=max(1, len(items) // (32 * count)))]
    finally:
        pool.shutdown(cancel_futures=True)
        _work.clear()


def _start() -> None:
    gc.freeze()  # or the collector would go through all that was inherited, and so copy it
    gc.set_threshold(100_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to report
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """One that outlived a killed build would go on holding its lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(index: int) -> Any:
    return _work[0](index)
