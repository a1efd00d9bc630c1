"""A file to import, seen as text, as JSON or as a table."""

import re
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchproof.errors import InputError
from benchproof.importers.parsing import jsontext, yamltext
from benchproof.importers.parsing.entry import Entry
from benchproof.importers.parsing.excerpt import ReadTable
from benchproof.importers.parsing.noted import NotedKeys, noted
from benchproof.importers.parsing.tables.markdown import read_markdown
from benchproof.importers.parsing.tables.table import Table
from benchproof.importers.parsing.tables.tabular import Tabular
from benchproof.record.secrets import SecretFinder
from benchproof.spec.engine import SECRET_FORMS
from benchproof.text import archives, textfile
from benchproof.text.archives import GZIP
from benchproof.text.numerals import Mark, decimal_mark, is_numeral
from benchproof.text.quantities import bare_number
from benchproof.text.tables.delimited import read_delimited
from benchproof.text.tables.grid import Grid
from benchproof.text.terminal import without_escapes

if TYPE_CHECKING:
    from benchproof.importers.parsing.tables.workbook import Workbook

MAX_FILE_MB = 512  # packed or unpacked

_YAML, _JSON, _MARKDOWN = (".yaml", ".yml"), (".json", ".jsonl", ".ndjson"), (".md", ".markdown")
# A zip that is no .xlsx, an .xls or a locked workbook, 7z, RAR, xz, zstd and bzip2.
_OTHER_PACKING = re.compile(
    rb"PK\x03\x04|PK\x05\x06|\xd0\xcf\x11\xe0|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY"
)
_OPENING = re.compile(r"(?:(?:```|//|# ).*\n|\n)*+")
_CLOSING = re.compile(r"\n```\s*\Z")


@dataclass(frozen=True, eq=False)
class SourceFile:
    name: str  # what messages and the page call it
    data: bytes
    decimal: Mark | None = None  # the user's word on its decimal mark
    # What an importer has read from `text`, in order. What it reads from `json` or `entries` is noted unasked.
    kept: list[str | ReadTable] = field(default_factory=list)
    is_json: bool = False  # whatever its name says

    @classmethod
    def open(cls, path: Path, name: str, decimal: Mark | None = None) -> "SourceFile":
        return cls(name, textfile.read_bytes(path, name, MAX_FILE_MB), decimal)

    @cached_property
    def text(self) -> str:
        """Of a workbook, its cells with tabs between them."""
        if self._workbook:
            return self._workbook.text
        if _OTHER_PACKING.match(self.data):
            raise InputError(
                f"{self.name}: this archive or workbook can't be opened here. Unpack it, or save it as CSV or .xlsx."
            )
        packed = self.data.startswith(GZIP)
        return textfile.decode(
            archives.gunzipped(self.data, self.name, MAX_FILE_MB) if packed else self.data, self.name
        )

    @cached_property
    def console(self) -> str:
        """Its text without a terminal's colours, or the no-break spaces of a web page."""
        return without_escapes(self.text).replace("\u00a0", " ")

    @property
    def is_yaml(self) -> bool:
        return self._is_named(_YAML) and not self.is_json

    @property
    def is_markdown(self) -> bool:
        return self._is_named(_MARKDOWN)

    def _is_named(self, suffixes: tuple[str, ...]) -> bool:
        return self.name.lower().removesuffix(".gz").endswith(suffixes)

    @cached_property
    def _workbook(self) -> "Workbook | None":
        if not archives.is_workbook(self.data, self.name):
            return None
        from benchproof.importers.parsing.tables.workbook import read_workbook  # openpyxl is slow to import

        return read_workbook(self.data, self.name, self.decimal)

    @cached_property
    def _opening(self) -> str:
        """The comments, and the start of a Markdown fence, above its content."""
        return match[0] if (match := _OPENING.match(self.text)) else ""

    @cached_property
    def _body(self) -> str:
        """The text without a Markdown fence around it, or comments above it. Its lines keep their numbers."""
        rest = _CLOSING.sub(lambda match: "\n" * match[0].count("\n"), self.text[len(self._opening) :])
        return "\n" * self._opening.count("\n") + rest

    @cached_property
    def _log(self) -> str:
        """The lines that a program printed before its JSON, where the file's name says that it is JSON."""
        return jsontext.lines_before(self._body) if self._is_named(_JSON) else ""

    @cached_property
    def json(self) -> list[tuple[int, Any]]:
        """Each top-level value with its line. Empty if the file is not JSON or YAML."""
        return [(line, noted(value)) for line, value in self._values]

    @cached_property
    def _values(self) -> list[tuple[int, Any]]:
        if self._workbook:
            return []
        if self.is_yaml:
            return yamltext.read_documents(self._body, self.name)
        text = "\n" * self._log.count("\n") + self._body[len(self._log) :]
        return jsontext.read_values(text, self.name) if jsontext.looks_like_json(text) else []

    @cached_property
    def tabular(self) -> Tabular:
        """All of its tables."""
        if self._workbook:
            return Tabular(self.name, self._workbook.sheets, self._workbook.mark)
        grids = [] if self.json else self._grids()
        cells = map(bare_number, {cell for grid in grids for _, line in grid.lines for cell in line})
        semicolons = any(grid.delimiter == ";" for grid in grids)
        return Tabular(self.name, grids, self.decimal or decimal_mark(cells, semicolons))

    def _grids(self) -> list[Grid]:
        """A cell of a CSV may hold a Markdown table, as a model's reply does, and prose may look like CSV."""
        if self.is_markdown and (grids := read_markdown(self.text, self.name)):
            return grids
        comments = re.findall(r"^# (.*)", self._opening, re.MULTILINE)
        grid = read_delimited(self._body, self.name, comments[-1] if comments else "")
        if grid and grid.delimiter != "|":
            return [grid]
        return read_markdown(self.text, self.name) or ([grid] if grid else [])

    @property
    def table(self) -> Table | None:
        """Of several, the one that tells the file's format."""
        return self.tabular.main

    @cached_property
    def mark(self) -> Mark | None:
        if self.decimal or not self.json:
            return self.tabular.mark
        return decimal_mark(bare_number(text) for _, value in self._values for _, text in jsontext.texts(value))

    @cached_property
    def entries(self) -> list[Entry]:
        """The rows of its tables, or the objects of a JSON array, of JSON Lines, or of a file with one object."""
        if self.table:
            return self.tabular.entries(self.tabular.like_main())
        entries = []
        for line, value in self.json:
            places = enumerate(value) if isinstance(value, list) else [(None, value)]
            for index, item in places:
                where = f"{self.name}:{line}" if index is None else f"{self.name}: item {index + 1}"
                if not isinstance(item, dict):
                    raise InputError(f"{where}: expected an object with results. For other shapes, use --map.")
                entries.append(Entry(item, where, self.mark))
        return entries

    def count_entries(self, tables: list[Table] | None = None) -> int:
        """Without making them. Rows that sum up others count too."""
        if self.table:
            return sum(len(table.body) for table in tables or self.tabular.like_main())
        return sum(len(value) if isinstance(value, list) else 1 for _, value in self._values)

    @cached_property
    def keys(self) -> AbstractSet[str]:
        """The table's columns, or the keys of the first object, as an Entry spells them."""
        if self.table:
            return NotedKeys(self.table.keys, self.tabular.named.add)
        first = self.json[0][1] if self.json else None
        first = first[0] if isinstance(first, list) and first else first
        entry = Entry(first if isinstance(first, dict) else {}, self.name)
        return NotedKeys(entry.fields, entry.has)

    def remarks(self, titles_used: bool) -> dict[str, str]:
        """What was left out or taken together on the way to the entries that an importer has read.

        Each is worded for the page, and then for the terminal, which may quote what is not published.
        """
        remarks = dict(self.tabular.remarks(titles_used))
        notes = list(self._workbook.notes) if self._workbook else []
        if self._log.strip():
            notes.append(f"Left out of {self.name}, as not JSON: the text above line {self.json[0][0]}.")
        return {note: note for note in notes} | remarks

    def secrets(self, finder: SecretFinder | None = None) -> set[str]:
        """The keys and tokens that the file gives away, by their names or by their shapes."""
        finder = finder or SecretFinder(forms=SECRET_FORMS)
        settings = [jsontext.without_numbers(value) for _, value in self._values]
        is_json = settings and not self.is_yaml  # YAML may have a comment on any line
        texts = [self._opening, self._log] if is_json else [self.text]
        found = {*finder.find(settings), *(text[start:end] for text in texts for start, end in finder.in_text(text))}
        found |= {secret for name, cell in self.tabular.named_cells() for secret in finder.find(cell, name)}
        found -= set(self.table.columns if self.table else ())
        # A field such as `api_token_s` may be named like a secret, and hold a measurement.
        return {secret for secret in found if secret.isdigit() or not is_numeral(secret)}
