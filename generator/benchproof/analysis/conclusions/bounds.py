"""What it takes for a figure to be shown to keep to an `at_most` or an `at_least`."""

import math

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.inside import FEWEST_FOR_A_TREND
from benchproof.analysis.reduce.order_statistics import SAMPLES_NEEDED, percentile_interval
from benchproof.analysis.stats.intervals import CONFIDENCE, clopper_pearson
from benchproof.analysis.weighing import Range
from benchproof.metrics import METRICS
from benchproof.record.types import Figure
from benchproof.spec.page import Claim
from benchproof.text import wording

MOST_UNLISTED = 0.01
_NEAR = 0.05


def meets(claim: Claim, value: float) -> bool:
    return value >= (claim.at_least or 0) if claim.at_most is None else value <= claim.at_most


def is_near(claim: Claim, value: float) -> bool:
    bound = _bound(claim)
    return METRICS[claim.metric].kind != "count" and value != bound and abs(value - bound) < _NEAR * abs(bound)


def said_by(claim: Claim, holds: bool) -> Range:
    return (_bound(claim), math.inf) if (claim.at_most is None) == holds else (-math.inf, _bound(claim))


def too_few(cell: CellResult, metric: str) -> str | None:
    """Why the cell's requests, over all its rounds, can't bound that percentile."""
    percentile = 50 if metric == "user_tok_s" else METRICS[metric].percentile
    count = cell.get("completed") or cell.get("requests")
    if percentile and count is not None and count < SAMPLES_NEEDED[percentile]:
        return f"a p{percentile} needs {SAMPLES_NEEDED[percentile]} requests, and {cell.cell.variant} has {count:.0f}"
    return None


def sampling_doubt(claim: Claim, cell: CellResult) -> str | None:
    """Why requests that kept to the bound don't show that the server does."""
    if claim.metric == "slo_attainment" and claim.at_least and claim.at_least < 1:
        needed, sent = math.ceil(round(1 / (1 - claim.at_least), 6)), cell.get("requests")
        return f"that share needs {needed} requests, and it has {sent:.0f}" if sent and sent < needed else None
    if claim.metric == "capacity_req_s" and claim.at_least and (sent := _in_passing_probe(cell)) < FEWEST_FOR_A_TREND:
        return f"a probe of {sent:.0f} requests is too short for a queue to show, and needs {FEWEST_FOR_A_TREND}"
    if few := too_few(cell, claim.metric):
        return few
    if (interval := percentile_ends(cell, claim.metric)) is None:
        return None
    end = interval[claim.at_most is not None]
    if end is None:
        return "its requests are too few, or too many failed, to bound that percentile"
    level = wording.level(cell.confidence or CONFIDENCE)
    return None if meets(claim, end) else f"its {level} interval reaches {wording.quantity(end, claim.metric)}"


def without_interval(claim: Claim, cell: CellResult) -> str | None:
    """Why a bound that every round kept to is still no more than what these requests did."""
    sent = cell.get("requests") or cell.get("completed")
    if METRICS[claim.metric].percentile and not sent:
        return "the number of requests is unknown"
    if claim.metric == "slo_attainment" and sent:
        low, high = clopper_pearson(
            round((cell.get(claim.metric) or 0) * sent), int(sent), cell.confidence or CONFIDENCE
        )
        end = low if claim.at_most is None else high
        return None if meets(claim, end) else f"{sent:.0f} requests leave it open as far as {wording.share(end)}"
    return None


def percentile_ends(cell: CellResult, metric: str) -> tuple[float | None, float | None] | None:
    """The order-statistic interval of a percentile. None for any other metric, and without records of requests."""
    if metric == "user_tok_s":
        ends = percentile_ends(cell, "tpot_p50_ms")
        return ends and (1000 / ends[1] if ends[1] else None, 1000 / ends[0] if ends[0] else None)
    family, percentile = metric.partition("_")[0], METRICS[metric].percentile
    ranked = [result.reduced.ranked[family] for result in cell.rounds if family in result.reduced.ranked]
    if not percentile or not ranked:
        return None
    requests = min(sum(one.ranks[-1] for one in ranked), int(cell.get("completed") or 0))
    return percentile_interval(ranked, percentile, requests, cell.failures.total(), cell.confidence or CONFIDENCE)


def step_doubt(claim: Claim, cell: CellResult, holds: bool) -> str | None:
    """A capacity lies anywhere from the load that passed up to the one that failed."""
    tops = [(r.get(claim.metric) or 0) * r.search.step for r in cell.rounds if r.search and r.get(claim.metric)]
    top = (min if claim.at_most is None else max)(tops, default=None)
    if top is None or meets(claim, top) == holds:
        return None
    return f"the search's step leaves it open up to {wording.quantity(top, claim.metric)}"


def kl_doubt(claim: Claim, figure: Figure, holds: bool) -> str | None:
    """A measured KL covers only the tokens that a server lists, so it is a lower bound, and a mean over passages."""
    if figure.interval is None:
        return "it has no interval, so measure it again" if holds and claim.at_most is not None else None
    low, high = figure.interval
    if meets(claim, low) != meets(claim, high):
        return f"its 95% interval runs from {wording.number(low, 'kl')} to {wording.number(high, 'kl')}"
    if holds == (claim.at_most is not None) and (figure.unlisted or 0) >= MOST_UNLISTED:
        return f"tokens that were not listed hold {wording.share(figure.unlisted or 0)}, so the true KL may be higher"
    return None


def _in_passing_probe(cell: CellResult) -> float:
    return (
        min((probe.get("requests") or 0 for probe in cell.at_capacity), default=math.inf)
        if cell.results[-1].search
        else math.inf
    )


def _bound(claim: Claim) -> float:
    return claim.at_least or 0 if claim.at_most is None else claim.at_most
