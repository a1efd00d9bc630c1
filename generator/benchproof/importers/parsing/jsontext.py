"""JSON as an import needs it: told from other text, bounded in depth, and with no key given twice."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from benchproof.errors import InputError
from benchproof.text.json_values import MAX_DEPTH, json_values

_START = re.compile(r"""\s*(\{\s*(["'}/\w]|$)|\[\s*([\[\]{"]|-?\d+\s*[,\]]|$))""")
_START_OF_LINE = re.compile(r'^(\[\s*)?\{\s*"', re.MULTILINE)
_NESTING = frozenset({str, list, dict})
_HALF_A_PAIR = re.compile(r"\\u[dD][89a-fA-F]")


def looks_like_json(text: str) -> bool:
    """A log line such as `[INFO] ...` or `[2026-01-01] ...` does not."""
    return bool(_START.match(text))


def lines_before(text: str) -> str:
    """All above the first line that starts JSON. Empty if none does."""
    start = None if looks_like_json(text) else _START_OF_LINE.search(text)
    return text[: start.start()] if start else ""


def read_values(text: str, name: str) -> list[tuple[int, Any]]:
    """Each top-level value with its line."""
    values, has_halves = [], _HALF_A_PAIR.search(text)
    for line, value in json_values(text, name, make_object=_without_duplicates):
        if _depth(value) > MAX_DEPTH:
            raise InputError(f"{name}:{line}: nested deeper than the limit of {MAX_DEPTH} levels.")
        values.append((line, _mended(value) if has_halves else value))
    return values


def texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every string in the value, with the nearest key above it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for own, item in value.items():
            yield from texts(item, own)
    elif isinstance(value, list):
        for item in _not_numbers(value):
            yield from texts(item, key)


def without_numbers(value: Any) -> Any:
    """The value less the measurements that make up nearly all of a large file."""
    if isinstance(value, dict):
        return {key: without_numbers(item) for key, item in value.items() if not isinstance(item, float)}
    if isinstance(value, list):
        return [without_numbers(item) for item in _not_numbers(value)]
    return str(value) if isinstance(value, int) else value


def has_only_numbers(items: list[Any]) -> bool:
    """A list of measurements is told without a step of Python for each."""
    return _NESTING.isdisjoint(map(type, items))


def _not_numbers(items: list[Any]) -> list[Any]:
    """Its texts, lists and objects."""
    return [] if has_only_numbers(items) else [item for item in items if type(item) in _NESTING]


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key '{key}' twice. Keep one")
    return data


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if type(item) in (dict, list)]:
        depth += 1
        level = [item for one in level for item in (one.values() if isinstance(one, dict) else _not_numbers(one))]
    return depth


def _mended(value: Any) -> Any:
    """Text that was cut inside a surrogate pair can't be written as UTF-8, so the stray half becomes `?`."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
