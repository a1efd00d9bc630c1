"""Decodes a streamed reply of OpenAI's chat and completions APIs."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from benchproof.measure.apis.event_reply import EventReply, TokenCount, is_aborted
from benchproof.measure.client.reply import excerpt


class _FunctionPart(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: str | None = None


class _ToolCallPart(msgspec.Struct, gc=False):
    index: Any = None
    id: Any = None
    function: _FunctionPart | None = None
    extra_content: Any = None  # Gemini's signature of the thoughts that led to the call


class ContentPart(msgspec.Struct, gc=False):
    """Mistral's reasoning models send a list of these as their `content`."""

    text: str | None = None
    refusal: str | None = None
    thinking: "str | list[ContentPart] | None" = None


Content = str | list[ContentPart] | None


def answer_in(content: Content) -> str:
    return "".join(part.text or part.refusal or "" for part in content) if isinstance(content, list) else content or ""


def reasoning_in(content: Content) -> str:
    return "".join(answer_in(part.thinking) for part in content) if isinstance(content, list) else ""


class _Delta(msgspec.Struct, gc=False):
    role: Any = None
    content: Content = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_text: Any = None
    thinking: Any = None
    reasoning_details: list[dict[str, Any]] | None = None  # OpenRouter's and MiniMax's
    tool_calls: list[_ToolCallPart] | None = None


class _ChoicePart(msgspec.Struct, gc=False):
    text: str | None = None
    delta: _Delta | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None  # the provider's own, where a gateway has put it into OpenAI's words
    error: Any = None


class _PromptDetails(msgspec.Struct, gc=False):
    cached_tokens: TokenCount = None


class _CompletionDetails(msgspec.Struct, gc=False):
    reasoning_tokens: TokenCount = None


class Usage(msgspec.Struct, gc=False):
    prompt_tokens: TokenCount = None
    completion_tokens: TokenCount = None
    prompt_tokens_details: _PromptDetails | None = None
    total_tokens: TokenCount = None
    completion_tokens_details: _CompletionDetails | None = None
    reasoning_tokens: TokenCount = None  # SGLang's place for it


class _CompletionPart(msgspec.Struct, gc=False):
    choices: list[_ChoicePart] | None = None
    usage: Usage | None = None
    timings: Any = None  # llama.cpp's counters
    sglext: Any = None  # SGLang's
    metrics: Any = None  # vLLM's times, with `--enable-per-request-metrics`
    error: Any = None
    object: Any = None
    model: Any = None


_decoder = msgspec.json.Decoder(_CompletionPart, strict=False)
_decode_texts = msgspec.json.Decoder(list[str]).decode

_TEXT_FIELD = re.compile(rb'"(?:text|content)": ?("(?:[^"\\]|\\.)+")')


class _Frame(msgspec.Struct, gc=False):
    """An event's bytes around its text. Most servers repeat one for a whole reply, and then only the text between
    needs decoding, which takes a fraction of the time."""

    before: bytes  # up to and with the opening quote
    after: bytes


def _frame_of(chunk: bytes) -> _Frame | None:
    """The frame of a valid event, if with another text in it the event would say that text and nothing else."""
    if len(chunk) > 2048 or not (match := _TEXT_FIELD.search(chunk)):
        return None
    before, after = chunk[: match.start(1) + 1], chunk[match.end(1) - 1 :]
    for text in ("1", "2"):  # two, as the event may hold one of them elsewhere
        try:
            event = _decoder.decode(before[6:] + text.encode() + after)
        except msgspec.DecodeError:
            return None
        deltas = (_Delta(content=text), _Delta("assistant", text))
        choices = ([_ChoicePart(text=text)], *([_ChoicePart(delta=delta)] for delta in deltas))
        if event.choices not in choices or event != _CompletionPart(
            event.choices, object=event.object, model=event.model
        ):
            return None
    return _Frame(before, after)


class CompletionReply(EventReply):
    ending = "finish_reason and no [DONE]"

    def __init__(self) -> None:
        super().__init__()
        self._frame: _Frame | None = None
        self._unframed = 0  # events that were decoded in full
        self._reasoning: dict[str, list[str]] = {}  # its pieces, under the name that the server gave them
        self._details: list[dict[str, Any]] = []

    def reasoning_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        return fields | ({"reasoning_details": _joined(self._details)} if self._details else {})

    def feed(self, reads: list[int | bytes]) -> None:
        unread = iter(reads)
        for item in unread:
            if isinstance(item, int):
                self._read_ns = item
                continue
            frame = self._frame
            if not frame or not item.endswith(frame.after) or not item.startswith(frame.before) or self.over:
                self._feed_chunk(self._read_ns, item)
            elif (other := self._feed_while_framed(frame, chain((item,), unread))) is not None:
                self._feed_chunk(self._read_ns, other)
        self._check_size()

    def _feed_while_framed(self, frame: _Frame, reads: Iterator[int | bytes]) -> bytes | None:
        """Takes in the chunks that fit the frame. Returns the first that does not, or None at the end of `reads`."""
        before, after, frame_bytes = frame.before, frame.after, len(frame.before) + len(frame.after)
        time_ns, times_ns, texts, other = self._read_ns, [], [], None
        for item in reads:
            if isinstance(item, int):
                time_ns = item
                continue
            text = item.removeprefix(before).removesuffix(after)
            if not text or len(item) - len(text) != frame_bytes:
                other = item
                break
            times_ns.append(time_ns)
            texts.append(text)
        self._read_ns = time_ns
        if texts and not self._add_texts(times_ns, texts):
            for time_ns, text in zip(times_ns, texts, strict=True):
                self._feed_chunk(time_ns, before + text + after)
        return other

    def _add_texts(self, times_ns: list[int], escaped: list[bytes]) -> bool:
        """Decodes them all at once. It adds none, and returns False, unless each is the inside of one JSON string."""
        try:
            # No string may hold a line break, so two texts can't pass for one. One that passes for two is counted.
            texts = _decode_texts(b'["%s"]' % b'"\n,"'.join(escaped))
        except (msgspec.DecodeError, UnicodeDecodeError):
            return False
        if len(texts) != len(escaped):
            return False
        self.times_ns.fromlist(times_ns)
        self.chars.fromlist([*map(len, texts)])
        self.text += "".join(texts).encode()
        return True

    def _feed_chunk(self, time_ns: int, chunk: bytes) -> None:
        if self.over:
            return
        if (data := self._events.alone(chunk)) is None:
            self._feed_lines(time_ns, chunk)
            self._frame = None
            return
        self._event(time_ns, data)
        self._unframed += 1
        # Ever more seldom, since some servers' events never repeat.
        if self._unframed.bit_count() == 1 and not (self.finish_reason or self.over):
            self._frame = _frame_of(chunk)

    def _event(self, time_ns: int, data: bytes) -> None:
        if (event := self._decoded(_decoder, data)) is None:
            return
        if event.error is not None or event.object == "error" or (event.choices and event.choices[0].error):
            self.failure = ("stream-error", excerpt(data))
            return
        usage = event.usage
        if usage is not None and usage.completion_tokens is not None:
            self._count(usage, usage.completion_tokens)
        so_far = usage.completion_tokens if usage else None
        if isinstance(times := event.metrics, dict):  # its time to the first token starts after the queue
            self.server_ms = (
                times.get("queue_time_ms"),
                times.get("time_to_first_token_ms"),
                times.get("generation_time_ms"),
            )
        if isinstance(event.timings, dict):
            self.server_ms = (None, event.timings.get("prompt_ms"), event.timings.get("predicted_ms"))
            self.counters = {
                k: v for k, v in event.timings.items() if k.endswith(("_n", "_accepted")) and type(v) is int
            }
            if so_far is None and 0 < (predicted := self.counters.get("predicted_n", 0)) <= 2**31:
                so_far = int(predicted)  # llama.cpp's running count
        if isinstance(event.sglext, dict) and isinstance(details := event.sglext.get("spec_tokens_details"), dict):
            self.counters = {k: v for k, v in details.items() if type(v) is int}
        had_bytes = len(self.text)
        if event.choices:
            self._choice(time_ns, event.choices[0], so_far)
        # A gateway may write the first event, the last and the usage itself, under the name that was asked for.
        if len(self.text) > had_bytes or self.model is None:
            self.name_model(event.model)

    def _count(self, usage: Usage, completion: int) -> None:
        self.prompt_tokens, self.output_tokens = usage.prompt_tokens or None, completion
        self.cached_tokens = usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else None
        details = usage.completion_tokens_details
        self.reasoning_tokens = usage.reasoning_tokens or (details.reasoning_tokens if details else None)
        reasoning = self.reasoning_tokens or 0
        # Most servers count reasoning within `completion_tokens`. Some count it beside them.
        if reasoning > completion or usage.total_tokens == (usage.prompt_tokens or 0) + completion + reasoning:
            self.output_tokens = completion + reasoning

    def _choice(self, time_ns: int, choice: _ChoicePart, so_far: int | None) -> None:
        self.finish_reason = choice.finish_reason or self.finish_reason
        for ending in (choice.native_finish_reason, choice.finish_reason):
            if ending and is_aborted(ending):
                self.failure = ("stream-error", f"finish_reason is {excerpt(ending.encode())}")
        delta = choice.delta
        if text := choice.text or (self._delta_text(delta) if delta else ""):
            self._add_text(time_ns, text)
            if so_far:
                self.running_tokens.append(so_far)
        elif choice.text == "" or (delta and not delta.role and "" in (delta.content, delta.reasoning_content)):
            if choice.finish_reason:
                self.last_blank_ns = time_ns
            else:
                self._add_text(time_ns, "")

    def _delta_text(self, delta: _Delta) -> str:
        if text := self._delta_reasoning(delta):
            self.reasoning_end = len(self.text) + len(text.encode())
        text += answer_in(delta.content) + (delta.refusal or "")
        for call in delta.tool_calls or ():
            id = call.id if isinstance(call.id, str) else None
            key = self._call_key(call.index, id)
            if function := call.function:
                at = len(self.text) + len(text.encode())
                text += self._extend_call(key, id, function.name, function.arguments, at)
            if call.extra_content and key in self.calls:
                self.calls[key].signed["extra_content"] = call.extra_content
        return text

    def _delta_reasoning(self, delta: _Delta) -> str:
        """Some servers send the same reasoning in several forms."""
        if delta.reasoning is not None:
            self._reasoning.setdefault("reasoning", []).append(delta.reasoning)
        if delta.reasoning_content is not None:
            self._reasoning.setdefault("reasoning_content", []).append(delta.reasoning_content)
        detailed = ""
        for detail in delta.reasoning_details or ():
            self._details.append(detail)
            self.withholds_reasoning |= detail.get("type") in ("reasoning.summary", "reasoning.encrypted")
            if key := _text_key(detail):
                detailed += detail[key]
        other = delta.reasoning_text or delta.thinking
        usual = delta.reasoning or delta.reasoning_content or detailed or reasoning_in(delta.content)
        return usual or (other if isinstance(other, str) else "")

    def _call_key(self, index: Any, id: str | None) -> object:
        """Without an index, a piece with an id starts a call, and one with none goes on with the latest."""
        return index if isinstance(index, int) else id or next(reversed(self.calls), None)


def _text_key(detail: dict[str, Any]) -> str | None:
    return next((key for key in ("text", "summary") if isinstance(detail.get(key), str)), None)


def _joined(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The details as an unstreamed reply would have them. A block's text comes in pieces, and its signature last."""
    blocks: list[dict[str, Any]] = []
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        key = _text_key(last)
        if key and not last.get("signature") and all(piece.get(name) == last.get(name) for name in ("type", "index")):
            text = last[key] + (piece[key] if _text_key(piece) == key else "")
            last |= {name: value for name, value in piece.items() if value} | {key: text}
        else:
            blocks.append(dict(piece))
    return blocks
