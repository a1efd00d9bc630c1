"""How noisy each cell is, from few rounds.

Five rounds say little of one cell's noise, but the cells of a workload are measured alike. So each one's variance is
shrunk towards that of its neighbours, as far as their spread shows them to be alike (Smyth 2004). The cells of a round
share a launch, so they are worth fewer degrees of freedom than their number, which Satterthwaite's formula gives.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from benchproof.distributions import beta_quantile

_MOST_PRIOR_ROUNDS = 2  # times a cell's own: neighbours that seem alike may only seem so
_UNLIKE = 0.025  # a cell that is this unlikely to be as noisy as it is, were it like the others, stands alone
_NONE = 1e-20


class Noise(NamedTuple):
    variance: float  # of one round
    freedom: float


def shrunken(cells: Sequence[Sequence[float]]) -> list[Noise]:
    """Each row has one cell's logs in the same rounds, of which there are at least two."""
    logs = np.array(cells)
    (count, rounds), own = logs.shape, logs.var(axis=1, ddof=1)
    freedom = rounds - 1
    if count == 1 or own.min() < _NONE:
        return [Noise(variance, freedom) for variance in own.tolist()]
    pooled, shared = float(own.mean()), float(logs.mean(axis=0).var(ddof=1))
    pooled_freedom = pooled**2 / (shared**2 / freedom + (pooled - shared) ** 2 / ((count - 1) * freedom))
    correlation = max(0, (count * shared / pooled - 1) / (count - 1))
    # The logs of the variances scatter this much more than sampling alone would make them.
    excess = float(np.log(own).var(ddof=1)) - (1 - correlation**2) * _trigamma(freedom / 2)
    prior = min(_MOST_PRIOR_ROUNDS * freedom, (count - 1) * freedom, 2 * _inverse_trigamma(excess))
    limit = f_quantile(freedom, (count - 1) * freedom, 1 - _UNLIKE)
    noises = []
    for variance in own.tolist():
        others = (pooled * count - variance) / (count - 1)
        mixed = (prior * others + freedom * variance) / (prior + freedom)
        total = max(freedom, min(freedom + prior, pooled_freedom))
        noises.append(Noise(variance, freedom) if variance > limit * others else Noise(mixed, round(total, 1)))
    return noises


def _trigamma(x: float) -> float:
    return 1 / x + 1 / (2 * x**2) + 1 / (6 * x**3)


def _inverse_trigamma(value: float) -> float:
    return 0.5 + 1 / value if value > 0 else math.inf


@lru_cache
def f_quantile(top: float, bottom: float, chance: float) -> float:
    share = beta_quantile(top / 2, bottom / 2, chance)
    return bottom * share / (top * (1 - share))
