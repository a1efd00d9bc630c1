"""A log's times: dates in their usual spellings, and numbers in a unit that has to be worked out."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchproof.errors import InputError
from benchproof.measure.prompts.traces.columns import MOONCAKE, Columns, unit_in_name
from benchproof.measure.prompts.traces.rows import Batch, plain
from benchproof.spec.workload import TimeUnit
from benchproof.text import wording
from benchproof.text.numerals import decimal_mark, describe, is_numeral, readings
from benchproof.text.traces import time_span

Times = NDArray[np.float64]

PER_SECOND: dict[TimeUnit, float] = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_UNIX_TIMES_S = (1e9, 4.1e9)  # from 2001 to 2099
_LARGEST = 1e19
# Whole numbers with a mean gap in this range are milliseconds, since any other unit would give an unlikely pace.
_GAPS_ONLY_IN_MS = (100, 10_000)
_DATE_AND_CLOCK = re.compile(
    r"\[?(?P<date>.{6,30}?)[ T:,]+(?P<hour>\d\d?)(?P<rest>:\d\d(:\d\d([.,]\d+)?)?) *(?P<half>[AP]M)?"
    r" *(?P<zone>Z|UTC|GMT|[-+]\d\d:?(\d\d)?)?( UTC)?\]?",
    re.IGNORECASE,
)
_DATE_FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d/%b/%Y", "%d-%b-%Y", "%d %b %Y", "%a, %d %b %Y", "%b %d, %Y", "%B %d, %Y", "%d %B %Y"),
)


@dataclass(frozen=True)
class Clock:
    """How a log's times were read."""

    unit: TimeUnit | None  # None if nothing shows it
    reason: str  # for the plan: what showed the unit. Without one, the question to put to the user


class TimeReader:
    """Reads one log's column of times, batch by batch. Dates become milliseconds from the first of them."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._name = columns.time
        self._has_dates: bool | None = None
        self._first_date: datetime | None = None
        self._days: set[str] = set()  # as they are written, where that is not ISO's way

    def read(self, batch: Batch) -> Times:
        values = batch.column(self._name)
        if self._has_dates is None:
            self._has_dates = isinstance(values[0], str) and not is_numeral(values[0])
        return self._dates(batch, values) if self._has_dates else self._numbers(batch, values)

    def clock(self, file: str, times: Times, given: TimeUnit | None) -> Clock:
        """`times` are all that were read, in order."""
        if self._has_dates:
            return Clock("ms", "dates")
        low, high = _unix_unit(times[0]), _unix_unit(times[-1])
        if low != high and _unix_unit(times[len(times) // 2]) and times[-1] > 2 * times[0]:
            raise InputError(
                f"{file}: `{self._name}` runs from {times[0]:.0f} to {times[-1]:.0f}, which are not Unix times in "
                "one unit. Correct the rows with such a time, or remove them."
            )
        unix, named = low if low == high else None, unit_in_name(self._name)
        if given:
            return Clock(given, _UNIT_NAMES[given])
        if unix and named in (None, unix):
            return Clock(unix, f"Unix time in {_UNIT_NAMES[unix]}")
        if named and not unix:
            return Clock(named, _UNIT_NAMES[named])
        if not unix and (known := self._by_convention(times)):
            return known
        spans = (f"{time_span((times[-1] - times[0]) / size)} in `{unit}`" for unit, size in PER_SECOND.items())
        return Clock(
            None,
            f"{file}: nothing shows the unit of `{self._name}`. The log would last {wording.listing(spans)}. "
            "Give the workload the right one, as in `trace_map: {time_unit: s}`.",
        )

    def _by_convention(self, times: Times) -> Clock | None:
        known, is_whole = self._columns.format, bool(np.all(times % 1 == 0))
        gap = (times[-1] - times[0]) / max(1, len(times) - 1)
        if known is MOONCAKE and not is_whole and gap < 1:  # other traces have its columns, and count seconds
            return None
        # Tools that replay Mooncake's format take a body in place of the lengths.
        has_its_times = plain(self._name) == MOONCAKE.columns[0] and self._columns.body is not None
        if not known and has_its_times and is_whole and _GAPS_ONLY_IN_MS[0] <= gap <= _GAPS_ONLY_IN_MS[1]:
            known = MOONCAKE
        if known:
            return Clock(known.time_unit, f"{_UNIT_NAMES[known.time_unit]}, as in {known.name}'s format")
        return None if gap else Clock("ms", "all the same")

    def _numbers(self, batch: Batch, values: Sequence[Any]) -> Times:
        times = None
        if batch.delimiter != ";" and set(map(type, values)) <= {int, float, str}:
            with suppress(ValueError, OverflowError):
                times = np.array([*map(float, values)])
        if times is None:
            mark = decimal_mark((value for value in values if isinstance(value, str)), batch.delimiter == ";")
            times = np.array([_number(value, mark) for value in values])
        for index in np.flatnonzero(~((times >= 0) & (times < _LARGEST)))[:1].tolist():
            value = values[index]
            if isinstance(value, str) and len(both := set(readings(value).values())) > 1:
                low, high = sorted(both)
                raise batch.error(index, f"`{self._name}` could be {low} or {high}. Write {low:.4f} or {high}")
            raise batch.error(index, f"`{self._name}` must be a number from 0 up, and is {describe(value or None)}")
        return times

    def _dates(self, batch: Batch, values: Sequence[Any]) -> Times:
        if self._first_date is None:
            self._first_date = self._date(batch, 0, values[0])
        first = self._first_date
        with suppress(ValueError, TypeError):  # nearly every log has ISO's form alone
            if min(map(len, values)) > len("2026-12-01"):
                return np.array([1e3 * (time - first).total_seconds() for time in map(datetime.fromisoformat, values)])
        milliseconds = []
        for index, value in enumerate(values):
            time = self._date(batch, index, value)
            if (time.tzinfo is None) != (first.tzinfo is None):
                raise batch.error(index, f"some values of `{self._name}` have a time zone, and others have none")
            milliseconds.append(1e3 * (time - first).total_seconds())
        return np.array(milliseconds)

    def _date(self, batch: Batch, index: int, value: Any) -> datetime:
        text = value.strip() if isinstance(value, str) else ""
        with suppress(ValueError):
            if len(text) > len("2026-12-01"):
                return datetime.fromisoformat(text)
        if (match := _DATE_AND_CLOCK.fullmatch(text)) and (days := _possible_days(match["date"])):
            # Within one day, it does not matter which day that is.
            self._days.add(match["date"])
            if len(self._days) > 1 and (
                doubtful := [day for day in sorted(self._days) if len(_possible_days(day)) > 1]
            ):
                raise batch.error(
                    index, f"'{doubtful[0]}' could have its day or its month first. Write dates as 2026-12-01"
                )
            with suppress(ValueError):
                return datetime.fromisoformat(f"{days[0]}T{_iso_clock(match)}")
        raise batch.error(
            index,
            f"`{self._name}` must be a time such as 2026-12-01T09:00:01Z, and is {describe(value or None)}",
        )


def _unix_unit(time: float) -> TimeUnit | None:
    return next((unit for unit, size in PER_SECOND.items() if _UNIX_TIMES_S[0] <= time / size < _UNIX_TIMES_S[1]), None)


def _number(value: Any, mark: str | None) -> float:
    """NaN for anything that is not one number."""
    if type(value) in (int, float):
        return float(min(value, _LARGEST))
    found = readings(value) if isinstance(value, str) else {}
    numbers = {number for own, number in found.items() if own == mark} or set(found.values())
    return float(numbers.pop()) if len(numbers) == 1 else np.nan


@lru_cache(maxsize=1024)
def _possible_days(text: str) -> list[date]:
    days = set()
    for form in _DATE_FORMS:
        with suppress(ValueError):
            days.add(datetime.strptime(text, form).date())
    return sorted(days)


def _iso_clock(match: re.Match[str]) -> str:
    hour, zone = int(match["hour"]), (match["zone"] or "").upper()
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].upper() == "PM" else 0)
    return f"{hour:02}{match['rest']}{'Z' if zone in ('UTC', 'GMT') else zone}"
