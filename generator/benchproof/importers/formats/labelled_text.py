"""Blocks of `label: value` lines in what a tool printed, which a map reads as it would read JSON."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from benchproof.importers import Row, SourceFile
from benchproof.importers.maps.shipped import ShippedMap
from benchproof.importers.parsing.noted import NotedObject
from benchproof.text.numerals import decimal_mark

SECTION = "section"
KEPT_SECTION = "## Section: "  # in an extract
_HEADING = re.compile(r"#+ +(.+)")


@dataclass(frozen=True)
class Block:
    line: int
    values: dict[str, str] = field(default_factory=dict)  # by label


class LabelledText(ShippedMap):
    """Its extract has the lines that the map read."""

    reads_console = True
    opening = ""  # the line that begins a block, if the tool prints one

    @abstractmethod
    def blocks(self, lines: list[str], name: str) -> Iterator[Block]:
        """Raises InputError for one that was cut short."""

    def read(self, file: SourceFile) -> Iterator[Row]:
        lines = [" ".join(line.split()) for line in file.console.split("\n")]
        blocks = {block.line: block.values for block in self.blocks(lines, file.name)}
        text = "\n".join(json.dumps(blocks[line]) if line in blocks else "" for line in range(1, len(lines) + 1))
        numbers = (value.partition(" ")[0] for values in blocks.values() for value in values.values())
        as_json = SourceFile(file.name, text.encode(), file.decimal or decimal_mark(numbers) or "point", is_json=True)
        rows = list(super().read(as_json))
        for row, section, (_, values) in zip(rows, sections(file, list(blocks)), as_json.json, strict=True):
            assert isinstance(values, NotedObject)
            file.kept.extend(filter(None, [section and f"{KEPT_SECTION}{section}", self.opening]))
            file.kept.extend(f"{label}: {values[label]}" for label in values if label in values.notes)
            yield in_section(row, section)


def sections(file: SourceFile, starts: list[int]) -> list[str | None]:
    """In a write-up with several results, the headings above each of these lines, which tell them apart.

    In other text, a line that starts with `#` is a comment or a part of a model's reply.
    """
    if len(starts) < 2:
        return [None] * len(starts)
    above: dict[int, str] = {}  # by level
    by_line, is_fenced = [], False
    for line in file.text.split("\n"):
        is_fenced ^= line.lstrip().startswith("```")
        if line.startswith(KEPT_SECTION):
            above = {1: line.removeprefix(KEPT_SECTION)}
        elif file.is_markdown and not is_fenced and (heading := _HEADING.match(line)):
            level = len(line) - len(line.lstrip("#"))
            above = {own: text for own, text in above.items() if own < level} | {level: heading[1].strip()}
        by_line.append(list(above.values()))
    paths = [by_line[start - 1] for start in starts]
    shared = set(paths[0]).intersection(*paths)
    return [" ".join(heading for heading in path if heading not in shared) or None for path in paths]


def in_section(row: Row, section: str | None) -> Row:
    """A heading is read as a name is, so that `Run 2` is a repeat and `c8` a load."""
    return replace(row, facts=row.facts | {SECTION: section}, tag_key=SECTION) if section else row


def labelled(line: str, labels: re.Pattern[str]) -> tuple[str, str] | None:
    """A label and its value that end the line. A logger, or a mark of Markdown, may stand before them."""
    found = re.search(rf"(?<![\w.])({labels.pattern}) ?: ?(.+)", line, re.IGNORECASE)
    return (found[1].lower(), found[found.re.groups].strip("`* ")) if found else None
