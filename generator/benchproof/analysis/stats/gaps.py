"""How far each entrant of a ranking lies behind another, from few rounds.

Two rounds say next to nothing of one entrant's noise, but those of many entrants do. So the noise is pooled, and a pair
whose own rounds are noisier than that keeps its own.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from statistics import NormalDist, fmean

import numpy as np

from benchproof.analysis.stats.intervals import LogRatio, variance_of_mean
from benchproof.analysis.stats.noise import Noise, f_quantile
from benchproof.distributions import normal_below

Scores = Mapping[Hashable, float]  # a log for each turn, where higher is better. Equal turns were taken together
_SWEEPS = 30
_FEWEST_TO_TELL = 3  # entrants, of which one could be the noisy one
_UNLIKE = 0.005  # the chance that any of equally noisy entrants is taken to be noisier


def noise_of_each(entrants: Sequence[Scores], paired: bool) -> list[Noise]:
    """The pooled noise. One that is far noisier than the rest has its own, or it would hide the gaps among them."""
    whole = _pooled_noise(entrants, paired)
    if len(entrants) < _FEWEST_TO_TELL or not whole.freedom:
        return [whole] * len(entrants)
    scatters = _scatters(entrants, paired)
    noisiest = scatters.index(max(scatters))
    others = [*entrants[:noisiest], *entrants[noisiest + 1 :]]
    rest = _pooled_noise(others, paired)
    own = _noise(whole.variance * whole.freedom - rest.variance * rest.freedom, whole.freedom - rest.freedom)
    if not own.freedom or not rest.freedom:
        return [whole] * len(entrants)
    if own.variance <= rest.variance * f_quantile(own.freedom, rest.freedom, 1 - _UNLIKE / len(entrants)):
        return [whole] * len(entrants)
    noises = noise_of_each(others, paired)
    return [*noises[:noisiest], own, *noises[noisiest:]]


def _scatters(entrants: Sequence[Scores], paired: bool) -> list[float]:
    """The sum of each one's squares, around how all the entrants did in each turn if they took turns."""
    by_turn: dict[Hashable, list[float]] = {}
    for scores in entrants if paired else ():
        level = fmean(scores.values())
        for turn, score in scores.items():
            by_turn.setdefault(turn, []).append(score - level)
    shared = {turn: fmean(steps) for turn, steps in by_turn.items()}
    rests = ([score - shared.get(turn, 0) for turn, score in scores.items()] for scores in entrants)
    return [float(np.var(own)) * len(own) for own in rests]


def _pooled_noise(entrants: Sequence[Scores], paired: bool) -> Noise:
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


@lru_cache
def risk_for_each_rival(rivals: int, risk: float) -> float:
    """The one-sided risk at which to set an entrant against the leader, so that the true best is taken to be behind
    with no more than `risk` (Hsu 1984). Its gaps to all its rivals share its own luck, as in Dunnett's test."""
    luck = np.linspace(-8, 8, 321)
    weights, low, high = np.exp(-(luck**2) / 2), 0.0, 8.0
    while high - low > 1e-3:
        limit = (low + high) / 2
        kept = np.average(normal_below(luck + limit * math.sqrt(2)) ** rivals, weights=weights)
        low, high = (limit, high) if kept < 1 - risk else (low, limit)
    return NormalDist().cdf(-high)


def _noise(squares: float, freedom: float) -> Noise:
    return Noise(squares / freedom, freedom) if freedom > 0 else Noise(0, 0)
