"""Metrics that come from the engine's own counters and from the GPUs."""

from benchproof.metrics.metric import Metric


def _observed(name: str, title: str, unit: str, definition: str) -> Metric:
    """One that tells what the server did, and is neither better nor worse for being higher. With no unit, a share."""
    return Metric(name, title, unit, "engine", None, definition, can_be_zero=True, is_fraction=not unit)


METRICS = (
    _observed("server_queue_ms", "Time queued", "ms", "A request's mean wait in the queue, as the engine reports it."),
    _observed(
        "server_prefill_ms",
        "Time in prefill",
        "ms",
        "The mean time from leaving the queue to the first token, as the engine reports it.",
    ),
    _observed(
        "server_decode_ms",
        "Time in decode",
        "ms",
        "The mean time from the first token to the last, as the engine reports it.",
    ),
    _observed(
        "outside_engine_ms",
        "Time outside the engine",
        "ms",
        "The mean E2E minus the engine's queue, prefill and decode times. It covers any gateway, the network "
        "and tokenizing.",
    ),
    _observed(
        "running_batch",
        "Running batch",
        "requests",
        "The mean number of requests being served, over all replicas, sampled twice a second. If the engine "
        "has no such gauge, it is requests a second times their time in prefill and decode.",
    ),
    _observed("running_batch_max", "Largest batch", "requests", "The largest of those samples."),
    _observed("kv_usage", "KV cache in use", "", "The mean share of the KV cache in use on the fullest replica."),
    _observed("kv_usage_max", "Most KV cache in use", "", "The largest of those samples."),
    _observed(
        "throttled_share",
        "Time throttled",
        "",
        "The share of the GPUs' time in which the power cap, heat or the hardware held their clocks down.",
    ),
    _observed(
        "power_capped_share",
        "Time at the power cap",
        "",
        "The share of the GPUs' time in which the power cap held their clocks down.",
    ),
    Metric("spec_accept_len", "Acceptance length", "tokens", "engine", None, "1 + accepted tokens / drafts."),
    Metric(
        "spec_accept_rate", "Acceptance rate", "", "engine", None, "Accepted / drafted tokens.", True, is_fraction=True
    ),
    Metric(
        "prefix_hit_rate",
        "Prefix hit rate",
        "",
        "engine",
        None,
        "Prompt tokens found in the prefix cache / prompt tokens looked up.",
        True,
        is_fraction=True,
    ),
    Metric(
        "queue_depth",
        "Queue depth",
        "requests",
        "engine",
        None,
        "Requests waiting in the engine, over all replicas: the mean of two samples a second.",
        can_be_zero=True,
    ),
    Metric("queue_depth_max", "Longest queue", "requests", "engine", None, "The largest of those samples.", True),
    Metric("preemptions", "Preemptions", "", "engine", None, "Times a running request lost its KV cache.", True),
    Metric("energy_j", "GPU energy", "J", "power", None, "Energy over the round, summed over the GPUs."),
    Metric("power_w", "GPU power", "W", "power", None, "Mean power over the round, summed over the GPUs."),
    Metric(
        "tok_s_per_kw",
        "Throughput per kW",
        "tok/s/kW",
        "power",
        "higher",
        "Throughput / GPU power.",
        family="energy",
        moved_by=("duration", "token-counts"),
    ),
    Metric(
        "joules_per_token",
        "Energy per token",
        "J",
        "power",
        "lower",
        "GPU power / throughput.",
        family="energy",
        moved_by=("duration", "token-counts"),
    ),
    Metric(
        "usd_per_mtok",
        "Cost per million tokens",
        "USD",
        "power",
        "lower",
        "The cost of a million output tokens, at the variant's hourly price. It uses the steady throughput if "
        "there is one, and for a search the throughput at the capacity.",
        family="cost",
        moved_by=("duration", "token-counts"),
    ),
    Metric(
        "kv_cache_tokens",
        "KV capacity",
        "tokens",
        "capacity",
        "higher",
        "The size of the KV cache, over all replicas, as the engine reports it at start-up.",
    ),
)
