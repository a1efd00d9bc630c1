"""Shows how far a run is, and the time left.

A thread writes one plain line a second, so a slow terminal can't hold up the load client.
"""

import shutil
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from statistics import fmean
from typing import Any, TextIO

_LOG_EVERY_S = 30


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02} min"


class Estimate:
    """The time left in a list of tasks. A task takes as long as others with its key did, else as long as
    expected; one whose key is new is scaled by its weight from the rest."""

    def __init__(self, expected: Mapping[Any, float]) -> None:
        self.total = 0
        self._known = expected
        self._weights: dict[Hashable, float] = {}
        self._expected: dict[Hashable, float] = {}
        self._left: dict[Hashable, int] = defaultdict(int)
        self._took: dict[Hashable, list[float]] = defaultdict(list)

    def add(self, tasks: list[tuple[Hashable, float]]) -> None:
        """Each task is a key and a weight."""
        self.total += len(tasks)
        self._weights |= dict(tasks)
        self._expected = {key: self._known[key] for key in self._weights if key in self._known}
        for key, _ in tasks:
            self._left[key] += 1

    def finish(self, key: Hashable, seconds: float | None) -> None:
        """`seconds` is None for a task that was skipped."""
        self._left[key] -= 1
        if seconds is not None:
            self._took[key].append(seconds)

    def prolong(self, key: Hashable, seconds: float) -> None:
        """Adds to the time of the last such task that was finished."""
        self._took[key][-1] += seconds

    def repeat(self, key: Hashable) -> None:
        self._left[key] += 1

    def seconds(self, keys: Iterable[Hashable]) -> float | None:
        """How long those tasks would take."""
        return self._total(Counter(keys), {})

    def seconds_left(self, running: tuple[Hashable, float] | None = None) -> float | None:
        """`running` is the task in progress, and how long it seems that it will take in all."""
        return self._total(dict(self._left), dict([running] if running else []))

    def _total(self, counts: Mapping[Hashable, int], seeming: dict[Hashable, float]) -> float | None:
        typical = seeming | self._expected | {key: fmean(took) for key, took in list(self._took.items())}
        if not typical:
            return None if any(counts.values()) else 0
        pace = sum(typical.values()) / sum(self._weights[key] for key in typical)
        return sum(count * typical.get(key, pace * self._weights[key]) for key, count in counts.items())


class Progress:
    """Use it as a context manager. On a terminal the line is redrawn; in a log it is repeated now and then."""

    def __init__(self, out: TextIO, steps: Estimate, launches: Estimate) -> None:
        self.steps = steps
        self.launches = launches
        self.done = 0
        self._out = out
        self._live = out.isatty()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._redraw, daemon=True)
        self.begin("starting")

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()
        self._write("", "")

    def begin(self, label: str, key: Hashable = None) -> None:
        """A new activity. `key` is its key among the steps, if it is one."""
        self._activity = (label, key, time.monotonic())
        self.share: Callable[[], float] = lambda: 0

    def elapsed_s(self) -> float:
        return time.monotonic() - self._activity[2]

    def say(self, message: str) -> None:
        self._write(message, "\n")

    def time_left(self) -> str:
        key, share, elapsed = self._activity[1], self.share(), self.elapsed_s()
        steps = self.steps.seconds_left((key, elapsed / share) if key is not None and share else None)
        if steps is None:
            return "time left not yet known"
        return f"about {duration(max(0, steps + (self.launches.seconds_left() or 0) - elapsed))} left"

    def _redraw(self) -> None:
        while not self._closed.wait(1 if self._live else _LOG_EVERY_S):
            share = f" {self.share():.0%}" if self.share() else ""
            steps = f"[{self.done}/{self.steps.total}, {self.time_left()}]" if self.steps.total else ""
            line = f"{steps}{share} {self._activity[0]}".lstrip()
            if self._live:
                self._write(line[: shutil.get_terminal_size().columns - 1], "")
            else:
                self.say(line)

    def _write(self, text: str, end: str) -> None:
        with self._lock, suppress(OSError):  # a closed terminal must not end the run
            self._out.write(("\r\x1b[K" if self._live else "") + text + end)
            self._out.flush()
