"""Finds a measurement that stands in several files, as a sweep's runs do again in its summary, and a saved result
does in the log of what its tool printed."""

from collections import Counter
from collections.abc import Collection

from benchproof.importers.facts import identity
from benchproof.importers.files import suffix_of
from benchproof.importers.importer import Row
from benchproof.record.hashes import sha256

_DIGITS = 9  # a CSV and a JSON of one result agree to this many
_FEWEST_ALIKE = 4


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
    saved: dict[object, list[Row]] = {}
    for row in rows:
        if not _is_printed(row):
            saved.setdefault(_counts(row), []).append(row)
    kept, lost = [], Counter[str]()
    for row, mark in marked:
        is_echo = _is_printed(row) and any(_is_rounded_from(row, other) for other in saved.get(_counts(row), ()))
        if is_echo or (mark is not None and (mark in earlier or keepers[mark] != row.file)):
            lost[row.file] += 1
        else:
            kept.append(row)
    return kept, lost


def _is_printed(row: Row) -> bool:
    return suffix_of(row.file) in (".log", ".txt", ".out", ".md")


def _counts(row: Row) -> tuple[float | None, ...]:
    return row.value("completed"), row.value("output_tokens")


def _is_rounded_from(printed: Row, saved: Row) -> bool:
    """Whether several measured figures, and all that the two share, agree to the last digit that was printed."""
    pairs = [
        (figure.value, value, figure.resolution or 0)
        for figure in printed.figures
        if figure.label is None and figure.value is not None and (value := saved.value(figure.metric)) is not None
    ]
    rounded = sum(0 < resolution < 1 for _, _, resolution in pairs)
    return rounded >= _FEWEST_ALIKE and all(abs(ours - theirs) <= resolution for ours, theirs, resolution in pairs)
