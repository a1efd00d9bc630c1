"""The issues that keep a figure from bearing out a claim. Each one's text completes "It was so, but ..."."""

import math

from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.inside import FEWEST_FOR_A_TREND
from benchproof.analysis.reduce.order_statistics import SAMPLES_NEEDED, percentile_interval
from benchproof.analysis.stats.intervals import CONFIDENCE, clopper_pearson
from benchproof.metrics import METRICS
from benchproof.record.types import Figure
from benchproof.spec.page import Claim
from benchproof.text import wording

MOST_UNLISTED = 0.01
UNBRACKETED = Issue("a search did not bracket the capacity", code="capacity-not-bracketed")
ROUNDS_LACK_FIGURE = Issue("some rounds lack the figure", code="missing-figure")
UNANSWERED_CASES = Issue("the baseline's errors and cut-off replies could overturn that", code="unanswered-cases")


def too_few(cell: CellResult, metric: str) -> Issue | None:
    """The cell's requests, over all its rounds, can't bound that percentile."""
    percentile = 50 if metric == "user_tok_s" else METRICS[metric].percentile
    count = cell.get("completed") or cell.get("requests")
    if percentile and count is not None and count < SAMPLES_NEEDED[percentile]:
        needed = SAMPLES_NEEDED[percentile]
        return _few(f"a p{percentile} needs {needed} requests, and {cell.cell.variant} has {count:.0f}")
    return None


def sampling_doubt(claim: Claim, cell: CellResult) -> Issue | None:
    """The requests kept to the bound, and that doesn't show that the server does."""
    if claim.metric == "slo_attainment" and claim.at_least and claim.at_least < 1:
        needed, sent = math.ceil(round(1 / (1 - claim.at_least), 6)), cell.get("requests")
        return _few(f"that share needs {needed} requests, and it has {sent:.0f}") if sent and sent < needed else None
    if claim.metric == "capacity_req_s" and claim.at_least and cell.setup.is_search:
        sent = min((probe.get("requests") or 0 for probe in cell.at_capacity), default=math.inf)
        if sent < FEWEST_FOR_A_TREND:
            return _few(
                f"a probe of {sent:.0f} requests is too short for a queue to show, and needs {FEWEST_FOR_A_TREND}"
            )
    if few := too_few(cell, claim.metric):
        return few
    if (interval := _percentile_ends(cell, claim.metric)) is None:
        return None
    if (end := interval[claim.at_most is not None]) is None:
        return _few("its requests are too few, or too many failed, to bound that percentile")
    level = wording.level(cell.confidence or CONFIDENCE)
    return None if claim.allows(end) else _few(f"its {level} interval reaches {wording.quantity(end, claim.metric)}")


def without_interval(claim: Claim, cell: CellResult) -> Issue | None:
    """Every round kept to the bound, and that is still no more than what these requests did."""
    sent = cell.get("requests") or cell.get("completed")
    if METRICS[claim.metric].percentile and not sent:
        return _few("the number of requests is unknown")
    if claim.metric == "slo_attainment" and sent:
        within = round((cell.get(claim.metric) or 0) * sent)
        low, high = clopper_pearson(within, int(sent), cell.confidence or CONFIDENCE)
        if not claim.allows(end := low if claim.at_most is None else high):
            return _few(f"{sent:.0f} requests leave it open as far as {wording.share(end)}")
    return None


def step_doubt(claim: Claim, cell: CellResult, holds: bool) -> Issue | None:
    """A capacity lies anywhere from the load that passed up to the one that failed."""
    tops = [
        value * result.search.step for result in cell.rounds if result.search and (value := result.get(claim.metric))
    ]
    top = (min if claim.at_most is None else max)(tops, default=None)
    if top is None or claim.allows(top) == holds:
        return None
    text = f"the search's step leaves it open up to {wording.quantity(top, claim.metric)}"
    return Issue(text, code="capacity-from-probes")


def always_behind(comparison: Comparison, needed_pct: float) -> Issue | None:
    """Every round gained less than is needed."""
    ours, theirs, is_paired = comparison.pair.samples(comparison.metric)
    if not is_paired:
        theirs = [comparison.pair.baseline.medians[comparison.metric].value] * len(ours)
    if any(comparison.sign * (a / b - 1) * 100 >= needed_pct for a, b in zip(ours, theirs, strict=True)):
        return None
    against = "" if is_paired else ", against the baseline's median"
    return Issue(f"it missed the threshold in every round{against}", code="always-behind")


def kl_doubt(claim: Claim, figure: Figure, holds: bool) -> Issue | None:
    """A measured KL covers only the tokens that a server lists, so it is a lower bound, and a mean over passages."""
    text = None
    if figure.interval is None:
        text = "it has no interval, so measure it again" if holds and claim.at_most is not None else None
    elif len({*map(claim.allows, figure.interval)}) > 1:
        text = "its 95% interval runs from {} to {}".format(*(wording.number(end, "kl") for end in figure.interval))
    elif holds == (claim.at_most is not None) and figure.unlisted and figure.unlisted >= MOST_UNLISTED:
        text = f"tokens that were not listed hold {wording.share(figure.unlisted)}, so the true KL may be higher"
    return Issue(text, code="fidelity-estimate") if text else None


def _percentile_ends(cell: CellResult, metric: str) -> tuple[float | None, float | None] | None:
    """The order-statistic interval of a percentile. None for any other metric, and without records of requests."""
    if metric == "user_tok_s":
        ends = _percentile_ends(cell, "tpot_p50_ms")
        return ends and (1000 / ends[1] if ends[1] else None, 1000 / ends[0] if ends[0] else None)
    family, percentile = METRICS[metric].family, METRICS[metric].percentile
    ranked = [result.reduced.ranked[family] for result in cell.rounds if family in result.reduced.ranked]
    if not percentile or not ranked:
        return None
    requests = min(sum(statistics.ranks[-1] for statistics in ranked), int(cell.get("completed") or 0))
    return percentile_interval(ranked, percentile, requests, cell.failures.total(), cell.confidence or CONFIDENCE)


def _few(text: str) -> Issue:
    return Issue(text, code="few-samples")
