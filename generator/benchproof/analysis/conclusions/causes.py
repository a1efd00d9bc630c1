"""Why a variant differs from the baseline.

The change in a request's time is split into queue, prefill, decode and what lies outside the engine. Each part that
moved is followed to its root, and the root with at least half of the change is its cause.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from benchproof.analysis.assess import Judge, assess, support
from benchproof.analysis.assessment import Change, Region
from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.conclusions.change import Changed
from benchproof.analysis.conclusions.conclusion import Cited, Conclusion
from benchproof.analysis.conclusions.roots import Root, Signs
from benchproof.analysis.conclusions.time_split import Part, TimeSplit, split_time, whole_for
from benchproof.analysis.issues import log_ratio
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.analysis.stats.differences import Difference
from benchproof.metrics import METRICS

CauseName = Literal[Part, Root, "unknown"]

_LEADING_SHARE = 0.5  # of the change, which a root must have to be its cause
_TELLING_SHARE = 0.2  # and a part, to be told of
_OVERCOUNT = 0.03  # of a request's time. An engine that accounts for more than the client saw can't be believed
_FULL = 0.9  # of the KV cache


@dataclass(frozen=True, eq=False, kw_only=True)
class Cause(Conclusion):
    kind = "cause"
    change: Change
    cause: CauseName
    split: TimeSplit | None  # None if the engine did not time its parts
    parts: list[Part]  # those that clearly moved with the change, the largest first
    is_overcounted: bool  # the engine's parts come to more than the client saw
    counters: dict[str, Difference]  # those that moved, by metric
    is_cache_full: bool  # on the slower side
    is_second: bool = False  # the variant has a larger one

    @property
    def is_loss(self) -> bool:
        return self.change.gain_pct < 0

    @property
    def is_graded(self) -> bool:
        return self.cause != "unknown"


def with_causes(judge: Judge, claims: Sequence[ClaimResult], told: Sequence[Changed]) -> Iterator[Changed | Cause]:
    """Each variant's changes, and after them their causes."""
    failed = [case.evidence for result in claims for case in result.judgements if case.status == "fails"]
    claimed = [judge.between(*one.pair.sides, one.metric) for one in failed if isinstance(one, Comparison)]
    # A claim of a gain can fail where nothing changed, and then there is nothing to explain.
    claimed = [change for change in claimed if change.direction != "level" and change.gain_pct < 0]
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
    return [first, *[replace(other, is_second=True) for other in found if _are_apart(first, other)][:1]]


def _log_size(change: Change) -> float:
    return abs(log_ratio(100 + (change.change_pct or 0), 100))


def _share_of_a_request(cause: Cause) -> float:
    baseline, split = cause.change.pair.baseline, cause.split
    if split is None or not (e2e_ms := baseline.get("e2e_mean_ms")):
        return 0
    tokens = (baseline.get("output_tokens") or 1) / (baseline.get("completed") or 1)
    return abs(split.total.value) * (tokens if split.whole == "tpot_mean_ms" else 1) / e2e_ms


def _are_apart(first: Cause, other: Cause) -> bool:
    """A queue of its own, or a gateway, slows no step. Each counter tells of a fault of its own."""
    names = {first.cause, other.cause}
    if len(names) < 2 or "unknown" in names:
        return False
    is_beside_the_steps = not names.isdisjoint(("queue", "outside-engine"))
    return names <= set(get_args(Root)) or (is_beside_the_steps and first.is_loss == other.is_loss)


def _explain(judge: Judge, change: Change) -> Cause | None:
    """None if the engine has told nothing that bears on it."""
    pair, way = change.pair, 1 if change.gain_pct < 0 else -1  # the way in which the time should have moved
    split, signs = split_time(pair, whole_for(change.metric)), Signs(pair, way)
    if split is None and not signs.counters:
        return None
    is_overcounted = split is not None and _is_overcounted(split)
    parts = _moved_parts(split, way) if split and not is_overcounted else []
    cause, sizes = _leading_root(split, parts, signs) if split else ("unknown", [])
    evidence = (assess(_as_estimate(size, way), Region(low=0)) for size in sizes)
    slower = pair.candidate if way > 0 else pair.baseline
    return Cause(
        support=support([judge.stated_changes([change]), *evidence], is_open=cause == "unknown"),
        cited=[Cited(pair.candidate, split.whole if split else change.metric, pair.baseline)],
        change=change,
        cause=cause,
        split=split,
        parts=parts,
        is_overcounted=is_overcounted,
        counters=signs.counters,
        is_cache_full=(slower.get("kv_usage_max") or 0) >= _FULL,
    )


def _is_overcounted(split: TimeSplit) -> bool:
    rest, total = split.parts["outside-engine"], split.total
    return rest.before < -_OVERCOUNT * total.before or rest.after < -_OVERCOUNT * total.after


def _moved_parts(split: TimeSplit, way: int) -> list[Part]:
    least = _TELLING_SHARE * way * split.total.value
    shown = [part for part, time in split.parts.items() if least > 0 and time.exceeds(least, way)]
    return sorted(shown, key=lambda part: -way * split.parts[part].value)


def _leading_root(split: TimeSplit, parts: list[Part], signs: Signs) -> tuple[CauseName, list[Difference]]:
    """With how each of its parts moved."""
    by_root: dict[CauseName, list[Difference]] = {}
    for part in parts:
        is_untimed_queue = part == "outside-engine" and split.lacks_queue and signs.has_longer_queue
        root = signs.root_of("queue" if is_untimed_queue else part, split.parts[part])
        by_root.setdefault(root, []).append(split.parts[part])
    shares = {root: sum(time.value for time in times) / split.total.value for root, times in by_root.items()}
    leading = max(shares, key=shares.__getitem__, default=None)
    return (leading, by_root[leading]) if leading and shares[leading] >= _LEADING_SHARE else ("unknown", [])


def _as_estimate(part: Difference, way: int) -> Estimate:
    value = way * part.value
    if part.margin is None:
        return Estimate(value, "difference")
    return Estimate(value, "difference", value - part.margin, value + part.margin)
