"""`mlperf_log_summary.txt`, which MLPerf Inference's LoadGen writes."""

import re
from collections.abc import Iterator
from dataclasses import replace

from benchproof.errors import InputError
from benchproof.importers import Row, SourceFile
from benchproof.importers.formats.labelled_text import Block, LabelledText, labelled

_LABELS = re.compile(
    r"SUT name|Scenario|Result is|target_qps|samples_per_query|(?:ttft|tpot)_latency \(ns\)"
    r"|(?:Completed |Scheduled )?(?:samples|tokens) per second|[QT]PS w/ loadgen overhead"
    r"|(?:Mean|[\d.]+ percentile) (?:latency|first token latency|time (?:to|per) output token) \(ns\)"
)
# One name for what the scenarios and the releases print under several.
_SAME = {
    "samples per second": "completed samples per second",
    "qps w/ loadgen overhead": "completed samples per second",
    "tokens per second": "completed tokens per second",
    "tps w/ loadgen overhead": "completed tokens per second",
    "mean time per output token (ns)": "mean time to output token (ns)",
}
_OF_LOAD = {"server": "target_qps", "offline": "samples_per_query", "multistream": "samples_per_query"}
# A submission keeps each result under its system and its benchmark, which the summary itself does not name.
_SUBMITTED = re.compile(
    r"(?:.*/)?(?P<hardware>[^/]+)/(?P<model>[^/]+)/(?:offline|server|interactive|singlestream|multistream)/"
    r"(?:test\d+/)?performance/run_\d+/[^/]+",
    re.IGNORECASE,
)
_INVALID = "LoadGen judged a result INVALID: it missed a latency bound, or ran too briefly."


class MlperfImporter(LabelledText):
    map_name = "mlperf.yml"
    opening = "MLPerf Results Summary"

    def recognises(self, file: SourceFile) -> bool:
        return not file.json and self.opening.lower() in file.console.lower() and "scenario" in file.console.lower()

    def read(self, file: SourceFile) -> Iterator[Row]:
        for row in super().read(file):
            yield replace(row, notes=[*row.notes, _INVALID]) if "status" in row.facts else row

    def combine(self, rows: list[Row]) -> list[Row]:
        paths = (_SUBMITTED.fullmatch(row.file) for row in rows)
        return [
            replace(row, facts=path.groupdict() | row.facts) if path else row
            for row, path in zip(rows, paths, strict=True)
        ]

    def blocks(self, lines: list[str], name: str) -> Iterator[Block]:
        blocks: list[Block] = []
        for number, line in enumerate(lines, 1):
            if line.lower().strip("#* ").endswith(self.opening.lower()):
                blocks.append(Block(number))
            elif blocks and (found := labelled(line, _LABELS)):
                blocks[-1].values[_SAME.get(found[0], found[0])] = found[1]
        for block in blocks:
            if not {"scenario", "result is"} <= block.values.keys():
                raise InputError(
                    f"{name}:{block.line}: this summary lacks its scenario or its result. Was it cut short?"
                )
            # Every scenario prints both, but offline the rate only sizes the test.
            scenario = block.values["scenario"].replace(" ", "").lower()
            for label in {"target_qps", "samples_per_query"} - {_OF_LOAD.get(scenario)}:
                block.values.pop(label, None)
            if scenario == "singlestream":
                block.values["samples_per_query"] = "1"
            yield block
