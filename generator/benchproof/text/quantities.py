"""A number with its unit beside it, as people type it into a cell: `25 ms`, `90.0 Tokens/s`, `1m30s`."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

from benchproof.text.column_names import stated_units, words_of
from benchproof.text.numerals import is_numeral

_UNIT = r"[^\W\d][^\d±+]{0,24}?"
_WITH_UNIT = re.compile(rf"(?P<number>[-+.,]?\d[\d\s.,'±/+-]*?)\s*(?P<unit>{_UNIT})(\s*(±|\+/-)\s*[\d.,]+\s*\D*)?")
_MINUTES_AND_SECONDS = re.compile(r"(?:(\d{1,4})h ?)?(\d{1,4})m(?:in)? ?(\d{1,2}(?:\.\d{1,9})?)s")
_BESIDE_A_CHANGE = re.compile(r"(.*\d.*?)[\s*]*\((?:[-+\u2212] ?[\d.,]+ ?%|[\d.,]+ ?[x\u00d7])\)")  # 2,100 (+17%)
_LONGEST = 60


def split_unit(value: Any) -> tuple[Any, str | None]:
    """The number's text and its unit. A value with no unit that benchproof knows comes back as it is."""
    if not isinstance(value, str) or len(value) > _LONGEST or is_numeral(value):
        return value, None
    if (match := _BESIDE_A_CHANGE.fullmatch(value.strip())) and is_quantity(match[1]):
        return split_unit(match[1])
    if match := _MINUTES_AND_SECONDS.fullmatch(value.strip()):
        seconds = int(match[1] or 0) * 3600 + int(match[2]) * 60 + Decimal(match[3])
        return f"{seconds}e0", "s"  # the exponent shows that its point is a decimal one
    match = _WITH_UNIT.fullmatch(value.strip())
    if match and is_numeral(match["number"]) and (unit := unit_named(match["unit"])):
        return match["number"], unit
    return value, None


def is_quantity(text: str) -> bool:
    """Whether it is a number, with or without a unit."""
    return is_numeral(text) or split_unit(text)[0] != text


def bare_number(text: str) -> str:
    return str(split_unit(text)[0])


@lru_cache(maxsize=1024)
def unit_named(text: str) -> str | None:
    """benchproof's spelling of a unit such as `Tokens/sec` or `ms/token`. None if the text says anything else."""
    text = {"min": "minutes", "h": "hours", "tps": "tok/s", "tk/s": "tok/s"}.get(text.lower(), text)
    units = stated_units(text)
    return units[0] if len(units) == 1 and words_of(text) in ([], ["per", "token"], ["per", "tok"]) else None
