"""What to tell the owner of a file in no known format: its columns, and a map to start from."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from benchproof.importers.facts import POINT, canonical, checked_key, is_bookkeeping, is_known, plain_key
from benchproof.importers.maps.guesses import guess_fact, guess_metric
from benchproof.importers.maps.items import Items
from benchproof.importers.parsing.column_names import names_setting, stated_units
from benchproof.importers.parsing.source import SourceFile
from benchproof.text.numerals import is_numeral, is_unmeasured

_MOST_COLUMNS = 60
_ROWS_TO_JUDGE = 50
_LOAD = re.compile(r"(num_|concurrent_)?(users|clients|streams)")
_OF_A_FILE = ("source", "status", "error")  # names that a stranger's table often uses for something else
_PROSE = re.compile(r"(?<!\S)([a-z-]{2,};? ){2}[a-z]{2,}")  # three words in a row, with no name or number among them


def unknown_format(file: SourceFile) -> str:
    if not (file.json or file.table):
        return f"{file.name}: it holds no benchmark result: it is not JSON, YAML or a table, and has no result block."
    tops = [place[0].value for place in Items.of(file).places[:_ROWS_TO_JUDGE]]
    each, items = max(_lists(tops, ""), key=lambda found: _weight(found[1]))
    columns: dict[str, list[Any]] = {}
    for path, value in (leaf for item in items[:_ROWS_TO_JUDGE] for leaf in _leaves(item, "")):
        columns.setdefault(path, []).extend([] if value is None or is_unmeasured(str(value)) else [value])
    if not columns:
        return f"{file.name}: it holds no benchmark result."
    shown = dict(islice(columns.items(), _MOST_COLUMNS))
    more = f", and {len(columns) - len(shown)} more" if len(columns) > len(shown) else ""
    return (
        f"{file.name}: its format is not a known one, so it needs a map. Its columns are: {', '.join(shown)}{more}.\n"
        "Save this as map.yml, check each guess against the metric's definition, and add `--map map.yml`. "
        "A doubtful guess is commented out:\n\n" + "\n".join(_map_lines(each, shown))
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


def _map_lines(each: str, columns: dict[str, list[Any]]) -> Iterator[str]:
    facts: dict[str, str] = {}  # each with its column
    measured = []
    for path, values in columns.items():
        name = plain_key(re.sub(r"\W", " ", path))
        fact = "concurrency" if _LOAD.fullmatch(name) else name
        is_setting = (is_known(canonical(fact)) or names_setting(path)) and not guess_metric(path)
        if any(map(_is_number, values)) and not is_setting and (guess_metric(path) or all(map(_is_number, values))):
            measured += [] if is_bookkeeping(name) else [path]
        elif fact and fact not in _OF_A_FILE and not is_bookkeeping(fact) and values:
            facts.setdefault(_as_key(fact), path)
    yield from ("version: 1", "read:", f"  - each: {_quoted(each)}" if each else "  - scope: round")
    yield "    facts:  # rows with equal facts become rounds of one cell"
    yield from (f"      {line}" for line in _fact_lines(facts, columns))
    yield "    figures:"
    yield from (f"      {line}" for line in _figure_lines(measured, columns, set(map(canonical, facts))))


def _fact_lines(facts: dict[str, str], columns: dict[str, list[Any]]) -> Iterator[str]:
    """Whatever may be a setting is read as one, since rows that differ in it would otherwise pool."""
    taken = {canonical(key) for key in facts}
    for key, path in facts.items():
        if not is_known(canonical(key)) and any(_PROSE.search(str(value)[:200]) for value in columns[path]):
            yield f"# {key}: {_quoted(path)}  # it reads like a remark"
            continue
        missing = _placeholders(columns[path]) if canonical(key) in POINT else []
        yield f"{key}: {figure_field(path, missing=missing)}"
        guess = guess_fact(path) if not is_known(canonical(key)) and _is_number(columns[path][0]) else None
        if guess and canonical(guess.key) not in taken:
            taken.add(canonical(guess.key))
            yield f"# {guess.key}: {_quoted(path)}  # in place of the line above, {guess.doubt}"
    if not {"concurrency", "rate"} & taken:
        yield "# concurrency: COLUMN"


def _figure_lines(paths: list[str], columns: dict[str, list[Any]], facts: set[str]) -> Iterator[str]:
    guesses = {path: guess for path in paths if (guess := guess_metric(path, facts))}
    sure = Counter(guess.key for guess in guesses.values() if not guess.doubt)
    for path, guess in guesses.items():
        missing = [text for text in _placeholders(columns[path]) if not re.search(r"\d", text)]  # `~90` is a result
        line = f"{guess.key}: {figure_field(path, guess.unit, missing)}"
        doubt = guess.doubt or ("another column may be this too" if sure[guess.key] > 1 else None)
        yield f"# {line}  # {doubt}" if doubt else line
    yield from (f"# METRIC: {figure_field(path, *stated_units(path)[:1])}" for path in paths if path not in guesses)


def _placeholders(values: list[Any]) -> list[str]:
    """The text among a column's numbers, such as `pending`."""
    words = (value for value in values if isinstance(value, str) and not is_numeral(value))
    return list(dict.fromkeys(words)) if any(map(_is_number, values)) else []


def figure_field(path: str, unit: str | None = None, missing: Sequence[str] = ()) -> str:
    """What follows a metric's name in a map."""
    keys = [f"unit: {json.dumps(unit) if unit == '%' else unit}"] if unit else []
    if missing:
        keys += [f"missing: {json.dumps(missing, ensure_ascii=False)}"]
    return f"{{from: {_quoted(path)}, {', '.join(keys)}}}" if keys else _quoted(path)


def _as_key(name: str) -> str:
    try:
        checked_key(name)
    except ValueError:
        return f"engine.{name}"
    return name


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z_][\w.]*", text) else json.dumps(text, ensure_ascii=False)
