"""Makes all the files of one report."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from benchproof.analysis.conclusions.headline import Headline
from benchproof.metrics import METRICS
from benchproof.metrics.speed import LATENCIES, family_title
from benchproof.report import markdown as md
from benchproof.report.charts.lead import authors_chart, lead_charts
from benchproof.report.export.tables import export_json
from benchproof.report.pages.embeds import Embeds
from benchproof.report.pages.folder import Files, ReportFolder
from benchproof.report.pages.pictures import Picture
from benchproof.report.pages.sections import (
    attempts,
    decisions,
    diagnosis,
    figures,
    findings,
    history,
    limitations,
    overview,
    replication,
    results,
    setup,
    sources,
    trace,
)
from benchproof.report.pages.templating import SECTIONS, Templates
from benchproof.report.pages.workloads import workload_files
from benchproof.report.site.stamp import PublishedVersion
from benchproof.report.words.report import Report
from benchproof.report.words.verdicts import certainty_words
from benchproof.text import wording

PREVIEW = "preview.png"
MOST_NEIGHBOURS = 10


@dataclass(frozen=True)
class Assembled:
    files: Files
    top: overview.Overview
    thumbnail: md.Md  # its chart, for the list of reports


def report_files(
    report: Report,
    runs_folder: Path,
    templates: Templates,
    published: PublishedVersion | None,
    neighbours: Mapping[str, str] | None,
) -> Assembled:
    """`neighbours` are the titles of the site's reports, by name. Without them, the report stands alone."""
    folder, top = ReportFolder(report, runs_folder, published), overview.overview(report)
    shared = {"top": top, "published": published, "baseline": report.spec.baseline}
    chosen = SECTIONS if report.spec.page.sections is None else dict.fromkeys(report.spec.page.sections)
    sections = {}
    for name in (name for name in chosen if top.has_results or name in ("about", "reproduce")):
        earlier_pictures = len(folder.pictures.added)
        sections[name] = templates.render(name, **shared, **_MODELS[name](folder))
        if templates.replaces(name):
            pictures = folder.pictures.added[earlier_pictures:]
            sections[name] = templates.render_own(name, folder, sections[name], pictures)
    workloads = workload_files(folder, templates, top)
    closing, lead = sections.pop("reproduce", ""), _lead(folder)
    pages = {
        "index.md": templates.render(
            "report",
            **shared,
            neighbours=_navigation(report, neighbours or {}),
            lead=lead,
            replication=replication.replication_section(folder),
            answer=Embeds(folder).answer(),
            reasons=findings.openings_reasons(report),
            findings=findings.findings_section(folder),
            diagnosis=diagnosis.diagnosis_section(folder),
            sections=[templates.render("decisions", decisions=decisions.decisions_section(folder)), *sections.values()],
            limitations=limitations.limitations_section(folder),
            own_limitations=report.prose.limitations[: len(report.spec.limitations)],
            lent_limitations=report.prose.limitations[len(report.spec.limitations) :],
            attempts=attempts.attempts_table(report, folder.links) if _has_attempts_to_tell(report) else None,
            attempt_count=len(report.attempts),
            sources=sources.sources_section(folder, templates.overrides),
            download=folder.attach("data/report.json", export_json(report, [workload.rows for workload in workloads])),
            closing=closing,
        ),
        "runs.md": templates.render("runs", **shared, runs=trace.run_traces(folder)),
    }
    written, charts = folder.finished(pages)
    files: Files = {**written, **{chart.place: chart.as_svg() for chart in charts}, **folder.links.copies}
    for cells, workload in zip(report.sweeps.values(), workloads, strict=True):
        certainty = folder.pictures.certainty_of(cell.cell for cell in cells)
        files |= workload.files | {chart.place: chart.as_svg(certainty) for chart in workload.charts}
        files |= {place: runs_folder / path for place, path in workload.copies.items()}
    return Assembled(files, top, folder.pictures.thumbnail(lead[-1]) if lead else md.Md(""))


def _lead(folder: ReportFolder) -> list[Picture]:
    """The answer's picture, which is also what a shared link shows."""
    report, charts = folder.report, lead_charts(folder.report)
    if not report.headline or not charts:
        return []
    certainty = "It shows the figures of the author's answer." if authors_chart(report) else _certainty(report.headline)
    folder.attach(PREVIEW, folder.pictures.preview(charts, certainty))
    return [folder.pictures.add(chart, "answer_", certainty, panel=len(charts) > 1) for chart in charts]


def _certainty(headline: Headline) -> str:
    doubts = "; ".join(wording.lowered(doubt.issue.title) for doubt in headline.support.doubts)
    grade = certainty_words(headline.support.certainty) if headline.is_graded else None
    return wording.capitalised(": ".join(filter(None, (grade, doubts))) or "It shows no difference") + "."


def _has_attempts_to_tell(report: Report) -> bool:
    """A single run that had the page's own claims has nothing to add to the page."""
    if len(report.attempts) != 1 or report.attempts[0].claims is None:
        return True
    return [past.claim for past in report.attempts[0].claims] != report.spec.claims


def _navigation(report: Report, titles: Mapping[str, str]) -> list[md.Md]:
    """Of many reports, those nearest to it in the list."""
    names, own = list(titles), report.file.report
    start = max(0, min(names.index(own) - MOST_NEIGHBOURS // 2, len(names) - MOST_NEIGHBOURS)) if names else 0
    return [
        md.strong(titles[name]) if name == own else md.link(titles[name], f"../{quote(name)}/index.md")
        for name in names[start : start + MOST_NEIGHBOURS]
    ]


def _results(folder: ReportFolder) -> dict[str, Any]:
    return {"groups": results.result_groups(folder), "glossary": _glossary(folder)}


def _glossary(folder: ReportFolder) -> list[tuple[str, str]]:
    shown = {name for cell in folder.report.cells for name in folder.report.shown_metrics(cell)}
    metrics = [metric for name, metric in METRICS.items() if name in shown]
    families = {metric.family for metric in metrics if metric.kind == "latency"}
    return [
        *((metric.title, metric.definition) for metric in metrics if metric.kind != "latency"),
        *((family_title(family), definition) for family, definition in LATENCIES.items() if family in families),
    ]


def _reproduce(folder: ReportFolder) -> dict[str, Any]:
    spec = folder.report.spec
    assumed = [key for variant in spec.variants.values() for key in variant.engine.assumed]
    assumed += [key for workload in spec.workloads.values() for key in workload.assumed]
    return {
        # Inside a code fence nothing is escaped, and a file's name has no line break to end one with.
        "name": md.Md(shlex.quote(" ".join(folder.report.file.report.split()))),
        "runnable": any(spec.variants[name].engine.driver for name in spec.measured_variants) and bool(spec.workloads),
        "assumed": md.join(", ", map(md.code, dict.fromkeys(assumed))),
    }


_MODELS: dict[str, Callable[[ReportFolder], dict[str, Any]]] = {
    "about": lambda folder: {"about": Embeds(folder).about().markdown},
    "setup": lambda folder: {"setup": setup.setup_section(folder)},
    "results": _results,
    "figures": lambda folder: dict(zip(("table", "count"), figures.figures_section(folder), strict=True)),
    "checks": lambda folder: {"quality": figures.checks_section(folder)},
    "history": lambda folder: {
        "histories": history.history_section(folder),
        "download": history.history_download(folder),
    },
    "reproduce": _reproduce,
}
