"""Results of llama-benchy: JSON with every run, or the means in its default table and its CSV."""

import re
from collections.abc import Iterator
from statistics import fmean, median
from typing import Any

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts
from benchproof.importers.formats.printed_tables import noting_other_tables, printed_tables, without_spread
from benchproof.importers.formats.summaries import measured
from benchproof.record.types import Figure

_COLUMNS = {"model", "test", "est_ppt_(ms)", "e2e_ttft_(ms)"}
_TEST = re.compile(r"(ctx_)?(pp|tg)(\d*)(?: @ d(\d+))?(?: \(c(\d+)\))?")
# A figure's columns in the table and in the CSV. At concurrency 1, `t/s` is both the total and one request's speed.
_PRINTED = {
    "total": ("t/s_(total)", "t/s", "t_s_mean"),
    "each": ("t/s_(req)", "t/s", "t_s_req_mean"),
    "ttft": ("e2e_ttft_(ms)", "e2e_ttft_mean"),
}
_PREFILL = "its time ends at the first event, with or without text, and the tool takes its estimate of latency off"
_DECODE = "its window runs from a batch's first token to its last, so at the edges not all streams are decoding"
_OF_BATCH: dict[str, Any] = {"metric": "batch_prefill_tok_s", "title": "Prefill speed of the batch", "unit": "tok/s"}
_MEAN_SPEED = "it is the mean of the requests' speeds"
_ONLY_MEANS = "llama-benchy's table and CSV have only the mean of a test's runs, which stands as one round."
_NO_FAILURES = "llama-benchy leaves out failed requests, and a run in which all failed."
_POOLED = "Where llama-benchy lost a request, a test's runs can't be told apart, and stand as one round."


class LlamaBenchyImporter(Importer):
    reads_console = True

    def recognises(self, file: SourceFile) -> bool:
        is_saved = {"benchmarks", "latency_mode"} <= file.keys or _is_csv(file)
        return is_saved or (not file.json and "est_ppt" in file.text and bool(printed_tables(file, _COLUMNS)))

    def read(self, file: SourceFile) -> Iterator[Row]:
        if _is_csv(file):
            yield from _means(file.entries)
        elif file.json:
            for report in file.entries:
                for test in report.children("benchmarks"):
                    yield from _runs(report, test)
        else:
            tables = printed_tables(file, _COLUMNS)
            file.kept.extend(table.read for table in tables)
            rows = (row for table in tables for row in _means(list(table.rows.values())))
            yield from noting_other_tables(rows, file, _COLUMNS)


def _is_csv(file: SourceFile) -> bool:
    return {"test_name", "t_s_mean", "est_ppt_mean"} <= file.keys


def _workload(prompt: object, reply: object, depth: object, streams: object, cached: bool, loading: bool) -> Facts:
    """With prefix caching, a test at some depth has a phase before it that is `loading` the context."""
    point = {"concurrency": streams, "depth": depth}
    if loading:
        return point | {"workload": "context"}
    lengths = {"workload.prompt_size": prompt, "output_tokens": reply, "workload.cached_context": cached or None}
    return point | lengths | {"workload": "-".join(f"{n}{size}" for n, size in (("pp", prompt), ("tg", reply)) if size)}


def _runs(report: Entry, test: Entry) -> Iterator[Row]:
    """A run is one batch of requests, sent together. Its lists hold a value for each run, or for each request."""
    prompt, reply, depth = (test.get(key) for key in ("prompt_size", "response_size", "context_size"))
    streams = test.whole("concurrency") or 1
    cached, loading = bool(report.get("prefix_caching_enabled")), bool(test.get("is_context_prefill_phase"))
    facts = _workload(prompt, reply, depth, streams, cached, loading) | {"started": report.get("timestamp")}
    facts = test.facts(facts | {"model": report.get("model"), "workload.latency_mode": report.get("latency_mode")})
    of_runs = [_values(test, key) for key in ("pp_throughput", "tg_throughput")]
    of_requests = [_values(test, key) for key in ("e2e_ttft", "pp_req_throughput", "tg_req_throughput")]
    count = max(map(len, of_runs))
    lengths = {*(len(values) * streams for values in of_runs), *map(len, of_requests)}
    if lengths - {0} != {count * streams}:
        yield Row(facts=facts, figures=_figures(of_runs[1], *of_requests), notes=[_NO_FAILURES, _POOLED])
        return
    for run in range(count):
        own = [values[run * streams : (run + 1) * streams] for values in of_requests]
        prefill, decode = (values[run : run + 1] for values in of_runs)
        figures = [Figure(metric="requests", value=streams), *_figures(decode, *own)]
        figures += [Figure(value=value, **_OF_BATCH) for value in prefill if streams > 1]
        yield Row(facts=facts, figures=figures, notes=[_NO_FAILURES])


def _values(test: Entry, key: str) -> list[float]:
    found = [Entry({key: value}, test.where, test.mark).number(key) for value in test.child(key).items("values")]
    return [value for value in found if value and value > 0]


def _figures(decode: list[float], ttfts_ms: list[float], prefills: list[float], speeds: list[float]) -> list[Figure]:
    """A request's speed is its tokens after the first over the time after the first, which is 1 / TPOT."""
    figures = [Figure(metric="completed", value=len(ttfts_ms))] if ttfts_ms else []
    if decode:
        figures += [Figure(metric="sustained_tok_s", value=fmean(decode), definition=_DECODE)]
    if prefills:
        figures += [Figure(metric="prefill_tok_s", value=median(prefills), definition=_PREFILL)]
    for family, values in (("ttft", ttfts_ms), ("tpot", [1e3 / speed for speed in speeds])):
        statistics = {"mean": fmean(values), "p50": median(values)} if values else {}
        figures += [Figure(metric=f"{family}_{name}_ms", value=value) for name, value in statistics.items()]
    return figures


def _means(entries: list[Entry]) -> Iterator[Row]:
    """A test has a row for its prefill, and then one for its decode."""
    tests: list[dict[str, tuple[Entry, re.Match[str]]]] = []
    for entry in entries:
        name = str(entry.get("test") or entry.get("test_name"))
        if not (match := _TEST.fullmatch(name)):
            raise InputError(f"{entry.where}: expected a test such as pp2048 or tg32 @ d4096, but found '{name}'.")
        before = tests[-1].get("pp") if tests and match[2] == "tg" and "tg" not in tests[-1] else None
        if not (before and _spot(*before) == _spot(entry, match)):
            tests.append({})
        tests[-1][match[2]] = entry, match
    cached = any(match[1] for test in tests for _, match in test.values())
    return (_mean_row(test, cached) for test in tests)


def _spot(entry: Entry, test: re.Match[str]) -> tuple[Any, ...]:
    return entry.get("model"), *test.group(1, 4, 5)


def _mean_row(test: dict[str, tuple[Entry, re.Match[str]]], cached: bool) -> Row:
    figures = []
    if "pp" in test:
        prefill = _printed(test["pp"][0])
        figures += measured(prefill, "prefill_tok_s", "each", definition=f"{_MEAN_SPEED}, {_PREFILL}")
        figures += measured(prefill, "ttft_mean_ms", "ttft")
        if test["pp"][1][5] not in (None, "1"):
            figures += prefill.figure(key="total", **_OF_BATCH)
    if "tg" in test:
        decode = _printed(test["tg"][0])
        figures += measured(decode, "sustained_tok_s", "total", definition=_DECODE)
        figures += measured(decode, "user_tok_s", "each", definition=_MEAN_SPEED)
    entry, name = next(iter(test.values()))
    prompt, reply = (test[phase][1][3] if phase in test else None for phase in ("pp", "tg"))
    facts = _workload(prompt, reply, name[4] or 0, name[5] or 1, cached, bool(name[1])) | {"model": entry.get("model")}
    return Row(facts=entry.facts(facts), figures=figures, notes=[_NO_FAILURES, _ONLY_MEANS])


def _printed(entry: Entry) -> Entry:
    found = {name: next((entry.get(key) for key in keys if entry.has(key)), None) for name, keys in _PRINTED.items()}
    return Entry({name: without_spread(value) for name, value in found.items()}, entry.where, entry.mark)
