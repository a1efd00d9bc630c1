"""Figures from an engine's own counts: differences across a round, and sums over its replies."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean

from benchproof.engines.driver import Counters, Driver
from benchproof.engines.prometheus import is_miscounted
from benchproof.measure.telemetry.readings import Readings, Window
from benchproof.record.types import Figure, Request
from benchproof.spec.engine import Engine

SOURCE = "the engine's counters"


@dataclass(frozen=True)
class Counted:
    """What was counted in a round, and why the engine's page of metrics gave nothing, if so."""

    values: dict[str | None, float]
    trouble: str | None = None
    cut: bool = False  # whether streams were ended by the client, as in sustained decode

    @classmethod
    def gather(cls, counters: Counters, readings: Readings, requests: list[Request]) -> "Counted":
        replies: Counter[str | None] = Counter()
        for request in requests:
            replies.update(request.counters)
        cut = any(request.finish_reason == "window" for request in requests)
        if readings.before is None or readings.after is None:
            return cls(dict(replies), f"The engine's metrics could not be read: {readings.error}.", cut)
        # Some engines list a counter only once it is above zero.
        before, after = readings.before.values, readings.after.values
        changes = {name: after.get(name, 0) - before.get(name, 0) for name in {*before, *after} - {*counters.gauges}}
        if any(change < 0 for change in changes.values()):
            return cls(
                dict(replies), "The engine's counters fell: it restarted, or several servers share its URL.", cut
            )
        return cls(dict((*replies.items(), *changes.items())), None, cut)

    def read_by(self, driver: Driver) -> "Counted":
        counts = driver.interpret({name: value for name, value in self.values.items() if name}, self.cut)
        return replace(self, values=dict(counts.items()))

    def missing(self, metric: str, otherwise: str) -> Figure:
        if self.cut and otherwise:
            otherwise += " Some engines count only when a reply ends, and this round's streams were cut."
        return Figure(metric=metric, value=None, source=SOURCE, note=self.trouble or otherwise)


def engine_figures(
    engine: Engine, counters: Counters, counts: Counted, drafts: float | None = None
) -> Iterator[Figure]:
    """`drafts` is the log's count, for an engine that gives it nowhere else."""
    yield from _acceptance(engine, counters, counts, counts.values.get(counters.drafts, drafts))
    if queried := counts.values.get(counters.prefix_queries):
        yield _figure("prefix_hit_rate", counts.values.get(counters.prefix_hits, 0) / queried, queried)
    elif counters.prefix_queries and engine.prefix_caching is not False:
        yield counts.missing("prefix_hit_rate", "The engine counted no look-up in its prefix cache.")
    if counters.preemptions in counts.values:
        yield _figure("preemptions", counts.values[counters.preemptions])
    elif counters.preemptions and counts.trouble:
        yield counts.missing("preemptions", "")


def queue_figures(counters: Counters, readings: Readings, window: Window, whole_round: bool) -> Iterator[Figure]:
    if counters.waiting:
        yield from _sampled_queue(counters.waiting, readings, window)
    elif counters.waited_s:
        yield _mean_queue(counters.waited_s, readings, window, whole_round)


def batch_figures(counters: Counters, readings: Readings, window: Window) -> Iterator[Figure]:
    for metric, gauge in (("running_batch", counters.running), ("kv_usage", counters.kv_usage)):
        if gauge and (samples := readings.within(window, gauge)):
            yield from _mean_and_most(metric, samples)


def time_figures(counters: Counters, counts: Counted, requests: list[Request]) -> Iterator[Figure]:
    """Where the engine says that the round's time went. It must have counted these requests, and no others."""
    names = {
        "server_queue_ms": counters.waited_s,
        "server_prefill_ms": counters.prefill_s,
        "server_decode_ms": counters.decode_s,
    }
    finished, valid = counts.values.get(counters.finished), sum(request.is_valid for request in requests)
    if not finished or any(request.server_decode_us is not None for request in requests):
        return
    if is_miscounted(finished, valid):
        note = f"The engine counted {finished:,.0f} requests, and the client {valid:,}, so its times are left out."
        yield Figure(metric="server_queue_ms", value=None, source=SOURCE, note=note)
        return
    for metric, name in names.items():
        if name in counts.values:
            yield _figure(metric, 1000 * counts.values[name] / finished, finished)


def _mean_and_most(metric: str, samples: list[float]) -> Iterator[Figure]:
    yield _figure(metric, fmean(samples), len(samples))
    yield _figure(f"{metric}_max", max(samples), len(samples))


def _mean_queue(name: str, readings: Readings, window: Window, whole_round: bool) -> Figure:
    """By Little's law: the seconds spent waiting, over the seconds that passed. Its peak can't be told."""
    first, last, seconds = readings.before, readings.after, window[1] - window[0]
    if not whole_round and (inside := readings.inside(window)):
        first, last, seconds = inside[0], inside[-1], inside[-1].time - inside[0].time
    waited = last.values[name] - first.values.get(name, 0) if first and last and name in last.values else -1
    if waited >= 0 and seconds > 0 and (whole_round or inside):
        return _figure("queue_depth", waited / seconds)
    reason = readings.error or (f"they have no {name}" if last and name not in last.values else "too few were taken")
    return Figure(
        metric="queue_depth", value=None, source=SOURCE, note=f"The engine's metrics give no queue: {reason}."
    )


def _sampled_queue(gauge: str, readings: Readings, window: Window) -> Iterator[Figure]:
    if depths := readings.within(window, gauge):
        yield from _mean_and_most("queue_depth", depths)
        return
    note = "No sample of the queue fell inside the round: it was short, or the engine was too busy to answer."
    if readings.error or readings.inside(window):
        note = f"The engine's metrics could not be read: {readings.error or f'they have no {gauge}'}."
    yield Figure(metric="queue_depth", value=None, source=SOURCE, note=note)


def _acceptance(engine: Engine, counters: Counters, counts: Counted, drafts: float | None) -> Iterator[Figure]:
    drafted, accepted = counts.values.get(counters.drafted_tokens), counts.values.get(counters.accepted_tokens, 0)
    if drafted:
        yield _figure("spec_accept_rate", accepted / drafted, drafted)
    elif engine.speculative:
        yield counts.missing("spec_accept_rate", "Speculation is set, but the engine counted no drafted token.")
    if drafts and (drafted or accepted):
        yield _figure("spec_accept_len", 1 + accepted / drafts, drafts)
    elif drafted:
        yield counts.missing("spec_accept_len", "The engine gave no count of drafts, so no acceptance length.")


def _figure(metric: str, value: float, samples: float | None = None) -> Figure:
    return Figure(metric=metric, value=value, source=SOURCE, samples=None if samples is None else round(samples))
