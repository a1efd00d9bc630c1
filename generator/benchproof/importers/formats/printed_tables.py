"""The Markdown tables that a tool prints to a terminal, with its log lines around and between their rows."""

import re
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt

from benchproof.errors import InputError
from benchproof.importers import Entry, SourceFile
from benchproof.importers.facts import plain_key
from benchproof.text.terminal import without_escapes

_MARKDOWN = MarkdownIt("zero").enable("table")
_RULE = re.compile(r"\|[ :|-]+")
_SPREAD = re.compile(r"\s*(?:±|Â±|\+/-|\+-).*")


@dataclass(frozen=True)
class PrintedTable:
    rows: dict[int, Entry]  # by line
    above: str  # the text since the table before it
    below: str  # the text up to the next table


def printed_tables(file: SourceFile, columns: set[str]) -> list[PrintedTable]:
    """Those that have these columns, as an Entry spells them."""
    if file.json or "|" not in file.text:
        return []
    lines = [line.strip() for line in without_escapes(file.text).split("\n")]
    piped = [index for index, line in enumerate(lines) if line.startswith("|")]
    heads = [head for head, rule in pairwise(piped) if _RULE.fullmatch(lines[rule]) and "-" in lines[rule]]
    tables, previous = [], 0
    for head, end in pairwise([*heads, len(lines)]):
        header = _cells(lines[head], lines[head].strip("|").count("|") + 1)
        body = [index for index in range(head, end) if lines[index].startswith("|")][2:]
        if columns <= set(map(plain_key, header)):
            rows = {index + 1: _entry(header, lines[index], f"{file.name}:{index + 1}", file) for index in body}
            tables.append(PrintedTable(rows, "\n".join(lines[previous:head]), "\n".join(lines[head:end])))
        previous = head
    return tables


def without_spread(value: object) -> object:
    """The mean in a cell such as `35.52 ± 0.07`."""
    return _SPREAD.sub("", value) if isinstance(value, str) else value


def _entry(header: list[str], line: str, where: str, file: SourceFile) -> Entry:
    if line.count("|") > len(header) + 1:  # a setting can be a pattern, such as `ffn_(up|down)`
        line = re.sub(r"(?<=[^\s\\])\|(?=\S)", r"\\|", line)
    if len(re.findall(r"(?<!\\)\|", line)) != len(header) + 1 or not line.endswith("|"):
        raise InputError(f"{where}: this row does not have the table's {len(header)} columns. Was it cut short?")
    return Entry(dict(zip(header, _cells(line, len(header)), strict=True)), where, file.decimal or "point")


def _cells(line: str, count: int) -> list[str]:
    tokens = _MARKDOWN.parse(f"{'|x' * count}|\n{'|-' * count}|\n{line}")
    return [token.content for token in tokens if token.type == "inline"][count:]
