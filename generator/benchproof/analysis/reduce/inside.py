"""Looks inside a round for what its totals hide: a stall, a cold start, a growing queue, and its steady part."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from benchproof.metrics.latency import streamed_tokens, tpot_us
from benchproof.metrics.reply_time import unqueued_reply_us
from benchproof.record.types import Request

Times = NDArray[np.float64]  # microseconds
Chosen = NDArray[np.bool_]
SHORTEST_STALL_US = 300_000
COLD_RATIO = 1.5
LEAST_GROWTH = 0.02  # seconds of waiting that are added each second
FEWEST_FOR_A_TREND = 12
_SILENCES_EXAMINED = 50


class Stall(Struct, frozen=True):
    start_s: float
    seconds: float
    replica: int | None = None  # if the others went on


class ColdStart(Struct, frozen=True):
    requests: int
    ratio: float  # of their time to that of the later ones


class Overload(Struct, frozen=True):
    """The median latency of the first and of the last arrivals."""

    first_ms: float
    last_ms: float
    growth: float


@dataclass(frozen=True)
class Timeline:
    """A round's valid requests, in order of starting."""

    requests: list[Request]
    start: Times
    first: Times
    last: Times
    tokens: NDArray[np.float64]
    tpot: Times  # NaN where there is none

    @classmethod
    def of(cls, requests: Sequence[Request]) -> "Timeline | None":
        """None if the records don't tell when each request ran."""
        valid = [request for request in requests if request.is_valid]
        if not valid or any(None in (r.start_us, r.ttft_us, r.e2e_us) for r in valid):
            return None
        valid.sort(key=lambda request: request.start_us or 0)
        rows = [(r.start_us, r.ttft_us, r.e2e_us, streamed_tokens(r), tpot_us(r)) for r in valid]
        start, ttft, e2e, tokens, tpot = np.array(rows, dtype=np.float64).T
        return cls(valid, start, start + ttft, start + e2e, tokens, tpot)

    @property
    def ttft(self) -> Times:
        return self.first - self.start

    @property
    def reply_us(self) -> float:
        return unqueued_reply_us(self.last - self.first, self.ttft)

    def tpot_by_time(self, share: float) -> float | None:
        """In ms: the TPOT that this share of the time in which replies came was no slower than."""
        known = ~np.isnan(self.tpot)
        return (
            _at_share_of_time(self.tpot[known], (self.last - self.first)[known], share) / 1e3 if known.any() else None
        )

    def speed_by_time(self, share: float) -> float:
        """In tokens a second, with the wait for the first: the speed that this share of the users' time was below."""
        times = np.maximum(self.last - self.start, 1)
        return _at_share_of_time(self.tokens / times * 1e6, times, share)

    def held_up_by(self, stalls: Sequence[Stall]) -> Chosen:
        """Those that were open during one, and those that then queued behind them."""
        held = np.zeros(len(self.requests), dtype=np.bool_)
        if not stalls:
            return held
        waited = self.ttft > 1.5 * np.percentile(self.ttft, 25)
        for stall in stalls:
            begin, end = stall.start_s * 1e6, (stall.start_s + stall.seconds) * 1e6
            there = np.array([stall.replica in (None, request.replica) for request in self.requests])
            held |= there & (self.start < end) & (self.last > begin + 1)
            later = there & (self.start >= end)
            held[later] |= np.logical_and.accumulate(waited[later])
        return held

    def speed_up(self, slowed: Chosen, streams: int) -> float:
        """How much sooner a closed loop would have ended, had those requests gone at the pace of the others."""
        taken = self.last - self.start
        usual = np.median(self.ttft[~slowed]) + _median(self.tpot[~slowed]) * np.maximum(self.tokens - 1, 0)
        return _replay(taken, streams) / max(1, _replay(np.where(slowed, np.minimum(usual, taken), taken), streams))


def _at_share_of_time(values: Times, times: Times, share: float) -> float:
    """A quantile in which each request counts for as long as it took."""
    order = np.argsort(values)
    spent = np.cumsum(times[order])
    return float(values[order][np.searchsorted(spent, share * spent[-1])])


def all_stalls(line: Timeline, requests: Sequence[Request]) -> list[Stall]:
    """The whole server's, and those of one replica while the others went on."""
    found, replicas = _stalls(line, requests), sorted({request.replica for request in requests})
    of_all = [*found]
    for replica in replicas if len(replicas) > 1 else ():
        its_own = [request for request in requests if request.replica == replica]
        for stall in _stalls(its_line, its_own) if (its_line := Timeline.of(its_own)) else _frozen(line, its_own):
            middle = stall.start_s + stall.seconds / 2
            if not any(other.start_s <= middle <= other.start_s + other.seconds for other in of_all):
                found.append(Stall(stall.start_s, stall.seconds, replica))
    return sorted(found, key=lambda stall: stall.start_s)


def _frozen(others: Timeline, requests: Sequence[Request]) -> list[Stall]:
    """Of a replica that finished no request: the time after its last text in which its requests timed out."""
    timed_out = [request for request in requests if request.failure == "timeout"]
    if not timed_out:
        return []
    texts = [(r.start_us or 0) + r.ttft_us + sum(r.gaps_us) for r in requests if r.ttft_us is not None]
    begin = max([min(request.start_us or 0 for request in timed_out), *texts])
    silent_us = max(request.end_us or 0 for request in timed_out) - begin
    is_long = silent_us > max(SHORTEST_STALL_US, 3 * np.median(others.ttft))
    return [Stall(begin / 1e6, silent_us / 1e6)] if is_long else []


def _stalls(line: Timeline, requests: Sequence[Request]) -> list[Stall]:
    """Times in which requests were open and none got any text, for far longer than the round's others ever waited."""
    timed_out = [r for r in requests if r.failure == "timeout" and r.start_us is not None and r.end_us is not None]
    longest = np.array([max(request.gaps_us, default=np.nan) for request in line.requests], dtype=np.float64)
    longest = np.where(np.isnan(longest), np.nan_to_num(line.tpot), longest)
    prompts = np.array([request.prompt_tokens or 1 for request in line.requests])
    found = []
    for begin, end in _silences(line, longest, timed_out, [r for r in requests if r.cancelled]):
        others = (line.start >= end) | (line.last <= begin)
        waiting = (line.start < end) & (line.first >= end)
        if others.any():
            usual = 3 * float(np.median(longest[others]))
            # A prefill is silent too: the longer its prompts, and the more of them at once.
            prefills = np.percentile(line.ttft[others], 25) * np.maximum(1, prompts / np.median(prompts[others]))
            burst = prefills[waiting & (line.start < begin + SHORTEST_STALL_US / 3)].sum()
            usual = max(usual, 3 * prefills[waiting].max(initial=0), 1.5 * burst)
        else:
            usual = (
                np.inf
                if waiting.any()
                else 10 * _median(np.array([np.median(r.gaps_us or np.inf) for r in line.requests]))
            )
        if end - begin > usual > 0:
            found.append(Stall(begin / 1e6, (end - begin) / 1e6))
    return sorted(found, key=lambda stall: stall.start_s)


def _silences(
    line: Timeline, longest: Times, timed_out: list[Request], cancelled: list[Request]
) -> list[tuple[float, float]]:
    """A request that timed out was open until then, and its last silence may last to the end of the round. The
    server was at work while a cancelled one got text."""
    active = [*_active(line, longest)]
    for request in cancelled:
        if request.start_us is not None and request.ttft_us is not None and request.e2e_us is not None:
            active.append((request.start_us + request.ttft_us, request.start_us + request.e2e_us))
    for request in (request for request in timed_out if request.ttft_us is not None):
        first = (request.start_us or 0) + (request.ttft_us or 0)
        active.append((first, first + sum(request.gaps_us)))
    starts = np.append(line.start, [request.start_us or 0 for request in timed_out])
    lasts = np.append(line.last, [request.end_us or 0 for request in timed_out])
    begins, ends = np.array(sorted([*active, (lasts.max(), lasts.max())])).T
    # A silence starts once some request is open that will get text after it, or will time out.
    by_end = np.argsort(lasts)
    opened = np.minimum.accumulate(starts[by_end][::-1])[::-1]
    after = np.searchsorted(lasts[by_end], begins).clip(max=len(opened) - 1)
    last_text = np.append(0, np.maximum.accumulate(ends)[:-1])
    quiet_from = np.maximum(last_text, opened[after])
    for request in sorted(timed_out, key=lambda request: -(request.end_us or 0)):  # each hands the wait on to the next
        was_open = (request.end_us or 0) >= quiet_from - SHORTEST_STALL_US / 3
        quiet_from = np.where(was_open, np.clip(request.start_us or 0, last_text, quiet_from), quiet_from)
    lengths = begins - quiet_from
    chosen = np.argsort(-lengths, kind="stable")[:_SILENCES_EXAMINED]
    return [(float(quiet_from[i]), float(begins[i])) for i in chosen if lengths[i] >= SHORTEST_STALL_US]


def _active(line: Timeline, longest: Times) -> Iterator[tuple[float, float]]:
    """The stretches in which each request got text. Without its events, it is taken to have kept the usual pace."""
    pace = 1.2 * _median(line.tpot)
    columns = (line.first.tolist(), line.last.tolist(), line.tokens.tolist(), longest.tolist())
    for request, first, last, tokens, gap in zip(line.requests, *columns, strict=True):
        if not request.gaps_us:
            yield from ((first, min(last, first + pace * tokens)), (last, last))
        elif gap < SHORTEST_STALL_US:
            yield first, last
        else:
            times = first + np.cumsum([0, *request.gaps_us])
            breaks = np.flatnonzero(np.diff(times) >= SHORTEST_STALL_US)
            yield from zip(times[[0, *(breaks + 1)]].tolist(), times[[*breaks, -1]].tolist(), strict=True)


def cold_start(line: Timeline, streams: int, stalled: Chosen) -> ColdStart | None:
    """The round's first requests, if they were much slower than the rest.

    A closed loop's first wave queues for its prefill on any server, so that wave's TTFT alone is no sign. Its last
    wave has no new prefills beside it, so the quick requests must be more than that wave.
    """
    prompts = np.array([request.prompt_tokens or 1 for request in line.requests])
    wait = line.ttft / np.maximum(1, prompts / np.median(prompts))
    for times, fewest in ((line.tpot, 1), (wait, 1 if streams == 1 else streams + 1)):
        usable = np.flatnonzero((times > 0) & ~stalled)
        logs, rest = np.log(times[usable]), max(3, int(1.5 * streams))
        if len(logs) < fewest + rest:
            continue
        usual = np.median(logs[-max(rest, len(logs) // 4) :])
        count = int(np.argmax(np.cumsum(logs[: len(logs) - rest] - usual - np.log(1.25)))) + 1
        cold, warm = np.median(logs[:count]), logs[count:]
        if count < fewest or cold - usual <= np.log(COLD_RATIO):
            continue
        # They must stand clear of the others' own scatter, and have lost enough time to matter.
        # A few warm requests can agree by chance, so the steps from each request to the next also tell that scatter.
        least = max(4 * np.std(warm), 5.5 * np.median(np.abs(np.diff(logs))))
        is_lasting = cold - np.median(warm[:rest]) > np.log(COLD_RATIO)
        clear = is_lasting and cold - usual > least / min(count, 4) ** 0.5
        lost_us = np.sum((line.last - line.start)[usable[:count]]) * (1 - np.exp(usual - cold))
        if clear and lost_us > 50_000:
            count += int(np.logical_and.accumulate(warm[:-1] > (cold + usual) / 2).sum())
            return ColdStart(int(usable[count - 1]) + 1, float(np.exp(cold - usual)))
    return None


def overload(line: Timeline, stalled: bool) -> Overload | None:
    """Whether an open loop's latency rose all through the round, and its queue never emptied again."""
    if len(line.requests) < FEWEST_FOR_A_TREND:
        return None
    # Some engines queue a request, and others admit it and slow every stream down.
    whole = line.ttft + np.nan_to_num(line.tpot) * max(0, np.median(line.tokens) - 1)
    for latency in (line.ttft, whole):
        quarters = np.array_split(latency, 4)
        medians, times = (
            [float(np.median(part)) for part in parts] for parts in (quarters, np.array_split(line.start, 4))
        )
        rise = medians[-1] - medians[0]
        growth = rise / max(1, times[-1] - times[0])
        steady_rise = min(np.diff(medians)[:2]) > 0.1 * rise and medians[-1] > 0.9 * medians[-2]
        if growth > LEAST_GROWTH and rise > 0.5 * medians[0] and steady_rise and quarters[-1].min() > medians[0]:
            return Overload(medians[0] / 1e3, medians[-1] / 1e3, growth)
    return None if stalled else _late_queue(line)


def _late_queue(line: Timeline) -> Overload | None:
    """With long replies a queue forms only once every slot is taken, and the round may end before it has grown."""
    count = len(line.requests)
    first, last = float(np.median(line.ttft[: count // 4])), line.ttft[-max(6, count // 10) :]
    if last.min() <= max(10 * first, first + 1e6):
        return None
    waited = float(np.median(last))
    return Overload(first / 1e3, waited / 1e3, (waited - first) / max(1, float(line.start[-1] - line.start[0])))


def steady_tok_s(line: Timeline, requests: Sequence[Request], streams: int | None) -> float | None:
    """From the end of the first request, when the ramp is over, until a stream has nothing left to send. An open loop
    has no streams, and its drain begins with its last arrival."""
    if len(requests) < 2 * (streams or 1) or any(r.start_us is None or r.end_us is None for r in requests):
        return None
    starts, ends = sorted(r.start_us or 0 for r in requests), sorted(r.end_us or 0 for r in requests)
    opens, closes = (max(ends[0], starts[streams - 1]), ends[-streams]) if streams else (ends[0], starts[-1])
    if closes <= opens or any(request.output_tokens is None for request in line.requests):
        return None
    totals = np.array([request.output_tokens for request in line.requests], dtype=np.float64)

    def tokens_by(time: float) -> float:
        share = np.clip((time - line.first) / np.maximum(line.last - line.first, 1), 0, 1)
        share = np.where(line.last <= time, 1, share)
        return float(np.sum(np.where(line.first <= time, totals - (line.tokens - 1) * (1 - share), 0)))

    return (tokens_by(closes) - tokens_by(opens)) / (closes - opens) * 1e6


def _replay(durations: Times, streams: int) -> float:
    free = [0.0] * streams
    for duration in durations.tolist():
        heapq.heapreplace(free, free[0] + duration)
    return max(free)


def _median(values: Times) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else 0
