"""Reads CSV as spreadsheets save it, with any usual delimiter."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from benchproof.errors import InputError
from benchproof.importers.parsing.tables.grid import LINES_TO_JUDGE, Grid, TableLine, filled, find_header, trimmed
from benchproof.text.numerals import is_numeral

csv.field_size_limit(2**24)  # a cell can hold a whole prompt

_DELIMITERS = ("\t", ";", ",", "|")


def read_delimited(text: str, name: str, title: str) -> Grid | None:
    if (delimiter := _delimiter(text)) is None:
        return None
    try:
        lines = list(_lines(text, delimiter, strict=True))
    except csv.Error as error:
        raise InputError(f"{name}: not valid CSV: {error}. Check its quotes.") from None
    return Grid(name, lines, title, delimiter, frozenset(line[0] for line in lines if _is_comment(line)))


def _delimiter(text: str) -> str | None:
    """The one that gives the widest header, with rows to match."""
    widths = {}
    for delimiter in _DELIMITERS:
        try:
            lines = list(islice((line for line in _lines(text, delimiter) if not _is_comment(line)), LINES_TO_JUDGE))
        except csv.Error:
            continue
        if header := find_header(lines):
            below = [cells for number, cells in lines if number > header[0] and cells != header[1]]
            fitting = [cells for cells in below if len(cells) > 1 and any(map(is_numeral, cells))]
            if 2 * len(fitting) >= len(below) and (fitting or len(lines) == 1):
                widths[delimiter] = filled(header[1])
    return max(widths, key=widths.__getitem__, default=None)


def _is_comment(line: TableLine) -> bool:
    return line[1][0].startswith("# ")


def _lines(text: str, delimiter: str, strict: bool = False) -> Iterator[TableLine]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=False)
    for cells in filter(None, map(trimmed, reader)):
        if strict and any(cell.count("\n") > 1 and cell.count(delimiter) >= 2 * cell.count("\n") for cell in cells):
            raise csv.Error(f"a quote above line {reader.line_num} swallows the rows after it")
        yield reader.line_num, cells
