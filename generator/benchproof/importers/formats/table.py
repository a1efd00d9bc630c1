"""A table, or a list of flat objects, whose columns have benchproof's own names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import structs

from benchproof.errors import InputError, suggest
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import WORKLOAD, canonical, is_bookkeeping, is_known
from benchproof.importers.maps.starter import figure_field
from benchproof.importers.parsing.column_names import near_metric, stated_units
from benchproof.importers.parsing.units import convertible, make_figure
from benchproof.metrics import METRICS
from benchproof.record.types import Figure
from benchproof.text.numerals import read_numeral

# What `benchproof export` adds about where a row came from.
_PROVENANCE = frozenset({"evidence", "failures", "launch", "rounds", "sha256", "source", "client_lag_p99_ms"})
_TOKENS = ("input_tokens", "output_tokens")
_AS_LENGTHS = "With no `duration_s` beside them, `input_tokens` and `output_tokens` are read as one request's lengths."
_LEAST_SHARE_KNOWN = 0.6


class TableImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        """A file from some script may share a name or two by chance. It needs a map, and not a guess."""
        own = file.keys & {key for key in file.keys if key in METRICS or key in _PROVENANCE or is_known(canonical(key))}
        has_result = any(key in METRICS and METRICS[key].kind != "count" for key in file.keys)
        has_parts = {"output_tokens", "duration_s"} <= file.keys
        return (has_result or has_parts) and len(own) >= _LEAST_SHARE_KNOWN * sum(
            not is_bookkeeping(k) for k in file.keys
        )

    def least_results(self, file: SourceFile) -> int:
        return file.count_entries()

    def read(self, file: SourceFile) -> Iterator[Row]:
        for entry in file.entries:
            keys = entry.fields if file.table else file.keys  # a file's tables may differ in their columns
            lengths = () if "duration_s" in keys else [key for key in _TOKENS if key in keys]
            metrics = [key for key in entry.fields if key in METRICS and key not in lengths]
            figures = [figure for metric in metrics for figure in _figure(entry, metric)] + _failures(entry)
            if entry.get("evidence") == "stated":
                figures = [structs.replace(figure, evidence="stated") for figure in figures]
            yield Row(
                scope="round" if entry.number("rounds") in (None, 1) else "cell",
                facts=entry.facts(_settings(entry, metrics)) | entry.facts({"measured_on": entry.get("date")}),
                figures=figures,
                notes=[_AS_LENGTHS] if lengths else [],
            )


def _figure(entry: Entry, metric: str) -> list[Figure]:
    with entry.reading(metric):
        numeral = read_numeral(entry.get(metric), entry.mark)
        return [make_figure(metric, numeral)] if numeral else []


def _failures(entry: Entry) -> list[Figure]:
    kinds = entry.get("failures")
    with suppress(ValueError, RecursionError):
        kinds = json.loads(kinds) if isinstance(kinds, str) else kinds
    counts = Entry(kinds if isinstance(kinds, dict) else {}, entry.where)
    return [figure for kind in counts.data for figure in counts.figure("failed", kind, label=kind)]


def _settings(entry: Entry, metrics: list[str]) -> dict[str, object]:
    settings = {}
    wanted = entry.select(lambda key: not (key in metrics or key in _PROVENANCE or is_bookkeeping(key)))
    for key, value in wanted.items():
        _refuse_near_miss(entry, key)
        if key.endswith(("_ms", "_tok_s", "_per_gpu")) and not _is_setting(key):
            hint = suggest(key, [name for name in METRICS if name[-3:] == key[-3:]])
            raise InputError(f"{entry.where}: '{key}' is not a metric's name. {hint} Or use --map.")
        # A spreadsheet is kept from running a name such as `-O3` by a quote before it.
        is_guarded = isinstance(value, str) and value[:2] in ("'=", "'+", "'-", "'@")
        settings[key] = value[1:] if is_guarded else value
    if str(settings.get("simulated")).lower() in ("false", ""):
        del settings["simulated"]
    return settings


def _is_setting(key: str) -> bool:
    return is_known(canonical(key)) or key.startswith(("engine.", WORKLOAD))


def _refuse_near_miss(entry: Entry, key: str) -> None:
    """Taken for a setting, a measured number would make each row a variant of its own."""
    # `ttft_ms` and `tpot_ms` are settings of the simulated server alone.
    is_timing = key in ("ttft_ms", "tpot_ms") and entry.get("driver") != "sim"
    if key in METRICS or (_is_setting(key) and not is_timing):
        return
    if re.match(r"\s*\.?\d", str(entry.get(key))) and (metric := near_metric(key)):
        unit = next((unit for unit in stated_units(key) if convertible(unit, METRICS[metric].unit)), None)
        unknown = unit is None and METRICS[metric].kind == "latency"
        raise InputError(
            f"{entry.where}: '{key}' is not a metric's name. Did you mean '{metric}'? "
            f"Rename it if it is in {METRICS[metric].unit or 'that unit'}, or use --map with this under `figures`: "
            f"`{metric}: {figure_field(key, 'UNIT' if unknown else unit)}`. If it is a setting, name it engine.{key}."
        )
