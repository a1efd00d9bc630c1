"""The table of findings: a row for each conclusion, with its figures, its certainty and what could change it."""

from collections.abc import Sequence

from benchproof.analysis.assessment import Certainty, Doubt
from benchproof.analysis.conclusions.conclusion import Cited, Kind
from benchproof.metrics import METRICS
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.words import phrases, verdicts
from benchproof.report.words.report import Finding, Report
from benchproof.text import wording

MOST_RECORDS = 4


def findings_table(folder: ReportFolder) -> Md:
    """What the data say comes before the author's claims."""
    report = folder.report
    findings = [*report.answer, *(finding for finding in report.findings if finding.conclusion.kind == "claim")]
    supports = [finding.conclusion.support for finding in findings]
    authors = md.link("The author states some limitations.", "index.md#author-limitations")
    clean = md.join(" ", ("No rule found a weakness.", authors if report.prose.limitations else ""))
    return md.table(
        Column("Finding", [*map(_finding, findings)]),
        Column("Evidence", [_evidence(folder, finding) for finding in findings]),
        Column("Certainty", [_badge(support.certainty) for support in supports]),
        Column("What could change it", [doubts_text(report, support.doubts) or clean for support in supports]),
    )


def doubts_text(report: Report, doubts: Sequence[Doubt]) -> Md:
    """Each leads to its entry."""

    def linked(doubt: Doubt) -> Md:
        if doubt.issue.scope == "author":
            return md.join(" ", (md.link("The author:", "index.md#author-limitations"), report.text_of(doubt.issue)))
        effect = verdicts.effect(doubt, report.spec.variant_title)
        link = md.link(doubt.issue.title, f"index.md#{doubt.issue.code}")
        return md.join("", (md.join(" ", (link, effect and f"({effect})")), "."))

    return md.join(" ", map(linked, doubts))


def _badge(certainty: Certainty) -> Md:
    return Md(f'<span class="bp-badge bp-{certainty}">{wording.capitalised(certainty.replace("-", " "))}</span>')


def _finding(finding: Finding) -> Md:
    stop = ":" if finding.conclusion.kind == "claim" else "."
    return md.join(" ", (md.strong(f"{finding.subject}{stop}"), finding.text))


def _evidence(folder: ReportFolder, finding: Finding) -> Md:
    cited = [figure for figure in finding.conclusion.cited if figure.metric in figure.cell.values]
    if len({figure.metric for figure in cited}) == 1 and not cited[0].against:  # a range, whose ends are wanted
        cited.sort(key=lambda figure: figure.cell.values[figure.metric].value)
    ends = cited if len(cited) <= 2 else [cited[0], cited[-1]]
    figures = [_cited(folder, end, len({end.metric for end in ends}) > 1, finding.conclusion.kind) for end in ends]
    records = [folder.links.raw(record.run, record.file, record.text) for record in finding.records[:MOST_RECORDS]]
    return md.join("<br>", (*figures, *records)) or md.link("The analysis in JSON", "data/report.json")


def _cited(folder: ReportFolder, cited: Cited, with_metric: bool, kind: Kind) -> Md:
    """Each figure leads to its own rounds."""
    report, metric = folder.report, cited.metric
    sides = [side for side in (cited.cell, cited.against) if side and metric in side.values]
    first, *others = (side.values[metric].value for side in sides)
    texts = [phrases.quantity(first, metric), *(phrases.bare(value, metric) for value in others)]
    links = (
        md.link(text, folder.links.rounds(side.cell), phrases.label(report, side.cell))
        for text, side in zip(texts, sides, strict=True)
    )
    notes = []
    if kind == "ranking":
        notes.append(" against ".join(phrases.variant(report, side) for side in sides))
    if with_metric or METRICS[metric].kind != "speed":
        notes.append(METRICS[metric].title)
    elif METRICS[metric].over_all_gpus:
        notes.append("per GPU")
    notes.append(phrases.place(report, cited.cell.cell))
    return md.join(" ", (md.join(" against ", links), md.small(", ".join(notes))))
