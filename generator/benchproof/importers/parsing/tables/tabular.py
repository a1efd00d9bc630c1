"""A file's tables: which hold its results, how their rows stay apart, and what is left out."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from benchproof.importers.facts import plain_key
from benchproof.importers.parsing.entry import Entry
from benchproof.importers.parsing.excerpt import ReadTable
from benchproof.importers.parsing.noted import NotedObject, Notes
from benchproof.importers.parsing.tables.sections import find_tables
from benchproof.importers.parsing.tables.table import Table
from benchproof.metrics import METRICS
from benchproof.text import wording
from benchproof.text.numerals import Mark
from benchproof.text.quantities import is_quantity
from benchproof.text.tables.grid import Grid

TITLE_KEY = "table"
_REPEAT = re.compile(r"(run|round|rep|repeat|trial)[\s_#-]*\d+", re.IGNORECASE)
_LONGEST_TITLE = 100
_ROWS_TO_JUDGE = 200


class Tabular:
    """It notes the cells that are read, for the extract, and so that `remarks` can tell of the other tables."""

    def __init__(self, name: str, grids: list[Grid], mark: Mark | None) -> None:
        self.name, self.grids, self.mark = name, grids, mark
        self.tables = [table for grid in grids for table in find_tables(grid, mark)]
        self.named: set[str] = set()  # the columns that were looked for, as plain keys
        self._taken: dict[Table, dict[int, Notes]] = {}  # by line

    @cached_property
    def main(self) -> Table | None:
        """The one that tells the file's format: with a metric's name if any has one, and with the most numbers."""
        return max(self.tables, key=lambda table: (_names_metric(table), _numbers(table)), default=None)

    def like_main(self) -> list[Table]:
        if (main := self.main) is None or _names_metric(main):
            return [table for table in self.tables if _names_metric(table)]
        return [table for table in self.tables if 2 * len(table.keys & main.keys) > len(table.keys | main.keys)]

    def entries(self, tables: list[Table]) -> list[Entry]:
        """Rows of several tables each get their table's title, as one more column."""
        titles = self._titles if _are_apart(tables) else {}
        entries = []
        for table in tables:
            title = {_title_key(table): titles[table]} if titles else {}
            notes = self._taken.setdefault(table, {})
            for line, row in table.rows():
                cells = NotedObject(row | title, notes.setdefault(line, {}))
                entries.append(Entry(cells, f"{table.name}:{line}", self.mark))
        return entries

    def read_tables(self) -> Iterator[ReadTable]:
        read = [table for table in self.tables if any(self._taken.get(table, {}).values())]
        for table in read:
            rows = list(self._taken[table].values())
            named = [column for column in table.columns if plain_key(column) in self.named]
            if len(read) == 1:  # the rows of a lone table get no title, so they need it as a column
                yield ReadTable(list(dict.fromkeys([*table.columns, _title_key(table)])), rows, named)
            else:
                yield ReadTable(
                    table.columns, rows, named, self._titles[table] if self._has_public_title(table) else ""
                )

    def named_cells(self) -> set[tuple[str, str]]:
        """Each cell with its column's name; and in a line of two cells, the second with the first."""
        found: set[tuple[str, str]] = set()
        for table in self.tables:
            found.update(
                pair for _, cells in table.body + table.asides for pair in zip(table.header[1], cells, strict=False)
            )
        own = ([cell for cell in cells if cell] for grid in self.grids for _, cells in grid.lines)
        return found | {(cells[0], cells[1]) for cells in own if len(cells) == 2}

    def remarks(self, titles_used: bool) -> Iterator[tuple[str, str]]:
        """Each for the page and for the terminal. Nothing if an importer read the file's text, and took no table."""
        if not self._taken:
            return
        if len(taken := [table for table in self._taken if table.body]) > 1:
            is_apart = titles_used and _are_apart(taken)
            how = f"Each row has its table's title as `{TITLE_KEY}`" if is_apart else "They are read as one table"
            opening = f"{self.name} has {len(taken)} tables of results"
            titles = wording.listing(self._titles[table] for table in taken)
            in_full = f"{opening}: {titles}. {how}."
            yield in_full if all(map(self._has_public_title, taken)) else f"{opening}. {how}.", in_full
        for table in self._taken:
            yield from table.remarks()
        others = [f"the table at {table.name}:{table.header[0]}" for table in self.tables if table not in self._taken]
        headed = {table.grid for table in self.tables}
        others += [grid.name for grid in self.grids if grid not in headed]
        if others:
            count = wording.count(len(others), "table")
            yield (
                f"Left out of {self.name}, for having other columns than the results: {count}.",
                f"Left out, for having other columns than the results: {wording.listing(others, 8)}.",
            )

    def _has_public_title(self, table: Table) -> bool:
        """It was read as a setting, or says that the table is a repeat."""
        rows = self._taken[table].values()
        return bool(_REPEAT.fullmatch(table.title)) or any(_title_key(table) in notes for notes in rows)

    @cached_property
    def _titles(self) -> dict[Table, str]:
        """No two are equal."""
        own = {table: table.title for table in self.tables}
        if len(set(own.values())) < len(own) and len(self.grids) > 1:  # as when each sheet has the same tables
            own = {table: " ".join(dict.fromkeys((table.grid.title, table.title))).strip() for table in own}
        own = {table: title if len(title) <= _LONGEST_TITLE else "" for table, title in own.items()}
        times = Counter(own.values())
        return {
            table: title if title and times[title] == 1 else f"{title or 'table'} ({number})"
            for number, (table, title) in enumerate(own.items(), 1)
        }


def _title_key(table: Table) -> str:
    return f"{TITLE_KEY}_title" if TITLE_KEY in table.keys else TITLE_KEY


def _are_apart(tables: list[Table]) -> bool:
    """Tables titled `Run 1` and `Run 2` say that they are repeats."""
    titles = [table.title for table in tables if table.body]
    return len(titles) > 1 and not (all(map(_REPEAT.fullmatch, titles)) and len(set(titles)) == len(titles))


def _names_metric(table: Table) -> bool:
    return any(METRICS[key].kind != "count" or key == "duration_s" for key in table.keys if key in METRICS)


def _numbers(table: Table) -> int:
    return sum(is_quantity(cell) for _, cells in table.body[:_ROWS_TO_JUDGE] for cell in cells)
