"""The hardware's ceiling: over a chart of throughput where it fits, and as charts of the shares that were reached."""

from collections.abc import Iterator
from statistics import median

from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.metrics.ceiling import BEST_MFU, NORMAL_MBU
from benchproof.report.charts.series import Plotted
from benchproof.report.charts.shapes import Axis, Chart, Dot, Dots, Lines, Series
from benchproof.report.words import phrases

MOST_HEADROOM = 4  # a ceiling that is more times as high as the best figure would flatten the chart
_SHARES = {
    "mbu": ("Memory bandwidth used in decoding", "Bandwidth", NORMAL_MBU, "good decoding reaches"),
    "mfu": ("Arithmetic used", "Arithmetic", BEST_MFU, "the best matrix product reaches, and decoding far less"),
}


def throughput_ceilings(cells: list[CellResult], metric: str) -> dict[CellResult, float]:
    """Those that fit on the chart. An open loop's throughput is what was offered, and so has none."""
    if metric not in ("output_tok_s", "sustained_tok_s"):
        return {}
    ceilings = {}
    for cell in (cell for cell in cells if cell.load_kind != "open"):
        found = (result.reduced.utilisation for result in cell.rounds or cell.results)
        if rounds := [one.ceiling_tok_s for one in found if one and one.ceiling_tok_s]:
            ceilings[cell] = median(rounds)
    highest = MOST_HEADROOM * max(cell.values[metric].value for cell in cells)
    return {cell: ceiling for cell, ceiling in ceilings.items() if ceiling <= highest}


def ceiling(plotted: Plotted) -> Iterator[Chart]:
    for metric in _SHARES:
        yield from _share_chart(plotted, metric)


def _share_chart(plotted: Plotted, metric: str) -> Iterator[Chart]:
    if not (lines := plotted.lines(lambda cell: metric in cell.values)):
        return
    title, tab, (low, high), reaches = _SHARES[metric]
    label, normal = f"{tab} used ({METRICS[metric].title}), % of the peak", (100 * low, 100 * high)
    caption = (
        f"The dotted line is the hardware's ceiling. Grey is {normal[0]:.0f} to {high:.0%}, which {reaches}."
        f"{plotted.note}"
    )

    def percent(cell: CellResult) -> float:
        return 100 * cell.values[metric].value

    if plotted.key is None:
        rows = [
            Dot(
                label=plotted.name(cell),
                look=plotted.look(cell),
                value=percent(cell),
                text=phrases.figure(cell, metric),
                tip=plotted.tip(cell, metric),
                ceiling=100,
            )
            for line in lines
            for cell in line.cells
        ]
        yield Chart(metric, title, caption, Dots(label, rows, normal=normal), tab)
        return
    series = [
        Series(
            label=line.label,
            look=line.look,
            dash=line.dash,
            points=[(plotted.x(cell), percent(cell)) for cell in line.cells],
            tips=[plotted.tip(cell, metric) for cell in line.cells],
        )
        for line in lines
    ]
    yield Chart(metric, title, caption, Lines(plotted.x_axis(), Axis(label), series, level=100, normal=normal), tab)
