"""The metric registry. Tables, charts, importers, claims and the manual all read it."""

from benchproof.metrics import devices, quality, speed
from benchproof.metrics.metric import Metric

METRICS: dict[str, Metric] = {m.name: m for m in (*speed.METRICS, *devices.METRICS, *quality.METRICS)}

__all__ = ["METRICS", "Metric"]
