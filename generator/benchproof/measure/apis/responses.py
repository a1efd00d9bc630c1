"""OpenAI's streamed Responses API."""

from collections.abc import Iterator
from typing import Any

import msgspec

from benchproof.measure.apis.api import GENERATING_KEYS, Api, forcing, sampling
from benchproof.measure.apis.event_reply import EventReply, TokenCount, is_aborted
from benchproof.measure.client.reply import excerpt
from benchproof.measure.prompts.line_fields import Fields
from benchproof.measure.prompts.messages import Message, Prompt, as_messages, content_parts, image_url, message_text
from benchproof.spec.engine import Engine
from benchproof.spec.workload import Workload


class _Counts(msgspec.Struct, gc=False):
    cached_tokens: TokenCount = None
    reasoning_tokens: TokenCount = None


class _ResponseUsage(msgspec.Struct, gc=False):
    input_tokens: TokenCount = None
    output_tokens: TokenCount = None
    input_tokens_details: _Counts | None = None
    output_tokens_details: _Counts | None = None


class _EndedResponse(msgspec.Struct, gc=False):
    status: str | None = None
    model: Any = None
    usage: _ResponseUsage | None = None
    error: Any = None


class _OutputItem(msgspec.Struct, gc=False):
    type: str = ""
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    summary: Any = None
    content: Any = None
    encrypted_content: Any = None


class _ResponseEvent(msgspec.Struct, gc=False):
    type: str = ""
    delta: str | None = None
    item: _OutputItem | None = None
    item_id: str | None = None
    response: _EndedResponse | None = None
    error: Any = None


class ResponsesReply(EventReply):
    ending = "response.completed"
    _decoder = msgspec.json.Decoder(_ResponseEvent, strict=False)

    def __init__(self) -> None:
        super().__init__()
        self._reasoning_items: list[Fields] = []

    def reasoning_fields(self) -> Fields:
        return {"reasoning_items": self._reasoning_items} if self._reasoning_items else {}

    def _event(self, time_ns: int, data: bytes) -> None:
        if (event := self._decoded(self._decoder, data)) is None:
            return
        kind, item = event.type.removeprefix("response."), event.item
        if event.response:
            self.name_model(event.response.model)
        if kind in ("error", "failed", "cancelled") or event.error is not None:
            error = event.response and event.response.error
            self.failure = ("stream-error", excerpt(msgspec.json.encode(error) if error else data))
        elif kind in ("completed", "incomplete"):
            self._finish(event.response or _EndedResponse(), kind)
        elif kind in ("output_text.delta", "refusal.delta"):
            self._add_text(time_ns, event.delta or "")
        elif kind.startswith("reasoning") and kind.endswith(".delta"):
            self.withholds_reasoning |= kind.startswith("reasoning_summary")
            self._add_reasoning(time_ns, event.delta or "")
        elif kind == "function_call_arguments.delta":
            self._add_call(time_ns, self._known(event.item_id), arguments=event.delta)
        elif item:
            self._item(time_ns, kind, item)

    def _item(self, time_ns: int, kind: str, item: _OutputItem) -> None:
        if item.type == "function_call" and kind == "output_item.added":
            self._add_call(time_ns, item.id or item.call_id, item.call_id, item.name, item.arguments)
        elif item.type == "function_call" and kind == "output_item.done":
            self._close_call(time_ns, item)
        elif item.type == "reasoning" and kind == "output_item.done":
            self._close_reasoning(item)

    def _close_reasoning(self, item: _OutputItem) -> None:
        """Nothing is stored on the server, so an item can go back only if it holds its reasoning."""
        self.withholds_reasoning |= not self.reasoning_end
        held = {"content": item.content, "encrypted_content": item.encrypted_content}
        if held := {key: value for key, value in held.items() if value}:
            self._reasoning_items.append({"type": "reasoning", "id": item.id, "summary": item.summary or []} | held)

    def _known(self, item_id: str | None) -> object:
        """Some servers name a call differently in its pieces, which then belong to the latest."""
        return item_id if item_id in self.calls else next(reversed(self.calls), item_id)

    def _close_call(self, time_ns: int, item: _OutputItem) -> None:
        """A server may give a call's arguments only as it closes it."""
        key = self._known(item.id or item.call_id)
        if key not in self.calls:
            self._add_call(time_ns, key, item.call_id, item.name, item.arguments)
        elif item.arguments and not self.calls[key].arguments:
            self._add_call(time_ns, key, arguments=item.arguments)

    def _finish(self, outcome: _EndedResponse, kind: str) -> None:
        self.done, self.finish_reason = True, outcome.status or kind
        if is_aborted(outcome.status):
            self.failure = ("stream-error", f"status is {outcome.status}")
        if usage := outcome.usage:
            self.prompt_tokens, self.output_tokens = usage.input_tokens or None, usage.output_tokens
            self.cached_tokens = (usage.input_tokens_details or _Counts()).cached_tokens
            self.reasoning_tokens = (usage.output_tokens_details or _Counts()).reasoning_tokens


class ResponsesApi(Api):
    path = "/v1/responses"
    reply = ResponsesReply
    takes_messages = True
    line_keys = GENERATING_KEYS - {"min_p", "min_tokens", "thinking"}

    def workload_fields(self, workload: Workload) -> Fields:
        return sampling(workload) | forcing(workload) | {"stream": True, "store": False}

    def request_fields(self, prompt: Prompt, max_tokens: int, own: Fields, engine: Engine) -> Fields:
        items = [item for message in as_messages(prompt) for item in _items(message)]
        return dict(map(_renamed, own, own.values())) | {"max_output_tokens": max_tokens, "input": items}


def _renamed(key: str, value: Any) -> tuple[str, Any]:
    if key == "reasoning_effort":
        return "reasoning", {"effort": value}
    if key == "response_format":
        return "text", {"format": _flat(value)}
    return key, [*map(_flat, value)] if key == "tools" else _flat(value) if key == "tool_choice" else value


def _flat(value: Any) -> Any:
    """The chat API keeps a tool's or a schema's keys one level down, under the name of its type."""
    inner = value.get(value.get("type")) if isinstance(value, dict) else None
    return {"type": value["type"]} | inner if isinstance(inner, dict) else value


def _items(message: Message) -> Iterator[Fields]:
    role, text = message["role"], message_text(message)
    yield from message.get("reasoning_items") or ()
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": text}
    elif role != "assistant" and isinstance(message.get("content"), list):
        yield {"type": "message", "role": role, "content": [*map(_part, content_parts(message))]}
    elif text or role != "assistant":
        yield {"type": "message", "role": role, "content": text}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call.get("id")} | call.get("function", {})


def _part(part: Fields) -> Fields:
    if url := image_url(part):
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    return {"type": "input_text", "text": part.get("text")} if part.get("type") == "text" else part
