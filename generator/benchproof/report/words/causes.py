"""A change's cause, in words: which part of the time moved, and the counter behind it."""

from benchproof.analysis.conclusions.causes import Cause, CauseName
from benchproof.analysis.conclusions.roots import COUNTERS
from benchproof.analysis.conclusions.time_split import Part, TimeSplit
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.stats.differences import Difference
from benchproof.metrics import METRICS
from benchproof.report.words import phrases
from benchproof.report.words.sentences import Said, joined
from benchproof.text import wording

_HARDLY = 0.01  # a smaller share of a figure is lost in its rounding
# For a variant that is slower, and for one that is faster.
_CAUSES: dict[CauseName, tuple[str, str]] = {
    "queue": ("A longer queue", "A shorter queue"),
    "prefill": ("Slower prefill", "Faster prefill"),
    "decode": ("Slower decode", "Faster decode"),
    "outside-engine": ("More time outside the engine", "Less time outside the engine"),
    "cache-misses": ("More misses in the prefix cache", "Fewer misses in the prefix cache"),
    "preemption": ("More preemptions", "Fewer preemptions"),
    "speculation": ("Speculative decoding", "Speculative decoding"),
    "throttling": ("More throttling of the GPUs", "Less throttling of the GPUs"),
    "unknown": ("The cause is unknown", "The cause is unknown"),
}
_PLACES: dict[Part, str] = {
    "queue": "in the queue",
    "prefill": "in prefill",
    "decode": "in decode",
    "outside-engine": "outside the engine",
}
_COUNTERS = {
    "preemptions": "Preemptions in a round were {after}, against {before}.",
    "prefix_hit_rate": "Prefix hits {moved} from {before} to {after}.",
    "spec_accept_len": "A step gave {after} tokens, against {before}.",
    "throttled_share": "The GPUs were throttled {after} of the time, against {before}.",
    "queue_depth": "On average {after} requests waited, against {before}.",
    "running_batch": "It served {after} at once, against {before}.",
}
_LIMITED_BY_THE_CACHE = ("queue", "preemption")


def cause(experiment: Experiment, conclusion: Cause) -> Said:
    change, split = conclusion.change, conclusion.split
    how = "slower" if conclusion.is_loss else "faster"
    subject = (
        f"Why {'else ' if conclusion.is_second else ''}{phrases.variant(experiment, change.pair.candidate)} is {how}"
    )
    timed = _timed(experiment, conclusion, split) if split else "The engine did not time its queue, prefill and decode."
    if_slower, if_faster = _CAUSES[conclusion.cause]
    name = if_slower if conclusion.is_loss else if_faster
    if conclusion.is_cache_full and conclusion.cause in _LIMITED_BY_THE_CACHE:
        name += ", as the KV cache was full" if conclusion.is_loss else ", as the baseline's KV cache was full"
    text = joined(f"{name}.", timed, *_counted(conclusion), _link(conclusion))
    return Said(subject + phrases.in_group(experiment, change.cell.group), text)


def _timed(experiment: Experiment, conclusion: Cause, split: TimeSplit) -> str:
    total, where = split.total, wording.capitalised(phrases.place(experiment, conclusion.change.cell))
    time = f"{where}, the {phrases.plain(split.whole)}"
    if not conclusion.parts and not total.exceeds(_HARDLY * total.before, 1 if conclusion.is_loss else -1):
        return f"{time} did not clearly {'rise' if conclusion.is_loss else 'fall'}, so its parts can't tell."
    text = f"{time} {'rose' if total.value > 0 else 'fell'} by {_time(total.value)}"
    if conclusion.is_overcounted:
        return f"{text}, but the engine's own times come to more than the client saw."
    if not conclusion.parts:
        return f"{text}, but no part of it clearly did."
    parts = wording.listing(_part(split, part) for part in conclusion.parts)
    if parts.startswith(f"{_time(total.value)} ") and len(conclusion.parts) == 1:
        return f"{text}, all of it {parts.removeprefix(f'{_time(total.value)} ')}."
    rest = total.value - sum(split.parts[part].value for part in conclusion.parts)
    if rest / total.value < -_HARDLY:
        return f"{text}: {parts}, less {_time(rest)} elsewhere."
    return f"{text}: {parts}."


def _part(split: TimeSplit, part: Part) -> str:
    time, place = split.parts[part], _PLACES[part]
    if part == "outside-engine" and split.lacks_queue:
        place = "in the queue or outside the engine"
    has_margin = time.margin is not None and time.margin > _HARDLY * abs(time.value)
    return f"{_time(time.value)}{f' (± {_time(time.margin or 0, 2)})' if has_margin else ''} {place}"


def _time(ms: float, digits: int = 3) -> str:
    return wording.duration(abs(ms), digits)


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
