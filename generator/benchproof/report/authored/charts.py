"""The charts that `chart(...)` can ask for: the report's own, by name, and one of any metric against another."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from benchproof.analysis.reduce.cells import CellResult, Sweep
from benchproof.errors import suggest
from benchproof.metrics import METRICS
from benchproof.report.authored.cited import Exhibit
from benchproof.report.authored.expressions import PLACE
from benchproof.report.authored.lookup import no_metric
from benchproof.report.charts.choose import CHARTS, MOST_ROWS, against_load, forest
from benchproof.report.charts.history import history_chart
from benchproof.report.charts.lead import lead_charts
from benchproof.report.charts.quality import quality_charts
from benchproof.report.charts.series import AXES, Plotted, metric_label
from benchproof.report.charts.shapes import Axis, Chart, Lines, Series
from benchproof.report.words import phrases
from benchproof.report.words.report import Report
from benchproof.text import wording

_WIDE_RANGE = 15  # values that span more than this factor get a logarithmic axis
_OF_THE_REPORT = ("answer", "quality", "history")


def charts_for(report: Report, exhibit: Exhibit) -> list[Chart]:
    """One chart, or several that stand as tabs. Raises LookupError if the results have none of that kind."""
    keys, cells = exhibit.keys, exhibit.cells
    name, metric = keys.get("name"), keys.get("metric")
    if bool(name) == bool(keys.get("y")) or (name and keys.get("x")):
        raise LookupError("give the name of one of the report's charts, or else x and y.")
    if metric and (name not in ("changes", "history") or metric not in METRICS):
        raise no_metric(metric) if metric not in METRICS else LookupError(f"to chart it, write y='{metric}'.")
    if name in METRICS:
        raise LookupError(f"to chart a metric, write y='{name}'.")
    if name in ("answer", "quality") and (narrowing := [key for key in PLACE if key in keys]):
        raise LookupError(f"this chart is of the whole report, so it takes no `{narrowing[0]}`.")
    charts = _named(report, name, cells, metric) if name else _declared(report, cells, keys.get("x"), keys["y"])
    if not charts:
        raise LookupError(f"these results have no such chart. {suggest(name or '', _names(report, cells))}")
    if title := keys.get("title"):
        return [
            structs.replace(
                chart,
                title=title,
                full_title=title,
                caption=f"{chart.title}. {chart.caption}",
                tab=chart.tab or chart.title,
            )
            for chart in charts
        ]
    return charts


def by_sweep(cells: Sequence[CellResult]) -> dict[Sweep, list[CellResult]]:
    sweeps: dict[Sweep, list[CellResult]] = {}
    for cell in cells:
        sweeps.setdefault(cell.sweep, []).append(cell)
    return sweeps


def _named(report: Report, name: str, cells: Sequence[CellResult], metric: str | None) -> list[Chart]:
    if name == "answer":
        return lead_charts(report)
    if name == "quality":
        return [*quality_charts(report)]
    if name == "history":
        return [*_histories(report, cells, metric)]
    if name == "changes":
        found = [one for cell in cells if (one := report.changes.get((cell.cell, metric or cell.headline or "")))]
        return [forest(report, found[:MOST_ROWS], len(found))] if found else []
    charts, sweeps = [], by_sweep(cells)
    for sweep, own in sweeps.items():
        plotted, title = Plotted(report, own), report.spec.sweep_title(*sweep)
        exact = [chart for chart in _all_of(plotted) if chart.name == name]
        for chart in exact or (CHARTS[name](plotted) if name in CHARTS else ()):
            tab = chart.tab if len(sweeps) == 1 else title if exact else f"{chart.tab or chart.title}, {title}"
            whole_title = f"{chart.title}: {title}" if len(report.sweeps) > 1 else chart.title
            charts.append(structs.replace(chart, title=whole_title, tab=tab))
    return charts


def _all_of(plotted: Plotted) -> Iterator[Chart]:
    return (chart for make in CHARTS.values() for chart in make(plotted))


def _names(report: Report, cells: Sequence[CellResult]) -> list[str]:
    of_workloads = (chart.name for own in by_sweep(cells).values() for chart in _all_of(Plotted(report, own)))
    return [*dict.fromkeys(of_workloads), *(name for name in _OF_THE_REPORT if _named(report, name, cells, None))]


def _histories(report: Report, cells: Sequence[CellResult], metric: str | None) -> Iterator[Chart]:
    for cell in cells:
        tracks = [track for track in report.tracks if track.cell == cell.cell]
        if tracks and (shown := metric or cell.headline) and shown in cell.values:
            yield structs.replace(history_chart(report, tracks, shown), tab=phrases.label(report, cell.cell))


def _declared(report: Report, cells: Sequence[CellResult], x: str | None, y: str) -> list[Chart]:
    """`x` is a metric or a swept key. Without it, it is whatever the workload sweeps."""
    if y not in METRICS:
        raise no_metric(y)
    if x and x not in METRICS and x not in AXES:
        raise no_metric(x, *AXES)
    cells = [cell for cell in cells if y in cell.values and (not x or _coordinate(cell, x) is not None)]
    if not cells:
        raise LookupError(f"no result has {f'both {x} and {y}' if x else y}.")
    if len({cell.cell.group for cell in cells}) > 1:
        raise LookupError("its results are from several groups, which no line may join. Add `group`.")
    plotted = Plotted(report, list(cells))
    if x in AXES and plotted.key not in (None, x):
        raise LookupError(f"these results also sweep {plotted.key}. Choose one value of it, as in {plotted.key}=1.")
    if x := x or plotted.key:
        return [_one_against_another(plotted, x, y)]
    return [*against_load(plotted, "declared", y)]


def _one_against_another(plotted: Plotted, x: str, y: str) -> Chart:
    """Each line follows one set-up along its sweep."""
    metrics, is_tagged = [name for name in (y, x) if name in METRICS], plotted.key not in (None, x)
    series = [
        Series(
            label=line.label,
            look=line.look,
            dash=line.dash,
            points=[(_coordinate(cell, x) or 0, cell.values[y].value) for cell in line.cells],
            tips=[plotted.tip(cell, *metrics) for cell in line.cells],
            tags=[f"{plotted.x(cell):g}" for cell in line.cells if is_tagged],
        )
        for line in plotted.lines(lambda _: True)
    ]
    across, up = zip(*(point for one in series for point in one.points), strict=True)
    x_axis = plotted.x_axis() if x == plotted.key else Axis(AXES.get(x) or metric_label(x), _is_wide(across))
    shape = Lines(x_axis, Axis(metric_label(y), METRICS[y].kind == "latency" and _is_wide(up)), series)
    caption = [f"Labels give the {AXES[str(plotted.key)].lower()}."] if is_tagged else []
    if any(cell.values[name].evidence == "stated" for cell in plotted.cells for name in metrics):
        caption.append("Some of its figures are stated, not measured.")
    if any(cell.failures for cell in plotted.cells):
        caption.append("Requests failed at some of its points.")
    against = phrases.plain(x) if x in METRICS else AXES[x].lower()
    title = f"{wording.capitalised(phrases.plain(y))} against {against}"
    if len(sweeps := by_sweep(plotted.cells)) == 1 < len(plotted.report.sweeps):
        title += f": {plotted.report.spec.sweep_title(*next(iter(sweeps)))}"
    return Chart(f"{y}-against-{x}", title, " ".join(caption) + plotted.note, shape)


def _coordinate(cell: CellResult, name: str) -> float | None:
    return cell.get(name) if name in METRICS else getattr(cell.cell, name)


def _is_wide(values: Sequence[float]) -> bool:
    return min(values) > 0 and max(values) > _WIDE_RANGE * min(values)
