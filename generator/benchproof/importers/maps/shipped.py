"""A format that a map in this package describes in full."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from importlib.resources import files
from typing import ClassVar

from benchproof.importers.importer import Importer, Row
from benchproof.importers.maps.load import parse_map
from benchproof.importers.maps.mapper import MapImporter
from benchproof.importers.parsing.source import SourceFile


class ShippedMap(Importer):
    map_name: ClassVar[str]  # of a file in `formats/`
    marks: ClassVar[frozenset[str]]  # the keys by which the format is known
    notes: ClassVar[tuple[str, ...]] = ()

    @cached_property
    def _mapper(self) -> MapImporter:
        data = files("benchproof.importers.formats").joinpath(self.map_name).read_bytes()
        return MapImporter(parse_map(data, self.map_name))

    def recognises(self, file: SourceFile) -> bool:
        return self.marks <= file.keys

    def least_results(self, file: SourceFile) -> int:
        return self._mapper.least_results(file)

    def read(self, file: SourceFile) -> Iterator[Row]:
        """What such a map sets is known of the tool, and is not the user's word."""
        for row in self._mapper.read(file):
            yield replace(row, declared=frozenset(), notes=[*row.notes, *self.notes])
