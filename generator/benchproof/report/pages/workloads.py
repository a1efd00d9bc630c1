"""The files that belong to one workload: its pages, charts and downloads, and its rows of the export.

They are most of a large report, and a new run seldom touches every workload. So they are cached by `_inputs`, and
new ones are made on all cores.
"""

from collections.abc import Iterator

from msgspec import Struct

from benchproof.analysis.reduce.cells import CellResult, Sweep
from benchproof.report.cache import Cached
from benchproof.report.cores import on_all_cores
from benchproof.report.export.tables import encoded_cell_tables
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import Saved, credit_lines
from benchproof.report.pages.sections import results, trace
from benchproof.report.pages.sections.overview import Overview
from benchproof.report.pages.sections.timelines import Timelines, choose_timelines, draw_timelines
from benchproof.report.pages.templating import Templates

LEAST_CELLS_FOR_A_PROCESS = 40


class WorkloadFiles(Struct):
    files: dict[str, bytes]  # by their place in the report's folder
    charts: list[Saved]  # without their certainty, which depends on the whole report
    copies: dict[str, str]  # raw files likewise, each with its path under runs/
    rows: dict[str, bytes]  # by the export's table


def workload_files(folder: ReportFolder, templates: Templates, top: Overview) -> list[WorkloadFiles]:
    """One for each workload, in the order of the page."""
    report, timelines = folder.report, choose_timelines(folder.report)
    entries = {
        sweep: Cached(WorkloadFiles, templates.stock_sha256, _inputs(folder, sweep, timelines))
        for sweep in report.sweeps
    }
    made = {sweep: files for sweep, entry in entries.items() if (files := entry.get())}
    new = [sweep for sweep in report.sweeps if sweep not in made]
    least = 1 if sum(len(report.sweeps[sweep]) for sweep in new) >= 2 * LEAST_CELLS_FOR_A_PROCESS else len(new) + 1
    making = on_all_cores(lambda sweep: _make(folder.emptied(), templates, top, sweep, timelines), new, least)
    for sweep, files in zip(new, making, strict=True):
        entries[sweep].put(files)
        made[sweep] = files
    return [made[sweep] for sweep in report.sweeps]


def _make(
    folder: ReportFolder, templates: Templates, top: Overview, sweep: Sweep, timelines: Timelines
) -> WorkloadFiles:
    report = folder.report
    shared = {"top": top, "published": folder.published, "baseline": report.spec.baseline}
    drawn = draw_timelines(folder, timelines.of(sweep))
    pages = {
        place: templates.render("rounds", **shared, page=page, budget=timelines.note)
        for place, page in trace.rounds_pages(folder, sweep, drawn).items()
    }
    if folder.links.split and report.spec.page.has_section("results"):
        group, view = results.group_title(report, sweep[0]), results.workload_view(folder, sweep)
        pages[folder.links.results_page(sweep)] = templates.render("workload", **shared, group=group, view=view)
    files, charts = folder.finished(pages)
    copies = {place: str(path.relative_to(folder.runs_folder)) for place, path in folder.links.copies.items()}
    return WorkloadFiles(files, charts, copies, encoded_cell_tables(report, report.sweeps[sweep]))


def _inputs(folder: ReportFolder, sweep: Sweep, timelines: Timelines) -> object:
    """All that `_make` reads. Whatever a workload's pages come to show of the rest of the report must be added here."""
    report, links, cells = folder.report, folder.links, folder.report.sweeps[sweep]
    alone = (report.part_changes[cell.cell, part].alone for cell in cells for part in cell.parts)
    read = [*cells, *filter(None, alone)]
    runs = dict.fromkeys(result.run for cell in read for result in cell.results)
    return {
        "spec": (report.file.report, report.file.text, report.file.overrides),
        "report": (report.variants, report.simulated, credit_lines(report), folder.published),
        "retractions": report.retractions,
        "places": (
            links.split,
            len(report.sweeps) > 1,
            links.slugs[sweep],
            [links.rounds(cell.cell) for cell in cells],
        ),
        "group": results.group_title(report, sweep[0]),
        "runs": [(run.digest, run.lender, run.disclosure_sha256) for run in runs],
        "cells": [(cell.cell, [(r.run.digest, r.file, r.header.cell) for r in cell.results]) for cell in read],
        "issues": [*_issues(folder, read)],
        "standings": [_standing(folder, cell) for cell in cells],
        "timelines": (timelines.note, [(t.result.run.digest, t.result.file, t.why) for t in timelines.of(sweep)]),
    }


def _issues(folder: ReportFolder, cells: list[CellResult]) -> Iterator[object]:
    """A correction is a function, for which the issue's text stands: that names any other run that it draws on."""
    wanted = {cell.cell for cell in cells}
    for issue in (issue for limitation in folder.report.limitations for issue in limitation.issues):
        if touched := [cell for cell in issue.cells if cell in wanted]:
            effect = (issue.bearing, issue.bias, sorted(issue.metrics), sorted(issue.invalidates), bool(issue.rounds))
            size = (issue.text, issue.cells) if issue.corrected_values else None
            yield issue.code, touched, len(issue.cells) == 1, effect, size


def _standing(folder: ReportFolder, cell: CellResult) -> object:
    ranking = folder.report.contests.of.get(cell.cell)
    return ranking and (ranking.metric, ranking.of[cell.cell].standing, ranking.best and ranking.best.cell.cell)
