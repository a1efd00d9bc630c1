"""Finds imported figures that contradict others from the same source, beyond their printed rounding."""

from collections.abc import Iterator
from itertools import pairwise, product
from statistics import median

from benchproof.analysis.reduce.values import FORMULAS, Values
from benchproof.metrics import REQUEST_COUNTS
from benchproof.metrics.speed import LATENCIES, PERCENTILES
from benchproof.record.types import SECOND_COUNT, Figure
from benchproof.text import wording

# Tools time the same thing at slightly different moments, so full-precision figures get this much slack.
RELATIVE_SLACK = 1e-3
_EXACT = frozenset({*REQUEST_COUNTS, "gpus"})


def contradictions(reported: Values, recomputed: Values, context: Values) -> list[str]:
    """A figure with a definition of its own measures something else, and is not checked."""
    plain = {name: value for name, value in reported.items() if value.definition is None}
    return [*_against_requests(plain, recomputed), *_against_formulas(plain, context), *_out_of_order(plain)]


def against_second_counts(figures: list[Figure], reported: Values) -> list[str]:
    return [
        _sentence(figure.metric, reported[figure.metric].value, "the source's second count is", figure.value)
        for figure in figures
        if figure.label == SECOND_COUNT and figure.value is not None and figure.metric in reported
    ]


def against_rounds(whole: Values, rounds: list[Values]) -> list[str]:
    """A cell's own counts must be the totals of its rounds, and its other figures their medians."""
    found = []
    for name, value in whole.items():
        if rounds and all(name in own and own[name].definition == value.definition for own in rounds):
            combine, word = (sum, "add up to") if name in REQUEST_COUNTS else (median, "have a median of")
            low, high = (combine(ends) for ends in zip(*(_bounds(own, name) for own in rounds), strict=True))
            if not _overlap(_bounds(whole, name), (low, high)):
                found.append(_sentence(name, value.value, f"its rounds {word}", (low + high) / 2))
    return found


def _against_requests(reported: Values, recomputed: Values) -> Iterator[str]:
    for name, value in reported.items():
        if name in recomputed and not _overlap(_bounds(reported, name), _bounds(recomputed, name)):
            yield _sentence(name, value.value, "its requests give", recomputed[name].value)


def _against_formulas(reported: Values, context: Values) -> Iterator[str]:
    known = reported | context
    checked: set[frozenset[str]] = set()
    for name, parts, formula in FORMULAS:
        together = frozenset((name, *parts))
        if together in checked or not together <= known.keys():
            continue
        checked.add(together)
        try:
            corners = [formula(*corner) for corner in product(*(_bounds(known, part) for part in parts))]
            expected = formula(*(known[part].value for part in parts))
        except ZeroDivisionError:
            continue
        if not _overlap(_bounds(known, name), (min(corners), max(corners))):
            verb = "gives" if len(parts) == 1 else "give"
            yield _sentence(name, known[name].value, f"its {wording.listing(parts)} {verb}", expected)


def _out_of_order(reported: Values) -> Iterator[str]:
    for family in LATENCIES:
        names = [name for p in PERCENTILES if (name := f"{family}_p{p}_ms") in reported]
        for lower, higher in pairwise(names):
            if _bounds(reported, lower)[0] > _bounds(reported, higher)[1]:
                yield _sentence(higher, reported[higher].value, f"its {lower} is", reported[lower].value)


def _bounds(values: Values, name: str) -> tuple[float, float]:
    value = values[name]
    if name in _EXACT:
        return value.value, value.value
    slack = (value.resolution or 0) / 2 + abs(value.value) * RELATIVE_SLACK / 2
    return value.value - slack, value.value + slack


def _overlap(a: tuple[float, float], b: tuple[float, float]) -> bool:
    return a[0] <= b[1] and b[0] <= a[1]


def _sentence(name: str, reported: float, source: str, expected: float) -> str:
    return f"{name} is given as {wording.number(reported, name)}, but {source} {wording.number(expected, name)}"
