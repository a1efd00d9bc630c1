"""What `trtllm-bench` prints, and its `--report_json`."""

import re
from collections import ChainMap
from collections.abc import Iterator
from typing import Any

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import Facts
from benchproof.importers.formats.summaries import distribution, measured, total
from benchproof.text.terminal import without_escapes

_OVERVIEW = re.compile(r"^[ \t]*= PERFORMANCE OVERVIEW\s*$", re.MULTILINE)
_SETUP = re.compile(r"^[ \t]*= (?:ENGINE DETAILS|\w+ BACKEND)\s*$", re.MULTILINE)
_LINE = re.compile(r"^[ \t]*([A-Z][^:\n]{2,60}|\[\w+\] \w+) *:[ \t]+(\S.*?)\s*$", re.MULTILINE)
# A printed label -> the key that the JSON has for it.
_KEYS = {
    "Model": "model",
    "TensorRT-LLM Version": "version",
    "TensorRT LLM Version": "version",
    "Dtype": "dtype",
    "KV Cache Dtype": "kv_cache_dtype",
    "Quantization": "quantization",
    "Max Sequence Length": "max_sequence_length",
    "TP Size": "tp_size",
    "PP Size": "pp_size",
    "EP Size": "ep_size",
    "Max Runtime Batch Size": "max_batch_size",
    "Max Runtime Tokens": "max_num_tokens",
    "Number of requests": "num_requests",
    "Number of concurrent requests": "avg_num_concurrent_requests",
    "Average Input Length (tokens)": "avg_input_length",
    "Average Output Length (tokens)": "avg_output_length",
    "Request Throughput (req/sec)": "request_throughput_req_s",
    "Token Throughput (tokens/sec)": "system_output_throughput_tok_s",
    "Total Output Throughput (tokens/sec)": "system_output_throughput_tok_s",
    "Total Token Throughput (tokens/sec)": "system_total_throughput_tok_s",
    "Per GPU Output Throughput (tokens/sec/gpu)": "output_throughput_per_gpu_tok_s",
    "Per GPU Output Throughput (tps/gpu)": "output_throughput_per_gpu_tok_s",
    "Total Latency (ms)": "total_latency_ms",
    "Average request latency (ms)": "avg_request_latency_ms",
    "Average time-to-first-token [TTFT] (ms)": "avg_ttft_ms",
    "Average time-per-output-token [TPOT] (ms)": "avg_tpot_ms",
    "[Latency]": "request_latency_percentiles_ms",
    "[TTFT]": "ttft_percentiles",
    "[TPOT]": "tpot_percentiles",
}
_SECTIONS = ("engine", "world_info", "request_info", "performance", "streaming_metrics")
_SETTINGS = {
    **{key: key for key in ("model", "version", "backend", "dtype", "kv_cache_dtype", "quantization")},
    **{key: key for key in ("tp_size", "pp_size", "ep_size")},
    "max_sequence_length": "max_model_len",
    "max_batch_size": "max_num_seqs",
    "max_num_tokens": "max_num_batched_tokens",
}
_RATES = {
    "req_s": "request_throughput_req_s",
    "output_tok_s": "system_output_throughput_tok_s",
    "total_tok_s": "system_total_throughput_tok_s",
    "output_tok_s_per_gpu": "output_throughput_per_gpu_tok_s",
}
_LATENCIES = {
    "ttft": ("avg_ttft_ms", "ttft_percentiles"),
    "tpot": ("avg_tpot_ms", "tpot_percentiles"),
    "e2e": ("avg_request_latency_ms", "request_latency_percentiles_ms"),
}
_NO_SERVER = "trtllm-bench calls the engine with no server, so HTTP and tokenizing cost nothing. It counts no failures."
_MEAN_LOAD = "trtllm-bench does not state its limit on concurrency. Unless you give it, the mean in flight stands in."


class TrtllmBenchImporter(Importer):
    reads_console = True

    def recognises(self, file: SourceFile) -> bool:
        if file.json:
            return {"engine", "world_info", "request_info", "performance"} <= file.keys
        return "PERFORMANCE OVERVIEW" in file.text and bool(_OVERVIEW.search(without_escapes(file.text)))

    def read(self, file: SourceFile) -> Iterator[Row]:
        return map(_row, map(_flat, file.entries) if file.json else _printed(file))


def _flat(report: Entry) -> Entry:
    sections: list[Any] = [report.child(section).data for section in reversed(_SECTIONS)]
    speculative = {"speculative": report.child("decoding_stats").get("mode")}
    return Entry(ChainMap(speculative, *sections), report.where, report.mark)


def _printed(file: SourceFile) -> Iterator[Entry]:
    """A report starts with its engine's details, or where those were not pasted, with its overview."""
    text = without_escapes(file.text)
    starts: list[int] = []
    previous = 0
    for overview in _OVERVIEW.finditer(text):
        setups = list(_SETUP.finditer(text, previous, overview.start()))
        starts.append(setups[-1].start() if setups else overview.start() if starts else 0)
        previous = overview.end()
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        yield Entry(_labelled(text[start:end], file.kept), f"{file.name}:{text.count(chr(10), 0, start) + 1}", "point")


def _labelled(report: str, kept: list[Any]) -> dict[str, Any]:
    """The lines that it reads go to `kept`."""
    backend, decoding = re.search(r"= (\w+) BACKEND", report), re.search(r"= DECODING STATISTICS \((.+)\)", report)
    fields: dict[str, Any] = {
        "backend": backend[1].capitalize() if backend else "TRT" if "= ENGINE DETAILS" in report else None,
        "speculative": decoding and decoding[1],
    }
    headings = [backend[0]] if backend else ["= ENGINE DETAILS"] if fields["backend"] else []
    kept += [*headings, "= PERFORMANCE OVERVIEW", *([decoding[0]] if decoding else [])]
    for label, value in _LINE.findall(report):
        tag, _, statistic = label.strip().partition(" ")
        if tag.startswith("[") and tag in _KEYS:
            own, key = fields.setdefault(_KEYS[tag], {}), statistic
        elif label.strip() in _KEYS and value != "None":
            own, key = fields, _KEYS[label.strip()]
        else:
            continue
        if key not in own:
            own[key] = value
            kept.append(f"{label.strip()}: {value}")
    return fields


def _row(entry: Entry) -> Row:
    if not entry.has("system_output_throughput_tok_s", "total_latency_ms"):
        raise InputError(f"{entry.where}: this report lacks its throughput or its total latency. Was it cut short?")
    requests = entry.number("num_requests")
    figures = [
        *entry.figure("completed", "num_requests"),
        *entry.figure("duration_s", "total_latency_ms", "ms"),
        *total("input_tokens", entry.number("avg_input_length"), requests),
        *total("output_tokens", entry.number("avg_output_length"), requests),
        *(figure for metric, key in _RATES.items() for figure in entry.figure(metric, key)),
    ]
    for family, (mean, percentiles) in _LATENCIES.items():
        figures += measured(entry, f"{family}_mean_ms", mean)
        figures += distribution(entry.child(percentiles), family, "ms", ranked=True)
    # The versions that print no concurrency have no limit on it, and queue all requests at once.
    in_flight = entry.number("avg_num_concurrent_requests")
    return Row(
        facts=_setup(entry),
        figures=figures,
        load_if_unstated=entry.facts({"concurrency": max(1, round(in_flight)) if in_flight else requests}),
        prompts=entry.whole("num_requests"),
        notes=[_NO_SERVER] + ([_MEAN_LOAD] if in_flight else []),
    )


def _setup(entry: Entry) -> Facts:
    split, stages = entry.whole("tp_size"), entry.whole("pp_size")
    known = {
        "driver": "trtllm",
        "gpus": split and split * (stages or 1),
        "speculative.method": entry.get("speculative"),
    }
    return entry.facts(known | {ours: entry.get(theirs) for theirs, ours in _SETTINGS.items()})
