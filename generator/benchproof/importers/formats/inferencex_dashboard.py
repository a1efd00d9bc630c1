"""The CSV that InferenceX's dashboard offers for download."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import identity, switch
from benchproof.importers.formats.inferencex import result_row

# A column -> the key that the JSON has for it.
_KEYS = {
    **{key: key for key in ("model", "isl", "osl", "framework", "precision", "spec_decoding", "ep", "dp_attention")},
    "is_multinode": "is_multinode",
    "hardware": "hw",
    "concurrency": "conc",
    "disaggregated": "disagg",
    "throughput/gpu_(tok/s)": "tput_per_gpu",
    "output_throughput/gpu_(tok/s)": "output_tput_per_gpu",
}
_LATENCY = re.compile(r"(mean|median|p[\d.]+)_(ttft|tpot|itl|e2e_latency)_\((m?s)\)")
_IN_SECONDS = "The dashboard's columns say ms, but hold seconds, as its own speeds show. They are read as seconds."
_CREDITING = "Data from InferenceX"
_CREDIT = "InferenceX, by SemiAnalysis"


class InferencexDashboardImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        return {"hardware", "concurrency", "tp", "throughput/gpu_(tok/s)"} <= file.keys

    def least_results(self, file: SourceFile) -> int:
        return file.count_entries()

    def read(self, file: SourceFile) -> Iterator[Row]:
        """Results of one set-up from several dates come from different builds, so then the date is a setting."""
        rows = [_row(entry) for entry in file.entries]
        dates = [entry.get("date") for entry in file.entries]
        dated = Counter(spot for spot, _ in {(identity(r.facts), str(d)) for r, d in zip(rows, dates, strict=True)})
        is_history = max(dated.values(), default=0) > 1
        credit = _CREDIT if _CREDITING in file.text else None
        if credit:
            file.kept.append(f"# {_CREDITING}")
        for entry, row, date in zip(file.entries, rows, dates, strict=True):
            when = entry.facts({"started": date}) or {"measured_on": date}  # a spreadsheet may have rewritten it
            facts = when | {"snapshot": date if is_history else None, "credit": credit}
            yield replace(row, facts=row.facts | entry.facts(facts))


def _row(entry: Entry) -> Row:
    fields: dict[str, Any] = {ours: entry.get(theirs) for theirs, ours in _KEYS.items()}
    with entry.reading("Disaggregated"):
        if switch(entry.get("disaggregated") or False):  # its TP is then the number of all GPUs
            fields |= {f"num_{stage}_gpu": entry.get(f"num_{stage}_gpus") for stage in ("prefill", "decode")}
    if not fields.get("num_decode_gpu"):
        fields["tp"] = entry.get("tp")
    latencies = [match for key in entry.fields if (match := _LATENCY.fullmatch(key))]
    mislabelled = any(match[3] == "ms" for match in latencies) and _holds_seconds(entry)
    for match in latencies:
        fields[f"{match[1]}_{match[2]}{'_ms' if match[3] == 'ms' and not mislabelled else ''}"] = entry.get(match[0])
    row = result_row(Entry(fields, entry.where, entry.mark))
    return replace(row, notes=row.notes + ([_IN_SECONDS] if mislabelled else []))


def _holds_seconds(entry: Entry) -> bool:
    """TPOT times one user's tokens a second is near 1 in seconds, and near 1000 in milliseconds."""
    tpot = entry.number("median_tpot_(ms)") or entry.number("mean_tpot_(ms)")
    rate, gpus, users = map(entry.number, ("output_throughput/gpu_(tok/s)", "tp", "concurrency"))
    speed = entry.number("median_interactivity_(tok/s/user)") or (rate and gpus and users and rate * gpus / users)
    if not (tpot and speed):
        raise InputError(
            f"{entry.where}: the dashboard writes seconds under (ms), and with no TPOT and speed this row's unit "
            "can't be checked. Keep those columns, or use --map."
        )
    return tpot * speed < math.sqrt(1000)
