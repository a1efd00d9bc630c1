"""Results of SGLang's `bench_serving`, with or without `--output-details`."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.dating import date_among
from benchproof.importers.facts import REPORTED, plain_key
from benchproof.importers.formats import serving
from benchproof.importers.parsing.noted import unnoted
from benchproof.importers.unknown_keys import OtherKeys, is_round
from benchproof.text.column_names import names_setting

# A key of `server_info` -> the spec's.
_SERVER_KEYS = {
    "model_path": "model",
    "version": "version",
    "revision": "revision",
    "dtype": "dtype",
    "tp_size": "tensor_parallel",
    "context_length": "max_model_len",
    "max_running_requests": "max_num_seqs",
    "chunked_prefill_size": "max_num_batched_tokens",
    "speculative_algorithm": "speculative.method",
    "speculative_draft_model_path": "speculative.model",
}
# These change from one start of the same server to the next, or are no settings.
_PASSING = re.compile(
    r"random_seed|host|(.*_)?(ports?|pids?|addr|time|uptime)|status|internal_states|last_gen_throughput"
    r"|max_total_num_tokens|max_req_input_len|avg_spec_accept_length|memory_usage|disable_radix_cache"
)
_READ = ("backend", "dataset_name", "request_rate", "max_concurrency", "concurrency", "server_info")
_LENGTHS = ("random_input_len", "random_output_len", "random_range_ratio", "sharegpt_output_len")
_NO_FAILURES = "SGLang's summary counts only the requests that succeeded, so failures can't be seen."


class SglangImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return {"completed", "total_output_tokens_retokenized"} <= file.keys

    def least_results(self, file: SourceFile) -> int:
        return file.count_entries()

    def read(self, file: SourceFile) -> Iterator[Row]:
        return map(_row, file.entries)


def _row(entry: Entry) -> Row:
    requests = serving.read_requests(entry)
    notes = [] if requests else [_NO_FAILURES]
    listed = sum(request.prompt_tokens or 0 for request in requests if request.failure is None)
    if requests and (total := entry.number("total_input_tokens")) not in (None, listed):
        notes.append(f"SGLang gives {total:,.0f} input tokens in all, and {listed:,} by request. Its total is shown.")
        requests = [structs.replace(request, prompt_tokens=None) for request in requests]
    load = {"concurrency": entry.number("max_concurrency") or None, "rate": entry.number("request_rate")}
    others = serving.other_fields(entry, *_READ, *_LENGTHS)
    stated = others.settings | {"client_backend": entry.get("backend")}
    server = _server(entry.child("server_info"))
    return Row(
        unknown=others.unknown | server.unknown,
        facts=entry.facts(stated | server.settings | _workload(entry) | load),
        figures=serving.total_figures(entry) + serving.latency_figures(entry, serving.SGLANG_ENDS),
        requests=requests,
        load_if_unstated=entry.facts({"workload.requests": len(requests) or entry.get("completed")}),
        prompts=len(requests) or None,
        least_prompts=entry.whole("completed"),
        tag_key="tag",
        started=date_among(entry.data),
        notes=notes + serving.recount_notes(entry),
    )


def _workload(entry: Entry) -> dict[str, Any]:
    """The file has the random lengths whatever the dataset. They are exact only at a range ratio of 1."""
    dataset = entry.get("dataset_name")
    if not str(dataset).startswith("random"):
        return {"dataset": dataset, "output_tokens": entry.get("sharegpt_output_len")}
    ratio = entry.number("random_range_ratio")
    prefix = "" if ratio == 1 else "workload.most_"
    return {
        "dataset": dataset,
        f"{prefix}input_tokens": entry.get("random_input_len"),
        f"{prefix}output_tokens": entry.get("random_output_len"),
        "workload.range_ratio": None if ratio == 1 else ratio,
    }


def _server(info: Entry) -> OtherKeys:
    if not info.data:
        return OtherKeys()
    facts = {"driver": "sglang"} | {ours: info.get(theirs) for theirs, ours in _SERVER_KEYS.items()}
    if isinstance(disabled := info.get("disable_radix_cache"), bool):
        facts["prefix_caching"] = str(not disabled)
    # SGLang counts the token that the draft follows, and the spec doesn't.
    if info.get("speculative_algorithm") and (verified := info.whole("speculative_num_draft_tokens")):
        facts["speculative.tokens"] = verified - 1
    # With DP attention, `dp_size` splits one server's attention over the GPUs that `tp_size` has counted already.
    shares_gpus = bool(info.get("enable_dp_attention"))
    facts["replicas"] = 1 if shares_gpus else info.get("dp_size")
    read = {*_SERVER_KEYS, "speculative_num_draft_tokens", *(() if shares_gpus else ("dp_size",))}
    # What is nested, or is no round number, tells of the server's state and was not set.
    values = unnoted(info.data).items()
    read |= {plain_key(key) for key, value in values if isinstance(value, dict | list) or not is_round(value)}
    rest = info.select(lambda key: key not in read and not _PASSING.fullmatch(key))
    numbers = {key: value for key, value in rest.items() if type(value) in (int, float)}
    unknown = {key: value for key, value in numbers.items() if not _is_argument(info, key)}
    return OtherKeys(facts | {REPORTED + key: value for key, value in rest.items() if key not in unknown}, unknown)


def _is_argument(info: Entry, key: str) -> bool:
    """The server lists its arguments, and then its `status` and what it found out for itself."""
    if names_setting(key) or key.startswith("speculative_"):
        return True
    keys = list(info.fields)
    return info.get("status") is not None and keys.index(key) < keys.index("status")
