"""The metric registry. Tables, charts, importers, claims and the manual all read it."""

from benchproof.metrics import devices, quality, speed
from benchproof.metrics.metric import Metric

METRICS: dict[str, Metric] = {m.name: m for m in (*speed.METRICS, *devices.METRICS, *quality.METRICS)}

REQUEST_COUNTS = ("requests", "completed", "failed", "short")  # a cell has their sums, and medians of the rest

__all__ = ["METRICS", "REQUEST_COUNTS", "Metric"]
