"""How a round went over time, in equal slices."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from benchproof.record.types import Request, Round

MOST_SLICES = 60
Track = list[float | None]  # a value for each slice; None where there is none


class Course(Struct, frozen=True, kw_only=True):
    seconds: float
    tok_s: Track
    ttft_ms: Track  # the longest of the valid requests that started in the slice
    open_requests: Track  # the mean
    failures: Track  # by when they ended
    queue_depth: Track
    power_w: Track
    cold_until_s: float | None


def course(round_: Round, cold_requests: int = 0) -> Course | None:
    """None if its records don't tell when each request ran."""
    timed = [request for request in round_.requests if request.start_us is not None]
    if not timed or not (span := max(map(_end, timed))):
        return None
    valid = [request for request in timed if request.is_valid and request.ttft_us is not None]
    edges = np.linspace(0, span, MOST_SLICES + 1)
    width = span / MOST_SLICES
    begun, ended = (np.array(times, dtype=np.float64) for times in ([r.start_us for r in timed], [*map(_end, timed)]))
    open_us = [np.clip(np.minimum(ended, edge) - begun, 0, None).sum() for edge in edges]
    failed = [(_end(request), 1.0) for request in timed if request.failure]
    cold = sorted(valid, key=lambda request: request.start_us or 0)[:cold_requests]
    counted = all(request.output_tokens is not None for request in valid)
    return Course(
        seconds=span / 1e6,
        tok_s=(np.diff(sum((_tokens_by(r, edges) for r in valid), 0 * edges)) / width * 1e6).tolist()
        if counted
        else [],
        ttft_ms=[
            max(own, default=None) for own in _sliced([(r.start_us or 0, (r.ttft_us or 0) / 1e3) for r in valid], span)
        ],
        open_requests=(np.diff(open_us) / width).tolist(),
        failures=[sum(own) or None for own in _sliced(failed, span)],
        queue_depth=_means(round_.samples.get("queue_depth", []), span),
        power_w=_means(round_.samples.get("power_w", []), span),
        cold_until_s=max((_end(request) / 1e6 for request in cold), default=None),
    )


def _end(request: Request) -> int:
    return max(request.end_us or 0, (request.start_us or 0) + (request.e2e_us or 0))


def _tokens_by(request: Request, edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Its tokens are shared equally among its events. Where those were not kept, they come at an even pace."""
    first, tokens = (request.start_us or 0) + (request.ttft_us or 0), request.output_tokens or 0
    if request.gaps_us:
        events = first + np.cumsum([0, *request.gaps_us])
        return np.searchsorted(events, edges, side="right") / len(events) * tokens
    last = max(first, (request.start_us or 0) + (request.e2e_us or 0))
    return np.asarray(np.interp(edges, (first - 1, last), (0, tokens)))


def _sliced(readings: list[tuple[int, float]], span: int) -> list[list[float]]:
    slices: list[list[float]] = [[] for _ in range(MOST_SLICES)]
    for time, value in readings:
        if 0 <= time <= span:
            slices[min(MOST_SLICES - 1, time * MOST_SLICES // span)].append(value)
    return slices


def _means(readings: list[tuple[int, float]], span: int) -> Track:
    return [sum(own) / len(own) if own else None for own in _sliced(readings, span)]
