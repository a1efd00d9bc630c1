"""Parses a reply's server-sent events, however the bytes were split."""

import re
from array import array
from typing import Annotated, Any

import msgspec

from benchproof.record.redact import shortened
from benchproof.record.types import FailureKind

MAX_EVENT_MB = 16
MAX_REPLY_MB = 64  # of text
_MAX_EVENT_BYTES = MAX_EVENT_MB * 2**20


class _Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: str | None = None


class _ToolCall(msgspec.Struct, gc=False):
    function: _Function | None = None


class _Delta(msgspec.Struct, gc=False):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(msgspec.Struct, gc=False):
    text: str | None = None
    delta: _Delta | None = None
    finish_reason: str | None = None


# Bounded, so that a wild count is a malformed reply and not an overflow.
_Tokens = Annotated[int, msgspec.Meta(ge=0, le=2**31)] | None


class _PromptDetails(msgspec.Struct, gc=False):
    cached_tokens: _Tokens = None


class Usage(msgspec.Struct, gc=False):
    prompt_tokens: _Tokens = None
    completion_tokens: _Tokens = None
    prompt_tokens_details: _PromptDetails | None = None


class _Event(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Usage | None = None
    timings: Any = None  # llama.cpp's counters
    sglext: Any = None  # SGLang's
    error: Any = None
    object: Any = None


_decode = msgspec.json.Decoder(_Event, strict=False).decode
_decode_text = msgspec.json.Decoder(str).decode

_TEXT_FIELD = re.compile(rb'"(?:text|content)": ?("(?:[^"\\]|\\.)+")')


class _Frame(msgspec.Struct, gc=False):
    """An event's bytes around its text. Most servers repeat one for a whole reply, and then only the text between
    needs decoding, which takes under half the time."""

    before: bytes  # up to and with the opening quote
    after: bytes
    quoted: slice


def _is_one_event(chunk: bytes) -> bool:
    return chunk[:7] == b"data: {" and chunk[chunk.find(b"\n") - 1 :] == b"}\n\n" and 13 not in chunk  # 13 is CR


def _frame_of(chunk: bytes) -> _Frame | None:
    """The frame of a valid event, if with another text in it the event would say that text and nothing else."""
    if len(chunk) > 2048 or not (match := _TEXT_FIELD.search(chunk)):
        return None
    before, after = chunk[: match.start(1) + 1], chunk[match.end(1) - 1 :]
    for text in ("1", "2"):  # two, as the event may hold one of them elsewhere
        try:
            event = _decode(before[6:] + text.encode() + after)
        except msgspec.DecodeError:
            return None
        choices = ([_Choice(text=text)], [_Choice(delta=_Delta(content=text))])
        if event.choices not in choices or event != _Event(event.choices, object=event.object):
            return None
    return _Frame(before, after, slice(len(before) - 1, 1 - len(after)))


class Stream:
    """What a reply has said so far. An event's time is that of the read that completed it."""

    def __init__(self) -> None:
        self.times_ns = array("q")
        self.chars = array("q")
        self.running_tokens = array("q")  # the server's count at each text event, where it gives one
        self.text = bytearray()
        self.reasoning_end = 0  # where in `text` the answer starts
        self.usage: Usage | None = None
        self.counters: dict[str, float] = {}
        self.finish_reason: str | None = None
        self.done = False
        self.failure: tuple[FailureKind, str] | None = None
        self.seen_event = False
        self.stray = b""  # the start of whatever was not an event
        self._line = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False
        self._error_next = False
        self._read_ns = 0
        self._frame: _Frame | None = None
        self._unframed = 0  # events that were decoded in full

    @property
    def over(self) -> bool:
        return self.done or self.failure is not None

    @property
    def counts_as_it_goes(self) -> bool:
        """Whether every event so far came with the server's running count of tokens."""
        counts = self.running_tokens
        return len(counts) == len(self.times_ns) > 1 and counts[-1] > counts[0]

    def feed(self, time_ns: int, chunk: bytes) -> None:
        self.feed_reads([time_ns, chunk])

    def feed_reads(self, items: list[int | bytes]) -> None:
        """Each read's time, followed by the pieces of body that it held."""
        time_ns, frame = self._read_ns, None if self.over else self._frame
        add_time, add_length, add_text = self.times_ns.append, self.chars.append, self.text.extend
        for item in items:
            if isinstance(item, int):
                time_ns = item
                continue
            if frame and item.startswith(frame.before) and item.endswith(frame.after) and len(item) < 4096:
                try:
                    text = _decode_text(item[frame.quoted])
                except (msgspec.DecodeError, UnicodeDecodeError):
                    text = ""
                if text:
                    add_time(time_ns)
                    add_length(len(text))
                    add_text(text.encode())
                    continue
            frame = self._feed_chunk(time_ns, item)
        self._read_ns = time_ns
        if len(self.text) > MAX_REPLY_MB * 2**20:
            self.failure = ("malformed", f"the reply's text is larger than the limit of {MAX_REPLY_MB} MB")

    def end(self, time_ns: int) -> None:
        """The body ended in good order. A last event that lacks its blank line still counts, if it is whole."""
        if self.failure is None and not self.done and self._size:
            self._feed_lines(time_ns, b"\n\n")
            if self.failure is not None and self.failure[0] == "malformed":
                self.failure = ("truncated", "the stream ended inside an event")

    def _feed_chunk(self, time_ns: int, chunk: bytes) -> _Frame | None:
        """Returns the frame that the next chunk may be matched against."""
        if self.done or self.failure:
            return None
        if self._size or len(chunk) > _MAX_EVENT_BYTES or not _is_one_event(chunk):
            self._feed_lines(time_ns, chunk)
            self._frame = None
            return None
        self._after_cr = False
        self._event(time_ns, chunk[6:])
        self._unframed += 1
        if self.done or self.failure:
            return None
        # Ever more seldom, since some servers' events never repeat.
        if self._unframed.bit_count() == 1 and not self.finish_reason:
            self._frame = _frame_of(chunk)
        return self._frame

    def _feed_lines(self, time_ns: int, chunk: bytes) -> None:
        if self._after_cr and chunk[:1] == b"\n":
            chunk = chunk[1:]
        self._after_cr = chunk[-1:] == b"\r"
        # On bytes, only CR and LF end a line: U+2028 and U+0085 inside text do not.
        for piece in chunk.splitlines(keepends=True):
            self._size += len(piece)
            if self._size > _MAX_EVENT_BYTES:
                self.failure = ("malformed", f"an event is larger than the limit of {MAX_EVENT_MB} MB")
            if self.over:
                return
            self._line += piece
            if piece[-1] in b"\r\n":
                line = bytes(self._line).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
                self._line.clear()
                self._take_line(time_ns, line)

    def _take_line(self, time_ns: int, line: bytes) -> None:
        field, _, value = line.partition(b":")
        if not line:
            data = b"\n".join(self._data).strip()
            self._data, self._size = [], 0
            if data:
                self._event(time_ns, data)
        elif field == b"data":
            self._data.append(value)
        elif field == b"error" or (field == b"event" and value.strip() == b"error"):
            self._error_next = True
            self._data.append(value)
        elif field not in (b"", b"event", b"id", b"retry"):
            self.stray = (self.stray + line)[:300]

    def _event(self, time_ns: int, data: bytes) -> None:
        self.seen_event = True
        if self._error_next:
            self.failure = ("stream-error", excerpt(data))
            return
        try:
            event = _decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self.done = data == b"[DONE]"
            self.failure = None if self.done else ("malformed", f"not a completion event: {excerpt(data)}")
            return
        if event.error is not None or event.object == "error":
            self.failure = ("stream-error", excerpt(data))
            return
        usage = event.usage
        if usage is not None and usage.completion_tokens is not None:
            self.usage = usage
        so_far = usage.completion_tokens if usage else None
        if isinstance(event.timings, dict):
            self.counters = {
                k: v for k, v in event.timings.items() if k.endswith(("_n", "_accepted")) and type(v) is int
            }
            if so_far is None and 0 < (predicted := self.counters.get("predicted_n", 0)) <= 2**31:
                so_far = int(predicted)  # llama.cpp's running count
        if isinstance(event.sglext, dict) and isinstance(details := event.sglext.get("spec_tokens_details"), dict):
            self.counters = {k: v for k, v in details.items() if type(v) is int}
        if event.choices:
            self._choice(time_ns, event.choices[0], so_far)

    def _choice(self, time_ns: int, choice: _Choice, so_far: int | None) -> None:
        self.finish_reason = choice.finish_reason or self.finish_reason
        if choice.finish_reason in ("error", "abort"):
            self.failure = ("stream-error", f"finish_reason is {choice.finish_reason}")
        delta = choice.delta
        text = choice.text or (_delta_text(delta) if delta else "")
        if text:
            self.times_ns.append(time_ns)
            self.chars.append(len(text))
            self.text += text.encode()
            if delta and (delta.reasoning or delta.reasoning_content):
                self.reasoning_end = len(self.text) - len((delta.content or "").encode())
            if so_far:
                self.running_tokens.append(so_far)


def _delta_text(delta: _Delta) -> str:
    # Some servers send the same reasoning under both names.
    text = (delta.reasoning or delta.reasoning_content or "") + (delta.content or "")
    for call in delta.tool_calls or ():
        if call.function:
            text += (call.function.name or "") + (call.function.arguments or "")
    return text


def excerpt(data: bytes) -> str:
    """A server's words on one line."""
    return shortened(" ".join(data[:4000].decode(errors="replace").split()), 400)
