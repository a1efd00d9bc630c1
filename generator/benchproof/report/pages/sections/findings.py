"""The tables of findings and of claims: a row for each, with its figures, its certainty and what could change it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from benchproof.analysis.assessment import Certainty, Doubt
from benchproof.analysis.conclusions.conclusion import Cited, Kind
from benchproof.metrics import METRICS
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.words import phrases, verdicts
from benchproof.report.words.report import Finding, Report
from benchproof.report.words.sentences import Grid, joined
from benchproof.text import wording

MOST_RECORDS = 4
MOST_WORDS = 50  # of a finding, before its fold


@dataclass(frozen=True)
class Findings:
    main: Md
    others: Md
    others_title: str
    claims: Md


def findings_section(folder: ReportFolder) -> Findings:
    report, others = folder.report, folder.report.other_findings
    return Findings(
        main=_table(folder, "Finding", report.main_findings),
        others=_table(folder, "Finding", others),
        others_title=wording.count(len(others), "further finding"),
        claims=_table(folder, "Claim", report.claim_findings),
    )


def openings_reasons(report: Report) -> Md:
    """Why the opening is as certain as it is."""
    if (headline := report.headline) is None:
        return Md("")
    is_sound = headline.is_graded and headline.support.certainty == "high" and headline.conclusion.cited
    doubts = doubts_text(report, headline.support.doubts)
    basis = "Repeated, interleaved rounds support it." if is_sound else None
    label = "What could change it:" if headline.is_graded else "Main limitations:"
    return md.join(" ", (basis, doubts and label, doubts))


def _table(folder: ReportFolder, heading: str, findings: Sequence[Finding]) -> Md:
    report = folder.report
    authors = md.link("See the author's own caveats.", "index.md#author-limitations")
    clean = authors if report.prose.limitations else md.text("No limitation was found.")
    doubts = [doubts_text(report, finding.conclusion.support.doubts) or clean for finding in findings]
    return md.table(
        Column(heading, [*map(_finding, findings)]),
        Column("Evidence", [_evidence(folder, finding) for finding in findings]),
        Column("Certainty", [finding.grade and _badge(finding.grade.certainty) for finding in findings]),
        Column(
            "What could change it", [own if own != above else "As above." for above, own in pairwise(["", *doubts])]
        ),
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
    brief = finding.within(MOST_WORDS)
    rest = joined(*finding.sentences[len(brief.sentences) :])
    fold = Md(f'<details class="bp-more"><summary>More</summary>{md.text(rest)}</details>') if rest else None
    return md.join(" ", (md.strong(finding.lead), brief.text, finding.table and _grid(finding.table), fold))


def _grid(grid: Grid) -> Md:
    """In HTML and on one line, since it stands in a cell of a Markdown table."""

    def row(label: str, texts: Sequence[str], tag: str) -> str:
        cells = "".join(f"<{tag}>{md.text(text)}</{tag}>" for text in texts)
        return f"<tr><th>{md.text(label or grid.corner)}</th>{cells}</tr>"

    is_labelled = any(label for label, _ in grid.rows)
    rows = [row(grid.corner if is_labelled else "At", grid.columns, "th"), *(row(*own, "td") for own in grid.rows)]
    return Md(f'<table class="bp-grid">{"".join(rows)}</table>')


def _evidence(folder: ReportFolder, finding: Finding) -> Md:
    cited = [figure for figure in finding.conclusion.cited if figure.metric in figure.cell.values]
    if len({figure.metric for figure in cited}) == 1 and not cited[0].against:  # a range, whose ends are wanted
        cited.sort(key=lambda figure: figure.cell.values[figure.metric].value)
    elif len({figure.metric for figure in cited}) == 1 and len(cited) > 2 and all(map(_ratio, cited)):
        extremes = (min(cited, key=_ratio), max(cited, key=_ratio))  # which are what the sentence tells
        cited = [figure for figure in cited if figure in extremes]
    ends = cited if len(cited) <= 2 else [cited[0], cited[-1]]
    figures = [_cited(folder, end, len({end.metric for end in ends}) > 1, finding.conclusion.kind) for end in ends]
    records = [folder.links.evidence(record.run, record.file, record.text) for record in finding.records[:MOST_RECORDS]]
    return md.join("<br>", (*figures, *records)) or md.link("The analysis in JSON", "data/report.json")


def _ratio(cited: Cited) -> float:
    """0 if there is none."""
    theirs = cited.against.get(cited.metric) if cited.against else None
    return cited.cell.values[cited.metric].value / theirs if theirs else 0


def _cited(folder: ReportFolder, cited: Cited, with_metric: bool, kind: Kind) -> Md:
    """Each figure leads to its own rounds."""
    report, metric = folder.report, cited.metric
    sides = [side for side in (cited.cell, cited.against) if side and metric in side.values]
    texts, unit = phrases.in_one_unit([side.values[metric].value for side in sides], metric)
    texts[-1] = f"{texts[-1]} {unit}".strip()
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
