"""Intervals for two pass rates on the same cases. Nothing here knows about benchmarks.

Each is the set of values that a score test does not reject: Tango's for the difference, and Nam and Blackwelder's for
the ratio. At no difference both are McNemar's test, so they agree on which side is ahead.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

from benchproof.analysis.stats.intervals import CONFIDENCE

MOST_CASES = 100_000
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_CORRECTION = 0.5  # of a case, for continuity. Without it, 4 flips one way and none the other would be a verdict
_LARGEST_RATIO = 1e9


class ScoreInterval(NamedTuple):
    value: float
    low: float
    high: float


class Outcomes(NamedTuple):
    """The cases that both sides passed, that only the baseline did, only the candidate, and neither."""

    both: float
    lost: float
    gained: float
    neither: float

    @property
    def total(self) -> float:
        return self.both + self.lost + self.gained + self.neither

    def difference_points(self) -> ScoreInterval:
        """The candidate's pass rate less the baseline's, in percentage points."""
        value = (self.gained - self.lost) / self.total
        return ScoreInterval(100 * value, *(100 * _edge(self._allows_difference, value, end) for end in (-1, 1)))

    def change_pct(self) -> ScoreInterval | None:
        """As a share of the baseline's rate. None if that is 0."""
        if not self.both + self.lost:
            return None
        value = (self.both + self.gained) / (self.both + self.lost)
        ends = (_edge(self._allows_ratio, value, end) for end in (0, _LARGEST_RATIO))
        return ScoreInterval(*(100 * (ratio - 1) for ratio in (value, *ends)))

    def cases_to_clear(self, threshold_pct: float) -> int | None:
        """The cases with which these very rates would put the change to one side of a threshold."""
        factor = 1.0
        while (factor := factor * 1.05) * self.total <= MOST_CASES:
            if not Outcomes(*(count * factor for count in self))._allows_ratio(max(0, 1 + threshold_pct / 100)):
                return math.ceil(factor * self.total)
        return None

    def _allows_difference(self, difference: float) -> bool:
        n, gained, lost = self.total, self.gained, self.lost
        # The likeliest share of lost cases, if the difference is this one.
        share = _root(
            2 * n, (2 * n - gained + lost) * difference - gained - lost, -lost * difference * (1 - difference)
        )
        return _is_within(gained - lost - n * difference, n * (2 * share + difference * (1 - difference)))

    def _allows_ratio(self, ratio: float) -> bool:
        n, ours, theirs = self.total, self.both + self.gained, self.both + self.lost
        either = ours + self.lost
        share = _root(n * (1 + ratio), theirs * ratio**2 - either - self.lost, self.lost * (1 - ratio) * either / n)
        return _is_within(ours - ratio * theirs, n * (1 + ratio) * share + either * (ratio - 1))


def _root(a: float, b: float, c: float) -> float:
    """The larger one of a quadratic."""
    return (math.sqrt(max(0, b * b - 4 * a * c)) - b) / (2 * a)


def _is_within(excess: float, variance: float) -> bool:
    return abs(excess) - _CORRECTION <= _Z * math.sqrt(max(0, variance))


def _edge(allows: Callable[[float], bool], inside: float, outside: float) -> float:
    """By bisection."""
    for _ in range(80):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if allows(middle) else (inside, middle)
    return round(inside, 12)
