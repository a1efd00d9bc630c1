"""Figures that belong to no table of cells, and quality checks."""

from dataclasses import dataclass

from benchproof.analysis import wording
from benchproof.analysis.findings import CheckResult, FigureResult
from benchproof.metrics import METRICS
from benchproof.report import markdown as md
from benchproof.report.context import Context
from benchproof.report.markdown import Column, Md

MOST_CASES = 30
_EVIDENCE = {"requests": "from records", "summary": "as reported", "stated": md.strong("stated, not measured")}


@dataclass(frozen=True)
class Quality:
    checks: Md
    failed_cases: Md
    failed_count: int
    fidelity: Md
    notes: list[str]


def figures_section(context: Context) -> Md:
    return _figures(context, [found for found in context.study.figures if not _is_quality(found)])


def checks_section(context: Context) -> Quality:
    results = context.study.checks
    failed = [(result.check, case) for result in results for case in result.check.cases if not case.passed]
    return Quality(
        checks=md.table(
            Column("Check", [result.check.name for result in results]),
            Column("Variant", [" / ".join(filter(None, (r.check.group, r.check.variant))) for r in results]),
            Column("Passed", [_passed(result) for result in results], numeric=True),
            Column("95% interval", [r.interval and "{:.0%} to {:.0%}".format(*r.interval) for r in results], True),
            Column("Not supported, because", [result.check.unsupported or "" for result in results]),
            Column("Evidence", [context.links.raw(r.run, r.file, _EVIDENCE[r.check.evidence]) for r in results]),
        ),
        failed_cases=md.table(
            Column("Variant", [check.variant for check, _ in failed[:MOST_CASES]]),
            Column("Case", [f"{check.name}: {case.name}" for check, case in failed[:MOST_CASES]]),
            Column("Why it failed", [case.reason[:200] for _, case in failed[:MOST_CASES]]),
        ),
        failed_count=len(failed),
        fidelity=_figures(context, [found for found in context.study.figures if _is_quality(found)]),
        notes=list(dict.fromkeys(f"{r.check.name}: {r.check.note}" for r in results if r.check.note)),
    )


def _is_quality(found: FigureResult) -> bool:
    return found.figure.metric in METRICS and METRICS[found.figure.metric].kind == "quality"


def _passed(result: CheckResult) -> str:
    return f"{result.check.passed}/{result.check.total}" if result.interval else "not supported"


def _figures(context: Context, figures: list[FigureResult]) -> Md:
    """A note that several figures share is given once, under the table."""
    titles = list(dict.fromkeys(found.title for found in figures))
    figures = sorted(figures, key=lambda found: titles.index(found.title))
    own_notes = [" ".join(filter(None, (found.figure.definition, found.figure.note))) for found in figures]
    notes = list(dict.fromkeys(filter(None, own_notes)))
    letters = [_letter(notes.index(note)) if note else "" for note in own_notes]
    table = md.table(
        Column(
            "Figure",
            [md.join("", (f.title, Md(f"<sup>{x}</sup>" if x else ""))) for f, x in zip(figures, letters, strict=True)],
        ),
        Column("Of", [found.subject for found in figures]),
        Column("Value", [_value(found) for found in figures], numeric=True),
        Column("Unit", [found.unit for found in figures]),
        Column("Samples", [wording.number(found.figure.samples) for found in figures], numeric=True),
        Column("Evidence", [context.links.raw(f.run, f.file, _EVIDENCE[f.figure.evidence]) for f in figures]),
    )
    footnotes = (md.small(md.join(" ", (Md(f"<sup>{_letter(index)}</sup>"), note))) for index, note in enumerate(notes))
    return md.join("\n\n", (table, md.join("<br>", footnotes)))


def _value(found: FigureResult) -> str:
    figure = found.figure
    return "not measured" if figure.value is None else wording.number(figure.value, figure.metric, figure.resolution)


def _letter(index: int) -> str:
    return chr(ord("a") + index % 26) * (index // 26 + 1)
