"""GuideLLM's `benchmarks.json`, from before and after it gained `metadata` and `config`."""

import re
from collections.abc import Iterator
from typing import Any

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.formats.failures import failure_of
from benchproof.importers.formats.summaries import RANKED
from benchproof.importers.parsing.entry import microseconds
from benchproof.metrics.speed import PERCENTILES
from benchproof.record.types import Figure, Request

# Its `time_per_output_token_ms` includes the first token, so its ITL is what benchproof calls TPOT.
_LATENCIES = {"ttft": ("time_to_first_token_ms", "ms"), "tpot": ("inter_token_latency_ms", "ms")}
_LATENCIES |= {"e2e": ("request_latency", "s")}
_OUTCOMES = ("successful", "errored", "incomplete")

_TO_THE_END = "it runs to the end of the reply, and not to the last text"
_BY_TOKEN = "the mean is over tokens, and not over requests"
_OWN_SPAN = "rates are over the time that the successful requests span"
_FROM_FIRST_TOKEN = "it is over the time from the first token, and not from the first request"
_CUT_OFF = (
    "GuideLLM cut off the requests that were open when its time ran out. They count as truncated, "
    "and the spec's `tolerance_pct` lets such cells be compared."
)
_SAMPLE = "GuideLLM kept only a sample of its requests, so its own summary is shown."


class GuidellmImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        if not file.json or "benchmarks" not in file.keys:
            return False
        report = file.entries[0]
        kinds = {str(benchmark.get("type_")) for benchmark in report.children("benchmarks")}
        return report.child("metadata").has("guidellm_version") or "generative_benchmark" in kinds

    def read(self, file: SourceFile) -> Iterator[Row]:
        for report in file.entries:
            for benchmark in report.children("benchmarks"):
                yield _row(report, benchmark)


def _row(report: Entry, benchmark: Entry) -> Row:
    totals = benchmark.child("request_totals" if benchmark.has("request_totals") else "metrics")
    totals = totals.child("request_totals") if totals.has("request_totals") else totals
    if not totals.has("successful"):
        raise InputError(f"{benchmark.where}: it has no `request_totals`.")
    listed = {outcome: benchmark.child("requests").children(outcome) for outcome in _OUTCOMES}
    whole = all(len(listed[outcome]) == (totals.whole(outcome) or 0) for outcome in _OUTCOMES)
    figures = [
        *totals.figure("requests", "total"),
        *totals.figure("completed", "successful"),
        *totals.figure("failed", "incomplete", label="truncated"),
        *benchmark.figure("duration_s", "duration"),
        *(_speeds(benchmark, totals) if totals.number("successful") else ()),
    ]
    sent = [(one, outcome) for outcome in _OUTCOMES for one in listed[outcome]] if whole else []
    return Row(
        facts=benchmark.facts(_setup(report, benchmark) | _workload(report, benchmark) | _load(benchmark)),
        figures=figures,
        requests=[_request(benchmark, one, outcome) for one, outcome in sent],
        notes=([_CUT_OFF] if totals.number("incomplete") else []) + ([_SAMPLE] if not whole else []),
    )


def _speeds(benchmark: Entry, totals: Entry) -> Iterator[Figure]:
    def of(name: str) -> Entry:
        return benchmark.child("metrics", name, "successful")

    for metric, name in (("input_tokens", "prompt_token_count"), ("output_tokens", "output_token_count")):
        yield from of(name).figure(metric, "total_sum")
    trimmed = benchmark.number("warmup_duration") or benchmark.number("cooldown_duration")
    plain = benchmark.has("config") and not trimmed and totals.number("successful") == totals.number("total")
    of_requests = None if plain else _OWN_SPAN
    of_tokens = of_requests or (_FROM_FIRST_TOKEN if _starts_at_first_token(benchmark) else None)
    yield from of("requests_per_second").figure("req_s", "mean", definition=of_requests)
    yield from of("output_tokens_per_second").figure("output_tok_s", "mean", definition=of_tokens)
    for family, (name, unit) in _LATENCIES.items():
        statistics = of(name)
        weighted = family == "tpot" and statistics.number("count") != totals.number("successful")
        own = _TO_THE_END if family == "e2e" else _BY_TOKEN if weighted else None
        found = statistics.figure(f"{family}_mean_ms", "mean", unit, definition=own)
        ranked = f"{_TO_THE_END}, and {RANKED}" if family == "e2e" else RANKED
        for p in PERCENTILES:
            holder, key = (statistics, "median") if p == 50 else (statistics.child("percentiles"), f"p{p}")
            found += holder.figure(f"{family}_p{p}_ms", key, unit, definition=ranked)
        yield from (figure for figure in found if figure.value)


def _starts_at_first_token(benchmark: Entry) -> bool:
    """Some versions divide tokens by a window that is shorter than the duration by the first request's TTFT."""
    names = (("output_token_count", "total_sum"), ("output_tokens_per_second", "mean"), (_LATENCIES["ttft"][0], "max"))
    tokens, rate, longest_ms = (benchmark.child("metrics", name, "successful").number(key) for name, key in names)
    duration_s = benchmark.number("duration")
    if not (tokens and rate and longest_ms and duration_s):
        return False
    return duration_s * 5e-4 < duration_s - tokens / rate <= longest_ms / 1e3 + duration_s * 5e-4


def _request(benchmark: Entry, request: Entry, outcome: str) -> Request:
    info = request.child("info" if request.has("info") else "scheduler_info")
    prompt_tokens, output_tokens = request.whole("prompt_tokens"), request.whole("output_tokens")
    if outcome != "successful":
        kind, error = failure_of(info.get("error") or request.get("error") or outcome)
        return Request(failure=kind if outcome == "errored" else "truncated", error=error, prompt_tokens=prompt_tokens)
    if output_tokens == 0:
        return Request(failure="empty", prompt_tokens=prompt_tokens)
    ttft_ms, tpot_ms = request.number("time_to_first_token_ms"), request.number("inter_token_latency_ms")
    began, origin = request.number("request_start_time") or request.number("start_time"), benchmark.number("start_time")
    with request.reading("its times"):
        latency_us = microseconds(request.number("request_latency"), 1e6)
        last_token_ms = ttft_ms + (tpot_ms or 0) * ((output_tokens or 1) - 1) if ttft_ms else None
        start_us = microseconds(max(began - origin, 0), 1e6) if began and origin else None
        return Request(
            start_us=start_us,
            end_us=None if start_us is None or latency_us is None else start_us + latency_us,
            ttft_us=microseconds(ttft_ms or None, 1e3),
            e2e_us=microseconds(last_token_ms, 1e3) or latency_us,
            events=info.child("timings").whole("token_iterations") or None,
            prompt_tokens=prompt_tokens,
            output_tokens=output_tokens,
        )


def _load(benchmark: Entry) -> dict[str, Any]:
    holders = (benchmark.child(key, "strategy") for key in ("config", "args", "scheduler"))
    strategy = next((holder for holder in holders if holder.data), benchmark.child("strategy"))
    kind = strategy.get("type_")
    if kind in ("synchronous", "concurrent"):
        return {"concurrency": strategy.get("streams") or 1}
    return {
        "rate": strategy.get("rate"),
        "concurrency": strategy.get("max_concurrency") if kind == "throughput" else None,
        "workload.arrivals": kind,
    }


def _setup(report: Entry, benchmark: Entry) -> dict[str, Any]:
    backend, worker = benchmark.child("config", "backend"), benchmark.child("worker")
    route = str(backend.get("request_format"))
    return dict(report.child("config", "metadata", "labels").data) | {
        "model": backend.get("model") or worker.get("backend_model") or report.child("args").get("model"),
        "url": backend.get("target") or worker.get("backend_target") or report.child("args").get("target"),
        "api": "chat" if "chat" in route else "completions" if "completions" in route else None,
        "started": benchmark.get("start_time"),
    }


def _workload(report: Entry, benchmark: Entry) -> dict[str, Any]:
    """The data is an object in later versions, and text such as `prompt_tokens=256,output_tokens=128` before."""
    given = report.child("config", "spec").items("data") or report.child("args").items("data")
    data = given[0] if given else benchmark.child("request_loader").get("data")
    if isinstance(data, str):
        data = dict(re.findall(r"(\w+)\W*[=:]\s*(\d+)", data)) if "_tokens" in data else {"source": data}
    if not isinstance(data, dict):
        return {}
    renamed = {
        "prompt_tokens": "input_tokens",
        "output_tokens": "output_tokens",
        "source": "dataset",
        "path": "dataset",
    }
    stated = {key: value for key, value in data.items() if value and (key, value) != ("turns", 1) and key != "kind"}
    return {renamed.get(key, f"workload.{key}"): value for key, value in stated.items()}
