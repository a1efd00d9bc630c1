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
# Across and down, in the order of preference.
_DIRECTIONS = ((1, -1), (-1, -1), (1, 1), (-1, 1), (0, -1), (0, 1), (1, 0), (-1, 0))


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

    def take(self, mark: Point, size: Point, rings: int) -> Place | None:
        """The nearest clear place for words of that width and height, within `rings` distances of their mark."""
        for ring in range(rings):
            clear = [place for place in _around(mark, size, ring) if self._is_clear(place)]
            if clear:
                place = min(clear, key=lambda place: any(place.area.top < y < place.area.bottom for y in self.grid))
                self._words.append(place.area)
                self.add_line(place.leader or ())
                return place
        return None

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
    for across, down in _DIRECTIONS:
        reach = (_GAP + ring * _RING) / math.hypot(across, down)
        near_x, near_y = x + across * reach, y + down * reach
        left, top = near_x + (across - 1) * width / 2, near_y + (down - 1) * height / 2
        yield Place(
            at=(near_x, top + height / 2),
            anchor="center" if not across else "left" if across > 0 else "right",
            area=Area(left, top, left + width, top + height),
            leader=(mark, (near_x - across * 2, near_y - down * 2)) if ring else None,
        )
