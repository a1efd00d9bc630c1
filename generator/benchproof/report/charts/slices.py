"""Charts of some of a round's requests: each part of a mix, and each turn of a conversation."""

from collections.abc import Iterator

from benchproof.analysis.conclusions import mixes
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.report.charts.series import Plotted, metric_label
from benchproof.report.charts.shapes import Axis, Chart, Dot, Dots, Lines, Series, Tip
from benchproof.report.words import phrases
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_TICKS = 12


def parts(plotted: Plotted) -> Iterator[Chart]:
    cells = mixes.heaviest([cell for cell in plotted.cells if cell.parts])
    for metric in mixes.latencies(cells[0]) if cells else ():
        yield mix_chart(plotted.report, cells, metric)


def mix_chart(report: Report, cells: list[CellResult], metric: str) -> Chart:
    """A bar for each part, and above it the same workload alone where that was measured."""
    rows = []
    for part in dict.fromkeys(name for cell in cells for name in cell.parts):
        heading = report.spec.workload_title(part)
        for cell in (cell for cell in cells if part in cell.parts):
            name = f"{phrases.variant(report, cell)}, " if len(report.variants) > 1 else ""
            for how, one in (("alone", report.part_changes[cell.cell, part].alone), ("mixed", cell.parts[part])):
                if one and metric in one.values:
                    rows.append(_bar(report, one, metric, name + how, heading))
                    heading = ""
    title = f"{wording.capitalised(phrases.plain(metric))} of each part"
    caption = "Beside each bar is the whole load. Small dots are single rounds. Lower is better."
    return Chart(f"parts-{metric[:-7]}", title, caption, Dots(metric_label(metric), rows, bars=True), _tab(metric))


def _tab(metric: str) -> str:
    return "By part, per token" if METRICS[metric].family == "tpot" else "By part"


def _bar(report: Report, cell: CellResult, metric: str, label: str, heading: str) -> Dot:
    figure, rounds = phrases.figure(cell, metric), cell.by_round(metric)
    return Dot(
        label=label,
        look=report.variants.index(cell.cell.variant),
        value=cell.get(metric),
        text=figure,
        note=phrases.point(cell.cell),
        rounds=(rounds if len(rounds) > 1 else []),
        heading=heading,
        tip=Tip([phrases.label(report, cell.cell), figure], cell.cell),
    )


def turns(plotted: Plotted) -> Iterator[Chart]:
    cells = mixes.heaviest([cell for cell in plotted.cells if len(cell.turns) > 1])
    for metric, name, tab in (("ttft_p50_ms", "turns", "By turn"), ("prefix_hit_rate", "turn-hits", "Cache by turn")):
        if series := [one for cell in cells if (one := _by_turn(plotted, cell, metric)).points]:
            last = int(max(x for one in series for x, _ in one.points))
            ticks = [(float(turn), str(turn)) for turn in range(1, last + 1, 1 + (last - 1) // MOST_TICKS)]
            title = (
                f"{wording.capitalised(phrases.plain(metric))} by turn {phrases.load(plotted.report, cells[0].cell)}"
            )
            shape = Lines(Axis("Turn", ticks=ticks, from_zero=False), Axis(metric_label(metric)), series)
            yield Chart(name, title.strip(), "Each point is an average over rounds.", shape, tab)


def _by_turn(plotted: Plotted, cell: CellResult, metric: str) -> Series:
    own = {number: turn for number, turn in cell.turns.items() if metric in turn.values}
    label = phrases.label(plotted.report, cell.cell)
    return Series(
        label=plotted.name(cell),
        look=plotted.look(cell),
        points=[(number, turn.values[metric].value) for number, turn in own.items()],
        tips=[Tip([label, f"Turn {number}: {phrases.figure(one, metric)}"], cell.cell) for number, one in own.items()],
    )
