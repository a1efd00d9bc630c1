"""Converts a source's number to a figure in its metric's unit."""

from decimal import Decimal
from functools import cache
from typing import Any

from benchproof.errors import suggest
from benchproof.metrics import METRICS, REQUEST_COUNTS
from benchproof.record.types import Figure
from benchproof.text.numerals import Numeral

# For each kind of quantity, its units and their sizes.
_KINDS = (
    {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "sec": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9},
    {"tok/min": 1, "tok/s": 60, "tok/ms": 60_000, "ktok/s": 60_000},
    {"req/min": 1, "req/s": 60},
    {"mW": 1, "W": 10**3, "kW": 10**6},
    {"mJ": 1, "J": 10**3},
    {"tok/s/kW": 1, "tok/s/W": 10**3, "tok/J": 10**3},
    {"%": 1, "fraction": 100},
)


@cache
def factor(given: str | None, wanted: str) -> Decimal:
    """What turns a number in one unit into the other. Raises ValueError."""
    wanted = wanted or "fraction"
    if given is None or given == wanted:
        return Decimal(1)
    sizes = next((kind for kind in _KINDS if wanted in kind), {wanted: 1})
    if given not in sizes:
        raise ValueError(f"'{given}' can't be converted to {wanted}. {suggest(given, sizes)}")
    return Decimal(sizes[given]) / sizes[wanted]


def convertible(given: str, wanted: str) -> bool:
    return any(given in kind and (wanted or "fraction") in kind for kind in _KINDS)


def convert(value: float, given: str | None, wanted: str) -> float:
    """In decimal, so that 0.6878 s is 687.8 ms and not 687.7999999999999."""
    return float(Decimal(repr(value)) * factor(given, wanted))


def make_figure(metric: str, numeral: Numeral, unit: str | None = None, **fields: Any) -> Figure:
    """A metric outside the registry keeps the source's unit. Raises ValueError."""
    unit = "%" if numeral.percent else unit
    if metric not in METRICS:
        return Figure(metric=metric, value=numeral.value, resolution=numeral.resolution, unit=unit, **fields)
    known = METRICS[metric]
    value = convert(numeral.value, unit, known.unit)
    if value < 0:
        raise ValueError(f"{metric} can't be negative, but is {numeral.value:g}.")
    if metric in REQUEST_COUNTS and not value.is_integer():
        raise ValueError(f"{metric} is a count, but is {numeral.value:g}.")
    if known.is_fraction and value > 1:
        raise ValueError(f"{metric} is a fraction, but is {value:g}. Write {value:g}%, or give `unit: '%'` in a map.")
    exact = known.kind == "count" and not known.unit
    resolution = None if exact or numeral.resolution is None else convert(numeral.resolution, unit, known.unit)
    return Figure(metric=metric, value=value, resolution=resolution, **fields)
