"""What a reader who stopped at a variant's speed would be sorry to have missed."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from benchproof.analysis.assess import NOTABLE_PCT, Judge
from benchproof.analysis.assessment import Change, CheckChange
from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.compare.failures import failed_alike
from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.issues import log_ratio
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS, Metric, in_families
from benchproof.spec.slo import ATTAINMENT

# These only say again what throughput or a latency says.
_ECHOES = in_families("user-speed", "prefill-speed", "total", "steady", "request-rate")
_ECHOES |= {"output_tok_s_per_gpu", "joules_per_token"}
_NOTABLE = math.log1p(NOTABLE_PCT / 100)


@dataclass(frozen=True)
class WeakerChecks:
    worse: list[CheckChange]  # than the baseline, beyond chance
    perhaps_worse: list[str]  # the checks in which it passed fewer cases than the baseline, which may be chance
    behind_another: list[str]  # those in which some other variant passed more


@dataclass(frozen=True, kw_only=True)
class Drawbacks:
    gpus: tuple[int, int] | None  # its own and its rival's, if they differ
    failing: list[CellResult]  # its cells with failed requests
    failed_alike: bool  # the same prompts failed on its rival, so that the rest were compared
    least_within_slo: CellResult | None  # its cell with the smallest share within the SLO, if that is too small
    checks: WeakerChecks
    is_kl_over_limit: bool
    loss: Change | None  # its gravest in another figure


def find_drawbacks(
    judge: Judge, claims: Sequence[ClaimResult], pairs: Sequence[Pair], others: list[Change]
) -> Drawbacks:
    """Of the variant that is each pair's candidate. `others` are its notable changes in other figures."""
    first, (ours, theirs) = pairs[0].candidate.cell, (side.setup.gpus for side in pairs[0].sides)
    cells = (
        cell for cell in judge.experiment.cells if (cell.cell.group, cell.cell.variant) == (first.group, first.variant)
    )
    shares = {p.candidate: share for p in pairs if (share := p.candidate.get("slo_attainment")) is not None}
    failed = (result.claim for result in claims if result.status == "fails")
    failing = [cell for cell in cells if cell.failures]
    return Drawbacks(
        gpus=(ours, theirs) if ours and theirs and ours != theirs else None,
        failing=failing,
        failed_alike=bool(failing) and set(failing) <= {pair.candidate for pair in pairs if failed_alike(*pair.sides)},
        least_within_slo=min((c for c in shares if shares[c] < ATTAINMENT), key=shares.__getitem__, default=None),
        checks=weaker_checks(judge, first.variant),
        is_kl_over_limit=any(claim.metric == "kl" and claim.variant == first.variant for claim in failed),
        loss=next((change for change in others if change.gain_pct < -NOTABLE_PCT), None),
    )


def weaker_checks(judge: Judge, variant: str) -> WeakerChecks:
    checks = [result.check for result in judge.experiment.checks if result.interval]
    passed = {(check.variant, check.name): check.passed or 0 for check in checks}
    most = {name: max(count for (_, other), count in passed.items() if other == name) for _, name in passed}
    weaker = [name for (who, name), count in passed.items() if who == variant and count < most[name]]
    changes = [change for change in judge.check_changes if change.candidate.check.variant == variant]
    worse = [change for change in changes if change.verdict == "worse"]
    unsettled = [c.name for c in changes if c.verdict == "inconclusive" and c.baseline.check.passed == most[c.name]]
    told = {*unsettled, *(change.name for change in worse)}
    return WeakerChecks(worse, [name for name in weaker if name in unsettled], [n for n in weaker if n not in told])


def notable_changes(judge: Judge, pairs: Sequence[Pair], told: Collection[str], among: int) -> list[Change]:
    """For each kind of figure, its largest gain and its largest loss, leaving out the metrics that are `told` already.

    One in a usual metric stands first, and a gain counts only there. Those share half of the risk of a false finding,
    and the others the rest, with as many more for each of `among` variants.
    """
    candidates, band = [], math.log1p(judge.spec.noise_band_pct / 100)
    looked_at = Counter[bool]()
    for pair in pairs:
        usual = judge.experiment.usual_metrics[pair.candidate.sweep]
        for name, theirs in pair.baseline.values.items():
            ours, metric = pair.candidate.get(name), METRICS[name]
            if ours and theirs.value and metric.comparable and name not in told and name not in _ECHOES:
                looked_at[name not in usual] += 1
                gain = metric.sign * log_ratio(ours, theirs.value)
                if metric.family == "itl" and (_follows_the_pace(pair, gain) or _is_from_larger_events(pair, gain)):
                    continue
                if abs(gain) > band / 2 and (name in usual or gain < 0):
                    candidates.append((name not in usual, -abs(gain), gain > 0, pair, metric))
    largest: dict[tuple[str, bool], Change] = {}
    for is_unusual, _, is_gain, pair, metric in sorted(candidates, key=lambda candidate: candidate[:2]):
        kind = (metric.family if metric.kind == "latency" else metric.name, is_gain)
        if kind not in largest and _has_enough_requests(pair, metric) and not pair.repeats_ttft(metric.name):
            change = judge.between(pair.candidate, pair.baseline, metric.name)
            change = judge.picked(change, 2 * among * looked_at[is_unusual])
            if change.has_moved and (change.verdict != "indicative" or abs(change.gain_pct) > NOTABLE_PCT):
                largest[kind] = change
    return list(largest.values())


def event_growth(pair: Pair) -> float:
    """The log of how many times as many tokens the candidate's events hold, as with speculation. 0 if about as many."""
    for statistic in ("mean", "p50"):
        figures = [(side.get(f"itl_{statistic}_ms"), side.get(f"tpot_{statistic}_ms")) for side in pair.sides]
        if len(sizes := [max(1, pause / pace) for pause, pace in figures if pause and pace]) == len(figures):
            growth = log_ratio(sizes[0], sizes[1])
            return growth if abs(growth) > _NOTABLE else 0
    return 0


def _follows_the_pace(pair: Pair, gain: float) -> bool:
    """True if the pauses between events have changed by about as much as the time per token, which is told anyway."""
    ours, theirs = (side.get("tpot_p50_ms") for side in pair.sides)
    if not ours or not theirs:
        return False
    pace = log_ratio(theirs, ours)
    return abs(pace) > _NOTABLE and abs(gain - pace) < _NOTABLE


def _is_from_larger_events(pair: Pair, gain: float) -> bool:
    """True if the pauses between events have changed by no more than the tokens in each event explain."""
    growth = event_growth(pair)
    return gain * growth < 0 and abs(gain) < abs(growth) + _NOTABLE


def _has_enough_requests(pair: Pair, metric: Metric) -> bool:
    if metric.percentile is None or metric.percentile <= 50:
        return True
    return all(side.get("completed") and side.supports(metric.name) for side in pair.sides)
