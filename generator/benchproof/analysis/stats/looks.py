"""How looks at growing results share one risk."""

from functools import lru_cache
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from benchproof.analysis.stats.intervals import CONFIDENCE

_POINTS = 401


@lru_cache
def confidence_at_each(looks: tuple[int, ...]) -> float:
    """The one level at which the intervals after so many rounds all hold as often as a single one (Pocock 1977).

    Each look has the earlier rounds in it, so this is lower than an even split of the risk would give.
    """
    low, high = 1.0, 5.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if _chance_within(middle, looks) < CONFIDENCE else (low, middle)
    return round(2 * NormalDist().cdf(high) - 1, 3) if len(looks) > 1 else CONFIDENCE


def _chance_within(limit: float, looks: tuple[int, ...]) -> float:
    """That a sum of standard normal rounds is within so many standard errors of 0 at every look."""
    sums, chances = np.zeros(1), np.ones(1)
    for before, now in pairwise((0, *looks)):
        edges = np.linspace(-limit, limit, _POINTS + 1) * np.sqrt(now)
        middles, added = (edges[1:] + edges[:-1]) / 2, now - before
        density = np.exp(-((middles[:, None] - sums) ** 2) / (2 * added)) / np.sqrt(2 * np.pi * added)
        sums, chances = middles, density @ chances * (edges[1] - edges[0])
    return float(chances.sum())
