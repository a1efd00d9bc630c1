"""The table of findings: a row for each conclusion, with its figures, its certainty and what could change it."""

from collections.abc import Sequence

from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.conclusion import Certainty, Cited, Conclusion, Kind
from benchproof.analysis.report import Report
from benchproof.analysis.weighing import Reason
from benchproof.metrics import METRICS
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.text import wording

MOST_RECORDS = 4


def findings_table(folder: ReportFolder) -> Md:
    """What the data say comes before the author's claims."""
    report = folder.report
    found = sorted(report.conclusions, key=lambda one: one.kind == "claim")
    authors = md.link("The author states some limitations.", "index.md#author-limitations")
    clean = md.join(" ", ("No rule found a weakness.", authors if report.prose.limitations else ""))
    return md.table(
        Column("Finding", [*map(_finding, found)]),
        Column("Evidence", [_evidence(folder, one) for one in found]),
        Column(
            "Certainty", [badge(one.certainty, wording.capitalised(one.certainty.replace("-", " "))) for one in found]
        ),
        Column("What could change it", [reasons_text(report, one.reasons) or clean for one in found]),
    )


def badge(certainty: Certainty, words: str) -> Md:
    return Md(f'<span class="bp-badge bp-{certainty}">{words}</span>')


def reasons_text(report: Report, reasons: Sequence[Reason]) -> Md:
    """Each leads to its entry."""

    def one(reason: Reason) -> Md:
        if reason.code == "author":
            return md.join(" ", (md.link("The author:", "index.md#author-limitations"), reason.text))
        effect = reason.effect_among(report.spec.variant_title)
        return md.join(
            "",
            (
                md.link(reason.title, f"index.md#{reason.code}"),
                Md(" ") if effect else "",
                effect and f"({effect})",
                ".",
            ),
        )

    return md.join(" ", map(one, reasons))


def _finding(found: Conclusion) -> Md:
    return md.join(" ", (md.strong(f"{found.subject}{':' if found.kind == 'claim' else '.'}"), found.text))


def _evidence(folder: ReportFolder, conclusion: Conclusion) -> Md:
    cited = [figure for figure in conclusion.cited if figure.metric in figure.cell.values]
    if len({figure.metric for figure in cited}) == 1 and not cited[0].against:  # a range, whose ends are wanted
        cited.sort(key=lambda figure: figure.cell.values[figure.metric].value)
    ends = cited if len(cited) <= 2 else [cited[0], cited[-1]]
    figures = [_cited(folder, end, len({end.metric for end in ends}) > 1, conclusion.kind) for end in ends]
    records = [folder.links.raw(record.run, record.file, record.text) for record in conclusion.recorded[:MOST_RECORDS]]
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
    elif metric.endswith("_per_gpu"):
        notes.append("per GPU")
    # A bound is judged on the worst round, so the figure beside it must say what it is.
    if kind == "claim" and not others and len(set(cited.cell.by_round(metric))) > 1:
        notes.append("over all rounds")
    notes.append(phrases.place(report, cited.cell.cell))
    return md.join(" ", (md.join(" against ", links), md.small(", ".join(notes))))
