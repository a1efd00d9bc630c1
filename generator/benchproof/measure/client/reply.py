"""What a server has answered so far, in terms that hold for every API."""

from abc import ABC, abstractmethod
from array import array
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchproof.record.types import FailureKind
from benchproof.text.terminal import printable, shortened

Failure = tuple[FailureKind, str]

_THINK_OPENS, _THINK_CLOSES = b"<think>", b"</think>"
_LONGEST_MODEL_NAME = 300
_FEWEST_ANSWER_TOKENS = 8  # for their bytes to show how long this model's tokens are
_USUAL_TOKEN_BYTES = 4


@dataclass(slots=True)
class StreamedCall:
    """A tool call, put together from its pieces."""

    id: str = ""
    name: str = ""
    arguments: str = ""
    signed: dict[str, Any] = field(default_factory=dict)  # further fields, which must go back with it


class Reply(ABC):
    """Each API has a subclass that decodes its bytes. An event's time is that of the read that completed it."""

    def __init__(self) -> None:
        self.times_ns = array("q")  # of each event with text
        self.chars = array("q")
        self.running_tokens = array("q")  # the server's count at each text event, where it gives one
        self.text = bytearray()
        self.reasoning_end = 0  # where in `text` the reasoning ends, as the server marked it
        self.withholds_reasoning = False  # the stream showed that some was hidden, or was only summarised
        self.model: str | None = None
        self.calls: dict[object, StreamedCall] = {}  # by the server's index
        self.calls_start: int | None = None  # where in `text` the first of them starts
        self.prompt_tokens: int | None = None
        self.output_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.reasoning_tokens: int | None = None
        self.blanks_ns = array("q")  # events with empty text. They may be tokens, or only signs of life
        self.last_blank_ns: int | None = None  # one that also ended the reply
        self.counters: dict[str, float] = {}
        self.server_ms: tuple[object, object, object] = (None, None, None)  # queue, prefill and decode, as it came
        self.finish_reason: str | None = None
        self.done = False
        self.failure: Failure | None = None

    @property
    def over(self) -> bool:
        return self.done or self.failure is not None

    @property
    def counts_as_it_goes(self) -> bool:
        """Whether every event so far came with the server's running count of tokens."""
        counts = self.running_tokens
        return len(counts) == len(self.times_ns) > 1 and counts[-1] > counts[0]

    @property
    def content(self) -> str:
        """Its text, less reasoning and tool calls."""
        return self.text[self.reasoning_end : self.calls_start].decode()

    def reasoning_fields(self) -> dict[str, Any]:
        """Its reasoning, as fields of the assistant's message that takes it back to the server."""
        return {}

    def name_model(self, name: object) -> None:
        if isinstance(name, str) and name.strip():
            self.model = name[:_LONGEST_MODEL_NAME]

    def is_summarised(self, tokens: int | None, events: int) -> bool:
        """Whether the reasoning that was streamed, in so many events, is less than the reasoning that was counted.

        Several tokens may share an event. So unless the stream calls it a summary, its text must be short too: under
        three fifths of the bytes that as many of the answer's tokens take.
        """
        reasoned = self.reasoning_tokens or 0
        if not self.reasoning_end or events >= 0.9 * reasoned:
            return False
        answer_tokens, token_bytes = (tokens or 0) - reasoned, float(_USUAL_TOKEN_BYTES)
        if answer_tokens >= _FEWEST_ANSWER_TOKENS:
            token_bytes = (len(self.text) - self.reasoning_end) / answer_tokens
        return self.withholds_reasoning or self.reasoning_end < 0.6 * token_bytes * reasoned

    def has_uncounted_reasoning(self, tokens: int | None) -> bool:
        """Whether some reasoning was not streamed, and the usage does not say how much. A summary that is not marked as
        one shows where the whole text has under two bytes to a token."""
        is_too_short = self.reasoning_end > 0 and len(self.text) < 2 * (tokens or 0)
        return self.reasoning_tokens is None and (self.withholds_reasoning or is_too_short)

    def tokens_against_usage(self, tokens: int, max_tokens: int) -> int | None:
        """The tokens that its stream shows, if that contradicts the `tokens` that its usage gives.

        A word is at least one token. So is an event with text, unless something on the way cut the text finer. A parser
        does so with tool calls. A gateway that does shows it by more events than the limit allows, or by single
        characters.
        """
        events = len(self.times_ns)
        if self.calls or self.withholds_reasoning or events > max_tokens:
            return None
        if len(self.text) > 2 * _USUAL_TOKEN_BYTES * tokens and tokens + 1 < 0.8 * (words := len(self.text.split())):
            return min(max(events, words), max_tokens)
        if tokens < events - 1:
            is_cut_finer = sum(self.chars) < 2 * events and len(self.text) >= 3 * tokens
            return None if is_cut_finer else events
        stopped_at_limit = self.finish_reason in ("length", "max_tokens", "incomplete")
        most = max_tokens + len(self.blanks_ns) + (self.reasoning_tokens or 0) + 1
        # Where events hold several tokens, only too little text shows that it did not run past the limit.
        kept_to_limit = events == max_tokens or len(self.text) < 2 * tokens
        return max_tokens if stopped_at_limit and kept_to_limit and tokens > most else None

    def answer_event(self) -> int | None:
        """Which event began the answer. None if the reply ended in its reasoning.

        A server with no reasoning parser leaves the tags in the text, and some templates write the opening one
        themselves. The blank lines after reasoning are no answer yet.
        """
        start = self.reasoning_end
        if not start and (closes := self.text.find(_THINK_CLOSES, 0, self.calls_start)) >= 0:
            start = closes + len(_THINK_CLOSES)
        elif not start:
            return None if self.text.lstrip().startswith(_THINK_OPENS) and not self.calls else 0
        if not (answer := self.text[start:].lstrip()):
            return None
        before = len(self.text[: len(self.text) - len(answer)].decode())
        return int(np.searchsorted(np.cumsum(self.chars), before, side="right"))

    def token_events(self, tokens: int | None) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
        """The time and the text length of each event with tokens, and the tokens that are known to be in none.

        Engines send a special token as empty text. Such events count if the server's total has room for them all.
        Those before the first text are not timed, so that a server's empty greeting can't pass for its first token.
        """
        times, chars = np.asarray(self.times_ns, dtype=np.int64), np.asarray(self.chars, dtype=np.int64)
        spare, early = max(0, (tokens or 0) - len(times)), 0
        if len(times) and 0 < len(self.blanks_ns) <= spare:
            blanks = [time for time in self.blanks_ns if time >= times[0]]
            early, spare = len(self.blanks_ns) - len(blanks), spare - len(self.blanks_ns)
            if blanks and spare and self.last_blank_ns:
                blanks += [self.last_blank_ns]
            order = np.argsort(times := np.append(times, np.array(blanks, dtype=np.int64)), kind="stable")
            times, chars = times[order], np.append(chars, np.zeros(len(blanks), dtype=np.int64))[order]
        streamed_reasoning = self.reasoning_end or b"think>" in self.text
        return times, chars, early + (0 if streamed_reasoning else min(self.reasoning_tokens or 0, spare))

    @abstractmethod
    def feed(self, reads: list[int | bytes]) -> None:
        """`reads` has each read's time, followed by the pieces of body that it held."""

    @abstractmethod
    def end(self, time_ns: int) -> None:
        """The body ended in good order."""

    @abstractmethod
    def why_invalid(self, cut: bool, fault: Failure | None) -> Failure | None:
        """None for a valid reply. `cut`: the client ended it on purpose. `fault`: what befell its connection."""


def excerpt(data: bytes) -> str:
    """A server's words on one line."""
    return shortened(" ".join(printable(data[:4000].decode(errors="replace")).split()), 400)
