"""The "Serving Benchmark Result" blocks that vLLM and SGLang print, and tables headed by their labels."""

import re
from collections.abc import Iterator

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import plain_key
from benchproof.importers.formats import serving
from benchproof.text.terminal import without_escapes

_HEADING = re.compile(r"=+\s*Serving Benchmark Result\s*=+", re.IGNORECASE)
_END = re.compile(r"={20,}\s*$", re.MULTILINE)
# A label and its value end the line. A logger or a comment sign may stand before them.
_LINE = re.compile(r"([A-Z][\w .()/%-]{2,60}):[ \t\u00a0]+(\S+|not set)[ \t\u00a0]*$", re.MULTILINE)
_LATENCY = re.compile(r"(mean|median|p[\d.]+)_(ttft|tpot|itl|e2el|e2e_latency)_\(ms\)")
# A label -> the key that the JSON result has for it.
_KEYS = {
    plain_key(label): key
    for label, key in {
        "Successful requests": "completed",
        "Failed requests": "failed",
        "Maximum request concurrency": "max_concurrency",
        "Max request concurrency": "max_concurrency",
        "Max reqeuest concurrency": "max_concurrency",  # as some releases of SGLang spell it
        "Request rate configured (RPS)": "request_rate",
        "Traffic request rate": "request_rate",
        "Benchmark duration (s)": "duration",
        "Total input tokens": "total_input_tokens",
        "Total generated tokens": "total_output_tokens",
        "Request throughput (req/s)": "request_throughput",
        "Request goodput (req/s)": "request_goodput",
        "Output token throughput (tok/s)": "output_throughput",
        "Total token throughput (tok/s)": "total_token_throughput",
        "Acceptance rate (%)": "spec_decode_acceptance_rate",
        "Acceptance length": "accept_length",
        "Accept length": "accept_length",
        "Backend": "backend",
    }.items()
}
_ASKED = ("num_prompts", "max_concurrency", "request_rate")
_SETTINGS = ("model", "dataset_name", "ignore_eos", "temperature", "dataset_path")
_OTHER_LABEL = re.compile(r"(peak|total|input_token|draft|accepted)_.*|drafts|.*_\(ms\)")


class VllmConsoleImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return _is_table(file) or (not file.json and bool(_HEADING.search(file.text)))

    def read(self, file: SourceFile) -> Iterator[Row]:
        if not _is_table(file):
            yield from _blocks(file)
            return
        for entry in file.entries:
            results = entry.select(_key)
            settings = serving.other_fields(entry, *results, *filter(_OTHER_LABEL.fullmatch, entry.fields))
            named = entry.select(lambda key: serving.is_result(key) or key in _ASKED)
            yield _row(Entry(_by_key(named | results), entry.where, entry.mark), settings)


def _is_table(file: SourceFile) -> bool:
    return {"successful_requests", "benchmark_duration_(s)"} <= file.keys


def _blocks(file: SourceFile) -> Iterator[Row]:
    text = without_escapes(file.text)
    headings = list(_HEADING.finditer(text))
    previous_end = 0
    for heading, limit in zip(headings, [*(later.start() for later in headings[1:]), len(text)], strict=True):
        where = f"{file.name}:{text.count(chr(10), 0, heading.start()) + 1}"
        closing = _END.search(text, heading.end(), limit)
        end = closing.end() if closing else limit
        before, printed = text[previous_end : heading.start()], _labelled(text[heading.end() : end])
        if not {"completed", "duration"} <= printed.keys():
            raise InputError(f"{where}: this block lacks its count of requests or its duration. Was it cut short?")
        arguments = _arguments(before)
        offered = {key: line for key, line in _labelled(before).items() if key in ("max_concurrency", "request_rate")}
        if arguments:
            listed = (f"{key}='{value}'" for key, value in ({"num_prompts": ""} | arguments).items())
            file.kept.append(f"Namespace({', '.join(listed)})")
        lines = [[f"{label}: {value}" for label, value in part.values()] for part in (offered, printed)]
        file.kept.extend([*lines[0], heading[0], *lines[1], "=" * 50])
        asked = {key: arguments[key] for key in _ASKED if arguments.get(key)}
        stated = {key: value for key, (_, value) in (offered | printed).items()}
        yield _row(Entry(asked | stated, where, file.decimal or "point"), _settings(arguments))
        previous_end = end


def _labelled(text: str) -> dict[str, tuple[str, str]]:
    """Each known label and its value, under the key that the JSON has for it."""
    found = {}
    for printed, value in _LINE.findall(text):
        words = printed.split()
        endings = (" ".join(words[start:]) for start in range(len(words)))
        # "Peak output token throughput" ends in another figure's label.
        for label in endings if "Peak" not in words else ():
            if key := _key(plain_key(label)):
                found[key] = label[0].upper() + label[1:], value
                break
    return found


def _by_key(fields: dict[str, str]) -> dict[str, str]:
    return {_key(label) or label: value for label, value in fields.items()}


def _key(label: str) -> str | None:
    match = _LATENCY.fullmatch(label)
    return f"{match[1]}_{match[2]}_ms" if match else _KEYS.get(label)


def _arguments(text: str) -> dict[str, str]:
    """The tools print their parsed arguments before they start."""
    lines = re.findall(r"Namespace\(.*\bnum_prompts=.*", text)
    pairs = re.findall(r"(\w+)=(?:'([^']*)'|([\w.]+))", lines[-1]) if lines else []
    return {key: quoted or bare for key, quoted, bare in pairs if bare != "None" and key in (*_ASKED, *_SETTINGS)}


def _settings(arguments: dict[str, str]) -> dict[str, str]:
    renamed = {"dataset_path": "workload.dataset_path"}
    return {renamed.get(key, key): arguments[key] for key in _SETTINGS if key in arguments}


def _row(entry: Entry, settings: dict[str, str]) -> Row:
    load = {"concurrency": entry.number("max_concurrency") or None, "rate": entry.number("request_rate")}
    sent = entry.number("num_prompts") or (entry.number("completed") or 0) + (entry.number("failed") or 0)
    definitions = serving.SGLANG_ENDS if entry.has("mean_e2e_latency_ms") else None
    return Row(
        facts=entry.facts(settings) | entry.facts(load),
        figures=serving.total_figures(entry) + serving.latency_figures(entry, definitions),
        load_if_unstated=entry.facts({"workload.requests": sent}),
        prompts=entry.whole("num_prompts"),
    )
