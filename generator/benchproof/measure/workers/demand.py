"""How many workers a load needs, from what it will ask for and how fast its warm-up was answered."""

import math
from collections.abc import Sequence
from statistics import fmean, median

import numpy as np

from benchproof.measure.loads.load import Load
from benchproof.record.types import Request

# A core reads about 100,000 events a second (`make bench`). The rest is room for bursts, for a slower core, and for a
# variant that is faster than the one that warmed up first.
EVENTS_A_SECOND = 40_000
FEWEST_STREAMS = 64  # for each worker: one process reads fewer in well under a millisecond, however fast they are
_EVENTS_IN_A_REQUEST = 10  # to send a request and to end it cost as much as reading so many events
_TLS_COST = 1.5
_USUAL_TTFT_S, _USUAL_GAP_S = 0.05, 0.02  # these stand in for what no warm-up has shown
_SHORTEST_REPLY_S = 0.001


def workers_needed(load: Load, warmed: Sequence[Request]) -> int:
    """Replies are taken to run to their limits, with an event for each token. So it errs towards more."""
    tokens = fmean(job.max_tokens for job in load.jobs)
    cost = (tokens + _EVENTS_IN_A_REQUEST) * (_TLS_COST if any(endpoint.tls for endpoint in load.endpoints) else 1)
    reply_s = _reply_s(warmed, tokens)
    rate = load.streams / reply_s
    if len(load.arrivals_s):
        turns = load.requests / len(load.jobs)
        rate = min(rate, turns * _peak_rate(load.arrivals_s, max(1, reply_s)))
    # A worker takes about a second to start, so it must have a second's work.
    most = min(load.streams // FEWEST_STREAMS, math.floor(load.requests * cost / EVENTS_A_SECOND))
    return max(1, min(math.ceil(rate * cost / EVENTS_A_SECOND), most))


def _reply_s(warmed: Sequence[Request], tokens: float) -> float:
    """The time that a reply of so many tokens would take, at the warm-up's pace."""
    ttfts_s, gaps_s = [], []
    for request in warmed:
        if request.failure is None and request.e2e_us is not None:
            first_us = request.e2e_us if request.ttft_us is None else request.ttft_us
            ttfts_s.append(first_us / 1e6)
            if request.events and request.events > 1:
                gaps_s.append((request.e2e_us - first_us) / (request.events - 1) / 1e6)
    ttft_s, gap_s = median(ttfts_s or [_USUAL_TTFT_S]), median(gaps_s or [_USUAL_GAP_S])
    return max(_SHORTEST_REPLY_S, ttft_s + gap_s * max(0, tokens - 1))


def _peak_rate(arrivals_s: Sequence[float], window_s: float) -> float:
    """Arrivals a second, in the busiest stretch of that length."""
    times_s = np.sort(arrivals_s)
    within = np.searchsorted(times_s, times_s + window_s) - np.arange(len(times_s))
    return int(within.max()) / window_s
