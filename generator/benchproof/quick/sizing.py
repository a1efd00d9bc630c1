"""Fits a sweep to a time, from how long trial waves took. What the user chose is kept, however long it takes."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from benchproof.errors import BenchproofError
from benchproof.quick.trial import Keys, Tried
from benchproof.record.types import Request
from benchproof.spec.workload import WITHOUT_TOKENS

LEVELS = (1, 4, 16, 64)
LENGTHS = (128, 64, 32, 16)  # of a reply
FEWEST_WAVES, MOST_WAVES = 2, 16  # requests for each stream in a round
MOST_REQUESTS = 512  # in a round, since a hosted API charges for them
_WARM_UP_TOKENS = 32
_AROUND_S = 0.1  # what reading the counters and sealing add to a round
_SHORTEST_ARRIVALS_S = 3


@dataclass(frozen=True)
class Pace:
    """At one concurrency, summed over the servers, which take turns."""

    first_s: float  # for a wave of replies of one token
    token_s: float  # for each further token
    servers: int = 1
    failure: str | None = None

    @classmethod
    def of(cls, waves: list[Tried]) -> "Pace":
        paces = [_seconds([request for request in wave.requests if not request.failure]) for wave in waves]
        failure = next((wave.failure for wave in waves if wave.failure), None)
        return cls(sum(first for first, _ in paces), sum(token for _, token in paces), len(waves), failure)

    def wave_s(self, tokens: int) -> float:
        return self.first_s + self.token_s * (tokens - 1)


def _seconds(requests: list[Request]) -> tuple[float, float]:
    """A wave's time outside decoding, and its time in decoding for each token of a reply. Behind a few slots, replies
    decode in batches, so that is more than TPOT."""
    spans = sorted(((request.start_us or 0) + (request.ttft_us or 0), request.end_us or 0) for request in requests)
    decoding_us = reached_us = 0
    for first_us, last_us in spans:
        decoding_us += max(0, last_us - max(first_us, reached_us))
        reached_us = max(reached_us, last_us)
    tokens = fmean([request.output_tokens or request.events or 1 for request in requests] or [1])
    return (reached_us / 1e6, 0) if tokens < 2 else ((reached_us - decoding_us) / 1e6, decoding_us / 1e6 / (tokens - 1))


@dataclass(frozen=True)
class SizedSweep:
    keys: Keys
    seconds: float


def fit(
    workload: Keys, trial: Callable[[int], Pace], rounds: int, left_s: Callable[[], float], say: Callable[[str], None]
) -> SizedSweep:
    """`trial` sends a wave at a concurrency, and `left_s` tells how much of the time is left."""
    fitter = _Fitter(workload, rounds)
    for level in [1] if "rate" in workload else dict.fromkeys((1, *workload.get("concurrency", LEVELS))):
        is_free = "concurrency" not in workload and level > LEVELS[1]
        # Four times the streams may take four times as long, and the trial itself would then eat the time.
        if is_free and fitter.seconds(list(fitter.paces), fitter.lengths[-1]) > left_s() / 3:
            break
        if (pace := trial(level)).failure and level == 1:
            raise BenchproofError(f"A request of this load failed: {pace.failure}.")
        if pace.failure and "concurrency" not in workload:
            say(f"Requests failed at {level} streams, so the sweep stays below that: {pace.failure}.")
            break
        fitter.paces[level] = pace
    return fitter.open_loop(left_s()) if "rate" in workload else fitter.closed_loop(left_s())


class _Fitter:
    def __init__(self, workload: Keys, rounds: int) -> None:
        self.paces: dict[int, Pace] = {}
        self._workload = workload
        swept = workload.get("input_tokens")
        self._repeats = rounds * (len(swept) if isinstance(swept, list) else 1)
        self._generates = workload["api"] not in WITHOUT_TOKENS
        self.lengths = (
            [workload["output_tokens"]] if "output_tokens" in workload else LENGTHS if self._generates else [1]
        )

    def closed_loop(self, budget_s: float) -> SizedSweep:
        """The widest sweep that fits, with the longest replies; then as many requests as there is time for."""
        choices = [(levels, tokens) for levels in self._ladders() for tokens in self.lengths]
        levels, tokens = next((choice for choice in choices if self.seconds(*choice) <= budget_s), choices[-1])
        waves = dict.fromkeys(levels, FEWEST_WAVES)
        if "requests" in self._workload:
            return SizedSweep(self._keys(tokens, concurrency=levels), self.seconds(levels, tokens))
        while growing := [
            level
            for level, count in waves.items()
            if count < MOST_WAVES
            and level * (count + 1) <= MOST_REQUESTS
            and self.seconds(levels, tokens, waves | {level: count + 1}) <= budget_s
        ]:
            waves[min(growing, key=lambda level: waves[level] * self._pace(level).wave_s(tokens))] += 1
        requests = [level * count for level, count in waves.items()]
        return SizedSweep(
            self._keys(tokens, concurrency=levels, requests=requests), self.seconds(levels, tokens, waves)
        )

    def open_loop(self, budget_s: float) -> SizedSweep:
        """A round is its warm-up, its arrivals, and the last reply. A server that falls behind takes longer."""
        rates, pace = self._workload["rate"], self.paces[1]
        round_s = budget_s / self._repeats / len(rates)
        tokens = next((length for length in self.lengths if 2 * pace.wave_s(length) <= round_s / 3), self.lengths[-1])
        around_s, count = 2 * pace.wave_s(tokens) + _AROUND_S, self._workload.get("requests")
        duration_s = max(_SHORTEST_ARRIVALS_S, int((round_s - around_s) / self._servers))
        arriving_s = sum(count / rate if count else max(duration_s, 1 / rate) for rate in rates) * self._servers
        keys = self._keys(tokens) | ({} if count else {"duration_s": duration_s})
        return SizedSweep(keys, self._repeats * (arriving_s + len(rates) * around_s))

    def seconds(self, levels: list[int], tokens: int, waves: dict[int, int] | None = None) -> float:
        total, requests = 0.0, self._workload.get("requests")
        for level in levels:
            pace, count = self._pace(level), requests / level if requests else (waves or {}).get(level, FEWEST_WAVES)
            # In the warm-up, only one reply is of full length.
            warm_up_s = pace.wave_s(min(tokens, _WARM_UP_TOKENS)) + self.paces[1].token_s * max(
                0, tokens - _WARM_UP_TOKENS
            )
            total += warm_up_s + count * pace.wave_s(tokens) + _AROUND_S * self._servers
        return self._repeats * total

    @property
    def _servers(self) -> int:
        return self.paces[1].servers

    def _ladders(self) -> list[list[int]]:
        if "concurrency" in self._workload:
            return [self._workload["concurrency"]]
        tried = [level for level in self.paces if level <= self._workload.get("requests", level)]
        narrow = [[1, 2, 4], [1, 4]] if 4 in tried else []
        return [*(tried[:count] for count in range(len(tried), 2, -1)), *narrow] or [[1]]

    def _pace(self, level: int) -> Pace:
        """Two streams were not tried, and lie a third of the way from one to four."""
        if level in self.paces:
            return self.paces[level]
        one, four = self.paces[1], self.paces[4]
        return Pace((2 * one.first_s + four.first_s) / 3, (2 * one.token_s + four.token_s) / 3, one.servers)

    def _keys(self, tokens: int, **load: object) -> Keys:
        return ({"output_tokens": tokens} if self._generates else {}) | load
