"""What the results of `vllm bench serve` and of the tools that descend from it have in common."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from benchproof.errors import InputError
from benchproof.importers.facts import is_bookkeeping, plain_key
from benchproof.importers.formats.failures import failure_of
from benchproof.importers.formats.summaries import TO_THE_END, recount
from benchproof.importers.parsing.entry import Entry, all_microseconds, microseconds, whole
from benchproof.importers.parsing.noted import unnoted
from benchproof.importers.unknown_keys import OtherKeys, other_keys
from benchproof.metrics import METRICS
from benchproof.record.types import Figure, Request

_LATENCY = re.compile(r"(mean|median|p\d+(?:\.\d+)?)_(ttft|tpot|itl|e2el|e2e_latency)(_ms)?")
_STATISTIC = re.compile(r"(mean|median|std|min|max|p\d+(\.\d+)?)_\w*(_ms|ttft|tpot|itl|e2el|intvty)")
# A metric, and the keys that have held it.
_TOTALS = {
    "requests": ("num_prompts",),
    "completed": ("completed",),
    "failed": ("failed",),
    "duration_s": ("duration",),
    "input_tokens": ("total_input_tokens",),
    "output_tokens": ("total_output_tokens",),
    "req_s": ("request_throughput",),
    "goodput_req_s": ("request_goodput", "request_goodput:"),
    "output_tok_s": ("output_throughput",),
    "total_tok_s": ("total_token_throughput", "total_throughput"),
    "spec_accept_len": ("spec_decode_acceptance_length", "accept_length"),
}
RETOKENIZED = "total_output_tokens_retokenized"
_ACCEPTED = "spec_decode_acceptance_rate"
_ARRAYS = ("errors", "ttfts", "itls", "input_lens", "output_lens", "latencies", "start_times", "server_queue_times")
_OTHER_RESULTS = re.compile(
    r"(spec_decode|total)_\w+|probe_(completed|failed|\w+_ms)|diffusion_(committed|steps|denoising|canvas)_\w+"
    r"|input_(sequence_)?throughput|max_output_tokens_per_s|max_concurrent_requests|rtfx"
    r"|generated_texts|server_ttfts|queue_times|rps_change_events|benchmark_\w+_time_unix"
)

SGLANG_ENDS = dict.fromkeys(("tpot", "e2e"), TO_THE_END)


def total_figures(entry: Entry) -> list[Figure]:
    figures = []
    for metric, keys in _TOTALS.items():
        figures += [figure for key in keys for figure in entry.figure(metric, key)][:1]
    figures += recount("output_tokens", entry.number("total_output_tokens"), entry.number(RETOKENIZED))
    return figures + entry.figure("spec_accept_rate", _ACCEPTED, "%")


def recount_notes(entry: Entry) -> list[str]:
    """Where a server sends no usage, SGLang's client counts the length that it asked for."""
    counted, in_text, duration = map(entry.number, ("total_output_tokens", RETOKENIZED, "duration"))
    if not (recount("output_tokens", counted, in_text) and duration) or counted is None or in_text is None:
        return []
    return [
        f"The source's two counts of output tokens disagree: {counted:,.0f}, on which its figures rest, and "
        f"{in_text:,.0f} in the replies' text (retokenized), which would be {in_text / duration:,.0f} tokens/s. "
        "Without usage from the server, the first is only the length that was asked for. The second misses hidden text."
    ]


def latency_figures(entry: Entry, definitions: Mapping[str, str] | None = None) -> list[Figure]:
    """A key without `_ms` is in seconds. These tools write 0.0 where they measured nothing."""
    figures: dict[str, Figure] = {}
    for key in entry.fields:
        if match := _LATENCY.fullmatch(key):
            statistic, family = match[1].replace("median", "p50"), re.sub("e2e.*", "e2e", match[2])
            metric = f"{family}_{statistic}_ms"
            if metric in METRICS:
                definition = (definitions or {}).get(family)
                found = entry.figure(metric, key, "ms" if match[3] else "s", definition=definition)
            else:
                name = metric if match[3] else f"{family}_{statistic}_s"
                found = entry.figure(name, key, "ms" if match[3] else "s", title=f"{family.upper()} {statistic}")
            figures |= {figure.metric: figure for figure in found if figure.value}
    return list(figures.values())


def is_result(key: str) -> bool:
    """Whether `total_figures` or `latency_figures` reads it."""
    return (
        any(key in keys for keys in _TOTALS.values())
        or bool(_LATENCY.fullmatch(key))
        or key in (_ACCEPTED, RETOKENIZED)
    )


def other_fields(entry: Entry, *read: str, is_setting: Callable[[str], object] = lambda key: False) -> OtherKeys:
    """What is neither a result, nor bookkeeping, nor among the keys `read`."""
    results = {key for keys in _TOTALS.values() for key in keys} | {*_ARRAYS, *read}
    patterns = (_LATENCY, _STATISTIC, _OTHER_RESULTS)
    # Forks of these tools list more of each request, such as its prompt.
    counts = (entry.get("num_prompts"), entry.get("completed"))
    lists = ((plain_key(key), value) for key, value in unnoted(entry.data).items() if isinstance(value, list))
    results |= {key for key, value in lists if len(value) in counts}
    return other_keys(
        entry,
        lambda key: not (key in results or is_bookkeeping(key) or any(form.fullmatch(key) for form in patterns)),
        is_setting,
    )


@dataclass(frozen=True)
class _Detailed:
    """One place in the parallel arrays, in the order of _ARRAYS. Times are in seconds."""

    error: Any
    ttft: Any
    itls: Any
    input_len: Any
    output_len: Any
    latency: Any
    start: Any
    queued: Any


def read_requests(entry: Entry) -> list[Request]:
    """The requests of a detailed result. Some summaries have lengths but no times, and those give none."""
    arrays = {key: entry.items(key) for key in _ARRAYS}
    if not (arrays["ttfts"] and arrays["itls"] and arrays["output_lens"]):
        return []
    if len({len(array) for array in arrays.values() if array}) > 1:
        sizes = ", ".join(f"{key} has {len(array)}" for key, array in arrays.items() if array)
        raise InputError(f"{entry.where}: its per-request lists differ in length: {sizes}.")
    return list(_requests(entry, [_Detailed(*values) for values in zip_longest(*arrays.values())]))


def _requests(entry: Entry, sent: list[_Detailed]) -> Iterator[Request]:
    with entry.reading("start_times"):
        starts = [microseconds(one.start, 1e6) or None for one in sent]
    first = min(filter(None, starts), default=0)
    for number, (one, start) in enumerate(zip(sent, starts, strict=True), 1):
        with entry.reading(f"request {number}"):
            yield _request(one, None if start is None else start - first)


def _request(sent: _Detailed, start_us: int | None) -> Request:
    prompt_tokens, output_tokens = whole(sent.input_len), whole(sent.output_len)
    if sent.error:
        kind, error = failure_of(sent.error)
        return Request(start_us=start_us, failure=kind, error=error, prompt_tokens=prompt_tokens)
    ttft_us = microseconds(sent.ttft, 1e6)
    if not output_tokens or not ttft_us:
        return Request(start_us=start_us, failure="empty", prompt_tokens=prompt_tokens)
    if not isinstance(sent.itls, list):
        raise ValueError("expected a list of gaps in `itls`.")
    gaps_us = all_microseconds(sent.itls, 1e6)
    e2e_us = microseconds(sent.latency, 1e6) or ttft_us + round(sum(filter(None, sent.itls)) * 1e6)
    return Request(
        start_us=start_us,
        end_us=None if start_us is None else start_us + e2e_us,
        ttft_us=ttft_us,
        e2e_us=e2e_us,
        events=len(gaps_us) + 1,
        gaps_us=gaps_us,
        prompt_tokens=prompt_tokens,
        output_tokens=output_tokens,
        server_queue_us=microseconds(sent.queued, 1e6),
    )
