"""Lines of text cells, before anything is known of what they mean."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from benchproof.text.quantities import is_quantity

TableLine = tuple[int, list[str]]  # its number, and its cells

LINES_TO_JUDGE = 40
_PERCENTILE = re.compile(r"\d+([.,]\d+)?%")  # as a column's name
_RULE = re.compile(r":?[-=]{3,}:?|:-+:?|-+:")


@dataclass(frozen=True, eq=False)
class Grid:
    """A CSV file, a sheet, or a Markdown table."""

    name: str  # what messages call it
    lines: list[TableLine]  # those that have something in them
    title: str = ""
    delimiter: str = ""
    comments: frozenset[int] = frozenset()  # the numbers of the lines that are comments
    starts_with_header: bool = False
    widths: dict[int, int] = field(default_factory=dict)  # of text: each line's cells as written, blank ones too
    open_line: int | None = None  # the last line, if nothing shows that its last cell is whole
    public_name: str | None = None  # of a sheet: what the page calls it, since its title may be private
    hidden_rows: tuple[int, ...] = ()
    hidden_columns: dict[str, dict[int, str]] = field(default_factory=dict)  # by letter: the cells, by their row


def trimmed(row: Iterable[str]) -> list[str]:
    """A row's cells, less the blank ones at its end. A rule across the table has none."""
    cells = [cell.strip().lstrip("\ufeff") for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return [] if all(_RULE.fullmatch(cell) for cell in cells if cell) else cells


def filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def find_header(lines: list[TableLine]) -> TableLine | None:
    """The fullest line above the first that is a row of numbers. A title may hold a year, so it takes two."""
    above: list[TableLine] = []
    for number, cells in lines[:LINES_TO_JUDGE]:
        numbers = sum(is_quantity(cell) and not _PERCENTILE.fullmatch(cell) for cell in cells)
        if numbers > 1 and above:
            break
        if not numbers and filled(cells) > 1:
            above.append((number, cells))
    return max(above, key=lambda line: filled(line[1]), default=None) or _header_of_numbers(lines)


def _header_of_numbers(lines: list[TableLine]) -> TableLine | None:
    """A column for each load or length, as in `GPU,1,8,64`."""
    first = next((line for line in lines[:LINES_TO_JUDGE] if filled(line[1]) > 1), (0, []))
    numbers = [int(cell) for cell in first[1] if re.fullmatch(r"\d{1,9}", cell)]
    is_sweep = (
        len(numbers) > 2 and numbers == sorted(set(numbers)) and not any(map(is_quantity, first[1][: -len(numbers)]))
    )
    return first if is_sweep and len(numbers) < len(first[1]) else None
