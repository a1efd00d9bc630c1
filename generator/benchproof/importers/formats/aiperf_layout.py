"""The layout that AIPerf's exports took over from GenAI-Perf's, and what tells the two apart."""

import re
from typing import Any

from benchproof.errors import InputError
from benchproof.importers import Entry, SourceFile
from benchproof.importers.facts import plain_key
from benchproof.importers.parsing.excerpt import ReadTable
from benchproof.importers.parsing.noted import NotedObject

_NAME_AND_UNIT = re.compile(r"(.*?)\s*(?:\(([^()]*)\))?")


def is_metric_table(file: SourceFile) -> bool:
    return bool(file.table) and {"metric", "avg"} <= file.keys and "request latency" in file.text.lower()


def is_genai_perf(file: SourceFile) -> bool:
    """Its CSV lists percentiles from the highest down, and its JSON names the subcommand."""
    if file.table:
        percentiles = [column for column in map(plain_key, file.table.columns) if column in ("p50", "p99")]
        return percentiles == ["p99", "p50"] and is_metric_table(file)
    has_config = "input_config" in file.keys and "aiperf_version" not in file.keys
    return has_config and file.entries[0].child("input_config").has("subcommand")


def from_table(file: SourceFile) -> Entry:
    """The CSV has a table of statistics and then one of single values. This gives them the JSON's shape."""
    assert file.table is not None
    metrics: dict[str, _Statistics] = {}
    columns: list[str] = []
    for number, (title, *cells) in file.table.lines():
        if plain_key(title) == "metric":
            columns = ["avg" if plain_key(cell) == "value" else cell for cell in cells]
        elif columns and (match := _NAME_AND_UNIT.fullmatch(title)):
            if number == file.table.grid.open_line and file.table.grid.widths[number] <= len(columns):
                raise InputError(f"{file.name}:{number}: this row lacks some of its values. Was it cut short?")
            values = dict(zip(columns, cells, strict=False)) | {"unit": match[2], "Metric": title}
            metrics.setdefault(plain_key(match[1]), _Statistics(values))
    header = ["Metric", *dict.fromkeys(["avg", *file.table.columns[1:]])]
    file.kept.append(ReadTable(header, [statistics.notes for statistics in metrics.values()]))
    return Entry(metrics, file.name, file.mark)


class _Statistics(NotedObject):
    """A row of the table. Its metric's name is read with any of its cells."""

    def __getitem__(self, key: str) -> Any:
        super().__getitem__("Metric")
        return super().__getitem__(key)
