"""genai-bench's file for each run, and the `experiment_metadata.json` beside them."""

import re
from collections.abc import Iterator

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts
from benchproof.importers.formats.companions import companion, with_companions
from benchproof.importers.formats.failures import failed_request, failures_by_status
from benchproof.importers.formats.summaries import TO_THE_END, distribution, measured
from benchproof.importers.parsing.entry import microseconds
from benchproof.importers.parsing.units import factor
from benchproof.record.types import Figure, Request

_THROUGHPUT = "mean_output_throughput_tokens_per_s"
_FIXED_LENGTHS = re.compile(r"D\((\d+), *(\d+)\)")
_SETTINGS = {
    "model": "model",
    "server_engine": "driver",
    "server_version": "version",
    "server_gpu_type": "hardware",
    "server_gpu_count": "gpus",
    "dataset_path": "dataset",
    "task": "workload.task",
}
_TRIMMED = "it leaves out the tokens of warm-up and cool-down requests, but not their time"
_OF_REQUESTS = "genai-bench times a request to the end of its stream, so TPOT and E2E run a little past the last text."
_OTHER_FORMULA = "genai-bench's own throughput is not its tokens over its duration here, so it is listed apart."


class GenaiBenchImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return "aggregated_metrics" in file.keys or {"traffic_scenario", "api_backend", "cmd"} <= file.keys

    def read(self, file: SourceFile) -> Iterator[Row]:
        for entry in file.entries:
            yield _row(entry) if entry.has("aggregated_metrics") else companion(_settings(entry))

    def combine(self, rows: list[Row]) -> list[Row]:
        return with_companions(rows, "runs' files")


def _row(run: Entry) -> Row:
    summary, unit = run.child("aggregated_metrics"), str(run.get("time_unit") or "s")
    if (completed := summary.whole("num_completed_requests")) is None:
        raise InputError(f"{summary.where}: it has no `num_completed_requests`.")
    codes, outputs = summary.child("error_codes_frequency"), summary.child("stats", "num_output_tokens")
    mean, tokens = outputs.number("mean"), outputs.number("sum")
    trimmed = bool(mean and tokens and round(tokens / mean) < completed)
    speeds = _speeds(summary, completed, trimmed)
    figures = [
        *summary.figure("requests", "num_requests"),
        *summary.figure("completed", "num_completed_requests"),
        *summary.figure("failed", "num_error_requests"),
        *failures_by_status((int(code), codes.whole(code) or 0) for code in codes.data if code.isdecimal()),
        *speeds,
        *distribution(summary.child("stats", "e2e_latency"), "e2e", unit, definition=TO_THE_END),
    ]
    if tokens:  # for embeddings and the like, its TTFT is the whole latency
        figures += distribution(summary.child("stats", "ttft"), "ttft", unit)
        figures += distribution(summary.child("stats", "tpot"), "tpot", unit, definition=TO_THE_END)
    listed = run.children("individual_request_metrics")
    whole = bool(tokens) and not trimmed and len(listed) == summary.whole("num_requests")
    return Row(
        facts=_workload(summary),
        figures=figures,
        requests=[_request(one, unit) for one in listed] if whole else [],
        notes=([_OF_REQUESTS] if whole else []) + ([_OTHER_FORMULA] if any(figure.label for figure in speeds) else []),
    )


def _speeds(summary: Entry, completed: int, trimmed: bool) -> list[Figure]:
    """Early versions give no duration, and their output throughput has another formula."""
    per_minute = summary.number("requests_per_minute")
    duration_s = summary.number("run_duration") or (completed / per_minute * 60 if per_minute else None)
    if not duration_s:
        return measured(summary, "output_tok_s", _THROUGHPUT)
    figures = [Figure(metric="duration_s", value=duration_s), Figure(metric="req_s", value=completed / duration_s)]
    if trimmed:
        return figures + measured(summary, "output_tok_s", _THROUGHPUT, definition=_TRIMMED)
    for side in ("input", "output"):
        figures += measured(summary.child("stats", f"num_{side}_tokens"), f"{side}_tokens", "sum")
    figures += measured(summary, "total_tok_s", "mean_total_tokens_throughput_tokens_per_s")
    tokens, printed = summary.child("stats", "num_output_tokens").number("sum"), summary.number(_THROUGHPUT)
    if summary.has("run_duration") or not (tokens and printed) or abs(printed * duration_s / tokens - 1) < 1e-3:
        return figures + measured(summary, "output_tok_s", _THROUGHPUT)
    return figures + summary.figure("output_tok_s", _THROUGHPUT, label="genai-bench's own")


def _workload(summary: Entry) -> Facts:
    scenario = summary.get("scenario")
    fixed = _FIXED_LENGTHS.fullmatch(str(scenario))
    lengths = {"input_tokens": fixed[1], "output_tokens": fixed[2]} if fixed else {"workload.scenario": scenario}
    batch = summary.get("batch_size") if summary.get("iteration_type") == "batch_size" else None
    return summary.facts(lengths | {"concurrency": summary.get("num_concurrency"), "batch_size": batch})


def _settings(metadata: Entry) -> Facts:
    sampling = {f"workload.{key}": value for key, value in metadata.child("additional_request_params").data.items()}
    return metadata.facts({ours: metadata.get(theirs) for theirs, ours in _SETTINGS.items()} | sampling)


def _request(entry: Entry, unit: str) -> Request:
    prompt_tokens, output_tokens = entry.whole("num_input_tokens"), entry.whole("num_output_tokens")
    if code := entry.number("error_code"):
        return failed_request(code, entry.get("error_message"), prompt_tokens)
    if output_tokens == 0:
        return Request(failure="empty", prompt_tokens=prompt_tokens)
    with entry.reading("its times"):
        ttft_us, e2e_us = (
            microseconds(entry.number(key), float(factor(unit, "us"))) for key in ("ttft", "e2e_latency")
        )
    return Request(ttft_us=ttft_us, e2e_us=e2e_us, prompt_tokens=prompt_tokens, output_tokens=output_tokens)
