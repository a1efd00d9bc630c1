"""Places a chart's data on a sheet, and frames it for saving and for a link's preview."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from benchproof.report.charts import paint
from benchproof.report.charts.labels import Area, Room
from benchproof.report.charts.paint import CHARACTER, FONT, Box, Sheet, wrapped
from benchproof.report.charts.palette import ALARM, GRID, INK, MUTED, colour, dash, marker
from benchproof.report.charts.shapes import (
    Axis,
    Dot,
    Dots,
    Drawing,
    Framing,
    Heat,
    Lines,
    Point,
    Series,
    Shape,
    Spot,
    Stacks,
    Strips,
    Tip,
)

MARGIN = 16
LINE = 1.25 * FONT
# On a phone the page enlarges the words of a chart that is drawn only once, and they must still fit.
_WIDEST = CHARACTER * FONT * 1.35
_TAG_SCALE, _CALLOUT_SCALE = 0.85, 0.95
_SAME_PLACE = 6  # marks that are nearer than this overlap, and share a tag
_NARROW = 450
_STACK_ALPHA = 0.55  # so that words can be read on it, in either theme
_PREVIEW = (800, 420)


@dataclass
class _Plot:
    sheet: Sheet
    spots: list[tuple[Box, Tip, int | None]] = field(default_factory=list)
    stops: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    start: float
    end: float
    log: bool = False

    @classmethod
    def around(
        cls, values: Sequence[float], start: float, end: float, log: bool = False, zero: bool = True
    ) -> "_Scale":
        low, high = min(values), max(values)
        if log:
            slack = max(high / low, 2) ** 0.06
            return cls(low / slack, high * slack, start, end, True)
        low, high = (min(low, 0), max(high, 0)) if zero else (low, high)
        slack = 0.06 * (high - low or 1)
        return cls(low if zero and low == 0 else low - slack, high + slack, start, end)

    def __call__(self, value: float) -> float:
        place, low, high = (
            math.log(v) if self.log else v for v in (max(self.low, min(value, self.high)), self.low, self.high)
        )
        return self.start + (place - low) / (high - low) * (self.end - self.start)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        ratio = self.high / self.low if self.log else 0
        locator = (
            LogLocator(subs=(1, 2, 5) if ratio < 150 else (1,))
            if ratio > 6
            else MaxNLocator(most, steps=[1, 2, 2.5, 5, 10])
        )
        values = (float(value) for value in locator.tick_values(self.low, self.high))
        return [(value, f"{value + 0:,.10g}") for value in values if self.low <= value <= self.high]


def draw(shape: Shape, width: float) -> Drawing:
    plot, sheet = _plot(shape, width), Sheet(max(width, _NARROW) + 2 * MARGIN)
    _legend(sheet, shape)
    inner = (MARGIN, sheet.height + 6, width, plot.sheet.height)
    sheet.paste(plot.sheet, inner[:2])
    sheet.height += plot.sheet.height + 12
    elements, inline = paint.svg(sheet, inner)

    def share(box: Box) -> Box:
        left, top, across, down = (round(100 * v / whole, 2) for v, whole in zip(box, inner[2:] * 2, strict=True))
        return left, top, across, down

    spots = [Spot(share(box), tip, series) for box, tip, series in plot.spots]
    stops = [None if x is None else round(100 * x / width, 1) for x in plot.stops]
    return Drawing(elements, (sheet.width, sheet.height), inline, spots, stops)


def as_file(drawing: Drawing, frame: Framing) -> str:
    """The words around it are added last, since a change in them is no reason to paint it again."""
    width, height = drawing.size
    sheet = Sheet(width, MARGIN)
    sheet.paragraph(frame.title, MARGIN, width - 2 * MARGIN, 1.15, bold=True)
    sheet.paragraph(frame.subject, MARGIN, width - 2 * MARGIN, 0.9)
    sheet.paragraph(frame.caption, MARGIN, width - 2 * MARGIN, 0.9, MUTED)
    top = sheet.height
    sheet.height += height
    _foot(sheet, frame)
    return paint.svg_file(drawing.elements, top, sheet)


def preview(shapes: Sequence[tuple[str, Shape, float]], frame: Framing) -> bytes:
    """A picture of 1200 by 630 pixels. Each shape comes with its title and width."""
    width, height = _PREVIEW
    sheet, foot = Sheet(width, MARGIN), Sheet(width)
    sheet.paragraph(_cut(frame.title, 150), MARGIN, width - 2 * MARGIN, 1.6, bold=True)
    sheet.paragraph(_cut(frame.caption, 400), MARGIN, width - 2 * MARGIN, 1.15)
    _foot(foot, frame)
    for index, (title, shape, own_width) in enumerate(shapes):
        part, plot = Sheet(own_width), _plot(shape, own_width).sheet
        part.paragraph(title, 0, own_width, 1, MUTED)
        _legend(part, shape, 0)
        across = (width - MARGIN) / len(shapes)
        zoom = min(
            (across - MARGIN) / own_width, (height - sheet.height - foot.height - 20) / (part.height + plot.height)
        )
        top = (sheet.height + height - foot.height - (part.height + plot.height) * zoom) / 2
        sheet.paste(part, (MARGIN + index * across, top), zoom)
        sheet.paste(plot, (MARGIN + index * across, top + part.height * zoom), zoom)
    sheet.paste(foot, (0, height - foot.height))
    sheet.height = height
    return paint.png(sheet, 1.5)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def _foot(sheet: Sheet, frame: Framing) -> None:
    width = sheet.width - 2 * MARGIN
    sheet.paragraph(
        ("SIMULATED: it says nothing about a real model." if frame.simulated else ""), MARGIN, width, 0.9, ALARM, True
    )
    sheet.paragraph(frame.certainty, MARGIN, width, 0.9, bold=True)
    sheet.paragraph(frame.source, MARGIN, width, 0.8, MUTED)
    sheet.height += MARGIN / 2


def _legend(sheet: Sheet, shape: Shape, left: float = MARGIN) -> None:
    x = math.inf
    for series in shape.legend if isinstance(shape, Lines) else ():
        lines = wrapped(series.label, sheet.width - 2 * MARGIN - 30, 0.9) or [""]
        needed = 44 + CHARACTER * FONT * 0.9 * len(lines[0])
        if x + needed > sheet.width:
            x, sheet.height = left, sheet.height + LINE + 2
        y = sheet.height - LINE / 2
        sheet.line([(x, y), (x + 24, y)], colour(series.look), 1.5, dash(series.dash))
        sheet.marks([(x + 12, y)], colour(series.look), marker(series.look), 6, hollow=True)
        for index, line in enumerate(lines):
            sheet.text((x + 30, y + index * LINE), line, scale=0.9)
        sheet.height += LINE * (len(lines) - 1)
        x += needed if len(lines) == 1 else math.inf


def _plot(shape: Shape, width: float) -> _Plot:
    if isinstance(shape, Lines):
        return _lines(shape, width)
    if isinstance(shape, Dots):
        return _rows(shape, width)
    if isinstance(shape, Stacks):
        return _stacks(shape, width)
    return _heat(shape, width) if isinstance(shape, Heat) else _strips(shape, width)


def _lines(chart: Lines, width: float) -> _Plot:
    plot = _Plot(sheet := Sheet(width, 260))
    top, bottom = 30, sheet.height - 44
    points = [point for series in chart.series for point in (*series.points, *series.rounds, *series.ceiling)]
    ys = [*(y for _, y in points), *(end for series in chart.series for *_, end in series.whiskers)]
    ys += [] if chart.level is None else [chart.level]
    y = _Scale.around(
        [value for value in ys if value > 0 or not chart.y.log], bottom, top, chart.y.log, zero=chart.y.from_zero
    )
    y_ticks = y.ticks(6)
    left = 8 + _WIDEST * max((len(label) for _, label in y_ticks), default=1)
    x = _Scale.around([x for x, _ in points], left, width - 14, chart.x.log, zero=not chart.x.ticks)
    sheet.text((0, 10), _axis_label(chart.y), colour=MUTED)
    if chart.normal:
        sheet.box((left, y(chart.normal[1]), x.end - left, y(chart.normal[0]) - y(chart.normal[1])), MUTED, 0.2)
    for value, label in y_ticks:
        sheet.line([(left, y(value)), (x.end, y(value))], GRID)
        sheet.text((left - 6, y(value)), label, "right", MUTED)
    _across(sheet, x, chart.x.ticks or x.ticks(6), bottom, _axis_label(chart.x), _WIDEST)
    room = Room(Area(left, top - 10, width, bottom - 1), [y(value) for value, _ in y_ticks])
    if chart.level is not None:
        sheet.line(ends := [(left, y(chart.level)), (x.end, y(chart.level))], INK, 1, "dotted")
        room.add_line(ends)
    if chart.upright is not None and x.low < chart.upright < x.high:
        sheet.line(ends := [(x(chart.upright), top), (x(chart.upright), bottom)], MUTED)
        room.add_line(ends)
    labels = [series.label for series in chart.legend]
    for series in chart.series:
        _series(plot, room, series, labels.index(series.label), x, y)
    room.add_marks([(x(a), y(b)) for (a, b), _ in chart.callouts])
    for (a, b), words in chart.callouts:
        _callout(sheet, room, (x(a), y(b)), words)
    _tags(sheet, room, chart, x, y)
    plot.stops = [x(stop) if x.low <= stop <= x.high else None for stop in chart.stops]
    return plot


def _tags(sheet: Sheet, room: Room, chart: Lines, x: _Scale, y: _Scale) -> None:
    labels = [series.label for series in chart.legend]
    tagged: dict[str, list[Point]] = {}
    for series in chart.series:
        for (a, b), tag in zip(series.points, series.tags, strict=False):
            mark, alike = (x(a), y(b)), tagged.setdefault(tag, [])
            if any(math.dist(mark, other) < _SAME_PLACE for other in alike):
                continue
            # A tag with no room is left out. Its mark's tip says the same.
            if place := room.take(mark, [_size([tag], _TAG_SCALE)], rings=1):
                sheet.text(place.at, tag, place.anchor, MUTED, _TAG_SCALE, series=labels.index(series.label))
                alike.append(mark)


def _axis_label(axis: Axis) -> str:
    return axis.label + (" (log scale)" if axis.log else "")


def _across(sheet: Sheet, x: _Scale, ticks: list[tuple[float, str]], at: float, label: str, character: float) -> None:
    """The horizontal axis. A tick whose label would touch the one before is left out."""
    sheet.line([(x.start, at), (x.end, at)], MUTED)
    clear = -math.inf
    for value, text in ticks:
        half = character * len(text) / 2
        if x(value) - half >= clear and x(value) + half <= sheet.width + 4:
            sheet.line([(x(value), at), (x(value), at + 4)], MUTED)
            sheet.text((x(value), at + 14), text, "center", MUTED)
            clear = x(value) + half + character / 2
    sheet.text(((x.start + x.end) / 2, at + 33), label, "center", MUTED)


def _series(plot: _Plot, room: Room, series: Series, index: int, x: _Scale, y: _Scale) -> None:
    sheet, ink = plot.sheet, colour(series.look)
    points, rounds, ceiling = ([(x(a), y(b)) for a, b in own] for own in (series.points, series.rounds, series.ceiling))
    whiskers = [[(x(a), y(start)), (x(a), y(end))] for a, start, end in series.whiskers]
    caps = [end for _, end in whiskers]
    for whisker in whiskers:
        sheet.line(whisker, ink, 0.8, series=index)
    sheet.marks(caps, ink, "_", 6, series=index)
    if ceiling:
        sheet.line(ceiling, ink, 1.2, "dotted", index)
        sheet.marks(ceiling, ink, "_", 10, series=index)
    sheet.line(points, ink, 1.6, dash(series.dash), index)
    if series.marked:
        marked = list(compress(points, series.tips)) if series.tips else points
        sheet.marks(marked, ink, marker(series.look), 6, True, index)
    sheet.marks(rounds, ink, "o", 2.6, series=index)
    plot.spots += [
        ((a - 9, b - 9, 18, 18), tip, index) for (a, b), tip in zip(points, series.tips, strict=False) if tip
    ]
    for line in (points, ceiling, *whiskers):
        room.add_line(line)
    room.add_marks([*points, *rounds, *ceiling, *caps])


def _callout(sheet: Sheet, room: Room, mark: Point, words: str) -> None:
    """Words that the page's sentence needs. They break after a colon, or move as far away as they must, and a line
    then leads to the mark."""
    settings = ([words], words.replace(": ", ":\n", 1).split("\n"))
    by_size = {_size(lines, _CALLOUT_SCALE): lines for lines in settings}
    if place := room.take(mark, [*by_size], rings=16):
        if place.leader:
            sheet.line(place.leader, MUTED, 0.7)
        (x, middle), lines = place.at, by_size[place.size]
        for index, line in enumerate(lines):
            y = middle + (index - (len(lines) - 1) / 2) * place.size[1] / len(lines)
            sheet.text((x, y), line, place.anchor, INK, _CALLOUT_SCALE, bold=True)
    sheet.marks([mark], INK, "o", 4)


def _size(lines: list[str], scale: float) -> Point:
    """The room that they take on a phone."""
    return _WIDEST * scale * max(map(len, lines)), 1.35 * FONT * scale * len(lines)


def _rows(chart: Dots, width: float) -> _Plot:
    plot, character = _Plot(sheet := Sheet(width)), CHARACTER * FONT
    left = (
        min(
            (0.38 if width > _NARROW or chart.bars else 0.47) * width,
            character * max(len(row.label) for row in chart.rows),
        )
        + 10
    )
    valued = [row for row in chart.rows if row.value is not None]
    with_notes = chart.bars or width > _NARROW
    words = character * 1.1 * max((len(row.text) for row in valued), default=0) + 8
    notes = character * 0.9 * max((len(row.note) for row in valued), default=0) * with_notes + 4
    x = _row_scale(chart, valued, left + 4, max(left + 40, width - words - notes - 6))
    if chart.bars and valued:  # a short bar has room for a long note
        room = (
            (
                width - words - character * 0.9 * len(row.note) - 15 - x.start,
                max((row.value or 0, row.ceiling or 0, *row.rounds)),
            )
            for row in valued
        )
        reach = min((points * x.high / value for points, value in room if value > 0), default=40)
        x = _Scale(x.low, x.high, x.start, x.start + max(40, reach))
    placed: list[tuple[Dot, list[str], list[str], float, float]] = []
    for row in chart.rows:
        if row.heading and placed:
            sheet.height += 4
        sheet.paragraph(row.heading, 0, width, 0.95, bold=True)
        label = wrapped(row.label, left - 9)
        note = wrapped(row.note, width - left - 4, 0.9) if row.value is None else []
        height = max(len(label), len(note), 1) * LINE + (10 if chart.bars else 5)
        placed.append((row, label, note, sheet.height, height))
        sheet.height += height
    for row, label, note, top, height in placed:
        middle = top + height / 2
        _stack(sheet, label, 0, middle, INK, 1)
        note_start = left + 4
        # The band runs on through a row that is only a note, if the note fits beside it.
        if chart.band is not None and valued and x(chart.band) + character * len("".join(note)) < width:
            sheet.box((x(-chart.band), top, x(chart.band) - x(-chart.band), height), GRID)
            sheet.line([(x(0), top), (x(0), top + height)], MUTED, 0.8)
            note_start = x(chart.band) + 8
        _stack(sheet, note, note_start, middle, MUTED, 0.9)
        if row.value is not None:
            start = _row_marks(sheet, chart, row, x, top, height)
            sheet.text((start, middle), row.text, bold=True)
            after = start + (character * 1.1 * len(row.text) + 6 if chart.bars else words)
            sheet.text((after, middle), row.note * with_notes, colour=MUTED, scale=0.9)
        if row.tip:
            plot.spots += [((0, top, width, height), row.tip, None)]
    if valued and not chart.bars:
        ticks = x.ticks(6 if width > _NARROW else 3)
        ticks = (
            ticks
            if chart.band is None
            else [(value, f"{value:+g}{chart.unit}" if value else "0") for value, _ in ticks]
        )
        _across(sheet, x, ticks, sheet.height + 2, chart.label, character)
        sheet.height += 44 if chart.label else 24
    return plot


def _row_scale(chart: Dots, rows: list[Dot], start: float, end: float) -> _Scale:
    values = [row.value or 0 for row in rows] + ([0] if chart.band is None else [-chart.band, chart.band])
    ends = [value for row in rows for value in (*(row.interval or ()), *row.rounds)]
    ends += [row.ceiling for row in rows if row.ceiling]
    if chart.band is not None:  # one vast interval must not flatten the others
        ends = [min(end, 3 * max(*map(abs, values), 20)) for end in ends]
    return _Scale.around([*values, *ends], start, end)


def _stack(sheet: Sheet, lines: list[str], left: float, middle: float, ink: str, scale: float) -> None:
    for index, line in enumerate(lines):
        sheet.text((left, middle + (index - (len(lines) - 1) / 2) * LINE), line, colour=ink, scale=scale)


def _row_marks(sheet: Sheet, chart: Dots, row: Dot, x: _Scale, top: float, height: float) -> float:
    """Returns where its words start."""
    ink, middle, at = colour(row.look), top + height / 2, x(row.value or 0)
    rounds = [(x(value), middle) for value in row.rounds]
    if chart.normal:
        sheet.box((x(chart.normal[0]), top, x(chart.normal[1]) - x(chart.normal[0]), height), MUTED, 0.2)
    if row.ceiling:
        sheet.line([(x(row.ceiling), top), (x(row.ceiling), top + height)], INK, 1.2, "dotted")
    if chart.bars:
        sheet.box((x(0), middle - 8, max(1, at - x(0)), 16), ink, 0.35 if row.hollow else None)
        sheet.marks(rounds, INK, "o", 3)
        end = max((at + 6, *(place + 11 for place, _ in rounds)))  # or a round's dot would read as a minus sign
        if row.ceiling and end - 12 < x(row.ceiling) < end + _WIDEST * len(row.text):  # its words would cross the line
            return max(end, x(row.ceiling) + 6)
        return end
    if row.interval:
        sheet.line([(x(end), middle) for end in row.interval], ink, 2)
    sheet.marks([(at, middle)], ink, marker(row.look), 8, row.hollow)
    sheet.marks(rounds, INK, "o", 3)
    return x.end + 6


def _stacks(chart: Stacks, width: float) -> _Plot:
    """A part is named in its bar where there is room, so that its colour is seldom the only sign."""
    plot, character = _Plot(sheet := Sheet(width, LINE)), CHARACTER * FONT
    x = 0.0
    for index, part in enumerate(chart.parts):
        if any(row.shares[index] for row in chart.rows):
            needed = 30 + character * 0.9 * len(part)
            if x + needed > width:
                x, sheet.height = 0, sheet.height + LINE
            sheet.box((x, sheet.height - LINE / 2 - 5, 10, 10), colour(index), _STACK_ALPHA)
            sheet.text((x + 14, sheet.height - LINE / 2), part, scale=0.9)
            x += needed
    left = min(0.3 * width, character * max(len(row.label) for row in chart.rows)) + 10
    longest = width - left - character * 1.1 * max(len(row.text) for row in chart.rows) - 14
    for row in chart.rows:
        if row.heading:
            sheet.height += 6
            sheet.paragraph(row.heading, 0, width, 0.95, bold=True)
        label = wrapped(row.label, left - 9)
        height = max(1, len(label)) * LINE + 10
        middle, x = sheet.height + height / 2, left
        _stack(sheet, label, 0, middle, INK, 1)
        for index, (part, share) in enumerate(zip(chart.parts, row.shares, strict=True)):
            if (length := share * longest) >= 0.5:
                sheet.box((x, middle - 9, max(0.5, length - 1), 18), colour(index), _STACK_ALPHA)
            if length > character * 0.85 * len(part) + 8:
                sheet.text((x + length / 2, middle), part, "center", scale=0.85)
            x += length
        sheet.text((x + 6, middle), row.text, bold=True)
        plot.spots.append(((0, sheet.height, width, height), row.tip, None))
        sheet.height += height
    return plot


def _heat(chart: Heat, width: float) -> _Plot:
    plot, character = _Plot(sheet := Sheet(width)), CHARACTER * FONT
    rows, columns = ([label for _, label in axis.ticks] for axis in (chart.y, chart.x))
    left = min(0.35 * width, character * max(map(len, (*rows, chart.y.label)))) + 8
    across = min(150, (width - left) / len(columns))
    sheet.text((left + across * len(columns) / 2, 8), chart.x.label, "center", MUTED)
    heads = [wrapped(chart.y.label, left - 7), *(wrapped(label, across) for label in columns)]
    top = 20 + LINE * max(map(len, heads))
    for column, lines in enumerate(heads):
        for index, line in enumerate(lines):
            at = (left + (column - 0.5) * across if column else 0, top - LINE * (len(lines) - index - 0.4))
            sheet.text(at, line, "center" if column else "left", INK if column else MUTED)
    labels = [wrapped(label, left - 7) for label in rows]
    down = max(2, *map(len, labels)) * LINE + 4
    for row, lines in enumerate(labels):
        _stack(sheet, lines, 0, top + (row + 0.5) * down, INK, 1)
    values = [tile.value for tile in chart.tiles]
    for tile in chart.tiles:
        box = (left + tile.column * across + 1, top + tile.row * down + 1, across - 2, down - 2)
        depth = float(np.interp(tile.value, (min(values), max(values)), (0.15, 0.6)))
        sheet.box(box, *((colour(0), depth) if tile.eligible else (GRID, 0.35)))
        lines = tile.text.splitlines()
        for index, line in enumerate(lines):
            at = (box[0] + box[2] / 2, box[1] + box[3] / 2 + (index - (len(lines) - 1) / 2) * LINE * 0.9)
            sheet.text(at, line, "center", INK if tile.eligible else MUTED, min(1, across / 44), tile.best)
        if tile.tip:
            plot.spots += [(box, tile.tip, None)]
    sheet.height = top + len(rows) * down
    return plot


def _strips(chart: Strips, width: float) -> _Plot:
    plot, height = _Plot(sheet := Sheet(width)), 62
    x = _Scale(0, chart.seconds, 8 + 6 * _WIDEST, width - 14)
    top = 18 if chart.spans else 0
    bottom = top + height * len(chart.strips)
    named = set()
    for start, end, words in chart.spans:
        sheet.box((x(start), top, max(2, x(end) - x(start)), bottom - top), ALARM, 0.15)
        if words not in named:
            is_late = x(start) > 0.7 * width
            sheet.text((x(end) if is_late else x(start), 8), words, "right" if is_late else "left", ALARM, bold=True)
        named.add(words)
    for index, strip in enumerate(chart.strips):
        foot, step = top + height * (index + 1) - 6, chart.seconds / len(strip.values)
        known = [((slot + 0.5) * step, value) for slot, value in enumerate(strip.values) if value is not None]
        most = max(value for _, value in known)
        y = _Scale(0, most or 1, foot, foot - height + 26)
        sheet.text((x.start, y.end - 11), strip.label, colour=MUTED)
        for value in (0, y.high):
            sheet.line([(x.start, y(value)), (x.end, y(value))], GRID)
            sheet.text((x.start - 6, y(value)), f"{float(f'{value:.3g}'):,g}", "right", MUTED)
        points = [(x(time), y(value)) for time, value in known]
        if strip.joined and len(points) > 1:
            sheet.line(points, colour(chart.look), 1.5)
        else:
            sheet.marks(points, colour(chart.look), "o", 4)
    _across(sheet, x, x.ticks(8), bottom, "Seconds from the round's start", _WIDEST)
    sheet.height = bottom + 44
    edges = np.linspace(x.start, x.end, len(chart.tips) + 1).tolist()
    plot.spots = [
        ((a, top, b - a, bottom - top), tip, None) for (a, b), tip in zip(pairwise(edges), chart.tips, strict=True)
    ]
    return plot
