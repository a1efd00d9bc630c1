"""Numbers as people and spreadsheets write them, in specs, datasets and imports alike."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

Mark = Literal["point", "comma"]

_NOT_MEASURED = frozenset({"", "-", "--", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "not set"})
_UNLIMITED = frozenset({"inf", "infinity"})
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ \u00a0\u2009\u202f'\u2019](?=\d{3}(?!\d))")
_PLAIN = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")  # noqa: RUF001
_SEPARATORS: dict[Mark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_FORMS = {
    mark: re.compile(
        rf"[-+]?(?=[{point}]?\d)([1-9]\d{{0,2}}([{group}]\d{{3}})+|\d*)([{point}]\d*)?([eE][-+]?\d{{1,3}})?", re.ASCII
    )
    for mark, (point, group) in _SEPARATORS.items()
}
# Nearly every number is like this, and has one reading.
_PLAINEST = re.compile(r"\d{1,20}(\.(\d{1,2}|\d{4,20}))?", re.ASCII)
# A number with more digits than this was not rounded for print.
_MOST_PRINTED_DIGITS = 9
_LONGEST = 60
_MOST_MAGNITUDES = 30


@dataclass(frozen=True)
class Numeral:
    value: float
    resolution: float | None = None  # one unit of its last digit, if it looks rounded
    percent: bool = False


def read_numeral(value: Any, mark: Mark | None = "point") -> Numeral | None:
    """None stands for a blank, NaN or infinity. `mark` decides what "1,234" is. Raises ValueError."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(f"expected a number, but found {describe(value)}.")
    if not isinstance(value, str):
        return _numeral(Decimal(repr(value)), False)
    if is_unmeasured(value):
        return None
    text = _without_spread(value.strip())
    found = readings(text.removesuffix("%"))
    if not found:
        raise ValueError(f"expected a number, but found {describe(value)}.")
    if len(set(found.values())) == 1:
        return _numeral(next(iter(found.values())), text.endswith("%"))
    if mark is None:
        low, high = sorted(found.values())
        raise ValueError(f"'{text}' could be {low} or {high}. Say which with --decimal point or --decimal comma.")
    return _numeral(found[mark], text.endswith("%"))


def is_numeral(text: str) -> bool:
    return bool(readings(_without_spread(text).removesuffix("%")))


def is_unmeasured(text: str) -> bool:
    return text.strip().lower() in _NOT_MEASURED or text.strip().lower() in _UNLIMITED


def decimal_mark(texts: Iterable[str], semicolons: bool = False) -> Mark | None:
    """The mark that a file's other numbers show. Without any, "1.234" alone is taken at its face."""
    shown: set[Mark] = set()
    doubtful_comma = False
    for text in texts:
        if "." in text or "," in text:
            found = readings(_without_spread(text).removesuffix("%"))
            shown |= set(found) if len(found) == 1 else set()
            doubtful_comma |= len(found) == 2 and "," in text
    if shown:
        return shown.pop() if len(shown) == 1 else None
    return None if semicolons or doubtful_comma else "point"


def describe(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "an object"
    return "nothing" if value is None else f"'{str(value)[:_LONGEST]}'"


def readings(text: str) -> dict[Mark, Decimal]:
    """What the text is under each decimal mark that fits it: "1,234" has two readings, and "1,23" one."""
    if _PLAINEST.fullmatch(text):
        return {"point": Decimal(text)} if "." in text else dict.fromkeys(_SEPARATORS, Decimal(text))
    if len(text) > _LONGEST:
        return {}
    bare = _SPACED_THOUSANDS.sub("", text.strip().translate(_PLAIN))
    return {
        mark: Decimal(bare.replace(group, "").replace(point, "."))
        for mark, (point, group) in _SEPARATORS.items()
        if _FORMS[mark].fullmatch(bare)
    }


def _without_spread(text: str) -> str:
    """The mean in "22.5 ± 1.4"."""
    mean, sign, spread = text.replace("+/-", "±").partition("±")
    return mean.strip() if sign and readings(spread.removesuffix("%")) else text


def _numeral(number: Decimal, percent: bool) -> Numeral:
    if number and abs(number.adjusted()) > _MOST_MAGNITUDES:
        raise ValueError(f"{number:.3g} is too {'large' if abs(number) > 1 else 'small'} to be a result.")
    _, digits, exponent = number.as_tuple()
    rounded = len(digits) <= _MOST_PRINTED_DIGITS
    return Numeral(float(number), float(f"1e{exponent}") if rounded else None, percent)
