"""A report as one Markdown file, which is read outside the site."""

from benchproof.analysis.conclusions.quality import telling_check_changes
from benchproof.report import markdown as md
from benchproof.report.export.tables import export_data
from benchproof.report.markdown import Column
from benchproof.report.pages.sections.attempts import attempts_table
from benchproof.report.pages.sections.figures import paired_table
from benchproof.report.pages.sections.overview import overview
from benchproof.report.pages.tables import Tables
from benchproof.report.pages.templating import Templates
from benchproof.report.retractions import retractions_in_words
from benchproof.report.words import recommendation
from benchproof.report.words.report import Report
from benchproof.text import wording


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
        retractions=retractions_in_words(report),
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


def _plain(rows: list[dict[str, object]], *keys: str) -> md.Md:
    return md.table(*(Column(key.capitalize(), [row[key] for row in rows]) for key in keys))
