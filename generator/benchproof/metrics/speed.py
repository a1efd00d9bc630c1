"""Metrics that come from requests: counts, throughput and latency."""

from benchproof.metrics.metric import Metric

PERCENTILES = (50, 90, 95, 99)

LATENCIES = {
    "ttft": "Time to first token: from the request written on an open connection (in open loop, from its "
    "scheduled arrival) to the first event with content, reasoning or tool-call text.",
    "first_answer": "Time to the first answer token: as TTFT, to the first text or tool call after any reasoning. "
    "A reply that never reached an answer has none.",
    "tpot": "Time per output token: (last text event - first) / (streamed tokens - 1), per request. "
    "A request with one token or one event has none, and nor has a buffered stream.",
    "itl": "Inter-token latency: the gaps between text events, pooled over requests. An event may hold several tokens.",
    "e2e": "End-to-end latency: from the start of TTFT to the last text event.",
}
# How the names begin of the metrics that tell something only where replies reason, or have tokens at all.
OF_REASONING = ("first_answer_", "reasoning_", "unanswered")
OF_TOKENS = (
    "ttft_",
    "tpot_",
    "itl_",
    "output_",
    "steady_",
    "user_",
    "prefill_",
    "tok_s_",
    "joules_",
    "usd_",
    *OF_REASONING,
)


def latency_family(metric: str) -> str:
    """`ttft`, of `ttft_p50_ms`."""
    return metric.rsplit("_", 2)[0]


def family_title(family: str) -> str:
    return "First answer" if family == "first_answer" else family.upper()


def _count(name: str, title: str, definition: str, unit: str = "") -> Metric:
    return Metric(name, title, unit, "count", None, definition, can_be_zero=True)


def _speed(name: str, title: str, definition: str, unit: str = "tok/s", can_be_zero: bool = False) -> Metric:
    return Metric(name, title, unit, "speed", "higher", definition, can_be_zero)


def _latencies(family: str, definition: str) -> list[Metric]:
    return [
        Metric(f"{family}_{stat}_ms", f"{family_title(family)} {stat}", "ms", "latency", "lower", definition, False, p)
        for stat, p in (("mean", None), *((f"p{p}", p) for p in PERCENTILES))
    ]


METRICS = (
    _count("requests", "Requests", "Requests sent, failed ones included and warm-up left out."),
    _count("completed", "Valid requests", "Requests that got HTTP 200, some text, no error and an ending."),
    _count("failed", "Failed requests", "Requests that were not valid."),
    _count("short", "Short requests", "Valid requests that ended below a forced length."),
    _count("unanswered", "Unanswered requests", "Valid requests that ended while they were still reasoning."),
    _count("duration_s", "Duration", "From the first send to the last request's end, failed ones included.", "s"),
    _count("input_tokens", "Input tokens", "Prompt tokens of valid requests."),
    _count("output_tokens", "Output tokens", "Output tokens of valid requests."),
    _count(
        "reasoning_share",
        "Reasoning",
        "Reasoning tokens / output tokens. Where the server doesn't count them, a reply's tokens are shared out by "
        "its events before and after the answer's start.",
    ),
    _speed("output_tok_s", "Throughput", "Output tokens of valid requests / duration."),
    _speed(
        "steady_tok_s",
        "Steady throughput",
        "Closed loop: output tokens a second while every stream was busy, from the end of the first request until the "
        "first stream had none left. It needs two requests for each stream.",
    ),
    _speed("output_tok_s_per_gpu", "Throughput per GPU", "Throughput / the variant's GPUs."),
    _speed(
        "sustained_tok_s",
        "Sustained decode",
        "Tokens inside a fixed window in which all streams are decoding, per second. It leaves out prefill "
        "and ramp-up, so it can't be compared with throughput.",
    ),
    _count(
        "decoding_share",
        "Streams decoding",
        "The share of a sustained window, over all streams, that lies between a reply's first and last token. "
        "Below 1, streams were queued, had failed, or were starting a new request.",
    ),
    _speed("user_tok_s", "Speed per user", "1000 / TPOT p50."),
    _speed("prefill_tok_s", "Prefill speed", "Prompt tokens / TTFT: the median over valid requests."),
    _speed("total_tok_s", "Total throughput", "Prompt and output tokens of valid requests / duration."),
    _speed("total_tok_s_per_gpu", "Total throughput per GPU", "Total throughput / the variant's GPUs."),
    _speed("req_s", "Request rate", "Valid requests / duration.", "req/s"),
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
    _speed("goodput_req_s", "Goodput", "Valid requests that met every SLO / duration.", "req/s", True),
    _speed(
        "slo_attainment",
        "Within SLO",
        "Valid requests that met every SLO / requests. A cell pools its rounds.",
        "",
        True,
    ),
    _speed("capacity_req_s", "Capacity", "The highest rate at which a search's probe met the SLOs.", "req/s"),
    _speed(
        "capacity_streams",
        "Capacity in streams",
        "The highest concurrency at which a search's probe met the SLOs.",
        "streams",
    ),
    _speed("offline_prefill_tok_s", "Offline prefill", "Prompt tokens a second, measured with no server."),
    _speed("offline_decode_tok_s", "Offline decode", "Generated tokens a second, measured with no server."),
    *(metric for family, definition in LATENCIES.items() for metric in _latencies(family, definition)),
)
