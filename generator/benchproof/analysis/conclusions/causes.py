"""Why a variant differs from the baseline.

The change in a request's time is split into queue, prefill, decode and what lies outside the engine. The part that
moved most is then followed to its root: a counter that explains it, or a slower step that lengthened the queue.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from benchproof.analysis.assess import Judge, assess, support
from benchproof.analysis.assessment import Change, Region
from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.conclusions.change import Changed
from benchproof.analysis.conclusions.conclusion import Conclusion, citing
from benchproof.analysis.conclusions.time_split import (
    Part,
    Reading,
    TimeSplit,
    decode_per_token,
    moved,
    split_time,
    whole_for,
)
from benchproof.analysis.issues import log_ratio
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.stats.differences import Difference
from benchproof.metrics import METRICS

Root = Literal["cache-misses", "preemption", "speculation", "throttling"]
CauseName = Literal[Part, Root, "unknown"]

_LEADING_SHARE = 0.5  # of the change, which a part must have to be its cause
_OVERCOUNT = 0.03  # of a request's time. An engine that accounts for more than the client saw can't be believed
_SLOWER_STEP = 0.05  # prefill or decode must move by this share to have moved anything else
_FAR_MORE = 1.5
_LEAST_HIT_GAP = 0.01  # a miss rate is taken to be at least this, or a ratio of two could be infinite
_FULL = 0.9  # of the KV cache


@dataclass(frozen=True)
class Counter:
    """An engine's counter, and the least change in it that is worth a reader's attention."""

    metric: str
    least: float
    root: Root | None = None


_COUNTERS = (
    Counter("preemptions", 0.05, "preemption"),  # for each request
    Counter("prefix_hit_rate", 0.1, "cache-misses"),
    Counter("spec_accept_len", 0.05, "speculation"),
    Counter("throttled_share", 0.1, "throttling"),
    Counter("queue_depth", 0.5),
    Counter("running_batch", 0.5),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Cause(Conclusion):
    kind = "cause"
    change: Change
    cause: CauseName
    split: TimeSplit | None  # None if the engine did not time its parts
    leading: Part | None  # the part that has most of the change
    is_overcounted: bool  # the engine's parts come to more than the client saw
    counters: dict[str, Difference]  # those that moved, by metric. The one behind the cause comes first
    is_cache_full: bool  # on the side with the longer queue

    @property
    def is_loss(self) -> bool:
        return self.change.gain_pct < 0


def with_causes(judge: Judge, claims: Sequence[ClaimResult], told: Sequence[Changed]) -> Iterator[Changed | Cause]:
    """Each variant's changes, and after them their causes."""
    failed = [case.evidence for result in claims for case in result.judgements if case.status == "fails"]
    claimed = [judge.between(*one.pair.sides, one.metric) for one in failed if isinstance(one, Comparison)]
    by_variant: dict[tuple[str | None, str], list[Changed]] = {}
    for changed in told:
        by_variant.setdefault((changed.cases[0].cell.group, changed.variant), []).append(changed)
    for subject, conclusions in by_variant.items():
        yield from conclusions
        own = [change for change in claimed if (change.cell.group, change.cell.variant) == subject]
        yield from _causes(judge, own, [case for changed in conclusions for case in changed.cases if case.has_moved])


def _causes(judge: Judge, claimed: list[Change], moved_cases: list[Change]) -> list[Cause]:
    """The cause of a failed claim, or else of the change that costs or saves a request the most time.

    One fault moves several times, as fewer slots lengthen the queue and quicken the decode. So a second cause is given
    only if it can't follow from the first.
    """
    largest: dict[tuple[str, bool], Change] = {}
    for change in sorted([*claimed, *moved_cases], key=lambda change: (change not in claimed, -_log_size(change))):
        if METRICS[change.metric].moved_by and change.change_pct:
            largest.setdefault((whole_for(change.metric), change.gain_pct > 0), change)
    found = [*filter(None, (_explain(judge, change) for change in largest.values()))]
    found.sort(key=lambda one: (one.change not in claimed, one.cause == "unknown", -_share_of_a_request(one)))
    if not found:
        return []
    alike = [one for one in found if (one.cause, one.is_loss) == (found[0].cause, found[0].is_loss)]
    # A latency says more than the throughput that follows from it.
    first = min(alike, key=lambda one: (one.change not in claimed, METRICS[one.change.metric].kind != "latency"))
    return [first, *[other for other in found if _are_apart(first, other)][:1]]


def _log_size(change: Change) -> float:
    return abs(log_ratio(100 + (change.change_pct or 0), 100))


def _share_of_a_request(cause: Cause) -> float:
    baseline, split = cause.change.pair.baseline, cause.split
    if split is None or not (e2e_ms := baseline.get("e2e_mean_ms")):
        return 0
    tokens = (baseline.get("output_tokens") or 1) / (baseline.get("completed") or 1)
    return abs(split.total.value) * (tokens if split.whole == "tpot_mean_ms" else 1) / e2e_ms


def _are_apart(first: Cause, other: Cause) -> bool:
    names = {first.cause, other.cause}
    if len(names) < 2 or "unknown" in names:
        return False
    return names <= {*get_args(Root), "outside-engine"} or (
        "outside-engine" in names and first.is_loss == other.is_loss
    )


def _explain(judge: Judge, change: Change) -> Cause | None:
    """None if the engine has told nothing that bears on it."""
    pair, way = change.pair, 1 if change.gain_pct < 0 else -1  # the way in which the time should have moved
    split, counters = split_time(pair, whole_for(change.metric)), _moved_counters(pair)
    if split is None and not counters:
        return None
    is_overcounted = split is not None and _is_overcounted(split)
    leading = _leading_part(split, way, counters) if split and not is_overcounted else None
    cause = _root(pair, leading, way, counters) if leading else "unknown"
    behind = [counter.metric for counter in _COUNTERS if counter.root == cause]
    slower = pair.candidate if way > 0 else pair.baseline
    evidence = [assess(_size(split.time_of(leading), way), Region(low=0))] if split and leading else []
    return Cause(
        support=support([judge.stated_changes([change]), *evidence], is_open=cause == "unknown"),
        cited=citing([change]),
        change=change,
        cause=cause,
        split=split,
        leading=leading,
        is_overcounted=is_overcounted,
        counters={metric: counters[metric] for metric in (*behind, *counters)},
        is_cache_full=(slower.get("kv_usage_max") or 0) >= _FULL,
    )


def _size(part: Difference, way: int) -> Estimate:
    value = way * part.value
    if part.margin is None:
        return Estimate(value, "difference")
    return Estimate(value, "difference", value - part.margin, value + part.margin)


def _is_shown(part: Difference | None, way: int, least: float = 0) -> bool:
    """Whether it moved that way, by at least so much, and by more than its noise."""
    return part is not None and way * part.value > max(least, part.margin or 0)


def _is_overcounted(split: TimeSplit) -> bool:
    rest, total = split.parts["outside-engine"], split.total
    return rest.before < -_OVERCOUNT * total.before or rest.after < -_OVERCOUNT * total.after


def _leading_part(split: TimeSplit, way: int, counters: dict[str, Difference]) -> Part | None:
    part = max(split.parts, key=lambda name: way * split.parts[name].value)
    if way * split.total.value <= 0 or not _is_shown(split.parts[part], way, _LEADING_SHARE * way * split.total.value):
        return None
    if part == "outside-engine" and split.lacks_queue and _is_shown(counters.get("queue_depth"), way):
        return "queue"
    return part


def _root(pair: Pair, leading: Part, way: int, counters: dict[str, Difference]) -> CauseName:
    if leading == "outside-engine":
        return leading
    steps: dict[Part, Reading] = {"prefill": lambda result: result.get("server_prefill_ms"), "decode": decode_per_token}
    growth = {part: _growth(moved(pair, read), way) for part, read in steps.items()}
    if _is_shown(counters.get("preemptions"), way):
        return "preemption"
    if growth["prefill"] and _misses_explain(counters.get("prefix_hit_rate"), growth["prefill"], way):
        return "cache-misses"
    if growth["decode"] and _speculation_explains(counters.get("spec_accept_len"), way):
        return "speculation"
    if any(growth.values()) and _is_shown(counters.get("throttled_share"), way):
        return "throttling"
    # Other requests' prefills interrupt a decode, so a far slower prefill slows that too.
    slower_step: Part = "prefill" if growth["prefill"] > _FAR_MORE * growth["decode"] else "decode"
    if leading == "queue":  # a request that holds its place for longer keeps the next one waiting
        return slower_step if any(growth.values()) and not _has_fewer_places(pair, way) else leading
    return slower_step if leading == "decode" and pair.candidate.cell.concurrency != 1 else leading


def _growth(step: Difference | None, way: int) -> float:
    """The log of the factor by which a step of the engine's moved that way. 0 unless it clearly did."""
    if step is None or not _is_shown(step, way, _SLOWER_STEP * min(step.before, step.after)):
        return 0
    return abs(log_ratio(step.after, step.before))


def _misses_explain(hits: Difference | None, prefill_growth: float, way: int) -> bool:
    """Prefill takes about as much longer as more of the prompt is missed. Far more than that has another cause."""
    if hits is None:
        return False
    before, after = (max(_LEAST_HIT_GAP, 1 - share) for share in (hits.before, hits.after))
    return way * math.log(after / before) > prefill_growth / 2


def _speculation_explains(accepted: Difference | None, way: int) -> bool:
    """Fewer accepted tokens slow a decode. To speculate at all can do either, as drafts have a cost."""
    return accepted is not None and (way * accepted.value < 0 or 1 in (accepted.before, accepted.after))


def _has_fewer_places(pair: Pair, way: int) -> bool:
    """Whether the side with the longer queue served fewer requests at once."""
    batch = moved(pair, lambda result: result.get("running_batch"))
    return batch is not None and _is_shown(batch, -way, 2 * _SLOWER_STEP * max(batch.before, batch.after))


def _moved_counters(pair: Pair) -> dict[str, Difference]:
    found = {}
    for counter in _COUNTERS:
        if change := moved(pair, _reading(counter.metric)):
            requests = pair.candidate.fewest_in_a_round("requests") or 1
            least = counter.least * requests if counter.metric == "preemptions" else counter.least
            if _is_shown(change, 1, least) or _is_shown(change, -1, least):
                found[counter.metric] = change
    return found


def _reading(metric: str) -> Reading:
    """An engine that doesn't cache, or doesn't speculate, has no such counter. Its value is known all the same."""

    def read(result: Result) -> float | None:
        if (value := result.get(metric)) is not None:
            return value
        reported = result.launch.engine_settings if result.launch else {}
        if metric == "prefix_hit_rate" and False in (result.setup.prefix_caching, reported.get("prefix_caching")):
            return 0
        is_plain = metric == "spec_accept_len" and result.get("spec_accept_rate") is None
        return 1 if is_plain and result.get("server_decode_ms") and not result.settings.get("speculative") else None

    return read
