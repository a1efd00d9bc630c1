"""What `evalscope perf` saves: `benchmark_summary.json`, with the percentiles and the arguments beside it."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts, plain_key
from benchproof.importers.formats.companions import companion, with_companions
from benchproof.importers.formats.summaries import RANKED, TO_THE_END, distribution, measured, total
from benchproof.record.types import Figure

# Each figure's labels, from the latest version to the earliest.
_LABELS = {
    "duration_s": ("Test Duration (s)", "Time taken for tests (s)"),
    "requests": ("Total Requests",),
    "completed": ("Success Requests", "Succeed requests"),
    "failed": ("Failed Requests",),
    "req_s": ("Req Throughput (req/s)", "Request throughput (req/s)"),
    "output_tok_s": ("Output Throughput (tok/s)", "Output token throughput (tok/s)"),
    "total_tok_s": ("Total Throughput (tok/s)", "Total token throughput (tok/s)"),
    "concurrency": ("Concurrency", "Number of concurrency"),
    "rate": ("Request Rate (req/s)",),
    "input": ("Avg Input Tokens", "Average input tokens per request"),
    "output": ("Avg Output Tokens", "Average output tokens per request"),
    "ttft": ("Avg TTFT (ms)", "TTFT (ms)", "TTFT (s)", "Average time to first token (s)"),
    "tpot": ("Avg TPOT (ms)", "TPOT (ms)", "TPOT (s)", "Average time per output token (s)"),
    "itl": ("Avg ITL (ms)", "ITL (ms)", "ITL (s)", "Average inter-token latency (s)"),
    "e2e": ("Avg Latency (s)", "Latency (s)", "Average latency (s)"),
}
_DEFINITIONS = {"ttft": None, "tpot": TO_THE_END, "itl": None, "e2e": TO_THE_END}
_BY_ALL_TOKENS = "it divides by all of a reply's tokens, the first included"
_OF_WORKLOAD = ("temperature", "top_p", "top_k", "prefix_length", "min_tokens", "extra_args", "dataset_path")
_OTHER_RESULTS = ({"wall_start", "points"}, {"wall_time_s", "last_window_s", "rows"})


class EvalscopeImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return _is_summary(file) or _is_percentiles(file) or _is_arguments(file) or _only_repeats(file)

    def read(self, file: SourceFile) -> Iterator[Row]:
        if _is_summary(file):
            yield from map(_summary, file.entries)
        elif _is_percentiles(file):
            yield companion(figures=_percentiles(file.entries))
        else:
            yield companion(_arguments(file.entries[0]) if _is_arguments(file) else None)

    def combine(self, rows: list[Row]) -> list[Row]:
        return [_following_the_means(row) for row in with_companions(rows, "benchmark_summary.json")]


def _is_summary(file: SourceFile) -> bool:
    needed = ("duration_s", "completed", "req_s")
    return all(not file.keys.isdisjoint(map(plain_key, _LABELS[name])) for name in needed)


def _is_percentiles(file: SourceFile) -> bool:
    return bool(file.json) and "latency_(s)" in file.keys and not file.keys.isdisjoint(("percentiles", "percentile"))


def _is_arguments(file: SourceFile) -> bool:
    return {"parallel", "number", "max_prompt_length", "outputs_dir"} <= file.keys


def _only_repeats(file: SourceFile) -> bool:
    name = file.name.rpartition("/")[2]
    is_log = name == "benchmark.log" and " - evalscope - " in file.text
    return is_log or name == "performance_summary.txt" or any(keys <= file.keys for keys in _OTHER_RESULTS)


def _key(entry: Entry, name: str) -> str:
    keys = [plain_key(label) for label in _LABELS[name]]
    return next((key for key in keys if entry.has(key)), keys[0])


def _number(entry: Entry, name: str) -> float | None:
    return _positive(entry.number(_key(entry, name)))


def _unit(key: str) -> str:
    return "ms" if key.endswith("(ms)") else "s"


def _summary(entry: Entry) -> Row:
    figures = [f for metric in ("requests", "completed", "failed") for f in entry.figure(metric, _key(entry, metric))]
    for metric in ("duration_s", "req_s", "output_tok_s", "total_tok_s"):
        figures += measured(entry, metric, _key(entry, metric))
    for side in ("input", "output"):
        figures += total(f"{side}_tokens", _number(entry, side), _number(entry, "completed"))
    definitions = _DEFINITIONS | ({"tpot": _BY_ALL_TOKENS} if entry.has("average_package_latency_(s)") else {})
    for family in definitions if _is_streamed(entry) else ("e2e",):
        key = _key(entry, family)
        figures += measured(entry, f"{family}_mean_ms", key, _unit(key), definitions[family])
    load = entry.facts({name: _number(entry, name) for name in ("concurrency", "rate")})
    return Row(facts=load, figures=figures, prompts=entry.whole(_key(entry, "requests")))


def _is_streamed(entry: Entry) -> bool:
    """Without streaming, its TTFT is the whole latency."""
    if entry.has("stream_requests"):
        return bool(entry.number("stream_requests"))
    ttft, e2e_s = _number(entry, "ttft") or 0, _number(entry, "e2e") or 0
    ttft_s = ttft / 1e3 if _unit(_key(entry, "ttft")) == "ms" else ttft
    return (_number(entry, "output") or 0) <= 1 or not math.isclose(ttft_s, e2e_s, abs_tol=1e-4)


def _percentiles(entries: list[Entry]) -> Iterator[Figure]:
    for family, definition in _DEFINITIONS.items():
        key = _key(entries[0], family)
        column = {str(entry.get("percentiles") or entry.get("percentile")): entry.get(key) for entry in entries}
        statistics = Entry(column, f"{entries[0].where}: {key}", entries[0].mark)
        yield from distribution(statistics, family, _unit(key), percentile="{}%", definition=definition, ranked=True)


def _following_the_means(row: Row) -> Row:
    """Only the summary shows whether replies were streamed, and which formula its version has for TPOT."""
    figures = row.figures
    if row.figure("ttft_mean_ms") is None:
        figures = [figure for figure in figures if not figure.metric.startswith(("ttft_", "tpot_", "itl_"))]
    if (mean := row.figure("tpot_mean_ms")) and mean.definition == _BY_ALL_TOKENS:
        own = f"{_BY_ALL_TOKENS}, and {RANKED}"
        figures = [structs.replace(f, definition=own) if re.match(r"tpot_p\d", f.metric) else f for f in figures]
    return replace(row, figures=figures)


def _arguments(entry: Entry) -> Facts:
    facts = {key: entry.get(key) for key in ("model", "url", "dataset")} | {"rate": _positive(entry.number("rate"))}
    facts |= {f"workload.{key}": entry.get(key) or None for key in _OF_WORKLOAD}
    return entry.facts(facts | {"workload.max_tokens": entry.get("max_tokens")})


def _positive(value: float | None) -> float | None:
    """It writes -1 for no limit, and for what it did not measure."""
    return value if value and value > 0 else None
