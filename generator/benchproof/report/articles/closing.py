"""The end of an article, which its author doesn't write: how each claim was tested, the limitations, and the hashes."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchproof.analysis.claims.hindsight import CHOSEN_AFTERWARDS
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.rules import Limitation
from benchproof.record.types import Cell
from benchproof.report import markdown as md
from benchproof.report.articles.body import Body
from benchproof.report.authored.cited import Amount, Exhibit, Statement
from benchproof.report.authored.filling import standing
from benchproof.report.authored.markup import Piece
from benchproof.report.markdown import Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import credit_lines
from benchproof.report.pages.sections.limitations import MOST_LISTED, limitations_section
from benchproof.report.pages.sections.sources import sources_section
from benchproof.report.words import claims
from benchproof.report.words.report import Report


@dataclass(frozen=True)
class ClaimView:
    sentence: str
    certainty: str
    standing: str
    tested: str
    found: str
    doubts: Md
    is_declared: bool  # the report's spec makes the same claim


@dataclass(frozen=True)
class Weakness:
    link: Md
    severity: str
    text: str
    reply: str | None


@dataclass(frozen=True)
class CitedReport:
    link: Md
    runs_link: Md
    credits: list[str]
    touching: list[Weakness]  # the limitations that touch what is cited
    others: Md
    stated: list[str]  # by the report's author
    sources: Md
    outside: Md
    outside_count: int


def claim_views(body: Body) -> list[ClaimView]:
    return [_claim(body, *claim) for claim in body.claims]


def cited_reports(body: Body) -> list[CitedReport]:
    return [_report(body, folder.emptied()) for folder in body.folders.values()]


def _claim(body: Body, statement: Statement, sentence: Piece) -> ClaimView:
    result, analysis = statement.result, statement.analysis
    assert result and analysis
    doubts = []
    for issue in (doubt.issue for doubt in result.support.doubts):
        if issue.scope == "author":
            doubts.append(md.link("A limitation that the report's author states", "index.md#author-limitations"))
        elif issue is CHOSEN_AFTERWARDS:
            doubts.append(md.text(issue.title))
        else:
            doubts.append(md.link(issue.title, f"index.md#{issue.code}"))
    return ClaimView(
        sentence=sentence.plain,
        certainty=result.support.certainty,
        standing=standing(statement),
        tested=claims.statement(analysis.spec, result.claim),
        found=claims.evidence(analysis, result),
        doubts=body.from_here(analysis, md.join("; ", dict.fromkeys(doubts))),
        is_declared=result in analysis.claims,
    )


def _report(body: Body, folder: ReportFolder) -> CitedReport:
    report, cited = folder.report, set(_cited_cells(body, folder.report))
    entries = {entry.rule: entry for entry in limitations_section(folder).entries}
    touching, others = [], []
    for limitation in report.limitations:
        rule, entry = limitation.rule, entries.get(limitation.rule)
        link = body.from_here(report, md.link(rule.title, f"index.md#{rule.code}"))
        found = [n for n, issue in enumerate(limitation.issues) if not issue.cells or not cited.isdisjoint(issue.cells)]
        if entry and found and limitation.severity != "note":
            shown = limitation.issues[found[0]]
            text = entry.texts[found[0]] if found[0] < MOST_LISTED else shown.text
            reach = _reach(limitation, shown, cited)
            touching.append(Weakness(link, limitation.severity, f"{text} {reach}".strip(), entry.reply))
        else:
            others.append(link)
    sources = sources_section(folder, {})
    return CitedReport(
        link=body.from_here(report, md.link(report.spec.title, "index.md")),
        runs_link=body.from_here(report, md.link("its runs", "runs.md")),
        credits=credit_lines(report),
        touching=touching,
        others=md.join("; ", others),
        stated=report.prose.limitations,
        sources=body.from_here(report, sources.table),
        outside=body.from_here(report, sources.outside),
        outside_count=sources.outside_count,
    )


def _reach(limitation: Limitation, shown: Issue, cited: set[Cell]) -> str:
    """What the one issue that is shown leaves unsaid. An issue with no cells may sum up those that have them."""
    touched = cited.intersection(limitation.cells)
    if limitation.cells and not shown.cells:
        return f"It touches {len(touched) or 'none'} of the results that are cited here."
    if touched - set(shown.cells):
        return f"In all, it touches {len(touched)} of the results that are cited here."
    unsaid = sum(
        issue is not shown and (not issue.cells or not cited.isdisjoint(issue.cells)) for issue in limitation.issues
    )
    return f"The report has {unsaid} more of this kind." if unsaid else ""


def _cited_cells(body: Body, report: Report) -> Iterator[Cell]:
    """With the baseline's, wherever a change is given or drawn."""
    compared: list[Cell] = []
    for cited in body.cited:
        if isinstance(cited, Amount):
            for origin in (origin for origin in cited.origins if origin.analysis is report):
                yield from (side.cell for side in (origin.record, origin.against) if isinstance(side, CellResult))
        elif cited.analysis is report and isinstance(cited, Exhibit):
            compared += [cell.cell for cell in cited.cells]
        elif cited.analysis is report and isinstance(cited, Statement) and cited.result:
            cells = [case.cell for case in cited.result.judgements if case.cell]
            yield from cells
            compared += cells if cited.result.claim.relative else []
    yield from compared
    yield from (cell.of(report.spec.baseline) for cell in compared if report.spec.baseline)
