"""Where a request's time went on the two sides of a change, and which of the engine's counters moved with it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.stats.differences import Difference, difference
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.metrics import METRICS

Part = Literal["queue", "prefill", "decode", "outside-engine"]
PARTS: tuple[Part, ...] = get_args(Part)
Whole = Literal["ttft_mean_ms", "tpot_mean_ms", "e2e_mean_ms"]
Reading = Callable[[Result], float | None]

_TIMES: dict[Part, str] = {"queue": "server_queue_ms", "prefill": "server_prefill_ms", "decode": "server_decode_ms"}
_MADE_OF: dict[Whole, tuple[Part, ...]] = {
    "ttft_mean_ms": ("queue", "prefill"),
    "tpot_mean_ms": ("decode",),
    "e2e_mean_ms": ("queue", "prefill", "decode"),
}


@dataclass(frozen=True)
class TimeSplit:
    """In milliseconds, as means over the requests and then over the rounds."""

    whole: Whole
    total: Difference
    parts: dict[Part, Difference]  # they add up to the total, since the time outside the engine is what is left
    lacks_queue: bool  # the engine does not time its queue, which is then in what is left


def whole_for(metric: str) -> Whole:
    """The time that explains a metric. With a given number of users, throughput follows from a reply's time."""
    family = METRICS[metric].family
    if family in ("ttft", "prefill-speed"):
        return "ttft_mean_ms"
    return "tpot_mean_ms" if family in ("tpot", "itl", "user-speed") else "e2e_mean_ms"


def split_time(pair: Pair, whole: Whole) -> TimeSplit | None:
    """None unless the engine timed its prefill and its decode on both sides."""
    readings = {part: _time_in(part, whole) for part in _MADE_OF[whole]}
    lacks_queue = "queue" in readings and moved(pair, readings["queue"]) is None
    if lacks_queue:
        del readings["queue"]

    def known(read: Reading) -> Reading:
        """Only a round that has every part counts, or the parts would not add up."""
        return lambda result: (
            None if None in (result.get(whole), *(r(result) for r in readings.values())) else read(result)
        )

    def rest(result: Result) -> float:
        return (result.get(whole) or 0) - sum(read(result) or 0 for read in readings.values())

    if (total := moved(pair, known(lambda result: result.get(whole)))) is None:
        return None
    every: dict[Part, Reading] = {**readings, "outside-engine": rest}
    parts = {part: found for part, read in every.items() if (found := moved(pair, known(read)))}
    return TimeSplit(whole, total, parts, lacks_queue)


def _time_in(part: Part, whole: Whole) -> Reading:
    if whole == "tpot_mean_ms":
        return decode_per_token
    return lambda result: result.get(_TIMES[part])


def decode_per_token(result: Result) -> float | None:
    decode_ms, tokens, replies = (result.get(name) for name in ("server_decode_ms", "output_tokens", "completed"))
    if decode_ms is None or not tokens or not replies or tokens <= replies:
        return None
    return decode_ms / (tokens / replies - 1)


def moved(pair: Pair, read: Reading) -> Difference | None:
    """Over the rounds that the two took in turns, if there are enough of those. None if a side has no reading."""
    after, before = (
        [(result.header.number, value) for result in side.rounds or side.results if (value := read(result)) is not None]
        for side in pair.sides
    )
    if not after or not before:
        return None
    shared = {number for number, _ in after} & {number for number, _ in before} if pair.interleaved else set()
    if is_paired := len(shared) >= FEWEST_ROUNDS:
        after, before = (
            sorted((n, value) for n, value in dict(side).items() if n in shared) for side in (after, before)
        )
    return difference([value for _, value in after], [value for _, value in before], is_paired, pair.confidence)
