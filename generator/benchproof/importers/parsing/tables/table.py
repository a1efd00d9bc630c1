"""A header with its rows."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from benchproof.errors import InputError
from benchproof.importers.facts import canonical, is_known, plain_key
from benchproof.importers.parsing.tables.blank_names import FilledRows, filled_down
from benchproof.importers.parsing.tables.summary_rows import Cells, summary_label, summary_rows, summary_word
from benchproof.text import wording
from benchproof.text.numerals import Mark
from benchproof.text.quantities import is_quantity
from benchproof.text.tables.cut_off import refuse_cut_value
from benchproof.text.tables.grid import Grid, TableLine
from benchproof.text.terminal import shortened

UNNAMED = "unnamed: "  # with its number, the name of a column of numbers that has none. It is no setting


@dataclass(frozen=True, eq=False)
class Table:
    grid: Grid
    title: str
    header: TableLine
    mark: Mark | None = "point"
    body: list[TableLine] = field(default_factory=list)
    asides: list[TableLine] = field(default_factory=list)  # the remarks and comments among its rows
    repeated_headers: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.grid.name

    @property
    def delimiter(self) -> str:
        return self.grid.delimiter

    @property
    def columns(self) -> list[str]:
        return [column for column in self.header[1] if column]

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(map(plain_key, self.columns))

    def lines(self) -> list[TableLine]:
        """Every line of its file or sheet that has something in it and is no comment, in this table or not."""
        return [line for line in self.grid.lines if line[0] not in self.grid.comments]

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """The rows under the header, less those that sum up the others, and with their names filled down."""
        return iter(self._filled.rows)

    def remarks(self) -> Iterator[tuple[str, str]]:
        """All that `rows` leaves out, and what it might have been expected to: for the page, and for the terminal."""
        for_page = self._remarks(self.grid.public_name or self.name, in_full=False)
        return zip(for_page, self._remarks(self.name, in_full=True), strict=True)

    def _remarks(self, name: str, in_full: bool) -> Iterator[str]:
        labelled = [(i, row[0], label[1]) for i, row in enumerate(self._all_rows) if (label := summary_label(row[1]))]
        labelled = [(index, number, label if in_full else summary_word(label)) for index, number, label in labelled]
        if found := [(number, label) for index, number, label in labelled if index in self._summaries]:
            yield f"Left out of {name}, for summing up other rows: {_quoted(found)}."
        if found := [(number, label) for index, number, label in labelled if index not in self._summaries]:
            yield f"Read as results of their own in {name}, and not as summaries: {_quoted(found)}."
        if found := [(number, " ".join(filter(None, cells))) for number, cells in self.asides]:
            yield f"Left out of {name}, as no rows of its table: {_quoted(found) if in_full else _numbered(found)}."
        for column in (column for column in self.columns if column.startswith(UNNAMED)):
            numbers = [cells[column] for index, (_, cells) in enumerate(self._all_rows) if index not in self._summaries]
            if not any(numbers == [str(start + step) for step in range(len(numbers))] for start in (0, 1)):
                yield f"Column {column.removeprefix(UNNAMED)} of {name} has no name, so it tells no rows apart."
        if columns := self._filled.columns:
            which = wording.listing(columns) if in_full else wording.count(len(columns), "column")
            yield f"In {name}, a name that is left blank was taken from the row above, in {which}."
        if self.repeated_headers:
            lines = wording.listing(f"line {number}" for number in self.repeated_headers)
            yield f"{name} repeats its header with no title, on {lines}. All its rows are read as one table."
        hidden = [
            *(f"row {row}" for row in self.grid.hidden_rows),
            *(f"column {at}" for at in self.grid.hidden_columns),
        ]
        if hidden:
            yield f"Left out of {name}, as hidden: {wording.listing(hidden, 12)}."

    @cached_property
    def _all_rows(self) -> list[tuple[int, Cells]]:
        start, header = self.header
        for column, times in Counter(map(plain_key, self.columns)).most_common(1):
            if times > 1:
                raise InputError(f"{self.name}:{start}: the column '{column}' is there twice. Rename one.")
        self._refuse_hidden_settings()
        rows = []
        for number, cells in self.body:
            if len(cells) > len(header):
                advice = f"Is a '{self.delimiter}' part of a value? Quote or escape it. " if self.delimiter else ""
                raise InputError(
                    f"{self.name}:{number}: this row has {len(cells)} values for {len(header)} columns. "
                    f"{advice}A further column needs a name."
                )
            if len(cells) < len(header) and self._is_short(number, cells):
                raise InputError(
                    f"{self.name}:{number}: this row has {self.grid.widths[number]} values for {len(header)} "
                    "columns, so the file is cut short or a value is missing. Give each column a value, or a blank one."
                )
            padded = cells + [""] * (len(header) - len(cells))
            rows.append((number, {column: cell for column, cell in zip(header, padded, strict=True) if column}))
        self._refuse_cut_end()
        return rows

    def _refuse_cut_end(self) -> None:
        """A row that is cut inside its first cell looks like a remark."""
        number, cells = last = self.grid.lines[-1]
        if number != self.grid.open_line or not self.body:
            return
        if last == self.body[-1]:
            refuse_cut_value(self.name, self.body, min(self.grid.widths[number], len(self.header[1])), self.mark)
        elif last in self.asides and cells[0] and any(row[0].startswith(cells[0]) for _, row in self.body):
            raise InputError(f"{self.name}:{number}: the file ends in a row's first value. Was it cut short?")

    def _refuse_hidden_settings(self) -> None:
        """Without such a column, unlike rows would pass for rounds of one cell."""
        for letter, cells in self.grid.hidden_columns.items():
            values = {cells.get(number) for number, _ in self.body}
            if is_known(canonical(name := cells.get(self.header[0], ""))) and len(values) > 1:
                raise InputError(
                    f"{self.name}: column {letter} is hidden, but its {name} tells the rows apart. "
                    "Show the column, or delete it."
                )

    def _is_short(self, number: int, cells: list[str]) -> bool:
        """Whether it lacks cells, so that its numbers may stand under the wrong columns.

        People miscount a run of blank cells, which moves no number before it. A row that sums up others is left out.
        """
        width = self.grid.widths.get(number, math.inf)
        if width >= len(self.header[1]):
            return False
        if number == self.grid.open_line:
            return True
        last = max((index for index, cell in enumerate(cells) if is_quantity(cell)), default=None)
        if last is None or summary_label(dict(zip(self.header[1], cells, strict=False))):
            return False
        return width < last + 3 or any(cells[last + 1 : last + 3])

    @cached_property
    def _summaries(self) -> set[int]:
        return summary_rows([cells for _, cells in self._all_rows], self.mark)

    @cached_property
    def _filled(self) -> FilledRows:
        return filled_down([row for index, row in enumerate(self._all_rows) if index not in self._summaries], self.name)


def _numbered(lines: list[tuple[int, str]]) -> str:
    return wording.listing(f"line {number}" for number, _ in lines)


def _quoted(lines: list[tuple[int, str]]) -> str:
    return wording.listing(f"'{shortened(text, 60)}' on line {number}" for number, text in lines)
