"""Rules on whether enough was measured."""

import math
from collections.abc import Iterator
from itertools import product
from statistics import median, stdev

from benchproof.analysis.coverage import covers
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.estimate import geometric_interval
from benchproof.analysis.reduce.order_statistics import SAMPLES_NEEDED
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.rules.bounds import out_of_reach
from benchproof.analysis.rules.measurement import credited
from benchproof.analysis.rules.rule import COUNTS, MEASURED, ROUNDS, gather, in_every_round, rule
from benchproof.analysis.stats.intervals import CONFIDENCE, FEWEST_ROUNDS, geometric_mean
from benchproof.metrics import METRICS, in_families, moved_by
from benchproof.record.types import Cell
from benchproof.text import wording

MOST_VERDICTS = 20
_MOST_SAMPLING_ERRORS = 2.5
_COUNTED = in_every_round(COUNTS.lack, lambda result: result.get("requests") or result.get("completed"))


@rule(
    "few-rounds", "caution", "Too few repeats", f"Measure at least {FEWEST_ROUNDS} rounds; 5 is better.", at_plan=True
)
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
    """The rounds' throughputs span over 10% of their median, and a round or an end of the interval lies over 10% from
    the reported figure. The rule is silent if failures, a stall, a cold start or the randomness of the requests explain
    the spread."""
    spreads = []
    for cell in experiment.cells:
        metric = cell.headline or ""
        mended = [_mended(result, metric) for result in cell.rounds if result.get(metric) is not None]
        values = cell.by_round(metric)
        if values and _is_unstable(values) and _is_unstable(mended) and not _is_sampling(cell, mended):
            spreads.append((_spread(values), cell, values))
    for spread, cell, values in sorted(spreads, key=lambda entry: -entry[0]):
        metric = str(cell.headline)
        text = (
            f"{cell.cell}: {wording.title(metric)} ran from {wording.number(min(values), metric)} to "
            f"{wording.quantity(max(values), metric)}, a spread of {spread:.0%}."
        )
        yield Issue(text, (cell.cell,), (metric,))


def _is_unstable(values: list[float]) -> bool:
    """A smaller spread is only noise, for which the intervals allow."""
    if _spread(values) <= 0.1:
        return False
    if min(values) <= 0 or (interval := geometric_interval(values, CONFIDENCE)) is None:
        return True
    return any(abs(value / geometric_mean(values) - 1) > 0.1 for value in (*values, *interval))


def _is_sampling(cell: CellResult, values: list[float]) -> bool:
    """True if the rounds differ no more than a few requests of unlike lengths or speeds would make them."""
    times = [result.reduced.ranked["e2e"] for result in cell.rounds if "e2e" in result.reduced.ranked]
    if not times or min(values) <= 0:
        return False
    errors = (math.log(each.at(0.84) / max(each.at(0.16), 1e-3)) / 2 / math.sqrt(each.ranks[-1]) for each in times)
    return stdev(map(math.log, values)) < _MOST_SAMPLING_ERRORS * median(errors)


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
    """One round's median latency is over twice that of the typical round and at least 5 ms higher, or its share within
    the SLO is 20 points below the cell's. No stall or cold start explains it."""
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
    """The server was not restarted for each round, so the interval leaves out the variation between launches."""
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
    "Raise `requests` or `rounds`.",
    at_plan=True,
    minor=True,
    needs=(_COUNTED,),
)
def few_samples(experiment: Experiment) -> Iterator[Issue]:
    """The spec asks for a p90, p95 or p99, or a source reports one, with under 36, 72 or 368 requests over all the
    rounds. Tail percentiles that nobody asked for are left off the page instead."""
    counts: dict[int, dict[Cell, float]] = {}
    metrics: dict[int, set[str]] = {}
    for cell in experiment.cells:
        for metric, part in product(experiment.given_metrics(cell), (cell, *cell.parts.values())):
            percentile = METRICS[metric].percentile
            if percentile and (metric in part.values or experiment.planned) and not part.supports(metric):
                counts.setdefault(percentile, {})[cell.cell] = part.get("completed") or part.get("requests") or 0
                metrics.setdefault(percentile, set()).add(metric)
    for percentile, by_cell in sorted(counts.items(), reverse=True):
        requests = f"{wording.span(by_cell.values())} {'request' if max(by_cell.values()) == 1 else 'requests'}"
        where = wording.count(len(by_cell), "cell")
        text = f"In {where}, p{percentile} rests on {requests}, and needs {SAMPLES_NEEDED[percentile]}."
        yield Issue(text, tuple(by_cell), tuple(name for name in METRICS if name in metrics[percentile]))


def _follows_the_spec(experiment: Experiment, cell: CellResult) -> bool:
    """False if `--set` or `--extend` may have given it other rounds than the spec does."""
    manifest = cell.results[-1].run.manifest
    is_changed = bool(manifest.extends) or len(manifest.overrides) > len(experiment.file.overrides)
    return cell.setup.is_measured and not is_changed


@rule(
    "claim-out-of-reach",
    "caution",
    "The design can't settle a claim",
    "Raise `rounds` or `requests`, or claim what this workload can show.",
    at_plan=True,
    bearing="describes",
)
def claim_out_of_reach(experiment: Experiment) -> list[Issue]:
    """A claim needs more rounds or requests than the spec allows, or is about the throughput of an open loop, which
    only follows the offered rate. `max_rounds` spends no rounds on such a claim."""
    spec, cells = experiment.spec, (cell for cell in experiment.cells if _follows_the_spec(experiment, cell))
    measured = [cell.cell for cell in cells if not any(result.reduced.overload for result in cell.rounds)]
    return gather(
        (f"A claim on {wording.title(claim.metric)} in {cell.workload} can't hold, as {issue.text}.", cell)
        for claim in spec.claims
        for cell in measured
        if covers(spec, claim, cell) and not (claim.relative and cell.variant == spec.baseline)
        if (issue := out_of_reach(spec, claim, cell))
    )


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


@rule(
    "many-comparisons",
    "note",
    "Many comparisons",
    "Measure fewer cells, or rely only on claims made beforehand.",
    is_footnote=True,
)
def many_comparisons(experiment: Experiment) -> Iterator[Issue]:
    """The page gives over 20 verdicts with intervals."""
    keys = ((cell.cell, metric) for cell in experiment.cells for metric in experiment.main_metrics[cell.sweep])
    shown = filter(None, map(experiment.comparisons.get, keys))
    levels = [comparison.log_ratio.confidence for comparison in shown if comparison.log_ratio]
    levels += [CONFIDENCE for pair in experiment.check_pairs if pair.cases and pair.is_accuracy]
    if len(levels) > MOST_VERDICTS:
        level = wording.level(min(levels))
        text = f"The tables give {len(levels)} verdicts at {level} confidence each, so some may be chance."
        yield Issue(f"{text} The findings allow for their number.")
