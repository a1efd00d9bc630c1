"""Turns other tools' result files into runs. These names are all that an importer needs."""

from benchproof.importers.importer import Importer, Row
from benchproof.importers.parsing.entry import Entry
from benchproof.importers.parsing.source import SourceFile

__all__ = ["Entry", "Importer", "Row", "SourceFile"]
