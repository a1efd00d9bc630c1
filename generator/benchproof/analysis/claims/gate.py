"""Turns a run's judged claims into one outcome, for CI."""

from dataclasses import dataclass
from typing import Literal

from benchproof.analysis.assessment import CERTAINTIES, Certainty
from benchproof.analysis.claims import summed_up
from benchproof.analysis.claims.results import ClaimResult, Judgement
from benchproof.analysis.select.selection import Selection
from benchproof.record.lineage import latest_measured

Outcome = Literal[
    "regressed", "failed", "incomplete", "withheld", "runs-differ", "few-cases", "few-rounds", "uncertain", "noisy",
    "not-shown", "passed",
]  # fmt: skip


@dataclass(frozen=True)
class Gate:
    exit_code: int
    outcome: Outcome
    results: list[ClaimResult]  # the claims that decided it
    total: int  # of all the claims
    certainty: Certainty | None  # the least that was asked for


def decide(claims: list[ClaimResult], allow_not_shown: bool, certainty: Certainty | None = None) -> Gate:
    """Noise can be forgiven. Missing cells and failed requests can't: a broken candidate must not pass."""

    def gate(exit_code: int, outcome: Outcome, results: list[ClaimResult]) -> Gate:
        return Gate(exit_code, outcome, results, len(claims), certainty)

    if failed := [result for result in claims if result.status == "fails"]:
        is_regression = any(result.claim.no_worse_than_pct is not None for result in failed)
        return gate(1, "regressed" if is_regression else "failed", failed)
    if missing := [result for result in claims if "missing" in result.causes]:
        return gate(1, "incomplete", missing)
    if withheld := [result for result in claims if "withheld" in result.causes]:
        return gate(3, "withheld", withheld)
    if doubtful := [result for result in claims if "doubtful" in result.causes]:
        return gate(3, _why_doubtful(doubtful), doubtful)
    least = CERTAINTIES.index(certainty or "very-low")
    if unsure := [result for result in claims if CERTAINTIES.index(result.support.certainty) < least]:
        return gate(3, "uncertain", unsure)
    if unproven := [result for result in claims if result.status == "not-shown"]:
        is_noise = any("noisy" in result.causes for result in unproven)
        return gate(0 if allow_not_shown else 3, "noisy" if is_noise else "not-shown", unproven)
    return gate(0, "passed", claims)


def decide_case(result: ClaimResult, case: Judgement, allow_not_shown: bool, certainty: Certainty | None) -> Gate:
    """As if the claim had only this case."""
    return decide([summed_up(result.claim, [case])], allow_not_shown, certainty)


def can_be_extended(selection: Selection) -> bool:
    """True if the judged run is the one that `run --extend` would add to."""
    run, manifests = selection.judged, [run.manifest for run in selection.roles if not run.lender]
    return run is not None and run.finished and run.id in latest_measured(manifests)[-1:]


def _why_doubtful(results: list[ClaimResult]) -> Outcome:
    if all(case.is_between_runs for result in results for case in result.judgements if case.cause == "doubtful"):
        return "runs-differ"
    return "few-cases" if all(result.claim.metric == "pass_rate" for result in results) else "few-rounds"
