"""Objects and lists that note which of their parts an importer reads, so that an extract can leave out the rest."""

from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, ValuesView
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Any

from benchproof.importers.parsing.jsontext import has_only_numbers


@dataclass(frozen=True)
class StandIn:
    """What an extract has in place of a value."""

    value: Any


# The importer asked whether the key is there, and never for its value.
ONLY_NAMED = StandIn(None)

Notes = dict[Any, Any]  # a key or an index -> the value that was read, or its StandIn


class NotedObject(dict[str, Any]):
    """Going through the keys reads nothing. Going through the values reads them all."""

    __slots__ = ("notes",)

    def __init__(self, values: Mapping[str, Any], notes: Notes | None = None) -> None:
        super().__init__(values)
        self.notes = {} if notes is None else notes

    def __contains__(self, key: object) -> bool:
        if found := super().__contains__(key):
            self.notes.setdefault(key, ONLY_NAMED)
        return found

    def __getitem__(self, key: str) -> Any:
        return _read(self.notes, key, super().__getitem__(key))

    def __iter__(self) -> Iterator[str]:
        # Unless this is overridden, `dict(...)` and `**` copy the values without calling `__getitem__`.
        return super().__iter__()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if super().__contains__(key) else default

    def items(self) -> Any:
        return ItemsView(self)

    def values(self) -> Any:
        return ValuesView(self)


class NotedList(list[Any]):
    __slots__ = ("notes",)

    def __init__(self, values: Iterable[Any]) -> None:
        super().__init__(values)
        self.notes: Notes = {}

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        if isinstance(places, range):
            return [self[place] for place in places]
        return _read(self.notes, places, super().__getitem__(places))

    def __iter__(self) -> Iterator[Any]:
        return (_read(self.notes, index, value) for index, value in enumerate(super().__iter__()))


class NotedKeys(AbstractSet[str]):
    """The keys by which a format is told. An extract must have those that were looked for, or nobody could tell it."""

    def __init__(self, keys: Iterable[str], note: Callable[[str], object]) -> None:
        self._keys, self._note = frozenset(keys), note

    def __contains__(self, key: Any) -> bool:
        if found := key in self._keys:
            self._note(key)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    @classmethod
    def _from_iterable(cls, keys: Iterable[Any]) -> frozenset[Any]:
        return frozenset(keys)


def noted(value: Any) -> Any:
    """A list of measurements stays as it is, and counts as read as a whole."""
    if type(value) is dict:
        return NotedObject(value)
    return NotedList(value) if type(value) is list and not has_only_numbers(value) else value


def unnoted(value: Any) -> Any:
    """A copy of an object or a list, for a look that an extract need not allow."""
    if isinstance(value, NotedObject):
        return dict(dict.items(value))
    return list.copy(value) if isinstance(value, NotedList) else value


def _read(notes: Notes, key: Any, value: Any) -> Any:
    known = notes.get(key, ONLY_NAMED)
    if known is ONLY_NAMED:
        known = notes[key] = noted(value)
    return value if type(known) is StandIn else known
