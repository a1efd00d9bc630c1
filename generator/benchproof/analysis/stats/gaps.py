"""How far each entrant of a ranking lies behind another, from few rounds.

Two rounds say next to nothing of one entrant's noise, but those of many entrants do. So the noise is pooled, and a pair
whose own rounds are noisier than that keeps its own.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchproof.analysis.stats.intervals import LogRatio, variance_of_mean

Scores = Mapping[Hashable, float]  # a log for each turn, where higher is better. Equal turns were taken together
_SWEEPS = 30


class Noise(NamedTuple):
    variance: float  # of one round
    freedom: int


def pooled_noise(entrants: Sequence[Scores], paired: bool) -> Noise:
    """What is left when each entrant's level is taken out, and with `paired` each turn's too."""
    count = sum(map(len, entrants))
    if not paired:
        squares = math.fsum(float(np.var([*own.values()])) * len(own) for own in entrants)
        return _noise(squares, count - len(entrants))
    turns = list(dict.fromkeys(turn for own in entrants for turn in own))
    rest = np.array([[own.get(turn, math.nan) for turn in turns] for own in entrants])
    # Where entrants have unequal turns, taking out the two kinds of mean by turns converges on least squares.
    for _ in range(1 if count == rest.size else _SWEEPS):
        rest -= np.nanmean(rest, axis=1, keepdims=True)
        rest -= np.nanmean(rest, axis=0, keepdims=True)
    return _noise(float(np.nansum(rest**2)), count - len(entrants) - len(turns) + 1)


def gap(ours: Scores, theirs: Scores, noises: tuple[Noise, Noise], paired: bool) -> LogRatio:
    """Ours less theirs. With no degrees of freedom, it has no interval."""
    if paired:
        steps = [ours[turn] - theirs[turn] for turn in ours if turn in theirs]
        sides, counts, mean = [steps], (len(steps), len(steps)), fmean(steps)
    else:
        sides = [[*ours.values()], [*theirs.values()]]
        counts, mean = (len(ours), len(theirs)), fmean(sides[0]) - fmean(sides[1])
    own = math.fsum(variance_of_mean(side) for side in sides if len(side) > 1)
    shared = math.fsum(noise.variance / count for noise, count in zip(noises, counts, strict=True))
    freedom = max(min(counts) - 1, min(noise.freedom for noise in noises))
    return LogRatio(mean, math.sqrt(max(own, shared)), freedom, min(counts))


def _noise(squares: float, freedom: int) -> Noise:
    return Noise(squares / freedom, freedom) if freedom > 0 else Noise(0, 0)
