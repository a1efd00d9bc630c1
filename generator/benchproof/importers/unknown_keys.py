"""What becomes of the keys that an importer finds beside those that it knows.

Text under such a key is a setting. A number is far more often something that a newer release or a wrapper has
measured, and as a setting it would make each repeat a variant of its own. So it is one only if its name says so, or
if a person typed it. The others are set aside, and the import tells if the rounds of a cell differ in them.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchproof.errors import InputError
from benchproof.importers.facts import WORKLOAD, Facts, canonical, identity, is_known, plain_key
from benchproof.importers.importer import Row
from benchproof.importers.parsing.entry import Entry
from benchproof.importers.parsing.noted import unnoted
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.text import wording
from benchproof.text.column_names import names_result, names_setting
from benchproof.text.numerals import is_numeral, is_unmeasured
from benchproof.text.quantities import is_quantity

_MOMENT = re.compile(r"\d{4}-?\d\d-?\d\d[T_ -]\d\d:?\d\d.*|.{0,20}?(?<![\d.:])\d\d?:\d\d:\d\d\b.{0,16}")
_READING = re.compile(r"\d+[.,]\d+ \S{1,5}")
# These say which process made a result, or where its files went. They are new each time.
_OF_ONE_RUN = re.compile(
    r"(\w+_)?(pid|job|job_?id|run_id|uuid)|(log|results?|out|output|save)_(file(_?name)?|path|dir)"
)
_UNROUNDED = re.compile(r"-?\d*[.,]0*[1-9]\d{4,}.*|-?\d{3,}[.,]\d*[1-9]\d*")
# Speeds that differ by more than this factor are hardly repeats.
_MOST_BETWEEN_REPEATS = 1.25


@dataclass(frozen=True)
class OtherKeys:
    settings: dict[str, Any] = field(default_factory=dict)
    unknown: Facts = field(default_factory=dict)  # for a Row's field of that name


def other_keys(
    entry: Entry, is_wanted: Callable[[str], object], is_setting: Callable[[str], object] = lambda key: False
) -> OtherKeys:
    """Sorts the wanted keys. `is_setting` tells those that the importer knows for settings of its tool."""
    values = {plain_key(key): value for key, value in unnoted(entry.data).items()}
    # A tool writes what it measures as numbers, and what it is told on its command line as text.
    text_was_typed = any(type(value) in (int, float) for value in values.values())
    found = OtherKeys()
    for key in filter(is_wanted, entry.fields):
        value = values[key]
        if is_known(canonical(key)) or key.startswith(("engine.", WORKLOAD)) or is_setting(key):
            found.settings[key] = entry.fields[key]
        elif _OF_ONE_RUN.fullmatch(key):
            continue
        elif isinstance(value, dict):
            inner = other_keys(entry.child(key), lambda _: True, lambda _: key.endswith(("config", "params", "args")))  # noqa: B023
            found.settings.update({key: inner.settings} if inner.settings else {})
            found.unknown.update({f"{key}.{name}": number for name, number in inner.unknown.items()})
        elif not _has_number(value):
            found.settings[key] = entry.fields[key]
        elif isinstance(value, list) or _MOMENT.fullmatch(str(value)):
            continue
        elif is_round(value) and (names_setting(key) or (text_was_typed and _may_be_typed(key, value))):
            found.settings[key] = entry.fields[key]
        else:
            found.unknown[key] = entry.fields[key]
    return found


def _may_be_typed(key: str, value: Any) -> bool:
    """A wrapper also stores as text what it measures, but then with a unit, or under a result's name."""
    return isinstance(value, str) and is_numeral(value) and "%" not in value and not names_result(key)


def is_round(value: Any) -> bool:
    """Whether a person may have chosen this number. Nobody sets 0.83172 or 412.7."""
    return not _UNROUNDED.fullmatch(str(value).strip())


def is_reading(text: str) -> bool:
    """Whether it is a fraction of some unit, such as `12.3 GB`."""
    return bool(_READING.fullmatch(text))


def _has_number(value: Any) -> bool:
    if isinstance(value, list):
        return not all(isinstance(item, str) for item in value) or any(map(_has_number, value))
    if isinstance(value, str):
        has_shape = _MOMENT.fullmatch(value) or is_reading(value)
        return bool(is_quantity(value) or has_shape or (is_unmeasured(value) and value.lower() not in ("none", "")))
    return type(value) in (int, float)


def notes_on_unknown_keys(rows: Sequence[Row], cells: Iterable[Cell]) -> list[str]:
    """Names those in which the rounds of a cell differ. Raises InputError if one of them looks like a setting."""
    by_cell: dict[Cell, list[Row]] = {}
    for row, cell in zip(rows, cells, strict=True):
        if row.unknown and row.scope == "round":
            by_cell.setdefault(cell, []).append(row)
    differing: dict[str, None] = {}
    for rounds in by_cell.values():
        for key in dict.fromkeys(key for row in rounds for key in row.unknown):
            by_value: dict[str, list[Row]] = {}
            for row in rounds:
                by_value.setdefault(identity(row.unknown.get(key)), []).append(row)
            if len(by_value) > 1:
                _refuse_likely_setting(key, by_value)
                differing[key] = None
    if not differing:
        return []
    return [
        f"Rounds of one cell differ in {wording.listing(differing, 8)}, which benchproof does not know and takes for "
        "no setting. If one is, give it as --set 'engine.KEY={KEY}'."
    ]


def _refuse_likely_setting(key: str, by_value: Mapping[str, list[Row]]) -> None:
    """It could have been chosen, and the speeds that go with its values lie too far apart to pass for repeats."""
    rows = [row for own in by_value.values() for row in own]
    if any("variant" in row.declared or not is_round(row.unknown.get(key)) for row in rows):
        return
    speeds = (name for name, metric in METRICS.items() if metric.kind in ("speed", "latency"))
    if (metric := next((name for name in speeds if all(row.value(name) for row in rows)), None)) is None:
        return
    ranges = [sorted(row.value(metric) or 0 for row in own) for own in by_value.values()]
    low, high = min(own[-1] for own in ranges), max(own[0] for own in ranges)
    if high > low * _MOST_BETWEEN_REPEATS:
        raise InputError(
            f"{wording.listing(dict.fromkeys(row.file for row in rows), 3)}: results with the same settings have "
            f"{metric} from {low:g} to {high:g}, and differ in '{key}', which benchproof does not know. If that is a "
            f"setting, add --set 'engine.{key}={{{key}}}'. If they are repeats, give --variant NAME, or delete the key."
        )
