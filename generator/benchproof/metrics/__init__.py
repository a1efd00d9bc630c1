"""The metric registry. Tables, charts, importers, claims and the manual all read it."""

from benchproof.metrics import devices, quality, speed
from benchproof.metrics.metric import Metric

METRICS: dict[str, Metric] = {m.name: m for m in (*speed.METRICS, *devices.METRICS, *quality.METRICS)}

# A cell has the sums of these over its rounds, and averages the rest.
REQUEST_COUNTS = ("requests", "completed", "failed", "short", "unanswered")

__all__ = ["METRICS", "REQUEST_COUNTS", "Metric"]
