"""Anthropic's streamed Messages API."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec

from benchproof.measure.apis.api import Api, sampling
from benchproof.measure.apis.event_reply import EventReply, TokenCount
from benchproof.measure.client.reply import excerpt
from benchproof.measure.prompts.line_fields import Fields
from benchproof.measure.prompts.messages import Message, Prompt, as_messages, content_parts, image_url, message_text
from benchproof.spec.engine import Engine
from benchproof.spec.workload import Workload

_SYSTEM = ("system", "developer")


class _MessageUsage(msgspec.Struct, gc=False):
    input_tokens: TokenCount = None
    output_tokens: TokenCount = None
    cache_read_input_tokens: TokenCount = None
    cache_creation_input_tokens: TokenCount = None


class _Opening(msgspec.Struct, gc=False):
    usage: _MessageUsage | None = None


class _BlockPiece(msgspec.Struct, gc=False):
    type: str = ""
    id: str | None = None
    name: str | None = None
    text: str | None = None
    thinking: str | None = None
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

    def _event(self, time_ns: int, data: bytes) -> None:
        if (event := self._decoded(self._decoder, data)) is None:
            return
        piece = event.delta or event.content_block or _BlockPiece()
        if event.type == "error" or event.error is not None:
            self.failure = ("stream-error", excerpt(data))
        elif event.type == "message_stop":
            self.done = True
        elif event.type == "message_start":
            self._count_prompt(event.message.usage if event.message else None)
        elif event.type == "message_delta":
            self.finish_reason = piece.stop_reason or self.finish_reason
            self.output_tokens = event.usage.output_tokens if event.usage else self.output_tokens
            self._count_prompt(event.usage)
        elif piece.type == "tool_use" or piece.partial_json:
            self._add_call(time_ns, event.index, piece.id, piece.name, piece.partial_json)
        elif piece.thinking:
            self._add_reasoning(time_ns, piece.thinking)
        elif piece.text or piece.type == "text_delta":
            self._add_text(time_ns, piece.text or "")

    def _count_prompt(self, usage: _MessageUsage | None) -> None:
        """Here `input_tokens` leaves out those that were read from the cache, or written to it."""
        if usage and usage.input_tokens is not None:
            cached = usage.cache_read_input_tokens
            if total := usage.input_tokens + (cached or 0) + (usage.cache_creation_input_tokens or 0):
                self.prompt_tokens, self.cached_tokens = total, cached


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
    return [*map(_block, content_parts(message)), *map(_tool_use, message.get("tool_calls") or ())]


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
