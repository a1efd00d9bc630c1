"""Judges a claim that was written with the results in view, as an article's is.

Its outcome is that of the same claim in a spec. But a spec's claim has a risk of its own only because it was made in
advance. An author who has seen the results can pick the luckiest of many, so all of those share one risk
(Bonferroni), and a claim that doesn't hold at that level has low certainty.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

from msgspec import structs

from benchproof.analysis.assess import Judge, assess, support
from benchproof.analysis.assessment import Doubt, Region
from benchproof.analysis.claims import judge_claim, summed_up
from benchproof.analysis.claims.results import ClaimResult, Judgement, Level
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.doubts import Doubts
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.findings import CheckResult
from benchproof.analysis.reduce.levels import level
from benchproof.analysis.rules import Limitation
from benchproof.analysis.stats.intervals import CONFIDENCE, FEWEST_ROUNDS, clopper_pearson, one_sided
from benchproof.spec.page import Claim

CHOSEN_AFTERWARDS = Issue(
    "it was chosen after seeing the results, and could be the luckiest of many",
    code="chosen-afterwards",
    title="Chosen after seeing the results, and could be the luckiest of many",
)


def judge_afterwards(
    experiment: Experiment, limitations: Sequence[Limitation], authors: Sequence[Issue], claim: Claim
) -> ClaimResult:
    judge = Judge(experiment, Doubts(experiment.spec, limitations, authors))
    result = judge_claim(judge, claim)
    if result.status != "holds":
        return result
    among, picked = _choices(experiment, claim), [Doubt(CHOSEN_AFTERWARDS, decides=True)]
    cases = [
        case if _stands(judge, claim, case, among) else replace(case, support=support([case.support], picked))
        for case in result.judgements
    ]
    return summed_up(claim, cases)


def is_indicative(result: ClaimResult) -> bool:
    """True if the figures meet the claim, and all that keeps it from being shown is too few rounds for an interval."""
    return result.status == "not-shown" and all(
        case.cause == "noisy" and isinstance(case.evidence, Comparison) and case.evidence.log_ratio is None
        for case in result.deciding
    )


def _choices(experiment: Experiment, claim: Claim) -> int:
    """How many such claims the report offers: one for each interval in its main metrics, or in that of the claim."""
    if claim.metric == "pass_rate":
        return max(1, len(experiment.check_pairs if claim.relative else experiment.checks))
    figures = [
        (cell, metric) for cell in experiment.cells for metric in {*experiment.usual_metrics[cell.sweep], claim.metric}
    ]
    if claim.relative:
        comparisons = (experiment.comparisons.get((cell.cell, metric)) for cell, metric in figures)
        return max(1, sum(bool(comparison and comparison.log_ratio) for comparison in comparisons))
    return max(1, sum(len(cell.by_round(metric)) >= FEWEST_ROUNDS for cell, metric in figures))


def _stands(judge: Judge, claim: Claim, case: Judgement, among: int) -> bool:
    """Whether the case holds as one of so many. One that has no interval has nothing to widen."""
    region = Region(*claim.allowed)
    # A check's interval has two ends, so it has half the risk at each already.
    for_checks = max(CONFIDENCE, one_sided(CONFIDENCE, among))
    match case.evidence:
        case Comparison(log_ratio=ratio) if ratio:
            shared = ratio._replace(confidence=1 - (1 - ratio.confidence) / among)
            comparison = structs.replace(case.evidence, log_ratio=shared)
            return judge.gain(comparison, claim.least_gain_pct).outcome == "yes"
        case Level(estimate=estimate, source=cell) if cell and estimate.has_interval:
            if estimate.basis == "worst-round":
                return True
            wider = level(cell, claim.metric, one_sided(cell.confidence or CONFIDENCE, among))
            return assess(wider, region).outcome == "yes"
        case CheckResult(check=check):
            return all(map(region.holds, clopper_pearson(check.passed or 0, check.total or 0, for_checks)))
        case CheckPair(change=change) if change:
            # Its interval is not worked out at other levels, so its lower arm is stretched as a normal one would be.
            stretch = NormalDist().inv_cdf((1 + for_checks) / 2) / NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
            return change.value - (change.value - change.low) * stretch >= claim.least_gain_pct
    return True
