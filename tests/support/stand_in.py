"""A program that takes the place of vLLM's, SGLang's or TensorRT-LLM's: the simulated server, with their routes.

Each request adds the counts in EACH. Every start adds a line to starts.jsonl in the project.
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

from benchproof import sim_server

EACH = {
    "vllm": {
        "vllm:spec_decode_num_drafts_total": 10,
        "vllm:spec_decode_num_draft_tokens_total": 30,
        "vllm:spec_decode_num_accepted_tokens_total": 12,
        "vllm:prefix_cache_queries_total": 100,
        "vllm:prefix_cache_hits_total": 25,
        "vllm:num_preemptions_total": 1,
    },
    "trtllm-serve": {
        "trtllm_spec_decode_num_draft_tokens_total": 30,
        "trtllm_spec_decode_num_accepted_tokens_total": 12,
        "trtllm_prompt_tokens_total": 100,
        "trtllm_prompt_cached_tokens_total": 25,
    },
}
WAITING = {"vllm": "vllm:num_requests_waiting", "trtllm-serve": "trtllm_num_requests_waiting"}
LOG = """(EngineCore_DP0 pid=7) INFO GPU KV cache size: 12,345 tokens
[TRT-LLM] Allocated 0.1 GiB for max tokens in paged KV cache (96).
[TRT-LLM] Allocated 9.0 GiB for max tokens in paged KV cache (54321)."""


class StandIn(sim_server.SimServer):
    served = 0

    async def serve(self, reader, writer):
        async def noting(separator, read=reader.readuntil):
            writer.head = await read(separator)
            return writer.head

        reader.readuntil = noting
        await super().serve(reader, writer)

    async def route(self, path, body, writer):
        if KEY and path.startswith("/v1") and f"Bearer {KEY}\r".encode() not in writer.head:
            writer.write(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")
            return
        if path == "/version":
            page = json.dumps({"version": VERSION})
        elif path == {"vllm": "/metrics", "trtllm-serve": "/prometheus/metrics"}.get(NAME):
            # The counters don't start at 0, so that a total can't pass for a difference.
            counts = {name: 1000 + each * self.served for name, each in EACH[NAME].items()} | {WAITING[NAME]: 3}
            page = "".join(f'{name}{{engine="0"}} {value}\n' for name, value in counts.items())
        else:
            await super().route(path, body, writer)
            self.served += path.endswith("completions")
            return
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page.encode()))


def install(workspace, name="vllm", version="1.0", folder="bin"):
    """Returns the program's path in the project."""
    script = f"#!/bin/sh\nexec '{sys.executable}' '{__file__}' {name} {version} \"$@\"\n"
    workspace.write(f"{folder}/{name}", script).chmod(0o755)
    return f"{folder}/{name}"


def starts(workspace):
    path = workspace.root / "starts.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


if __name__ == "__main__":
    NAME, VERSION = sys.argv[1:3]
    with Path("starts.jsonl").open("a") as file:
        print(json.dumps({"args": sys.argv[3:], "env": dict(os.environ), "pid": os.getpid()}), file=file)
    given = (word.partition("=")[2] for word in sys.argv if word.startswith("--api-key="))
    KEY = next(given, os.environ.get("VLLM_API_KEY") if NAME == "vllm" else None)
    print(LOG, *([f"api_key={KEY!r} and again {KEY}"] if KEY else []))
    while Path("loading").exists():
        time.sleep(0.02)
    host, port = (sys.argv[sys.argv.index(flag) + 1] for flag in ("--host", "--port"))
    sys.argv[1:] = ["--host", host, "--port", port, "--ttft-ms", "1"]
    sim_server.SimServer = StandIn
    asyncio.run(sim_server.main())
