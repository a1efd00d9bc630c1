"""A change's cause, in words: which part of the time moved, and the counter behind it."""

from benchproof.analysis.conclusions.causes import Cause, CauseName
from benchproof.analysis.conclusions.time_split import Part, TimeSplit
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.stats.differences import Difference
from benchproof.report.words import phrases
from benchproof.report.words.sentences import Said, joined
from benchproof.text import wording

MOST_COUNTERS = 2
_WORTH_TELLING = 0.005  # a smaller margin is lost in the rounding of its figure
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
    "preemptions": "preemptions in a round",
    "prefix_hit_rate": "prefix hits",
    "spec_accept_len": "the tokens from each step",
    "throttled_share": "the time throttled",
    "queue_depth": "the requests waiting",
    "running_batch": "the requests served at once",
}
_SHARES = ("prefix_hit_rate", "throttled_share")


def cause(experiment: Experiment, conclusion: Cause) -> Said:
    change, split = conclusion.change, conclusion.split
    how = "slower" if conclusion.is_loss else "faster"
    subject = f"Why {phrases.variant(experiment, change.pair.candidate)} is {how}"
    timed = _timed(experiment, conclusion, split) if split else "The engine did not time its queue, prefill and decode."
    if_slower, if_faster = _CAUSES[conclusion.cause]
    text = joined(
        f"{if_slower if conclusion.is_loss else if_faster}.", timed, _counted(conclusion), _remark(conclusion)
    )
    return Said(subject + phrases.in_group(experiment, change.cell.group), text)


def _timed(experiment: Experiment, conclusion: Cause, split: TimeSplit) -> str:
    where = phrases.place(experiment, conclusion.change.cell)
    moved = "rose" if split.total.value > 0 else "fell"
    text = f"{wording.capitalised(where)}, the {phrases.plain(split.whole)} {moved} by {_time(split.total.value)}"
    if conclusion.is_overcounted:
        return f"{text}, but the engine's own times come to more than the client saw."
    if conclusion.leading is None:
        return f"{text}, and no one part of it accounts for the change."
    part, place = split.time_of(conclusion.leading), _PLACES[conclusion.leading]
    if conclusion.leading == "outside-engine" and split.lacks_queue:
        place += " or in its queue, which it does not time"
    size = _time(part.value)
    if part.margin and part.margin > _WORTH_TELLING * abs(part.value):
        size += f" ± {_time(part.margin, 2)}"
    if abs(part.value) > 1.2 * abs(split.total.value):
        return f"{text}. The time {place} {moved} by {size}, and other parts made up for some of it."
    if abs(part.value) > abs(split.total.value):
        return f"{text}, all of it {place} ({size})."
    return f"{text}, of which {size} is {place}."


def _time(ms: float, digits: int = 3) -> str:
    return wording.duration(abs(ms), digits)


def _counted(conclusion: Cause) -> str | None:
    """A longer queue and another batch follow from most causes, so they are told only where they may be the cause."""
    if conclusion.cause in ("prefill", "decode", "outside-engine"):
        return None
    most = MOST_COUNTERS if conclusion.cause in ("queue", "unknown") else 1
    clauses = [_counter(metric, change) for metric, change in conclusion.counters.items()][:most]
    return f"{wording.capitalised(', and '.join(clauses))}." if clauses else None


def _counter(metric: str, change: Difference) -> str:
    ends = (
        wording.share(end) if metric in _SHARES else phrases.amount(round(end, 1), 2)
        for end in (change.before, change.after)
    )
    return f"{_COUNTERS[metric]} {'rose' if change.value > 0 else 'fell'} from {' to '.join(ends)}"


def _remark(conclusion: Cause) -> str | None:
    if conclusion.cause in ("queue", "preemption") and conclusion.is_cache_full:
        return "The KV cache was full."
    if conclusion.cause in ("prefill", "decode") and conclusion.leading != conclusion.cause:
        if conclusion.leading == "decode":
            return "A request's decode waits for the other requests' prefills."
        return f"The queue waits for the {conclusion.cause} of the requests ahead."
    return None
