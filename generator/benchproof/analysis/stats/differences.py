"""The difference between two sets of rounds, in their own unit. It suits a figure that can be zero, as logs don't."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, variance_of_mean
from benchproof.distributions import t_margin


class Difference(NamedTuple):
    before: float
    after: float
    margin: float | None  # half of its interval. None if the rounds are too few for one

    @property
    def value(self) -> float:
        return self.after - self.before

    @property
    def log_size(self) -> float:
        return abs(math.log(self.after / self.before)) if min(self.after, self.before) > 0 else math.inf

    def exceeds(self, least: float, way: int) -> bool:
        """Whether it moved up, or with a `way` of -1 down, by at least so much and by more than its noise."""
        return way * self.value > max(least, self.margin or 0)


def difference(after: Sequence[float], before: Sequence[float], is_paired: bool, confidence: float) -> Difference:
    """Student's t on each round's difference. Unpaired, it takes the smaller side's degrees of freedom."""
    rounds = min(len(after), len(before))
    if rounds < FEWEST_ROUNDS:
        return Difference(fmean(before), fmean(after), None)
    if is_paired:
        variance = variance_of_mean([a - b for a, b in zip(after, before, strict=True)])
    else:
        variance = variance_of_mean(after) + variance_of_mean(before)
    return Difference(fmean(before), fmean(after), t_margin(rounds - 1, confidence) * math.sqrt(variance))
