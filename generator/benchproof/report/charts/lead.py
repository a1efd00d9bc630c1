"""The picture that shows a report's opening sentence."""

from msgspec import structs

from benchproof.analysis.assessment import Change
from benchproof.analysis.conclusions.change import MainChange
from benchproof.analysis.conclusions.headline import MOST_BARS
from benchproof.analysis.ranking import Entrant, Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.report.charts.choose import against_load, forest, frontier
from benchproof.report.charts.heat import matrix
from benchproof.report.charts.history import history_chart
from benchproof.report.charts.quality import quality_charts
from benchproof.report.charts.series import Plotted, metric_label, tip
from benchproof.report.charts.shapes import Chart, Dot, Dots
from benchproof.report.charts.slices import mix_chart
from benchproof.report.charts.time_split import time_split_chart
from benchproof.report.table_figures import table_figure
from benchproof.report.words import phrases, standings
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_CASES = 14


def lead_charts(report: Report) -> list[Chart]:
    """One chart, or two panels of bars that stand side by side."""
    if report.headline is None or report.spec.page.charts == []:
        return []
    if authors := authors_chart(report):
        return [authors]
    picture = report.headline.picture
    if not picture.cells or not picture.metric:
        return sorted(quality_charts(report), key=lambda chart: chart.name != picture.metric)[:1]
    cells, metric = list(picture.cells), picture.metric
    plotted, unlike = Plotted(report, cells), "The lines can't be compared with each other."
    views = {
        "forest": lambda: [forest(report, list(picture.changes[:MOST_CASES]), len(picture.changes))],
        "split": lambda: [*filter(None, [time_split_chart(report)])],
        "frontier": lambda: [*frontier(plotted, picture.marked)],
        "matrix": lambda: [*matrix(plotted)][-1:],
        "race": lambda: [_race(report, picture.rankings[0])],
        "history": lambda: [history_chart(report, [t for t in report.tracks if t.cell == cells[0].cell], metric)],
        "mix": lambda: [mix_chart(report, cells, metric)],
        "sweep": lambda: [*against_load(plotted, "sweep", metric)],
        "unlike": lambda: [structs.replace(chart, caption=unlike) for chart in against_load(plotted, "sweep", metric)],
    }
    if charts := views[picture.view]() if picture.view in views else []:
        return charts
    return [_bars(report, f"bars-{number}", ranking) for number, ranking in enumerate(picture.rankings, 1)]


def authors_chart(report: Report) -> Chart | None:
    """Where the author's answer leads the page, and tells of another kind of figure than the generated conclusion,
    such as a latency and not a speed: each variant's figure at the first load that it cites."""
    figures, pictured = report.prose.answers_figures, report.headline and report.headline.picture.metric
    if not figures or report.has_failed_claim:
        return None
    if pictured in METRICS and METRICS[pictured].kind in {METRICS[metric].kind for _, metric in figures}:
        return None
    first, metric = figures[0]
    cells = [cell for cell in report.cells if cell.cell.of("") == first.cell.of("") and metric in cell.values]
    if not 1 < len(cells) <= MOST_BARS or any(cell.is_spoilt(report.spec.tolerance_pct) for cell in cells):
        return None
    rows = []
    for cell in cells:
        bar = _dot(report, cell, metric, cell.get(metric), [], is_doubtful=False)
        rows.append(structs.replace(bar, text=table_figure(metric, cell.values[metric])))
    return _chart("bars", [report.spec.sweep_title(*first.sweep), phrases.point(first.cell)], metric, rows, len(rows))


def _race(report: Report, race: Ranking) -> Chart:
    """Each variant at its best load. Room is kept for one that is faster than the best, and does not qualify."""
    metric, entrants = race.metric, race.by_variant
    excluded = [entrant for entrant in entrants if not entrant.qualifies]
    qualifying = [entrant for entrant in entrants if entrant.qualifies]
    shown = [*qualifying[: MOST_BARS - 1 if excluded else MOST_BARS], *excluded][:MOST_BARS]
    has_one_load = len({entrant.cell.cell.point for entrant in shown}) == 1
    rows = []
    for entrant in shown:
        outcome = standings.OUTCOMES[entrant.outcome]
        if entrant.was_judged_on_fewer_rounds:
            outcome += " in the rounds that both ran"
        notes = [outcome, "" if has_one_load else phrases.point(entrant.cell.cell)]
        rows.append(_dot(report, entrant.cell, metric, entrant.value, notes, is_doubtful=not entrant.qualifies))
    first = shown[0].cell
    title = [report.spec.sweep_title(*first.sweep), phrases.point(first.cell) if has_one_load else ""]
    return _chart("race", title, metric, rows, len(entrants))


def _bars(report: Report, name: str, ranking: Ranking) -> Chart:
    """The variants at one load. Room is kept for the baseline."""
    entrants, first = ranking.by_variant, ranking.entrants[0].cell
    baseline = [entrant for entrant in entrants[MOST_BARS:] if entrant.variant == report.spec.baseline]
    rows = [_bar(report, entrant, ranking.metric) for entrant in (*entrants[: MOST_BARS - len(baseline)], *baseline)]
    title = [report.spec.sweep_title(*first.sweep), phrases.point(first.cell)]
    return _chart(name, title, ranking.metric, rows, len(entrants))


def _bar(report: Report, entrant: Entrant, metric: str) -> Dot:
    cell = entrant.cell
    if entrant.exclusion == "bad-requests":
        note = f"not ranked: {wording.share(cell.bad_share_pct() / 100)} of requests failed or had the wrong length"
        return _dot(report, cell, metric, None, [note], is_doubtful=False)
    if entrant.exclusion == "other-work":
        note = "not ranked: it cut the prompts, or another model answered"
        return _dot(report, cell, metric, None, [note], is_doubtful=False)
    if entrant.exclusion == "loops":
        return _dot(report, cell, metric, None, ["not ranked: its replies fell into loops"], is_doubtful=False)
    notes = ["baseline"] if entrant.variant == report.spec.baseline else []
    doubt = "" if entrant.qualifies else standings.OUTCOMES[entrant.outcome]
    if change := report.changes.get((cell.cell, metric)):
        notes.append(_change_note(_as_told(report, change)))
    if not doubt and report.headline and cell.cell in report.headline.picture.confounded:
        doubt = "not like for like"
    return _dot(report, cell, metric, entrant.value, [*notes, doubt], is_doubtful=bool(doubt))


def _as_told(report: Report, change: Change) -> Change:
    """A finding weighs a variant's cases together, so it can be less sure of one than that case's own verdict is."""
    findings = (conclusion for conclusion in report.conclusions if isinstance(conclusion, MainChange))
    cases = (case for finding in findings for pattern in finding.patterns for case in pattern.cases)
    return next((case for case in cases if (case.cell, case.metric) == (change.cell, change.metric)), change)


def _change_note(change: Change) -> str:
    size = wording.change(change.sign * change.gain_pct)
    if change.is_near_the_band:
        return f"{size}, near the noise band"
    return {"unclear": "no clear change", "withheld": "no ratio", "level": "level"}.get(change.direction, size)


def _dot(
    report: Report, cell: CellResult, metric: str, value: float | None, notes: list[str], is_doubtful: bool
) -> Dot:
    rounds = cell.by_round(metric)
    return Dot(
        label=phrases.variant(report, cell),
        look=report.variants.index(cell.cell.variant),
        value=value,
        text=phrases.amount(value or 0),
        note=", ".join(filter(None, notes)),
        rounds=rounds if len(rounds) > 1 else [],
        hollow=is_doubtful,
        tip=tip(report, cell, metric, "slo_attainment"),
    )


def _chart(name: str, title: list[str], metric: str, rows: list[Dot], total: int) -> Chart:
    """`total` is the number of variants, shown or not."""
    caption = [f"{metric_label(metric)}."]
    if METRICS[metric].better == "lower":
        caption.append("Lower is better.")
    if any(row.rounds for row in rows):
        caption.append("Dots are rounds.")
    if len(rows) < total:
        caption.append(f"It shows {len(rows)} of the {total} variants.")
    short = ", ".join(filter(None, title))
    return Chart(
        name, short, " ".join(caption), Dots("", rows, bars=True), full_title=f"{METRICS[metric].title}: {short}"
    )
