"""Reads a trace in Mooncake's format: for each request a time, two lengths, and the ids of its prompt's blocks."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchproof.errors import InputError
from benchproof.measure.prompts.arrivals import at_rate
from benchproof.measure.prompts.entries import as_number, read_entries
from benchproof.record.types import Cell, Source
from benchproof.spec.workload import Workload

BLOCK_TOKENS = 512
MAX_TOKENS = 10_000_000
MAX_SPAN_S = 86_400
_UNIX_TIMES_S = (1e9, 4.1e9)  # from 2001 to 2099
# Each unit in which a log may give Unix time, with how many of it make a second, and what turns it into milliseconds.
_OTHER_UNITS = (
    ("seconds", 1, "Multiply it by 1,000"),
    ("microseconds", 1e6, "Divide it by 1,000"),
    ("nanoseconds", 1e9, "Divide it by 1,000,000"),
)


@dataclass(frozen=True, slots=True)
class TracedRequest:
    time_s: float
    input_tokens: int
    output_tokens: int
    blocks: tuple[int, ...]  # prompts that start with the same ids start with the same text


@dataclass(frozen=True)
class Trace:
    requests: list[TracedRequest]  # in order of time
    source: Source

    def replay(self, workload: Workload, cell: Cell) -> tuple[list[TracedRequest], list[float]]:
        """The requests of a round, and when they arrive."""
        requests = self.requests[: workload.requests_given(cell)]
        times = np.array([request.time_s - requests[0].time_s for request in requests])
        if cell.rate:
            if not times[-1]:
                raise InputError(f"{self.source.name}: these requests all have one time, so they can't take a `rate`.")
            return requests, at_rate(times, cell.rate)
        self._require_milliseconds()
        times = times[times <= (workload.duration_s or math.inf)]
        if times[-1] > MAX_SPAN_S:
            raise InputError(
                f"{self.source.name}: it lasts over a day. Is `timestamp` in ms? Set `rate` or `requests`."
            )
        return requests[: len(times)], times.tolist()

    def _require_milliseconds(self) -> None:
        """The size of a Unix time shows its unit. A trace that is scaled to a `rate` may have any unit."""
        first_timestamp = self.requests[0].time_s * 1e3
        for unit, per_second, remedy in _OTHER_UNITS:
            if _UNIX_TIMES_S[0] <= first_timestamp / per_second < _UNIX_TIMES_S[1]:
                raise InputError(
                    f"{self.source.name}: `timestamp` is Unix time in {unit}, but a trace is read in milliseconds, so "
                    f"it would be sent at the wrong pace. {remedy}, or set `rate`. If it is in milliseconds already, "
                    "subtract the first request's time."
                )


def load_trace(root: Path, name: str) -> Trace:
    requests, source = read_entries(root, name, "requests", _traced)
    return Trace(sorted(requests, key=lambda request: request.time_s), source)


def _traced(fields: dict[str, Any]) -> TracedRequest:
    time_ms, blocks = as_number(fields.get("timestamp")), fields.get("hash_ids") or []
    if isinstance(time_ms, bool) or not isinstance(time_ms, int | float) or not 0 <= time_ms < 1e19:
        raise ValueError("`timestamp` must be a number of milliseconds")
    if not isinstance(blocks, list) or any(type(as_number(block)) is not int for block in blocks):
        raise ValueError("`hash_ids` must be a list of whole numbers")
    lengths = _length(fields, "input_length"), _length(fields, "output_length")
    return TracedRequest(time_ms / 1e3, *lengths, tuple(map(as_number, blocks)))


def _length(fields: dict[str, Any], key: str) -> int:
    length = as_number(fields.get(key))
    if type(length) is not int or not 1 <= length <= MAX_TOKENS:
        raise ValueError(f"`{key}` must be a whole number of tokens, from 1 to {MAX_TOKENS:,}")
    return length
