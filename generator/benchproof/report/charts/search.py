"""The chart of a capacity search's probes."""

from collections.abc import Iterator
from statistics import median

from benchproof.analysis.reduce.cells import CellResult
from benchproof.report.charts.series import AXES, Plotted
from benchproof.report.charts.shapes import Axis, Chart, Lines, Series, Tip
from benchproof.report.words import phrases
from benchproof.text import wording


def probes(plotted: Plotted) -> Iterator[Chart]:
    series = [one for cell in plotted.cells if (one := _series(plotted, cell))]
    if series:
        search = plotted.cells[-1].workload["search"]
        loads = [load for one in series for load, _ in one.points]
        caption = f"The dotted line is the {search['attainment_pct']:g}% that a probe must reach.{plotted.note}"
        x, y = Axis(AXES[search["over"]], max(loads) > 4 * min(loads)), Axis("Requests within the SLO, %")
        yield Chart("probes", "The search's probes", caption, Lines(x, y, series, search["attainment_pct"]), "Probes")


def _series(plotted: Plotted, cell: CellResult) -> Series | None:
    by_load: dict[float, list[float]] = {}
    for probe in (probe for result in cell.rounds if result.search for probe in result.search.probes):
        if probe.attainment is not None:
            by_load.setdefault(probe.load, []).append(100 * probe.attainment)
    if not by_load:
        return None
    return Series(
        label=", ".join(filter(None, (plotted.name(cell), phrases.point(cell.cell)))),
        look=plotted.look(cell),
        points=[(load, median(shares)) for load, shares in sorted(by_load.items())],
        tips=[
            Tip(
                [f"{plotted.name(cell)}, probed at {load:g}", f"Within the SLO: {wording.share(median(shares) / 100)}"],
                cell.cell,
            )
            for load, shares in sorted(by_load.items())
        ],
        rounds=[(load, share) for load, shares in sorted(by_load.items()) for share in shares],
    )
