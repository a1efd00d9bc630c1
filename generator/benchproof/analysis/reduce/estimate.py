"""A cell's one figure in a metric. Sentences, charts, tables and the recommendation all give this figure."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Literal

from msgspec import Struct

from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, geometric_mean, variance_of_mean
from benchproof.distributions import t_margin
from benchproof.metrics import METRICS

# What the value is of the cell's rounds. `reported` is a source's own figure, for which there are no rounds.
Basis = Literal[
    "geometric-mean", "median", "total", "pooled", "reported", "worst-round", "ratio", "share", "difference"
]


class Estimate(Struct, frozen=True):
    value: float
    basis: Basis
    low: float | None = None
    high: float | None = None
    is_stated: bool = False  # it is somebody's word

    @property
    def has_interval(self) -> bool:
        return self.low is not None and self.high is not None

    @property
    def ends(self) -> tuple[float, float]:
        """Those of its interval, or with none, its value twice."""
        return self.value if self.low is None else self.low, self.value if self.high is None else self.high


def has_geometric_mean(metric: str, rounds: Sequence[float]) -> bool:
    """Intervals on speeds and times rest on logs. A count or a share can be zero, and so can a round that failed."""
    return METRICS[metric].comparable and min(rounds, default=0) > 0


def average(metric: str, rounds: Sequence[float]) -> float:
    if len(set(rounds)) > 1 and has_geometric_mean(metric, rounds):
        return geometric_mean(rounds)
    return median(rounds)


def geometric_interval(rounds: Sequence[float], confidence: float) -> tuple[float, float] | None:
    """Student's t on the logs. None if there are too few rounds to know their spread."""
    if len(rounds) < FEWEST_ROUNDS:
        return None
    error = math.sqrt(variance_of_mean([math.log(value) for value in rounds]))
    factor = math.exp(min(700, t_margin(len(rounds) - 1, confidence) * error))  # past 709 it overflows
    return geometric_mean(rounds) / factor, geometric_mean(rounds) * factor
