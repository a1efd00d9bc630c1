"""One request and its reply, from the job that is ready to be sent to the record that is stored."""

from asyncio import TimerHandle
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from itertools import pairwise
from time import perf_counter_ns
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import numpy as np
from msgspec import structs

from benchproof.measure.client.reply import Failure, Reply, excerpt
from benchproof.metrics.latency import first_tokens
from benchproof.record.hashes import sha256
from benchproof.record.types import FailureKind, Request

QUEUE_AT_BYTES = 8192
_ERROR_BODY_BYTES = 4000


@dataclass(frozen=True, slots=True)
class Job:
    path: str
    body: bytes
    max_tokens: int
    new_reply: Callable[[], Reply]
    sent_for: Any = None  # the caller's own record of what this is
    follow_up: Callable[[Reply], "Job"] | None = None  # a conversation's next turn, given this one's reply
    pause_s: float | None = None  # between the reply that it follows and its sending
    cancel_s: float | None = None  # its user gives up on it, if it is still open after so long


class Exchange:
    def __init__(self, job: Job, replica: int, on_end: Callable[["Exchange"], None]) -> None:
        self.job = job
        self.replica = replica
        self.on_end = on_end
        self.due_ns: int | None = None  # open loop: the scheduled arrival
        self.wait_ns: int | None = None  # with a cap: from then until a place was free
        self.held_ns: int | None = None  # in a trace's session: how far the reply before it put off its arrival
        self.start_ns = 0
        self.end_ns: int | None = None
        self.read_ns = 0  # when the latest bytes came; 0 until the first do
        self.end_delay_ns = 0  # from the arrival of its end until the client acted on that
        self.merged = 0  # segments that waited unread until a later one came, and took its time
        self.status: int | None = None
        self.location = b""  # where a redirect points
        self.retried = False
        self.was_held = False  # the server had its first try for a while, before it closed the connection
        self.cut = False  # the client ended it, once a sustained window had closed
        self.cancelled = False  # the client ended it, as its job's `cancel_s` asks
        self.whole = False  # the HTTP body reached its proper end
        self.fault: Failure | None = None  # what went wrong below the event stream
        self.reply = job.new_reply()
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

    def start(self) -> None:
        if not self.was_held:
            self.start_ns = perf_counter_ns()

    def parse(self, limit: int | None = None) -> None:
        """Parses up to `limit` items of the input that has piled up."""
        if items := self.raw[:limit]:
            del self.raw[:limit]
            self.unparsed = self.unparsed * len(self.raw) // (len(self.raw) + len(items))
            if self.status == 200:
                self.reply.feed(items)
            else:
                pieces = (item for item in items if isinstance(item, bytes))
                self._error_body = b"".join((self._error_body, *pieces))[:_ERROR_BODY_BYTES]
        if self.whole and not self.raw:
            self.reply.end(self.read_ns)

    def failure(self) -> Failure | None:
        """Why the request is not valid, or None if it is. Call it once all input is parsed."""
        if self.status not in (None, 200):
            kind: FailureKind = "rate-limited" if self.status == HTTPStatus.TOO_MANY_REQUESTS else "http"
            words = redirection(self.status, self.location) or self._error_body
            return kind, f"HTTP {self.status}: {excerpt(words)}".removesuffix(": ")
        if self.cancelled:
            return self.reply.failure
        return self.reply.why_invalid(self.cut, self.fault)

    def record(self, zero_ns: int, keep_text: bool, keep_events: bool) -> Request:
        """`zero_ns` is the round's start. Text that the server didn't count is always kept, for a tokenizer, and so
        is that of a failed request, which its error may quote."""
        self.parse()
        reply = self.reply
        failure, error = self.failure() or (None, None)
        # Times are rounded before they are subtracted, so that the gaps add up exactly.
        start_us = ((self.due_ns or self.start_ns) - zero_ns) // 1000
        # A reply with text has tokens, so a count of 0 is a placeholder.
        tokens = reply.running_tokens[-1] if self.cut else reply.output_tokens
        counted = tokens is not None and bool(tokens or not reply.text)
        disputed = None
        if tokens and not self.cut and (shown := reply.tokens_against_usage(tokens, self.job.max_tokens)):
            disputed, tokens = tokens, shown
        times_ns, chars, unseen = reply.token_events(tokens)
        times_us = (times_ns - zero_ns) // 1000 - start_us
        running = reply.running_tokens if reply.counts_as_it_goes and len(chars) == len(reply.chars) else ()
        answer = reply.answer_event() if reply.text else None
        answer_ns = None if answer is None else reply.times_ns[answer]
        reasoning = len(times_ns) if answer_ns is None else max(answer or 0, int(np.searchsorted(times_ns, answer_ns)))
        summary_events = reasoning if reply.is_summarised(tokens, reasoning) else 0
        if summary_events:
            running, unseen = (), min(reply.reasoning_tokens or 0, (tokens or 0) - (len(times_ns) - summary_events))
        request = Request(
            start_us=start_us,
            end_us=((self.end_ns or self.start_ns) - zero_ns) // 1000,
            delay_us=(self.start_ns - self.due_ns) // 1000 if self.due_ns else None,
            wait_us=None if self.wait_ns is None else self.wait_ns // 1000,
            held_us=None if self.held_ns is None else self.held_ns // 1000,
            cancel_after_us=None if self.job.cancel_s is None else round(self.job.cancel_s * 1e6),
            cancelled=self.cancelled and failure is None,
            failure=failure,
            error=error,
            status=self.status,
            finish_reason="window" if self.cut else reply.finish_reason,
            ttft_us=int(times_us[0]) if len(times_us) else None,
            answer_us=None if answer_ns is None else (answer_ns - zero_ns) // 1000 - start_us,
            e2e_us=int(times_us[-1]) if len(times_us) else None,
            events=len(times_us),
            gaps_us=np.diff(times_us).tolist(),
            chars=chars.tolist(),
            event_tokens=[b - a for a, b in pairwise((0, *running))],
            prompt_tokens=reply.prompt_tokens,
            output_tokens=tokens if counted else None,
            tokens_from="usage" if counted and not disputed else None,
            disputed_tokens=disputed,
            cached_tokens=reply.cached_tokens,
            reasoning_tokens=reply.reasoning_tokens or None,
            reasoning_events=reasoning if reply.text else 0,
            summary_events=summary_events,
            has_uncounted_reasoning=reply.has_uncounted_reasoning(tokens),
            tool_calls=len(reply.calls),
            unseen_tokens=max(0, unseen),
            model=reply.model,
            server_queue_us=_microseconds(reply.server_ms[0]),
            server_prefill_us=_microseconds(reply.server_ms[1]),
            server_decode_us=_microseconds(reply.server_ms[2]),
            counters=reply.counters,
            replica=self.replica,
            retried=self.retried,
            text_sha256=sha256(bytes(reply.text)) if reply.text else None,
            text=reply.text.decode() if keep_text or failure or not counted else None,
        )
        if keep_events:
            return request
        kept = {"first_tokens": first_tokens(request), "text_chars": sum(request.chars) or None}
        return structs.replace(request, gaps_us=[], chars=[], event_tokens=[], **kept)


def redirection(status: int | None, location: bytes) -> bytes | None:
    """Words on where a redirect points, without the login and the query, which may hold a key."""
    if not location or status not in range(300, 400):
        return None
    try:
        parts = urlsplit(location.decode(errors="replace"))
    except ValueError:
        return None
    address = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))
    return f"it redirects to {address}".encode()


def _microseconds(ms: object) -> int | None:
    """None for anything that can't be a time."""
    return round(ms * 1e3) if isinstance(ms, int | float) and 0 <= ms < 1e12 else None
