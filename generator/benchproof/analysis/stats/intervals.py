"""Confidence intervals."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from benchproof.distributions import Numbers, beta_quantile, gamma_quantiles, normal_below, t_margin

CONFIDENCE = 0.95
FEWEST_ROUNDS = 3  # for an interval
EXTENSIONS_RISK = 0.01  # that the interval of any extension of a run misses
MOST_ROUNDS = 1000
SETTLING_CHANCE = 0.8
_SPREADS = 24
_MANY = 1e4  # degrees of freedom
_NO_CASE = 0.02  # a smaller part of a case moves no end of an interval
_INVERSE_FREEDOMS = [1e-6, *(step / 120 for step in range(1, 121))]


class LogRatio(NamedTuple):
    """An estimate of log(candidate / baseline), from `rounds` rounds a side."""

    mean: float
    error: float  # the standard error
    freedom: float
    rounds: int
    # How much lower and higher the truth may be for a reason that no number of rounds removes.
    below: float = 0
    above: float = 0
    confidence: float = CONFIDENCE

    @property
    def margin(self) -> float:
        return t_margin(self.freedom, self.confidence) * self.error

    def one_sided(self, among: int = 1) -> "LogRatio":
        """With all its risk at each end, as for a statement that has one direction. `among` statements share it."""
        return self._replace(confidence=one_sided(self.confidence, among))

    def percent(self) -> tuple[float, float, float]:
        """The change, and the two ends of its interval."""
        half = self.margin
        return _percent(self.mean), _percent(self.mean - half - self.below), _percent(self.mean + half + self.above)

    def rounds_to_clear(self, threshold_pct: float) -> int | None:
        """The rounds with which a new run's interval lies to one side of a threshold 4 times in 5, allowing for how
        little these rounds tell of the mean and of the spread. None if that takes over MOST_ROUNDS."""
        return self._rounds_in_all(threshold_pct, one_sided(CONFIDENCE), pooled=False)

    def rounds_to_add(self, threshold_pct: float, confidence: float) -> int | None:
        """Likewise, the further rounds with which the interval of all the rounds does."""
        total = self._rounds_in_all(threshold_pct, one_sided(confidence), pooled=True)
        return total and total - self.rounds

    def _rounds_in_all(self, threshold_pct: float, confidence: float, pooled: bool) -> int | None:
        if threshold_pct <= -100 or not self.error:
            return None
        distance = self.mean - math.log1p(threshold_pct / 100)
        rounds = np.arange(self.rounds + 1, MOST_ROUNDS + 1)[:, None]
        spread = self.error * np.sqrt(self.rounds * self.freedom / _chi_squares(self.freedom))
        half = _t_margins(self.freedom * (rounds - 1) / (self.rounds - 1), confidence) * spread / np.sqrt(rounds)
        # How far the next mean may lie from this one: less far, if it has these rounds in it.
        doubt = spread * np.sqrt(1 / self.rounds + (-1 if pooled else 1) / rounds)
        settled = normal_below((distance - half - self.below) / doubt)
        settled += normal_below((-distance - half - self.above) / doubt)
        enough = rounds[settled.mean(axis=1) >= SETTLING_CHANCE]
        return int(enough[0, 0]) if len(enough) else None


def paired(candidate: Sequence[float], baseline: Sequence[float]) -> LogRatio:
    """Student's t on the per-round log ratios."""
    ratios = [math.log(a / b) for a, b in zip(candidate, baseline, strict=True)]
    return LogRatio(_mean(ratios), math.sqrt(variance_of_mean(ratios)), len(ratios) - 1, len(ratios))


def welch(candidate: Sequence[float], baseline: Sequence[float]) -> LogRatio:
    """Welch's t on the logs."""
    a, b = [math.log(value) for value in candidate], [math.log(value) for value in baseline]
    va, vb = variance_of_mean(a), variance_of_mean(b)
    rounds = min(len(a), len(b))
    freedom = (va + vb) ** 2 / (va**2 / (len(a) - 1) + vb**2 / (len(b) - 1)) if va + vb else rounds - 1
    return LogRatio(_mean(a) - _mean(b), math.sqrt(va + vb), freedom, rounds)


def against_runs(candidate: Sequence[float], runs: Sequence[Sequence[float]]) -> LogRatio:
    """Where one more run would fall among the earlier ones' means, so that the noise between runs counts."""
    means = [math.log(geometric_mean(run)) for run in runs]
    within = welch(candidate, [value for run in runs for value in run])
    error = max(math.sqrt(variance_of_mean(means) * (len(means) + 1)), within.error)
    return LogRatio(math.log(geometric_mean(candidate)) - _mean(means), error, len(means) - 1, within.rounds)


def one_sided(confidence: float, among: int = 1) -> float:
    """The level of an interval of which one end has that confidence, for each of so many statements together."""
    return 1 - 2 * (1 - confidence) / among


def confidence_of_extension(number: int) -> float:
    """Counted from 1. The shares 1/2, 1/6, 1/12 and so on add up to one, however many there are."""
    return 1 - EXTENSIONS_RISK / (number * (number + 1))


def clopper_pearson(passed: float, total: float, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """The exact interval of a pass rate."""
    tail = (1 - confidence) / 2
    low = beta_quantile(passed, total - passed + 1, tail) if passed > _NO_CASE else 0.0
    high = beta_quantile(passed + 1, total - passed, 1 - tail) if total - passed > _NO_CASE else 1.0
    return low, high


def requests_to_show(share: float) -> int:
    """The fewest that show a share of under 1, if every one of them is within it."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(share))


def share_interval(shares: Sequence[float], counts: Sequence[float], confidence: float) -> tuple[float, float]:
    """Of the share over all rounds. Misses come in bursts, so the requests count for as many independent ones as the
    spread between the rounds shows (Korn and Graubard 1998)."""
    total = math.fsum(counts)
    share = math.fsum(s * count for s, count in zip(shares, counts, strict=True)) / total
    if len(shares) > 1 and 0 < share < 1:
        squares = math.fsum((count * (s - share)) ** 2 for s, count in zip(shares, counts, strict=True))
        variance = squares * len(shares) / (len(shares) - 1) / total**2
        doubt = (t_margin(len(shares) - 1, confidence) / t_margin(_MANY, confidence)) ** 2
        if variance * total > share * (1 - share):
            total = max(1, share * (1 - share) / (variance * doubt))
    return clopper_pearson(share * total, total, confidence)


def geometric_mean(values: Sequence[float]) -> float:
    return math.exp(math.fsum(map(math.log, values)) / len(values))


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def variance_of_mean(values: Sequence[float]) -> float:
    mean = _mean(values)
    return math.fsum([(value - mean) ** 2 for value in values]) / (len(values) - 1) / len(values)


@lru_cache(maxsize=1024)
def _chi_squares(freedom: float) -> Numbers:
    """Equally likely values, which give as many of the true spread of one round."""
    return 2 * gamma_quantiles(freedom / 2, (np.arange(_SPREADS) + 0.5) / _SPREADS)


def _t_margins(freedoms: Numbers, confidence: float) -> Numbers:
    """Read off a table, to about four digits. Their log is nearly straight in 1 / freedom."""
    return np.asarray(np.exp(np.interp(1 / freedoms, _INVERSE_FREEDOMS, _log_margins(confidence))))


@lru_cache
def _log_margins(confidence: float) -> list[float]:
    return [math.log(t_margin(1 / inverse, confidence)) for inverse in _INVERSE_FREEDOMS]


def _percent(log_ratio: float) -> float:
    return math.expm1(min(log_ratio, 700)) * 100  # past 709 it overflows
