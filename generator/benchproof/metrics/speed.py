"""Metrics that come from requests: counts, throughput and latency."""

from typing import Any

from benchproof.metrics.metric import Family, Metric, Mover

PERCENTILES = (50, 90, 95, 99)

LATENCIES: dict[Family, str] = {
    "ttft": "Time to first token: from the request written on an open connection (in open loop, from its "
    "scheduled arrival) to the first event with content, reasoning or tool-call text.",
    "first_answer": "Time to the first answer token: as TTFT, to the first text or tool call after any reasoning. "
    "A reply that never reached an answer has none.",
    "tpot": "Time per output token: (last text event - first) / (streamed tokens - 1), per request. "
    "A request with one token or one event has none, and nor has a buffered stream.",
    "itl": "Inter-token latency: the gaps between text events, pooled over requests. An event may hold several tokens.",
    "e2e": "End-to-end latency: from the start of TTFT to the last text event.",
}
_LATENCY_MOVERS: dict[Family, tuple[Mover, ...]] = {
    "ttft": ("prefill",),
    "first_answer": ("prefill", "decode"),
    "tpot": ("decode", "token-counts"),
    "itl": ("decode",),
    "e2e": ("prefill", "decode"),
}
_OF_A_TOKEN_RATE: tuple[Mover, ...] = ("duration", "token-counts")
_OF_AN_SLO: tuple[Mover, ...] = ("prefill", "decode")


def family_title(family: str) -> str:
    return "First answer" if family == "first_answer" else family.upper()


def _count(name: str, title: str, definition: str, unit: str = "", **traits: Any) -> Metric:
    return Metric(name, title, unit, "count", None, definition, can_be_zero=True, **traits)


def _speed(name: str, title: str, definition: str, unit: str = "tok/s", **traits: Any) -> Metric:
    return Metric(name, title, unit, "speed", "higher", definition, **traits)


def _latency(family: Family, percentile: int | None) -> Metric:
    statistic = f"p{percentile}" if percentile else "mean"
    name, title = f"{family}_{statistic}_ms", f"{family_title(family)} {statistic}"
    definition, movers = LATENCIES[family], _LATENCY_MOVERS[family]
    return Metric(name, title, "ms", "latency", "lower", definition, False, percentile, family, movers)


METRICS = (
    _count("requests", "Requests", "Requests sent, failed ones included and warm-up left out."),
    _count("completed", "Valid requests", "Requests that got HTTP 200, some text, no error and an ending."),
    _count("failed", "Failed requests", "Requests that were not valid."),
    _count("short", "Short requests", "Valid requests that ended below a forced length."),
    _count(
        "unanswered",
        "Unanswered requests",
        "Valid requests that ended while they were still reasoning.",
        family="reasoning",
    ),
    _count("duration_s", "Duration", "From the first send to the last request's end, failed ones included.", "s"),
    _count("input_tokens", "Input tokens", "Prompt tokens of valid requests."),
    _count("output_tokens", "Output tokens", "Output tokens of valid requests.", family="output-tokens"),
    _count(
        "reasoning_share",
        "Reasoning",
        "Reasoning tokens / output tokens. Where the server doesn't count them, a reply's tokens are shared out by "
        "its events before and after the answer's start.",
        family="reasoning",
        is_fraction=True,
    ),
    _speed(
        "output_tok_s",
        "Throughput",
        "Output tokens of valid requests / duration.",
        family="throughput",
        moved_by=_OF_A_TOKEN_RATE,
    ),
    _speed(
        "steady_tok_s",
        "Steady throughput",
        "Output tokens a second without the ramp and the drain: from the end of the first request until the first "
        "stream had none left, or in an open loop until the last arrival. It needs two requests for each stream.",
        family="steady",
        moved_by=("token-counts",),
    ),
    _speed(
        "output_tok_s_per_gpu",
        "Throughput per GPU",
        "Throughput / the variant's GPUs.",
        family="throughput",
        moved_by=_OF_A_TOKEN_RATE,
        over_all_gpus="output_tok_s",
    ),
    _speed(
        "sustained_tok_s",
        "Sustained decode",
        "Tokens inside a fixed window in which all streams are decoding, per second. It leaves out prefill "
        "and ramp-up, so it can't be compared with throughput.",
        family="sustained",
        moved_by=("token-counts",),
    ),
    _count(
        "decoding_share",
        "Streams decoding",
        "The share of a sustained window, over all streams, that lies between a reply's first and last token. "
        "Below 1, streams were queued, had failed, or were starting a new request.",
        is_fraction=True,
    ),
    _speed(
        "user_tok_s", "Speed per user", "1000 / TPOT p50.", family="user-speed", moved_by=("decode", "token-counts")
    ),
    _speed(
        "prefill_tok_s",
        "Prefill speed",
        "Prompt tokens / TTFT: the median over valid requests.",
        family="prefill-speed",
        moved_by=("prefill", "token-counts"),
    ),
    _speed(
        "total_tok_s",
        "Total throughput",
        "Prompt and output tokens of valid requests / duration.",
        family="total",
        moved_by=_OF_A_TOKEN_RATE,
    ),
    _speed(
        "total_tok_s_per_gpu",
        "Total throughput per GPU",
        "Total throughput / the variant's GPUs.",
        family="total",
        moved_by=_OF_A_TOKEN_RATE,
        over_all_gpus="total_tok_s",
    ),
    _speed(
        "req_s", "Request rate", "Valid requests / duration.", "req/s", family="request-rate", moved_by=("duration",)
    ),
    _count(
        "sent_req_s", "Sent rate", "Open loop: arrivals after the first / the time from its write to the last.", "req/s"
    ),
    _count(
        "send_delay_p99_ms",
        "Send delay p99",
        "Open loop: from a scheduled arrival to its write, connecting included and any wait for the cap left out. "
        "It is part of TTFT.",
        "ms",
    ),
    *(
        _count(
            f"cap_wait_{stat}_ms",
            f"Cap wait {stat}",
            "With `max_concurrency`: from a scheduled arrival until a place was free. It is part of TTFT and E2E.",
            "ms",
        )
        for stat in ("mean", "p99")
    ),
    _speed(
        "goodput_req_s",
        "Goodput",
        "Valid requests that met every SLO / duration.",
        "req/s",
        can_be_zero=True,
        family="slo",
        moved_by=(*_OF_AN_SLO, "duration"),
    ),
    _speed(
        "slo_attainment",
        "Within SLO",
        "Valid requests that met every SLO / requests. A cell pools its rounds.",
        "",
        can_be_zero=True,
        family="slo",
        moved_by=_OF_AN_SLO,
        is_fraction=True,
    ),
    _speed(
        "capacity_req_s",
        "Capacity",
        "The highest rate at which a search's probe met the SLOs. Over several rounds, their mean is lowered to the "
        "rate that all their probes bear out together.",
        "req/s",
        family="capacity",
        moved_by=_OF_AN_SLO,
    ),
    _speed(
        "capacity_streams",
        "Capacity in streams",
        "The highest concurrency at which a search's probe met the SLOs.",
        "streams",
        family="capacity",
        moved_by=_OF_AN_SLO,
    ),
    _speed("offline_prefill_tok_s", "Offline prefill", "Prompt tokens a second, measured with no server."),
    _speed("offline_decode_tok_s", "Offline decode", "Generated tokens a second, measured with no server."),
    *(_latency(family, percentile) for family in LATENCIES for percentile in (None, *PERCENTILES)),
)
