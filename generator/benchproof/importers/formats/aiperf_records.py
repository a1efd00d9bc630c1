"""AIPerf's `profile_export.jsonl`, which has a line for each request."""

from itertools import accumulate

from benchproof.errors import InputError
from benchproof.importers import Entry, Row
from benchproof.importers.formats.failures import failure_of, stand_in_for
from benchproof.importers.parsing.entry import microseconds
from benchproof.importers.parsing.units import factor
from benchproof.record.types import Request


def read_records(lines: list[Entry]) -> Row:
    """The requests of the profiling phase. Warm-up is left out."""
    kept = [line for line in lines if not _is_warmup(line.child("metadata"))]
    if not kept:
        raise InputError(f"{lines[0].where}: it holds only warm-up requests.")
    first_us = min(_instant_us(line, "request_start_ns") or 0 for line in kept)
    requests = sorted((_request(line, first_us) for line in kept), key=lambda request: request.start_us or 0)
    return Row(
        facts=kept[0].facts({"started": first_us / 1e6}),
        requests=requests,
        load_if_unstated=kept[0].facts({"concurrency": _most_at_once(requests) or None}),
    )


def _is_warmup(metadata: Entry) -> bool:
    return "warmup" in (metadata.get("benchmark_phase"), metadata.get("phase_kind"))


def _instant_us(line: Entry, key: str) -> int | None:
    with line.reading(key):
        return microseconds(line.child("metadata").get(key), 1e-3)


def _request(line: Entry, first_us: int) -> Request:
    start_us, end_us = _instant_us(line, "request_start_ns"), _instant_us(line, "request_end_ns")
    if start_us is None:
        raise InputError(f"{line.where}: this line is not a request: it has no `request_start_ns`.")
    start_us, end_us = start_us - first_us, None if end_us is None else end_us - first_us
    metrics, error = line.child("metrics"), line.child("error")
    if line.get("error") or line.child("metadata").get("was_cancelled"):
        words = " ".join(str(error.get(key)) for key in ("type", "message") if error.get(key))
        kind, message = failure_of(words or line.get("error") or "cancelled")
        for key in filter(error.get, ("type", "message")):
            error.keep_instead(key, stand_in_for(kind))
        status = error.whole("code")
        is_http = status is not None and 400 <= status < 600 and status != 499  # 499 is its own code for a cancel
        return Request(
            start_us=start_us, end_us=end_us, failure="http" if is_http else kind, error=message, status=status
        )
    tokens = metrics.child("output_sequence_length").whole("value")
    if tokens == 0 or not metrics.has("request_latency"):
        return Request(start_us=start_us, end_us=end_us, failure="empty")
    gaps_us = _times_us(metrics.child("inter_chunk_latency"))
    return Request(
        start_us=start_us,
        end_us=end_us,
        ttft_us=next(iter(_times_us(metrics.child("time_to_first_token"))), None),
        e2e_us=next(iter(_times_us(metrics.child("request_latency"))), None),
        events=len(gaps_us) + 1 if gaps_us else None,
        gaps_us=gaps_us,
        prompt_tokens=metrics.child("input_sequence_length").whole("value"),
        output_tokens=tokens,
        tokens_from="usage" if tokens == metrics.child("usage_completion_tokens").whole("value") else "tokenizer",
    )


def _times_us(metric: Entry) -> list[int]:
    value = metric.get("value")
    with metric.reading("value"):
        per_unit = float(factor(str(metric.get("unit") or "ms"), "us"))
        times = (microseconds(time, per_unit) for time in (value if isinstance(value, list) else [value]))
        return [time for time in times if time is not None]


def _most_at_once(requests: list[Request]) -> int:
    spans = [(r.start_us, r.end_us) for r in requests if r.start_us is not None and r.end_us is not None]
    changes = sorted([(start, 1) for start, _ in spans] + [(end, -1) for _, end in spans])
    return max(accumulate(change for _, change in changes), default=0)
