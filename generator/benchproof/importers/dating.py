"""Finds when each row was measured: by the author's word, by the file's own, or else by the file's path.

A file's modification time is never asked, since copying, unpacking and git all change it.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

from benchproof.errors import InputError
from benchproof.importers.author_facts import overruling
from benchproof.importers.facts import Facts, identity, plain_key
from benchproof.importers.importer import Row
from benchproof.importers.parsing.noted import unnoted
from benchproof.text import wording
from benchproof.text.dates import DateOrder, Spelt, date_of_cell, date_of_name, moment, order_shown

_DATE_KEY = re.compile(
    r"((run|test|start|bench(mark)?|measurement)_)?(date|day|week|date_?time|time_?stamp|time)(_utc)?"
    r"|(created|started|measured|run)_(at|on)"
)
# A spreadsheet counts days from this one, and saves that count where a cell has lost its format. Those of 2009 to 2036:
_SHEETS_DAY_ZERO, _SERIAL = datetime(1899, 12, 30), re.compile(r"4\d{4}(\.\d+)?")
_UNREAD = "Some dates can't be read, so their results count as repeats, and not as a history. Write them as 2026-01-05."
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)


def date_among(fields: Any, ignored: Iterable[str] = ()) -> str | None:
    """The date that a row of a table or an object gives, as written. Only keys that hold it are read."""
    passed_over = set(map(plain_key, ignored))
    own = unnoted(fields).items() if isinstance(fields, Mapping) else ()
    named = {key: str(value) for key, value in own if _DATE_KEY.fullmatch(plain_key(str(key)))}
    texts = {key: text for key, text in named.items() if plain_key(key) not in passed_over}
    days = [key for key, text in texts.items() if _read(text, may_count_days="date" in key.casefold())][:1]
    times = [key for key, text in texts.items() if _TIME_OF_DAY.fullmatch(text)][:1]
    if days and times and date_of_cell(f"{texts[days[0]]} {texts[times[0]]}", _today()):
        days += times
    return " ".join(str(fields[key]) for key in days) or None


def date_of_path(path: str, rows: list[Row]) -> Spelt | None:
    setup = identity([row.facts.get(key) for row in rows[:1] for key in ("model", "version", "revision", "image")])
    return date_of_name(path, setup, _today())


def with_dates(
    rows: list[Row], of_paths: Mapping[str, Spelt | None], order: DateOrder | None, earlier: list[Spelt], is_dated: bool
) -> list[Row]:
    """`earlier` are the dates in the names of the report's other files. `is_dated` is whether any has one."""
    found = [_written(row) or of_paths[row.file] if row.in_cell else None for row in rows]
    written = [*filter(None, found), *earlier]
    order = order or order_shown(written)
    unclear = [spelt.text for spelt in found if spelt and spelt.read(order) is None]
    # One such date alone makes no history, so it can wait.
    if unclear and (is_dated or len({min(spelt.readings.values())[:10] for spelt in written}) > 1):
        raise InputError(
            f"These dates can be read two ways: {wording.listing(unclear, 3)}. "
            "Give --date-order day-first, or --date-order month-first. Nothing was imported."
        )
    pairs = [*zip(rows, found, strict=True)]
    if len({_stated(row) for row, spelt in pairs if row.in_cell and not spelt} - {None}) > 1:
        pairs = [(row if spelt else replace(row, notes=[*row.notes, _UNREAD]), spelt) for row, spelt in pairs]
    return [_dated(row, spelt, order) for row, spelt in pairs]


def given_date(text: str, order: DateOrder | None) -> str:
    spelt = date_of_cell(text, _today())
    if not (day := spelt and spelt.read(order)):
        raise InputError(f"--set measured_on: write {text} as YYYY-MM-DD.")
    return day


def _read(text: str, may_count_days: bool = True) -> Spelt | None:
    if not (may_count_days and _SERIAL.fullmatch(text)):
        return date_of_cell(text, _today())
    when = _SHEETS_DAY_ZERO + timedelta(seconds=round(float(text) * 86_400))
    return Spelt(text, 0, {None: when.isoformat().removesuffix("T00:00:00")})


def _stated(row: Row) -> str | None:
    return row.facts.get("started") or row.facts.get("measured_on")


def _written(row: Row) -> Spelt | None:
    """The author's day overrules a time in the file only where no time zone would explain the difference."""
    texts = (row.facts.get("started"), row.started, row.facts.get("measured_on"), date_among(row.facts))
    dates = [spelt for text in texts if text and (spelt := _read(text))]
    given = date_of_cell(row.facts.get("measured_on", ""), _today()) if "measured_on" in row.declared else None
    if given and "started" not in row.declared:
        ours, theirs = moment(given.read(None)), moment(dates[0].read(None))
        if not (ours and theirs and abs(ours - theirs) < timedelta(days=1)):
            return given
    return dates[0] if dates else None


def _dated(row: Row, spelt: Spelt | None, order: DateOrder | None) -> Row:
    if spelt is None:
        return replace(row, started=None)
    notes, started = [], spelt.read(order)
    if started is None:
        notes.append(f"The date {spelt.text} can be read two ways, so its results are undated. Give --date-order.")
    elif spelt.lacks_year:
        notes.append("Some dates have no year. They are taken to be within the year before the import.")
    elif (stated := row.facts.get("started", started)[:10]) != started[:10]:
        notes.append(overruling("the date", stated, started[:10]))
    return replace(row, started=started, facts=_without_dates(row.facts), notes=[*row.notes, *notes])


def _without_dates(facts: Facts) -> Facts:
    """A column such as `run_date` says when, and is no setting."""
    return {key: value for key, value in facts.items() if not date_among({key: value})}


def _today() -> date:
    return datetime.now(UTC).date()
