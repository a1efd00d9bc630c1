"""A file to import, seen as text, as JSON or as a table."""

import gzip
import io
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchproof.errors import InputError
from benchproof.importers.facts import plain_key
from benchproof.importers.parsing import jsontext
from benchproof.importers.parsing.delimited import Table, find_table
from benchproof.importers.parsing.entry import Entry
from benchproof.record.secrets import SecretFinder
from benchproof.spec.engine import SECRET_FORMS
from benchproof.text import textfile
from benchproof.text.numerals import Mark, decimal_mark, is_numeral

MAX_FILE_MB = 512  # packed or unpacked

GZIP = b"\x1f\x8b"
_OTHER_PACKING = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WRAPPING = re.compile(r"\A(?:(?:```|//|# ).*\n|\n)++|\n```\s*\Z")


@dataclass(frozen=True, eq=False)
class SourceFile:
    name: str  # what messages and the page call it
    data: bytes
    decimal: Mark | None = None  # the user's word on its decimal mark

    @classmethod
    def open(cls, path: Path, name: str, decimal: Mark | None = None) -> "SourceFile":
        return cls(name, textfile.read_bytes(path, name, MAX_FILE_MB), decimal)

    @cached_property
    def text(self) -> str:
        if self.data.startswith(_OTHER_PACKING):
            raise InputError(f"{self.name}: this is an archive or a workbook. Unpack it, or save it as CSV.")
        return textfile.decode(self._unpacked() if self.data.startswith(GZIP) else self.data, self.name)

    @cached_property
    def _body(self) -> str:
        """The text without a Markdown fence around it, or comments above it. Its lines keep their numbers."""
        return _WRAPPING.sub(lambda match: "\n" * match[0].count("\n"), self.text)

    @cached_property
    def json(self) -> list[tuple[int, Any]]:
        """Each top-level value with its line. Empty if the file is not JSON."""
        return jsontext.read_values(self._body, self.name) if jsontext.looks_like_json(self._body) else []

    @cached_property
    def table(self) -> Table | None:
        return None if self.json else find_table(self._body, self.name)

    @cached_property
    def mark(self) -> Mark | None:
        if self.decimal or not (self.json or self.table):
            return self.decimal or "point"
        if self.table:
            cells = (cell for _, line in self.table.lines() for cell in line)
            return decimal_mark(cells, semicolons=self.table.delimiter == ";")
        return decimal_mark(text for _, value in self.json for _, text in jsontext.texts(value))

    @cached_property
    def entries(self) -> list[Entry]:
        """The rows of a table, or the objects of a JSON array, of JSON Lines, or of a file with one object."""
        if self.table:
            return [Entry(row, f"{self.name}:{line}", self.mark) for line, row in self.table.rows()]
        entries = []
        for line, value in self.json:
            places = enumerate(value) if isinstance(value, list) else [(None, value)]
            for index, item in places:
                where = f"{self.name}:{line}" if index is None else f"{self.name}: item {index + 1}"
                if not isinstance(item, dict):
                    raise InputError(f"{where}: expected an object with results. For other shapes, use --map.")
                entries.append(Entry(item, where, self.mark))
        return entries

    @cached_property
    def keys(self) -> frozenset[str]:
        """The table's columns, or the keys of the first object, as an Entry spells them."""
        if self.table:
            return frozenset(map(plain_key, self.table.columns))
        first = self.json[0][1] if self.json else None
        first = first[0] if isinstance(first, list) and first else first
        return frozenset(map(plain_key, first)) if isinstance(first, dict) else frozenset()

    def secrets(self, finder: SecretFinder | None = None) -> set[str]:
        """The keys and tokens that the file gives away, by their names or by their shapes."""
        finder = finder or SecretFinder(forms=SECRET_FORMS)
        settings = [jsontext.without_numbers(value) for _, value in self.json]
        texts = _WRAPPING.findall(self.text) if settings else [self.text]
        found = {*finder.find(settings), *(text[start:end] for text in texts for start, end in finder.in_text(text))}
        if self.table:
            header = self.table.header[1]
            pairs = {pair for _, cells in self.table.lines() for pair in zip(header, cells, strict=False)}
            found |= {secret for column, cell in pairs for secret in finder.find(cell, column)}
            found -= set(header)
        # A field such as `api_token_s` may be named like a secret, and hold a measurement.
        return {secret for secret in found if secret.isdigit() or not is_numeral(secret)}

    def _unpacked(self) -> bytes:
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(self.data)) as file:
                data = file.read(MAX_FILE_MB * 2**20 + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.name}: not a whole gzip file ({error}).") from None
        if len(data) > MAX_FILE_MB * 2**20:
            raise InputError(f"{self.name}: it unpacks to more than the limit of {MAX_FILE_MB} MB.")
        return data
