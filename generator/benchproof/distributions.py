"""The few distribution functions that intervals and arrivals need. SciPy, which the tests hold them to, is 140 MB.

Each quantile is found by Newton's method on the log of a tail, over the variable's log or logit. There the density is
log-concave, so the method converges from any start.
"""

import math
from functools import lru_cache
from itertools import count
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

_PRECISION = 1e-15
_LAST_STEP = 1e-8  # each step squares the error, so the next would be lost in rounding
_LARGEST_STEP = 4
_erfc = np.frompyfunc(math.erfc, 1, 1)


def normal_below(z: Numbers) -> Numbers:
    return np.asarray(_erfc(-z / math.sqrt(2)), dtype=np.float64) / 2


def t_beyond(t: float, freedom: float) -> float:
    """The chance that Student's t lies further from 0 than `t`, on either side."""
    if not 0 < abs(t) < math.inf:
        return float(t == 0)
    return math.exp(_log_beta_below(freedom / 2, 0.5, math.log(freedom) - 2 * math.log(abs(t)))[0])


@lru_cache(maxsize=4096)
def t_margin(freedom: float, confidence: float) -> float:
    """The standard errors in half of a two-sided interval."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    near = z + (z**3 + z) / (4 * freedom)
    return math.sqrt(freedom * math.exp(-_beta_logit(freedom / 2, 0.5, 1 - confidence, math.log(freedom / near**2))))


def beta_quantile(a: float, b: float, chance: float) -> float:
    return 1 / (1 + math.exp(-_beta_logit(a, b, chance, math.log(a / b))))


def binomial_below(trials: int, chance: float) -> Numbers:
    """The chance of at most 0, 1 and so on up to `trials` successes."""
    successes = np.arange(trials)
    logs = np.cumsum(np.append(0, np.log((trials - successes) / (successes + 1) * chance / (1 - chance))))
    below = np.cumsum(np.exp(logs - logs.max()))
    return np.asarray(below / below[-1])


def gamma_quantiles(shape: float, chances: Numbers) -> Numbers:
    """Of scale 1. Each chance is at least 0, and below 1."""
    upper, positive = chances > 0.5, chances > 0
    wanted = np.log(np.where(upper, 1 - chances, np.where(positive, chances, 1)))
    logs, open_ = np.full(len(chances), math.log(shape)), np.flatnonzero(positive)
    while len(open_):
        tails, slopes = _log_gamma_tails(shape, logs[open_], upper[open_])
        steps = np.minimum((wanted[open_] - tails) / slopes, _LARGEST_STEP)
        logs[open_] += steps
        open_ = open_[np.abs(steps) > _LAST_STEP * np.maximum(1, np.abs(logs[open_]))]
    return np.where(positive, np.exp(logs), 0)


def _beta_logit(a: float, b: float, chance: float, logit: float) -> float:
    if chance > 0.5:
        return -_beta_logit(b, a, 1 - chance, -logit)
    step = math.inf
    while abs(step) > _LAST_STEP:
        tail, slope = _log_beta_below(a, b, logit)
        logit += (step := max(-_LARGEST_STEP, min((math.log(chance) - tail) / slope, _LARGEST_STEP)))
    return logit


def _log_beta_below(a: float, b: float, logit: float) -> tuple[float, float]:
    """The log of the lower tail, and its slope."""
    log_x = min(logit, 0) - math.log1p(math.exp(-abs(logit)))
    log_rest = log_x - logit
    log_density = a * log_x + b * log_rest + math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    if (x := math.exp(log_x)) < (a + 1) / (a + b + 2):
        tail = log_density - math.log(a * _beta_fraction(a, b, x))
    else:
        tail = math.log1p(-math.exp(log_density) / (b * _beta_fraction(b, a, math.exp(log_rest))))
    return tail, math.exp(log_density - tail)


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of DLMF 8.17.22, by Lentz's method."""
    value, above, below = 1.0, 1.0, 0.0
    for m in count():
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        before = value
        for term in (odd, even):
            above, below = 1 + term / above, 1 / (1 + term * below)
            value *= above * below
        if not abs(value - before) > _PRECISION * value:
            break
    return value


def _log_gamma_tails(shape: float, logs: Numbers, upper: NDArray[np.bool_]) -> tuple[Numbers, Numbers]:
    """The log of the upper or of the lower tail at each log of x, and its slope."""
    x = np.exp(logs)
    log_density, far = shape * logs - x - math.lgamma(shape), x > shape + 1
    tails = log_density.copy()
    tails[~far] += np.log(_gamma_series(shape, x[~far]))
    tails[far] -= np.log(_gamma_fraction(shape, x[far]))
    tails[far != upper] = np.log(-np.expm1(tails[far != upper]))
    return tails, np.where(upper, -1, 1) * np.exp(log_density - tails)


def _gamma_series(shape: float, x: Numbers) -> Numbers:
    """The lower tail over the density, by DLMF 8.7.1."""
    term = np.full(len(x), 1 / shape)
    total, n = term.copy(), 0
    while (term > _PRECISION * total).any():
        n += 1
        term *= x / (shape + n)
        total += term
    return total


def _gamma_fraction(shape: float, x: Numbers) -> Numbers:
    """The density over the upper tail, by Legendre's continued fraction."""
    value = above = x + 1 - shape
    below = np.zeros(len(x))
    for n in count(1):
        term, part = n * (shape - n), x + 2 * n + 1 - shape
        above, below = part + term / above, 1 / (part + term * below)
        value = value * (change := above * below)
        if not (np.abs(change - 1) > _PRECISION).any():
            break
    return value
