"""The lines and table cells that were read from a file that is not JSON, written as a file again."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from benchproof.importers.parsing.noted import Notes, StandIn
from benchproof.text.numerals import is_numeral

_MARKUP = re.compile(r"[\\|*`\[&]|\b_|_\b")
_FORMULA = re.compile(r"[=+@]|-.")  # a spreadsheet would run such a cell of a CSV


@dataclass(frozen=True)
class ReadTable:
    columns: Sequence[str]
    rows: Sequence[Notes]
    named: Collection[str] = ()  # the columns by which its format was told
    title: str = ""
    is_printed: bool = False  # by a tool, in whose tables no sign but `|` is markup

    def lines(self, change: Callable[[str], str]) -> list[list[str]]:
        """The header and the rows, with only what was read of each."""
        wanted = set(self.named).union(*self.rows)
        header = [column for column in self.columns if column in wanted]
        rows = ([row.get(column) for column in header] for row in self.rows)
        cells = ([_cell(value, change) for value in row] for row in rows)
        return [header, *filter(any, cells)]


def written(pieces: Sequence[str | ReadTable], change: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """Each form that could hold the pieces, the plainest first, as a suffix and a text."""
    parts = [change(piece) if isinstance(piece, str) else (piece, piece.lines(change)) for piece in pieces]
    tables = [part for part in parts if not isinstance(part, str)]
    if len(tables) == 1 and not tables[0][0].is_printed:
        lines = tables[0][1]
        if not any(_FORMULA.match(cell) and not is_numeral(cell) for line in lines for cell in line):
            text = io.StringIO()
            text.writelines(f"{part}\n" for part in parts if isinstance(part, str))
            csv.writer(text, lineterminator="\n").writerows(lines)
            yield ".csv", text.getvalue()
    yield ".txt", "".join(f"{part}\n" if isinstance(part, str) else _markdown(*part, change) for part in parts)


def _cell(value: str | StandIn | None, change: Callable[[str], str]) -> str:
    return (value.value or "") if isinstance(value, StandIn) else change(value) if value else ""


def _markdown(table: ReadTable, lines: list[list[str]], change: Callable[[str], str]) -> str:
    def escaped(text: str) -> str:
        return text.replace("|", r"\|") if table.is_printed else _MARKUP.sub(r"\\\g<0>", text)

    header, *rows = (f"| {' | '.join(map(escaped, cells))} |\n" for cells in lines)
    heading = f"## {escaped(change(table.title))}\n\n" if table.title else ""
    return "".join((heading, header, "| --- " * len(lines[0]), "|\n", *rows, "\n"))
