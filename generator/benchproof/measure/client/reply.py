"""What a server has answered so far, in terms that hold for every API."""

from abc import ABC, abstractmethod
from array import array

import numpy as np
from numpy.typing import NDArray

from benchproof.record.types import FailureKind
from benchproof.text.terminal import printable, shortened

Failure = tuple[FailureKind, str]


class Reply(ABC):
    """Each API has a subclass that decodes its bytes. An event's time is that of the read that completed it."""

    def __init__(self) -> None:
        self.times_ns = array("q")  # of each event with text
        self.chars = array("q")
        self.running_tokens = array("q")  # the server's count at each text event, where it gives one
        self.text = bytearray()
        self.reasoning_end = 0  # where in `text` the answer starts
        self.prompt_tokens: int | None = None
        self.output_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.reasoning_tokens: int | None = None
        self.blanks_ns = array("q")  # events with empty text. They may be tokens, or only signs of life
        self.last_blank_ns: int | None = None  # one that also ended the reply
        self.counters: dict[str, float] = {}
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
            blanks += [self.last_blank_ns] if blanks and spare and self.last_blank_ns else []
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
