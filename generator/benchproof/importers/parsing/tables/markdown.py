"""Reads the Markdown tables in a document or a log, each with the heading or the line above it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from markdown_it import MarkdownIt

from benchproof.errors import InputError
from benchproof.text.tables.grid import Grid, TableLine, trimmed
from benchproof.text.terminal import without_escapes

_BLOCKS = MarkdownIt("zero").enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark", {"html": False})
_MARGIN = re.compile(r"^[\s>]+")  # a table may stand in a quotation or a list
_RULE = re.compile(r"(?=.*\|)(?=.*-)[-:|\s]+")
_PIPE = re.compile(r"(?<!\\)\|")
_MARKUP = re.compile(r"[*`\[\\&]|\b_")


@dataclass
class _PipeTable:
    title: str
    rows: list[tuple[int, str]] = field(default_factory=list)  # each line with its number, but for the rule


def read_markdown(text: str, name: str) -> list[Grid]:
    tables = _pipe_tables(text) if "|" in text else ()
    return [_grid(table, name, text.count("\n") + 1) for table in tables]


def _grid(table: _PipeTable, name: str, last_line: int) -> Grid:
    """Markdown fills a short row from the left, though it can't know which cell is missing."""
    widths = {number: len(_PIPE.split(line.removeprefix("|"))) - _is_closed(line) for number, line in table.rows}
    number, line = table.rows[-1]
    is_open = number == last_line and not _is_closed(line)
    if is_open and all(_is_closed(other) for _, other in table.rows[:-1]) and len(table.rows) > 1:
        raise InputError(f"{name}:{number}: the file ends before this row's closing `|`. Was it cut short?")
    lines = list(_cells(table.rows))
    return Grid(
        name, lines, table.title, "|", starts_with_header=True, widths=widths, open_line=number if is_open else None
    )


def _is_closed(line: str) -> bool:
    return line.endswith("|") and not line.endswith("\\|")


def _pipe_tables(text: str) -> Iterator[_PipeTable]:
    """Markdown ends a table at a blank line or a remark, and would lose the rows after it. Here they stay its own."""
    lines = [_MARGIN.sub("", line).rstrip() for line in without_escapes(text).split("\n")]
    table: _PipeTable | None = None
    heading = remark = ""
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if not line.strip("-=:| \t") or line.startswith(("```", "~~~")):
            continue
        if "|" in line and _RULE.fullmatch(following) and (not table or table.rows[-1][0] != number - 1):
            yield from filter(None, [table])
            table = _PipeTable(_plain(heading or remark), [(number, line)])
        elif table and "|" in line and _goes_on(table, line, number):
            table.rows += ([(number - 1, f"| {heading or remark}")] if heading or remark else []) + [(number, line)]
        else:
            heading, remark = (line.strip("# "), "") if line.startswith("#") else (heading, line)
            continue
        heading = remark = ""
    yield from filter(None, [table])


def _goes_on(table: _PipeTable, line: str, number: int) -> bool:
    """Prose may have a pipe in it too, but then not as many as the header."""
    same_width = line.count("|") == table.rows[0][1].count("|")
    return line.startswith("|") or same_width or table.rows[-1][0] == number - 1


def _cells(rows: list[tuple[int, str]]) -> Iterator[TableLine]:
    """The parser cuts a row to the width of the header, so rows go to it under a blank header of their own width."""
    for (pipes, is_plain), group in groupby(rows, key=lambda row: _kind(row[1])):
        numbers, lines = zip(*group, strict=True)
        width = pipes + 1
        if is_plain:
            texts = [cell for line in lines for cell in line.removeprefix("|").split("|")]
        else:
            source = ["| " * width + "|", "|-" * width + "|", *(f"|{line.removeprefix('|')} |" for line in lines)]
            tokens = _BLOCKS.parse("\n".join(source))
            texts = [_plain(token.content) for token in tokens if token.type == "inline"][width:]
        for index, number in enumerate(numbers):
            if cells := trimmed(texts[index * width : (index + 1) * width]):
                yield number, cells


def _kind(line: str) -> tuple[int, bool]:
    """Its pipes, and whether it can do without the parser, which is slow."""
    return len(_PIPE.findall(line.removeprefix("|"))), not _MARKUP.search(line)


def _plain(text: str) -> str:
    """As it shows: without the marks of emphasis, code and links."""
    if not _MARKUP.search(text):
        return text
    return "".join(token.content for token in _INLINE.parseInline(text)[0].children or ())
