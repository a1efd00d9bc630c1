"""Reads the sheets of an `.xlsx` workbook as text cells, as a spreadsheet would save each of them as CSV."""

import io
import posixpath
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, time
from typing import Any
from xml.etree import ElementTree

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from benchproof.errors import InputError
from benchproof.text import wording
from benchproof.text.archives import zip_members
from benchproof.text.numerals import Mark, decimal_mark, readings
from benchproof.text.quantities import bare_number, unit_named
from benchproof.text.tables.grid import Grid, trimmed

MAX_WORKBOOK_MB = 64  # unpacked
MAX_CELLS = 5_000_000  # the blank ones before and between the others count
MAX_SHEET_ROWS = 100_000  # with a value in them, under the first

_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is)[ >]")
_ROW_END = re.compile(rb"</(?:\w+:)?row>")
_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format

_Values = dict[int, list[Any]]  # by the row's number


@dataclass(frozen=True)
class Workbook:
    sheets: list[Grid]  # what a reader sees of it
    notes: list[str]
    mark: Mark | None  # of the numbers that are stored as text
    text: str  # all that is written in it, with its comments, formulas and properties


@dataclass
class _SheetCells:
    title: str
    is_hidden: bool
    rows: _Values = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)  # from 0

    def shown(self) -> _Values:
        return {
            number: [value for index, value in enumerate(row) if index not in self.hidden_columns]
            for number, row in self.rows.items()
            if number not in self.hidden_rows
        }


@dataclass(frozen=True)
class _WithUnit:
    """A number whose format shows it as a percentage, or puts a unit after it."""

    shown: float
    unit: str


def read_workbook(data: bytes, name: str, decimal: Mark | None) -> Workbook:
    parts = {member.path: member.data for member in zip_members(data, name, MAX_WORKBOOK_MB)}
    reader = _SheetReader(name, parts)
    try:
        with warnings.catch_warnings(action="ignore"):  # they are about styles and extensions
            sheets = list(reader.sheets(data))
        asides = list(reader.asides())
    except InputError:
        raise
    except Exception as error:  # openpyxl has no exception of its own for a damaged file
        raise InputError(f"{name}: not a whole .xlsx workbook ({error}). Save it again, or as CSV.") from error
    shown = {number: sheet for number, sheet in enumerate(sheets, 1) if not sheet.is_hidden}
    values = (value for sheet in shown.values() for row in sheet.shown().values() for value in row)
    mark = decimal or decimal_mark(bare_number(value) for value in values if isinstance(value, str))
    grids = [_grid(name, number, sheet, mark) for number, sheet in shown.items()]
    hidden = sum(sheet.is_hidden and bool(sheet.rows) for sheet in sheets)
    notes = [f"Left out of {name}, as hidden: {wording.count(hidden, 'sheet')}."] if hidden else []
    lines = ["\t".join(trimmed(_text(value, mark) for value in row)) for sheet in sheets for row in sheet.rows.values()]
    text = "\n".join([*lines, *(sheet.title for sheet in sheets), *asides])
    return Workbook([grid for grid in grids if grid.lines], notes, mark, text)


class _SheetReader:
    def __init__(self, name: str, parts: dict[str, bytes | None]) -> None:
        self._name = name
        self._unread = {path: data for path, data in parts.items() if data and path.endswith((".xml", ".rels"))}
        self._formulas: list[str] = []
        self._cells = 0

    def sheets(self, data: bytes) -> Iterator[_SheetCells]:
        paths = self._sheet_paths()
        sheet: Any
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False).worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            found = _SheetCells(sheet.title, sheet.sheet_state != "visible")
            xml = self._unread.pop(paths[sheet.title])
            # openpyxl is slow to read so many rows, so they are counted in the XML.
            if sum(bool(_VALUE.search(row)) for row in _ROW_END.split(xml)) > MAX_SHEET_ROWS + 1:
                raise InputError(
                    f"{self._name}[{sheet.title}]: it has more than {MAX_SHEET_ROWS:,} rows, the limit for a sheet."
                )
            for number, row in enumerate(sheet.iter_rows(), 1):
                self._count(len(row) or 1)
                if any(cell.value is not None for cell in row):
                    found.rows[number] = [_value(cell) for cell in row]
            self._read_layout(xml, found)
            yield found

    def asides(self) -> Iterator[str]:
        """What is written outside the cells' values. A secret may stand there too."""
        yield from self._formulas
        for path, data in self._unread.items():
            for element in () if path.endswith("sharedStrings.xml") else ElementTree.fromstring(data).iter():
                link = element.get("Target") if element.get("TargetMode") == "External" else None
                yield from filter(None, (element.text, link, element.get("connection")))

    def _sheet_paths(self) -> dict[str, str]:
        """Each sheet's part of the archive, by its title."""
        book = next(path for kind, path in self._related("").values() if kind == "officeDocument")
        parts, sheets = self._related(book), ElementTree.fromstring(self._unread[book]).iterfind(".//{*}sheet")
        ids = {s.attrib["name"]: value for s in sheets for key, value in s.attrib.items() if key.endswith("}id")}
        return {title: parts[relation][1] for title, relation in ids.items()}

    def _related(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the path of each part that this one refers to, by the reference's id."""
        folder, name = posixpath.split(part)
        related = {}
        for link in ElementTree.fromstring(self._unread[posixpath.join(folder, "_rels", f"{name}.rels")]):
            path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            related[link.attrib["Id"]] = posixpath.basename(link.attrib["Type"]), path
        return related

    def _read_layout(self, xml: bytes, sheet: _SheetCells) -> None:
        """openpyxl's streaming reader tells nothing of merged or hidden cells, nor of a formula that has no result."""
        number, widest = 0, max(map(len, sheet.rows.values()), default=0)
        for _, element in ElementTree.iterparse(io.BytesIO(xml)):
            if element.tag.endswith("}mergeCell"):
                self._fill_down(sheet.rows, CellRange(element.attrib["ref"]))
            elif element.tag.endswith("}col") and _is_hidden(element, "width"):
                first, last = int(element.attrib["min"]), int(element.attrib["max"])
                sheet.hidden_columns.update(range(max(first, 1) - 1, min(last, widest)))
            elif element.tag.endswith("}row"):
                number = int(element.get("r", number + 1))
                if _is_hidden(element, "ht"):
                    sheet.hidden_rows.add(number)
                for cell in element.iterfind("{*}c[{*}f]"):
                    self._formulas.append(cell.findtext("{*}f", ""))
                    is_shown = not sheet.is_hidden and number not in sheet.hidden_rows
                    if is_shown and not cell.findtext("{*}v") and cell.get("t") != "str":
                        raise InputError(
                            f"{self._name}[{sheet.title}]: the formula in {cell.get('r')} has no saved result. "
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


def _is_hidden(element: ElementTree.Element, size: str) -> bool:
    """By hand, by a filter, or by dragging its size to nothing."""
    return element.get("hidden") in ("1", "true") or float(element.get(size, 1)) == 0


def _value(cell: Any) -> Any:
    if type(cell.value) not in (int, float):
        return cell.value
    form = (cell.number_format or "").partition(";")[0]
    if "%" in _LITERAL.sub("", form):
        return _WithUnit(cell.value * 100.0, "%")
    unit = re.sub(r'["\\]', "", "".join(_LITERAL.findall(form))).strip()
    is_scaled = _LITERAL.sub("", form).rstrip().endswith(",")  # it shows thousands
    return _WithUnit(float(cell.value), f" {unit}") if unit_named(unit) and not is_scaled else cell.value


def _grid(name: str, number: int, sheet: _SheetCells, mark: Mark | None) -> Grid:
    lines = ((line, trimmed(_text(value, mark) for value in row)) for line, row in sheet.shown().items())
    columns: dict[str, dict[int, str]] = {}
    for line, row in sheet.rows.items():
        for index, value in enumerate(row):
            if index in sheet.hidden_columns and value is not None:
                columns.setdefault(get_column_letter(index + 1), {})[line] = _text(value, mark)
    return Grid(
        f"{name}[{sheet.title}]",
        [line for line in lines if line[1]],
        sheet.title,
        public_name=f"sheet {number} of {name}",
        hidden_rows=tuple(sorted(sheet.hidden_rows.intersection(sheet.rows))),
        hidden_columns=columns,
    )


def _text(value: Any, mark: Mark | None) -> str:
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    if isinstance(value, _WithUnit):
        return _text(value.shown, mark) + value.unit
    if not isinstance(value, float):
        return "" if value is None else str(value)
    text = f"{value:.15g}"  # a spreadsheet's own precision
    # Beside text such as 98,5, the number 1.234 must not be taken for a thousand.
    return text.replace(".", ",") if mark == "comma" and len(readings(text)) > 1 else text
