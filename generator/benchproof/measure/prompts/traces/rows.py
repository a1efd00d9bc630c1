"""A log's rows, from CSV or JSON. They come in batches, so that memory never holds a million of them as objects."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, count, islice
from typing import Any

from msgspec import DecodeError, json

from benchproof.errors import InputError
from benchproof.text import wording
from benchproof.text.json_values import json_values
from benchproof.text.tables.delimited import find_delimiter
from benchproof.text.tables.grid import LINES_TO_JUDGE, find_header, trimmed

Row = dict[str, Any]

_BATCH_ROWS = 5_000
_PIECE_CHARS = 1_000_000
_JSON_START = re.compile(r"\s*(\{|\[\s*[{\]])")
_NOT_IN_A_NAME = re.compile(r"[^\w.]|_")
_MOST_DEPTH = 3


@dataclass(frozen=True)
class Batch:
    name: str  # the file's
    rows: list[Row]
    numbers: Sequence[int]  # of each row's line, or of its entry in an array
    is_array: bool = False
    delimiter: str | None = None  # None for JSON

    def error(self, index: int, message: str) -> InputError:
        place = f"{self.name}: entry " if self.is_array else f"{self.name}:"
        return InputError(f"{place}{self.numbers[index]}: {message}.")

    @cached_property
    def _keys(self) -> list[str]:
        return _keys_of(self.rows)

    def column(self, path: str) -> list[Any]:
        """Each row's value, or None. Case and separators in a name don't count, and a dot leads into an object."""
        return _column(self.rows, self._keys, path)

    def paths(self) -> list[str]:
        """The names of its columns, and then those of the fields inside them."""
        found: list[str] = []
        level = {"": self.rows}
        for _ in range(_MOST_DEPTH):
            inner = {f"{above}{key}": (rows, key) for above, rows in level.items() for key in _keys_of(rows)}
            found += inner
            level = {f"{path}.": _objects(rows, key) for path, (rows, key) in islice(inner.items(), 200)}
        return found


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
    return _json_batches(text, name) if _JSON_START.match(text) else _csv_batches(text, name)


def _keys_of(rows: list[Row]) -> list[str]:
    """In the order of the first row, and then of the alphabet."""
    first = rows[0] if rows else {}
    return [*first, *sorted(set[str]().union(*rows) - first.keys())]


def _objects(rows: list[Row], key: str) -> list[Row]:
    return [value for row in rows if isinstance(value := as_json(row.get(key)), dict)]


def _column(rows: list[Row], keys: list[str], path: str) -> list[Any]:
    spellings = sorted((key for key in keys if plain(key) == plain(path)), key=lambda key: key != path)
    if spellings:
        first, *others = spellings
        values = [row.get(first) for row in rows]
        for other in others:
            values = [row.get(other) if value is None else value for row, value in zip(rows, values, strict=True)]
        return values
    for key in keys:
        if plain(path).startswith(f"{plain(key)}."):
            inner = [value if isinstance(value := as_json(row.get(key)), dict) else {} for row in rows]
            return _column(inner, _keys_of(inner), path.split(".", key.count(".") + 1)[-1])
    return [None] * len(rows)


def _pieces(text: str) -> Iterator[str]:
    """Whole lines, about a megabyte at a time."""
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
        numbers = [number for number, line in enumerate(lines, lines_read + 1) if line.strip()]
        try:
            rows = [*map(decoder.decode, filter(str.strip, lines))]
        except (DecodeError, RecursionError):
            yield from _any_json_batches("\n" * lines_read + text[chars_read:], name)
            return
        if rows:
            yield Batch(name, rows, numbers)
        lines_read, chars_read = lines_read + len(lines), chars_read + len(piece)


def _any_json_batches(text: str, name: str) -> Iterator[Batch]:
    values: Iterator[tuple[int, Any]] = json_values(text, name)
    first = next(values)
    is_array = isinstance(first[1], list)
    if is_array and (more := next(values, None)):
        raise InputError(f"{name}:{more[0]}: more follows the array. Give one array, or one object on each line.")
    values = zip(count(1), first[1]) if is_array else chain([first], values)
    while numbered := list(islice(values, _BATCH_ROWS)):
        batch = Batch(name, [row for _, row in numbered], [number for number, _ in numbered], is_array)
        for index, row in enumerate(batch.rows):
            if not isinstance(row, dict):
                raise batch.error(index, "expected an object, with a request's time and its lengths or its body")
        yield batch


def _csv_batches(text: str, name: str) -> Iterator[Batch]:
    delimiter = find_delimiter(next(_pieces(text), "")) or ","
    lines = _csv_lines(text, name, delimiter)
    opening = list(islice(lines, LINES_TO_JUDGE))
    if not opening:
        return
    if (found := find_header([(number, trimmed(cells)) for number, cells in opening])) is None:
        raise InputError(f"{name}: it is neither JSON Lines nor CSV with a line of column names at its top.")
    start, header = found
    if twice := [column for column in header if column and header.count(column) > 1]:
        raise InputError(f"{name}:{start}: the column '{twice[0]}' is there twice. Rename one.")
    lines, width = chain((line for line in opening if line[0] > start), lines), len(header)
    while numbered := list(islice(lines, _BATCH_ROWS)):
        # Files that were joined have a header each.
        kept = [line for line in numbered if line[1][0].strip("\ufeff ") != header[0] or trimmed(line[1]) != header]
        batch = Batch(
            name, [dict(zip(header, cells, strict=False)) for _, cells in kept], [n for n, _ in kept], False, delimiter
        )
        for index, (_, cells) in enumerate(kept):
            if len(cells) != width and (len(cells) < width or len(trimmed(cells)) > width):
                raise batch.error(index, f"it has {wording.count(len(cells), 'value')}, and the header has {width}")
        if kept:
            yield batch


def _csv_lines(text: str, name: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are neither blank nor comments."""
    lines = chain.from_iterable(map(io.StringIO, _pieces(text)))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any(cells) and not cells[0].startswith("# ") and (len(cells) > 1 or cells[0].strip()):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{name}:{reader.line_num}: not valid CSV: {error}. Check its quotes.") from None
