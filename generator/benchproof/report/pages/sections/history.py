"""A metric's history across a report's measured runs."""

from dataclasses import dataclass

from benchproof.analysis.conclusions import phrases
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Run
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report import markdown as md
from benchproof.report.charts.series import MOST_VARIANTS, metric_label, same_setup
from benchproof.report.charts.shapes import Axis, Chart, Lines, Series, Tip
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import Picture
from benchproof.text import wording

MOST_RUNS_LISTED = 30


@dataclass(frozen=True)
class History:
    title: str
    picture: Picture | None
    table: Md


def history_section(folder: ReportFolder) -> list[History]:
    """For each workload, its highest load that was measured more than once."""
    earlier: dict[Cell, list[CellResult]] = {}
    for old in folder.report.selection.superseded:
        earlier.setdefault(old.cell, []).append(old)
    found = []
    for sweep, cells in folder.report.sweeps.items():
        if repeated := [cell for cell in cells if cell.cell in earlier and cell.headline]:
            last = repeated[-1]
            at_point = [cell for cell in cells if cell.cell.point == last.cell.point][:MOST_VARIANTS]
            tracks = [[*earlier.get(cell.cell, []), cell] for cell in at_point]
            found.append(_history(folder, folder.links.slugs[sweep], tracks, str(last.headline)))
    return found


def _history(folder: ReportFolder, slug: str, tracks: list[list[CellResult]], metric: str) -> History:
    tracks = [kept for track in tracks if (kept := [cell for cell in track if metric in cell.values])]
    present = {_run(cell) for track in tracks for cell in track}
    runs = [run for run in folder.report.selection.roles if run in present]
    title = f"{METRICS[metric].title} {phrases.place(folder.report, tracks[0][0].cell)}"
    series = [one for track in tracks for one in _series(folder, track, runs, metric)]
    ticks = [(float(index), run.manifest.started[5:10]) for index, run in enumerate(runs)]
    caption = "A line breaks where the set-up changed. Small dots are single rounds."
    chart = Chart(
        "history",
        title,
        caption,
        Lines(Axis("Runs in order, by date", ticks=ticks), Axis(metric_label(metric)), series),
    )
    listed = runs[::-1][:MOST_RUNS_LISTED]
    columns = []
    for track in tracks:
        values = {_run(cell): wording.number(cell.get(metric), metric) for cell in track}
        columns.append(
            Column(
                md.stacked(phrases.variant(folder.report, track[0]), METRICS[metric].unit),
                [values.get(run) for run in listed],
                True,
            )
        )
    wanted = folder.report.spec.page.has_chart("history")
    table = md.table(Column("Run", [folder.links.run(run) for run in listed]), *columns)
    return History(
        title,
        folder.pictures.add(chart, slug, "No finding rests on this chart: its runs were not interleaved.")
        if wanted
        else None,
        table,
    )


def _series(folder: ReportFolder, track: list[CellResult], runs: list[Run], metric: str) -> list[Series]:
    stretches = [[track[0]]]
    for cell in track[1:]:
        if same_setup(stretches[-1][-1], cell):
            stretches[-1].append(cell)
        else:
            stretches.append([cell])
    variant = track[0].cell.variant
    return [
        Series(
            label=folder.report.spec.variant_title(variant),
            tips=[
                Tip([f"Run {_run(cell).id}", phrases.figure(cell, metric)], cell.cell if cell is track[-1] else None)
                for cell in stretch
            ],
            look=folder.report.variants.index(variant),
            points=[(runs.index(_run(cell)), cell.values[metric].value) for cell in stretch],
            rounds=[(runs.index(_run(cell)), value) for cell in stretch for value in cell.by_round(metric)],
        )
        for stretch in stretches
    ]


def _run(cell: CellResult) -> Run:
    return cell.results[-1].run
