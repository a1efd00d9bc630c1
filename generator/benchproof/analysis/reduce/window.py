"""Sustained decode: what a round's streams produced inside its window."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchproof.record.types import Request


@dataclass(frozen=True)
class Part:
    """The part of one request that lies inside the window."""

    tokens: float | None  # None if nobody counted the request's tokens
    decoding_us: float
    tpot_us: float | None
    gaps_us: NDArray[np.float64]


def part_inside(request: Request, window_us: tuple[int, int]) -> Part | None:
    """An event's tokens are spread over the gap before it, so the count doesn't jump with where an edge falls."""
    if request.start_us is None or request.ttft_us is None or len(request.chars) != len(request.gaps_us) + 1:
        return None
    times = request.start_us + request.ttft_us + np.cumsum([0, *request.gaps_us], dtype=np.float64)
    opens, closes = window_us
    if times[-1] <= opens or times[0] > closes:
        return None
    first, last = max(opens, float(times[0])), min(closes, float(times[-1]))
    gaps = np.diff(times)[(times[1:] > opens) & (times[1:] <= closes)]
    if (totals := _running_tokens(request)) is None:
        return Part(None, last - first, None, gaps)
    before, after = np.interp(window_us, times, totals, left=0).tolist()
    decoded = after - max(before, float(totals[0]))
    tpot = (last - first) / decoded if decoded > 0 and last > first else None
    return Part(after - before, last - first, tpot, gaps)


def _running_tokens(request: Request) -> NDArray[np.float64] | None:
    """The tokens up to each event: the server's own counts, else its total shared out by text length."""
    if request.event_tokens:
        return np.cumsum(request.event_tokens, dtype=np.float64)
    if request.output_tokens is None:
        return None
    chars = np.cumsum(request.chars, dtype=np.float64)
    return chars * (request.output_tokens / float(chars[-1]))
