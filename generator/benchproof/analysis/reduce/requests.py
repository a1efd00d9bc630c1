"""The formulas of the metrics that come from whole requests. What can't be computed is None."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from benchproof.metrics.latency import count_within, is_unanswered, patient, share_within, token_gaps_us, tpot_us
from benchproof.metrics.speed import PERCENTILES
from benchproof.record.types import Request, Settings

Samples = NDArray[np.float64]
Figures = dict[str, float | None]


def counts(requests: Sequence[Request], valid: Sequence[Request], duration_s: float | None) -> Figures:
    """What every kind of load has."""
    inputs = _total(r.prompt_tokens for r in valid)
    cancelled = sum(request.cancelled for request in requests)
    return {
        "requests": len(requests) - cancelled,
        "completed": len(valid),
        "failed": len(requests) - cancelled - len(valid),
        "cancelled": cancelled if any_chosen_to_cancel(requests) else None,
        "short": sum(map(_is_short, valid)),
        "duration_s": duration_s,
        "input_tokens": inputs,
        "prefix_hit_rate": ratio(_total(r.cached_tokens for r in valid), inputs),
    }


def any_chosen_to_cancel(requests: Sequence[Request]) -> bool:
    return any(request.cancel_after_us is not None for request in requests)


def reasoning(valid: Sequence[Request]) -> Figures:
    """Older runs and imports don't tell where an answer began."""
    if not any(request.answer_us is not None or request.reasoning_events for request in valid):
        return {}
    tokens = sum(r.reasoning_tokens or (r.output_tokens or 0) * r.reasoning_events / (r.events or 1) for r in valid)
    return {
        "unanswered": sum(map(is_unanswered, valid)),
        "reasoning_share": ratio(tokens, _total(request.output_tokens for request in valid)),
    }


def whole_requests(valid: Sequence[Request], duration_s: float | None) -> Figures:
    inputs = _total(r.prompt_tokens for r in valid)
    outputs = _total(r.output_tokens for r in valid)
    timed = patient(valid)
    prefill = [r.prompt_tokens / r.ttft_us * 1e6 for r in timed if r.prompt_tokens and r.ttft_us]
    values: Figures = {
        "output_tokens": outputs,
        "output_tok_s": ratio(outputs, duration_s),
        "total_tok_s": ratio(_total((inputs, outputs)), duration_s),
        "req_s": ratio(len(valid), duration_s),
        "prefill_tok_s": float(np.median(prefill)) if prefill else None,
        "server_queue_ms": ratio(_total(r.server_queue_us for r in timed), 1e3 * len(timed)),
        "server_prefill_ms": ratio(_total(r.server_prefill_us for r in timed), 1e3 * len(timed)),
        "server_decode_ms": ratio(_total(r.server_decode_us for r in timed), 1e3 * len(timed)),
    }
    for family, samples in latency_samples(valid).items():
        values |= distribution(family, samples)
    return values


def goodput(requests: Sequence[Request], slo: Settings | None, duration_s: float | None) -> Figures:
    if not slo:
        return {}
    return {
        "goodput_req_s": ratio(count_within(requests, slo), duration_s),
        "slo_attainment": share_within(requests, slo),
    }


def latency_samples(valid: Sequence[Request]) -> dict[str, Samples]:
    """Each latency's values, in milliseconds."""
    timed = patient(valid)
    microseconds: dict[str, Iterable[float]] = {
        "ttft": _known(request.ttft_us for request in timed),
        "first_answer": _known(request.answer_us for request in timed),
        "tpot": _known(map(tpot_us, timed)),
        "itl": chain.from_iterable(map(token_gaps_us, timed)),
        "e2e": _known(request.e2e_us for request in timed),
    }
    return {family: np.fromiter(values, np.float64) / 1e3 for family, values in microseconds.items()}


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


def distribution(family: str, samples: Samples) -> dict[str, float]:
    if not len(samples):
        return {}
    named = {f"{family}_p{p}_ms": value for p, value in percentiles(samples, PERCENTILES).items()}
    return {f"{family}_mean_ms": float(samples.mean())} | named


def percentiles(samples: Samples, percents: Iterable[float]) -> dict[float, float]:
    """As `numpy.percentile` to the last bit, in a tenth of its time on a short round."""
    ordered = np.sort(samples)
    return {percent: _percentile(ordered, percent) for percent in percents}


def _percentile(ordered: Samples, percent: float) -> float:
    place = (len(ordered) - 1) * (percent / 100)
    low, high, share = ordered.item(int(place)), ordered.item(min(int(place) + 1, len(ordered) - 1)), place % 1
    return float(low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share))


def span_s(requests: Sequence[Request]) -> float | None:
    starts = [request.start_us for request in requests if request.start_us is not None]
    ends = [request.end_us for request in requests if request.end_us is not None]
    return (max(ends) - min(starts)) / 1e6 if len(starts) == len(ends) == len(requests) else None


def _total(counts: Iterable[int | None]) -> int | None:
    """A sum that is unknown if any of its parts is."""
    total = 0
    for count in counts:
        if count is None:
            return None
        total += count
    return total


def _is_short(request: Request) -> bool:
    return request.output_tokens is not None and request.output_tokens < (request.forced_tokens or 0)
