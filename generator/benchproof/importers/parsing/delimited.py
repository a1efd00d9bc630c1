"""Reads CSV as spreadsheets save it: any usual delimiter, a title above the header, blank rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from benchproof.errors import InputError
from benchproof.importers.facts import plain_key
from benchproof.text.numerals import is_numeral

TableLine = tuple[int, list[str]]  # its number, and its cells

csv.field_size_limit(2**24)  # a cell can hold a whole prompt

_DELIMITERS = ("\t", ";", ",", "|")
_LINES_TO_JUDGE = 40
_RULE = re.compile(r":?[-=]{3,}:?")
_SUMMING = re.compile(r"((grand|sub) ?)?totals?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    name: str
    text: str
    delimiter: str
    header: TableLine

    @property
    def columns(self) -> list[str]:
        return [column for column in self.header[1] if column]

    def lines(self) -> list[TableLine]:
        """Every line that has something in it, the header and what is above it included."""
        try:
            return list(_lines(self.text, self.delimiter, strict=True))
        except csv.Error as error:
            raise InputError(f"{self.name}: not valid CSV: {error}. Check its quotes.") from None

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """The rows under the header, less repeats of the header and a spreadsheet's totals."""
        start, header = self.header
        [(column, times)] = Counter(map(plain_key, self.columns)).most_common(1)
        if times > 1:
            raise InputError(f"{self.name}:{start}: the column '{column}' is there twice. Rename one.")
        for number, cells in self.lines():
            if number <= start or cells == header or _SUMMING.fullmatch(next(filter(None, cells))):
                continue
            if len(cells) > len(header):
                raise InputError(
                    f"{self.name}:{number}: this row has {len(cells)} values for {len(header)} columns. "
                    f"Quote a value that holds '{self.delimiter}', or give its column a name."
                )
            padded = cells + [""] * (len(header) - len(cells))
            yield number, {column: cell for column, cell in zip(header, padded, strict=True) if column}


def find_table(text: str, name: str) -> Table | None:
    """Tries each delimiter. The one that gives the widest header, with rows to match, is the file's."""
    best: tuple[int, Table] | None = None
    for delimiter in _DELIMITERS:
        try:
            lines = list(islice(_lines(text, delimiter, strict=False), _LINES_TO_JUDGE))
        except csv.Error:
            continue
        if header := _header(lines):
            below = [cells for number, cells in lines if number > header[0]]
            fitting = [cells for cells in below if len(cells) > 1 and any(map(is_numeral, cells))]
            score = _filled(header[1])
            if (2 * len(fitting) >= len(below) and (fitting or len(lines) == 1)) and (not best or score > best[0]):
                best = score, Table(name, text, delimiter, header)
    return best[1] if best else None


def _header(lines: list[TableLine]) -> TableLine | None:
    """The fullest line above the first that is a row of numbers. A title may hold a year, so it takes two."""
    above: list[TableLine] = []
    for number, cells in lines:
        numbers = sum(map(is_numeral, cells))
        if numbers > 1 and above:
            break
        if not numbers and _filled(cells) > 1:
            above.append((number, cells))
    return max(above, key=lambda line: _filled(line[1]), default=None)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _lines(text: str, delimiter: str, strict: bool) -> Iterator[TableLine]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=False)
    for row in reader:
        cells = [cell.strip().lstrip("\ufeff") for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if strict and any(cell.count("\n") > 1 and cell.count(delimiter) >= 2 * cell.count("\n") for cell in cells):
            raise csv.Error(f"a quote above line {reader.line_num} swallows the rows after it")
        if cells and not cells[0].startswith("# ") and not all(_RULE.fullmatch(cell) for cell in cells if cell):
            yield reader.line_num, cells
