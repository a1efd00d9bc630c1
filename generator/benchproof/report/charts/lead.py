"""The picture that shows a report's opening sentence."""

from msgspec import structs

from benchproof.analysis.compare.comparisons import flaw, mean_of_rounds
from benchproof.analysis.conclusions import change, phrases
from benchproof.analysis.conclusions.headline import MOST_BARS, Headline
from benchproof.analysis.goal.race import OUTCOMES, Race
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.analysis.weighing import ANYTHING
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report.charts.choose import against_load, forest, frontier
from benchproof.report.charts.heat import matrix
from benchproof.report.charts.history import history_chart
from benchproof.report.charts.quality import quality_charts
from benchproof.report.charts.series import Plotted, metric_label, tip
from benchproof.report.charts.shapes import Chart, Dot, Dots
from benchproof.report.charts.slices import mix_chart
from benchproof.spec.slo import ATTAINMENT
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
        "race": lambda: [_race(report, report.race)] if report.race else [],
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
    return (views[headline.view]() if headline.view in views else []) or _bars(report, headline, headline.metric)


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


def _race(report: Report, race: Race) -> Chart:
    """Each variant at its best load. Room is kept for one that is faster than the best, and does not qualify."""
    metric, entrants = race.goal.metric, race.by_variant
    unfit = [one for one in entrants if not one.qualifies]
    shown = [*[one for one in entrants if one.qualifies][: MOST_BARS - bool(unfit)], *unfit][:MOST_BARS]
    several = len({one.cell.cell.point for one in shown}) > 1
    rows = [
        Dot(
            label=phrases.variant(report, one.cell),
            look=report.variants.index(one.cell.cell.variant),
            value=one.value,
            text=phrases.amount(one.value or 0),
            note=", ".join(filter(None, (OUTCOMES[one.outcome], phrases.point(one.cell.cell) * several))),
            rounds=one.cell.by_round(metric) * (len(one.cell.rounds) > 1),
            hollow=not one.qualifies,
            tip=tip(report, one.cell, metric, "slo_attainment"),
        )
        for one in shown
    ]
    first = shown[0].cell.cell
    title = ", ".join(
        filter(None, (report.spec.sweep_title(first.group, first.workload), phrases.point(first) * (not several)))
    )
    notes = (
        (f"{metric_label(metric)}, as measured.", True),
        ("Lower is better.", METRICS[metric].better == "lower"),
        ("Dots are rounds.", any(row.rounds for row in rows)),
        (f"It shows {len(rows)} of {len(entrants)}.", len(rows) < len(entrants)),
    )
    return Chart("race", title, " ".join(words for words, applies in notes if applies), Dots("", rows, bars=True))


def _bars(report: Report, headline: Headline, metric: str) -> list[Chart]:
    points: dict[Cell, list[CellResult]] = {}
    for cell in (cell for cell in headline.cells if metric in cell.values):
        points.setdefault(cell.cell.of(""), []).append(cell)
    return [_panel(report, f"bars-{index}", cells, metric) for index, cells in enumerate([*points.values()][:2], 1)]


def _panel(report: Report, name: str, cells: list[CellResult], metric: str) -> Chart:
    """Where the changes are ratios of means, the bars are those means."""
    sound = [cell for cell in cells if not flaw(cell, report.spec.tolerance_pct)]
    as_means = bool(sound) and all(mean_of_rounds(cell, metric) for cell in sound)
    values = {cell: (mean_of_rounds(cell, metric) if as_means else cell.get(metric)) or 0 for cell in sound}
    ordered = sorted(sound, key=values.__getitem__, reverse=METRICS[metric].better == "higher")
    ordered += [cell for cell in cells if cell not in values]
    baseline = [cell for cell in ordered[MOST_BARS:] if cell.cell.variant == report.spec.baseline]
    rows = [_bar(report, cell, metric, values.get(cell)) for cell in (*ordered[: MOST_BARS - len(baseline)], *baseline)]
    first = cells[0].cell
    title = ", ".join(filter(None, (report.spec.sweep_title(first.group, first.workload), phrases.point(first))))
    notes = (
        (f"{metric_label(metric)}.", True),
        ("Lower is better.", METRICS[metric].better == "lower"),
        (f"Bars are {'means' if as_means else 'medians'}, and dots rounds.", any(row.rounds for row in rows)),
        (f"It shows {len(rows)} of {len(cells)}.", len(rows) < len(cells)),
    )
    caption = " ".join(words for words, applies in notes if applies)
    return Chart(name, title, caption, Dots("", rows, bars=True))


def _bar(report: Report, cell: CellResult, metric: str, value: float | None) -> Dot:
    rounds, comparison = cell.by_round(metric), report.comparisons.get((cell.cell, metric))
    notes = ["baseline" * (cell.cell.variant == report.spec.baseline)]
    doubt = "misses the SLO" * (min(cell.by_round("slo_attainment"), default=1) < ATTAINMENT)
    if comparison:
        words = {"unclear": "no proven change", "withheld": "no ratio", "level": "level"}
        notes.append(words.get(change.state(report, comparison), wording.change(comparison.change_pct or 0)))
        reasons = report.weighing.on_change(comparison, ANYTHING)
        doubt = doubt or "confounded" * any(one.bearing == "confounds" and one.code != "simulated" for one in reasons)
    flawed = f"not ranked: {wording.share(cell.bad_share_pct() / 100)} of requests failed or had the wrong length"
    return Dot(
        label=phrases.variant(report, cell),
        look=report.variants.index(cell.cell.variant),
        value=value,
        text=phrases.amount(value or 0),
        note=flawed if value is None else ", ".join(filter(None, (*notes, doubt))),
        rounds=rounds * (len(rounds) > 1),
        hollow=bool(doubt),
        tip=tip(report, cell, metric),
    )
