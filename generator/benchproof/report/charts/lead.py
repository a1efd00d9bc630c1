"""The picture that shows a report's opening sentence."""

from msgspec import structs

from benchproof.analysis.conclusions import change, phrases, standings
from benchproof.analysis.conclusions.headline import MOST_BARS, Headline
from benchproof.analysis.rank import Entrant, Ranking, order
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.analysis.weighing import ANYTHING
from benchproof.metrics import METRICS
from benchproof.report.charts.choose import against_load, forest, frontier
from benchproof.report.charts.heat import matrix
from benchproof.report.charts.history import history_chart
from benchproof.report.charts.quality import quality_charts
from benchproof.report.charts.series import Plotted, metric_label, tip
from benchproof.report.charts.shapes import Chart, Dot, Dots
from benchproof.report.charts.slices import mix_chart
from benchproof.text import wording

MOST_CASES = 14


def lead_charts(report: Report) -> list[Chart]:
    """One chart, or two panels of bars that stand side by side."""
    headline = report.headline
    if headline is None or report.spec.page.charts == []:
        return []
    if not headline.cells or not headline.metric:
        return [*quality_charts(report)][:1]
    plotted = Plotted(report, list(headline.cells))
    views = {
        "forest": lambda: [_forest(report, headline)],
        "frontier": lambda: [*frontier(plotted, headline.marked)],
        "matrix": lambda: [*matrix(plotted)][-1:],
        "race": lambda: [_race(report, headline.rankings[0])],
        "history": lambda: [
            history_chart(report, [t for t in report.tracks if t.cell == headline.cells[0].cell], str(headline.metric))
        ],
        "mix": lambda: [mix_chart(report, _whole(report, headline), str(headline.metric))],
        "sweep": lambda: [*against_load(plotted, "sweep", str(headline.metric))],
        "unlike": lambda: [
            structs.replace(chart, caption="They can't be compared, so a better figure is not a better set-up.")
            for chart in against_load(plotted, "sweep", str(headline.metric))
        ],
    }
    if charts := views[headline.view]() if headline.view in views else []:
        return charts
    rankings = headline.rankings or _orders(report, headline, headline.metric)
    return [_bars(report, f"bars-{number}", ranking) for number, ranking in enumerate(rankings, 1)]


def _whole(report: Report, headline: Headline) -> list[CellResult]:
    """The mixes whose parts it speaks of."""
    return [report.selection.cells[cell] for cell in dict.fromkeys(part.cell for part in headline.cells)]


def _forest(report: Report, headline: Headline) -> Chart:
    """The sentence's own cases come first."""
    own = (headline.cells[0].cell.group, headline.cells[0].cell.variant)
    by_variant = change.comparisons_by_variant(report)
    order = sorted(by_variant, key=lambda key: (key[0] != own[0], key != own))
    cases = [one for key in order for one in change.telling_changes(by_variant[key])]
    return forest(report, cases[:MOST_CASES], len(cases))


def _race(report: Report, race: Ranking) -> Chart:
    """Each variant at its best load. Room is kept for one that is faster than the best, and does not qualify."""
    metric, entrants = race.metric, race.by_variant
    excluded = [entrant for entrant in entrants if not entrant.qualifies]
    qualifying = [entrant for entrant in entrants if entrant.qualifies]
    shown = [*qualifying[: MOST_BARS - bool(excluded)], *excluded][:MOST_BARS]
    has_one_load = len({entrant.cell.cell.point for entrant in shown}) == 1
    rows = []
    for entrant in shown:
        notes = [standings.OUTCOMES[entrant.outcome], "" if has_one_load else phrases.point(entrant.cell.cell)]
        rows.append(_dot(report, entrant.cell, metric, entrant.value, notes, is_doubtful=not entrant.qualifies))
    first = shown[0].cell
    title = [report.spec.sweep_title(*first.sweep), phrases.point(first.cell) if has_one_load else ""]
    return _chart("race", title, metric, rows, len(entrants))


def _orders(report: Report, headline: Headline, metric: str) -> list[Ranking]:
    """For a sentence that names no winner and has no chart of its own, the cells at its first two loads."""
    loads = dict.fromkeys(cell.cell.of("") for cell in headline.cells if cell.get(metric))
    orders = (order(report, [c for c in headline.cells if c.cell.of("") == load], metric) for load in [*loads][:2])
    return [ranking for ranking in orders if ranking.entrants]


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
    notes = ["baseline"] if entrant.variant == report.spec.baseline else []
    doubt = "" if entrant.qualifies else standings.OUTCOMES[entrant.outcome]
    if comparison := report.comparisons.get((cell.cell, metric)):
        words = {"unclear": "no proven change", "withheld": "no ratio", "level": "level"}
        notes.append(words.get(change.state(report, comparison), wording.change(comparison.change_pct or 0)))
        reasons = report.weighing.on_change(comparison, ANYTHING)
        if not doubt and any(reason.bearing == "confounds" and reason.code != "simulated" for reason in reasons):
            doubt = "confounded"
    return _dot(report, cell, metric, entrant.value, [*notes, doubt], is_doubtful=bool(doubt))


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
        caption.append(f"It shows {len(rows)} of {total}.")
    return Chart(name, ", ".join(filter(None, title)), " ".join(caption), Dots("", rows, bars=True))
