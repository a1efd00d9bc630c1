"""AIPerf's exports: the summary as JSON or CSV, the per-request records, and the engine's metrics."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from msgspec import structs

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.files import suffix_of
from benchproof.importers.formats.aiperf_config import config_facts, is_excluded
from benchproof.importers.formats.aiperf_layout import from_table, is_genai_perf, is_metric_table
from benchproof.importers.formats.aiperf_records import read_records
from benchproof.importers.formats.aiperf_server import read_server_metrics, with_server_metrics
from benchproof.importers.formats.companions import companion
from benchproof.importers.formats.summaries import recount
from benchproof.metrics.speed import PERCENTILES
from benchproof.record.types import Figure

# Its "inter token latency" is a mean for each request, which is TPOT. The gaps themselves are between "chunks".
_LATENCIES = {
    "ttft": "time_to_first_token",
    "tpot": "inter_token_latency",
    "itl": "inter_chunk_latency",
    "e2e": "request_latency",
}
_TOTALS = {
    "completed": ("request_count",),
    "failed": ("error_request_count",),
    "input_tokens": ("total_isl", "total_input_sequence_length"),
    "output_tokens": ("total_osl", "total_output_sequence_length"),
    "req_s": ("request_throughput",),
    "goodput_req_s": ("goodput",),
    "output_tok_s": ("output_token_throughput",),
    "total_tok_s": ("total_token_throughput",),
}
_BY_CLIENT = "AIPerf counted tokens with its own tokenizer, so the server's counts may differ."
_WINDOW = "AIPerf divides by a window a little longer than its first request to its last reply. That is the duration."


class AiperfImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        if is_genai_perf(file):
            return False
        if file.table:
            return is_metric_table(file)
        if {"metadata", "metrics"} <= file.keys:
            return file.entries[0].child("metadata").has("request_start_ns")
        return "input_config" in file.keys or "aiperf_version" in file.keys

    def read(self, file: SourceFile) -> Iterator[Row]:
        if file.table:
            yield _summary(from_table(file))
        elif {"metrics", "summary"} <= file.keys and file.entries[0].has("aiperf_version"):
            yield read_server_metrics(file.entries[0])
        elif "metrics" in file.keys and "input_config" not in file.keys:
            yield read_records(file.entries)
        else:
            yield from (_summary(entry, _phase_of(file.name)) for entry in file.entries)

    def combine(self, rows: list[Row]) -> list[Row]:
        """Gives each summary what was exported beside it. A CSV beside its JSON only repeats it."""
        in_json = {_stem(row) for row in rows if not row.requests and suffix_of(row.file) == ".json"}
        rows = [row for row in rows if suffix_of(row.file) != ".csv" or _stem(row) not in in_json]
        results = _with_records([row for row in rows if not row.companion])
        if not results:
            raise InputError(f"{rows[0].file}: it only goes with a result. Import it with the summary of its run.")
        for server in (row for row in rows if row.companion and row.figures):
            own = _result_of(server, results)
            results = [with_server_metrics(row, server) if row is own else row for row in results]
        return _each_phase_once(results)


def _with_records(rows: list[Row]) -> list[Row]:
    records = [row for row in rows if row.requests]
    summaries = [row for row in rows if not row.requests]
    for own in records:
        beside = [row for row in summaries if _folder(row) == _folder(own)]
        alone = sum(_folder(row) == _folder(own) for row in records) == 1 and len(set(map(_stem, beside))) == 1
        matches = [row for row in beside if _stem(row) == _stem(own) or (alone and _counts_agree(row, own))]
        if summary := max(matches, key=lambda row: len(row.facts), default=None):
            rows = [_joined(row, own) if row is summary else row for row in rows if row is not own]
    return rows


def _result_of(server: Row, results: list[Row]) -> Row:
    """With a prefix, the files of a run begin alike. Without one, a folder has one run."""
    beside = [row for row in results if _folder(row) == _folder(server)]
    matches = [row for row in beside if _stem(server) == f"{_stem(row)}_server_metrics"] or beside
    if len(matches) != 1:
        raise InputError(f"{server.file}: it goes with one result in its folder, which has {len(matches)}.")
    return matches[0]


def _each_phase_once(rows: list[Row]) -> list[Row]:
    """A run exports each phase again, under `phases/`. Its own summary repeats a single one, and pools several."""
    phases = Counter(_folder(row).parent.parent for row in rows if _phase_of(row.file))
    runs = {_folder(row) for row in rows if not _phase_of(row.file)}

    def is_kept(row: Row) -> bool:
        if not _phase_of(row.file):
            return phases[_folder(row)] < 2
        run = _folder(row).parent.parent
        return phases[run] > 1 or run not in runs

    return list(filter(is_kept, rows))


def _phase_of(name: str) -> str | None:
    folder = PurePosixPath(name).parent
    return folder.name if folder.parent.name == "phases" else None


def _folder(row: Row) -> PurePosixPath:
    return PurePosixPath(row.file).parent


def _stem(row: Row) -> str:
    return re.sub(r"([-_.](aiperf|records))?\.(jsonl?|csv)(\.gz)?$", "", row.file)


def _counts_agree(summary: Row, records: Row) -> bool:
    tokens = sum(request.output_tokens or 0 for request in records.requests)
    return summary.value("requests") == len(records.requests) and summary.value("output_tokens") == tokens


def _joined(summary: Row, records: Row) -> Row:
    sent = summary.value("requests") or 0
    if len(records.requests) < sent:
        note = f"{records.file} has {len(records.requests)} of {sent:.0f} requests, so AIPerf's own summary is shown."
        return replace(summary, notes=[*summary.notes, note])
    return replace(summary, facts=records.facts | summary.facts, requests=records.requests)


def _summary(export: Entry, phase: str | None = None) -> Row:
    if phase and is_excluded(export.child("input_config"), phase):
        return companion()
    metrics = export.child("records") if export.has("records") else export
    figures = []
    for metric, names in _TOTALS.items():
        figures += [figure for name in names for figure in metrics.child(name).figure(metric, "avg")][:1]
    row = Row(figures=figures)
    if row.value("completed") is not None or row.value("failed") is not None:
        # It leaves out a count that is zero.
        figures += [Figure(metric=name, value=0) for name in ("completed", "failed") if row.value(name) is None]
        figures.append(Figure(metric="requests", value=(row.value("completed") or 0) + (row.value("failed") or 0)))
    by_server = metrics.child("total_usage_completion_tokens").number("avg") or None
    figures += recount("output_tokens", row.value("output_tokens"), by_server)
    durations = _durations(metrics, row)
    config = export.child("input_config")
    notes = [_WINDOW] if len(durations) > 1 else []
    if config.data and not config.child("endpoint").get("use_server_token_count"):
        notes += [_BY_CLIENT]
    facts = config_facts(config, phase) | {"started": export.get("start_time")}
    status = {"status": "cancelled" if export.get("was_cancelled") else None}
    return Row(facts=export.facts(facts | status), figures=[*figures, *durations, *_latencies(metrics)], notes=notes)


def _latencies(metrics: Entry) -> Iterator[Figure]:
    for family, name in _LATENCIES.items():
        statistics = metrics.child(name)
        unit = str(statistics.get("unit") or "ms")
        yield from statistics.figure(f"{family}_mean_ms", "avg", unit)
        for p in PERCENTILES:
            yield from statistics.figure(f"{family}_p{p}_ms", f"p{p}", unit)


def _durations(metrics: Entry, row: Row) -> list[Figure]:
    """Later versions divide by the whole profiling phase, and print only the requests' span as the duration."""
    printed = metrics.child("benchmark_duration")
    spans = printed.figure("duration_s", "avg", str(printed.get("unit") or "s"))
    rate = row.figure("req_s")
    amount, rate = (
        ("completed", rate) if rate and not rate.resolution else ("output_tokens", row.figure("output_tok_s"))
    )
    if not (spans and spans[0].value and rate and rate.value and (total := row.value(amount))):
        return spans
    window, span = total / rate.value, spans[0]
    if window <= (spans[0].value + (span.resolution or 0)) * 1.0005:
        return spans
    return [Figure(metric="duration_s", value=window), structs.replace(span, label="first request to last reply")]
