"""Chooses the rounds that get a timeline, within a budget, and draws them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from benchproof.analysis.reduce.cells import CellResult, Sweep
from benchproof.analysis.reduce.course import Course, course
from benchproof.analysis.reduce.runs import Result
from benchproof.record.reader import open_run
from benchproof.record.types import Cell
from benchproof.report.cache import Cached
from benchproof.report.charts.timeline import timeline
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import Picture
from benchproof.report.words import phrases
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_TIMELINES = 40
MOST_REQUESTS = 500_000  # in all the rounds that are drawn, each of which is read again


class Chosen(NamedTuple):
    cell: CellResult
    result: Result
    why: str


@dataclass(frozen=True)
class Timelines:
    chosen: list[Chosen]
    note: str  # on those that the budget leaves out

    def of(self, sweep: Sweep) -> list[Chosen]:
        return [timeline for timeline in self.chosen if timeline.cell.sweep == sweep]


def choose_timelines(report: Report) -> Timelines:
    wanted: dict[Result, tuple[CellResult, list[str]]] = {}
    for cell, result, why in _wanted(report) if report.spec.page.has_chart("timeline") else ():
        if result.reduced.evidence == "requests":
            wanted.setdefault(result, (cell, []))[1].append(why)
    chosen: list[Chosen] = []
    room = float(MOST_REQUESTS)
    for result, (cell, reasons) in wanted.items():
        if len(chosen) < MOST_TIMELINES and (requests := result.get("requests") or 0) <= room:
            chosen.append(Chosen(cell, result, " ".join(dict.fromkeys(reasons))))
            room -= requests
    if len(chosen) == len(wanted):
        return Timelines(chosen, "")
    budget = f"A report draws at most {MOST_TIMELINES} timelines, of {MOST_REQUESTS:,} requests in all"
    return Timelines(chosen, f"{budget}, which leaves out {wording.count(len(wanted) - len(chosen), 'round')}.")


def draw_timelines(folder: ReportFolder, chosen: list[Chosen]) -> dict[Cell, list[Picture]]:
    report, stored = folder.report, cache(lambda run: open_run(folder.links.path(run)))

    def read(result: Result) -> list[Course]:
        cold = result.reduced.cold_start
        return [*filter(None, [course(stored(result.run).round(result.file), cold.requests if cold else 0)])]

    by_cell: dict[Cell, list[Picture]] = {}
    for cell, result, why in chosen:
        entry = Cached(list[Course], result.run.sums[result.file], result.reduced.cold_start)
        for its_course in entry.get_or(partial(read, result)):
            pictures = by_cell.setdefault(cell.cell, [])
            title = f"Round {result.header.number} of {phrases.label(report, cell.cell)}"
            if result not in cell.results:
                title += f", probed at {phrases.point(result.header.cell)}"
            chart = timeline(result, its_course, title, why, report.variants.index(cell.cell.variant))
            prefix = f"{folder.links.anchor(cell.cell)}-{len(pictures) + 1}"
            certainty, about = "One round's records, and no finding in itself.", phrases.label(report, cell.cell)
            pictures.append(folder.pictures.add(chart, prefix, certainty, about=about, cells=[cell]))
    return by_cell


def _wanted(report: Report) -> Iterator[tuple[CellResult, Result, str]]:
    """Those that a limitation names; then each cell's typical round, the answer's cells and the highest loads first."""
    cells = report.selection.cells
    for limitation in report.limitations:
        for issue in limitation.issues:
            yield from ((cells[issue.cells[0]], result, f"{limitation.rule.title}.") for result in issue.rounds)
    cited = set(report.headline.conclusion.cells if report.headline else ())
    for cell in sorted(report.cells, key=lambda c: (c.cell not in cited, -(c.cell.concurrency or c.cell.rate or 0))):
        if typical := _typical(cell):
            yield (
                cell,
                typical,
                "It is the round nearest to the cell's figure." if len(cell.rounds) > 1 else "It is the only round.",
            )


def _typical(cell: CellResult) -> Result | None:
    """Of a search, the probe that gave its figure."""
    metric = cell.headline or ""
    nearest = min(cell.rounds, key=lambda one: abs((one.get(metric) or 0) - (cell.get(metric) or 0)), default=None)
    return nearest and next((probe for probe in nearest.probes if probe.file == nearest.file), nearest)
