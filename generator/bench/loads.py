"""Each kind of load against a server whose answer is known, and the cost of a long round."""

from collections.abc import Iterator

import numpy as np

from bench.clients import run_benchproof
from bench.server import paced


def known_answers() -> Iterator[str]:
    yield from _rates()
    yield _stall()
    yield _sustained()
    yield _capacity()


def long_round() -> Iterator[str]:
    streams, tokens = 512, 8192
    with paced(50, 5) as server:
        run = run_benchproof(server.url, concurrency=streams, requests=streams, output_tokens=tokens)
    events = run.round["output_tokens"]
    yield f"{events:,} events: a peak of {run.peak_mb:.0f} MB, and {run.stored_bytes / events:.2f} bytes each on disk"


def tenfold() -> Iterator[str]:
    """The whole command, against a server that answers at once."""
    with paced(0, 0) as server:
        for requests, rounds in ((1000, 1), (10_000, 1), (1000, 10)):
            run = run_benchproof(server.url, rounds, concurrency=16, requests=requests)
            yield f"{rounds} x {requests:,} requests: {run.seconds:.1f} s, and a peak of {run.peak_mb:.0f} MB"


def _rates() -> Iterator[str]:
    for rate, keys in (
        (20, {"arrivals": "constant"}),
        (200, {"arrivals": "poisson"}),
        (2000, {"arrivals": "gamma", "burstiness": 0.5}),
    ):
        with paced(50, 20) as server:
            run_benchproof(server.url, 1, rate=rate, duration_s=5, output_tokens=8, **keys)
            arrived = server.truth().arrived
        seen = (len(arrived) - 1) / np.ptp(arrived)
        yield f"{keys['arrivals']} arrivals at {rate} req/s: the server saw {seen:.2f} ({seen / rate - 1:+.3%})"


def _stall() -> str:
    with paced(50, 20, 0, 200, 2) as server:
        found = run_benchproof(server.url, rate=100, duration_s=8, output_tokens=8).round
    return f"a stall of 2 s in 8 s: TTFT p50 {found['ttft_p50_ms']:.0f} ms, p99 {found['ttft_p99_ms']:.0f} ms"


def _sustained() -> str:
    streams, gap_ms = 256, 20
    with paced(50, gap_ms) as server:
        found = run_benchproof(server.url, concurrency=streams, duration_s=5, output_tokens=300).round
    true, reported = streams * 1000 / gap_ms, found["sustained_tok_s"]
    return f"sustained decode at a true {true:,.0f} tokens/s: {reported:,.1f} ({reported / true - 1:+.3%})"


def _capacity() -> str:
    slots, ttft_ms, gap_ms, tokens = 8, 20, 10, 9
    search = {"over": "rate", "min": 20, "max": 320, "precision_pct": 2}
    with paced(ttft_ms, gap_ms, slots) as server:
        slo = {"ttft_ms": 2 * ttft_ms}
        export = run_benchproof(
            server.url, 1, search=search, arrivals="constant", duration_s=3, output_tokens=tokens, slo=slo
        ).export
    true = slots * 1000 / (ttft_ms + (tokens - 1) * gap_ms)
    found = next(cell["capacity_req_s"] for cell in export["cells"] if cell.get("capacity_req_s"))
    return (
        f"a search for a true capacity of {true:g} req/s, in steps of 2%: {found:g}, in {len(export['probes'])} probes"
    )
