"""The server behind the `sim` driver: each API's replies with set timings, and no model.

It stands apart from the other modules so that it starts in a fraction of a second.
"""

import argparse
import asyncio
import json
import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

import uvloop

from benchproof import __version__

Json = dict[str, Any]
# From the prompt's tokens and the reply's, to the event for one token and those that end the reply.
Dialect = Callable[[int, int], tuple[Json, list[Json]]]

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
        text, ending = dialect(words, tokens)
        token = _event(text)
        counting = (request.get("stream_options") or {}).get("continuous_usage_stats")
        writer.write(_STREAM)
        for index in range(tokens):
            # Times count from the first token, so lateness doesn't add up.
            await asyncio.sleep(first + index * self.tpot_s - loop.time())
            if writer.is_closing():
                return
            writer.write(_event(text | _usage(words, index + 1)) if counting else token)
        ending[-1]["metrics"] = {  # as vLLM gives them
            "queue_time_ms": 1e3 * (began - arrived),
            "time_to_first_token_ms": 1e3 * self.ttft_s,
            "generation_time_ms": 1e3 * max(0, loop.time() - first),
        }
        writer.write(b"".join(map(_event, ending)) + _chunk(b"data: [DONE]\n\n") + _chunk(b""))
        await writer.drain()


def _usage(words: int, tokens: int) -> Json:
    return {"usage": {"prompt_tokens": words, "completion_tokens": tokens}}


def _completion(choice: Json) -> Dialect:
    return lambda *counts: ({"choices": [choice]}, [{"choices": [{"finish_reason": "length"}]} | _usage(*counts)])


def _response(words: int, tokens: int) -> tuple[Json, list[Json]]:
    ended = {"status": "incomplete", "usage": {"input_tokens": words, "output_tokens": tokens}}
    return {"type": "response.output_text.delta", "delta": " sim"}, [{"type": "response.incomplete", "response": ended}]


def _message(words: int, tokens: int) -> tuple[Json, list[Json]]:
    ended = {"delta": {"stop_reason": "max_tokens"}, "usage": {"input_tokens": words, "output_tokens": tokens}}
    text = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": " sim"}}
    return text, [{"type": "message_delta"} | ended, {"type": "message_stop"}]


_STREAMS: dict[str, Dialect] = {
    "/v1/completions": _completion({"text": " sim"}),
    "/v1/chat/completions": _completion({"delta": {"content": " sim"}}),
    "/v1/responses": _response,
    "/v1/messages": _message,
}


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
