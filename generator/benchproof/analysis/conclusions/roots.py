"""Follows a part of a request's time to its root: a counter that explains it, or a slower step behind it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.conclusions.time_split import Part, Reading, decode_per_token, moved
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.stats.differences import Difference

Root = Literal["cache-misses", "preemption", "speculation", "throttling"]

# Each counter, the least change in it that is worth a reader's attention, and the root that it is a sign of.
COUNTERS: dict[str, tuple[float, Root | None]] = {
    "preemptions": (0.05, "preemption"),  # for each request
    "prefix_hit_rate": (0.1, "cache-misses"),
    "spec_accept_len": (0.05, "speculation"),
    "throttled_share": (0.1, "throttling"),
    "queue_depth": (0.5, None),
    "running_batch": (0.5, None),
}
_SLOWER_STEP = math.log(1.05)  # prefill or decode must move by this much to have moved anything else
_FAR_MORE = 1.5
_FEWER_PLACES = math.log(1.1)
_LEAST_MISSED = 0.01  # a miss rate is taken to be at least this, or a ratio of two could be infinite


@dataclass(frozen=True)
class Signs:
    """What the engine's figures did between two cells. `way` is 1 if the candidate is the slower, and else -1."""

    pair: Pair
    way: int

    @cached_property
    def counters(self) -> dict[str, Difference]:
        """Those that moved, either way."""
        found, requests = {}, self.pair.candidate.fewest_in_a_round("requests") or 1
        for metric, (least, root) in COUNTERS.items():
            change = moved(self.pair, _reading(metric))
            least *= requests if root == "preemption" else 1
            if change and (change.exceeds(least, 1) or change.exceeds(least, -1)):
                found[metric] = change
        return found

    def root_of(self, part: Part, time: Difference) -> Part | Root:
        """`time` is how that part moved."""
        prefill, decode = self._prefill_growth, self._decode_growth
        if part == "outside-engine" or (part == "queue" and self.has_fewer_slots):
            return part
        if self._has_risen("preemptions") and self._are_gaps_as_usual(part, time):
            return "preemption"
        if prefill and self._misses_growth > prefill / 2:  # a prefill far slower than its misses has another cause
            return "cache-misses"
        if decode and self._is_speculation_worse:
            return "speculation"
        if (prefill or decode) and self._has_risen("throttled_share"):
            return "throttling"
        if part == "queue":
            return self._root_of_queue()
        return _slower_step(prefill, decode) if part == "decode" and self.pair.candidate.cell.concurrency != 1 else part

    def _root_of_queue(self) -> Part:
        """A request that holds its place for longer keeps the next one waiting. With as many users and as large a
        batch, nothing else can, so then the steps need no interval of their own."""
        prefill, decode = self._prefill_growth, self._decode_growth
        if self.pair.candidate.cell.concurrency and not (prefill or decode):
            prefill, decode = (self._growth(read, is_implied=True) for read in (_prefill_ms, decode_per_token))
        return _slower_step(prefill, decode) if (prefill or decode) and not self._has_smaller_batch else "queue"

    @property
    def has_longer_queue(self) -> bool:
        return self._has_risen("queue_depth")

    @property
    def has_fewer_slots(self) -> bool:
        ours, theirs = (side.setup.slots for side in self.pair.sides)
        return ours is not None and theirs is not None and self.way * (theirs - ours) > 0

    def _has_risen(self, counter: str) -> bool:
        return counter in self.counters and self.way * self.counters[counter].value > 0

    def _are_gaps_as_usual(self, part: Part, time: Difference) -> bool:
        """A preemption makes one long gap. If the usual gap has grown about as much, every step is slower."""
        usual = self._growth(lambda result: result.get("itl_p50_ms"))
        whole = self._growth(lambda result: result.get("e2e_mean_ms")) if part == "queue" else time.log_size
        return usual <= whole / 2

    @cached_property
    def _prefill_growth(self) -> float:
        return self._growth(_prefill_ms)

    @cached_property
    def _decode_growth(self) -> float:
        return self._growth(decode_per_token)

    @property
    def _misses_growth(self) -> float:
        if (hits := self.counters.get("prefix_hit_rate")) is None:
            return 0
        before, after = (max(_LEAST_MISSED, 1 - share) for share in (hits.before, hits.after))
        return self.way * math.log(after / before)

    @property
    def _is_speculation_worse(self) -> bool:
        """Fewer accepted tokens slow a decode. To speculate at all can do either, as drafts have a cost."""
        accepted = self.counters.get("spec_accept_len")
        return accepted is not None and (self.way * accepted.value < 0 or 1 in (accepted.before, accepted.after))

    @property
    def _has_smaller_batch(self) -> bool:
        """By Little's law, since a short round has few samples of the gauge."""

        def rarity(result: Result) -> float | None:
            rate, prefill, decode = (result.get(name) for name in ("req_s", "server_prefill_ms", "server_decode_ms"))
            return 1 / (rate * (prefill + (decode or 0))) if rate and prefill else None

        return self._growth(rarity, is_implied=True) > _FEWER_PLACES

    def _growth(self, read: Reading, is_implied: bool = False) -> float:
        """The log of the factor by which a figure is higher on the slower side. 0 unless it clearly is."""
        change = moved(self.pair, lambda result: math.log(value) if (value := read(result)) else None)
        if change and is_implied:
            change = change._replace(margin=None)
        return self.way * change.value if change and change.exceeds(_SLOWER_STEP, self.way) else 0


def _slower_step(prefill_growth: float, decode_growth: float) -> Part:
    """Other requests' prefills interrupt a decode, so a far slower prefill slows that too."""
    return "prefill" if prefill_growth > _FAR_MORE * decode_growth else "decode"


def _prefill_ms(result: Result) -> float | None:
    return result.get("server_prefill_ms")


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
