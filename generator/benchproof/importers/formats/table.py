"""A table, or a list of flat objects, whose columns have benchproof's own names."""

import json
import re
from collections.abc import Container, Iterator
from contextlib import suppress

from msgspec import structs

from benchproof.errors import InputError, suggest
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.dating import date_among
from benchproof.importers.facts import WORKLOAD, canonical, is_bookkeeping, is_known
from benchproof.importers.importer import Scope
from benchproof.importers.maps.starter import figure_field
from benchproof.importers.parsing.units import convertible, make_figure
from benchproof.importers.unknown_keys import other_keys
from benchproof.metrics import METRICS, REQUEST_COUNTS
from benchproof.record.types import Figure
from benchproof.text.column_names import names_other_statistic, names_percentile, near_metric, stated_units
from benchproof.text.numerals import read_numeral
from benchproof.text.quantities import split_unit

# What `benchproof export` adds about where a row came from.
_PROVENANCE = frozenset(
    {"evidence", "failures", "launch", "rounds", "sha256", "source", "passed", "called_tools"}
    | {"clock", "client_lag_p99_ms", "client_delay_p99_ms", "client_workers"}
)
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
            yield table_row(entry, entry.fields if file.table else file.keys)  # tables may differ in their columns


def table_row(entry: Entry, keys: Container[str]) -> Row:
    """`keys` are all the columns of its table."""
    lengths = () if "duration_s" in keys else [key for key in _TOKENS if key in keys]
    metrics = [key for key in entry.fields if key in METRICS and key not in lengths]
    figures = [figure for metric in metrics for figure in _figure(entry, metric)] + _failures(entry)
    if entry.get("evidence") == "stated":
        figures = [structs.replace(figure, evidence="stated") for figure in figures]
    scope: Scope = "round" if entry.number("rounds") in (None, 1) else "cell"
    is_export = entry.has("evidence", "simulated")
    if is_export and scope == "cell":
        figures = as_averages(figures)
    others = other_keys(entry, lambda key: not (key in metrics or key in _PROVENANCE or is_bookkeeping(key)))
    for key in (*others.settings, *others.unknown):
        _refuse_near_miss(entry, key)
    return Row(
        scope=scope,
        facts=entry.facts(_settings(entry, others.settings)) | entry.facts({"measured_on": entry.get("date")}),
        started=date_among(entry.data),
        figures=figures,
        notes=[_AS_LENGTHS] if lengths else [],
        unknown=others.unknown,
        names_workload=is_export,
    )


def as_averages(figures: list[Figure]) -> list[Figure]:
    """Counts of requests are totals."""
    return [structs.replace(figure, is_average=figure.metric not in REQUEST_COUNTS) for figure in figures]


def _figure(entry: Entry, metric: str) -> list[Figure]:
    number, unit = split_unit(entry.get(metric))
    with entry.reading(metric):
        numeral = read_numeral(number, entry.mark)
        return [make_figure(metric, numeral, unit)] if numeral else []


def _failures(entry: Entry) -> list[Figure]:
    kinds = entry.get("failures")
    with suppress(ValueError, RecursionError):
        kinds = json.loads(kinds) if isinstance(kinds, str) else kinds
    counts = Entry(kinds if isinstance(kinds, dict) else {}, entry.where)
    return [figure for kind in counts.data for figure in counts.figure("failed", kind, label=kind)]


def _settings(entry: Entry, values: dict[str, object]) -> dict[str, object]:
    settings = {key: unguarded(value) for key, value in values.items()}
    if str(settings.get("simulated")).lower() in ("false", ""):
        del settings["simulated"]
    if entry.has("called_tools"):  # the export's rows for the parts of a mix, or the turns of a conversation
        settings |= {WORKLOAD + key: entry.get(key) for key in ("part", "turn") if entry.has(key)}
        return {key: value for key, value in settings.items() if key not in ("part", "turn")}
    return settings


def unguarded(value: object) -> object:
    """A spreadsheet is kept from running a name such as `-O3` by a quote before it."""
    return value[1:] if isinstance(value, str) and value[:2] in ("'=", "'+", "'-", "'@") else value


def _is_setting(key: str) -> bool:
    return is_known(canonical(key)) or key.startswith(("engine.", WORKLOAD))


def _refuse_near_miss(entry: Entry, key: str) -> None:
    """A column that is meant for a metric is not passed over."""
    # `ttft_ms` and `tpot_ms` are settings of the simulated server alone.
    is_timing = key in ("ttft_ms", "tpot_ms") and entry.get("driver") != "sim"
    if key in METRICS or (_is_setting(key) and not is_timing):
        return
    if re.match(r"\s*\.?\d", str(entry.get(key))) and (metric := near_metric(key)):
        stated = filter(None, (split_unit(entry.get(key))[1], *stated_units(key)))
        unit = next((unit for unit in stated if convertible(unit, METRICS[metric].unit)), None)
        unknown = unit is None and METRICS[metric].kind == "latency"
        raise InputError(
            f"{entry.where}: '{key}' is not a metric's name. Did you mean '{metric}'? "
            f"Rename it if it is in {METRICS[metric].unit or 'that unit'}, or use --map with this under `figures`: "
            f"`{metric}: {figure_field(key, 'UNIT' if unknown else unit)}`. If it is a setting, name it engine.{key}."
        )
    is_spread = names_other_statistic(key) and not names_percentile(key)
    if key.endswith(("_ms", "_tok_s", "_per_gpu")) and not (is_spread or _is_setting(key)):
        hint = suggest(key, [name for name in METRICS if name[-3:] == key[-3:]])
        raise InputError(f"{entry.where}: '{key}' is not a metric's name. {hint} Or use --map.")
