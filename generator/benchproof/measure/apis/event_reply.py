"""What the streamed APIs' replies share: server-sent events, whose text is an answer, reasoning or a tool call."""

import re
from abc import abstractmethod
from typing import Annotated, ClassVar, TypeVar

import msgspec

from benchproof.measure.apis.sse import MAX_EVENT_MB, EventSplitter, EventTooLarge
from benchproof.measure.client.reply import Failure, Reply, StreamedCall, excerpt

T = TypeVar("T")

# The endings of a reply that the server gave up on. The last is DeepSeek's.
_ABORTED = re.compile(r"error|fail|abort|cancel|interrupt|timed?[-_ ]?out|overload|insufficient_system", re.IGNORECASE)
MAX_REPLY_MB = 64  # of text
_MOST_BLANKS = 2**20
# Bounded, so that a wild count is a malformed reply and not an overflow.
TokenCount = Annotated[int, msgspec.Meta(ge=0, le=2**31)] | None


def is_aborted(ending: object) -> bool:
    return isinstance(ending, str) and _ABORTED.search(ending) is not None


class EventReply(Reply):
    ending: ClassVar[str]  # what marks a whole reply, for the message on one that lacks it

    def __init__(self) -> None:
        super().__init__()
        self._events = EventSplitter()
        self._seen_event = False
        self._read_ns = 0

    @abstractmethod
    def _event(self, time_ns: int, data: bytes) -> None:
        """Takes in one event's data."""

    def feed(self, reads: list[int | bytes]) -> None:
        for item in reads:
            if isinstance(item, int):
                self._read_ns = item
            elif not self.over:
                self._feed_lines(self._read_ns, item)
        self._check_size()

    def end(self, time_ns: int) -> None:
        """A last event that lacks its blank line still counts, if it is whole."""
        if not self.over and self._events.pending:
            self._feed_lines(time_ns, b"\n\n")
            if self.failure is not None and self.failure[0] == "malformed":
                self.failure = ("truncated", "the stream ended inside an event")

    def why_invalid(self, cut: bool, fault: Failure | None) -> Failure | None:
        if self.failure:
            return self.failure
        if self.done or self.finish_reason or cut:
            if self.times_ns:
                return None
            if self.reasoning_tokens:
                return "empty", f"the reply's {self.reasoning_tokens} tokens went to reasoning that was not streamed"
            return "empty", "the reply ended with no text"
        if fault:
            return fault
        if self._events.stray and not self._seen_event:
            return "malformed", f"not an event stream: {excerpt(self._events.stray)}"
        if not self._seen_event:
            return "empty", "the reply had no events"
        return "truncated", f"the stream ended with no {self.ending}"

    def _check_size(self) -> None:
        if len(self.text) > MAX_REPLY_MB * 2**20:
            self.failure = ("malformed", f"the reply's text is larger than the limit of {MAX_REPLY_MB} MB")

    def _feed_lines(self, time_ns: int, chunk: bytes) -> None:
        try:
            for data in self._events.split(chunk):
                self._event(time_ns, data)
                if self.over:
                    return
        except EventTooLarge:
            self.failure = ("malformed", f"an event is larger than the limit of {MAX_EVENT_MB} MB")

    def _decoded(self, decoder: msgspec.json.Decoder[T], data: bytes) -> T | None:
        """None for data that ends the reply, well or badly."""
        self._seen_event = True
        if self._events.is_error:
            self.failure = ("stream-error", excerpt(data))
            return None
        try:
            return decoder.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self.done = data == b"[DONE]"
            self.failure = None if self.done else ("malformed", f"not an event of this API: {excerpt(data)}")
            return None

    def _add_text(self, time_ns: int, text: str) -> None:
        if text:
            self.times_ns.append(time_ns)
            self.chars.append(len(text))
            self.text += text.encode()
        elif len(self.blanks_ns) < _MOST_BLANKS:
            self.blanks_ns.append(time_ns)

    def _add_reasoning(self, time_ns: int, text: str) -> None:
        self._add_text(time_ns, text)
        self.reasoning_end = len(self.text) if text else self.reasoning_end

    def _add_call(
        self, time_ns: int, key: object, id: str | None = None, name: str | None = None, arguments: str | None = None
    ) -> None:
        if text := self._extend_call(key, id, name, arguments, len(self.text)):
            self._add_text(time_ns, text)

    def _extend_call(self, key: object, id: str | None, name: str | None, arguments: str | None, at: int) -> str:
        """Returns the piece's text, which will stand `at` that place in the reply's."""
        self.calls_start = at if self.calls_start is None else self.calls_start
        call = self.calls.setdefault(key, StreamedCall())
        call.id = id or call.id
        call.name = call.name if name == call.name else call.name + (name or "")
        call.arguments += arguments or ""
        return (name or "") + (arguments or "")
