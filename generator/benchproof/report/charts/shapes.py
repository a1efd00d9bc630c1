"""Charts as plain data. Equal data gives equal SVG, so its hash keys the cache."""

from msgspec import Struct

Point = tuple[float, float]


class Axis(Struct, frozen=True):
    label: str
    log: bool = False
    ticks: list[tuple[float, str]] = []


class Series(Struct, frozen=True, kw_only=True):
    """One set-up's points, joined by a line."""

    label: str
    look: int  # the variant's place in the report, which gives its colour and marker
    dash: int = 0
    points: list[Point]
    rounds: list[Point] = []
    whiskers: list[tuple[float, float, float]] = []  # x, from, to
    tags: list[str] = []  # a short label for each point
    marked: bool = True


class Lines(Struct, frozen=True, tag=True):
    x: Axis
    y: Axis
    series: list[Series]
    level: float | None = None  # a threshold, drawn across


class Dot(Struct, frozen=True, kw_only=True):
    label: str
    look: int
    value: float
    interval: tuple[float, float] | None = None
    rounds: list[float] = []
    hollow: bool = False


class Dots(Struct, frozen=True, tag=True):
    """A row for each value. With `band`, values are changes around zero."""

    label: str
    rows: list[Dot]
    band: float | None = None


class Tile(Struct, frozen=True):
    row: int
    column: int
    value: float
    text: str
    eligible: bool
    best: bool


class Heat(Struct, frozen=True, tag=True):
    x: Axis
    y: Axis
    tiles: list[Tile]


Shape = Lines | Dots | Heat


class Chart(Struct, frozen=True):
    name: str
    title: str
    caption: str
    shape: Shape
