"""Results of `vllm bench throughput`: the JSON of `--output-json`, or the line that it prints."""

import re
from collections.abc import Iterator
from dataclasses import replace

from benchproof.importers import Row, SourceFile
from benchproof.importers.facts import is_bookkeeping
from benchproof.importers.formats.labelled_text import KEPT_SECTION, in_section, sections
from benchproof.importers.maps.shipped import ShippedMap
from benchproof.importers.parsing.entry import Entry
from benchproof.importers.unknown_keys import other_keys

# Early releases print only the total, as `tokens/s`.
_LINE = re.compile(
    r"Throughput:\s+(?P<req_s>[\d.]+)\s+requests/s,\s+(?P<total_tok_s>[\d.]+)\s+(?:total\s+)?tokens/s"
    r"(?:,\s+(?P<output_tok_s>[\d.]+)\s+output\s+tokens/s)?",
    re.IGNORECASE,
)
_ARGUMENT = re.compile(r"\b(model|num_prompts|tensor_parallel_size|quantization|backend)='?([^\s',)]+)")
_OFFLINE = "`vllm bench throughput` hands all its prompts at once to an engine with no server, and times no request."


class VllmThroughputImporter(ShippedMap):
    reads_console = True
    map_name = "vllm_throughput.yml"
    marks = frozenset({"elapsed_time", "num_requests", "total_num_tokens", "requests_per_second", "tokens_per_second"})
    notes = (_OFFLINE, "Its JSON counts prompt and output tokens together.")

    def recognises(self, file: SourceFile) -> bool:
        return super().recognises(file) or (not file.json and bool(_LINE.search(file.console)))

    def read(self, file: SourceFile) -> Iterator[Row]:
        if not super().recognises(file):
            yield from _printed(file)
            return
        for row, entry in zip(super().read(file), file.entries, strict=True):
            others = other_keys(entry, lambda key: key not in self.marks and not is_bookkeeping(key))
            row = replace(row, facts=entry.facts(others.settings) | row.facts, unknown=others.unknown)
            yield _with_lengths(row)


def _printed(file: SourceFile) -> Iterator[Row]:
    text = file.console
    results = list(_LINE.finditer(text))
    lines = [text.count("\n", 0, result.start()) + 1 for result in results]
    start = 0
    for result, line, section in zip(results, lines, sections(file, lines), strict=True):
        printed = re.findall(r"Namespace\(.*\bnum_prompts=.*", text[start : result.start()])
        stated = {key: value for key, value in _ARGUMENT.findall("".join(printed[-1:])) if value != "None"}
        start = result.end()
        file.kept.extend([KEPT_SECTION + section] if section else [])
        file.kept.extend(
            [f"Namespace({', '.join(f'{key}={value}' for key, value in stated.items())})"] if stated else []
        )
        file.kept.append(result[0])
        entry = Entry(result.groupdict(), f"{file.name}:{line}")
        facts = entry.facts({"concurrency" if key == "num_prompts" else key: value for key, value in stated.items()})
        figures = [figure for metric in entry.fields for figure in entry.figure(metric, metric)]
        yield in_section(
            _with_lengths(Row(facts=facts | {"workload": "offline"}, figures=figures, notes=[_OFFLINE])), section
        )


def _with_lengths(row: Row) -> Row:
    """It states no lengths, but its rates give them, so that unlike workloads don't pass for repeats."""
    requests, total, output = map(row.value, ("req_s", "total_tok_s", "output_tok_s"))
    if not (requests and total):
        return row
    lengths = {"workload.mean_input_tokens": (total - (output or 0)) / requests}
    lengths |= {"workload.mean_output_tokens": output / requests} if output else {}
    return replace(row, facts=row.facts | lengths)
