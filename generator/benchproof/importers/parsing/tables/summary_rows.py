"""Tells a row that sums up other rows from a result that is only named like one, such as a variant `total`."""

import re
import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress

from benchproof.importers.facts import POINT, canonical, is_bookkeeping, is_known
from benchproof.text.numerals import Mark, is_numeral, read_numeral

Cells = dict[str, str]  # by column

_WORDS = (
    r"(sub-?)?totals?|sum|overall|averages?|avg\.?|(geo)?mean|median|min(imum)?|max(imum)?"
    r"|std\.?[ _]?(dev\.?)?|stdev|sd|standard deviation"
)
_LABEL = re.compile(rf"(\S+ )?({_WORDS}):?( \(.*\)| of .*)?", re.IGNORECASE)
_FORMULAS: tuple[Callable[[Sequence[float]], float], ...] = (
    sum,
    statistics.fmean,
    statistics.median,
    min,
    max,
    statistics.stdev,
    statistics.pstdev,
    statistics.geometric_mean,
)
_MOST_SUMMED = 200
_MOST_CHECKED = 1000  # rows with such a label. A table with more has a variant of that name


def summary_label(row: Cells) -> tuple[str, str] | None:
    """The column and the word that make a row look like a summary: its first cell, or one in place of its round."""
    first = next((column for column, cell in row.items() if cell), None)
    labelled = (pair for pair in row.items() if (pair[0] == first or _numbers_rounds(pair[0])) and pair[1])
    return next((pair for pair in labelled if _LABEL.fullmatch(pair[1])), None)


def summary_rows(rows: list[Cells], mark: Mark | None) -> set[int]:
    """The indexes of those that have such a label, and either no set-up or figures that follow from the rows above."""
    labels = {index: label for index, row in enumerate(rows) if (label := summary_label(row))}
    results = [row for index, row in enumerate(rows) if index not in labels] if labels else []
    if not results:
        return set()
    numeric = {column for column in rows[0] if any(is_numeral(row[column]) for row in results)}
    stated = [column for column in rows[0] if any(row[column] for row in results)]
    load = [column for column in stated if canonical(column) in POINT]
    named = [column for column in stated if column not in numeric and is_known(canonical(column))]
    found: set[int] = set()
    for index, (place, _) in labels.items():
        row, setup = rows[index], [column for column in load or named if column != place]
        if (
            (place in numeric and (place in load[:1] or _numbers_rounds(place)))
            or (setup and not any(row[column] for column in setup))
            or (len(labels) <= _MOST_CHECKED and _follows(index, rows, set(labels), numeric - set(load), mark))
        ):
            found.add(index)
    return found


def _numbers_rounds(column: str) -> bool:
    return canonical(column) == "round" or is_bookkeeping(canonical(column))


def _follows(index: int, rows: list[Cells], labelled: set[int], columns: set[str], mark: Mark | None) -> bool:
    """Whether one formula gives all its numbers from the rows above: from all, or from those since the last summary."""
    above = [other for other in range(max(0, index - _MOST_SUMMED), index) if other not in labelled]
    start = max((other for other in above if other - 1 in labelled), default=0)
    for group in (above, [other for other in above if other >= start]):
        with suppress(ValueError):  # a cell that is no number is refused later, with its place
            pairs = [
                (own, [found.value for other in group if (found := read_numeral(rows[other][column], mark))])
                for column in columns
                if (own := read_numeral(rows[index][column], mark))
            ]
            # A column that never changes, such as a number of GPUs, shows nothing.
            pairs = [(own, values) for own, values in pairs if len(set(values)) > 1]
            for formula in _FORMULAS if pairs else ():
                if all(abs(formula(values) - own.value) <= (own.resolution or 1e-6) / 1.99 for own, values in pairs):
                    return True
    return False
