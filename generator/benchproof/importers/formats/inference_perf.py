"""The lifecycle reports of inference-perf, and the `config.yaml` that it saves beside them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts
from benchproof.importers.formats.companions import companion, folder_of, with_companions
from benchproof.importers.formats.summaries import TO_THE_END, distribution, total
from benchproof.record.types import Figure

_LATENCIES = {
    "ttft": ("time_to_first_token", None),
    "tpot": ("time_per_output_token", None),
    "itl": ("inter_token_latency", "its gaps are between tokens, so those that came in one event are 0 apart"),
    "e2e": ("request_latency", TO_THE_END),
}
_RATES = {"output_tok_s": "output_tokens_per_sec", "total_tok_s": "total_tokens_per_sec", "req_s": "requests_per_sec"}
_OF_ADAPTER = re.compile(r"adapter_.+_lifecycle_metrics")
_OTHER_REPORT = re.compile(r"(per_request_lifecycle|(summary|stage_\d+)_prometheus)_metrics\.json(\.gz)?$")


class InferencePerfImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return _is_report(file) or _is_config(file) or bool(_OTHER_REPORT.search(file.name))

    def read(self, file: SourceFile) -> Iterator[Row]:
        if _is_report(file):
            yield from map(_row, file.entries)
        else:
            yield companion(_settings(file.entries[0]) if _is_config(file) else None)

    def combine(self, rows: list[Row]) -> list[Row]:
        """Beside the stages' reports, the summary and the adapters' reports count the same requests again."""
        rows = with_companions(rows, "stage_*_lifecycle_metrics.json")
        repeats: dict[PurePosixPath, list[str]] = {folder_of(row): [] for row in rows if _is_stage(row)}
        for row in rows:
            if not _is_stage(row) and folder_of(row) in repeats:
                repeats[folder_of(row)].append(f"{row.file} is left out: the stages' reports count its requests.")
        kept = [row for row in rows if _is_stage(row) or folder_of(row) not in repeats]
        return [replace(row, notes=row.notes + repeats.get(folder_of(row), [])) for row in kept]


def _is_report(file: SourceFile) -> bool:
    return {"load_summary", "successes", "failures"} <= file.keys


def _is_config(file: SourceFile) -> bool:
    return {"api", "data", "load", "report", "server"} <= file.keys


def _is_stage(row: Row) -> bool:
    has_load = "concurrency" in row.facts or "rate" in row.facts
    return has_load and not _OF_ADAPTER.search(PurePosixPath(row.file).name)


def _row(report: Entry) -> Row:
    load, successes = report.child("load_summary"), report.child("successes")
    if (completed := successes.whole("count")) is None:
        raise InputError(f"{report.where}: it has no `count` under `successes`.")
    rates = successes.child("throughput")
    req_s = rates.number("requests_per_sec")
    duration_s = report.number("benchmark_time_seconds") or (completed / req_s if req_s else None)
    figures = [
        *load.figure("requests", "count"),
        *successes.figure("completed", "count"),
        *report.child("failures").figure("failed", "count"),
        *([Figure(metric="duration_s", value=duration_s)] if duration_s else []),
        *total("input_tokens", rates.number("input_tokens_per_sec"), duration_s),
        *total("output_tokens", rates.number("output_tokens_per_sec"), duration_s),
        *(figure for metric, key in _RATES.items() for figure in rates.figure(metric, key)),
    ]
    for family, (key, definition) in _LATENCIES.items():
        figures += distribution(successes.child("latency", key), family, "s", definition=definition)
    # In a stage of fixed concurrency, its "requested rate" is only the number of requests.
    streams = load.get("concurrency")
    facts = {"concurrency": streams} if streams else {"rate": load.get("requested_rate")}
    return Row(facts=report.facts(facts), figures=figures)


def _settings(config: Entry) -> Facts:
    server, data = config.child("server"), config.child("data")
    return config.facts(
        {
            "model": server.get("model_name"),
            "url": server.get("base_url"),
            "ignore_eos": server.get("ignore_eos"),
            "api": config.child("api").get("type"),
            "dataset": data.get("path") or data.get("type"),
            "workload.shared_prefix": data.get("shared_prefix"),
            "workload.arrivals": kind if (kind := config.child("load").get("type")) != "concurrent" else None,
        }
    )
