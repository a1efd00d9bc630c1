"""What a round's requests give under each kind of load."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchproof.analysis.reduce.requests import (
    Figures,
    counts,
    distribution,
    goodput,
    ratio,
    reasoning,
    span_s,
    whole_requests,
)
from benchproof.metrics import OF_TOKENS
from benchproof.metrics.latency import streamed_tokens
from benchproof.record.types import LoadName, Request, Round, Settings
from benchproof.spec.workload import WITHOUT_TOKENS


def has_tokens(workload: Settings) -> bool:
    return workload.get("api") not in WITHOUT_TOKENS


def load_kind(round_: Round, workload: Settings, imported: bool) -> LoadName:
    """As the round has stored it. For one that hasn't, it follows from the round and its workload.

    Streams with a `duration_s` are sustained decode only in benchproof's own runs. To another tool it is a time limit.
    """
    if round_.load_kind:
        return round_.load_kind
    has_streams = round_.cell.concurrency is not None
    reported = not round_.requests and any(figure.metric == "sustained_tok_s" for figure in round_.figures)
    if round_.window_us or reported or (has_streams and "duration_s" in workload and not imported):
        return "sustained"
    return "closed" if has_streams else "open"


def request_metrics(round_: Round, kind: LoadName, workload: Settings, duration_s: float | None) -> dict[str, float]:
    """`duration_s` is an imported source's own; without one it comes from the requests."""
    valid = [request for request in round_.requests if request.is_valid]
    duration_s = duration_s or span_s(round_.requests)
    values = counts(round_.requests, valid, duration_s) | REDUCTIONS[kind](round_, valid, workload, duration_s)
    if "cancel" in workload and values["cancelled"] is None:  # a cell's total needs a count from every round
        values["cancelled"] = 0
    return {name: value for name, value in values.items() if value is not None}


def _closed(round_: Round, valid: Sequence[Request], workload: Settings, duration_s: float | None) -> Figures:
    figures = whole_requests(valid, duration_s) | reasoning(valid)
    if not has_tokens(workload):
        figures = {name: value for name, value in figures.items() if name not in OF_TOKENS}
        figures["total_tok_s"] = ratio(counts(valid, valid, None)["input_tokens"], duration_s)
    return figures | goodput(round_.requests, workload.get("slo"), duration_s)


def _open(round_: Round, valid: Sequence[Request], workload: Settings, duration_s: float | None) -> Figures:
    return _closed(round_, valid, workload, duration_s) | _arrivals(round_.requests)


def _sustained(round_: Round, valid: Sequence[Request], workload: Settings, duration_s: float | None) -> Figures:
    """It gives no `output_tokens`, from which a throughput would follow. TPOT and ITL are the window's."""
    if (window_us := round_.window_us) is None:
        return {}
    streams = round_.cell.concurrency or 1
    parts = [part for request in valid if (part := _in_window(request, window_us))]
    tokens = [part.tokens for part in parts if part.tokens is not None]
    length_us = window_us[1] - window_us[0]
    return {
        "sustained_tok_s": ratio(sum(tokens) * 1e6, length_us) if len(tokens) == len(parts) else None,
        "decoding_share": ratio(sum(part.decoding_us for part in parts), streams * length_us),
        **distribution("ttft", np.array([r.ttft_us for r in valid if r.ttft_us is not None]) / 1e3),
        **distribution("tpot", np.array([part.tpot_us for part in parts if part.tpot_us]) / 1e3),
        **distribution("itl", np.concatenate([[], *(part.gaps_us for part in parts)]) / 1e3),
    }


REDUCTIONS: dict[LoadName, Callable[[Round, Sequence[Request], Settings, float | None], Figures]] = {
    "closed": _closed,
    "open": _open,
    "sustained": _sustained,
}


def _arrivals(requests: Sequence[Request]) -> Figures:
    """How well an open loop kept to its schedule."""
    scheduled = [request for request in requests if request.start_us is not None and request.delay_us is not None]
    if not scheduled:
        return {}
    starts, delays, waits = np.array([(r.start_us, r.delay_us, r.wait_us or 0) for r in scheduled], dtype=np.float64).T
    figures = {
        "sent_req_s": ratio((len(starts) - 1) * 1e6, float(np.ptp(starts + delays))),
        "send_delay_p99_ms": float(np.percentile(delays - waits, 99)) / 1e3,
    }
    if scheduled[0].wait_us is not None:
        figures["cap_wait_mean_ms"] = float(waits.mean()) / 1e3
        figures["cap_wait_p99_ms"] = float(np.percentile(waits, 99)) / 1e3
    return figures


@dataclass(frozen=True)
class _InWindow:
    """The part of one request that lies inside the window."""

    tokens: float | None  # None if nobody counted the request's tokens
    decoding_us: float
    tpot_us: float | None
    gaps_us: NDArray[np.float64]


def _in_window(request: Request, window_us: tuple[int, int]) -> _InWindow | None:
    """An event's tokens are spread over the gap before it, so the count doesn't jump with where an edge falls."""
    if request.start_us is None or request.ttft_us is None or len(request.chars) != len(request.gaps_us) + 1:
        return None
    times = request.start_us + request.ttft_us + np.cumsum([0, *request.gaps_us], dtype=np.float64)
    times, (opens, closes) = times[request.summary_events :], window_us
    if not len(times) or times[-1] <= opens or times[0] > closes:
        return None
    first, last = max(opens, float(times[0])), min(closes, float(times[-1]))
    gaps = np.diff(times)[(times[1:] > opens) & (times[1:] <= closes)]
    if (totals := _running_tokens(request)) is None:
        return _InWindow(None, last - first, None, gaps)
    before, after = np.interp(window_us, times, totals, left=0).tolist()
    decoded = after - max(before, float(totals[0]))
    tpot = (last - first) / decoded if decoded > 0 and last > first else None
    return _InWindow(after - before, last - first, tpot, gaps)


def _running_tokens(request: Request) -> NDArray[np.float64] | None:
    """The tokens up to each event: the server's own counts, else its total shared out by text length."""
    if request.event_tokens:
        return np.cumsum(request.event_tokens, dtype=np.float64)
    if request.output_tokens is None:
        return None
    weights = np.array(request.chars[request.summary_events :], dtype=np.float64)
    blank, tokens = weights == 0, streamed_tokens(request)
    # A blank event is one token.
    weights = np.where(blank, 1, weights * ((tokens - blank.sum()) / max(1, weights.sum())))
    return np.cumsum(weights) + request.unseen_tokens
