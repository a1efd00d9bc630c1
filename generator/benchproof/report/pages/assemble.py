"""Makes all the files of one report."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.metrics.speed import LATENCIES
from benchproof.report import markdown as md
from benchproof.report.export.tables import export_json
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.sections import (
    attempts,
    findings,
    history,
    limitations,
    overview,
    results,
    setup,
    sources,
    trace,
)
from benchproof.report.pages.templating import SECTIONS, Templates
from benchproof.report.site.stamp import PublishedVersion

Files = dict[str, bytes | Path]  # a Path is a file to copy


def report_files(report: Report, runs_folder: Path, templates: Templates, published: PublishedVersion | None) -> Files:
    folder = ReportFolder(report, runs_folder, published)
    top = overview.overview(report)
    shared = {"top": top, "edition": published, "baseline": folder.report.spec.baseline}
    chosen = SECTIONS if folder.report.spec.page.sections is None else dict.fromkeys(folder.report.spec.page.sections)
    models = {name: _MODELS[name](folder) for name in chosen if top.has_results or name in ("about", "reproduce")}
    sections = {name: templates.render(name, **shared, **model) for name, model in models.items()}
    closing = sections.pop("reproduce", "")
    pages = {
        "index.md": templates.render(
            "report",
            **shared,
            sections=list(sections.values()),
            entries=limitations.limitation_entries(folder),
            own_limitations=folder.report.prose.limitations,
            attempts=attempts.attempts_table(report, folder.links),
            attempt_count=len(report.attempts),
            sources=sources.sources_section(folder, templates.overrides),
            download=folder.attach("data/report.json", export_json(report)),
            closing=closing,
        ),
        "runs.md": templates.render("runs", **shared, runs=trace.run_traces(folder)),
    }
    for place, cells in trace.rounds_pages(folder).items():
        pages[place] = templates.render("rounds", **shared, cells=cells)
    for group in models["results"]["groups"] if folder.links.split and "results" in models else ():
        pages |= {view.page: templates.render("workload", **shared, group=group, view=view) for view in group.workloads}
    return {**{place: text.encode() for place, text in pages.items()}, **folder.files, **folder.links.copies}


def _results(folder: ReportFolder) -> dict[str, Any]:
    return {"groups": results.result_groups(folder), "split": folder.links.split, "glossary": _glossary(folder)}


def _glossary(folder: ReportFolder) -> list[tuple[str, str]]:
    shown = {name for cell in folder.report.cells for name in folder.report.shown_metrics(cell)}
    metrics = [metric for name, metric in METRICS.items() if name in shown]
    families = {metric.name.partition("_")[0] for metric in metrics if metric.kind == "latency"}
    return [
        *((metric.title, metric.definition) for metric in metrics if metric.kind != "latency"),
        *((family.upper(), definition) for family, definition in LATENCIES.items() if family in families),
    ]


def _reproduce(folder: ReportFolder) -> dict[str, Any]:
    spec = folder.report.spec
    assumed = [key for variant in spec.variants.values() for key in variant.engine.assumed]
    assumed += [key for workload in spec.workloads.values() for key in workload.assumed]
    return {
        # Inside a code fence nothing is escaped, and a file's name has no line break to end one with.
        "name": md.Md(shlex.quote(" ".join(folder.report.file.report.split()))),
        "runnable": bool(spec.variants and spec.workloads),
        "assumed": md.join(", ", map(md.code, dict.fromkeys(assumed))),
    }


_MODELS: dict[str, Callable[[ReportFolder], dict[str, Any]]] = {
    "about": lambda folder: {"about": folder.report.prose.about},
    "setup": lambda folder: {"setup": setup.setup_section(folder)},
    "results": _results,
    "figures": lambda folder: {"table": findings.figures_section(folder)},
    "checks": lambda folder: {"quality": findings.checks_section(folder)},
    "history": lambda folder: {"histories": history.history_section(folder)},
    "reproduce": _reproduce,
}
