"""Workbooks, Markdown and YAML may hold results, but as often they only stand beside them, as notes or copies."""

from collections import Counter

from benchproof.errors import InputError
from benchproof.importers.author_facts import AuthorFacts
from benchproof.importers.facts import identity
from benchproof.importers.files import FoundFile, suffix_of
from benchproof.importers.importer import Importer, Row
from benchproof.importers.maps.mapper import MapImporter
from benchproof.importers.registry import detect

SIDE_SUFFIXES = (".xlsx", ".md", ".yaml", ".yml")
_OF_TABLES = (".csv", ".tsv", ".xlsx", ".md")


def is_beside_results(found: FoundFile, author: AuthorFacts, mapper: Importer | None) -> bool:
    """Whether a file that could not be read is a folder's README or configuration, which stops no import."""
    suffix = suffix_of(found.name)
    is_asked_for = not found.in_folder or (author.pattern and suffix_of(author.pattern.text) == suffix)
    if is_asked_for or suffix not in SIDE_SUFFIXES:
        return False
    try:
        file = found.open()
        return detect(file) is None and not (isinstance(mapper, MapImporter) and mapper.finds_results(file))
    except InputError:
        return suffix != ".xlsx"  # a template is no valid YAML, but a workbook has no such excuse


def saved_twice(rows_by_file: dict[str, list[Row]]) -> dict[str, str]:
    """Each table with the name and the results of another, as a workbook has beside its CSV; and that other one."""
    stems = Counter(name.rpartition(".")[0] for name in rows_by_file)
    first: dict[str, str] = {}
    twins = {}
    for name, rows in rows_by_file.items():
        if name.lower().endswith(_OF_TABLES) and stems[name.rpartition(".")[0]] > 1:
            results = [
                [row.facts, [[figure.metric, figure.value] for figure in row.figures], row.requests] for row in rows
            ]
            twins[name] = first.setdefault(identity([name.rpartition(".")[0], results]), name)
    return {name: twin for name, twin in twins.items() if name != twin}
