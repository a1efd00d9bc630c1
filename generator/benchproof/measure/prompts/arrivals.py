"""When an open loop's requests arrive, in seconds from the first."""

import numpy as np
from numpy.typing import NDArray

from benchproof.distributions import gamma_quantiles
from benchproof.measure.prompts.seeded_random import random_fractions
from benchproof.spec.workload import Workload


def draw_arrivals(workload: Workload, rate: float, count: int, key: object) -> list[float]:
    uniform = random_fractions((key, "arrivals"), count - 1)
    if workload.arrivals == "constant":
        gaps = np.ones(count - 1)
    elif workload.arrivals == "gamma":
        gaps = gamma_quantiles(workload.burstiness or 1, uniform)
    else:
        gaps = -np.log(uniform)
    return at_rate(np.cumsum([0, *gaps]), rate)


def continued(arrivals: list[float], workload: Workload, rate: float, count: int, key: object) -> list[float]:
    """With further arrivals, up to `count`. They are scaled to the rate as a whole: if each stretch of them were, the
    load would be steadier than its law, and a capacity too high."""
    later = draw_arrivals(workload, rate, count - len(arrivals) + 1, (key, "later"))[1:]
    return arrivals + [round(arrivals[-1] + time, 6) for time in later]


def at_rate(times: NDArray[np.float64], rate: float) -> list[float]:
    """Stretches times that start at 0 to a mean of exactly `rate`. Left alone, 100 Poisson arrivals miss it by 10%."""
    stretch = (len(times) - 1) / rate / times[-1] if times[-1] > 0 else 0
    return [round(time, 6) for time in (times * stretch).tolist()]
