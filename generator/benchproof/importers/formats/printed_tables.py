"""The Markdown tables that a tool prints to a terminal, with its log lines around and between their rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from markdown_it import MarkdownIt

from benchproof.errors import InputError
from benchproof.importers import Entry, Row, SourceFile
from benchproof.importers.facts import plain_key
from benchproof.importers.parsing.excerpt import ReadTable
from benchproof.importers.parsing.noted import NotedObject
from benchproof.text import wording
from benchproof.text.terminal import without_escapes

_MARKDOWN = MarkdownIt("zero").enable("table")
_RULE = re.compile(r"\|[ :|-]+")
_SPREAD = re.compile(r"\s*(?:±|Â±|\+/-|\+-).*")


@dataclass(frozen=True)
class PrintedTable:
    rows: dict[int, Entry]  # by line
    above: str  # the text since the table before it
    below: str  # the text up to the next table
    read: ReadTable  # for the file's extract


def printed_tables(file: SourceFile, columns: set[str]) -> list[PrintedTable]:
    """Those that have these columns, as an Entry spells them."""
    if file.json or "|" not in file.text:
        return []
    lines = _lines(file)
    tables, previous = [], 0
    for head, end in pairwise([*_heads(lines), len(lines)]):
        if _has(lines[head], columns):
            header = _header(lines[head])
            body = [index for index in range(head, end) if lines[index].startswith("|")][2:]
            cells = {index + 1: _row(header, lines[index], f"{file.name}:{index + 1}") for index in body}
            rows = {line: Entry(row, f"{file.name}:{line}", file.decimal or "point") for line, row in cells.items()}
            named = [column for column in header if plain_key(column) in columns]
            read = ReadTable(header, [row.notes for row in cells.values()], named, is_printed=True)
            tables.append(PrintedTable(rows, "\n".join(lines[previous:head]), "\n".join(lines[head:end]), read))
        previous = head
    return tables


def noting_other_tables(rows: Iterable[Row], file: SourceFile, columns: set[str]) -> Iterator[Row]:
    """A write-up may hold the tables of several tools, and a file is read as one format."""
    lines = _lines(file)
    others = [f"line {head + 1}" for head in _heads(lines) if not _has(lines[head], columns)]
    notes = [f"Left out of {file.name}, as tables of another kind: {wording.listing(others, 6)}."] if others else []
    return (replace(row, notes=row.notes + notes) for row in rows)


def without_spread(value: object) -> object:
    """The mean in a cell such as `35.52 ± 0.07`."""
    return _SPREAD.sub("", value) if isinstance(value, str) else value


def _lines(file: SourceFile) -> list[str]:
    return [line.strip() for line in without_escapes(file.text).split("\n")]


def _heads(lines: list[str]) -> list[int]:
    piped = [index for index, line in enumerate(lines) if line.startswith("|")]
    return [head for head, rule in pairwise(piped) if _RULE.fullmatch(lines[rule]) and "-" in lines[rule]]


def _header(line: str) -> list[str]:
    return _cells(line, line.strip("|").count("|") + 1)


def _has(head: str, columns: set[str]) -> bool:
    return columns <= set(map(plain_key, _header(head)))


def _row(header: list[str], line: str, where: str) -> NotedObject:
    if line.count("|") > len(header) + 1:  # a setting can be a pattern, such as `ffn_(up|down)`
        line = re.sub(r"(?<=[^\s\\])\|(?=\S)", r"\\|", line)
    if len(re.findall(r"(?<!\\)\|", line)) != len(header) + 1 or not line.endswith("|"):
        raise InputError(f"{where}: this row does not have the table's {len(header)} columns. Was it cut short?")
    return NotedObject(dict(zip(header, _cells(line, len(header)), strict=True)))


def _cells(line: str, count: int) -> list[str]:
    tokens = _MARKDOWN.parse(f"{'|x' * count}|\n{'|-' * count}|\n{line}")
    return [token.content for token in tokens if token.type == "inline"][count:]
