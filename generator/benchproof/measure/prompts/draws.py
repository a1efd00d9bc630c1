"""Draws what a workload gives as a range, and chooses the requests that are to be cancelled."""

import math
from collections.abc import Iterator
from itertools import count

from benchproof.measure.prompts.seeded_random import SeededRandom
from benchproof.spec.workload import Cancel, Range, TimeRange, TurnRange


def draw_count(given: int | Range | TurnRange | None, *key: object) -> int | None:
    return SeededRandom(*key).between(given.min, given.max) if isinstance(given, Range | TurnRange) else given


def draw_seconds(given: float | TimeRange | None, *key: object) -> float | None:
    return round(SeededRandom(*key).uniform(given.min, given.max), 6) if isinstance(given, TimeRange) else given


def cancel_times(cancel: Cancel, key: object) -> Iterator[float | None]:
    """For one request after another: when it is abandoned, or None if it is not to be.

    For 10%, one is chosen at random from every ten in a row. So a short round has the share too, and a longer round
    starts as a shorter one does.
    """
    places, start = SeededRandom(key, "cancel"), 0
    for number in count(1):
        end = math.ceil(round(number * 100 / cancel.share_pct, 9))
        chosen = places.between(start, end - 1)
        for index in range(start, end):
            yield draw_seconds(cancel.after_s, key, "cancel after", number) if index == chosen else None
        start = end
