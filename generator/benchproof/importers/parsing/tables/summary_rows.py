"""Tells a row that sums up other rows from a result that is only named like one, such as a variant `total`."""

import re
import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress

from benchproof.importers.facts import POINT, canonical, is_bookkeeping, is_known
from benchproof.text.numerals import Mark, read_numeral
from benchproof.text.quantities import bare_number, is_quantity

Cells = dict[str, str]  # by column

_Formula = Callable[[Sequence[float]], float]

# A label's word, and what it may stand for.
_FORMULAS: dict[str, tuple[_Formula, ...]] = {
    r"(sub-?)?totals?|sum|overall|aggregated": (sum, statistics.fmean),
    r"averages?|avg\.?|mean": (statistics.fmean,),
    r"geomean": (statistics.geometric_mean,),
    r"median": (statistics.median,),
    r"min(imum)?": (min,),
    r"max(imum)?": (max,),
    r"std\.?[ _]?(dev\.?)?|stdev|sd|standard deviation": (statistics.stdev, statistics.pstdev),
}
_LABEL = re.compile(rf"(\S+ )?(?P<word>{'|'.join(_FORMULAS)}):?( \(.*\)| of .*)?", re.IGNORECASE)
_MOST_SUMMED = 200
_MOST_CHECKED = 1000  # rows with such a label. A table with more has a variant of that name


def summary_label(row: Cells) -> tuple[str, str] | None:
    """The column and the word that make a row look like a summary: its first cell, or one in place of its round."""
    first = next((column for column, cell in row.items() if cell), None)
    labelled = (pair for pair in row.items() if (pair[0] == first or _numbers_rounds(pair[0])) and pair[1])
    return next((pair for pair in labelled if _LABEL.fullmatch(pair[1])), None)


def summary_word(label: str) -> str:
    """The `mean` of `a mean (without the first)`."""
    return match["word"] if (match := _LABEL.fullmatch(label)) else ""


def summary_rows(rows: list[Cells], mark: Mark | None) -> set[int]:
    """The indexes of those that have such a label, and either no set-up or figures that follow from the rows above."""
    labels = {index: label for index, row in enumerate(rows) if (label := summary_label(row))}
    results = [row for index, row in enumerate(rows) if index not in labels] if labels else []
    if not results:
        return set()
    numeric = {column for column in rows[0] if any(is_quantity(row[column]) for row in results)}
    stated = [column for column in rows[0] if any(row[column] for row in results)]
    load = [column for column in stated if canonical(column) in POINT]
    named = [column for column in stated if column not in numeric and is_known(canonical(column))]
    labelled, figures = set(labels), numeric - set(load)
    found: set[int] = set()
    for index, (place, word) in labels.items():
        setup = [column for column in load or named if column != place]
        groups = _groups_above(index, rows, labelled) if len(labels) <= _MOST_CHECKED else ()
        if (
            word == "Aggregated"  # as Locust ends its table
            or (place in numeric and (place in load or _numbers_rounds(place)))
            or (setup and not any(rows[index][column] for column in setup))
            or any(_follows(rows[index], word, group, figures, mark) for group in groups)
        ):
            found.add(index)
    return found


def _numbers_rounds(column: str) -> bool:
    return canonical(column) == "round" or is_bookkeeping(canonical(column))


def _groups_above(index: int, rows: list[Cells], labelled: set[int]) -> list[list[Cells]]:
    """The rows that a summary may be of: all above it, or those since the last summary."""
    above = [other for other in range(max(0, index - _MOST_SUMMED), index) if other not in labelled]
    start = max((other for other in above if other - 1 in labelled), default=0)
    return [[rows[other] for other in above if other >= first] for first in {0, start}]


def _follows(row: Cells, label: str, group: list[Cells], columns: set[str], mark: Mark | None) -> bool:
    """Whether the label's formula gives the row's numbers from the group's, to their last digit."""
    word = summary_word(label)
    formulas = next(own for words, own in _FORMULAS.items() if re.fullmatch(words, word, re.IGNORECASE))
    with suppress(ValueError):  # a cell that is no number is refused later, with its place
        pairs = [
            (own, [found.value for other in group if (found := read_numeral(bare_number(other[column]), mark))])
            for column in columns
            if (own := read_numeral(bare_number(row[column]), mark))
        ]
        # A column that never changes, such as a number of GPUs, shows nothing.
        pairs = [(own, values) for own, values in pairs if len(set(values)) > 1]
        return bool(pairs) and all(
            any(abs(formula(values) - own.value) <= (own.resolution or 1e-6) * 0.501 for formula in formulas)
            for own, values in pairs
        )
    return False
