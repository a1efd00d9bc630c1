"""What an experiment of the suite measures, and what it should come to."""

import math
from dataclasses import dataclass
from statistics import fmean, median, stdev


@dataclass(frozen=True)
class Target:
    title: str
    least: float = -math.inf
    most: float = math.inf
    is_share: bool = True
    is_median: bool = False

    def figure(self, outcomes):
        return median(outcomes) if self.is_median else fmean(outcomes)

    def is_met(self, outcomes, errors=0):
        """It may be missed by so many standard errors, as a few trials say little of a rate."""
        spread = stdev(map(float, outcomes)) if len(outcomes) > 1 else 0
        slack = errors * spread / math.sqrt(len(outcomes))
        return self.least - slack <= self.figure(outcomes) <= self.most + slack

    def row(self, outcomes):
        limits = (("at least", self.least), ("at most", self.most))
        wanted = " and ".join(f"{words} {self._amount(limit)}" for words, limit in limits if math.isfinite(limit))
        missed = "" if self.is_met(outcomes) else " (missed)"
        return f"| {self.title} | {wanted} | {self._amount(self.figure(outcomes))}{missed} | {len(outcomes):,} |"

    def _amount(self, value):
        return f"{100 * value:.1f}%".replace(".0%", "%") if self.is_share else f"{value:.3g}"


@dataclass(frozen=True)
class Trials:
    """`trial` takes a seed, and gives pairs of a target and its outcome."""

    trial: object
    quick: int
    full: int

    @property
    def name(self):
        return self.trial.__name__

    def run(self, seeds):
        outcomes = {}
        for seed in seeds:
            for target, outcome in self.trial(seed):
                outcomes.setdefault(target, []).append(outcome)
        return outcomes
