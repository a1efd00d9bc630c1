"""A log's rows, from CSV or JSON. They come in batches, so that memory never holds a million of them as objects."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, compress, count, islice, repeat
from operator import itemgetter
from typing import Any

from msgspec import DecodeError, json

from benchproof.errors import InputError
from benchproof.text import wording
from benchproof.text.json_values import json_values
from benchproof.text.tables.delimited import find_delimiter
from benchproof.text.tables.grid import LINES_TO_JUDGE, TableLine, find_header, trimmed

Row = dict[str, Any]

_BATCH_ROWS = 2_000
_PIECE_CHARS = 250_000
_OPENING = re.compile(r"(?:(?:```|//|# ).*\n|\n)*+")
_JSON_START = re.compile(r"\s*(\{|\[\s*[{\]])")
_NOT_IN_A_NAME = re.compile(r"[^\w.]|_")
_MOST_DEPTH = 3
_MOST_OPENED = 200  # columns at each depth, in search of objects


@dataclass(frozen=True)
class Batch:
    name: str  # the file's
    numbers: Sequence[int]  # of each row's line, or of its entry in an array
    rows: "Objects | Table"
    is_array: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def delimiter(self) -> str | None:
        return self.rows.delimiter if isinstance(self.rows, Table) else None

    def error(self, index: int, message: str) -> InputError:
        place = f"{self.name}: entry " if self.is_array else f"{self.name}:"
        return InputError(f"{place}{self.numbers[index]}: {message}.")

    def column(self, path: str) -> Sequence[Any]:
        """Each row's value, or None. Case and separators in a name don't count, and a dot leads into an object."""
        return self.rows.find(path) or [None] * len(self)

    def paths(self) -> list[str]:
        """The names of its columns, and then those of the fields inside them."""
        found: list[str] = []
        level: dict[str, _Rows] = {"": self.rows}
        for _ in range(_MOST_DEPTH):
            inner = {f"{above}{key}": (rows, key) for above, rows in level.items() for key in rows.names}
            found += inner
            level = {f"{path}.": rows.inside(key) for path, (rows, key) in islice(inner.items(), _MOST_OPENED)}
        return found


class _Rows(ABC):
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._insides: dict[str, Objects] = {}

    @abstractmethod
    def under(self, name: str) -> Sequence[Any]: ...

    @abstractmethod
    def as_objects(self) -> list[Row]: ...

    def inside(self, name: str) -> "Objects":
        """The objects that a column holds. A row with anything else there has an empty one."""
        if name not in self._insides:
            values = self.under(name)
            if set(map(type, values)) != {dict}:
                values = [value if isinstance(value := as_json(one), dict) else {} for one in values]
            self._insides[name] = Objects(list(values))
        return self._insides[name]

    def find(self, path: str) -> Sequence[Any] | None:
        if spellings := sorted((name for name in self.names if plain(name) == plain(path)), key=path.__ne__):
            values, *others = map(self.under, spellings)
            for other in others:
                values = [later if value is None else value for value, later in zip(values, other, strict=True)]
            return values
        for name in self.names:
            if plain(path).startswith(f"{plain(name)}."):
                return self.inside(name).find(path.split(".", name.count(".") + 1)[-1])
        return None


class Objects(_Rows):
    def __init__(self, rows: list[Row]) -> None:
        super().__init__([*rows[0], *sorted(set[str]().union(*rows) - rows[0].keys())])
        self._rows = rows

    def under(self, name: str) -> Sequence[Any]:
        return [*map(dict.get, self._rows, repeat(name))]

    def as_objects(self) -> list[Row]:
        return self._rows


class Table(_Rows):
    def __init__(self, header: list[str], rows: list[list[str]], delimiter: str) -> None:
        super().__init__(header)
        self.delimiter = delimiter
        self._rows = rows

    def under(self, name: str) -> Sequence[Any]:
        return [*map(itemgetter(self.names.index(name)), self._rows)]

    def as_objects(self) -> list[Row]:
        return [dict(zip(self.names, cells, strict=False)) for cells in self._rows]


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """`Request tokens`, `request_tokens` and `requestTokens` are one name."""
    return _NOT_IN_A_NAME.sub("", name).lower()


def as_json(value: Any) -> Any:
    """A table holds an object or a list as JSON text. Any other value stays as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(DecodeError, RecursionError, UnicodeError):
            return json.decode(value)
    return value


def batches(text: str, name: str) -> Iterator[Batch]:
    """Comments at the top, and a Markdown fence around it all, are passed over."""
    if (opening := _OPENING.match(text)) and opening[0].strip():
        text = "\n" * opening[0].count("\n") + text[opening.end() :].rstrip().removesuffix("\n```")
    return _json_batches(text, name) if _JSON_START.match(text) else _csv_batches(text, name)


def _pieces(text: str) -> Iterator[str]:
    """Whole lines, a few thousand at a time."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _PIECE_CHARS) + 1 or len(text)
        yield text[start:end]
        start = end


def _json_batches(text: str, name: str) -> Iterator[Batch]:
    """Plain JSON Lines are read a piece at a time. From the first piece that is anything else, a slower reader takes
    over, which knows arrays, values of many lines and NaN, and which says where a mistake is."""
    decoder, lines_read, chars_read = json.Decoder(Row), 0, 0
    for piece in _pieces(text):
        lines = piece.removesuffix("\n").split("\n")
        numbers = [*compress(count(lines_read + 1), map(str.strip, lines))]
        try:
            rows = [*map(decoder.decode, filter(str.strip, lines))]
        except (DecodeError, RecursionError):
            yield from _any_json_batches("\n" * lines_read + text[chars_read:], name)
            return
        if rows:
            yield Batch(name, numbers, Objects(rows))
        lines_read, chars_read = lines_read + len(lines), chars_read + len(piece)


def _any_json_batches(text: str, name: str) -> Iterator[Batch]:
    values: Iterator[tuple[int, Any]] = json_values(text, name)
    first = next(values)
    is_array = isinstance(first[1], list)
    if is_array and (more := next(values, None)):
        raise InputError(f"{name}:{more[0]}: more follows the array. Give one array, or one object on each line.")
    values = zip(count(1), first[1]) if is_array else chain([first], values)
    while numbered := list(islice(values, _BATCH_ROWS)):
        rows = [row if isinstance(row, dict) else {} for _, row in numbered]
        batch = Batch(name, [number for number, _ in numbered], Objects(rows), is_array)
        if not all(rows):
            raise batch.error(rows.index({}), "expected an object, with a request's time and its lengths or its body")
        yield batch


def _csv_batches(text: str, name: str) -> Iterator[Batch]:
    delimiter = find_delimiter(next(_pieces(text), "")) or ","
    groups = _csv_lines(text, name, delimiter)
    opening = [line for line in next(groups, []) if _has_values(line[1])]
    if not opening:
        return
    if (found := find_header([(number, trimmed(cells)) for number, cells in opening[:LINES_TO_JUDGE]])) is None:
        raise InputError(f"{name}: it is neither JSON Lines nor CSV with a line of column names at its top.")
    start, header = found
    if twice := [column for column in header if column and header.count(column) > 1]:
        raise InputError(f"{name}:{start}: the column '{twice[0]}' is there twice. Rename one.")
    for lines in chain([[line for line in opening if line[0] > start]], groups):
        if rows := lines if _are_all_rows(lines, header) else list(_rows_among(lines, header, name)):
            yield Batch(name, [*map(itemgetter(0), rows)], Table(header, [*map(itemgetter(1), rows)], delimiter))


def _csv_lines(text: str, name: str, delimiter: str) -> Iterator[list[TableLine]]:
    lines = chain.from_iterable(map(io.StringIO, _pieces(text)))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        while group := [(reader.line_num, cells) for cells in islice(reader, _BATCH_ROWS)]:
            yield group
    except csv.Error as error:
        raise InputError(f"{name}:{reader.line_num}: not valid CSV: {error}. Check its quotes.") from None


def _are_all_rows(lines: list[TableLine], header: list[str]) -> bool:
    """A quick look, which nearly every batch passes. It spares them `_rows_among`."""
    rows = [*map(itemgetter(1), lines)]
    if set(map(len, rows)) != {len(header)}:
        return False
    firsts = [*map(itemgetter(0), rows)]
    return all(firsts) and not any(sign in "\n".join(firsts) for sign in ("# ", header[0]))


def _rows_among(lines: list[TableLine], header: list[str], name: str) -> Iterator[TableLine]:
    for number, cells in lines:
        # Files that were joined have a header each.
        if not _has_values(cells) or (header[0] in cells[0] and trimmed(cells) == header):
            continue
        if len(cells) < len(header) or any(map(str.strip, cells[len(header) :])):
            values = wording.count(len(cells), "value")
            raise InputError(f"{name}:{number}: it has {values}, and the header has {len(header)}.")
        yield number, cells


def _has_values(cells: list[str]) -> bool:
    return any(map(str.strip, cells)) and not cells[0].startswith("# ")
