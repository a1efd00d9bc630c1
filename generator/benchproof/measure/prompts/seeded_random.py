"""Random numbers that depend on a key alone. A hash gives them, so no library's version changes them."""

import hashlib
from collections.abc import Sequence
from itertools import count
from typing import TypeVar

import numpy as np
from msgspec import json
from numpy.typing import NDArray

T = TypeVar("T")


def random_integers(key: object, count: int) -> NDArray[np.uint32]:
    return np.frombuffer(hashlib.shake_128(json.encode(key)).digest(4 * count), dtype="<u4")


def random_fractions(key: object, count: int) -> NDArray[np.float64]:
    """Strictly between 0 and 1."""
    return (random_integers(key, count).astype(np.float64) + 0.5) / 2**32


class SeededRandom:
    """One random choice after another."""

    def __init__(self, *key: object) -> None:
        self._keys = ((key, index) for index in count())

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + int(random_integers(next(self._keys), 1)[0]) % (high - low + 1)

    def uniform(self, low: float, high: float) -> float:
        return low + float(random_fractions(next(self._keys), 1)[0]) * (high - low)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return [items[index] for index in np.argsort(random_integers(next(self._keys), len(items)), kind="stable")]
