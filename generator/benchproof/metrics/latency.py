"""One request's latencies, and whether they meet an SLO. The search and the analysis must judge alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

TOGETHER_US = 200  # events that are closer than this left the server in one write


class Timed(Protocol):
    @property
    def is_valid(self) -> bool: ...
    @property
    def cancel_after_us(self) -> int | None: ...
    @property
    def ttft_us(self) -> int | None: ...
    @property
    def answer_us(self) -> int | None: ...
    @property
    def reasoning_events(self) -> int: ...
    @property
    def summary_events(self) -> int: ...
    @property
    def has_uncounted_reasoning(self) -> bool: ...
    @property
    def e2e_us(self) -> int | None: ...
    @property
    def events(self) -> int | None: ...
    @property
    def output_tokens(self) -> int | None: ...
    @property
    def first_tokens(self) -> int | None: ...
    @property
    def text_chars(self) -> int | None: ...
    @property
    def unseen_tokens(self) -> int: ...
    @property
    def gaps_us(self) -> list[int]: ...
    @property
    def chars(self) -> list[int]: ...


T = TypeVar("T", bound=Timed)


def patient(requests: Sequence[T]) -> list[T]:
    """Those that were not chosen to be cancelled. Of the chosen ones only the quick ones finish, so to count these
    would flatter the latencies. The others are a fair sample, since the choice is made beforehand and at random."""
    return [request for request in requests if request.cancel_after_us is None]


def is_unanswered(request: Timed) -> bool:
    return request.reasoning_events > 0 and request.answer_us is None


def streamed_tokens(request: Timed) -> int:
    return (request.output_tokens or 0) - request.unseen_tokens


def tpot_us(request: Timed) -> float | None:
    """A summary of the reasoning comes at a pace of its own, so after one only the answer is timed."""
    first_us = request.answer_us if request.summary_events else request.ttft_us
    if first_us is None or request.e2e_us is None or (tokens := streamed_tokens(request)) < 2:
        return None
    if request.events is not None and request.events - request.summary_events < 2:
        return None
    return (request.e2e_us - first_us) / (tokens - 1)


def token_gaps_us(request: Timed) -> list[int]:
    """Between the events that hold tokens."""
    return request.gaps_us[request.summary_events :] if request.summary_events else request.gaps_us


def first_tokens(request: Timed) -> int | None:
    """About how many tokens arrived together with the first. TPOT is too low by their share of the reply."""
    if request.first_tokens is not None or request.events is None or not (tokens := streamed_tokens(request)):
        return request.first_tokens
    events, gaps_us = request.events - request.summary_events, token_gaps_us(request)
    if len(gaps_us) != events - 1:
        return None
    chars = request.chars[request.summary_events :]
    together = next((index for index, gap in enumerate(gaps_us, 1) if gap > TOGETHER_US), events)
    share = sum(chars[:together]) / sum(chars) if any(chars) else together / events
    # Each event holds at least one token.
    return max(min(together, tokens), min(round(share * tokens), tokens - (events - together)))


def is_buffered(request: Timed) -> bool:
    first, tokens = first_tokens(request) or 0, streamed_tokens(request)
    return tokens >= 6 and first >= 3 and first - 1 >= 0.05 * (tokens - 1)


def outcounts_its_text(request: Timed) -> bool:
    """The server counted more tokens than the events and the text could hold, and did not say where they went."""
    chars, tokens = request.text_chars or sum(request.chars), streamed_tokens(request)
    if not chars or tokens <= 1.5 * (request.events or 0):
        return False
    return request.has_uncounted_reasoning or tokens > 1.1 * chars + 2


def share_within(requests: Sequence[Timed], slo: Mapping[str, float]) -> float | None:
    """Of the requests whose users waited for the end."""
    judged = patient(requests)
    met = count_within(judged, slo)
    return met / len(judged) if met is not None and judged else None


def count_within(requests: Sequence[Timed], slo: Mapping[str, float]) -> int | None:
    """The valid requests that met every limit. None if a latency that the SLO names was not measured."""
    met = 0
    for request in requests:
        if request.is_valid:
            # A reply of one token or one event kept nobody waiting between tokens.
            is_all_summary = request.summary_events > 0 and (request.events or 0) - request.summary_events < 2
            at_once = is_all_summary or 1 in (streamed_tokens(request), request.events)
            found = {
                "ttft_ms": request.ttft_us,
                "first_answer_ms": math.inf if is_unanswered(request) else request.answer_us,
                "tpot_ms": 0 if at_once else tpot_us(request),
                "e2e_ms": request.e2e_us,
            }
            verdicts = [value <= limit * 1e3 for name, limit in slo.items() if (value := found.get(name)) is not None]
            if len(verdicts) < len(slo):
                return None
            met += all(verdicts)
    return met
