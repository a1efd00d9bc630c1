"""For `Lab.run`: a variant whose engine accounts for its time, so that a change has a cause."""

from benchproof.record.types import Request
from tests.support.lab import summary


def prefill(ms, streams=4):
    """Its first token takes 5 ms more than its prefill, and the other four 25 ms each."""
    whole_us = (ms + 105) * 1000
    fields = {"status": 200, "ttft_us": (ms + 5) * 1000, "e2e_us": whole_us, "events": 5, "gaps_us": [25_000] * 4}
    fields |= {"chars": [4] * 5, "prompt_tokens": 100, "output_tokens": 5, "tokens_from": "usage"}
    turns = [index // streams for index in range(8)]
    requests = [Request(start_us=turn * whole_us, end_us=(turn + 1) * whole_us, **fields) for turn in turns]
    figures = summary(server_queue_ms=0.01, server_prefill_ms=ms, server_decode_ms=100)
    return {"round": {"figures": figures}, "requests": lambda number: requests}
