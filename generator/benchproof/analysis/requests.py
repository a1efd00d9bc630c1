"""The metrics of a round, computed from its requests. What can't be computed is left out."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from benchproof.metrics.speed import PERCENTILES
from benchproof.record.types import Request, Round, Settings

Samples = NDArray[np.float64]


def request_metrics(round_: Round, workload: Settings, duration_s: float | None) -> dict[str, float]:
    """`duration_s` is an imported source's own; without one it comes from the requests."""
    requests = round_.requests
    valid = [request for request in requests if request.failure is None]
    duration_s = duration_s or _duration_s(requests)
    inputs, outputs = _total(r.prompt_tokens for r in valid), _total(r.output_tokens for r in valid)
    cached = _total(r.cached_tokens for r in valid)
    prefill = [r.prompt_tokens / r.ttft_us * 1e6 for r in valid if r.prompt_tokens and r.ttft_us]
    values = {
        "requests": len(requests),
        "completed": len(valid),
        "failed": len(requests) - len(valid),
        "short": sum(map(_is_short, valid)),
        "duration_s": duration_s,
        "input_tokens": inputs,
        "output_tokens": outputs,
        "output_tok_s": ratio(outputs, duration_s),
        "total_tok_s": ratio(_total((inputs, outputs)), duration_s),
        "req_s": ratio(len(valid), duration_s),
        "prefill_tok_s": float(np.median(prefill)) if prefill else None,
        "prefix_hit_rate": ratio(cached, inputs),
    }
    for family, samples in latency_samples(valid).items():
        values |= _distribution(family, samples)
    return {name: value for name, value in values.items() if value is not None}


def latency_samples(valid: Sequence[Request]) -> dict[str, Samples]:
    """Each latency's values, in milliseconds."""
    microseconds: dict[str, Iterable[float | None]] = {
        "ttft": (request.ttft_us for request in valid),
        "tpot": map(tpot_us, valid),
        "itl": chain.from_iterable(request.gaps_us for request in valid),
        "e2e": (request.e2e_us for request in valid),
    }
    return {
        family: np.fromiter((value for value in values if value is not None), np.float64) / 1e3
        for family, values in microseconds.items()
    }


def tpot_us(request: Request) -> float | None:
    if request.ttft_us is None or request.e2e_us is None or (request.output_tokens or 0) < 2:
        return None
    if request.events is not None and request.events < 2:
        return None
    return (request.e2e_us - request.ttft_us) / ((request.output_tokens or 0) - 1)


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


def _distribution(family: str, samples: Samples) -> dict[str, float]:
    if not len(samples):
        return {}
    percentiles = zip(PERCENTILES, np.percentile(samples, PERCENTILES).tolist(), strict=True)
    return {f"{family}_mean_ms": float(samples.mean())} | {f"{family}_p{p}_ms": v for p, v in percentiles}


def _duration_s(requests: Sequence[Request]) -> float | None:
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
