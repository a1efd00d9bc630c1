"""LLMPerf's `*_summary.json` and `*_individual_responses.json`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts, is_bookkeeping
from benchproof.importers.formats.failures import failed_request, failures_by_status
from benchproof.importers.formats.summaries import TO_THE_END, asked_length, distribution, total
from benchproof.importers.parsing.entry import microseconds
from benchproof.importers.unknown_keys import other_keys
from benchproof.record.types import Figure, Request

_LATENCIES = (("ttft", "results_ttft_s", None), ("e2e", "results_end_to_end_latency_s", TO_THE_END))
_SAMPLING = "additional_sampling_params_"
_READ = re.compile(r"results_.*|(mean|stddev)_(in|out)put_tokens|num_concurrent_requests|version|name")
# The text of a Python dictionary, such as `{429.0: 3}` or `{429.0: np.int64(3)}`.
_ERROR_COUNT = re.compile(r"(-?\d+)(?:\.0)?\)?: (?:np\.int64\()?(\d+)")
_NOTES = [
    "LLMPerf counts tokens with Llama 2's tokenizer, so the server's counts may differ.",
    "LLMPerf's inter-token latency includes the wait for the first token, and is left out.",
]
_OF_REQUESTS = "LLMPerf times a request to the end of its stream, so TPOT and E2E run a little past the last text."


class LlmperfImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return _is_summary(file) or {"error_code", "ttft_s", "end_to_end_latency_s"} <= file.keys

    def read(self, file: SourceFile) -> Iterator[Row]:
        if _is_summary(file):
            yield from map(_summary, file.entries)
        else:
            yield Row(requests=[_request(entry) for entry in file.entries], notes=[*_NOTES, _OF_REQUESTS])

    def combine(self, rows: list[Row]) -> list[Row]:
        """Gives each summary the responses that were saved under its name."""
        summarised = {_run(row) for row in rows if not row.requests}
        responses = {_run(row): row for row in rows if row.requests and _run(row) in summarised}
        kept = [row for row in rows if responses.get(_run(row)) is not row]
        return [row if row.requests else _joined(row, responses.get(_run(row))) for row in kept]


def _joined(summary: Row, responses: Row | None) -> Row:
    if responses is None:
        return summary
    if len(responses.requests) != summary.value("requests"):
        raise InputError(f"{responses.file}: its number of requests is not the one that {summary.file} gives.")
    return replace(summary, requests=responses.requests, notes=responses.notes)


def _is_summary(file: SourceFile) -> bool:
    return {"num_concurrent_requests", "results_num_requests_started"} <= file.keys


def _run(row: Row) -> str:
    """The two files differ in a word of their name, or of their folder's."""
    return re.sub(r"summary|individual(_responses)?", "", row.file)


def _summary(entry: Entry) -> Row:
    completed, per_minute = (entry.number(f"results_num_completed_requests{end}") for end in ("", "_per_min"))
    codes = _ERROR_COUNT.findall(str(entry.get("results_error_code_frequency")))
    figures = [
        *entry.figure("requests", "results_num_requests_started"),
        *entry.figure("completed", "results_num_completed_requests"),
        *entry.figure("failed", "results_number_errors"),
        *failures_by_status((int(code), int(count)) for code, count in codes),
        *total("input_tokens", entry.number("results_number_input_tokens_mean"), completed),
        *total("output_tokens", entry.number("results_number_output_tokens_mean"), completed),
        *entry.figure("output_tok_s", "results_mean_output_throughput_token_per_s"),
        *entry.figure("req_s", "results_num_completed_requests_per_min", "req/min"),
        *_mean_tpot(entry),
    ]
    if completed and per_minute:
        figures.append(Figure(metric="duration_s", value=completed / per_minute * 60))
    for family, key, definition in _LATENCIES:
        figures += distribution(entry, family, "s", f"{key}_mean", key + "_quantiles_p{}", definition)
    others = other_keys(
        entry, lambda key: not (_READ.fullmatch(key) or is_bookkeeping(key)), lambda key: key.startswith(_SAMPLING)
    )
    return Row(facts=_facts(entry, others.settings), figures=figures, notes=_NOTES, unknown=others.unknown)


def _mean_tpot(entry: Entry) -> list[Figure]:
    """It follows from the mean latencies only if all replies were equally long."""
    fewest, most = (entry.number(f"results_number_output_tokens_{end}") for end in ("min", "max"))
    ttft_s, e2e_s = (entry.number(f"{key}_mean") for _, key, _ in _LATENCIES)
    if not (ttft_s and e2e_s and most and fewest == most > 1 and e2e_s > ttft_s):
        return []
    return [Figure(metric="tpot_mean_ms", value=(e2e_s - ttft_s) / (most - 1) * 1e3, definition=TO_THE_END)]


def _facts(entry: Entry, others: dict[str, object]) -> Facts:
    """`--metadata` adds keys beside the tool's own."""
    facts = {key.replace(_SAMPLING, "workload."): value for key, value in others.items()}
    for side in ("input", "output"):
        facts |= asked_length(side, entry.number(f"mean_{side}_tokens"), entry.number(f"stddev_{side}_tokens"))
    return entry.facts(facts | {"concurrency": entry.get("num_concurrent_requests"), "started": entry.get("timestamp")})


def _request(entry: Entry) -> Request:
    prompt_tokens, output_tokens = entry.whole("number_input_tokens"), entry.whole("number_output_tokens")
    if (code := entry.number("error_code")) is not None:
        return failed_request(code, entry.get("error_msg"), prompt_tokens)
    if output_tokens == 0:
        return Request(failure="empty", prompt_tokens=prompt_tokens)
    with entry.reading("its times"):
        return Request(
            ttft_us=microseconds(entry.number("ttft_s") or None, 1e6),
            e2e_us=microseconds(entry.number("end_to_end_latency_s") or None, 1e6),
            prompt_tokens=prompt_tokens,
            output_tokens=output_tokens,
            tokens_from="tokenizer",
        )
