"""How near a round came to the hardware's ceiling.

The bytes and FLOPs here are the least that any engine needs for the round's tokens, so a real server stays below the
peaks. Where something isn't known, the choice that needs less work is taken.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from benchproof.analysis.reduce.inside import Timeline, Times
from benchproof.analysis.reduce.values import Value, Values, weakest
from benchproof.metrics.latency import first_tokens
from benchproof.record.types import Launch, ModelShape, Roofline, Round, Settings

Counts = NDArray[np.float64] | float  # for each request, or for the mean request


class Utilisation(Struct, frozen=True, kw_only=True):
    """Shares of the devices' peaks. Each is None where the round doesn't tell."""

    mbu: float | None = None
    mfu: float | None = None
    prefill_mfu: float | None = None  # of prefill alone, while first tokens were awaited
    evenly_routed_mbu: float | None = None  # had a batch's tokens chosen their experts at random
    ceiling_tok_s: float | None = None  # the output throughput at the peaks, with the same batches


def weight_bytes(roofline: Roofline, batch: Counts = 1) -> Any:
    """What a step reads, if its batch is routed evenly. A batch of 1 gives the strict floor: all may choose alike."""
    shape = _shape(roofline)
    if not shape.experts:
        return roofline.weight_bytes
    touched = shape.experts * (1 - (1 - shape.experts_per_token / shape.experts) ** batch)
    return roofline.weight_bytes + touched * roofline.expert_bytes


def attended(shape: ModelShape, first: Counts, last: Counts) -> Any:
    """The keys that the tokens after position `first`, up to `last`, attend to, summed over the layers."""

    def pairs(tokens: Counts, window: float) -> Any:
        within = np.minimum(tokens, window)
        return within * (within + 1) / 2 + (tokens - within) * within

    windows = ((shape.layers - shape.windowed_layers, np.inf), (shape.windowed_layers, shape.window))
    return sum(layers * (pairs(last, window) - pairs(first, window)) for layers, window in windows)


def prefill_flops(shape: ModelShape, tokens: Counts, cached: Counts = 0) -> Any:
    return 2 * shape.active_parameters * (tokens - cached) + shape.pair_flops * attended(shape, cached, tokens)


def decode_flops(shape: ModelShape, context: Counts, tokens: Counts) -> Any:
    matrices = 2 * (shape.active_parameters + shape.head_parameters) * tokens
    return matrices + shape.pair_flops * attended(shape, context, context + tokens)


def kv_bytes(roofline: Roofline, context: Counts, tokens: Counts) -> Any:
    """What decoding so many tokens reads of one stream's cache."""
    shape = _shape(roofline)
    return attended(shape, context, context + tokens) * shape.kv_elements * roofline.kv_element_bytes


@dataclass(frozen=True, kw_only=True)
class _Work:
    """A round's requests, or its mean request with the time that falls to it."""

    prompt: Counts
    cached: Counts
    shared: Counts  # of the prompt: what other streams may have too, so that a step could read it once for all
    context: Counts  # when its timed tokens begin
    decoded: Counts
    batch: Counts  # the streams that one replica decoded with it, itself included
    busy_s: float | None
    decoding_s: float | None
    awaiting_s: float | None


def utilisation(
    round_: Round, line: Timeline | None, values: Values, launch: Launch | None, workload: Settings
) -> Utilisation | None:
    """None if the launch has no ceiling, or if the round doesn't tell how much work it did."""
    roofline = launch.roofline if launch else None
    if launch is None or roofline is None or roofline.why_none:
        return None
    figures = {name: value.value for name, value in values.items()}
    hit_rate = _hit_rate(round_, figures, launch)
    if line and not round_.window_us and all(request.prompt_tokens for request in line.requests):
        work: _Work | None = _from_requests(line, hit_rate, "prefix_hit_rate" in figures, roofline.replicas)
    else:
        work = _from_figures(round_, figures, workload, hit_rate, roofline.replicas)
    if work is None:
        return None
    rate = figures.get("sustained_tok_s") or figures.get("output_tok_s")
    return _shares(work, roofline, _tokens_per_step(figures, launch, roofline), rate)


def as_values(found: Utilisation, values: Values) -> Values:
    """They are as weak as the figures that they come from."""
    parts = ("output_tok_s", "sustained_tok_s", "tpot_mean_ms", "tpot_p50_ms")
    evidence = weakest(values[name].evidence for name in parts if name in values)
    return {name: Value(share, evidence) for name, share in (("mbu", found.mbu), ("mfu", found.mfu)) if share}


def _shares(work: _Work, roofline: Roofline, tokens_per_step: float | None, rate: float | None) -> Utilisation:
    shape = _shape(roofline)
    prefill = float(np.sum(prefill_flops(shape, work.prompt, work.cached)))
    flops = prefill + float(np.sum(decode_flops(shape, work.context, work.decoded)))
    peak_flops = (roofline.tflops or 0) * 1e12 * roofline.devices
    peak_bytes = (roofline.bandwidth_gb_s or 0) * 1e9 * roofline.devices
    read = evenly_read = 0.0
    if tokens_per_step and not roofline.why_no_mbu:
        whole, own = (kv_bytes(roofline, start, work.decoded) for start in (work.context, work.context - work.shared))
        cache = own + (whole - own) / work.batch
        read, evenly_read = (
            float(np.sum(weight_bytes(roofline, routed) * work.decoded / work.batch + cache)) / tokens_per_step
            for routed in (1, work.batch)
        )
    mfu = _share(flops, peak_flops, work.busy_s)
    # Prefill can hide its arithmetic behind the reads of decoding, so the two times don't add up.
    nearest = max(mfu or 0, _share(read, peak_bytes, work.busy_s) or 0)
    return Utilisation(
        mbu=_share(read, peak_bytes, work.decoding_s),
        mfu=mfu,
        prefill_mfu=_share(prefill, peak_flops, work.awaiting_s),
        evenly_routed_mbu=_share(evenly_read, peak_bytes, work.decoding_s) if shape.experts else None,
        ceiling_tok_s=rate / nearest if rate and nearest and read and peak_bytes else None,
    )


def _share(amount: float, peak: float, seconds: float | None) -> float | None:
    return amount / (peak * seconds) if amount > 0 and peak and seconds and seconds > 0 else None


def _hit_rate(round_: Round, figures: dict[str, float], launch: Launch) -> float:
    """Where the server doesn't count its hits, all that the prompts share is taken to be cached."""
    if "prefix_hit_rate" in figures:
        return min(1, figures["prefix_hit_rate"])
    return 0 if launch.settings.get("prefix_caching") is False else round_.shared_prompt_share or 0


def _tokens_per_step(figures: dict[str, float], launch: Launch, roofline: Roofline) -> float | None:
    """With speculation: as it was measured, or else as if every draft was accepted."""
    if length := figures.get("spec_accept_len"):
        return max(1, length)
    if not roofline.speculates and "spec_accept_rate" not in figures:
        return 1
    speculative = launch.settings.get("speculative")
    drafted = speculative.get("tokens") if isinstance(speculative, dict) else None
    return drafted + 1 if isinstance(drafted, int) and drafted > 0 else None


def _from_requests(line: Timeline, hit_rate: float, has_hit_count: bool, replicas: int) -> _Work:
    requests = line.requests
    prompt = np.array([request.prompt_tokens for request in requests], dtype=np.float64)
    is_later_turn = np.array([(request.turn or 1) > 1 for request in requests])
    cached = np.minimum(prompt, [request.cached_tokens or 0 for request in requests])
    if cached.sum() < 0.99 * hit_rate * prompt.sum():  # the replies don't tell of all the hits
        cached = hit_rate * prompt
    if not has_hit_count:
        cached = np.where(is_later_turn, prompt, cached)
    early = np.array([max(1, first_tokens(request) or 1) for request in requests])
    decoded = np.where(line.last > line.first, np.maximum(0, line.tokens - early), 0)
    is_decoding = decoded > 0
    batch = np.ones(len(requests))
    if is_decoding.any():
        batch[is_decoding] = _batches(line.first[is_decoding], line.last[is_decoding], replicas)
    return _Work(
        prompt=prompt,
        cached=cached,
        shared=np.minimum(cached, cached[~is_later_turn].max(initial=0)),  # a conversation's history is its own
        context=prompt + early - 1 + [request.unseen_tokens for request in requests],
        decoded=decoded,
        batch=batch,
        busy_s=_covered_s(line.start, line.last),
        decoding_s=_covered_s(line.first[is_decoding], line.last[is_decoding]),
        awaiting_s=_covered_s(line.start, line.first),
    )


def _open_between(starts: Times, ends: Times) -> tuple[Times, NDArray[np.intp]]:
    """The moments at which a span starts or ends, and how many are open from each to the next."""
    edges = np.unique(np.concatenate([starts, ends]))
    begun, ended = (np.searchsorted(np.sort(times), edges[:-1], side="right") for times in (starts, ends))
    return edges, begun - ended


def _covered_s(starts: Times, ends: Times) -> float:
    edges, counts = _open_between(starts, ends)
    return float(np.diff(edges)[counts > 0].sum()) / 1e6


def _batches(firsts: Times, lasts: Times, replicas: int) -> NDArray[np.float64]:
    """Each reply's harmonic mean over its time, so that its tokens / its batch is its part of the steps."""
    edges, counts = _open_between(firsts, lasts)
    parts = np.concatenate([[0], np.cumsum(np.diff(edges) / np.maximum(1, counts / replicas))])
    own: Times = np.interp(lasts, edges, parts) - np.interp(firsts, edges, parts)
    return (lasts - firsts) / own


def _from_figures(
    round_: Round, figures: dict[str, float], workload: Settings, hit_rate: float, replicas: int
) -> _Work | None:
    """For a summary, and for sustained decode, whose window holds no whole request."""
    cell, is_sustained = round_.cell, "sustained_tok_s" in figures
    prompt = _mean_tokens(figures, "input_tokens", cell.length or workload.get("input_tokens"))
    output = _mean_tokens(figures, "output_tokens", workload.get("output_tokens"))
    if is_sustained:  # how far its replies had come is not known
        prompt, output = prompt or cell.depth or 1, 2
    rate = figures.get("sustained_tok_s") or figures.get("output_tok_s")
    tpot_s = (figures.get("tpot_mean_ms") or figures.get("tpot_p50_ms") or 0) / 1e3
    if not prompt or not output or not (rate or tpot_s):
        return None
    # By Little's law, the streams that decode at once are their tokens a second times the time for one.
    streams = max(1, rate * (1 if is_sustained else 1 - 1 / output) * tpot_s) if rate else 1
    if not tpot_s and rate and cell.concurrency:
        streams, tpot_s = cell.concurrency, cell.concurrency / rate
    streams = min(streams, cell.concurrency or streams)
    decoded = max(0, output - 1)
    return _Work(
        prompt=prompt,
        cached=prompt if is_sustained else hit_rate * prompt,
        shared=hit_rate * prompt,
        context=prompt,
        decoded=decoded,
        batch=max(1, streams / replicas),
        busy_s=(decoded if is_sustained else output) / rate if rate else None,
        decoding_s=decoded * tpot_s / streams,
        awaiting_s=figures.get("ttft_mean_ms", 0) / 1e3,
    )


def _mean_tokens(figures: dict[str, float], metric: str, nominal: object) -> float | None:
    if figures.get(metric) and figures.get("completed"):
        return figures[metric] / figures["completed"]
    return nominal if isinstance(nominal, int) else None


def _shape(roofline: Roofline) -> ModelShape:
    assert roofline.shape is not None
    return roofline.shape
