"""The Limitations section: first what touches a conclusion, then a checklist of every rule."""

from dataclasses import dataclass

from benchproof.analysis.conclusions import phrases
from benchproof.analysis.limitations import Limitation, unfired
from benchproof.analysis.limitations.rule import Instance, Rule
from benchproof.analysis.report import Report
from benchproof.analysis.weighing import Reason, largest_size
from benchproof.report import markdown as md
from benchproof.report.markdown import Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.markers import marker_name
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
    marker: str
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
    passed: list[Rule]
    unchecked: dict[str, list[Rule]]  # by the reason
    unchecked_count: int


def limitations_section(folder: ReportFolder) -> LimitationsSection:
    report = folder.report
    silent = unfired(report) if report.cells else {}
    unchecked: dict[str, list[Rule]] = {}
    for rule, lack in silent.items():
        if lack:
            unchecked.setdefault(lack, []).append(rule)
    return LimitationsSection(
        briefs=_briefs(report),
        entries=[_entry(folder, found) for found in report.limitations],
        passed=[rule for rule, lack in silent.items() if not lack],
        unchecked=unchecked,
        unchecked_count=sum(map(len, unchecked.values())),
    )


def _briefs(report: Report) -> list[Brief]:
    """Those that a conclusion names, and the grave ones. Any that could overturn a conclusion come first."""
    reasons: dict[str, list[Reason]] = {}
    opening = [report.headline.conclusion] if report.headline else []
    for reason in (reason for found in (*opening, *report.conclusions) for reason in found.reasons):
        reasons.setdefault(reason.code, []).append(reason)
    chosen = [found for found in report.limitations if found.rule.code in reasons or found.rule.severity == "grave"]
    chosen.sort(
        key=lambda found: (
            not any(one.could_overturn for one in reasons.get(found.rule.code, ())),
            found.rule.code not in reasons,
        )
    )
    sizes = [_effect(report, found, reasons.get(found.rule.code, [])) for found in chosen]
    room = BRIEF_WORDS - sum(
        len(f"{found.rule.title} {size}".split()) for found, size in zip(chosen, sizes, strict=True)
    )
    briefs: list[Brief] = []
    for found, size in zip(chosen, sizes, strict=True):
        text = _titled(report, found.instances[0]) + f" ({len(found.instances) - 1} more.)" * (len(found.instances) > 1)
        fits = len(text.split()) <= room or not briefs
        room -= len(text.split()) * fits
        briefs.append(Brief(found.rule, text * fits, size))
    return briefs


def _effect(report: Report, limitation: Limitation, reasons: list[Reason]) -> str:
    overturns = any(reason.could_overturn for reason in reasons)
    if sizes := [reason.size_pct for reason in reasons if reason.size_pct is not None]:
        return f"Could move a finding by {wording.rounded(max(sizes), 2)}%{', and overturn it' * overturns}."
    if size := largest_size(report, limitation):
        return f"Could move a figure by {wording.rounded(size.pct, 2)}%."
    return "Size unknown; could overturn a finding." if overturns else "Size unknown."


def _entry(folder: ReportFolder, limitation: Limitation) -> LimitationView:
    report, links = folder.report, folder.links
    instances, cells = limitation.instances, [cell for cell in limitation.cells if cell in report.selection.cells]
    more = [f"The analysis in JSON has {len(instances) - MOST_LISTED} more."] * (len(instances) > MOST_LISTED)
    rest = [f"and {len(cells) - MOST_LISTED} more, in the analysis in JSON"] * (len(cells) > MOST_LISTED)
    sweeps = dict.fromkeys((cell.group, cell.workload) for cell in limitation.cells)
    return LimitationView(
        marker=marker_name(limitation.rule),
        rule=limitation.rule,
        texts=[*(_titled(report, instance) for instance in instances[:MOST_LISTED]), *more],
        tables=md.long_list(
            "; ", (links.results(one, report.spec.sweep_title(*one)) for one in sweeps if one in report.sweeps)
        ),
        cells=md.long_list(
            "; ", (*(links.cell(cell, phrases.label(report, cell)) for cell in cells[:MOST_LISTED]), *rest)
        ),
        reply=report.prose.replies.get(limitation.rule.code),
        size=_size(report, limitation),
    )


def _titled(report: Report, instance: Instance) -> str:
    """Its text, with its cells named as the page names them."""
    text = instance.text
    for cell in sorted(instance.cells[:4], key=lambda cell: -len(str(cell))):
        if (cell.group, cell.workload) in report.sweeps:
            text = text.replace(str(cell), phrases.label(report, cell))
    return text


def _size(report: Report, limitation: Limitation) -> str:
    if size := largest_size(report, limitation):
        figure = f"{wording.title(size.metric)} of {phrases.label(report, size.cell)}"
        return f"Up to {wording.rounded(size.pct, 2)}%, in {figure}."
    if any(instance.bias or instance.voids for instance in limitation.instances):
        return "Without bound, so a verdict that it could turn is withheld."
    return {
        "confounds": "Unknown. It could explain a whole result.",
        "weakens": "Unknown.",
        "describes": "Not at all. It tells how to read the figures.",
    }[limitation.rule.bearing]
