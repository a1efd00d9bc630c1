"""Finds a place for the words that name a mark, clear of the chart's lines, marks and other words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from benchproof.report.charts.shapes import Point

_GAP = 7  # from a mark's centre to the words that touch it
_RING = 13  # from one distance that is tried to the next
_MARK_RADIUS = 4.5
_LINE_RADIUS = 1.5
# In the order of preference: the way from the mark, across and down, and the way in which the words run on.
_SIDES = (
    *((across, down, across) for down in (-1, 1, 0) for across in (1, -1)),
    *((0, down, runs) for runs in (0, 1, -1) for down in (-1, 1)),
)


class Area(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def grown(self, by: float) -> "Area":
        return Area(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def meets(self, other: "Area") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def contains(self, other: "Area") -> bool:
        across = self.left <= other.left and other.right <= self.right
        return across and self.top <= other.top and other.bottom <= self.bottom

    def is_crossed_by(self, start: Point, end: Point) -> bool:
        """Liang and Barsky's test: the line is clipped on each axis in turn, and crosses if a part is left."""
        enters, leaves = 0.0, 1.0
        for origin, target, low, high in zip(start, end, self[:2], self[2:], strict=True):
            if origin != target:
                first, last = sorted((edge - origin) / (target - origin) for edge in (low, high))
                enters, leaves = max(enters, first), min(leaves, last)
            elif not low <= origin <= high:
                return False
        return enters <= leaves


class Place(NamedTuple):
    """Words are anchored at the end nearest to their mark, so that they stay beside it at any size."""

    at: Point
    anchor: Literal["left", "center", "right"]
    area: Area
    size: Point
    ring: int  # 0 beside the mark, and more further away
    leader: tuple[Point, Point] | None  # a line to the mark, from words that are not beside it


@dataclass
class Room:
    """A chart's plotting area, and what is drawn in it so far."""

    bounds: Area
    grid: Sequence[float]  # the heights of its lines, which words avoid if they can
    _lines: list[tuple[Point, Point]] = field(default_factory=list)
    _marks: list[Point] = field(default_factory=list)
    _words: list[Area] = field(default_factory=list)

    def add_line(self, points: Sequence[Point]) -> None:
        self._lines += pairwise(points)

    def add_marks(self, points: Sequence[Point]) -> None:
        self._marks += points

    def take(self, mark: Point, sizes: Sequence[Point], rings: int) -> Place | None:
        """The nearest clear place within `rings` distances of the mark, for words that can be set in any of those
        widths and heights. Its line to the mark crosses no other, if that can be helped."""
        places = (place for ring in range(rings) for size in sizes for place in _around(mark, size, ring))
        if not (clear := [place for place in places if self._is_clear(place)]):
            return None
        place = min(clear, key=lambda place: (self._is_tangled(place), place.ring, self._is_on_grid(place)))
        self._words.append(place.area)
        self.add_line(place.leader or ())
        return place

    def _is_on_grid(self, place: Place) -> bool:
        return any(place.area.top < y < place.area.bottom for y in self.grid)

    def _is_tangled(self, place: Place) -> bool:
        return place.leader is not None and any(_cross(place.leader, line) for line in self._lines)

    def _is_clear(self, place: Place) -> bool:
        area = place.area
        near_lines, near_marks = area.grown(_LINE_RADIUS), area.grown(_MARK_RADIUS)
        return (
            self.bounds.contains(area)
            and not any(near_marks.contains(Area(*mark, *mark)) for mark in self._marks)
            and not any(near_lines.is_crossed_by(*line) for line in self._lines)
            and not any(near_lines.meets(words) for words in self._words)
            and not (place.leader and any(words.is_crossed_by(*place.leader) for words in self._words))
        )


def _around(mark: Point, size: Point, ring: int) -> Iterator[Place]:
    (x, y), (width, height) = mark, size
    for across, down, runs in _SIDES:
        reach = (_GAP + ring * _RING) / math.hypot(across, down)
        near_x, near_y = x + across * reach, y + down * reach
        start = near_x if across else near_x - runs * _GAP
        left, top = start + (runs - 1) * width / 2, near_y + (down - 1) * height / 2
        yield Place(
            at=(start, top + height / 2),
            anchor="center" if not runs else "left" if runs > 0 else "right",
            area=Area(left, top, left + width, top + height),
            size=size,
            ring=ring,
            leader=(mark, (near_x - across * 2, near_y - down * 2)) if ring else None,
        )


def _cross(one: tuple[Point, Point], other: tuple[Point, Point]) -> bool:
    """Whether each has an end on either side of the other. Lines that only share an end don't cross."""

    def parts(line: tuple[Point, Point], ends: tuple[Point, Point]) -> bool:
        (x0, y0), (x1, y1) = line
        first, second = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for x, y in ends)
        return first * second < 0

    return parts(one, other) and parts(other, one)
