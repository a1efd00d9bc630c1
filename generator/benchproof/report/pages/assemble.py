"""Makes all the files of one report."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchproof.metrics import METRICS
from benchproof.metrics.speed import LATENCIES
from benchproof.report import markdown as md
from benchproof.report.export.tables import export_json
from benchproof.report.load import Loaded
from benchproof.report.pages.folder import Context
from benchproof.report.pages.sections import findings, history, limitations, overview, results, setup, sources, trace
from benchproof.report.pages.templating import SECTIONS, Templates
from benchproof.report.site.stamp import Edition

Files = dict[str, bytes | Path]  # a Path is a file to copy


def report_files(loaded: Loaded, runs_folder: Path, templates: Templates, edition: Edition | None) -> Files:
    context = Context(loaded, runs_folder, edition)
    top = overview.overview(loaded.report)
    shared = {"top": top, "edition": edition, "baseline": context.spec.baseline}
    chosen = SECTIONS if context.spec.page.sections is None else dict.fromkeys(context.spec.page.sections)
    models = {name: _MODELS[name](context) for name in chosen if top.has_results or name in ("about", "reproduce")}
    sections = {name: templates.render(name, **shared, **model) for name, model in models.items()}
    closing = sections.pop("reproduce", "")
    pages = {
        "index.md": templates.render(
            "report",
            **shared,
            sections=list(sections.values()),
            entries=limitations.limitation_entries(context),
            own_limitations=context.prose.limitations,
            sources=sources.sources_section(context, templates.overrides),
            download=context.attach("data/report.json", export_json(loaded)),
            closing=closing,
        ),
        "runs.md": templates.render("runs", **shared, runs=trace.run_traces(context)),
    }
    for place, cells in trace.rounds_pages(context).items():
        pages[place] = templates.render("rounds", **shared, cells=cells)
    for group in models["results"]["groups"] if context.links.split and "results" in models else ():
        pages |= {view.page: templates.render("workload", **shared, group=group, view=view) for view in group.workloads}
    return {**{place: text.encode() for place, text in pages.items()}, **context.files, **context.links.copies}


def _results(context: Context) -> dict[str, Any]:
    return {"groups": results.result_groups(context), "split": context.links.split, "glossary": _glossary(context)}


def _glossary(context: Context) -> list[tuple[str, str]]:
    shown = {name for cell in context.study.cells for name in context.study.shown_metrics(cell)}
    metrics = [metric for name, metric in METRICS.items() if name in shown]
    families = {metric.name.partition("_")[0] for metric in metrics if metric.kind == "latency"}
    return [
        *((metric.title, metric.definition) for metric in metrics if metric.kind != "latency"),
        *((family.upper(), definition) for family, definition in LATENCIES.items() if family in families),
    ]


def _reproduce(context: Context) -> dict[str, Any]:
    spec = context.spec
    assumed = [key for variant in spec.variants.values() for key in variant.engine.assumed]
    assumed += [key for workload in spec.workloads.values() for key in workload.assumed]
    return {
        # Inside a code fence nothing is escaped, and a file's name has no line break to end one with.
        "name": md.Md(shlex.quote(" ".join(context.file.report.split()))),
        "runnable": bool(spec.variants and spec.workloads),
        "assumed": md.join(", ", map(md.code, dict.fromkeys(assumed))),
    }


_MODELS: dict[str, Callable[[Context], dict[str, Any]]] = {
    "about": lambda context: {"about": context.prose.about},
    "setup": lambda context: {"setup": setup.setup_section(context)},
    "results": _results,
    "figures": lambda context: {"table": findings.figures_section(context)},
    "checks": lambda context: {"quality": findings.checks_section(context)},
    "history": lambda context: {"histories": history.history_section(context)},
    "reproduce": _reproduce,
}
