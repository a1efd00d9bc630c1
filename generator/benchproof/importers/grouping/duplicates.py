"""Finds a measurement that stands in several files, as a sweep's runs do again in its summary."""

from collections import Counter
from collections.abc import Collection

from benchproof.importers.facts import identity
from benchproof.importers.importer import Row
from benchproof.record.hashes import sha256

_DIGITS = 9  # a CSV and a JSON of one result agree to this many


def digest_of(row: Row) -> str | None:
    """None if two measurements could look the same by chance: undated, and with only rounded figures."""
    values = {f"{figure.metric} {figure.label}": figure.value or 0 for figure in row.figures}
    rounded = {name: float(f"{value:.{_DIGITS}g}") for name, value in values.items()}
    if row.scope != "round" or not values or ("started" not in row.facts and rounded == values):
        return None
    return sha256(identity([row.facts, rounded]).encode())[:16]


def without_duplicates(rows: list[Row], earlier: Collection[str]) -> tuple[list[Row], Counter[str]]:
    """Each measurement once, with its requests if a file has them; and how many rows each file lost.
    `earlier` are the marks of the rounds that the report has already."""
    marked = [(row, digest_of(row)) for row in rows]
    keepers: dict[str | None, str] = {}
    for row, mark in sorted(marked, key=lambda pair: not pair[0].requests):
        keepers.setdefault(mark, row.file)
    kept, lost = [], Counter[str]()
    for row, mark in marked:
        if mark is not None and (mark in earlier or keepers[mark] != row.file):
            lost[row.file] += 1
        else:
            kept.append(row)
    return kept, lost
