"""The metric registry. Tables, charts, importers, claims and the manual all read it."""

from benchproof.metrics import ceiling, devices, quality, speed
from benchproof.metrics.metric import Family, Metric, Mover

METRICS: dict[str, Metric] = {m.name: m for m in (*speed.METRICS, *devices.METRICS, *ceiling.METRICS, *quality.METRICS)}

# A cell has the sums of these over its rounds, and averages the rest.
REQUEST_COUNTS = ("requests", "completed", "failed", "cancelled", "short", "unanswered")
PER_GPU = {metric.over_all_gpus: name for name, metric in METRICS.items() if metric.over_all_gpus}


def in_families(*families: Family) -> frozenset[str]:
    return frozenset(name for name, metric in METRICS.items() if metric.family in families)


def moved_by(*movers: Mover) -> frozenset[str]:
    return frozenset(name for name, metric in METRICS.items() if not set(movers).isdisjoint(metric.moved_by))


# These tell something only where replies reason, and only where replies have tokens at all.
OF_REASONING = in_families("first_answer", "reasoning")
OF_TOKENS = OF_REASONING | in_families(
    "ttft", "tpot", "itl", "throughput", "output-tokens", "steady", "user-speed", "prefill-speed", "energy", "cost"
)
WITHIN_SLO = in_families("slo", "capacity")

__all__ = ["METRICS", "REQUEST_COUNTS", "Metric"]
