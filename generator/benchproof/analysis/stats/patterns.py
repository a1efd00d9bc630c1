"""One variant's changes at several loads: what they come to together, and whether they differ."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, LogRatio, variance_of_mean
from benchproof.analysis.stats.noise import shrunken
from benchproof.distributions import t_beyond

ByRound = Mapping[int, float]  # a change's log ratios, by the round's number. Empty if it is not paired


def overall(ratios: Sequence[LogRatio], rounds: Sequence[ByRound]) -> LogRatio:
    """Their mean. Its error is at most the mean of theirs, which it has if all their noise is shared."""
    means = {key: fmean(getattr(ratio, key) for ratio in ratios) for key in ("mean", "error", "below", "above")}
    whole = LogRatio(
        **means,
        freedom=min(ratio.freedom for ratio in ratios),
        rounds=min(ratio.rounds for ratio in ratios),
        confidence=max(ratio.confidence for ratio in ratios),
    )
    if len({tuple(by_round) for by_round in rounds}) > 1 or not rounds[0]:
        return whole
    each_round = [fmean(by_round[number] for by_round in rounds) for number in rounds[0]]
    direct = whole._replace(error=math.sqrt(variance_of_mean(each_round)), freedom=len(each_round) - 1)
    return min(whole, direct, key=lambda ratio: ratio.margin)


def chance_if_alike(ratios: Sequence[LogRatio], rounds: Sequence[ByRound]) -> float:
    """The chance that one of them would stand this far from their mean, if the true change were the same in all."""
    count, shared = len(ratios), sorted(set.intersection(*map(set, rounds)))
    if len(shared) >= FEWEST_ROUNDS:  # what a launch does to all its cells then drops out
        logs = np.array([[by_round[number] for number in shared] for by_round in rounds])
        apart = logs - logs.mean(axis=0)
        noises = shrunken(apart.tolist()) if count > 2 else shrunken(apart[:1].tolist()) * 2
        tests = [
            (mean, n.variance / len(shared), n.freedom) for mean, n in zip(apart.mean(axis=1), noises, strict=True)
        ]
    else:
        centre, of_centre = fmean(r.mean for r in ratios), sum(r.error**2 for r in ratios) / count**2
        tests = [(r.mean - centre, r.error**2 * (1 - 2 / count) + of_centre, r.freedom) for r in ratios]
    chances = (t_beyond(float(mean) / math.sqrt(max(variance, 1e-24)), freedom) for mean, variance, freedom in tests)
    return min(chances) * (count if count > 2 else 1)
