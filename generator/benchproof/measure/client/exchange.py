"""One request and its reply, from the write to the outcome."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from benchproof.measure.apis.completion_reply import Stream, excerpt
from benchproof.measure.client.job import Job
from benchproof.record.types import FailureKind

if TYPE_CHECKING:
    from asyncio import TimerHandle

    from benchproof.measure.client.connection import Connection

QUEUE_AT_BYTES = 8192
_ERROR_BODY_BYTES = 4000


class Exchange:
    def __init__(self, job: Job, replica: int, on_end: Callable[["Exchange"], None]) -> None:
        self.job = job
        self.replica = replica
        self.on_end = on_end
        self.due_ns: int | None = None  # open loop: the scheduled arrival
        self.start_ns = 0
        self.end_ns: int | None = None
        self.read_ns = 0  # when the latest bytes came; 0 until the first do
        self.status: int | None = None
        self.retried = False
        self.cut = False  # the client ended it, once a sustained window had closed
        self.whole = False  # the HTTP body reached its proper end
        self.fault: tuple[FailureKind, str] | None = None  # what went wrong below the event stream
        self.stream = Stream()
        self.connection: Connection | None = None
        self.timer: TimerHandle | None = None
        self.queued = False
        # Unparsed input: each read's time, followed by the pieces of body that it held.
        self.raw: list[int | bytes] = []
        self.unparsed = 0  # the bytes that `raw` stands for
        self.call_at = QUEUE_AT_BYTES  # the value of `unparsed` at which the backlog wants to hear of it
        self._error_body = b""

    @property
    def has_error_body(self) -> bool:
        """Whether all that is kept of a refusal has come."""
        return len(self._error_body) >= _ERROR_BODY_BYTES

    def parse(self, limit: int | None = None) -> None:
        """Parses up to `limit` items of the input that has piled up."""
        if items := self.raw[:limit]:
            del self.raw[:limit]
            self.unparsed = self.unparsed * len(self.raw) // (len(self.raw) + len(items))
            if self.status == 200:
                self.stream.feed_reads(items)
            else:
                pieces = (item for item in items if isinstance(item, bytes))
                self._error_body = b"".join((self._error_body, *pieces))[:_ERROR_BODY_BYTES]
        if self.whole and not self.raw:
            self.stream.end(self.read_ns)

    def failure(self) -> tuple[FailureKind, str] | None:
        """Why the request is not valid, or None if it is. Call it once all input is parsed."""
        stream = self.stream
        if self.status not in (None, 200):
            return "http", f"HTTP {self.status}: {excerpt(self._error_body)}".removesuffix(": ")
        if stream.failure:
            return stream.failure
        if stream.done or stream.finish_reason or self.cut:
            return None if stream.times_ns else ("empty", "the reply ended with no text")
        if self.fault:
            return self.fault
        if stream.stray and not stream.seen_event:
            return "malformed", f"not an event stream: {excerpt(stream.stray)}"
        if not stream.seen_event:
            return "empty", "the reply had no events"
        return "truncated", "the stream ended with no finish_reason and no [DONE]"
