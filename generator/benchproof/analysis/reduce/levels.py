"""The interval that a cell's figure is set against a bound with."""

import math
from statistics import fmean

from msgspec import structs

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.analysis.reduce.order_statistics import percentile_interval
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, variance_of_mean
from benchproof.distributions import t_margin
from benchproof.metrics import METRICS


def level(cell: CellResult, metric: str, confidence: float) -> Estimate:
    """A percentile's interval covers both its rounds and its pooled requests. The first allows for the noise between
    launches, and the second for a tail that no single round is long enough to show."""
    estimate, rounds = cell.estimate(metric, confidence), cell.by_round(metric)
    if estimate.is_stated:
        return estimate
    spans = [estimate.ends] if estimate.has_interval else []
    if not spans and len(rounds) >= FEWEST_ROUNDS:
        margin = t_margin(len(rounds) - 1, confidence) * math.sqrt(variance_of_mean(rounds))
        spans.append((fmean(rounds) - margin, fmean(rounds) + margin))
    if pooled := _pooled_percentile(cell, metric, confidence):
        spans.append(pooled)
    ends = [end for span in spans for end in span]
    return (
        structs.replace(estimate, low=min(estimate.value, *ends), high=max(estimate.value, *ends)) if ends else estimate
    )


def _pooled_percentile(cell: CellResult, metric: str, confidence: float) -> tuple[float, float] | None:
    """None for any other metric, and without records of requests. An end is 0 or infinite where they are too few."""
    if metric == "user_tok_s":
        times = _pooled_percentile(cell, "tpot_p50_ms", confidence)
        return times and (1000 / times[1], 1000 / times[0] if times[0] else math.inf)
    family, percentile = METRICS[metric].family, METRICS[metric].percentile
    ranked = [result.reduced.ranked[family] for result in cell.rounds if family in result.reduced.ranked]
    if not percentile or not ranked:
        return None
    requests = min(sum(statistics.ranks[-1] for statistics in ranked), int(cell.get("completed") or 0))
    low, high = percentile_interval(ranked, percentile, requests, cell.failures.total(), confidence)
    return low or 0, high or math.inf
