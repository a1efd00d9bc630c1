"""Figures that belong to no table of cells, and quality checks."""

from dataclasses import dataclass
from itertools import zip_longest

from benchproof.analysis.assessment import CheckChange
from benchproof.analysis.conclusions.quality import telling_check_changes
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.stats.proportions import ScoreInterval
from benchproof.metrics import METRICS
from benchproof.record.types import Case, Check
from benchproof.report import markdown as md
from benchproof.report.charts.quality import quality_charts
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import Picture
from benchproof.report.words import phrases, verdicts
from benchproof.report.words.report import Report
from benchproof.text import wording
from benchproof.text.terminal import shortened

MOST_CASES = 30
MOST_FLIPS = 60
MOST_CHECK_COLUMNS = 6
_EVIDENCE = {"requests": "from records", "summary": "as reported", "stated": md.strong("stated, not measured")}


@dataclass(frozen=True)
class Quality:
    pictures: list[Picture]
    checks: Md
    failed_cases: Md
    failed_count: int
    fidelity: Md
    notes: list[str]
    paired: Md
    flips: Md
    flip_count: int
    recomputed: str  # the checks that were worked out again


def figures_section(folder: ReportFolder) -> tuple[Md, int]:
    """Its table, and how many rows that has."""
    figures = [found for found in folder.report.figures if not _is_quality(found)]
    return _figures(folder, figures), len(figures)


def checks_section(folder: ReportFolder) -> Quality:
    results = folder.report.checks
    failed = [(result.check, case) for result in results for case in result.check.cases if not case.passed]
    pairs = telling_check_changes(folder.report.check_changes)
    wanted = folder.report.spec.page.has_chart("quality")
    return Quality(
        pictures=[
            folder.pictures.add(chart, "checks", folder.pictures.certainty_of(None))
            for chart in quality_charts(folder.report)
            if wanted
        ],
        checks=_checks(folder, results),
        failed_cases=md.table(
            Column("Variant", [folder.report.spec.variant_title(check.variant) for check, _ in failed[:MOST_CASES]]),
            Column("Case", [f"{check.name}: {case.name}" for check, case in failed[:MOST_CASES]]),
            Column("Why it failed", [case.reason[:200] for _, case in failed[:MOST_CASES]]),
        ),
        failed_count=len(failed),
        fidelity=_figures(folder, [found for found in folder.report.figures if _is_quality(found)]),
        notes=list(dict.fromkeys(note for result in results for note in _notes(result.check))),
        paired=paired_table(folder.report, pairs),
        flips=_flips(folder, pairs),
        flip_count=sum(len(pair.flips) for pair in pairs),
        recomputed=_recomputed(folder.report),
    )


def paired_table(report: Report, pairs: list[CheckChange]) -> Md:
    def stacked(estimate: ScoreInterval | None, unit: str) -> Md | None:
        return estimate and md.stacked(f"{estimate[0]:+.1f}{unit}", f"{estimate[1]:+.1f} to {estimate[2]:+.1f}")

    return md.table(
        Column("Check", [pair.name + phrases.in_group(report, pair.candidate.check.group) for pair in pairs]),
        Column("Variant", [report.spec.variant_title(pair.candidate.check.variant) for pair in pairs]),
        Column("Verdict", [md.stacked(pair.verdict, verdicts.check_reason(pair)) for pair in pairs]),
        Column("Points", [stacked(pair.difference, "") for pair in pairs], numeric=True),
        Column("Change", [stacked(pair.change, "%") for pair in pairs], numeric=True),
        Column("Lost", [pair.outcomes.lost if pair.cases else None for pair in pairs], numeric=True),
        Column("Gained", [pair.outcomes.gained if pair.cases else None for pair in pairs], numeric=True),
    )


def _flips(folder: ReportFolder, pairs: list[CheckChange]) -> Md:
    """The pairs share the rows, and each shows its losses and gains in turn."""
    rows: list[tuple[CheckChange, Case, Case]] = []
    for pair in pairs:
        lost, gained = ([flip for flip in pair.flips if flip[0].passed == passed] for passed in (False, True))
        in_turn = [flip for both in zip_longest(lost, gained) for flip in both if flip]
        shown = in_turn[: max(2, MOST_FLIPS // len(pairs))]
        rows += [(pair, ours, theirs) for ours, theirs in sorted(shown, key=lambda flip: flip[0].passed)]

    def said(result: CheckResult, case: Case) -> Md:
        title = folder.report.spec.variant_title(result.check.variant)
        return md.stacked(folder.links.raw(result.run, result.file, title), case.reason[:200])

    return md.table(
        Column("Case", [md.stacked(f"{pair.name}: {ours.name}", _asked(ours)) for pair, ours, _ in rows]),
        Column("Flip", ["gained" if ours.passed else "lost" for _, ours, _ in rows]),
        Column("Variant", [said(pair.candidate, ours) for pair, ours, _ in rows]),
        Column("Baseline", [said(pair.baseline, theirs) for pair, _, theirs in rows]),
    )


def _asked(case: Case) -> str | None:
    return case.question and shortened(" ".join(case.question.split()), 160)


def _recomputed(report: Report) -> str:
    recounts = [(result.check.name, result.recount) for result in report.checks if result.interval]
    recounts += [("fidelity", figure.recount) for figure in report.figures if figure.recount]
    kept = {name for name, recount in recounts if not recount or recount.kept}
    done = wording.listing((name for name, _ in recounts if name not in kept), 8)
    rest = wording.listing((name for name, _ in recounts if name in kept), 8)
    said = f"Worked out again from the stored replies at this build: {done}. " if done else ""
    return (said + (f"Could not be recomputed: {rest}." if rest else "")).strip()


def _is_quality(found: FigureResult) -> bool:
    return found.figure.metric in METRICS and METRICS[found.figure.metric].kind == "quality"


def _checks(folder: ReportFolder, results: list[CheckResult]) -> Md:
    """A row for each variant, and a column for each check; or the other way, if that is narrower."""
    order = {name: rank for rank, name in enumerate(folder.report.variants)}
    rows: dict[str, dict[str, list[Md]]] = {}
    for result in sorted(results, key=lambda result: order.get(result.check.variant, len(order))):
        row = rows.setdefault(
            " / ".join(filter(None, (result.check.group, folder.report.spec.variant_title(result.check.variant)))), {}
        )
        row.setdefault(result.check.name, []).append(_passed(folder, result))
    names = list(dict.fromkeys(result.check.name for result in results))
    counts = {(who, name): md.join("<br>", row.get(name, ())) or None for who, row in rows.items() for name in names}
    if len(names) > max(MOST_CHECK_COLUMNS, len(rows)):
        return md.table(Column("Check", names), *(Column(who, [counts[who, n] for n in names], True) for who in rows))
    return md.table(Column("Variant", list(rows)), *(Column(n, [counts[who, n] for who in rows], True) for n in names))


def _passed(folder: ReportFolder, result: CheckResult) -> Md:
    check, interval = result.check, result.interval
    count = folder.links.raw(result.run, result.file, f"{check.passed}/{check.total}" if interval else "not supported")
    evidence = _EVIDENCE[check.evidence] if check.evidence != "requests" else ""
    unmarked = f"{check.unmarked} unmarked" if check.unmarked else ""
    return md.stacked(count, md.join(", ", (interval and "{:.0%} to {:.0%}".format(*interval), unmarked, evidence)))


def _notes(check: Check) -> list[str]:
    unsupported = check.unsupported and f"{check.name}, variant {check.variant}: {check.unsupported}"
    return list(filter(None, (unsupported, check.note and f"{check.name}: {check.note}")))


def _figures(folder: ReportFolder, figures: list[FigureResult]) -> Md:
    """A note that several figures share is given once, under the table."""
    titles = list(dict.fromkeys(found.title for found in figures))
    figures = sorted(figures, key=lambda found: titles.index(found.title))
    own_notes = [" ".join(filter(None, (found.figure.definition, found.figure.note))) for found in figures]
    notes = list(dict.fromkeys(filter(None, own_notes)))
    letters = [_letter(notes.index(note)) if note else "" for note in own_notes]
    table = md.table(
        Column(
            "Figure",
            [md.join("", (f.title, Md(f"<sup>{x}</sup>" if x else ""))) for f, x in zip(figures, letters, strict=True)],
        ),
        Column("Of", [_subject(folder.report, found) for found in figures]),
        Column("Value", [_value(found) for found in figures], numeric=True),
        Column("95% interval", [_interval(found) for found in figures], numeric=True),
        Column("Unit", [found.unit for found in figures]),
        Column("Samples", [wording.number(found.figure.samples) for found in figures], numeric=True),
        Column("Evidence", [folder.links.raw(f.run, f.file, _EVIDENCE[f.figure.evidence]) for f in figures]),
    )
    footnotes = (md.small(md.join(" ", (Md(f"<sup>{_letter(index)}</sup>"), note))) for index, note in enumerate(notes))
    return md.join("\n\n", (table, md.join("<br>", footnotes)))


def _subject(report: Report, found: FigureResult) -> str:
    figure = found.figure
    if figure.cell and (figure.cell.group, figure.cell.workload) in report.sweeps:
        return phrases.label(report, figure.cell) + (f", round {found.round}" if found.round else "")
    if figure.variant and not figure.cell:
        return report.spec.variant_title(figure.variant) + phrases.in_group(report, figure.group)
    return found.subject


def _interval(found: FigureResult) -> str:
    return " to ".join(wording.number(end, found.figure.metric) for end in found.figure.interval or ())


def _value(found: FigureResult) -> str:
    figure = found.figure
    if figure.value is None:
        return "not measured"
    # On a phone, the column of evidence is out of sight.
    return md.stacked(
        wording.number(figure.value, figure.metric, figure.resolution),
        "stated" if figure.evidence == "stated" else "",
    )


def _letter(index: int) -> str:
    return chr(ord("a") + index % 26) * (index // 26 + 1)
