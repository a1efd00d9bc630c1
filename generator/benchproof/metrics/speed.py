"""Metrics that come from requests: counts, throughput and latency."""

from typing import Any

from benchproof.metrics.metric import Family, Metric, Mover

PERCENTILES = (50, 90, 95, 99)

LATENCIES: dict[Family, str] = {
    "ttft": "Time to first token: from the request written on an open connection (in open loop, from its "
    "scheduled arrival) to the first event with content, reasoning or tool-call text.",
    "first_answer": (
        "Time to the first answer token: like TTFT, but to the first text or tool call after any reasoning. A "
        "reply that never reached an answer has none."
    ),
    "tpot": (
        "Time per output token: a request's time from its first text event to its last / (streamed tokens - "
        "1). It is not defined for a reply of one token or one event, or for a buffered stream."
    ),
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
    _count("requests", "Requests", "Requests sent, including those that failed. Warm-up requests are not counted."),
    _count(
        "completed",
        "Valid requests",
        "Valid requests: those that got HTTP 200, some text, no error and a proper ending.",
    ),
    _count("failed", "Failed requests", "Requests that were not valid."),
    _count(
        "cancelled",
        "Cancelled requests",
        "Requests that the client abandoned, as `cancel` asks. They are counted apart from `requests`, and are neither "
        "valid nor failed. No request that was chosen for it counts in a latency or in the share within the SLO, even "
        "if it ended in time.",
    ),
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
        "Reasoning tokens / output tokens. If the server doesn't count reasoning tokens, they are estimated "
        "from the number of events before and after the answer's start.",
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
        "Output tokens a second while the load was full. The window opens when the first request ends. It "
        "closes when the first stream runs out of requests, or at an open loop's last arrival. It needs two "
        "requests for each stream.",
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
        "The share of a sustained window in which streams were receiving tokens. Below 1, some streams were "
        "queued, had failed, or were starting a new request.",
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
    _count("sent_req_s", "Sent rate", "The rate at which an open loop really sent its requests.", "req/s"),
    _count(
        "send_delay_p99_ms",
        "Send delay p99",
        "How late an open loop sent its requests, including the time to connect but not any wait for "
        "`max_concurrency`. It is part of TTFT.",
        "ms",
    ),
    *(
        _count(
            f"cap_wait_{stat}_ms",
            f"Cap wait {stat}",
            "How long an arrival waited because `max_concurrency` requests were open. It is part of TTFT and E2E.",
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
        "The highest rate at which a search's probe met the SLOs. With several rounds it is their mean, "
        "lowered until the probes of all rounds together support it.",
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
