"""Fills in the names that a table gives only in the first of their rows, as a merged cell does when saved as text."""

from dataclasses import dataclass
from itertools import pairwise

from benchproof.errors import InputError
from benchproof.importers.facts import POINT, canonical, is_bookkeeping, is_known
from benchproof.importers.parsing.tables.summary_rows import Cells
from benchproof.text.column_names import names_load, names_setting
from benchproof.text.numerals import describe
from benchproof.text.quantities import is_quantity

# Every result has these, so a blank can't mean that one is not set.
_NAMES = ("variant", "workload", "model", "hardware", "driver", "gpu", "device")
_DITTO = ('"', "〃", "↑")


@dataclass(frozen=True)
class FilledRows:
    rows: list[tuple[int, Cells]]  # each with its line
    columns: list[str]  # those in which something was filled in


def filled_down(rows: list[tuple[int, Cells]], name: str) -> FilledRows:
    """A blank name is the one above it.

    So is any other label that is blank in just the same rows, or in the blank cells that a row begins with.
    """
    if not rows:
        return FilledRows([], [])
    columns = [column for column in rows[0][1] if any(cells[column] for _, cells in rows)]
    labels = [column for column in columns if _is_label(column, rows)]
    names = [column for column in labels if canonical(column) in _NAMES]
    gaps = {column: [not cells[column] for _, cells in rows] for column in labels}
    names += [column for column in labels if any(gaps[column] == gaps[name] for name in names)]
    leading = next((columns[:index] for index, column in enumerate(columns) if column not in labels), columns)
    if leading and leading[0] not in names and not _heads_groups(leading[0], rows):
        leading = []
    result, above, first_filled = [], dict.fromkeys(columns, ""), dict[str, tuple[int, str]]()
    for number, cells in rows:
        blanks = next((leading[:index] for index, column in enumerate(leading) if cells[column]), leading)
        taken = {
            column: above[column]
            for column in labels
            if above[column] and (cells[column] in _DITTO or (not cells[column] and column in (*names, *blanks)))
        }
        if taken and any(map(is_quantity, cells.values())):
            first_filled = {column: (number, value) for column, value in taken.items()} | first_filled
            cells = cells | taken
        result.append((number, cells))
        above = cells
    if leading and leading[0] not in names and leading[0] in first_filled:
        _refuse_twins(result, labels, leading[0], name, *first_filled[leading[0]])
    return FilledRows(result, [column for column in columns if column in first_filled])


def _is_label(column: str, rows: list[tuple[int, Cells]]) -> bool:
    key = canonical(column)
    if key == "group" or is_bookkeeping(key):
        return False
    return is_known(key) or not any(is_quantity(cells[column]) for _, cells in rows)


def _heads_groups(column: str, rows: list[tuple[int, Cells]]) -> bool:
    """A blank setting may mean "not set". Blanks under each of several labels, from the first row on, hardly do."""
    cells = [own[column] for _, own in rows]
    if canonical(column) in POINT:  # a row has a concurrency or a rate
        others = [other for other in rows[0][1] if other != column and canonical(other) in POINT[:2]]
        if any(own[other] for _, own in rows for other in others):
            return False
    return bool(cells[0]) and len({cell for cell, below in pairwise(cells) if cell and not below}) > 1


def _refuse_twins(
    rows: list[tuple[int, Cells]], labels: list[str], column: str, name: str, line: int, value: str
) -> None:
    """If the blank is all that tells a row from the one above, it may mean "not set" after all."""
    setups = {tuple(cell for key, cell in cells.items() if key in labels or _tells_rows(key)) for _, cells in rows}
    if len(setups) < len(rows):
        raise InputError(
            f"{name}:{line}: {column} is blank. If {describe(value)} above it holds here too, write it in each row. "
            "If it was not set, write `none`."
        )


def _tells_rows(column: str) -> bool:
    return is_bookkeeping(canonical(column)) or names_setting(column) or names_load(column)
