"""GenAI-Perf's `*_genai_perf.json` and `.csv`, from before and after its options became a nested configuration."""

import re
from collections.abc import Iterator
from typing import Any

from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.files import suffix_of
from benchproof.importers.formats.aiperf_layout import from_table, is_genai_perf
from benchproof.importers.formats.companions import companion, with_companions
from benchproof.importers.formats.summaries import asked_length, distribution, total
from benchproof.record.types import Figure

# Its "inter token latency" is a mean for each request, which is TPOT.
_STREAMED = {"ttft": "time_to_first_token", "tpot": "inter_token_latency"}
_BY_CLIENT = "GenAI-Perf counted tokens with its own tokenizer, so the server's counts may differ."
_ALL_SENT = "it counts the requests that got no reply too"
_NO_FAILURES = "This export of GenAI-Perf does not say how many requests were sent, so failures can't be seen."


class GenaiPerfImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return is_genai_perf(file) or _is_working_file(file)

    def read(self, file: SourceFile) -> Iterator[Row]:
        if _is_working_file(file):
            yield companion()
        else:
            yield from map(_row, [from_table(file)] if file.table else file.entries)

    def combine(self, rows: list[Row]) -> list[Row]:
        """A CSV beside its JSON only repeats it."""
        names = {row.file.removesuffix(".gz") for row in rows}
        kept = [row for row in rows if suffix_of(row.file) != ".csv" or _as_json(row.file) not in names]
        return with_companions(kept, "*_genai_perf.json")


def _as_json(name: str) -> str:
    return re.sub(r"\.csv(\.gz)?$", ".json", name)


def _is_working_file(file: SourceFile) -> bool:
    """The prompts that it hands to Perf Analyzer, and the raw replies, whose tokens nobody has counted."""
    is_prompts = len(file.keys) == 1 and "data" in file.keys and file.name.rpartition("/")[2] == "inputs.json"
    return is_prompts or {"experiments", "service_kind"} <= file.keys


def _row(export: Entry) -> Row:
    config = _flat(export.child("input_config"))
    families = {"e2e": "request_latency"} | ({} if config.get("streaming") is False else _STREAMED)
    figures, notes = _totals(export, config)
    for family, name in families.items():
        statistics = export.child(name)
        figures += distribution(statistics, family, str(statistics.get("unit") or "ms"), "avg")
    means = {f"workload.mean_{side}_tokens": _mean(export, f"{side}_sequence_length") for side in ("input", "output")}
    facts = _facts(config) | ({} if export.has("request_count") else means)
    prompts = config.whole("request_count") or None
    return Row(facts=export.facts(facts), figures=figures, prompts=prompts, notes=[_BY_CLIENT, *notes])


def _mean(export: Entry, name: str) -> float | None:
    return export.child(name).number("avg")


def _totals(export: Entry, config: Entry) -> tuple[list[Figure], list[str]]:
    """Its request throughput is over all requests sent, and its other figures are over those that got a reply."""
    completed, rate = _mean(export, "request_count"), _mean(export, "output_token_throughput")
    tokens = total("output_tokens", _mean(export, "output_sequence_length"), completed)
    figures = [
        *export.child("request_count").figure("completed", "avg"),
        *total("input_tokens", _mean(export, "input_sequence_length"), completed),
        *tokens,
        *export.child("output_token_throughput").figure("output_tok_s", "avg"),
        *export.child("request_goodput").figure("goodput_req_s", "avg"),
    ]
    sending = export.child("request_throughput").figure("req_s", "avg", definition=_ALL_SENT)
    sent = config.whole("request_count") or 0
    if completed and rate and tokens and tokens[0].value:
        duration_s = tokens[0].value / rate
        figures += [Figure(metric="duration_s", value=duration_s), Figure(metric="req_s", value=completed / duration_s)]
        if sending and sending[0].value and not sending[0].resolution:
            sent = max(sent, round(sending[0].value * duration_s))
    else:
        figures += sending
    if completed is None or sent < completed:
        return figures, [_NO_FAILURES]
    lost = f"{sent - completed:.0f} of GenAI-Perf's {sent} requests are unaccounted for, and count as failed."
    return [Figure(metric="requests", value=sent), *figures], ([lost] if sent > completed else [])


def _flat(config: Entry) -> Entry:
    """The nested configuration, under the names that earlier versions gave their options."""
    if not config.has("perf_analyzer"):
        return config
    endpoint, given = config.child("endpoint"), config.child("input")
    measurement = config.child("perf_analyzer", "measurement")
    options = {
        **config.child("perf_analyzer", "stimulus").data,
        "model": config.get("model_names"),
        "u": endpoint.get("url"),
        "endpoint_type": endpoint.get("type"),
        "streaming": endpoint.get("streaming"),
        "request_count": measurement.get("num") if measurement.get("mode") == "request_count" else None,
        "extra_inputs": given.get("extra"),
        "input_file": given.get("file"),
        "num_prefix_prompts": given.child("prefix_prompt").get("num"),
        "prefix_prompt_length": given.child("prefix_prompt").get("length"),
    }
    for name, section in (("synthetic_input_tokens", "synthetic_tokens"), ("output_tokens", "output_tokens")):
        options |= {f"{name}_{key}": given.child(section).get(key) for key in ("mean", "stddev")}
    return Entry(options, config.where, config.mark)


def _facts(config: Entry) -> dict[str, Any]:
    dataset = config.get("input_file") or config.get("input_dataset")
    facts = {
        "model": ", ".join(map(str, config.items("model"))) or config.get("model"),
        "url": config.get("u"),
        "api": config.get("endpoint_type"),
        "concurrency": config.get("concurrency"),
        "rate": config.get("request_rate"),
        "dataset": dataset,
        "workload.streaming": False if config.get("streaming") is False else None,
        "workload.prefixes": config.get("num_prefix_prompts") or None,
        "workload.prefix_tokens": config.get("prefix_prompt_length") if config.get("num_prefix_prompts") else None,
    }
    for side, name in (("output", "output_tokens"), *([("input", "synthetic_input_tokens")] if not dataset else [])):
        facts |= asked_length(side, config.number(f"{name}_mean"), config.number(f"{name}_stddev"))
    return facts | {f"workload.{key}": value for key, value in config.child("extra_inputs").data.items()}
