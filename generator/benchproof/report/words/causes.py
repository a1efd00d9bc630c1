"""A change's cause, in words: which part of the time moved, and the counter behind it."""

import math

from benchproof.analysis.conclusions.causes import Cause, CauseName
from benchproof.analysis.conclusions.conclusion import Conclusion
from benchproof.analysis.conclusions.roots import COUNTERS
from benchproof.analysis.conclusions.time_split import Part, TimeSplit
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.stats.differences import Difference
from benchproof.metrics import METRICS
from benchproof.report.words import phrases
from benchproof.report.words.sentences import Said
from benchproof.text import wording

_HARDLY = 0.01  # a smaller share of a figure is lost in its rounding
# For a variant that is slower, and for one that is faster.
_CAUSES: dict[CauseName, tuple[str, str]] = {
    "queue": ("a longer queue", "a shorter queue"),
    "prefill": ("slower prefill", "faster prefill"),
    "decode": ("slower decode", "faster decode"),
    "outside-engine": ("time outside the engine", "less time outside the engine"),
    "cache-misses": ("prefix-cache misses", "fewer prefix-cache misses"),
    "preemption": ("preemptions", "fewer preemptions"),
    "speculation": ("speculative decoding", "speculative decoding"),
    "throttling": ("throttled GPUs", "less throttling of the GPUs"),
}
_PLACES: dict[Part, str] = {
    "queue": "in the queue",
    "prefill": "in prefill",
    "decode": "in decode",
    "outside-engine": "outside the engine",
}
_COUNTERS = {
    "preemptions": "Preemptions {moved} from {before} to {after} a round.",
    "prefix_hit_rate": "Prefix hits {moved} from {before} to {after}.",
    "spec_accept_len": "A step gave {after} tokens, against {before}.",
    "throttled_share": "The GPUs were throttled {after} of the time, against {before}.",
    "queue_depth": "On average {after} requests waited, against {before}.",
    "running_batch": "It ran {after} requests at once on average, against {before}.",
}
_LIMITED_BY_THE_CACHE = ("queue", "preemption")


def cause(experiment: Experiment, conclusion: Cause) -> Said:
    change, split = conclusion.change, conclusion.split
    name, how = phrases.variant(experiment, change.pair.candidate), "slower" if conclusion.is_loss else "faster"
    if conclusion.cause == "unknown":
        subject = f"Why {name} is {how} is unknown"
    else:
        subject = f"{name} is {'also ' if conclusion.is_second else ''}{how} because of {cause_name(conclusion)}"
    timed = _timed(experiment, conclusion, split) if split else "the engine did not time its queue, prefill and decode."
    full = None
    if conclusion.is_cache_full and conclusion.cause in _LIMITED_BY_THE_CACHE:
        full = "Its KV cache was full." if conclusion.is_loss else "The baseline's KV cache was full."
    more = [full, *_counted(conclusion), _link(conclusion)]
    return Said(subject + phrases.in_group(experiment, change.cell.group), timed, more=more)


def in_brief(analysis: Analysis, conclusion: Conclusion) -> str | None:
    """The causes that the opening names, if this is its conclusion."""
    also = analysis.headline.also if analysis.headline and analysis.headline.conclusion is conclusion else ()
    causes = [found for found in also if isinstance(found, Cause)]
    if len(causes) > 1:
        named = (f"{cause_name(each)} for {phrases.variant(analysis, each.change.pair.candidate)}" for each in causes)
        return f"The causes are {wording.listing(named)}."
    return f"The {'loss' if causes[0].is_loss else 'gain'} comes from {cause_name(causes[0])}." if causes else None


def cause_name(conclusion: Cause) -> str:
    if_slower, if_faster = _CAUSES[conclusion.cause]
    return if_slower if conclusion.is_loss else if_faster


def _timed(experiment: Experiment, conclusion: Cause, split: TimeSplit) -> str:
    total = split.total
    time = f"{phrases.place(experiment, conclusion.change.cell)}, the {phrases.plain(split.whole)}"
    if not conclusion.parts and not total.exceeds(_HARDLY * total.before, 1 if conclusion.is_loss else -1):
        return f"{time} did not clearly {'rise' if conclusion.is_loss else 'fall'}, so its parts can't tell."
    sizes = [abs(total.value), *(abs(split.parts[part].value) for part in conclusion.parts)]
    figures, unit = phrases.in_one_unit(sizes, split.whole)
    whole, *parts = (f"{figure} {unit}" for figure in figures)
    text = f"{time} {'rose' if total.value > 0 else 'fell'} by {whole}"
    if conclusion.is_overcounted:
        return f"{text}, but the engine's own times come to more than the client saw."
    if not parts:
        return f"{text}, but no part of it clearly did."
    places = [_place(split, part) for part in conclusion.parts]
    if len(parts) == 1 and (parts == [whole] or math.isclose(*sizes, rel_tol=_HARDLY)):
        return f"{text}, all of it {places[0]}."
    if sum(sizes[1:]) > (1 + _HARDLY) * sizes[0]:  # another part moved the other way
        return (
            f"{text}, and {wording.listing(f'the time {p} by {size}' for p, size in zip(places, parts, strict=True))}."
        )
    return f"{text}, with {wording.listing(f'{size} {p}' for p, size in zip(places, parts, strict=True))}."


def _place(split: TimeSplit, part: Part) -> str:
    return "in the queue or outside the engine" if part == "outside-engine" and split.lacks_queue else _PLACES[part]


def _counted(conclusion: Cause) -> list[str]:
    """The counter behind the cause, and then any that tells of another fault. A longer queue and another batch follow
    from most causes, so they are told only where they may be the cause."""
    roots = {metric: root for metric in conclusion.counters if (root := COUNTERS[metric][1])}
    own = [metric for metric, root in roots.items() if root == conclusion.cause]
    if conclusion.cause in ("queue", "unknown"):
        own = [metric for metric in conclusion.counters if metric not in roots]
    others = [] if conclusion.is_second else [metric for metric in roots if metric not in own]
    first, second = (" ".join(_counter(m, conclusion.counters[m]) for m in metrics) for metrics in (own, others))
    return [first, second and f"Also, {wording.lowered(second)}"]


def _counter(metric: str, change: Difference) -> str:
    before, after = (
        wording.share(end) if METRICS[metric].is_fraction else phrases.amount(round(end, 1), 2)
        for end in (change.before, change.after)
    )
    return _COUNTERS[metric].format(before=before, after=after, moved="rose" if change.value > 0 else "fell")


def _link(conclusion: Cause) -> str | None:
    """How a cause in one step shows in another part."""
    step = {"prefill": "prefill", "cache-misses": "prefill", "decode": "decode"}.get(conclusion.cause)
    if step and conclusion.parts[0] == "queue":
        return f"A queued request waits for the others' {step}."
    if step == "prefill" and conclusion.parts[0] == "decode":
        return "A request's decode waits for the others' prefill."
    return None
