"""The server behind the `sim` driver: OpenAI-style streams with set timings, and no model.

It stands apart from the other modules so that it starts in a fraction of a second.
"""

import argparse
import asyncio
import json
import re
from contextlib import nullcontext, suppress
from typing import Any

import uvloop

from benchproof import __version__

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
        if path in ("/v1/completions", "/v1/chat/completions"):
            async with self.slot:
                await self.stream(json.loads(body), writer)
            return
        status = b"200 OK" if path in ("/health", "/version") else b"404 Not Found"
        about = json.dumps({"version": __version__, "settings": self.settings}).encode()
        writer.write(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(about), about))

    async def stream(self, request: dict[str, Any], writer: asyncio.StreamWriter) -> None:
        loop = asyncio.get_running_loop()
        first = loop.time() + self.ttft_s
        tokens = request.get("max_tokens", 16)
        chat = "messages" in request
        text = {"choices": [{"delta": {"content": " sim"}} if chat else {"text": " sim"}]}
        token = _event(text)
        counting = (request.get("stream_options") or {}).get("continuous_usage_stats")
        prompt = " ".join(str(m.get("content")) for m in request["messages"]) if chat else request["prompt"]
        usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": tokens}
        writer.write(_STREAM)
        for index in range(tokens):
            # Times count from the first token, so lateness doesn't add up.
            await asyncio.sleep(first + index * self.tpot_s - loop.time())
            if writer.is_closing():
                return
            writer.write(_event(text | {"usage": usage | {"completion_tokens": index + 1}}) if counting else token)
        end = _event({"choices": [{"finish_reason": "length"}], "usage": usage})
        writer.write(end + _chunk(b"data: [DONE]\n\n") + _chunk(b""))
        await writer.drain()


def _event(payload: dict[str, Any]) -> bytes:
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
