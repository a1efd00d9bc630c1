"""Metrics that come from the engine's own counters and from the GPUs."""

from benchproof.metrics.metric import Metric

METRICS = (
    Metric("spec_accept_len", "Acceptance length", "tokens", "engine", None, "1 + accepted tokens / drafts."),
    Metric(
        "spec_accept_rate", "Acceptance rate", "", "engine", None, "Accepted / drafted tokens.", True, is_fraction=True
    ),
    Metric(
        "prefix_hit_rate", "Prefix hit rate", "", "engine", None, "Hit / queried prompt tokens.", True, is_fraction=True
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
        "The variant's hourly price / its output tokens in an hour, in millions. It goes by steady throughput "
        "where there is one. For a search, at its capacity.",
        family="cost",
        moved_by=("duration", "token-counts"),
    ),
    Metric(
        "kv_cache_tokens",
        "KV capacity",
        "tokens",
        "capacity",
        "higher",
        "The KV cache that the engine allocated at start-up, by its own word, over all replicas.",
    ),
)
