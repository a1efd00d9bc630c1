"""Reads CSV as spreadsheets save it, with any usual delimiter."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from benchproof.errors import InputError
from benchproof.text.quantities import is_quantity
from benchproof.text.tables.grid import LINES_TO_JUDGE, Grid, TableLine, filled, find_header, trimmed

csv.field_size_limit(2**24)  # a cell can hold a whole prompt

_DELIMITERS = ("\t", ";", ",", "|")


def read_delimited(text: str, name: str, title: str) -> Grid | None:
    if (delimiter := find_delimiter(text)) is None:
        return None
    widths: dict[int, int] = {}
    try:
        lines = list(_lines(text, delimiter, widths, strict=True))
    except csv.Error as error:
        raise InputError(f"{name}: not valid CSV: {error}. Check its quotes.") from None
    last = text.rpartition("\n")[2]
    is_open = last.strip() and not last.rstrip().endswith('"')
    open_line = text.count("\n") + 1 if is_open else None
    if is_open and re.search(rf'(^|{re.escape(delimiter)}) *"[^"]*$', last) and last.count('"') % 2:
        raise InputError(f"{name}:{open_line}: the file ends inside a quoted value, so it is cut short.")
    comments = frozenset(line[0] for line in lines if _is_comment(line))
    return Grid(name, lines, title, delimiter, comments, widths=widths, open_line=open_line)


def find_delimiter(text: str) -> str | None:
    """The one that gives the widest header, with rows to match."""
    widths = {}
    for delimiter in _DELIMITERS:
        try:
            rows = (line for line in _lines(text, delimiter, {}) if not _is_comment(line))
            lines = list(islice(rows, LINES_TO_JUDGE))
        except csv.Error:
            continue
        if header := find_header(lines):
            below = [cells for number, cells in lines if number > header[0] and cells != header[1]]
            fitting = [cells for cells in below if len(cells) > 1 and any(map(is_quantity, cells))]
            if 2 * len(fitting) >= len(below) and (fitting or len(lines) == 1):
                widths[delimiter] = filled(header[1])
    return max(widths, key=widths.__getitem__, default=None)


def _is_comment(line: TableLine) -> bool:
    return line[1][0].startswith("# ")


def _lines(text: str, delimiter: str, widths: dict[int, int], strict: bool = False) -> Iterator[TableLine]:
    """It notes in `widths` how many cells each line has."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=False)
    for row in reader:
        if not (cells := trimmed(row)):
            continue
        widths[reader.line_num] = len(row)
        if strict and any(cell.count("\n") > 1 and cell.count(delimiter) >= 2 * cell.count("\n") for cell in cells):
            raise csv.Error(f"a quote above line {reader.line_num} swallows the rows after it")
        yield reader.line_num, cells
