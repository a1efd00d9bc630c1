"""Draws a chart's data as SVG, with the same bytes on any day and under any matplotlibrc."""

import io
import math
import warnings
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as MplAxis
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from benchproof.report.charts.palette import GRID, INK, colour, dash, marker
from benchproof.report.charts.shapes import Axis, Dots, Heat, Lines, Series, Shape

# Sizes are in inches. Margins are fixed, since fitting them costs as much as drawing.
WIDTH = 5.0
PLOT_HEIGHT = 2.5
CHARACTER = 0.075
LINE = 0.21
LONGEST_LABEL = 26

_STYLE = {
    "svg.hashsalt": "benchproof",
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": GRID,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
}


def draw(shape: Shape, simulated: bool) -> str:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        # The reader's browser supplies the glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = (
            _lines(shape) if isinstance(shape, Lines) else _dots(shape) if isinstance(shape, Dots) else _heat(shape)
        )
        if simulated:
            figure.text(0.01, 0.02, "SIMULATED", size=8, weight="bold", color=colour(5))
        out = io.StringIO()
        figure.savefig(
            out, format="svg", transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    return out.getvalue()


def _canvas(height: float, left: float, top: float = 0.12) -> tuple[Figure, Axes]:
    bottom, right = 0.52, 0.25
    total = height + top + bottom
    figure = Figure(figsize=(WIDTH, total))
    return figure, figure.add_axes((left / WIDTH, bottom / total, 1 - (left + right) / WIDTH, height / total))


def _lines(chart: Lines) -> Figure:
    labels = list(dict.fromkeys(series.label for series in chart.series))
    across = max(1, min(len(labels), int((WIDTH - 0.3) / (0.55 + CHARACTER * max(len(_short(x)) for x in labels)))))
    highest = max(y for series in chart.series for *_, y in (*series.points, *series.whiskers))
    left = max(0.8, 0.45 + CHARACTER * len(f"{highest * 1.1:,.0f}"))
    figure, axes = _canvas(PLOT_HEIGHT, left, 0.18 + LINE * math.ceil(len(labels) / across))
    _scale(axes, chart.x, chart.y)
    handles = {series.label: _plot(axes, series) for series in chart.series}
    if chart.level is not None:
        axes.axhline(chart.level, color=INK, linewidth=0.8, linestyle=":")
    if not chart.y.log:
        axes.set_ylim(0, max(axes.dataLim.y1, 1e-9) * 1.08)
    if not chart.x.log and not chart.x.ticks:
        axes.set_xlim(0, max(axes.dataLim.x1, 1e-9) * 1.08)
    for axis, described in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        _tick(axis, described)
    axes.grid(linewidth=0.6)
    _tag(axes, chart.series)
    figure.legend(
        [handles[label] for label in labels],
        [f"\u200b{_short(label)}" for label in labels],  # a label that starts with `_` would be dropped
        loc="upper center",
        ncols=across,
        frameon=False,
        columnspacing=1.2,
        handletextpad=0.5,
    )
    return figure


def _scale(axes: Axes, x: Axis, y: Axis) -> None:
    xlabel, ylabel = (axis.label + " (log)" * axis.log for axis in (x, y))
    axes.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear", xlabel=xlabel, ylabel=ylabel)
    axes.margins(x=0.07, y=0.08)


def _plot(axes: Axes, series: Series) -> matplotlib.lines.Line2D:
    ink = colour(series.look)
    for x, start, end in series.whiskers:
        axes.plot([x, x], [start, end], color=ink, linewidth=0.9, marker="_", markevery=[1], alpha=0.8)
    if series.rounds:
        axes.plot(*zip(*series.rounds, strict=True), ".", color=ink, markersize=4, alpha=0.6)
    xs, ys = zip(*series.points, strict=True)
    every = 1 if series.marked else 5
    style = {"marker": marker(series.look), "markevery": every, "markersize": 6, "markerfacecolor": "none"}
    return axes.plot(xs, ys, color=ink, linestyle=dash(series.dash), linewidth=1.5, markeredgewidth=1.4, **style)[0]  # type: ignore[arg-type]


def _tick(axis: MplAxis, described: Axis) -> None:
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    low, high = axis.get_view_interval()
    if described.ticks:
        scale = math.log if described.log else float
        per_inch = (scale(high) - scale(low)) / (WIDTH - 1.05)
        kept: list[tuple[float, str]] = []
        for value, label in described.ticks:
            room = CHARACTER * ((len(label) + len(kept[-1][1])) / 2 + 1) * per_inch if kept else 0
            if not kept or scale(value) - scale(kept[-1][0]) >= room:
                kept.append((value, label))
        axis.set_ticks([value for value, _ in kept], [label for _, label in kept])
    elif described.log:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 150 else (1,)))
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))


def _tag(axes: Axes, all_series: Sequence[Series]) -> None:
    """Each label takes the first corner that is clear of marks and other labels; with none, it is left out."""
    inches = axes.transData + axes.figure.dpi_scale_trans.inverted()
    taken = [(*inches.transform(point), 0.05) for series in all_series for point in series.points]
    for series in all_series:
        for point, tag in zip(series.points, series.tags, strict=False):
            (x, y), half = inches.transform(point), 0.035 * len(tag)
            for dx, dy in ((half + 0.07, 0.08), (-half - 0.07, -0.09), (-half - 0.07, 0.08), (half + 0.07, -0.09)):
                if all(abs(x + dx - ox) >= half + reach or abs(y + dy - oy) >= 0.12 for ox, oy, reach in taken):
                    axes.annotate(
                        tag, point, (dx * 72, dy * 72), textcoords="offset points", ha="center", va="center", size=8
                    )
                    taken.append((x + dx, y + dy, half))
                    break


def _dots(chart: Dots) -> Figure:
    labels = [_short(row.label) for row in chart.rows]
    figure, axes = _canvas(max(0.9, 0.3 * len(labels)), 0.25 + CHARACTER * max(map(len, labels)))
    for place, row in enumerate(chart.rows):
        ink = colour(row.look)
        if row.interval:
            axes.plot(row.interval, (place, place), color=ink, linewidth=1.5, marker="|")
        axes.plot(row.rounds, [place + 0.25] * len(row.rounds), ".", color=ink, markersize=4, alpha=0.6)
        axes.plot(row.value, place, marker(row.look), color=ink, markerfacecolor="none" if row.hollow else ink)
    if chart.band is None:
        axes.set_xlim(0, max(axes.dataLim.x1, 1e-9) * 1.08)
    else:
        axes.axvspan(-chart.band, chart.band, color=INK, alpha=0.2, linewidth=0)
        axes.axvline(0, color=INK, linewidth=0.6)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.4, -0.6), xlabel=chart.label)
    _tick(axes.xaxis, Axis(chart.label))
    axes.grid(axis="x", linewidth=0.6)
    return figure


def _heat(chart: Heat) -> Figure:
    rows, columns = ([_short(label) for _, label in axis.ticks] for axis in (chart.y, chart.x))
    figure, axes = _canvas(max(0.9, 0.42 * len(rows)), 0.5 + CHARACTER * max(map(len, rows)))
    values = [tile.value for tile in chart.tiles]
    for tile in chart.tiles:
        depth = float(np.interp(tile.value, (min(values), max(values)), (0.12, 0.75)))
        fill = (colour(0), depth) if tile.eligible else "none"
        axes.add_patch(Rectangle((tile.column - 0.48, tile.row - 0.46), 0.96, 0.92, facecolor=fill, edgecolor=GRID))
        weight = "bold" if tile.best else "normal"
        axes.text(tile.column, tile.row, tile.text, ha="center", va="center", size=8.5, weight=weight)
    fits = int((WIDTH - 1.5) / CHARACTER / len(columns))
    axes.set_xticks(range(len(columns)), [_short(label, fits) for label in columns])
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5), xlabel=chart.x.label)
    axes.set_ylabel(_short(chart.y.label, int(max(0.9, 0.42 * len(rows)) / CHARACTER) + 4))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure


def _short(label: str, most: int = LONGEST_LABEL) -> str:
    """Names tend to differ at their ends, so the middle goes."""
    label = "".join(character if character.isprintable() else " " for character in label)
    return label if len(label) <= most else f"{label[: most // 2 - 1]}…{label[-(most // 2) :]}"
