"""The table of findings: a row for each conclusion, with its figures, its certainty and what could change it."""

from collections.abc import Sequence
from statistics import median

from benchproof.analysis.compare.comparisons import mean_of_rounds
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


def _evidence(folder: ReportFolder, found: Conclusion) -> Md:
    cited = [
        one
        for one in found.cited
        if one.metric in folder.report.shown_metrics(one.cell) and one.metric in one.cell.values
    ]
    if len({one.metric for one in cited}) == 1 and not cited[0].against:  # a range, whose ends are wanted
        cited.sort(key=lambda one: one.cell.values[one.metric].value)
    ends = cited if len(cited) <= 2 else [cited[0], cited[-1]]
    figures = [_cited(folder, one, len({end.metric for end in ends}) > 1, found.kind) for one in ends]
    records = [folder.links.raw(one.run, one.file, one.text) for one in found.recorded[:MOST_RECORDS]]
    return md.join("<br>", (*figures, *records)) or md.link("The analysis in JSON", "data/report.json")


def _cited(folder: ReportFolder, cited: Cited, with_metric: bool, kind: Kind) -> Md:
    """Each figure leads to its own rounds. Where the finding gives a ratio of means, these are the means."""
    report, metric = folder.report, cited.metric
    sides = [side for side in (cited.cell, cited.against) if side and metric in side.values]
    is_raced = kind == "ranking" and report.race is not None and cited.cell.cell in report.race.of
    is_chosen = (kind == "recommendation" or is_raced) and not METRICS[metric].is_fraction
    is_ratio = len(sides) > 1 and METRICS[metric].kind == "speed"
    as_means = (is_chosen or is_ratio) and all(mean_of_rounds(side, metric) for side in sides)
    values = [(mean_of_rounds(side, metric) if as_means else side.get(metric)) or 0 for side in sides]
    # Where one side has more rounds, the change rests on those that they shared.
    change = report.comparisons.get((cited.cell.cell, metric))
    if as_means and change and change.means and change.pair.baseline is cited.against:
        values = list(change.means)
    texts = [phrases.quantity(values[0], metric), *(phrases.bare(value, metric) for value in values[1:])]
    links = (
        md.link(text, folder.links.rounds(side.cell), phrases.label(report, side.cell))
        for text, side in zip(texts, sides, strict=True)
    )
    is_plain = METRICS[metric].kind == "speed" and not with_metric
    notes = (
        " against ".join(phrases.variant(report, side) for side in sides) * (kind == "ranking"),
        "per GPU" * metric.endswith("_per_gpu") if is_plain else METRICS[metric].title,
        ("means" if is_ratio else "mean") * as_means,
        "median of the rounds" * (kind == "claim" and len(sides) == 1 and _is_median(cited)),
        phrases.place(report, cited.cell.cell),
    )
    return md.join(" ", (md.join(" against ", links), md.small(", ".join(filter(None, notes)))))


def _is_median(cited: Cited) -> bool:
    """A bound is judged on the worst round, so the figure beside it must say what it is."""
    rounds = cited.cell.by_round(cited.metric)
    return len(set(rounds)) > 1 and cited.cell.get(cited.metric) == median(rounds)
