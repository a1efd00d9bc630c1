"""Results of `vllm bench serve`: a summary, a detailed one, appended ones, or a sweep's JSON or CSV."""

from collections.abc import Iterator

from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.formats import serving
from benchproof.importers.maps.guesses import renames
from benchproof.importers.unknown_keys import is_round
from benchproof.text.column_names import names_result

_APIS = {"openai": "completions", "vllm": "completions", "openai-chat": "chat"}
_READ = ("backend", "endpoint_type", "model_id", "tokenizer_id", "request_rate", "max_concurrency", "burstiness")
# Metadata that only repeats the load.
_LOAD = ("qps", "rps", "conc")
_RAMP = ("ramp_up_start_rps", "ramp_up_end_rps")
_OF_WORKLOAD = ("best_of", "use_beam_search", "random_range_ratio", "random_prefix_len", "dataset_path", "goodput")


class VllmImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        has_marks = {"num_prompts", "completed", "request_throughput"} <= file.keys
        return has_marks and not (file.table and renames(file.keys, "max_concurrency", "concurrency"))

    def least_results(self, file: SourceFile) -> int:
        return file.count_entries()

    def read(self, file: SourceFile) -> Iterator[Row]:
        return map(_row, file.entries)


def _row(entry: Entry) -> Row:
    requests = serving.read_requests(entry)
    notes = []
    if empty := sum(request.failure == "empty" and not request.error for request in requests):
        notes.append(f"vLLM counts {empty} requests that got no token as completed. Here they are failures.")
    others = serving.other_fields(
        entry, *_READ, *_LOAD, is_setting={*_OF_WORKLOAD, *_RAMP, *_swept(entry)}.__contains__
    )
    return Row(
        unknown=others.unknown,
        facts=entry.facts(_metadata(others.settings)) | entry.facts(_stated(entry)),
        figures=serving.total_figures(entry) + serving.latency_figures(entry),
        requests=requests,
        # With no limit on rate or concurrency, every prompt is sent at once.
        load_if_unstated=entry.facts({"concurrency": entry.number("num_prompts") or None}),
        prompts=entry.whole("num_prompts"),
        tag_key="label",
        notes=notes,
    )


def _stated(entry: Entry) -> dict[str, object]:
    backend = entry.get("backend") or entry.get("endpoint_type")
    rate = entry.number("request_rate")
    return {
        "model": entry.get("model_id"),
        "tokenizer": entry.get("tokenizer_id"),
        "concurrency": entry.number("max_concurrency") or None,
        "rate": rate,
        "started": entry.get("benchmark_start_time_unix") or entry.get("date"),
        "workload.api": _APIS.get(str(backend)),
        "client_backend": None if str(backend) in _APIS else backend,
        "workload.burstiness": entry.get("burstiness") if rate else None,
    }


def _swept(entry: Entry) -> list[str]:
    """`vllm bench sweep` puts its parameters after the number of the run."""
    keys = list(entry.fields)
    later = keys[keys.index("run_number") + 1 :] if entry.has("run_number") else []
    return (
        [key for key in later if not names_result(key) and is_round(entry.get(key))] if "completed" not in later else []
    )


def _metadata(fields: dict[str, object]) -> dict[str, object]:
    """`--metadata` and a sweep's parameters add keys beside the results."""
    fields = {
        key: value for key, value in fields.items() if (key, value) not in (("best_of", 1), ("use_beam_search", False))
    }
    return {f"workload.{key}" if key in _OF_WORKLOAD else key: value for key, value in fields.items()}
