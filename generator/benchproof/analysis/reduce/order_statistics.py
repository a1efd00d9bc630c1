"""A round's latencies in a few ranks, from which a percentile gets an interval that assumes no distribution."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from benchproof.distributions import binomial_below

# With fewer, even the largest sample is below the true percentile more than 2.5% of the time: p^n > 0.025.
SAMPLES_NEEDED = {50: 6, 90: 36, 95: 72, 99: 368}
_ALL_KEPT = 64
_SHARES = (*np.arange(0, 0.9, 0.025), *np.arange(0.9, 0.985, 0.005), *np.arange(0.985, 1, 0.001))


class OrderStatistics(Struct, frozen=True, array_like=True, gc=False):
    """`values[i]` is the `ranks[i]`-th smallest sample. The last is the largest."""

    ranks: list[int]
    values: list[float]

    @classmethod
    def of(cls, samples: NDArray[np.float64]) -> "OrderStatistics":
        count = len(samples)
        ranks = np.arange(1, count + 1)
        if count > _ALL_KEPT:
            ranks = np.unique(np.concatenate([np.ceil(np.array(_SHARES) * count).clip(1, count), ranks[-8:]])).astype(
                int
            )
        return cls(ranks.tolist(), np.sort(samples)[ranks - 1].tolist())

    def at(self, share: float) -> float:
        """The value below which that share of the samples lies."""
        return float(np.interp(1 + share * (self.ranks[-1] - 1), self.ranks, self.values))


def pooled_percentile(rounds: Sequence[OrderStatistics], percentile: int) -> float:
    samples = [np.interp(np.arange(1, each.ranks[-1] + 1), each.ranks, each.values) for each in rounds]
    return float(np.percentile(np.concatenate(samples), percentile))


def percentile_interval(
    rounds: Sequence[OrderStatistics], percentile: int, independent: int, unknown: int = 0, confidence: float = 0.95
) -> tuple[float | None, float | None]:
    """The interval over the pooled rounds. An end is None where the samples are too few to give it.

    Only so many of the samples are `independent`: the gaps of one request are not. `unknown` further ones failed, and
    may have been the slowest. A sample between two kept ranks counts as the one that widens the interval.
    """
    count, tail = independent + unknown, (1 - confidence) / 2
    below = binomial_below(count, percentile / 100)  # the chance of at most so many under the percentile
    low_rank, high_rank = int(np.searchsorted(below, tail, "right")), int(np.searchsorted(below, 1 - tail)) + 1
    weights = np.concatenate([np.diff([0, *one.ranks]) for one in rounds])
    weights = weights * independent / weights.sum()

    def at(rank: int, values: NDArray[np.float64]) -> float | None:
        order = np.argsort(values, kind="stable")
        index = np.searchsorted(np.cumsum(weights[order]), rank - 1e-6)
        return float(values[order][index]) if 1 <= rank <= independent else None

    highs = np.concatenate([one.values for one in rounds])
    lows = [np.where(np.diff([0, *one.ranks]) > 1, [one.values[0], *one.values[:-1]], one.values) for one in rounds]
    return at(low_rank, np.concatenate(lows)), at(high_rank, highs)
