"""The "Serving Benchmark Result" blocks that vLLM and SGLang print, and tables headed by their labels."""

import re
from collections.abc import Iterator
from dataclasses import replace

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import plain_key
from benchproof.importers.formats import serving
from benchproof.importers.formats.labelled_text import KEPT_SECTION, in_section, sections

_HEADING = re.compile(r"=+\s*Serving Benchmark Result\s*=+", re.IGNORECASE)
_END = re.compile(r"={20,}\s*$", re.MULTILINE)
# One with a time of day in it is new each time, and names no set-up.
_TITLE = re.compile(
    r"^(?:={3,}|#{2,}) *(?!.*\d:\d\d)(\w[^=#\n]{0,60}(?:=[^=#\s][^=#\n]{0,30}){0,4}?)(?<! )[ =#]*$", re.MULTILINE
)
# A label and its value end the line. A logger or a comment sign may stand before them.
_LINE = re.compile(r"([A-Z][\w .()/%-]{2,60}):[ \t]+(\S+|not set)[ \t]*$", re.MULTILINE)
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
        "Total generated tokens (retokenized)": serving.RETOKENIZED,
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
_SENT = "workload.requests"
_LEAST_SHARE_RUNNING = 0.25
_AT_ONCE = (
    "Results that print no load are read as batches sent at once, so their concurrency is the number of prompts, "
    "unless the author gave one."
)
_OTHER_LABEL = re.compile(r"(peak|total|input_token|draft|accepted)_.*|drafts|.*_\(ms\)")


class VllmConsoleImporter(Importer):
    reads_console = True

    def recognises(self, file: SourceFile) -> bool:
        return _is_table(file) or (not file.json and bool(_HEADING.search(file.console)))

    def read(self, file: SourceFile) -> Iterator[Row]:
        return map(_table_row, file.entries) if _is_table(file) else _blocks(file)

    def combine(self, rows: list[Row]) -> list[Row]:
        """With no limit on rate or concurrency, the tool sends every prompt at once, and prints no load.

        Old releases print none under a limit either. So the number of prompts is taken for the load only where a file,
        or a series of files named for it, sweeps it, and the latencies don't show that few ran at a time.
        """
        series: dict[str, list[Row]] = {}
        for row in (row for row in rows if not {"concurrency", "rate"} & row.facts.keys()):
            series.setdefault(row.file, []).append(row)
            series.setdefault(_name_less_count(row), []).append(row)
        batches = {id(row) for own in series.values() if _is_sweep(own) for row in own}
        return [_as_batch(row) if id(row) in batches else row for row in rows]


def _table_row(entry: Entry) -> Row:
    results = entry.select(_key)
    others = serving.other_fields(entry, *results, *filter(_OTHER_LABEL.fullmatch, entry.fields))
    named = entry.select(lambda key: serving.is_result(key) or key in _ASKED)
    row = _row(Entry(_by_key(named | results), entry.where, entry.mark), others.settings)
    return replace(row, unknown=others.unknown)


def _name_less_count(row: Row) -> str:
    """Without its number of prompts, and without a date."""
    return re.sub(rf"(?<!\d)(0*{row.load_if_unstated[_SENT]}|\d{{6,}})(?!\d)", "*", row.file)


def _is_sweep(rows: list[Row]) -> bool:
    counts = {row.load_if_unstated[_SENT] for row in rows}
    return len(counts) > 1 and 0 not in counts and all(map(_may_be_one_batch, rows))


def _as_batch(row: Row) -> Row:
    return replace(row, load_if_unstated={"concurrency": row.load_if_unstated[_SENT]}, notes=[*row.notes, _AT_ONCE])


def _may_be_one_batch(row: Row) -> bool:
    """A request's mean time, as a share of the duration, is the share of the requests that ran at a time."""
    ttft, tpot, tokens, count, duration = map(
        row.value, ("ttft_mean_ms", "tpot_mean_ms", "output_tokens", "completed", "duration_s")
    )
    if not (ttft and tpot and tokens and count and duration):
        return True
    return (ttft + tpot * (tokens / count - 1)) / 1000 >= _LEAST_SHARE_RUNNING * duration


def _is_table(file: SourceFile) -> bool:
    return {"successful_requests", "benchmark_duration_(s)"} <= file.keys


def _blocks(file: SourceFile) -> Iterator[Row]:
    text = file.console
    headings = list(_HEADING.finditer(text))
    previous_end = 0
    starts = [text.count("\n", 0, heading.start()) + 1 for heading in headings]
    limits = [*(later.start() for later in headings[1:]), len(text)]
    titles = sections(file, starts)
    titles = titles if any(titles) else _echoed_titles(text, headings)
    for heading, start, limit, section in zip(headings, starts, limits, titles, strict=True):
        where = f"{file.name}:{start}"
        if section:
            file.kept.append(KEPT_SECTION + section)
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
        yield in_section(_row(Entry(asked | stated, where, file.decimal or "point"), _settings(arguments)), section)
        previous_end = end


def _echoed_titles(text: str, headings: list[re.Match[str]]) -> list[str | None]:
    """What a script printed last before each result, as in `=== fp8 ===`, if all have that and it tells some apart."""
    starts = [0, *(heading.end() for heading in headings)]
    found = [_TITLE.findall(text, start, heading.start()) for start, heading in zip(starts, headings, strict=False)]
    titles: list[str | None] = [own[-1] for own in found if own]
    return titles if len(titles) == len(headings) and len(set(titles)) > 1 else [None] * len(headings)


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
        load_if_unstated=entry.facts({_SENT: sent}),
        prompts=entry.whole("num_prompts"),
        notes=serving.recount_notes(entry),
    )
