"""Estimates how long a reply will take in an open round, which decides how long the round must last."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from benchproof.measure.loads.apply import Sent
from benchproof.measure.prompts.script import Script
from benchproof.metrics.reply_time import unqueued_reply_us
from benchproof.record.types import Cell, Request
from benchproof.spec.slo import searched_cell

# An overloaded server's replies slow down for as long as a round lasts, so each round would lengthen the next.
MOST_SLOWDOWN = 4


class ReplyTimes:
    """What a run has seen of each variant's replies to each workload, in seconds."""

    def __init__(self) -> None:
        self._warm_ups: dict[Cell, list[float]] = defaultdict(list)  # by the cell without its load
        self._rounds: dict[Cell, dict[float, list[float]]] = defaultdict(dict)  # likewise, and then by rate

    def add_warm_up(self, cell: Cell, script: Script, warmed: Sequence[Sent]) -> None:
        if (seconds := _warm_up_reply_s(script, warmed)) is not None:
            self._warm_ups[searched_cell(cell)[0]].append(seconds)

    def add_round(self, cell: Cell, requests: Sequence[Request]) -> None:
        sweep, rate = searched_cell(cell)
        if timed := [request for request in requests if _is_timed(request)]:
            self._rounds[sweep].setdefault(rate, []).append(_reply_s([*map(_decode_us, timed)], timed))

    def expected_s(self, cell: Cell) -> float | None:
        """Replies slow down under load, so the slowest at any rate up to the cell's counts. None before any reply."""
        sweep, rate = searched_cell(cell)
        by_rate = {other: median(seconds) for other, seconds in self._rounds[sweep].items()}
        warm_ups = self._warm_ups[sweep]
        unloaded_s = median(warm_ups) if warm_ups else min(by_rate.values(), default=None)
        if unloaded_s is None:
            return None
        loaded_s = max([unloaded_s, *(seconds for other, seconds in by_rate.items() if other <= rate)])
        return min(loaded_s, MOST_SLOWDOWN * unloaded_s)


def _warm_up_reply_s(script: Script, warmed: Sequence[Sent]) -> float | None:
    """Fillers are cut short, so they tell only the time to a first token. A reply that ran to its own limit is scaled
    to the round's typical limit, since limits can differ from request to request."""
    typical_limit = median(request.max_tokens for conversation in script.timed for request in conversation)
    timed = [(scripted, request) for scripted, request in warmed if _is_timed(request)]
    decodes_us = []
    for scripted, request in timed:
        if not scripted.is_filler:
            reached_limit = 1 < scripted.max_tokens <= (request.output_tokens or request.events or 0)
            scale = (typical_limit - 1) / (scripted.max_tokens - 1) if reached_limit else 1
            decodes_us.append(scale * _decode_us(request))
    return _reply_s(decodes_us, [request for _, request in timed]) if decodes_us else None


def _reply_s(decodes_us: Sequence[float], requests: Sequence[Request]) -> float:
    ttfts_us = [request.ttft_us for request in requests if request.ttft_us is not None]
    return unqueued_reply_us(decodes_us, ttfts_us) / 1e6


def _is_timed(request: Request) -> bool:
    return request.is_valid and request.ttft_us is not None and request.e2e_us is not None


def _decode_us(request: Request) -> float:
    assert request.e2e_us is not None and request.ttft_us is not None
    return request.e2e_us - request.ttft_us
