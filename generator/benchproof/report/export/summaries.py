"""Markdown that is read outside the site: an exported report, and the gate's summary for a pull request."""

import re

from benchproof.analysis.claims.gate import Gate, can_be_extended
from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.quality import telling_check_changes
from benchproof.report import markdown as md
from benchproof.report.export.tables import export_data
from benchproof.report.markdown import Column
from benchproof.report.pages.sections.attempts import attempts_table
from benchproof.report.pages.sections.figures import paired_table
from benchproof.report.pages.sections.overview import overview
from benchproof.report.pages.tables import Tables
from benchproof.report.pages.templating import Templates
from benchproof.report.words import claims, recommendation
from benchproof.report.words.report import Finding, Report
from benchproof.text import wording

_RESULTS = {
    "holds": "holds",
    "fails": md.strong("fails"),
    "missing": md.strong("not measured"),
    "withheld": md.strong("withheld"),
    "doubtful": md.strong("seems to fail"),
    "stated": "only stated",
    "noisy": "too noisy",
    "first": "first run",
}


def report_markdown(report: Report) -> str:
    data = export_data(report)
    tables = Tables(report, None)
    workloads = [
        (
            " / ".join(filter(None, sweep)),
            tables.main(cells, report.main_metrics[sweep]),
            tables.changes(cells, report.main_metrics[sweep]),
        )
        for sweep, cells in report.sweeps.items()
    ]
    figures: list[dict[str, object]] = [
        {"figure": found.title, "of": found.subject, "unit": found.unit, "evidence": found.figure.evidence}
        | {"value": wording.number(found.figure.value, found.figure.metric, found.figure.resolution)}
        for found in report.figures
    ]
    return Templates().render(
        "export",
        top=overview(report),
        baseline=report.spec.baseline,
        about=report.prose.about,
        commands=[*map(md.code, recommendation.commands(report.recommendation))],
        workloads=workloads,
        figures=_plain(figures, "figure", "of", "value", "unit", "evidence"),
        checks=_plain(data["checks"], "name", "variant", "passed", "total", "unsupported"),
        paired=paired_table(report, telling_check_changes(report.check_changes)),
        limitations=data["limitations"],
        attempts=attempts_table(report, None),
        sources=_plain(data["sources"], "kind", "name", "sha256"),
    )


def gate_markdown(report: Report, gate: Gate) -> str:
    rows = [(result, judgement) for result in report.claims for judgement in result.judgements]
    table = md.table(
        Column("Result", [_RESULTS[judgement.cause or judgement.status] for _, judgement in rows]),
        Column("Claim", [claims.statement(report.spec, result.claim) for result, _ in rows]),
        Column("Where", [claims.subject(result.claim, judgement) for result, judgement in rows]),
        Column("Evidence", [claims.case_evidence(result.claim, judgement) for result, judgement in rows]),
        Column("Certainty", [judgement.support.certainty for _, judgement in rows]),
    )
    serious = [found for found in report.limitations if found.severity != "note"]
    text = Templates().render(
        "gate",
        top=overview(report),
        run=report.selection.judged,
        gate=claims.gate_outcome(gate, can_be_extended(report.selection)),
        table=table,
        causes=_causes(report),
        limitations=serious,
        attempts=attempts_table(report, None),
    )
    # It is read in logs too. On GitHub, quotes and braces have no meaning.
    return re.sub("&#(34|123|125);", lambda match: chr(int(match[1])), text)


def _causes(report: Report) -> list[Finding]:
    """Of the variants that a claim is about."""
    claimed = {case.cell.variant for result in report.claims for case in result.judgements if case.cell}
    return [
        f for f in report.findings if isinstance(f.conclusion, Cause) and f.conclusion.change.cell.variant in claimed
    ]


def _plain(rows: list[dict[str, object]], *keys: str) -> md.Md:
    return md.table(*(Column(key.capitalize(), [row[key] for row in rows]) for key in keys))
