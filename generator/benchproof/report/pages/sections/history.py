"""A report's results across its measured runs."""

from collections import Counter
from dataclasses import dataclass

from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.select.history import Measurement, Track, sittings_of
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report import markdown as md
from benchproof.report.charts.history import history_chart
from benchproof.report.charts.series import MOST_VARIANTS
from benchproof.report.export.tables import history_rows, to_csv
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import Picture
from benchproof.report.pages.tables import valid_share
from benchproof.report.words import phrases
from benchproof.report.words.report import Report
from benchproof.report.words.shifts import changed_settings
from benchproof.text import wording

MOST_RUNS_LISTED = 30
MOST_HISTORIES = 12


@dataclass(frozen=True)
class History:
    title: str
    picture: Picture | None
    table: Md


def history_section(folder: ReportFolder) -> list[History]:
    report, by_load = folder.report, _by_load(folder.report)
    found, drawn = [], Counter[str]()
    for load, metric in _chosen(report, by_load):
        drawn[slug := folder.links.slugs[load.group, load.workload]] += 1
        prefix = slug + (f"--{drawn[slug]}" if drawn[slug] > 1 else "")
        found.append(_history(folder, prefix, by_load[load][:MOST_VARIANTS], metric))
    return found


def history_download(folder: ReportFolder) -> Md:
    rows = history_rows(folder.report)
    return md.link("as CSV", folder.attach("data/history.csv", to_csv(rows))) if rows else Md("")


def figures_by_run(report: Report) -> dict[Run, Md]:
    """For each run, a table of what it gave in the histories that are drawn. Their marks and evidence lead to it."""
    by_load = _by_load(report)
    rows: dict[Run, list[tuple[Measurement, str, str]]] = {}
    for load, metric in _chosen(report, by_load):
        for track in by_load[load][:MOST_VARIANTS]:
            for measurement, changed in zip(track.measurements, track.changes, strict=True):
                rows.setdefault(measurement.run, []).append((measurement, metric, changed_settings(changed)))
    return {run: _run_table(report, own) for run, own in rows.items()}


def _run_table(report: Report, rows: list[tuple[Measurement, str, str]]) -> Md:
    """Each row is a measurement, a metric, and the words for what changed."""
    figures = [(measurement.cell, metric) for measurement, metric, _ in rows]
    rounds = [", ".join(phrases.bare(value, metric) for value in cell.by_round(metric)) for cell, metric in figures]
    return md.table(
        Column("Date", [one.sitting.name if one.sitting.is_dated else None for one, *_ in rows]),
        Column("Result", [phrases.label(report, cell.cell) for cell, _ in figures]),
        Column("Metric", [METRICS[metric].title for _, metric in figures]),
        Column("Figure", [phrases.figure(c, metric) if metric in c.values else None for c, metric in figures], True),
        Column("Each round", rounds),
        Column("Valid", [valid_share(cell.get("requests"), cell.get("completed")) for cell, _ in figures], True),
        Column("Changed since the run before", [md.prose(changed) for *_, changed in rows]),
    )


def _by_load(report: Report) -> dict[Cell, list[Track]]:
    by_load: dict[Cell, list[Track]] = {}
    for track in report.tracks:
        by_load.setdefault(track.cell.of(""), []).append(track)
    return by_load


def _chosen(report: Report, by_load: dict[Cell, list[Track]]) -> list[tuple[Cell, str]]:
    """Whatever has shifted, and each workload's main speed at its highest load."""
    highest = {(load.group, load.workload): (load, tracks[0].metrics[0]) for load, tracks in by_load.items()}
    shifted = dict.fromkeys((shift.track.cell.of(""), shift.metric) for shift in report.shifts)
    return list(dict.fromkeys((*[*shifted][:MOST_HISTORIES], *highest.values())))


def _history(folder: ReportFolder, prefix: str, tracks: list[Track], metric: str) -> History:
    report, chart = folder.report, history_chart(folder.report, tracks, metric)
    listed = sittings_of(tracks)[::-1][:MOST_RUNS_LISTED]
    columns = []
    for track in tracks:
        figures = {measurement.sitting: _figure(measurement, metric) for measurement in track.measurements}
        title = md.stacked(report.spec.variant_title(track.cell.variant), METRICS[metric].unit)
        columns.append(Column(title, [figures.get(sitting) for sitting in listed], True))
    changed = {
        one.sitting: changed_settings(own)
        for track in tracks
        for one, own in zip(track.measurements, track.changes, strict=True)
        if own
    }
    shifts = {
        shift.sitting: wording.change(shift.change_pct)
        for shift in report.shifts
        if shift.track in tracks and shift.metric == metric
    }
    table = md.table(
        Column("Run", [folder.links.run(sitting.run) for sitting in listed]),
        Column("Date", [sitting.started[:10] for sitting in listed]),
        *columns,
        Column("Shift", [shifts.get(sitting, "") for sitting in listed], True),
        Column("What changed", [md.prose(changed.get(sitting, "")) for sitting in listed]),
    )
    if not report.spec.page.has_chart("history") or not any(
        measurement.cell.get(metric) for t in tracks for measurement in t.measurements
    ):
        return History(chart.title, None, table)
    return History(chart.title, folder.pictures.add(chart, prefix, "Its runs were not interleaved."), table)


def _figure(one: Measurement, metric: str) -> Md:
    failed = one.cell.failures.total()
    return md.stacked(wording.number(one.cell.get(metric), metric), (f"{failed} failed" if failed else ""))
