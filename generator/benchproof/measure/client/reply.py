"""What a server has answered so far, in terms that hold for every API."""

from abc import ABC, abstractmethod
from array import array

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
