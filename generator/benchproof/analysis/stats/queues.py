"""What random arrivals would get from a server that has been measured only with a fixed number of streams."""

import math
from collections.abc import Sequence
from statistics import fmean


def highest_rate(slots: int, service_s: Sequence[float], spare_s: Sequence[float], attainment: float) -> float:
    """The most Poisson arrivals a second of which that share wait for a slot no longer than they can spare.

    `service_s` and `spare_s` are equally likely values. The wait is Erlang's, corrected for the spread of the service
    times (Allen and Cunneen), and for many slots with even times (Cosmetatos 1975).
    """
    mean = fmean(service_s)
    variation = fmean((seconds / mean - 1) ** 2 for seconds in service_s)

    def share_in_time(rate: float) -> float:
        busy = rate * mean / slots
        many_slots = (1 - busy) * (slots - 1) * (math.sqrt(4 + 5 * slots) - 2) / (16 * busy * slots)
        spread = (1 + variation + max(0, 1 - variation) * many_slots) / 2
        waits, draining = _erlang_c(slots, rate * mean), (slots / mean - rate) / spread
        return fmean(1 - waits * math.exp(-draining * spare) if spare >= 0 else 0 for spare in spare_s)

    low, high = 0.0, slots / mean
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if share_in_time(middle) >= attainment else (low, middle)
    return low


def _erlang_c(slots: int, load: float) -> float:
    """The chance that an arrival finds every slot taken."""
    blocked = 1.0
    for count in range(1, slots + 1):
        blocked = load * blocked / (count + load * blocked)
    return blocked / (1 - load / slots * (1 - blocked))
