"""Decides which charts suit a workload's data. A function yields nothing where its chart would be empty."""

from collections.abc import Callable, Iterator, Mapping
from statistics import median

from benchproof.analysis.assessment import Change
from benchproof.analysis.conclusions.trade_off import USABLE_TOK_S
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.rounds import QUANTILES
from benchproof.metrics import METRICS
from benchproof.metrics.speed import PERCENTILES
from benchproof.report.charts.ceiling import ceiling, throughput_ceilings
from benchproof.report.charts.heat import matrix
from benchproof.report.charts.search import probes
from benchproof.report.charts.series import AXES, Plotted, metric_label, tip
from benchproof.report.charts.shapes import Axis, Chart, Dot, Dots, Lines, Series, Tip
from benchproof.report.charts.slices import parts, turns
from benchproof.report.charts.speeds import speed_control
from benchproof.report.words import phrases, verdicts
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_ROWS = 24
FEWEST_FOR_A_CURVE = 8  # requests a round
_TABS = {
    "ttft": "First token",
    "first_answer": "First answer",
    "tpot": "Time per token",
    "e2e": "Time for a reply",
    "per-gpu": "Per GPU",
}


def workload_charts(report: Report, cells: list[CellResult]) -> list[Chart]:
    plotted, chosen = Plotted(report, cells), report.spec.page.charts
    return [
        chart for name in (CHARTS if chosen is None else chosen) if name in CHARTS for chart in CHARTS[name](plotted)
    ]


def throughput(plotted: Plotted) -> Iterator[Chart]:
    yield from against_load(plotted, "throughput", plotted.headline)
    if "output_tok_s_per_gpu" in plotted.main_metrics and plotted.headline != "output_tok_s_per_gpu":
        yield from against_load(plotted, "per-gpu", "output_tok_s_per_gpu")
    yield from against_load(plotted, "goodput", "goodput_req_s")
    yield from against_load(plotted, "cost", "usd_per_mtok")
    yield from probes(plotted)


def power(plotted: Plotted) -> Iterator[Chart]:
    return against_load(plotted, "power", "tok_s_per_kw")


def frontier(plotted: Plotted, marked: Mapping[CellResult, str] | None = None) -> Iterator[Chart]:
    """With `marked`, it is the picture of a sentence, which speaks of all GPUs together."""
    per_gpu = marked is None and all("output_tok_s_per_gpu" in cell.values for cell in plotted.cells)
    metric = "output_tok_s_per_gpu" if per_gpu else "output_tok_s"
    lines = plotted.lines(lambda cell: cell.get(metric) and cell.get("user_tok_s") and cell.get("output_tok_s"))
    if not plotted.key or all(len(line.cells) < 2 for line in lines):
        return

    def point(cell: CellResult) -> tuple[float, float]:
        return cell.values["user_tok_s"].value, cell.values[metric].value

    series = [
        Series(
            label=line.label,
            look=line.look,
            dash=line.dash,
            points=[*map(point, line.cells)],
            tips=[plotted.tip(cell, metric, "user_tok_s", "ttft_p50_ms") for cell in line.cells],
            tags=[f"{plotted.x(cell):,.10g}" for cell in line.cells if marked is None],
        )
        for line in lines
    ]
    x = Axis(metric_label("user_tok_s"), log=True)
    has_bar = marked is not None and not any("slo_attainment" in cell.values for cell in plotted.cells)
    labels = f" Beside each mark: {AXES[plotted.key].lower()}." if marked is None else ""
    bar = f" The vertical line is the usable speed, {USABLE_TOK_S} tokens/s." if has_bar else ""
    caption = f"Up and to the right is better.{labels}{bar}{plotted.note}"
    # Only a change of load trades one for the other. A longer prompt is other work.
    is_load = marked is None and plotted.key in ("concurrency", "rate")
    speeds, table = speed_control(lines) if is_load else ([], None)
    callouts = [
        (point(cell), words if cell.cell.concurrency == 1 else f"{words}: {phrases.point(cell.cell)}")
        for cell, words in (marked or {}).items()
    ]
    shape = Lines(
        x,
        Axis(metric_label(metric)),
        series,
        callouts=callouts,
        stops=speeds,
        upright=USABLE_TOK_S if has_bar else None,
    )
    title = f"{METRICS[metric].title} against speed per user"
    yield Chart("frontier", title, caption, shape, "Trade-off", table)


def latency(plotted: Plotted) -> Iterator[Chart]:
    for family in ("ttft", "first_answer", "tpot") if plotted.cells[0].setup.has_tokens else ("e2e",):
        names = [f"{family}_{stat}_ms" for stat in ("p50", "mean", *(f"p{p}" for p in PERCENTILES[:0:-1]))]
        present = [name for name in names if any(name in plotted.report.shown_metrics(cell) for cell in plotted.cells)]
        tails = [name for name in present[1:] if (METRICS[name].percentile or 0) > 50]
        if present:
            has_middle = (METRICS[present[0]].percentile or 0) <= 50
            yield from against_load(plotted, family, present[0], tails[0] if tails and has_middle else None)


def distribution(plotted: Plotted) -> Iterator[Chart]:
    timed = [cell for cell in plotted.cells if any(result.reduced.ttft_quantiles_ms for result in cell.rounds)]
    timed = [cell for cell in timed if cell.setup.has_tokens]
    timed = [cell for cell in timed if (cell.get("completed") or 0) >= FEWEST_FOR_A_CURVE * len(cell.rounds)]
    if timed:
        point = timed[-1].cell.point
        cells = [cell for cell in timed if cell.cell.point == point]
        series = [_distribution(plotted, cell) for cell in cells]
        x = Axis("Time to the first token, ms", _wide([x for one in series for x, _ in one.points]))
        title = " at ".join(filter(None, ("Time to the first token", phrases.point(cells[0].cell))))
        caption = f"Each percentile is the median over rounds.{plotted.note}"
        yield Chart(
            "distribution",
            title,
            caption,
            Lines(x, Axis("Requests whose first token had come, %"), series),
            "Distribution",
        )


def changes(plotted: Plotted) -> Iterator[Chart]:
    report = plotted.report
    found = [one for cell in plotted.cells if (one := report.changes.get((cell.cell, plotted.headline)))]
    if any(one.change_pct is not None for one in found):
        yield forest(report, found[-MOST_ROWS:], len(found), plotted.note)


def forest(report: Report, comparisons: list[Change], total: int, note: str = "") -> Chart:
    """A row for each change, under its group's title. `total` is how many there are, shown or not."""
    spec, metrics = report.spec, dict.fromkeys(comparison.metric for comparison in comparisons)
    several = {
        key: len({getattr(comparison.cell, key) for comparison in comparisons}) > 1
        for key in ("group", "variant", "workload")
    }
    rows = []
    for index, one in enumerate(comparisons):
        cell, titled = one.pair.candidate, spec.titled(one.cell)
        names = (titled.variant * several["variant"], titled.workload * several["workload"], phrases.point(one.cell))
        starts = several["group"] and (index == 0 or comparisons[index - 1].cell.group != one.cell.group)
        interval = None if one.low_pct is None or one.high_pct is None else (one.low_pct, one.high_pct)
        rows.append(
            Dot(
                label=", ".join(filter(None, names)) or titled.variant,
                look=report.variants.index(one.cell.variant),
                value=one.change_pct,
                text=wording.change(one.change_pct or 0),
                note=_no_ratio(one) if one.change_pct is None else wording.change_range(*interval) if interval else "",
                interval=interval,
                hollow=interval is None,
                heading=(spec.group_title(one.cell.group) if one.cell.group else "Main results") * starts,
                tip=tip(report, cell, one.metric),
            )
        )
    levels = [wording.level(comparison.log_ratio.confidence) for comparison in comparisons if comparison.log_ratio]
    notes = (
        (f"Lines are {wording.listing(levels)} intervals.", any(row.interval for row in rows)),
        (
            "A hollow mark has too few rounds for an interval.",
            any(row.hollow and row.value is not None for row in rows),
        ),
        (f"Grey is the noise band, ±{spec.noise_band_pct:g}%.", any(row.value is not None for row in rows)),
        ("Lower is better.", any(METRICS[metric].better == "lower" for metric in metrics)),
        (f"It shows {len(rows)} of {total} cases.", total > len(rows)),
    )
    what = wording.listing(map(phrases.plain, metrics))
    title = f"Change in {what} against {spec.variant_title(str(spec.baseline))}"
    caption = " ".join(words for words, applies in notes if applies) + note
    return Chart("changes", title, caption, Dots("", rows, spec.noise_band_pct), "Change")


def _no_ratio(comparison: Change) -> str:
    sides, metric = (comparison.pair.baseline, comparison.pair.candidate), comparison.metric
    if (
        comparison.invalidated_by
        and comparison.invalidated_by.code == "failed-requests"
        and all(metric in side.values for side in sides)
    ):
        figures = f"{phrases.bare(sides[0].values[metric].value, metric)} → {phrases.figure(sides[1], metric)}"
        return f"{figures}; no ratio: {wording.count(sum(side.failures.total() for side in sides), 'request')} failed"
    return f"no ratio: {verdicts.reason(comparison)}"


def against_load(plotted: Plotted, name: str, metric: str, tail: str | None = None) -> Iterator[Chart]:
    """Lines over the swept dimension; where nothing is swept, a row for each variant."""
    lines = plotted.lines(lambda cell: metric in cell.values)
    cells = [cell for line in lines for cell in line.cells]
    several = any(len(cell.by_round(metric)) > 1 for cell in cells)
    if not cells or (len(cells) == 1 and not (several and metric == plotted.headline)):
        return
    caption = (
        f"Thin lines reach the {METRICS[tail].percentile}th percentile. "
        if tail
        else ("Small dots are single rounds. " if several else "")
    )
    ceilings = throughput_ceilings(cells, metric) if name == "throughput" else {}
    if ceilings:
        caption += "Dotted lines are the hardware's ceiling; reaching half of it is good. "
    caption += f"{str(METRICS[metric].better).capitalize()} is better.{plotted.note}"

    title = wording.capitalised(phrases.plain(metric))
    tab = _TABS.get(name, METRICS[metric].title)

    def whisker(cell: CellResult) -> tuple[float, float] | None:
        return (cell.values[metric].value, cell.values[tail].value) if tail in cell.values and tail else None

    def rounds(cell: CellResult) -> list[float]:
        return cell.by_round(metric) if len(cell.by_round(metric)) > 1 and not tail else []

    if plotted.key is None:
        rows = [
            Dot(
                label=plotted.name(c),
                text=phrases.figure(c, metric),
                tip=plotted.tip(c, metric, *filter(None, [tail])),
                look=plotted.look(c),
                value=c.values[metric].value,
                interval=whisker(c),
                rounds=rounds(c),
                ceiling=ceilings.get(c),
            )
            for c in cells
        ]
        yield Chart(name, title, caption, Dots(metric_label(metric), rows, bars=not tail), tab)
        return
    series = [
        Series(
            label=line.label,
            look=line.look,
            dash=line.dash,
            points=[(plotted.x(cell), cell.values[metric].value) for cell in line.cells],
            tips=[plotted.tip(cell, metric, *filter(None, [tail])) for cell in line.cells],
            rounds=[(plotted.x(cell), value) for cell in line.cells for value in rounds(cell)],
            whiskers=[(plotted.x(cell), *ends) for cell in line.cells if (ends := whisker(cell))],
            ceiling=[(plotted.x(cell), ceilings[cell]) for cell in line.cells if cell in ceilings],
        )
        for line in lines
    ]
    log = METRICS[metric].kind == "latency" and _wide([cell.values[metric].value for cell in cells])
    yield Chart(name, title, caption, Lines(plotted.x_axis(), Axis(metric_label(metric), log), series), tab)


def _distribution(plotted: Plotted, cell: CellResult) -> Series:
    points, name = _quantiles(cell), phrases.label(plotted.report, cell.cell)
    tips = [
        Tip([name, f"{share:g}% of first tokens came within {wording.duration(ms)}"], cell.cell)
        if share % 25 == 0 < share
        else None
        for ms, share in points
    ]
    return Series(label=plotted.name(cell), look=plotted.look(cell), points=points, tips=tips)


def _quantiles(cell: CellResult) -> list[tuple[float, float]]:
    curves = [result.reduced.ttft_quantiles_ms for result in cell.rounds if result.reduced.ttft_quantiles_ms]
    return [(median(values), share) for share, *values in zip(QUANTILES, *curves, strict=True)]


def _wide(values: list[float]) -> bool:
    """Whether the values need a logarithmic axis."""
    return min(values) > 0 and max(values) > 15 * min(values)


_CHOOSERS: tuple[Callable[[Plotted], Iterator[Chart]], ...] = (
    matrix,
    parts,
    throughput,
    changes,
    frontier,
    power,
    latency,
    turns,
    distribution,
    ceiling,
)
CHARTS = {chart.__name__: chart for chart in _CHOOSERS}
