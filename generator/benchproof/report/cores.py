"""Shares slow, independent pieces of a build among the machine's cores, in processes that are forked."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_PROCESSES = 8
_processes = ContextVar("processes", default=1)
_work = ContextVar[Callable[[int], Any]]("work")  # a forked process finds it here, so only the results are copied


@contextmanager
def using_all_cores() -> Iterator[None]:
    """For a command that has started no thread, and so can be forked. That is safe only on Linux."""
    token = _processes.set(min(len(os.sched_getaffinity(0)), MOST_PROCESSES) if sys.platform == "linux" else 1)
    try:
        yield
    finally:
        _processes.reset(token)


def on_all_cores(function: Callable[[T], R], items: Sequence[T], least: int = 2) -> list[R]:
    """As `map`, and just that outside `using_all_cores`. A process is worth starting for `least` items."""
    count = min(_processes.get(), len(items) // least)
    if count < 2:
        return [*map(function, items)]
    token = _work.set(lambda index: function(items[index]))
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), initializer=_start)
    try:
        return [*pool.map(_do, range(len(items)), chunksize=max(1, len(items) // (32 * count)))]
    finally:
        pool.shutdown(cancel_futures=True)
        _work.reset(token)


def _start() -> None:
    _processes.set(1)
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
    return _work.get()(index)
