"""The Limitations section: first what touches a conclusion, then a checklist of every rule."""

from dataclasses import dataclass

from benchproof.analysis.assessment import Doubt
from benchproof.analysis.issues import Issue
from benchproof.analysis.rules import Limitation, largest_size, unfired
from benchproof.analysis.rules.rule import Rule
from benchproof.report import markdown as md
from benchproof.report.markdown import Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.words import phrases
from benchproof.report.words.report import Report
from benchproof.text import wording

BRIEF_WORDS = 150
MOST_LISTED = 200


@dataclass(frozen=True)
class Brief:
    rule: Rule
    text: str  # empty once the words have run out
    size: str


@dataclass(frozen=True)
class LimitationView:
    severity: str
    rule: Rule
    texts: list[str]
    tables: Md
    cells: Md
    reply: str | None
    size: str


@dataclass(frozen=True)
class LimitationsSection:
    briefs: list[Brief]
    entries: list[LimitationView]
    footnotes: list[LimitationView]
    passed: list[Rule]
    unchecked: dict[str, list[Rule]]  # by the reason
    unchecked_count: int


def limitations_section(folder: ReportFolder) -> LimitationsSection:
    report = folder.report
    silent = unfired(report, report.limitations) if report.cells else {}
    unchecked: dict[str, list[Rule]] = {}
    for rule, lack in silent.items():
        if lack:
            unchecked.setdefault(lack, []).append(rule)
    return LimitationsSection(
        briefs=_briefs(report),
        entries=[_entry(folder, found) for found in report.limitations if not found.rule.is_footnote],
        footnotes=[_entry(folder, found) for found in report.limitations if found.rule.is_footnote],
        passed=[rule for rule, lack in silent.items() if not lack],
        unchecked=unchecked,
        unchecked_count=sum(map(len, unchecked.values())),
    )


def _briefs(report: Report) -> list[Brief]:
    """Those that a conclusion names, and the grave ones. Any that could overturn a conclusion come first."""
    doubts: dict[str, list[Doubt]] = {}
    opening = [report.headline.support] if report.headline else []
    for support in (*opening, *(conclusion.support for conclusion in report.conclusions)):
        for doubt in support.doubts:
            doubts.setdefault(doubt.issue.code, []).append(doubt)

    def weight(limitation: Limitation) -> tuple[bool, bool]:
        named = doubts.get(limitation.rule.code, [])
        return not any(doubt.could_overturn for doubt in named), not named

    chosen = (each for each in report.limitations if each.rule.code in doubts or each.severity == "grave")
    sizes = {
        each.rule: (each, _effect(report, each, doubts.get(each.rule.code, []))) for each in sorted(chosen, key=weight)
    }
    room = BRIEF_WORDS - sum(len(f"{rule.title} {size}".split()) for rule, (_, size) in sizes.items())
    briefs: list[Brief] = []
    for rule, (limitation, size) in sizes.items():
        first, *others = limitation.issues
        text = _titled(report, first) + (f" ({len(others)} more.)" if others else "")
        if briefs and len(text.split()) > room:
            text = ""
        room -= len(text.split())
        briefs.append(Brief(rule, text, size))
    return briefs


def _effect(report: Report, limitation: Limitation, doubts: list[Doubt]) -> str:
    overturns = any(doubt.could_overturn for doubt in doubts)
    if sizes := [doubt.size_pct for doubt in doubts if doubt.size_pct is not None]:
        text = f"Could move a finding by {wording.rounded(max(sizes), 2)}%"
        return f"{text}, and overturn it." if overturns else f"{text}."
    if size := largest_size(report, limitation.issues):
        return f"Could move a figure by {wording.rounded(size.pct, 2)}%."
    return "Size unknown; could overturn a finding." if overturns else "Size unknown."


def _entry(folder: ReportFolder, limitation: Limitation) -> LimitationView:
    report, links = folder.report, folder.links
    issues, cells = limitation.issues, [cell for cell in limitation.cells if cell in report.selection.cells]
    more = [f"The analysis in JSON has {len(issues) - MOST_LISTED} more."] if len(issues) > MOST_LISTED else []
    rest = [f"and {len(cells) - MOST_LISTED} more, in the analysis in JSON"] if len(cells) > MOST_LISTED else []
    sweeps = dict.fromkeys((cell.group, cell.workload) for cell in limitation.cells)
    return LimitationView(
        severity=limitation.severity,
        rule=limitation.rule,
        texts=[*(_titled(report, issue) for issue in issues[:MOST_LISTED]), *more],
        tables=md.long_list(
            "; ", (links.results(sweep, report.spec.sweep_title(*sweep)) for sweep in sweeps if sweep in report.sweeps)
        ),
        cells=md.long_list(
            "; ", (*(links.cell(cell, phrases.label(report, cell)) for cell in cells[:MOST_LISTED]), *rest)
        ),
        reply=report.prose.replies.get(limitation.rule.code),
        size=_size(report, limitation),
    )


def _titled(report: Report, issue: Issue) -> str:
    """Its text, with its cells named as the page names them."""
    text = issue.text
    for cell in sorted(issue.cells[:4], key=lambda cell: -len(str(cell))):
        if (cell.group, cell.workload) in report.sweeps:
            text = text.replace(str(cell), phrases.label(report, cell))
    return text


def _size(report: Report, limitation: Limitation) -> str:
    if size := largest_size(report, limitation.issues):
        figure = f"{wording.title(size.metric)} of {phrases.label(report, size.cell)}"
        return f"Up to {wording.rounded(size.pct, 2)}%, in {figure}."
    if any(issue.bias or issue.invalidates for issue in limitation.issues):
        return "Without bound, so a verdict that it could turn is withheld."
    return {
        "confounds": "Unknown. It could explain a whole result.",
        "weakens": "Unknown.",
        "describes": "Not at all. It tells how to read the figures.",
    }[limitation.rule.bearing]
