"""The metrics of a round, computed from its requests. What can't be computed is left out."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from benchproof.analysis.reduce.window import part_inside
from benchproof.metrics.latency import count_within, tpot_us
from benchproof.metrics.speed import PERCENTILES
from benchproof.record.types import Request, Round, Settings

Samples = NDArray[np.float64]
Found = dict[str, float | None]


def request_metrics(round_: Round, workload: Settings, duration_s: float | None) -> dict[str, float]:
    """`duration_s` is an imported source's own; without one it comes from the requests."""
    requests = round_.requests
    valid = [request for request in requests if request.failure is None]
    duration_s = duration_s or _duration_s(requests)
    inputs = _total(r.prompt_tokens for r in valid)
    values: Found = {
        "requests": len(requests),
        "completed": len(valid),
        "failed": len(requests) - len(valid),
        "short": sum(map(_is_short, valid)),
        "duration_s": duration_s,
        "input_tokens": inputs,
        "prefix_hit_rate": ratio(_total(r.cached_tokens for r in valid), inputs),
    }
    if round_.window_us:
        values |= _sustained(valid, round_.window_us, round_.cell.concurrency or 1)
    elif "duration_s" not in workload or round_.cell.concurrency is None:
        values |= _whole_requests(valid, inputs, duration_s) | _arrivals(requests)
        values |= _goodput(requests, workload.get("slo"), duration_s)
    return {name: value for name, value in values.items() if value is not None}


def _whole_requests(valid: Sequence[Request], inputs: int | None, duration_s: float | None) -> Found:
    outputs = _total(r.output_tokens for r in valid)
    prefill = [r.prompt_tokens / r.ttft_us * 1e6 for r in valid if r.prompt_tokens and r.ttft_us]
    values: Found = {
        "output_tokens": outputs,
        "output_tok_s": ratio(outputs, duration_s),
        "total_tok_s": ratio(_total((inputs, outputs)), duration_s),
        "req_s": ratio(len(valid), duration_s),
        "prefill_tok_s": float(np.median(prefill)) if prefill else None,
    }
    for family, samples in latency_samples(valid).items():
        values |= _distribution(family, samples)
    return values


def _sustained(valid: Sequence[Request], window_us: tuple[int, int], streams: int) -> Found:
    """It gives no `output_tokens`, from which a throughput would follow. TPOT and ITL are the window's."""
    parts = [part for request in valid if (part := part_inside(request, window_us))]
    tokens = [part.tokens for part in parts if part.tokens is not None]
    length_us = window_us[1] - window_us[0]
    return {
        "sustained_tok_s": ratio(sum(tokens) * 1e6, length_us) if len(tokens) == len(parts) else None,
        "decoding_share": ratio(sum(part.decoding_us for part in parts), streams * length_us),
        **_distribution("ttft", np.array([r.ttft_us for r in valid if r.ttft_us is not None]) / 1e3),
        **_distribution("tpot", np.array([part.tpot_us for part in parts if part.tpot_us]) / 1e3),
        **_distribution("itl", np.concatenate([[], *(part.gaps_us for part in parts)]) / 1e3),
    }


def _arrivals(requests: Sequence[Request]) -> Found:
    """How well an open loop kept to its schedule."""
    scheduled = [(r.start_us, r.delay_us) for r in requests if r.start_us is not None and r.delay_us is not None]
    if not scheduled:
        return {}
    writes = [start + delay for start, delay in scheduled]
    return {
        "sent_req_s": ratio((len(writes) - 1) * 1e6, max(writes) - min(writes)),
        "send_delay_p99_ms": float(np.percentile([delay for _, delay in scheduled], 99)) / 1e3,
    }


def _goodput(requests: Sequence[Request], slo: Settings | None, duration_s: float | None) -> Found:
    met = count_within(requests, slo) if slo else None
    return {"goodput_req_s": ratio(met, duration_s), "slo_attainment": ratio(met, len(requests))}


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
