"""What to tell the owner of a file in no known format: its columns, and a map to start from."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from benchproof.importers.facts import canonical, checked_key, is_bookkeeping, is_known, plain_key
from benchproof.importers.maps.items import Items
from benchproof.importers.parsing.column_names import latency_metric, stated_units
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.parsing.units import convertible
from benchproof.metrics import METRICS
from benchproof.text.numerals import is_numeral

_MOST_COLUMNS = 60
_ROWS_TO_JUDGE = 50
_LOAD = re.compile(r"(num_|concurrent_)?(users|clients|streams)")
_OF_A_FILE = ("source", "status", "error")  # names that a stranger's table often uses for something else


def unknown_format(file: SourceFile) -> str:
    if not (file.json or file.table):
        return f"{file.name}: it holds no benchmark result: it is not JSON or a table, and has no result block."
    tops = [place[0].value for place in Items.of(file).places[:_ROWS_TO_JUDGE]]
    each, items = max(_lists(tops, ""), key=lambda found: _weight(found[1]))
    columns: dict[str, Any] = {}
    for item in items[:_ROWS_TO_JUDGE]:
        columns |= {path: value for path, value in _leaves(item, "") if columns.get(path) in (None, "")}
    if not columns:
        return f"{file.name}: it holds no benchmark result."
    shown = dict(islice(columns.items(), _MOST_COLUMNS))
    more = f", and {len(columns) - len(shown)} more" if len(columns) > len(shown) else ""
    return (
        f"{file.name}: its format is not a known one, so it needs a map. Its columns are: {', '.join(shown)}{more}.\n"
        "Save this as map.yml, check each guess against the metric's definition, and add `--map map.yml`:\n\n"
        + "\n".join(_map_lines(each, shown))
    )


def _lists(values: list[Any], path: str) -> Iterator[tuple[str, list[Any]]]:
    """Each path that leads to objects, with those objects."""
    objects = [value for value in values if isinstance(value, dict)]
    if not path or path.endswith("[]"):
        yield path, objects
    for key in islice(dict.fromkeys(key for one in objects for key in one), _MOST_COLUMNS):
        inner = [one[key] for one in objects if key in one]
        elements = [element for value in inner if isinstance(value, list) for element in value[:_ROWS_TO_JUDGE]]
        yield from (
            _lists(elements[:_ROWS_TO_JUDGE], f"{_joined(path, key)}[]")
            if elements
            else _lists(inner, _joined(path, key))
        )


def _weight(items: list[Any]) -> int:
    return sum(_is_number(value) for item in items for _, value in _leaves(item, ""))


def _leaves(item: dict[str, Any], path: str) -> Iterator[tuple[str, Any]]:
    for key, value in item.items():
        if isinstance(value, dict):
            yield from _leaves(value, _joined(path, key))
        elif not isinstance(value, list):
            yield _joined(path, key) if path else key, value


def _joined(path: str, key: str) -> str:
    key = f'"{key}"' if re.search(r"[.\[\]*]", key) else key
    return f"{path}.{key}" if path else key


def _is_number(value: Any) -> bool:
    return not isinstance(value, bool) and is_numeral(str(value))


def _map_lines(each: str, columns: dict[str, Any]) -> Iterator[str]:
    facts: dict[str, str] = {}
    figures: dict[str, str] = {}
    numbers = []
    for path, value in columns.items():
        name = plain_key(re.sub(r"\W", " ", path))
        fact = "concurrency" if _LOAD.fullmatch(name) else name
        if _is_number(value) and (guess := _metric(name, path)) and guess[0] not in figures:
            figures[guess[0]] = figure_field(path, guess[1])
        elif _is_number(value) and not is_known(canonical(fact)):
            numbers.append(path)
        elif fact and fact not in _OF_A_FILE and not is_bookkeeping(fact) and value not in (None, ""):
            facts.setdefault(_as_key(fact), _quoted(path))
    yield from ("version: 1", "read:", f"  - each: {_quoted(each)}" if each else "  - scope: round")
    yield f"    facts:{'' if facts else ' {}'}  # rows with equal facts become rounds of one cell"
    yield from (f"      {key}: {path}" for key, path in facts.items())
    if not {"concurrency", "rate"} & set(map(canonical, facts)):
        yield "      # concurrency: COLUMN"
    yield "    figures:"
    yield from (f"      {metric}: {field}" for metric, field in figures.items())
    yield from (f"      # METRIC: {figure_field(path, *stated_units(path)[:1])}" for path in numbers)


def figure_field(path: str, unit: str | None = None) -> str:
    """What follows a metric's name in a map."""
    if unit is None:
        return _quoted(path)
    return f"{{from: {_quoted(path)}, unit: {json.dumps(unit) if unit == '%' else unit}}}"


def _as_key(name: str) -> str:
    try:
        checked_key(name)
    except ValueError:
        return f"engine.{name}"
    return name


def _metric(name: str, path: str) -> tuple[str, str | None] | None:
    """A latency is guessed only if its name has the statistic and the unit."""
    if name in METRICS and name not in ("input_tokens", "output_tokens"):
        return name, "%" if "%" in path and METRICS[name].is_fraction else None
    unit = next((unit for unit in stated_units(path) if convertible(unit, "ms")), None)
    if unit and (latency := latency_metric(path)):
        return latency, unit
    is_speed = re.search(r"(^|_)(tps|tok(ens)?_(per_)?s(ec(ond)?)?)(_mean)?$", name)
    return ("output_tok_s", None) if is_speed and re.match("out|gen|agg|tps|tok", name) else None


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z_][\w.]*", text) else json.dumps(text, ensure_ascii=False)
