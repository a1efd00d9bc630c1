"""Finds where a series changes its level. Nothing here knows about benchmarks.

It is binary segmentation by Student's t, with a second test for a level that comes and goes (after Olshen and others,
2004). The noise is taken from the series itself.

A history is searched again each night, so the risk is set for each new value and not for the whole series. Most of it
goes to a change in the last few values, since an older one has had its chances, and has more values to show it by now.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from benchproof.distributions import t_beyond

SHORTEST = 2  # one odd value is no level
_RECENT = 3  # values
_LEAST_WEIGHT = 0.05  # of an old change, beside a recent one
_MOST_FOR_A_RETURN = 1000  # values, as every pair of places is tried
# The splits that fit within so many variances of the best hold the true one 95% of the time (Siegmund 1988).
_AS_LIKELY = 7.35
_NO_NOISE = 1e-12

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class LevelChange:
    start: int  # of the level before it
    index: int  # the first value at the new level
    end: int  # past the last one
    size: float
    earliest: int  # where else it may have begun
    latest: int


def find_steps(values: Sequence[float], risk: float, least_size: float, least_variance: float = 0) -> list[LevelChange]:
    """A recent step must have a smaller chance than `risk` in a steady series.

    `least_variance` is what each value is known to have.
    """
    series, floor = np.asarray(values, dtype=float), max(least_variance, _NO_NOISE)
    edges = [0, *_cuts(series, risk, floor), len(series)]
    while True:
        # A cut that was made beside other steps is placed better between its neighbours.
        for n in range(1, len(edges) - 1):
            edges[n] = edges[n - 1] + SHORTEST + int(np.argmax(_gains(series[edges[n - 1] : edges[n + 1]])))
        steps = [_step(series, edges[n - 1], edges[n], edges[n + 1], floor) for n in range(1, len(edges) - 1)]
        smallest = min(steps, key=lambda step: abs(step.size), default=None)
        if smallest is None or abs(smallest.size) > least_size:
            return steps
        edges.remove(smallest.index)


def _cuts(series: Numbers, risk: float, floor: float) -> list[int]:
    if len(series) < 2 * SHORTEST:
        return []
    found = _one_step(series, risk, floor) or _a_return(series, risk, floor)
    edges = [0, *found, len(series)] if found else []
    return sorted(
        [*found, *(start + cut for start, end in pairwise(edges) for cut in _cuts(series[start:end], risk, floor))]
    )


def _one_step(series: Numbers, risk: float, floor: float) -> list[int]:
    count, gains = len(series), _gains(series)
    cut, t = SHORTEST + int(np.argmax(gains)), _t(series, float(gains.max()), floor)
    chance = t_beyond(t, count - 2) / max(_LEAST_WEIGHT, min(1, _RECENT / (count - cut)) ** 2)
    return [cut] if chance < risk and _outlasts_one(series[:cut], series[cut:]) else []


def _a_return(series: Numbers, risk: float, floor: float) -> list[int]:
    """Of a long series, only its end is searched."""
    skipped = max(0, len(series) - _MOST_FOR_A_RETURN)
    series = series[skipped:]
    count, sums = len(series), np.concatenate([[0], np.cumsum(series - series.mean())])
    starts, ends = (places + SHORTEST for places in np.triu_indices(count - 2 * SHORTEST + 1, SHORTEST))
    if not len(starts):
        return []
    gains = (sums[ends] - sums[starts]) ** 2 * count / ((ends - starts) * (count - ends + starts))
    start, end = (int(places[np.argmax(gains)]) for places in (starts, ends))
    chance = len(gains) * t_beyond(_t(series, float(gains.max()), floor), count - 2)
    lasts = _outlasts_one(series[start:end], np.concatenate([series[:start], series[end:]]))
    return [skipped + start, skipped + end] if chance < risk and lasts else []


def _gains(series: Numbers) -> Numbers:
    """The squared error that each allowed split takes away."""
    count, places = len(series), np.arange(SHORTEST, len(series) - SHORTEST + 1)
    gains: Numbers = np.cumsum(series - series.mean())[places - 1] ** 2 * count / (places * (count - places))
    return gains


def _variance(series: Numbers, gain: float, floor: float) -> float:
    return max((float(series.var()) * len(series) - gain) / (len(series) - 2), floor)


def _t(series: Numbers, gain: float, floor: float) -> float:
    return math.sqrt(gain / _variance(series, gain, floor))


def _outlasts_one(ours: Numbers, theirs: Numbers) -> bool:
    """Whether half of the difference is left without the value that does most for it."""
    short, long = sorted((ours, theirs), key=len)
    apart = (short - long.mean()) * np.sign(short.mean() - long.mean())
    return bool(np.sort(apart)[:-1].mean() > apart.mean() / 2)


def _step(series: Numbers, start: int, index: int, end: int, floor: float) -> LevelChange:
    gains = _gains(series[start:end])
    near = np.flatnonzero(gains >= gains.max() - _AS_LIKELY * _variance(series[start:end], float(gains.max()), floor))
    earliest, latest = (start + SHORTEST + int(near[at]) for at in (0, -1))
    size = float(series[index:end].mean() - series[start:index].mean())
    return LevelChange(start, index, end, size, min(earliest, index), max(latest, index))
