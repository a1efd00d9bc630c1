"""Anthropic's streamed Messages API."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec

from benchproof.measure.apis.api import Api, sampling
from benchproof.measure.apis.event_reply import EventReply, TokenCount, is_aborted
from benchproof.measure.client.reply import Failure, excerpt
from benchproof.measure.prompts.line_fields import Fields
from benchproof.measure.prompts.messages import Message, Prompt, as_messages, content_parts, image_url, message_text
from benchproof.spec.engine import Engine
from benchproof.spec.workload import Workload

_SYSTEM = ("system", "developer")


class _OutputDetails(msgspec.Struct, gc=False):
    thinking_tokens: TokenCount = None


class _MessageUsage(msgspec.Struct, gc=False):
    output_tokens_details: _OutputDetails | None = None
    input_tokens: TokenCount = None
    output_tokens: TokenCount = None
    cache_read_input_tokens: TokenCount = None
    cache_creation_input_tokens: TokenCount = None


class _Opening(msgspec.Struct, gc=False):
    model: Any = None
    usage: _MessageUsage | None = None


class _BlockPiece(msgspec.Struct, gc=False):
    type: str = ""
    id: str | None = None
    name: str | None = None
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: Any = None  # of thinking that was redacted
    partial_json: str | None = None
    stop_reason: str | None = None


class _MessageEvent(msgspec.Struct, gc=False):
    type: str = ""
    index: int = 0
    message: _Opening | None = None
    content_block: _BlockPiece | None = None
    delta: _BlockPiece | None = None
    usage: _MessageUsage | None = None
    error: Any = None


class MessagesReply(EventReply):
    ending = "stop_reason"
    _decoder = msgspec.json.Decoder(_MessageEvent, strict=False)

    def __init__(self) -> None:
        super().__init__()
        self._thinking: dict[int, list[_BlockPiece]] = {}  # the pieces of each block

    def reasoning_fields(self) -> Fields:
        return {"thinking_blocks": [*map(_thinking_block, self._thinking.values())]} if self._thinking else {}

    def why_invalid(self, cut: bool, fault: Failure | None) -> Failure | None:
        """An engine that aborts a reply still closes the message, and gives no reason."""
        if self.done and self.times_ns and not (self.finish_reason or self.failure):
            return "truncated", "the message ended with no stop_reason, as one does that was aborted"
        return super().why_invalid(cut, fault)

    def _event(self, time_ns: int, data: bytes) -> None:
        if (event := self._decoded(self._decoder, data)) is None:
            return
        piece = event.delta or event.content_block or _BlockPiece()
        if event.type == "error" or event.error is not None:
            self.failure = ("stream-error", excerpt(data))
        elif event.type == "message_stop":
            self.done = True
        elif event.type == "message_start" and event.message:
            self.name_model(event.message.model)
            self._count_prompt(event.message.usage)
        elif event.type == "message_delta":
            self._finish(piece.stop_reason, event.usage)
        elif piece.type == "tool_use" or piece.partial_json:
            self._add_call(time_ns, event.index, piece.id, piece.name, piece.partial_json)
        elif piece.thinking or piece.type in ("thinking", "redacted_thinking", "signature_delta"):
            self._thinking.setdefault(event.index, []).append(piece)
            if piece.thinking:
                self._add_reasoning(time_ns, piece.thinking)
        elif piece.text or piece.type == "text_delta":
            self._add_text(time_ns, piece.text or "")

    def _finish(self, stop_reason: str | None, usage: _MessageUsage | None) -> None:
        self.finish_reason = stop_reason or self.finish_reason
        if is_aborted(stop_reason):
            self.failure = ("stream-error", f"stop_reason is {stop_reason}")
        if usage:
            self.output_tokens = usage.output_tokens
            self.reasoning_tokens = (usage.output_tokens_details or _OutputDetails()).thinking_tokens
        self._count_prompt(usage)
        # A summary is not marked as one. But the engines, which stream all their thinking, don't count it apart.
        is_hidden = any(not any(piece.thinking for piece in block) for block in self._thinking.values())
        self.withholds_reasoning = is_hidden or bool(self.reasoning_tokens)

    def _count_prompt(self, usage: _MessageUsage | None) -> None:
        """Here `input_tokens` leaves out those that were read from the cache, or written to it."""
        if usage and usage.input_tokens is not None:
            cached = usage.cache_read_input_tokens
            if total := usage.input_tokens + (cached or 0) + (usage.cache_creation_input_tokens or 0):
                self.prompt_tokens, self.cached_tokens = total, cached


def _thinking_block(pieces: list[_BlockPiece]) -> Fields:
    if pieces[0].type == "redacted_thinking":
        return {"type": "redacted_thinking", "data": pieces[0].data}
    thinking = "".join(piece.thinking or "" for piece in pieces)
    return {"type": "thinking", "thinking": thinking, "signature": "".join(piece.signature or "" for piece in pieces)}


class MessagesApi(Api):
    path = "/v1/messages"
    reply = MessagesReply
    takes_messages = True
    line_keys = frozenset({"model", "max_tokens", "temperature", "top_p", "top_k", "stop"}).union(
        {"tools", "tool_choice", "thinking", "chat_template_kwargs"}
    )

    def workload_fields(self, workload: Workload) -> Fields:
        return sampling(workload) | {"stream": True}

    def request_fields(self, prompt: Prompt, max_tokens: int, own: Fields, engine: Engine) -> Fields:
        messages = as_messages(prompt)
        system = "\n\n".join(message_text(message) for message in messages if message["role"] in _SYSTEM)
        said = [
            (message["role"] == "assistant", _blocks(message)) for message in messages if message["role"] not in _SYSTEM
        ]
        # Tools' results are the user's turn, and two messages in a row from one side must be one.
        turns = [
            {"role": "assistant" if is_reply else "user", "content": _content([b for _, some in group for b in some])}
            for is_reply, group in groupby((one for one in said if one[1]), key=lambda one: one[0])
        ]
        fields = dict(map(_renamed, own, own.values())) | ({"system": system} if system else {})
        return fields | {"max_tokens": max_tokens, "messages": turns}

    def headers(self, given: Mapping[str, str]) -> dict[str, str]:
        """Anthropic wants the key under its own header, and the engines want it as a bearer's."""
        scheme, _, key = given.get("Authorization", "").partition(" ")
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if scheme == "Bearer" else {})


def _renamed(key: str, value: Any) -> tuple[str, Any]:
    if key == "stop":
        return "stop_sequences", [value] if isinstance(value, str) else value
    if key == "tool_choice" and isinstance(value, str):
        return key, {"type": "any" if value == "required" else value}
    if key == "tool_choice" and isinstance(value, dict) and isinstance(value.get("function"), dict):
        return key, {"type": "tool", "name": value["function"].get("name")}
    return key, [*map(_tool, value)] if key == "tools" else value


def _tool(tool: Fields) -> Fields:
    if not isinstance(function := tool.get("function"), dict):
        return tool
    kept = {key: function[key] for key in ("name", "description") if key in function}
    return kept | {"input_schema": function.get("parameters") or {"type": "object"}}


def _content(blocks: list[Fields]) -> list[Fields] | str:
    """Plain text goes as such, as some chat templates would print a list as it stands."""
    return blocks[0]["text"] if len(blocks) == 1 and blocks[0].keys() == {"type", "text"} else blocks


def _blocks(message: Message) -> list[Fields]:
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": message_text(message)}]
    thinking = message.get("thinking_blocks") or ()
    return [*thinking, *map(_block, content_parts(message)), *map(_tool_use, message.get("tool_calls") or ())]


def _block(part: Fields) -> Fields:
    if (url := image_url(part)) is None:
        return part
    kind, _, data = url.removeprefix("data:").partition(";base64,")
    source = {"type": "base64", "media_type": kind, "data": data} if data else {"type": "url", "url": url}
    return {"type": "image", "source": source}


def _tool_use(call: Fields) -> Fields:
    function = call.get("function", {})
    arguments = function.get("arguments") or {}
    with suppress(msgspec.DecodeError):
        arguments = msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    return {"type": "tool_use", "id": call.get("id"), "name": function.get("name"), "input": arguments}
