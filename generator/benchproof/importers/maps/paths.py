"""Paths into nested data: those that find a part's items, and those that find a value for each item."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import Any

from benchproof.errors import suggest
from benchproof.importers.facts import plain_key
from benchproof.text.numerals import describe

ABSENT: Any = object()


class Every(Enum):
    ITEM = "[]"
    KEY = "*"


Segment = str | int | Every

_STEP = re.compile(r'\[(-?\d{0,9})\]|(?:^|\.)(?:"([^"]*)"|([^.\[\]"]+))')
_OUTWARD = re.compile(r"/|(\.\./)*")
_OWN = ("$key", "$position", "$value")


@dataclass(frozen=True)
class Path:
    text: str
    steps: tuple[Segment, ...]
    outward: int | None  # how many enclosing objects to skip; None starts at the top


@dataclass(frozen=True)
class Level:
    value: Any
    where: str
    key: str | None = None  # if `*` found it
    position: tuple[int, int] | None = None  # its index, and how many there are, if `[]` found it


Place = tuple[Level, ...]  # an item, after all that encloses it


def parse_each(text: str) -> tuple[Segment, ...]:
    """Raises ValueError."""
    steps: list[Segment] = []
    position = 0
    while position < len(text):
        if not (match := _STEP.match(text, position)):
            raise ValueError(f"'{text}' is not a path such as `runs[].latency.p50`. Put an odd key in double quotes.")
        index, quoted, bare = match.groups()
        if index is not None:
            steps.append(int(index) if index.strip("-") else Every.ITEM)
        else:
            steps.append(quoted if bare is None else Every.KEY if bare == "*" else bare)
        position = match.end()
    return tuple(steps)


@lru_cache(maxsize=1024)
def parse_path(text: str) -> Path:
    """Text that is no path may still be a column's name, such as `TTFT [ms]`. Raises ValueError."""
    prefix = match[0] if (match := _OUTWARD.match(text)) else ""
    rest = text.removeprefix(prefix)
    try:
        steps = parse_each(rest)
    except ValueError:
        steps = (rest,)
    if not steps or Every.KEY in steps:
        raise ValueError(f"'{text}' must lead to one value. `*` belongs in `each`.")
    return Path(rest, steps, None if prefix == "/" else prefix.count("../"))


def walk(place: Place, steps: tuple[Segment, ...]) -> Iterator[Place]:
    """The items that `each` leads to. A branch that lacks a key has none. Raises ValueError."""
    if not steps:
        yield place
        return
    for level in _below(place[-1], steps[0]):
        yield from walk((*place, level), steps[1:])


def _below(level: Level, step: Segment) -> list[Level]:
    value, where = level.value, level.where
    if value is None:
        return []
    if step is Every.ITEM and isinstance(value, list):
        return [Level(item, f"{where}[{i}]", position=(i, len(value))) for i, item in enumerate(value)]
    if step is Every.KEY and isinstance(value, dict):
        return [Level(item, f"{where}: {key}", key=key) for key, item in value.items()]
    if isinstance(step, Every):
        wanted = "a list" if step is Every.ITEM else "an object"
        raise ValueError(f"{where}: `{step.value}` needs {wanted}, but found {describe(value)}.")
    found = member(value, step)
    return (
        [] if found is ABSENT else [Level(found, f"{where}: {step}" if isinstance(step, str) else f"{where}[{step}]")]
    )


def member(value: Any, step: Segment) -> Any:
    """A key is matched exactly if it can be, and otherwise whatever its case and punctuation."""
    if isinstance(value, list) and isinstance(step, int):
        return value[step] if -len(value) <= step < len(value) else ABSENT
    if not (isinstance(value, dict) and isinstance(step, str)):
        return ABSENT
    if step in value:
        return value[step]
    wanted = plain_key(step)
    return next((value[key] for key in value if plain_key(key) == wanted), ABSENT)


def find(path: Path, places: list[Place]) -> list[Any]:
    """The path's value for each place, or ABSENT. Raises ValueError.

    It starts from the innermost level at which any place has its first key. So a key that one item lacks is not
    filled in from an enclosing object, where it would mean something else.
    """
    if not places:
        return []
    depths = _depths(path, places[0])
    if path.text in _OWN:
        return [_own(path.text, place[: max(depths, default=-1) + 1]) for place in places]
    for depth in depths:
        for steps in ((path.text,), path.steps):
            if steps[0] is Every.ITEM or any(member(place[depth].value, steps[0]) is not ABSENT for place in places):
                return [_follow(place, depth, steps) for place in places]
    return [ABSENT] * len(places)


def nearest_key(path: Path, places: list[Place]) -> str:
    """A sentence that offers the key that a path may have meant."""
    place = places[0]
    holders = [place[depth].value for depth in _depths(path, place)]
    for step in path.steps:
        inner = [found for holder in holders if (found := member(holder, step)) is not ABSENT]
        if not inner:
            keys = [key for holder in holders if isinstance(holder, dict) for key in holder]
            return suggest(str(step), keys[:200]) if isinstance(step, str) else ""
        holders = inner
    return ""


def _depths(path: Path, place: Place) -> list[int]:
    """Innermost first. The lists on the way are not counted."""
    if path.outward is None:
        return [0]
    last = len(place) - 1
    return [d for d in range(last, -1, -1) if d == last or not isinstance(place[d].value, list)][path.outward :]


def _own(name: str, place: Place) -> Any:
    if name == "$value":
        return place[-1].value if place else ABSENT
    if name == "$key":
        return next((level.key for level in reversed(place) if level.key is not None), ABSENT)
    return next((level.position[0] + 1 for level in reversed(place) if level.position), ABSENT)


def _follow(place: Place, depth: int, steps: tuple[Segment, ...]) -> Any:
    value = place[depth].value
    for step in steps:
        value = _beside(place, value) if step is Every.ITEM else member(value, step)
    return value


def _beside(place: Place, values: Any) -> Any:
    """The element of a parallel list that has the item's own position."""
    position = next((level.position for level in reversed(place) if level.position), None)
    if position is None or not isinstance(values, list):
        return ABSENT
    index, count = position
    if len(values) != count:
        raise ValueError(f"it has {len(values)} values, and the list that `each` goes through has {count}.")
    return values[index]
