"""The Limitations section."""

from dataclasses import dataclass

from benchproof.analysis.limitations import Limitation
from benchproof.analysis.limitations.rule import Rule
from benchproof.analysis.report import Report
from benchproof.analysis.weighing import largest_size
from benchproof.report import markdown as md
from benchproof.report.markdown import Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.text import wording

INSTANCES_IN_VIEW = 3
CELLS_IN_VIEW = 4
MOST_FOLDED = 200


@dataclass(frozen=True)
class LimitationView:
    number: int
    rule: Rule
    texts: list[str]
    more_texts: list[str]
    cells: Md
    folded: str  # the fold's title; empty if everything is in view
    reply: str | None
    size: str


def limitation_entries(folder: ReportFolder) -> list[LimitationView]:
    return [_entry(folder, number, found) for number, found in enumerate(folder.report.limitations, 1)]


def _entry(folder: ReportFolder, number: int, limitation: Limitation) -> LimitationView:
    texts, cells = [instance.text for instance in limitation.instances], limitation.cells
    more = texts[INSTANCES_IN_VIEW:]
    if len(more) > MOST_FOLDED:
        more[MOST_FOLDED:] = [f"The analysis in JSON has {len(more) - MOST_FOLDED} more."]
    links = [*map(folder.links.cell, cells[:MOST_FOLDED])]
    if len(cells) > MOST_FOLDED:
        links.append(md.text(f"and {len(cells) - MOST_FOLDED} more, in the analysis in JSON"))
    hidden = (
        f"{len(texts) - INSTANCES_IN_VIEW} more" if more else "",
        f"the {wording.count(len(cells), 'cell')} concerned" if cells else "",
    )
    return LimitationView(
        number=number,
        rule=limitation.rule,
        texts=texts[:INSTANCES_IN_VIEW],
        more_texts=more,
        cells=md.long_list("; ", links),
        folded=", and ".join(filter(None, hidden)).capitalize() if more or len(cells) > CELLS_IN_VIEW else "",
        reply=folder.report.prose.replies.get(limitation.rule.code),
        size=_size(folder.report, limitation),
    )


def _size(report: Report, limitation: Limitation) -> str:
    if size := largest_size(report, limitation):
        return f"Up to {wording.rounded(size.pct, 2)}%, in {wording.title(size.metric)} of {size.cell}."
    if any(instance.bias or instance.voids for instance in limitation.instances):
        return "Without bound, so a verdict that it could turn is withheld."
    return {
        "confounds": "Unknown. It could explain a whole result.",
        "weakens": "Unknown.",
        "describes": "Not at all. It tells how to read the figures.",
    }[limitation.rule.bearing]
