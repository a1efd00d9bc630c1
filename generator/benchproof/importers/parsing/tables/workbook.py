"""Reads the sheets of an `.xlsx` workbook as text cells, as a spreadsheet would save each of them as CSV."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any
from xml.etree import ElementTree

from openpyxl.reader.excel import ExcelReader
from openpyxl.worksheet.cell_range import CellRange

from benchproof.errors import InputError
from benchproof.importers.parsing.archives import zip_members
from benchproof.importers.parsing.tables.grid import Grid, trimmed
from benchproof.text.numerals import Mark, decimal_mark, readings

MAX_WORKBOOK_MB = 64  # unpacked
MAX_CELLS = 5_000_000  # the blank ones before and between the others count

_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format

_Values = dict[int, list[Any]]  # by the row's number


@dataclass(frozen=True)
class Workbook:
    sheets: list[Grid]
    mark: Mark | None  # of the numbers that are stored as text
    text: str  # all that is written in it, with its comments, formulas and properties


class _Percentage(float):
    """A number whose format shows a hundred times its value."""


def read_workbook(data: bytes, name: str, decimal: Mark | None) -> Workbook:
    parts = {member.path: member.data for member in zip_members(data, name, MAX_WORKBOOK_MB)}
    reader = _SheetReader(name, parts)
    try:
        with warnings.catch_warnings(action="ignore"):  # they are about styles and extensions
            sheets = dict(reader.sheets(data))
        asides = list(reader.asides())
    except InputError:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged file
        raise InputError(f"{name}: not a whole .xlsx workbook ({error}). Save it again, or as CSV.") from error
    texts = (value for rows in sheets.values() for row in rows.values() for value in row if isinstance(value, str))
    mark = decimal or decimal_mark(texts)
    grids = [_grid(f"{name}[{title}]", title, rows, mark) for title, rows in sheets.items()]
    written = ["\t".join(cells) for grid in grids for _, cells in grid.lines]
    return Workbook([grid for grid in grids if grid.lines], mark, "\n".join([*written, *sheets, *asides]))


class _SheetReader:
    def __init__(self, name: str, parts: dict[str, bytes | None]) -> None:
        self._name = name
        self._unread = {path: data for path, data in parts.items() if data and path.endswith((".xml", ".rels"))}
        self._formulas: list[str] = []
        self._cells = 0

    def sheets(self, data: bytes) -> Iterator[tuple[str, _Values]]:
        reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        reader.read()
        paths = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        sheet: Any
        for sheet in reader.wb.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            rows: _Values = {}
            for number, row in enumerate(sheet.iter_rows(), 1):
                self._count(len(row) or 1)
                if any(cell.value is not None for cell in row):
                    rows[number] = [_value(cell) for cell in row]
            for merged in self._merged(self._unread.pop(paths[sheet.title]), sheet.title):
                self._fill_down(rows, merged)
            yield sheet.title, rows

    def asides(self) -> Iterator[str]:
        """What is written outside the cells' values. A secret may stand there too."""
        yield from self._formulas
        for path, data in self._unread.items():
            for element in () if path.endswith("sharedStrings.xml") else ElementTree.fromstring(data).iter():
                link = element.get("Target") if element.get("TargetMode") == "External" else None
                yield from filter(None, (element.text, link, element.get("connection")))

    def _merged(self, xml: bytes, title: str) -> Iterator[CellRange]:
        """openpyxl's streaming reader tells neither of merged cells nor of a formula that has no result."""
        for _, element in ElementTree.iterparse(io.BytesIO(xml)):
            if element.tag.endswith("}mergeCell"):
                yield CellRange(element.attrib["ref"])
            elif element.tag.endswith("}row"):
                for cell in element.iterfind("{*}c[{*}f]"):
                    self._formulas.append(cell.findtext("{*}f", ""))
                    if not cell.findtext("{*}v") and cell.get("t") != "str":
                        raise InputError(
                            f"{self._name}[{title}]: the formula in {cell.get('r')} has no saved result. "
                            "Open the workbook in a spreadsheet, and save it."
                        )
                element.clear()

    def _fill_down(self, rows: _Values, merged: CellRange) -> None:
        """A merged cell holds for each of its rows. Across columns it is a title, and stands once."""
        top, column = rows.get(merged.min_row, []), merged.min_col - 1
        for number in range(merged.min_row + 1, merged.max_row + 1) if column < len(top) else ():
            self._count(column + 1)
            if row := rows.get(number):
                row += [None] * (column + 1 - len(row))
                row[column] = top[column]

    def _count(self, cells: int) -> None:
        self._cells += cells
        if self._cells > MAX_CELLS:
            raise InputError(f"{self._name}: its sheets span more than {MAX_CELLS:,} cells, the limit.")


def _value(cell: Any) -> Any:
    is_percentage = type(cell.value) in (int, float) and "%" in _LITERAL.sub("", cell.number_format or "")
    return _Percentage(cell.value) if is_percentage else cell.value


def _grid(name: str, title: str, rows: _Values, mark: Mark | None) -> Grid:
    lines = ((number, trimmed(_text(value, mark) for value in row)) for number, row in rows.items())
    return Grid(name, [line for line in lines if line[1]], title)


def _text(value: Any, mark: Mark | None) -> str:
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    if not isinstance(value, float):
        return "" if value is None else str(value)
    is_percentage = isinstance(value, _Percentage)
    text = f"{value * 100 if is_percentage else value:.15g}"  # a spreadsheet's own precision
    # Beside text such as 98,5, the number 1.234 must not be taken for a thousand.
    return (text.replace(".", ",") if mark == "comma" and len(readings(text)) > 1 else text) + "%" * is_percentage
