"""What to tell the owner of a file in no known format: its columns, and a map to start from."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from benchproof.importers.facts import canonical, checked_key, is_bookkeeping, is_known, plain_key
from benchproof.importers.maps.items import Items
from benchproof.importers.numerals import is_numeral
from benchproof.importers.source import SourceFile
from benchproof.metrics import METRICS

_MOST_COLUMNS = 60
_ROWS_TO_JUDGE = 50
_LOAD = re.compile(r"(num_|concurrent_)?(users|clients|streams)")
_FAMILIES = {"ttft": "ttft", "tpot": "tpot", "itl": "itl", "e2e": "e2e", "e2el": "e2e", "latency": "e2e"}
_STATISTICS = {"avg": "mean", "median": "p50"} | {name: name for name in ("mean", "p50", "p90", "p95", "p99")}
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
        if _is_number(value) and (guess := _metric(name)) and guess[0] not in figures:
            figures[guess[0]] = f"{{from: {_quoted(path)}, unit: {guess[1]}}}" if guess[1] else _quoted(path)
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
    yield from (f"      # METRIC: {_quoted(path)}" for path in numbers)


def _as_key(name: str) -> str:
    try:
        checked_key(name)
    except ValueError:
        return f"engine.{name}"
    return name


def _metric(name: str) -> tuple[str, str | None] | None:
    """A latency is guessed only if its name has the statistic and the unit."""
    if name in METRICS and name not in ("input_tokens", "output_tokens"):
        return name, None
    words = name.split("_")
    family = next((ours for theirs, ours in _FAMILIES.items() if theirs in words), None)
    statistic = next((_STATISTICS[word] for word in words if word in _STATISTICS), None)
    unit = next((word for word in words if word in ("ms", "s", "sec", "us")), None)
    if family and statistic and unit:
        return f"{family}_{statistic}_ms", unit
    is_speed = re.search(r"(^|_)(tps|tok(ens)?_(per_)?s(ec(ond)?)?)(_mean)?$", name)
    return ("output_tok_s", None) if is_speed and re.match("out|gen|agg|tps|tok", name) else None


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z_][\w.]*", text) else json.dumps(text, ensure_ascii=False)
