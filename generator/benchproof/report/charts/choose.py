"""Decides which charts suit a workload's data. A function yields nothing where its chart would be empty."""

from collections.abc import Callable, Iterator
from statistics import median

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.rounds import QUANTILES
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.metrics.speed import PERCENTILES
from benchproof.report.charts.heat import matrix
from benchproof.report.charts.search import probes
from benchproof.report.charts.series import Plotted, metric_label
from benchproof.report.charts.shapes import Axis, Chart, Dot, Dots, Lines, Series

MOST_ROWS = 24
FEWEST_FOR_A_CURVE = 8  # requests a round


def workload_charts(report: Report, cells: list[CellResult]) -> list[Chart]:
    plotted, chosen = Plotted(report, cells), report.spec.page.charts
    return [
        chart for name in (CHARTS if chosen is None else chosen) if name in CHARTS for chart in CHARTS[name](plotted)
    ]


def throughput(plotted: Plotted) -> Iterator[Chart]:
    yield from _against_load(plotted, "throughput", plotted.headline)
    yield from _against_load(plotted, "goodput", "goodput_req_s")
    yield from probes(plotted)


def power(plotted: Plotted) -> Iterator[Chart]:
    return _against_load(plotted, "power", "tok_s_per_kw")


def frontier(plotted: Plotted) -> Iterator[Chart]:
    per_gpu = all("output_tok_s_per_gpu" in cell.values for cell in plotted.cells)
    metric = "output_tok_s_per_gpu" if per_gpu else "output_tok_s"
    lines = plotted.lines(lambda cell: cell.get(metric) and cell.get("user_tok_s"))
    if plotted.key and any(len(line.cells) > 1 for line in lines):
        series = [
            Series(
                label=line.label,
                look=line.look,
                dash=line.dash,
                points=[(cell.values["user_tok_s"].value, cell.values[metric].value) for cell in line.cells],
                tags=[f"{plotted.x(cell):g}" for cell in line.cells],
            )
            for line in lines
        ]
        x = Axis(metric_label("user_tok_s"), _wide([x for one in series for x, _ in one.points]))
        caption = f"Up and to the right is better. Labels give the {plotted.key}.{plotted.note}"
        yield Chart(
            "frontier",
            f"{METRICS[metric].title} against speed per user",
            caption,
            Lines(x, Axis(metric_label(metric)), series),
        )


def latency(plotted: Plotted) -> Iterator[Chart]:
    for family in ("ttft", "tpot"):
        names = [f"{family}_{stat}_ms" for stat in ("p50", "mean", *(f"p{p}" for p in PERCENTILES[:0:-1]))]
        present = [name for name in names if any(name in plotted.report.shown_metrics(cell) for cell in plotted.cells)]
        tails = [name for name in present[1:] if (METRICS[name].percentile or 0) > 50]
        if present:
            has_middle = (METRICS[present[0]].percentile or 0) <= 50
            yield from _against_load(plotted, family, present[0], tails[0] if tails and has_middle else None)


def distribution(plotted: Plotted) -> Iterator[Chart]:
    timed = [cell for cell in plotted.cells if any(result.reduced.ttft_quantiles_ms for result in cell.rounds)]
    timed = [cell for cell in timed if (cell.get("completed") or 0) >= FEWEST_FOR_A_CURVE * len(cell.rounds)]
    if timed:
        point = timed[-1].cell.point
        cells = [cell for cell in timed if cell.cell.point == point]
        series = [Series(label=c.cell.variant, look=plotted.look(c), points=_quantiles(c), marked=False) for c in cells]
        x = Axis("TTFT, ms", _wide([x for one in series for x, _ in one.points]))
        title = " at ".join(filter(None, ("TTFT distribution", point)))
        caption = f"Each percentile is the median over rounds.{plotted.note}"
        yield Chart("distribution", title, caption, Lines(x, Axis("Valid requests, %"), series))


def changes(plotted: Plotted) -> Iterator[Chart]:
    spec = plotted.report.spec
    found = [
        (cell, c) for cell in plotted.cells if (c := plotted.report.comparisons.get((cell.cell, plotted.headline)))
    ]
    rows = [
        Dot(
            label=", ".join(filter(None, (cell.cell.variant, cell.cell.point.replace("concurrency ", "c")))),
            look=plotted.look(cell),
            value=c.change_pct,
            interval=None if c.low_pct is None or c.high_pct is None else (c.low_pct, c.high_pct),
            hollow=c.low_pct is None,
        )
        for cell, c in found
        if c.change_pct is not None
    ]
    if rows:
        notes = (
            ("The number after c is the concurrency.", any(cell.cell.concurrency for cell, _ in found)),
            ("Bars are 95% intervals.", any(row.interval for row in rows)),
            ("Hollow marks have no interval.", any(row.hollow for row in rows)),
            (f"The grey strip is the noise band, ±{spec.noise_band_pct:g}%.", True),
            (f"Withheld, and so not drawn: {len(found) - len(rows)}.", len(found) > len(rows)),
            (f"It shows the last {MOST_ROWS} of {len(rows)}.", len(rows) > MOST_ROWS),
        )
        caption = " ".join(note for note, applies in notes if applies) + plotted.note
        title = f"{METRICS[plotted.headline].title} against {spec.baseline}"
        yield Chart("changes", title, caption, Dots("Change, %", rows[-MOST_ROWS:], spec.noise_band_pct))


def _against_load(plotted: Plotted, name: str, metric: str, tail: str | None = None) -> Iterator[Chart]:
    """Lines over the swept dimension; where nothing is swept, a row for each variant."""
    lines = plotted.lines(lambda cell: metric in cell.values)
    cells = [cell for line in lines for cell in line.cells]
    several = any(len(cell.by_round(metric)) > 1 for cell in cells)
    if not cells or (len(cells) == 1 and not (several and metric == plotted.headline)):
        return
    caption = f"Whiskers reach {METRICS[tail].title}. " if tail else "Small dots are single rounds. " * several
    caption += f"{str(METRICS[metric].better).capitalize()} is better.{plotted.note}"

    def whisker(cell: CellResult) -> tuple[float, float] | None:
        return (cell.values[metric].value, cell.values[tail].value) if tail in cell.values and tail else None

    def rounds(cell: CellResult) -> list[float]:
        return cell.by_round(metric) if several and not tail else []

    if plotted.key is None:
        rows = [
            Dot(
                label=c.cell.variant,
                look=plotted.look(c),
                value=c.values[metric].value,
                interval=whisker(c),
                rounds=rounds(c),
            )
            for c in cells
        ]
        yield Chart(name, METRICS[metric].title, caption, Dots(metric_label(metric), rows))
        return
    series = [
        Series(
            label=line.label,
            look=line.look,
            dash=line.dash,
            points=[(plotted.x(cell), cell.values[metric].value) for cell in line.cells],
            rounds=[(plotted.x(cell), value) for cell in line.cells for value in rounds(cell)],
            whiskers=[(plotted.x(cell), *ends) for cell in line.cells if (ends := whisker(cell))],
        )
        for line in lines
    ]
    log = METRICS[metric].kind == "latency" and _wide([cell.values[metric].value for cell in cells])
    yield Chart(name, METRICS[metric].title, caption, Lines(plotted.x_axis(), Axis(metric_label(metric), log), series))


def _quantiles(cell: CellResult) -> list[tuple[float, float]]:
    curves = [result.reduced.ttft_quantiles_ms for result in cell.rounds if result.reduced.ttft_quantiles_ms]
    return [(median(values), share) for share, *values in zip(QUANTILES, *curves, strict=True)]


def _wide(values: list[float]) -> bool:
    """Whether the values need a logarithmic axis."""
    return min(values) > 0 and max(values) > 15 * min(values)


CHARTS: dict[str, Callable[[Plotted], Iterator[Chart]]] = {
    chart.__name__: chart for chart in (throughput, changes, frontier, power, latency, distribution, matrix)
}
