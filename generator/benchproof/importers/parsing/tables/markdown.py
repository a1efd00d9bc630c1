"""Reads the Markdown tables in a document or a log, each with the heading or the line above it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from benchproof.importers.parsing.tables.grid import Grid, TableLine, trimmed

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
    return [Grid(name, list(_cells(one.rows)), one.title, "|", starts_with_header=True) for one in tables]


def _pipe_tables(text: str) -> Iterator[_PipeTable]:
    """Markdown ends a table at a blank line or a remark, and would lose the rows after it. Here they stay its own."""
    lines = [_MARGIN.sub("", line).rstrip() for line in text.split("\n")]
    table: _PipeTable | None = None
    heading = remark = ""
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if not line.strip("-=:| \t") or line.startswith(("```", "~~~")):
            continue
        if "|" in line and _RULE.fullmatch(following) and (not table or table.rows[-1][0] != number - 1):
            yield from filter(None, [table])
            table = _PipeTable(_plain(heading or remark), [(number, line)])
        elif table and "|" in line and (line.startswith("|") or not (heading or remark)):
            table.rows += [(number - 1, f"| {heading or remark}")] * bool(heading or remark) + [(number, line)]
        else:
            heading, remark = (line.strip("# "), "") if line.startswith("#") else (heading, line)
            continue
        heading = remark = ""
    yield from filter(None, [table])


def _cells(rows: list[tuple[int, str]]) -> Iterator[TableLine]:
    """The parser cuts each row to the width of the header, so it gets a blank header that is wide enough for all."""
    width = max(len(_PIPE.findall(line)) for _, line in rows) + 1
    for start in range(0, len(rows), step := max(1, 2**15 // width)):  # it pads only so many cells in one table
        batch = rows[start : start + step]
        source = ["| " * width + "|", "|-" * width + "|", *(f"|{line.removeprefix('|')}" for _, line in batch)]
        texts = [_plain(token.content) for token in _BLOCKS.parse("\n".join(source)) if token.type == "inline"]
        for index, (number, _) in enumerate(batch, 1):
            if cells := trimmed(texts[index * width : (index + 1) * width]):
                yield number, cells


def _plain(text: str) -> str:
    """As it shows: without the marks of emphasis, code and links."""
    if not _MARKUP.search(text):
        return text
    return "".join(token.content for token in _INLINE.parseInline(text)[0].children or ())
