"""Reads dates as people write them: in a table's cell, or within the name of a file or a folder."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Literal

DateOrder = Literal["day-first", "month-first"]

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "(?P<month_name>" + "|".join(f"{month}|{month[:3]}" for month in _MONTHS) + "|sept)"
_YEAR = r"(?P<year>20[123]\d)"  # 2000 and 2048 are lengths of prompts
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_GAP = r"(?:[-_./ ]|, )?"
_HOUR = r"(?P<hour>[01]\d|2[0-3]|\d(?=:))"
# Four digits after a date are a time, unless they look like a length.
_CLOCK = (
    rf"(?:[-_ t/]?(?!(?:[12]\d00|1024|1536|2048)(?!\d)){_HOUR}[-_.:h]?(?P<minute>[0-5]\d)"
    r"(?:[-_.:]?(?P<second>[0-5]\d)(?:\.\d+)?)?(?: ?(?P<half>[ap]m)|z)?)?"
)
_IN_NAMES = (
    rf"{_YEAR}[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d){_CLOCK}",
    rf"{_YEAR}(?P<gap>[-_./])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?){_CLOCK}",
    rf"(?P<first>\d\d?)(?P<gap>[-_./])(?P<other>\d\d?)(?P=gap){_YEAR}{_CLOCK}",
    rf"(?P<year>2\d)(?P<month>\d\d)(?P<day>\d\d)(?=[-_t]\d{{6}}){_CLOCK}",
    r"(?P<unix>1\d{9})(?:\d{3})?(?:\.\d+)?",
    rf"{_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}{_CLOCK}",
    rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}{_CLOCK}",
    rf"(?<![a-z]){_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}{_CLOCK}",
    rf"{_YEAR}[-_]?w(?P<week>\d\d)",
    rf"{_YEAR}-(?P<month>\d\d)",
    # These have no year. The last is how SGLang names its files.
    rf"(?<![a-z]){_MONTH}[-_ ]?{_DAY}",
    rf"(?<![a-z])(?P<day>\d\d?){_MONTH}",
    r"(?<=sglang_)(?P<month>\d\d)[-_.]?(?P<day>\d\d)",
)
# Spreadsheets write these. In a name they are more likely to be a version, or three numbers.
_IN_CELLS = (
    rf"(?P<first>\d\d?)(?P<gap>[-./])(?P<other>\d\d?)(?P=gap)(?P<year>[123]\d){_CLOCK}",
    rf"{_DAY}[- ]{_MONTH}(?:[- ](?P<year>[123]\d))?",
)
_NAME_FORMS, _CELL_FORMS = (
    [re.compile(rf"(?<!\d)(?:{form})(?![^\W_]|\.\d)", re.IGNORECASE) for form in forms]
    for forms in (_IN_NAMES, (*_IN_NAMES, *_IN_CELLS))
)
_START = re.compile(r"(?<!\d)\d|(?<![a-z])[jfmasond]", re.IGNORECASE)


@dataclass(frozen=True)
class Spelt:
    """A date as it was written. Its readings are in ISO 8601, with a time if it has one."""

    text: str
    start: int
    readings: dict[DateOrder | None, str]  # by each order that makes a date of it; under None if it can have no other
    lacks_year: bool = False

    def read(self, order: DateOrder | None) -> str | None:
        """None if it takes an order to tell."""
        distinct = set(self.readings.values())
        return distinct.pop() if len(distinct) == 1 else self.readings.get(order)


def dates_in(name: str, not_after: date = date.max) -> Iterator[Spelt]:
    """One with no year is taken to be the latest such day up to `not_after`."""
    position = 0
    while start := _START.search(name, position):
        matches = (form.match(name, start.start()) for form in _NAME_FORMS)
        spelt = next(filter(None, (_spelt(match, not_after) for match in matches if match)), None)
        position = start.end() if spelt is None else spelt.start + len(spelt.text)
        if spelt:
            yield spelt


def date_of_name(name: str, setup: str, not_after: date) -> Spelt | None:
    """The date that is nearest to the name's end. One that the `setup` has too names a model or a build."""
    return next((spelt for spelt in reversed([*dates_in(name, not_after)]) if spelt.text not in setup), None)


def date_of_cell(text: str, not_after: date) -> Spelt | None:
    with suppress(ValueError):
        datetime.fromisoformat(text)
        if re.match(r"\d{4}-\d\d-\d\d", text):
            return Spelt(text, 0, {None: text.replace(" ", "T", 1)})
    matches = (form.fullmatch(text.strip()) for form in _CELL_FORMS)
    return next(filter(None, (_spelt(match, not_after) for match in matches if match)), None)


def order_shown(dates: Iterable[Spelt]) -> DateOrder | None:
    """The order that a date such as 19/01/2026 shows, unless another shows the opposite."""
    orders = {order for spelt in dates if len(spelt.readings) == 1 for order in spelt.readings if order}
    return orders.pop() if len(orders) == 1 else None


def moment(iso: str | None) -> datetime | None:
    """A day alone is taken at its noon, and a time with no zone in UTC. None for any other text."""
    try:
        read = datetime.fromisoformat(iso or "")
    except ValueError:
        return None
    return read.replace(hour=12 if len(str(iso)) <= len("2026-01-05") else read.hour, tzinfo=read.tzinfo or UTC)


def _spelt(match: re.Match[str], not_after: date) -> Spelt | None:
    """None if the numbers make no date."""
    parts = {key: text.lower() for key, text in match.groupdict().items() if text}
    if "unix" in parts:
        iso = datetime.fromtimestamp(int(parts["unix"]), UTC).isoformat().replace("+00:00", "Z")
        return Spelt(match[0], match.start(), {None: iso})
    orders: dict[DateOrder | None, dict[str, str]] = {None: {}}
    if "first" in parts:
        orders = {"day-first": {"day": parts["first"], "month": parts["other"]}}
        if parts["gap"] != "." or int(parts["other"]) > len(_MONTHS):  # with dots, the day comes first
            orders["month-first"] = {"month": parts["first"], "day": parts["other"]}
    readings = {}
    for order, own in orders.items():
        with suppress(ValueError):
            readings[order] = _day(parts | own, not_after).isoformat() + _clock(parts)
    return Spelt(match[0], match.start(), readings, "year" not in parts) if readings else None


def _day(parts: dict[str, str], not_after: date) -> date:
    """Raises ValueError. A week or a month is taken at its first day."""
    year = int(parts["year"]) % 100 + 2000 if "year" in parts else None
    if year and "week" in parts:
        return date.fromisocalendar(year, int(parts["week"]), 1)
    named = (number for number, month in enumerate(_MONTHS, 1) if month.startswith(parts["month_name"]))
    month, day = int(parts["month"]) if "month" in parts else next(named), int(parts.get("day", 1))
    if year is None:  # where it was written, it may be tomorrow already
        is_ahead = (month, day - 1) > (not_after.month, not_after.day)
        year = not_after.year - 1 if is_ahead else not_after.year
    return date(year, month, day)


def _clock(parts: dict[str, str]) -> str:
    if "hour" not in parts:
        return ""
    hour = int(parts["hour"])
    if "half" in parts:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    return f"T{time(hour, int(parts['minute']), int(parts.get('second', 0))).isoformat()}"
