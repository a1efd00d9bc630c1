"""Rules on whether enough was measured."""

from collections.abc import Iterator
from statistics import median

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.order_statistics import SAMPLES_NEEDED
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.rules.measurement import credited
from benchproof.analysis.rules.rule import COUNTS, MEASURED, ROUNDS, gather, in_every_round, rule
from benchproof.analysis.stats.intervals import CONFIDENCE, FEWEST_ROUNDS
from benchproof.metrics import METRICS, in_families, moved_by
from benchproof.record.types import Cell
from benchproof.text import wording

_TAILS = {percentile: needed for percentile, needed in SAMPLES_NEEDED.items() if percentile > 50}
MOST_VERDICTS = 20
_COUNTED = in_every_round(COUNTS.lack, lambda result: result.get("requests") or result.get("completed"))


@rule("few-rounds", "caution", "Few rounds", f"Measure at least {FEWEST_ROUNDS} rounds; 5 is better.", at_plan=True)
def few_rounds(experiment: Experiment) -> Iterator[Issue]:
    """A cell has under 3 rounds."""
    by_count: dict[int, list[Cell]] = {}
    for cell in experiment.cells:
        if len(cell.rounds) < FEWEST_ROUNDS:
            by_count.setdefault(len(cell.rounds), []).append(cell.cell)
    for rounds, cells in sorted(by_count.items()):
        basis = wording.count(rounds, "round") if rounds else "a single figure with no rounds behind it"
        yield Issue(
            f"{_subject(experiment, cells)} only {basis}, so noise is unknown and no change has an interval.",
            tuple(cells),
        )


def _subject(experiment: Experiment, cells: list[Cell]) -> str:
    if len(cells) == 1:
        return f"{cells[0]} has"
    return "Every cell has" if len(cells) == len(experiment.cells) else f"{len(cells)} cells have"


@rule(
    "unstable",
    "caution",
    "Unstable throughput",
    "Quiet the machine, lengthen the rounds, or warm up for longer.",
    bearing="describes",
    needs=(ROUNDS,),
)
def unstable(experiment: Experiment) -> Iterator[Issue]:
    """Throughput's (max - min) / median over the rounds is above 10%, and neither failed requests, a stall, a cold
    start nor an open loop's own arrivals explain it."""
    spreads = []
    for cell in experiment.cells:
        metric = cell.headline or ""
        mended = [_mended(result, metric) for result in cell.rounds if result.get(metric) is not None]
        values = cell.by_round(metric)
        if values and min(_spread(values), _spread(mended)) > 0.1:
            spreads.append((_spread(values), cell, values))
    for spread, cell, values in sorted(spreads, key=lambda entry: -entry[0]):
        metric = str(cell.headline)
        text = (
            f"{cell.cell}: {wording.title(metric)} ran from {wording.number(min(values), metric)} to "
            f"{wording.quantity(max(values), metric)}, a spread of {spread:.0%}."
        )
        yield Issue(text, (cell.cell,), (metric,))


def _spread(values: list[float]) -> float:
    return (max(values) - min(values)) / (median(values) or max(values) or 1)


def _mended(result: Result, metric: str) -> float:
    value = (credited(result) | result.reduced.warm | result.reduced.unstalled).get(metric, result.get(metric) or 0)
    sent, rate = result.get("sent_req_s"), result.header.cell.rate
    return value * rate / sent if sent and rate and not result.reduced.overload else value


@rule(
    "bad-round",
    "caution",
    "One round was far worse",
    "Find what happened in that round, and measure again.",
    needs=(ROUNDS,),
)
def bad_round(experiment: Experiment) -> Iterator[Issue]:
    """A round with no stall or cold start has a median latency over twice the rounds' median and 5 ms above it, or a
    share within the SLO that is 0.2 below the cell's."""
    for cell in experiment.cells:
        plain = [r for r in cell.rounds if not (r.reduced.stalls or r.reduced.cold_start or r.reduced.overload)]
        for metric in ("slo_attainment", "ttft_p50_ms", "tpot_p50_ms", "e2e_p50_ms"):
            if metric not in cell.medians:
                continue
            usual = cell.medians[metric].value
            if bad := [result for result in plain if _is_bad(result, metric, usual)]:
                worst = max(bad, key=lambda result: abs((result.get(metric) or 0) - usual))
                text = (
                    f"{cell.cell}: round {worst.header.number} had {wording.title(metric)} "
                    f"{wording.quantity(worst.get(metric), metric)}, and the median {wording.number(usual, metric)}."
                )
                yield Issue(text, (cell.cell,), rounds=(worst,))
                break


def _is_bad(result: Result, metric: str, usual: float) -> bool:
    if (value := result.get(metric)) is None:
        return False
    return value < usual - 0.2 if metric == "slo_attainment" else value > max(2 * usual, usual + 5)


@rule(
    "shared-launch",
    "caution",
    "All rounds share one launch",
    "Let benchproof launch the engine, with `restart: round`.",
    at_plan=True,
    needs=(MEASURED,),
)
def shared_launch(experiment: Experiment) -> list[Issue]:
    """A measured cell's rounds come from one launch or a few, or from a server that benchproof did not restart."""
    found = []
    for cell in experiment.cells:
        launches = {(result.run, result.header.launch) for result in cell.rounds}
        mode = cell.launch.mode if cell.launch else "imported"
        if mode != "imported" and len(cell.rounds) > (1 if mode == "attached" else len(launches)):
            few = "one launch" if len(launches) == 1 else wording.count(len(launches), "launch")
            how = "a server that benchproof does not restart" if mode == "attached" else few
            name = experiment.spec.variant_title(cell.cell.variant)
            text = f"The rounds of {name} come from {how}, so intervals leave out the noise between launches."
            found.append((text, cell.cell))
    return gather(found)


@rule(
    "few-samples",
    "caution",
    "Tail percentiles rest on few requests",
    "Raise `requests`, or leave these percentiles out with `page.metrics`.",
    at_plan=True,
    minor=True,
    needs=(_COUNTED,),
)
def few_samples(experiment: Experiment) -> Iterator[Issue]:
    """A shown p90, p95 or p99 rests on under 36, 72 or 368 requests a round, in a cell or in a part of a mix."""
    for percentile, needed in sorted(_TAILS.items(), reverse=True):
        counts: dict[Cell, float] = {}
        metrics: dict[str, None] = {}
        for cell in experiment.cells:
            shown = [name for name in _shown(experiment, cell) if METRICS[name].percentile == percentile]
            sizes = [part.fewest_in_a_round("completed", "requests") for part in (cell, *cell.parts.values())]
            if shown and (count := min(filter(None, sizes), default=needed)) < needed:
                counts[cell.cell] = count
                metrics |= dict.fromkeys(shown)
        if counts:
            requests = f"{wording.span(counts.values())} {'request' if max(counts.values()) == 1 else 'requests'}"
            where = wording.count(len(counts), "cell")
            text = f"In {where}, p{percentile} rests on {requests} a round, and needs {needed}."
            yield Issue(text, tuple(counts), tuple(metrics))


def _shown(experiment: Experiment, cell: CellResult) -> list[str]:
    """A design has no figures yet, so there it is the latencies that the page would show."""
    if not experiment.planned or cell.setup.is_search:
        return experiment.shown_metrics(cell)
    chosen = experiment.spec.page.metrics is not None
    return [name for name in METRICS if not chosen or name in experiment.spec.named_metrics]


@rule(
    "single-wave",
    "caution",
    "No steady state",
    "Send at least two requests for each stream.",
    at_plan=True,
    reach=moved_by("duration") | in_families("ttft", "first_answer"),
    needs=(_COUNTED,),
)
def single_wave(experiment: Experiment) -> Iterator[Issue]:
    """A closed-loop round has under two requests for each stream."""
    found = []
    for cell in experiment.cells:
        streams, requests = cell.cell.concurrency, cell.fewest_in_a_round("requests", "completed")
        if streams and requests and requests < 2 * streams and cell.load_kind == "closed" and not cell.cell.rate:
            load = f"{wording.count(requests, 'request')} on {wording.count(streams, 'stream')}"
            found.append(Issue(f"{cell.cell}: {load} is one wave.", (cell.cell,)))
    if found:
        yield Issue(f"{found[0].text} Its start and its end are much of what is measured.", found[0].cells)
        yield from found[1:]


@rule("many-comparisons", "note", "Many comparisons", "Measure fewer cells, or rely only on claims made beforehand.")
def many_comparisons(experiment: Experiment) -> Iterator[Issue]:
    """The page gives over 20 verdicts with intervals."""
    keys = ((cell.cell, metric) for cell in experiment.cells for metric in experiment.main_metrics[cell.sweep])
    shown = filter(None, map(experiment.comparisons.get, keys))
    levels = [comparison.log_ratio.confidence for comparison in shown if comparison.log_ratio]
    levels += [CONFIDENCE for pair in experiment.check_pairs if pair.cases and pair.is_accuracy]
    if len(levels) > MOST_VERDICTS:
        level = wording.level(min(levels))
        yield Issue(f"The page gives {len(levels)} verdicts at {level} confidence each, so some may be chance.")
