"""Markdown that is read outside the site: an exported report, and the gate's summary for a pull request."""

import re

from benchproof.analysis import wording
from benchproof.analysis.conclusions.gate import Gate
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.report import Report
from benchproof.report import markdown as md
from benchproof.report.export.tables import export_data
from benchproof.report.load import Loaded
from benchproof.report.markdown import Column
from benchproof.report.pages.sections.overview import overview
from benchproof.report.pages.tables import Tables
from benchproof.report.pages.templating import Templates

_RESULTS = {
    "holds": "holds",
    "fails": md.strong("fails"),
    "missing": md.strong("not measured"),
    "withheld": md.strong("withheld"),
    "doubtful": md.strong("seems to fail"),
    "stated": "only stated",
    "noisy": "too noisy",
}


def report_markdown(loaded: Loaded) -> str:
    study, data = loaded.report.study, export_data(loaded)
    tables = Tables(study, [], None)
    workloads = [
        (
            " / ".join(filter(None, sweep)),
            tables.main(cells, study.main_metrics[sweep]),
            tables.changes(cells, study.main_metrics[sweep]),
        )
        for sweep, cells in study.sweeps.items()
    ]
    figures: list[dict[str, object]] = [
        {"figure": found.title, "of": found.subject, "unit": found.unit, "evidence": found.figure.evidence}
        | {"value": wording.number(found.figure.value, found.figure.metric, found.figure.resolution)}
        for found in study.figures
    ]
    return Templates().render(
        "export",
        top=overview(loaded.report),
        baseline=study.spec.baseline,
        about=loaded.prose.about,
        workloads=workloads,
        figures=_plain(figures, "figure", "of", "value", "unit", "evidence"),
        checks=_plain(data["checks"], "name", "variant", "passed", "total", "unsupported"),
        limitations=data["limitations"],
        sources=_plain(data["sources"], "kind", "name", "sha256"),
    )


def gate_markdown(report: Report, run: Run, gate: Gate) -> str:
    rows = [(result, judgement) for result in report.claims for judgement in result.judgements]
    table = md.table(
        Column("Result", [_RESULTS[judgement.cause or judgement.status] for _, judgement in rows]),
        Column("Claim", [result.text for result, _ in rows]),
        Column("Where", [judgement.subject for _, judgement in rows]),
        Column("Evidence", [judgement.evidence for _, judgement in rows]),
    )
    serious = [found for found in report.limitations if found.rule.severity != "note"]
    text = Templates().render("gate", top=overview(report), run=run, gate=gate, table=table, limitations=serious)
    # It is read in logs too. On GitHub, quotes and braces have no meaning.
    return re.sub("&#(34|123|125);", lambda match: chr(int(match[1])), text)


def _plain(rows: list[dict[str, object]], *keys: str) -> md.Md:
    return md.table(*(Column(key.capitalize(), [row[key] for row in rows]) for key in keys))
