"""The items that one part of a map reads, and the value of a field for each of them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from benchproof.errors import InputError
from benchproof.importers.facts import plain_key
from benchproof.importers.maps.model import Field, as_field
from benchproof.importers.maps.paths import ABSENT, Every, Level, Place, find, nearest_key, parse_each, parse_path, walk
from benchproof.importers.parsing.noted import unnoted
from benchproof.importers.parsing.pattern import Pattern
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.parsing.tables.table import Table
from benchproof.importers.parsing.tables.tabular import TITLE_KEY
from benchproof.text.numerals import Mark, describe, is_numeral, read_numeral

T = TypeVar("T")

COLUMN_KEY = "column"


@dataclass(frozen=True)
class Items:
    places: list[Place]
    mark: Mark | None
    name: str  # the file's
    keys_read: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, file: SourceFile, tables: list[Table] | None = None) -> "Items":
        """The rows of its tables, or the top-level values. A top-level list stands for its elements."""
        if file.table:
            entries = file.tabular.entries(tables) if tables else file.entries
            levels = [Level(entry.data, entry.where) for entry in entries]
        else:
            levels = [level for line, value in file.json for level in _top(file.name, line, value)]
        count = len(levels)
        return cls([(replace(level, position=(i, count)),) for i, level in enumerate(levels)], file.mark, file.name)

    def by_column(self, wanted: Collection[str] | None = None) -> "Items":
        """Turns the rows of tables, whose first cells are keys. Only the rows with `wanted` plain keys are read."""
        tables: list[dict[str, Level]] = []
        seen: set[tuple[str, Any]] = set()
        for level in (place[-1] for place in self.places):
            cells = unnoted(level.value)
            first, *others = (column for column in cells if column != TITLE_KEY)
            key, title = cells[first], cells.get(TITLE_KEY)
            if not tables or (key, title) in seen or all(title != other for _, other in seen):
                tables.append({})
                seen.clear()
            seen.add((key, title))
            for column in others if key and (wanted is None or plain_key(key) in wanted) else ():
                names = {COLUMN_KEY: column} | ({TITLE_KEY: level.value[TITLE_KEY]} if title else {})
                item = tables[-1].setdefault(column, Level(names, f"{level.where}: {column}"))
                item.value[level.value[first]] = level.value[column]
        return replace(self, places=[(item,) for table in tables for item in table.values()])

    def each(self, path: str | None) -> "Items":
        steps = parse_each(path or "")
        if steps[:1] == (Every.ITEM,) and not any(isinstance(place[-1].value, list) for place in self.places):
            steps = steps[1:]  # the top-level list has been opened already
        try:
            return Items([found for place in self.places for found in walk(place, steps)], self.mark, self.name)
        except ValueError as error:
            raise InputError(str(error)) from None

    def where(self, wanted: dict[str, str | list[str]]) -> "Items":
        """Nothing counts as read of an item that is passed over, unless all are."""
        if not wanted:
            return self
        passing = dict(
            enumerate(tuple(replace(one, value=unnoted(one.value)) for one in place) for place in self.places)
        )
        for path, values in wanted.items():
            found = replace(self, places=list(passing.values())).column(path, path, lambda value: value)
            allowed = [values] if isinstance(values, str) else values
            passing = {i: passing[i] for i, value in zip(passing, found, strict=True) if self._among(value, allowed)}
        places = [self.places[index] for index in passing]
        for path in wanted:
            find(parse_path(path), places or self.places)
        return replace(self, places=places)

    def column(self, key: str, given: str | Field | None, convert: Callable[[Any], T]) -> list[T | None]:
        """A value for each item, or None. `convert` raises ValueError, and the message then gets its place."""
        if given is None:
            return [None] * len(self.places)
        spec = as_field(given)
        pattern = Pattern(spec.pattern) if spec.pattern is not None else None
        column: list[T | None] = []
        for place, value in zip(self.places, self._raw(spec), strict=True):
            try:
                value = self._cleaned(key, value, spec, pattern)
                column.append(None if value is None else convert(value))
            except ValueError as error:
                raise InputError(f"{place[-1].where}: {spec.path or key}: {error}") from None
        return column

    def _raw(self, spec: Field) -> list[Any]:
        if spec.path is None:
            return [spec.value] * len(self.places)
        path = parse_path(spec.path)
        self.keys_read.update(plain_key(str(key)) for key in (path.text, path.steps[0]) if path.outward == 0)
        try:
            values = find(path, self.places)
        except ValueError as error:
            raise InputError(f"{self.name}: {spec.path}: {error}") from None
        if values and not spec.optional and all(value is ABSENT for value in values):
            hint = f"{nearest_key(path, self.places)} If a file may lack it, write `optional: true`.".strip()
            raise InputError(f"{self.name}: the map reads '{spec.path}', which no item has. {hint}")
        return values

    def _cleaned(self, key: str, value: Any, spec: Field, pattern: Pattern | None) -> Any:
        if value is ABSENT or value is None or value == "" or self._among(value, spec.missing):
            return None
        if pattern:
            if not (parts := pattern.match(str(value))):
                raise ValueError(f"{describe(value)} does not fit the pattern {pattern.text}.")
            value = parts[pattern.field_for(key)]
        return next((new or None for old, new in spec.names.items() if self._among(value, [old])), value)

    def _among(self, value: Any, texts: list[str]) -> bool:
        """Case does not count, and neither does the way in which a number is written."""
        if not texts or isinstance(value, dict | list):
            return False
        own = "" if value is None else str(value).strip().casefold()
        return any(own == text.strip().casefold() or self._same_number(own, text) for text in texts)

    def _same_number(self, own: str, text: str) -> bool:
        if not (is_numeral(own) and is_numeral(text)):
            return False
        ours, theirs = read_numeral(own, self.mark or "point"), read_numeral(text)
        return bool(ours and theirs and ours.value == theirs.value)


def _top(name: str, line: int, value: Any) -> list[Level]:
    if isinstance(value, list):
        return [Level(item, f"{name}: item {index}") for index, item in enumerate(value, 1)]
    return [Level(value, f"{name}:{line}")]
