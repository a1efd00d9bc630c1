"""The issues that keep a figure from bearing out a claim. Each one's text completes "It was so, but ..."."""

import math

from benchproof.analysis.compare.comparisons import FEWEST_RUNS
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.order_statistics import SAMPLES_NEEDED
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, requests_to_show
from benchproof.metrics import METRICS
from benchproof.record.types import Cell, Figure
from benchproof.spec.model import Spec
from benchproof.spec.page import Claim
from benchproof.spec.slo import SEARCHED
from benchproof.spec.workload import Workload
from benchproof.text import wording

MOST_UNLISTED = 0.01
UNBRACKETED = Issue("a search did not bracket the capacity", code="capacity-not-bracketed")
ROUNDS_LACK_FIGURE = Issue("some rounds lack the figure", code="missing-figure")
UNCOUNTED = Issue("the number of requests is unknown", code="few-samples")
UNANSWERED_CASES = Issue(
    "the baseline's errors and cut-off or unmarked replies could overturn that", code="unanswered-cases"
)


def requests_needed(claim: Claim) -> int | None:
    """The fewest, over all rounds, with which the claim can hold."""
    if claim.metric == "slo_attainment" and claim.at_least and claim.at_least < 1:
        return requests_to_show(claim.at_least)
    percentile = 50 if claim.metric == "user_tok_s" else METRICS[claim.metric].percentile
    return SAMPLES_NEEDED[percentile] if percentile and (percentile > 50 or not claim.relative) else None


def too_few(claim: Claim, cell: CellResult) -> Issue | None:
    count, needed = cell.get("completed") or cell.get("requests"), requests_needed(claim)
    if needed is None or count is None or count >= needed:
        return None
    return Issue(f"{_what(claim)} needs {needed} requests, and {cell.cell.variant} has {count:.0f}", code="few-samples")


def out_of_reach(spec: Spec, claim: Claim, cell: Cell) -> Issue | None:
    """The spec's design can't bear the claim out at this cell, whatever the results are."""
    workload, rounds = spec.workloads.get(cell.workload), max(spec.rounds, spec.max_rounds or 0)
    if workload is None or (not workload.search and (cell.rate or cell.concurrency) not in workload.loads):
        return None  # it was measured under another spec
    needed, each = requests_needed(claim), workload.requests_given(cell)
    if each is None and workload.load_kind == "closed" and not workload.search:
        each = workload.requests_at(cell)
    text = None
    if claim.relative and rounds < FEWEST_ROUNDS and not spec.following_variants:
        text = f"a change needs {FEWEST_ROUNDS} rounds for an interval, and the spec has {rounds}"
    elif claim.better_by_pct is not None and (runs := _baseline_runs(spec)) and runs < FEWEST_RUNS:
        text = f"a gain over earlier runs needs {FEWEST_RUNS} of them, and `run_count` is {runs}"
    elif (offered := _most_offered(workload, cell, claim.metric)) and (claim.at_least or 0) > offered:
        text = f"no more than {offered:g} is ever offered"
    elif needed and each and (most := each * workload.most_turns * rounds) < needed:
        text = f"{_what(claim)} needs {needed} requests, and {wording.count(rounds, 'round')} have {most}"
    elif claim.relative and cell.rate and METRICS[claim.metric].family in ("throughput", "total", "request-rate"):
        text = "an open loop's throughput is the offered rate, unless the server is overloaded"
    return Issue(text, code="claim-out-of-reach") if text else None


def _baseline_runs(spec: Spec) -> int | None:
    return (
        spec.variants[spec.baseline].run_count if spec.baseline and spec.baseline in spec.following_variants else None
    )


def _most_offered(workload: Workload, cell: Cell, metric: str) -> float | None:
    if workload.search and metric in SEARCHED:
        return workload.search.max
    return cell.rate if metric in ("req_s", "goodput_req_s") else None


def step_doubt(claim: Claim, cell: CellResult) -> Issue | None:
    """A capacity lies anywhere from the load that passed up to the one that failed."""
    value = cell.values[claim.metric].value
    top = value * math.exp(METRICS[claim.metric].sign * cell.log_step)
    if claim.allows(top) == claim.allows(value):
        return None
    text = f"the search's step leaves it open up to {wording.quantity(top, claim.metric)}"
    return Issue(text, code="capacity-from-probes")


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


def _what(claim: Claim) -> str:
    return "that share" if claim.metric == "slo_attainment" else f"a p{METRICS[claim.metric].percentile or 50}"
