"""Charts as plain data. Equal data gives equal SVG, so its hash keys the cache."""

from msgspec import Struct

from benchproof.record.types import Cell

Point = tuple[float, float]


class Tip(Struct, frozen=True):
    """What a mark tells when it is asked, and the cell whose rounds it leads to."""

    lines: list[str]
    cell: Cell | None = None
    run: str | None = None  # the id of the run that it leads to instead, in a history


class Axis(Struct, frozen=True):
    label: str
    log: bool = False
    ticks: list[tuple[float, str]] = []
    from_zero: bool = True


class Series(Struct, frozen=True, kw_only=True):
    """One set-up's points, joined by a line."""

    label: str
    look: int  # the variant's place in the report, which gives its colour and marker
    dash: int = 0
    points: list[Point]
    tips: list[Tip | None] = []  # for each point. One with None gets no mark
    rounds: list[Point] = []
    whiskers: list[tuple[float, float, float]] = []  # x, from, to
    tags: list[str] = []  # a short label for each point
    marked: bool = True
    ceiling: list[Point] = []  # what the hardware allows


class Lines(Struct, frozen=True, tag=True):
    x: Axis
    y: Axis
    series: list[Series]
    level: float | None = None  # a threshold, drawn across
    upright: float | None = None  # one of x
    callouts: list[tuple[Point, str]] = []
    stops: list[float] = []  # values of x that the page may point at
    normal: tuple[float, float] | None = None  # a range of y, drawn in grey

    @property
    def legend(self) -> list[Series]:
        """The first series of each label."""
        return list({series.label: series for series in reversed(self.series)}.values())[::-1]


class Dot(Struct, frozen=True, kw_only=True):
    label: str
    look: int = 0
    value: float | None = None  # without one, the row is its `note`
    text: str = ""  # the value in words
    note: str = ""
    interval: tuple[float, float] | None = None
    rounds: list[float] = []
    hollow: bool = False  # a mark has no interval; a bar is not to be trusted
    heading: str = ""  # stands above the row
    tip: Tip | None = None
    ceiling: float | None = None  # what the hardware allows


class Dots(Struct, frozen=True, tag=True):
    """A row for each value. With `band`, values are changes around zero."""

    label: str
    rows: list[Dot]
    band: float | None = None
    bars: bool = False
    unit: str = "%"  # of changes
    normal: tuple[float, float] | None = None  # a range of values, drawn in grey


class Tile(Struct, frozen=True):
    row: int
    column: int
    value: float
    text: str
    eligible: bool
    best: bool
    tip: Tip | None = None


class Heat(Struct, frozen=True, tag=True):
    x: Axis
    y: Axis
    tiles: list[Tile]


class Strip(Struct, frozen=True):
    label: str
    values: list[float | None]  # for each of the round's equal slices
    joined: bool = True


class Strips(Struct, frozen=True, tag=True):
    """Several quantities over one stretch of time."""

    seconds: float
    look: int
    strips: list[Strip]
    spans: list[tuple[float, float, str]]  # from, to, and what happened
    tips: list[Tip]  # for equal stretches


class Stack(Struct, frozen=True, kw_only=True):
    heading: str  # stands above the row
    label: str
    shares: list[float]  # of the longest bar, for each part
    text: str  # their sum in words
    tip: Tip


class Stacks(Struct, frozen=True, tag=True):
    """Bars that are each made of the same parts."""

    parts: list[str]
    rows: list[Stack]


Shape = Lines | Dots | Heat | Strips | Stacks


class SpeedStop(Struct, frozen=True):
    """What each set-up delivers at one speed per user: a row of words for each."""

    speed: str
    note: str  # says so if the page judges by this speed
    rows: list[list[str]]


class SpeedTable(Struct, frozen=True):
    columns: list[str]
    stops: list[SpeedStop]
    first: int  # the stop that is shown until the reader chooses


class Chart(Struct, frozen=True):
    name: str
    title: str
    caption: str
    shape: Shape
    tab: str = ""  # its name among other charts, if not its title
    speeds: SpeedTable | None = None
    full_title: str = ""  # for the saved picture, if `title` needs the page around it


class Framing(Struct, frozen=True, kw_only=True):
    """The words that go with a picture when it leaves the page."""

    title: str
    subject: str = ""  # the model, the hardware and the date
    caption: str
    source: str
    certainty: str
    simulated: bool


class Spot(Struct, frozen=True):
    box: tuple[float, float, float, float]  # left, top, width and height, in percent of the picture
    tip: Tip
    series: int | None  # its place in the legend


class Drawing(Struct, frozen=True):
    elements: str  # of an SVG file, with its legend
    size: Point
    inline: str  # SVG for a page
    spots: list[Spot]
    stops: list[float | None]  # in percent of its width; None for one beyond its axis
