"""Each workload's charts and tables, and each group's totals."""

from dataclasses import dataclass

from benchproof.analysis.reduce.cells import CellResult, Sweep
from benchproof.metrics import METRICS
from benchproof.report import markdown as md
from benchproof.report.charts.choose import workload_charts
from benchproof.report.export.tables import (
    cell_rows,
    comparison_rows,
    part_rows,
    probe_rows,
    round_rows,
    to_csv,
    turn_rows,
)
from benchproof.report.markdown import Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import Picture
from benchproof.report.pages.tables import valid
from benchproof.report.words.headroom import logged_traffic
from benchproof.report.words.report import Report
from benchproof.report.words.sentences import joined
from benchproof.spec.model import Spec
from benchproof.text import wording

MOST_COLUMNS = 6
MOST_TOTALS = 6
_IN_VALID_COLUMN = ("requests", "completed", "failed")
_IN_POINT_COLUMNS = ("concurrency", "rate")


@dataclass(frozen=True)
class WorkloadView:
    title: str
    anchor: Md
    description: str | None
    settings: Md
    pictures: list[Picture]
    table: Md
    changes: Md
    details: list[Md]
    downloads: Md
    limitations: Md
    footnotes: Md
    by_part: Md
    by_turn: Md


@dataclass(frozen=True)
class GroupView:
    title: str | None
    description: str | None
    totals: Md
    workloads: list[WorkloadView]  # those that stand on the main page
    links: list[Md]  # to the others


def result_groups(folder: ReportFolder) -> list[GroupView]:
    report, spec = folder.report, folder.report.spec
    views = []
    for group in dict.fromkeys(group for group, _ in report.sweeps):
        sweeps = [sweep for sweep in report.sweeps if sweep[0] == group]
        views.append(
            GroupView(
                title=group_title(report, group),
                description=spec.groups[group].description if group and group in spec.groups else None,
                totals=_totals(spec, [cell for sweep in sweeps for cell in report.sweeps[sweep]]),
                workloads=[] if folder.links.split else [workload_view(folder, sweep) for sweep in sweeps],
                links=[_link(folder, sweep) for sweep in sweeps] if folder.links.split else [],
            )
        )
    return views


def group_title(report: Report, group: str | None) -> str | None:
    if group:
        return report.spec.group_title(group)
    return "Main results" if any(other for other, _ in report.sweeps) else None


def _link(folder: ReportFolder, sweep: Sweep) -> Md:
    spec, size = folder.report.spec, wording.count(len(folder.report.sweeps[sweep]), "result")
    link = md.link(spec.workload_title(sweep[1]), folder.links.results_page(sweep))
    description = spec.workloads[sweep[1]].description if sweep[1] in spec.workloads else None
    return md.join(" ", (md.join("", (link, ",")), f"{size}.", description))


def workload_view(folder: ReportFolder, sweep: Sweep) -> WorkloadView:
    report, tables, slug = folder.report, folder.tables, folder.links.slugs[sweep]
    cells, main = report.sweeps[sweep], report.main_metrics[sweep]
    certainty = "" if folder.links.split else folder.pictures.certainty_of(cell.cell for cell in cells)
    declared = folder.report.spec.workloads.get(sweep[1])
    return WorkloadView(
        title=report.spec.workload_title(sweep[1]),
        anchor=Md(f"results-{slug}"),
        description=joined(declared.description if declared else None, logged_traffic(cells)) or None,
        settings=_settings(cells),
        pictures=[
            folder.pictures.add(chart, slug, certainty, about=report.spec.sweep_title(*sweep))
            for chart in workload_charts(report, cells)
        ],
        table=tables.main(cells, main),
        changes=tables.changes(cells, [name for name in main if name != "user_tok_s" or len(main) < 4]),
        details=[tables.details(cells, metrics) for metrics in _detail_columns(folder, cells)],
        downloads=_downloads(folder, cells, slug),
        limitations=tables.markers.named(cells),
        footnotes=tables.markers.named(cells, footnotes=True),
        by_part=tables.by_part(cells),
        by_turn=tables.by_turn(cells),
    )


def _settings(cells: list[CellResult]) -> Md:
    """A key on which the cells disagree lists each of its values."""
    values: dict[str, dict[str, None]] = {}
    for cell in cells:
        for key, value in cell.workload.items():
            if key not in _IN_POINT_COLUMNS:
                values.setdefault(key, {})[wording.setting(value)] = None
    return md.join(" · ", (md.join(" ", (md.code(key), " or ".join(texts))) for key, texts in values.items()))


def _detail_columns(folder: ReportFolder, cells: list[CellResult]) -> list[list[str]]:
    """Every figure in full, in tables narrow enough to read: related metrics stay together."""
    shown = {name for cell in cells for name in folder.report.shown_metrics(cell)}
    families: dict[str, list[str]] = {}
    for name, metric in METRICS.items():
        if name in shown and name not in _IN_VALID_COLUMN:
            families.setdefault(metric.family if metric.kind == "latency" else metric.kind, []).append(name)
    tables: list[list[str]] = []
    for names in families.values():
        if tables and len(tables[-1]) + len(names) <= MOST_COLUMNS:
            tables[-1] += names
        else:
            tables += [names[start : start + MOST_COLUMNS] for start in range(0, len(names), MOST_COLUMNS)]
    return tables


def _downloads(folder: ReportFolder, cells: list[CellResult], slug: str) -> Md:
    changes = comparison_rows(change for cell in cells for change in folder.report.changes.of(cell.cell))
    tables = {"cells": cell_rows(cells), "rounds": round_rows(cells), "probes": probe_rows(cells), "changes": changes}
    tables |= {"parts": part_rows(cells), "turns": turn_rows(cells)}
    links = (
        md.link(name, folder.attach(f"data/{slug}-{name}.csv", to_csv(rows))) for name, rows in tables.items() if rows
    )
    return md.join(", ", links)


def _totals(spec: Spec, cells: list[CellResult]) -> Md:
    """Valid requests over the group's cells. Where some counts are unknown, a total says what it covers."""
    by_variant: dict[str, list[CellResult]] = {}
    for cell in (cell for cell in cells if not cell.setup.is_search):
        by_variant.setdefault(spec.variant_title(cell.cell.variant), []).append(cell)
    totals = []
    for name, own in by_variant.items():
        counts = [(cell.get("requests"), cell.get("completed")) for cell in own]
        known = [
            (requests, completed) for requests, completed in counts if requests is not None and completed is not None
        ]
        part = f"(in the {len(known)} of its {len(own)} cells that have counts)" if len(known) < len(own) else ""
        total = valid(sum(r for r, _ in known), sum(c for _, c in known))
        totals.append(md.join(" ", (name, total, part) if known else (name, "unknown")))
    counted = any(cell.get("requests") is not None for cell in cells)
    return md.join("; ", totals) if counted and len(totals) <= MOST_TOTALS else Md("")
