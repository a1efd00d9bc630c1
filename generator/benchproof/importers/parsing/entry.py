"""One object or table row of a source, read with errors that name its place."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from benchproof.errors import InputError
from benchproof.importers.facts import Facts, canonical, plain_key, typed
from benchproof.importers.parsing.noted import NotedObject, StandIn
from benchproof.importers.parsing.units import make_figure
from benchproof.record.types import Figure
from benchproof.text.numerals import Mark, describe, read_numeral
from benchproof.text.quantities import split_unit


class _Fields(Mapping[str, Any]):
    """Values under their plain keys. A value is read only when it is asked for."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data, self._written = data, {plain_key(key): key for key in data}

    def __contains__(self, key: object) -> bool:
        return key in self._written and self._written[key] in self._data

    def __getitem__(self, key: str) -> Any:
        return self._data[self._written[key]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._written)

    def __len__(self) -> int:
        return len(self._written)


@dataclass(frozen=True)
class Entry:
    """Keys are looked up in lower case, with `_` for spaces and hyphens. What is absent reads as None, or as empty."""

    data: Mapping[str, Any]
    where: str
    mark: Mark | None = "point"

    @cached_property
    def fields(self) -> Mapping[str, Any]:
        return _Fields(self.data)

    def has(self, *keys: str) -> bool:
        return all(key in self.fields for key in keys)

    def get(self, key: str) -> Any:
        return self.data[key] if key in self.data else self.fields.get(key)

    def select(self, is_wanted: Callable[[str], object]) -> dict[str, Any]:
        """The fields whose keys are wanted. The others are not read, and so not published."""
        return {key: self.fields[key] for key in self.fields if is_wanted(key)}

    def keep_instead(self, key: str, value: Any) -> None:
        """Gives the file's extract a value that reads alike, in place of one that is private."""
        if isinstance(self.data, NotedObject) and key in self.data:
            self.data.notes[key] = StandIn(value)

    def child(self, *keys: str) -> "Entry":
        """The object at a path of keys."""
        entry = self
        for key in keys:
            value = entry.get(key)
            entry = Entry(value if isinstance(value, dict) else {}, f"{entry.where}: {key}", self.mark)
        return entry

    def children(self, key: str) -> list["Entry"]:
        """The objects in a list."""
        items = enumerate(self.items(key))
        return [Entry(item, f"{self.where}: {key}[{i}]", self.mark) for i, item in items if isinstance(item, dict)]

    def items(self, key: str) -> list[Any]:
        value = self.get(key)
        return value if isinstance(value, list) else []

    def number(self, key: str) -> float | None:
        with self.reading(key):
            numeral = read_numeral(self.get(key), self.mark)
        return numeral.value if numeral else None

    def figure(self, metric: str, key: str, unit: str | None = None, **fields: Any) -> list[Figure]:
        """No figure, or one. A number that was written as text is taken to be rounded to its last digit."""
        value, own_unit = split_unit(self.get(key))
        with self.reading(key):
            numeral = read_numeral(value, self.mark)
            if numeral is None:
                return []
            numeral = numeral if isinstance(value, str) else replace(numeral, resolution=None)
            return [make_figure(metric, numeral, own_unit or unit, **fields)]

    def facts(self, values: Mapping[str, Any]) -> Facts:
        """The values under their proper keys and in their proper types, without the blank ones."""
        facts = {}
        for key, value in values.items():
            with self.reading(key):
                if (fact := typed(canonical(key), value, self.mark)) is not None:
                    facts[canonical(key)] = fact
        return facts

    @contextmanager
    def reading(self, key: str) -> Iterator[None]:
        """Turns a ValueError into a message about the key."""
        try:
            yield
        except ValueError as error:
            raise InputError(f"{self.where}: {key}: {error}") from None

    def whole(self, key: str) -> int | None:
        with self.reading(key):
            return whole(self.number(key))


def whole(value: Any) -> int | None:
    """A count of tokens or events. Raises ValueError."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 2**53 or value % 1:
        raise ValueError(f"expected a count, but found {describe(value)}.")
    return int(value)


def microseconds(value: Any, per_unit: float) -> int | None:
    """A time as a request stores it. Raises ValueError."""
    if value is None:
        return None
    if type(value) not in (int, float) or not 0 <= value < 2**62 / per_unit:
        raise ValueError(f"expected a time, but found {describe(value)}.")
    rounded: int = round(value * per_unit)
    return rounded


def all_microseconds(values: list[Any], per_unit: float) -> list[int]:
    """As `microseconds` of each, with 0 for None."""
    if set(map(type, values)) == {float}:
        times = np.array(values) * per_unit
        if ((times >= 0) & (times < 2**62)).all():
            return list(np.rint(times).astype(np.int64).tolist())
    return [microseconds(value, per_unit) or 0 for value in values]
