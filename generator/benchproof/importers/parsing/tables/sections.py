"""Finds the tables that stand one under another in a grid, each with its title."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, zip_longest

from benchproof.importers.facts import plain_key
from benchproof.importers.parsing.tables.table import UNNAMED, Table
from benchproof.text.numerals import Mark, is_unmeasured
from benchproof.text.quantities import is_quantity
from benchproof.text.tables.grid import Grid, TableLine, filled, find_header


def find_tables(grid: Grid, mark: Mark | None) -> list[Table]:
    """It has none if it has no header."""
    lines = [line for line in grid.lines if line[0] not in grid.comments]
    header = next(iter(lines), None) if grid.starts_with_header else find_header(lines)
    if header is None:
        return []
    above = [line for line in grid.lines if line[0] < header[0]]
    header, above = _with_upper_names(header, above, lines)
    table = Table(grid, grid.title or _title(above), header, mark)
    table.asides.extend(line for line in above if filled(line[1]) > 1 and any(map(is_quantity, line[1])))
    below = [line for line in grid.lines if line[0] > header[0]]
    tables = [section for header in _by_headers(table, below) for section in _by_captions(header)]
    if len(tables) > 1 and tables[0].title == grid.title and _title(above):
        tables[0] = replace(tables[0], title=_title(above))
    return [*map(_with_all_names, tables)]


def _with_upper_names(
    header: TableLine, above: list[TableLine], lines: list[TableLine]
) -> tuple[TableLine, list[TableLine]]:
    """Joins a header of two lines, with each engine's name over its first column. Also gives the rest above."""
    following = next((line for line in lines if line[0] > header[0]), (0, []))
    for upper, lower, rest in ((above[-1] if above else (0, []), header, above[:-1]), (header, following, above)):
        names = [cell for cell in lower[1] if cell]
        if filled(upper[1]) > 1 and len(set(names)) < len(names) and not any(map(is_quantity, names)):
            pairs = list(zip_longest(upper[1], lower[1], fillvalue=""))
            groups = accumulate((name for name, _ in pairs), _last_filled)
            joined = [
                " ".join(dict.fromkeys(filter(None, (group if names.count(name) > 1 else own, name))))
                for group, (own, name) in zip(groups, pairs, strict=True)
            ]
            if any(not cell for cell, _ in pairs) and len(set(joined)) == len(joined):
                return (lower[0], joined), rest
    return header, above


def _last_filled(earlier: str, cell: str) -> str:
    return cell or earlier


def _with_all_names(table: Table) -> Table:
    """A column with no name may hold the rows' labels, which tell them apart, or only their numbers."""
    number, header = table.header
    names = list(header)
    for index in (index for index, name in enumerate(header) if not name):
        if cells := [row[index] for _, row in table.body if index < len(row) and row[index]]:
            names[index] = f"{UNNAMED}{index + 1}" if any(map(is_quantity, cells)) else f"column {index + 1}"
    return replace(table, header=(number, names))


def _title(lines: list[TableLine]) -> str:
    return " ".join(filter(None, lines[-1][1])).removeprefix("# ") if lines else ""


def _by_headers(table: Table, lines: list[TableLine]) -> Iterator[Table]:
    captions: list[TableLine] = []  # since the last row
    previous = table.header[0]
    for line, following in zip(lines, [*lines[1:], (0, [])], strict=False):
        number, cells = line
        is_apart, previous = bool(captions) or number > previous + 1, number
        if number in table.grid.comments or _is_caption(cells, table):
            captions.append(line)
            continue
        if not _is_header(cells, table, following[1] if is_apart else []):
            table.asides.extend(captions)
            table.body.append(line)
        elif not captions and [*map(plain_key, cells)] == [*map(plain_key, table.header[1])]:
            table.repeated_headers.append(number)
        else:
            table.asides.extend(captions[:-1])
            yield table
            table = Table(table.grid, _title(captions), line, table.mark)
        captions = []
    table.asides.extend(captions)
    yield table


def _is_caption(cells: list[str], table: Table) -> bool:
    """Text that stands alone at the table's left edge."""
    return filled(cells) == 1 and not any(table.header[1][: len(cells) - 1]) and not is_quantity(cells[-1])


def _is_header(cells: list[str], table: Table, below: list[str]) -> bool:
    """`below` is the next line, if a gap or a caption stands above this one.

    The row of a round that failed may have no number either. But it names no column, and the table goes on under it.
    """
    names = [cell for cell in cells if cell]
    if cells == table.header[1]:
        return True
    if len(names) < 2 or any(map(is_quantity, reversed(names))):
        return False
    if len(table.keys & set(map(plain_key, names))) > 1:
        return True
    above = table.body[-1][1] if table.body else []
    is_row = any(cell in above or is_unmeasured(cell) for cell in names) or len(set(names)) < len(names)
    goes_on = len(below) > len(cells) or [*map(is_quantity, below)] == [*map(is_quantity, above)]
    return any(map(is_quantity, below)) and not (is_row or goes_on)


def _by_captions(table: Table) -> list[Table]:
    """Captions among the rows head sections, if the same names stand under more than one of them."""
    captions = [line for line in table.asides if line[0] > table.header[0] and line[0] not in table.grid.comments]
    if not captions:
        return [table]
    values = {cell for _, cells in table.body for cell in cells}
    captions = [line for line in captions if line[1][-1] not in values]  # not a variant's row that has no result
    starts = {number for number, _ in captions}
    sections = [replace(table, body=[], asides=[line for line in table.asides if line[0] not in starts])]
    for line in sorted([*captions, *table.body]):
        if line[0] in starts:
            sections.append(Table(table.grid, _title([line]), table.header, table.mark))
        else:
            sections[-1].body.append(line)
    names = [
        {tuple(cell for cell in cells if not is_quantity(cell)) for _, cells in section.body} for section in sections
    ]
    if sum(map(len, names)) == len(set[tuple[str, ...]]().union(*names)):
        return [table]
    kept = [section for section in sections if section.body]
    titles = {one.title for one in kept}
    kept[0].asides[:] = [line for line in table.asides if line[0] not in starts or _title([line]) not in titles]
    return kept
