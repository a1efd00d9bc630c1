"""The server behind the `sim` driver: each API's replies with set timings, and no model.

It stands apart from the other modules so that it starts in a fraction of a second.
"""

import argparse
import asyncio
import json
import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import repeat
from typing import Any, NamedTuple

import uvloop

from benchproof import __version__

Json = dict[str, Any]


class Events(NamedTuple):
    """One reply, in one API's form."""

    opening: list[Json]  # they name the tool that it calls, which is its first token
    token: Callable[[str], Json]
    ending: list[Json]


Dialect = Callable[[int, int, str | None], Events]  # from the prompt's tokens, the reply's, and any tool to call

_WORD = " sim"
_CALL_ID = "call00sim"
_STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


class SimServer:
    def __init__(self, ttft_ms: float, tpot_ms: float, slots: int | None) -> None:
        self.settings = {"ttft_ms": ttft_ms, "tpot_ms": tpot_ms, "slots": slots}
        self.ttft_s, self.tpot_s = ttft_ms / 1e3, tpot_ms / 1e3
        self.slot = asyncio.Semaphore(slots) if slots else nullcontext()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError, RuntimeError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"content-length: *(\d+)", head, re.IGNORECASE)
                body = await reader.readexactly(int(length[1]) if length else 0)
                await self.route(head.split()[1].decode(), body, writer)
        writer.close()

    async def route(self, path: str, body: bytes, writer: asyncio.StreamWriter) -> None:
        if path in _STREAMS:
            arrived = asyncio.get_running_loop().time()
            async with self.slot:
                await self.stream(_STREAMS[path], json.loads(body), writer, arrived)
        elif path in ("/v1/embeddings", "/v1/rerank"):
            async with self.slot:
                await asyncio.sleep(self.ttft_s)
            writer.write(_whole(b"200 OK", _scores(json.loads(body))))
        else:
            status = b"200 OK" if path in ("/health", "/version") else b"404 Not Found"
            writer.write(_whole(status, {"version": __version__, "settings": self.settings}))

    async def stream(self, dialect: Dialect, request: Json, writer: asyncio.StreamWriter, arrived: float) -> None:
        loop = asyncio.get_running_loop()
        began = loop.time()
        first = began + self.ttft_s
        tokens = next(
            (request[key] for key in ("max_tokens", "max_completion_tokens", "max_output_tokens") if key in request), 16
        )
        words = _words([request.get(key) for key in ("prompt", "system", "messages", "input")])
        # A call takes one token for the tool's name, and at least one for its arguments.
        opening, token, ending = dialect(words, tokens, _tool_to_call(request) if tokens > 1 else None)
        word = token(_WORD)
        events = [*opening, *map(token, _arguments(tokens - 1))] if opening else repeat(word, tokens)
        encoded_word = _event(word)
        counting = (request.get("stream_options") or {}).get("continuous_usage_stats")
        writer.write(_STREAM)
        for index, event in enumerate(events):
            # Times count from the first token, so lateness doesn't add up.
            await asyncio.sleep(first + index * self.tpot_s - loop.time())
            if writer.is_closing():
                return
            if counting:
                writer.write(_event(event | _usage(words, index + 1)))
            else:
                writer.write(encoded_word if event is word else _event(event))
        ending[-1]["metrics"] = {  # as vLLM gives them
            "queue_time_ms": 1e3 * (began - arrived),
            "time_to_first_token_ms": 1e3 * self.ttft_s,
            "generation_time_ms": 1e3 * max(0, loop.time() - first),
        }
        writer.write(b"".join(map(_event, ending)) + _chunk(b"data: [DONE]\n\n") + _chunk(b""))
        await writer.drain()


def _usage(words: int, tokens: int) -> Json:
    return {"usage": {"prompt_tokens": words, "completion_tokens": tokens}}


def _completion(words: int, tokens: int, tool: str | None) -> Events:
    return Events([], lambda text: {"choices": [{"text": text}]}, [_finished("length") | _usage(words, tokens)])


def _chat(words: int, tokens: int, tool: str | None) -> Events:
    def delta(fields: Json) -> Json:
        return {"choices": [{"delta": fields}]}

    if tool is None:
        return Events([], lambda text: delta({"content": text}), [_finished("length") | _usage(words, tokens)])
    call = {"index": 0, "id": _CALL_ID, "type": "function", "function": {"name": tool, "arguments": ""}}
    return Events(
        [delta({"tool_calls": [call]})],
        lambda text: delta({"tool_calls": [{"index": 0, "function": {"arguments": text}}]}),
        [_finished("tool_calls") | _usage(words, tokens)],
    )


def _finished(reason: str) -> Json:
    return {"choices": [{"finish_reason": reason}]}


def _response(words: int, tokens: int, tool: str | None) -> Events:
    status = "incomplete" if tool is None else "completed"
    ended = {"status": status, "usage": {"input_tokens": words, "output_tokens": tokens}}
    ending = [{"type": f"response.{status}", "response": ended}]
    if tool is None:
        return Events([], lambda text: {"type": "response.output_text.delta", "delta": text}, ending)
    call = {"type": "function_call", "id": _CALL_ID, "call_id": _CALL_ID, "name": tool, "arguments": ""}
    return Events(
        [{"type": "response.output_item.added", "item": call}],
        lambda text: {"type": "response.function_call_arguments.delta", "item_id": _CALL_ID, "delta": text},
        ending,
    )


def _message(words: int, tokens: int, tool: str | None) -> Events:
    def delta(fields: Json) -> Json:
        return {"type": "content_block_delta", "delta": fields}

    reason, usage = "max_tokens" if tool is None else "tool_use", {"input_tokens": words, "output_tokens": tokens}
    ending: list[Json] = [
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]
    if tool is None:
        return Events([], lambda text: delta({"type": "text_delta", "text": text}), ending)
    call = {"type": "content_block_start", "content_block": {"type": "tool_use", "id": _CALL_ID, "name": tool}}
    return Events([call], lambda text: delta({"type": "input_json_delta", "partial_json": text}), ending)


_STREAMS: dict[str, Dialect] = {
    "/v1/completions": _completion,
    "/v1/chat/completions": _chat,
    "/v1/responses": _response,
    "/v1/messages": _message,
}


def _tool_to_call(request: Json) -> str | None:
    """The one that `tool_choice` names, or else the first. Left to choose, it answers a tool's result in words."""
    choice = request.get("tool_choice") or "auto"
    kind = choice.get("type") if isinstance(choice, dict) else choice
    if not request.get("tools") or "prompt" in request or kind == "none":
        return None
    if kind == "auto" and _ends_with_a_result(request.get("messages") or request.get("input")):
        return None
    named = (one.get("function", one).get("name") for one in (choice, *request["tools"]) if isinstance(one, dict))
    return next(filter(None, named), None)


def _ends_with_a_result(history: Any) -> bool:
    last = history[-1] if isinstance(history, list) and history else {}
    blocks = last["content"] if isinstance(last.get("content"), list) else []
    kinds = {last.get("role"), *(one.get("type") for one in (last, *blocks) if isinstance(one, dict))}
    return not kinds.isdisjoint(("tool", "function_call_output", "tool_result"))


def _arguments(tokens: int) -> list[str]:
    """One piece for each token. Together they are a JSON object."""
    return ['{"query": "', *[_WORD] * (tokens - 2), '"}'] if tokens > 1 else ["{}"]


def _scores(request: Json) -> Json:
    texts = request.get("documents") or request["input"]
    scored = [{"index": index, "embedding": [0.0, 1.0], "relevance_score": 0.5} for index in range(len(texts))]
    return {"results" if "query" in request else "data": scored} | _usage(_words([request.get("query"), texts]), 0)


def _words(value: Any) -> int:
    if isinstance(value, dict):
        return _words([value.get(key) for key in ("content", "text", "output")])
    return sum(map(_words, value)) if isinstance(value, list) else len(value.split()) if isinstance(value, str) else 0


def _whole(status: bytes, payload: Json) -> bytes:
    body = json.dumps(payload).encode()
    return b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


def _event(payload: Json) -> bytes:
    return _chunk(b"data: %s\n\n" % json.dumps(payload).encode())


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--ttft-ms", type=float, default=50)
    parser.add_argument("--tpot-ms", type=float, default=10)
    parser.add_argument("--slots", type=int, help="requests served at once; the rest wait")
    options, ignored = parser.parse_known_args()
    simulator = SimServer(options.ttft_ms, options.tpot_ms, options.slots)
    server = await asyncio.start_server(simulator.serve, options.host, options.port, backlog=4096)
    print(f"Simulating {simulator.settings}; ignoring the arguments {ignored}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
