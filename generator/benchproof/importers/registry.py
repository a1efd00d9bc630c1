"""Finds importers through their entry points, and the one that reads a file."""

from functools import cache
from importlib.metadata import entry_points

from benchproof.errors import InputError
from benchproof.importers.importer import Importer
from benchproof.importers.parsing.source import SourceFile

# These take whatever has a column with a metric's name, or printed results in some key, so the others are asked first.
_LAST = {"table": 1, "console-in-json": 2}


@cache
def installed_importers() -> dict[str, Importer]:
    importers = {}
    for point in sorted(entry_points(group="benchproof.importers"), key=lambda p: (_LAST.get(p.name, 0), p.name)):
        try:
            importers[point.name] = point.load()()
        except ImportError as error:
            raise InputError(f"The importer '{point.name}' ({point.value}) can't be loaded: {error}.") from None
    return importers


def other_formats(file: SourceFile, format_: str) -> list[str]:
    """A log or a write-up may hold the results of several tools, and is read as one format."""
    importers = installed_importers()
    if not importers[format_].reads_console or file.json:
        return []
    others = (name for name, importer in importers.items() if importer.reads_console or name in _LAST)
    return [name for name in others if name != format_ and importers[name].recognises(file)]


def detect(file: SourceFile) -> str | None:
    return next((name for name, importer in installed_importers().items() if importer.recognises(file)), None)
