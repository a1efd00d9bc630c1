"""Results of InferenceX, once called InferenceMAX: one job's, or many aggregated."""

import re
from collections.abc import Iterator
from typing import Any

from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.formats import serving
from benchproof.importers.maps.shipped import ShippedMap
from benchproof.record.types import Figure

_RESULT = re.compile(r".*(tput|power|joules|energy|hit_rate|_w$|_j$).*")
_LAYOUT = re.compile(r"num_(prefill|decode)_gpu|precision")
_LENGTHS_IN_NAME = re.compile(r"(?<![a-z\d])\d+k\d+k(?![a-z\d])")
_NOTE = "InferenceX gives no request counts, so failures can't be seen. Its lengths run from 80% to 100% of nominal."


class InferencexImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return {"hw", "conc", "tput_per_gpu"} <= file.keys

    def least_results(self, file: SourceFile) -> int:
        return file.count_entries()

    def read(self, file: SourceFile) -> Iterator[Row]:
        named = _LENGTHS_IN_NAME.findall(file.name)
        for entry in file.entries:
            yield result_row(entry, named[-1] if named else None)


class InferencexAgenticImporter(ShippedMap):
    map_name = "inferencex_agentic.yml"
    marks = frozenset({"hw", "conc", "request_metrics", "request_accounting"})


def result_row(entry: Entry, workload: str | None = None) -> Row:
    others = serving.other_fields(
        entry, "isl", "osl", *filter(_RESULT.fullmatch, entry.fields), is_setting=_LAYOUT.fullmatch
    )
    facts = others.settings | {"gpus": _gpus(entry)} | _workload(entry, workload)
    figures = _throughputs(entry) + serving.latency_figures(entry)
    return Row(facts=entry.facts(facts), figures=figures, notes=[_NOTE], unknown=others.unknown)


def _gpus(entry: Entry) -> float | None:
    if decode := entry.number("num_decode_gpu"):
        return decode + (entry.number("num_prefill_gpu") or 0)
    split = entry.number("tp")
    if not split:
        return entry.number("num_prefill_gpu")
    return split * (entry.number("pp") or 1) * (entry.number("pcp_size") or 1)


def _throughputs(entry: Entry) -> list[Figure]:
    """With separate prefill GPUs, `output_tput_per_gpu` is over the decode GPUs alone, which is another formula."""
    total = entry.figure("total_tok_s_per_gpu", "tput_per_gpu")
    rate, decode = entry.number("output_tput_per_gpu"), entry.number("num_decode_gpu")
    if rate is None or not decode:
        return total + entry.figure("output_tok_s_per_gpu", "output_tput_per_gpu")
    own = entry.figure("output_tok_s_per_gpu", "output_tput_per_gpu", label="decode GPUs only")
    return [*total, Figure(metric="output_tok_s", value=rate * decode), *own]


def _workload(entry: Entry, name: str | None) -> dict[str, Any]:
    """Early files state no lengths. Their timings give them closely enough to tell workloads apart."""
    if entry.number("isl") and entry.number("osl"):
        most = {"workload.most_input_tokens": entry.get("isl"), "workload.most_output_tokens": entry.get("osl")}
        return most | {"workload": f"{entry.whole('isl')}in-{entry.whole('osl')}out"}
    keys = ("mean_e2el", "mean_ttft", "mean_tpot", "tput_per_gpu", "output_tput_per_gpu")
    e2e, ttft, tpot, total_rate, output_rate = map(entry.number, keys)
    if not (e2e and ttft and tpot and total_rate and output_rate):
        return {"workload": name}
    output = (e2e - ttft) / tpot + 1
    return {
        "workload": name,
        "workload.mean_input_tokens": output * (total_rate / output_rate - 1),
        "workload.mean_output_tokens": output,
    }
