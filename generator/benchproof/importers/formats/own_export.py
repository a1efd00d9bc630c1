"""What `benchproof export` prints. Its tables of cells, rounds and probes have benchproof's names, as any table may."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import NAMES, POINT, Facts, engine_facts, identity, switch
from benchproof.importers.formats.table import as_averages, table_row, unguarded
from benchproof.importers.parsing.excerpt import ReadTable
from benchproof.importers.parsing.tables.table import Table
from benchproof.metrics import METRICS
from benchproof.record.types import Check, Figure, Request

_CELL = (*NAMES, *POINT)
_WITHOUT_FIGURES = ({"after_round", "cause"}, {"flip", "case"}, {"difference_points", "verdict"}, {"before", "after"})
_COUNTS = (
    *("start_us", "end_us", "delay_us", "wait_us", "ttft_us", "answer_us", "e2e_us", "turn", "status", "events"),
    *("prompt_tokens", "output_tokens", "cached_tokens", "reasoning_tokens", "reasoning_events", "tool_calls"),
    *("unseen_tokens", "first_tokens", "text_chars", "asked_prompt_tokens", "forced_tokens"),
)
_WORDS = ("part", "failure", "finish_reason", "tokens_from", "prompt_sha256", "text_sha256")
_LISTS = ("gaps_us", "chars", "event_tokens")
_BELOW = "<br>"
_HEADINGS = {"Variant": "variant", "Users": "concurrency", "Rate": "rate", "Length": "length", "Depth": "depth"}
_FROM_MARKDOWN = "benchproof's Markdown has only some figures, rounded, and no rounds. Its JSON has them all."
_FROM_REQUESTS = (
    "The table of requests has no SLO and no window of a sustained load, so figures that need those are lost."
)


class OwnExportImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        if {"report", "cells", "rounds", "limitations"} <= file.keys or _tables_of_cells(file):
            return True
        kinds = ({"request", "ttft_us"}, {"metric", "value"}, {"metric", "variant_mean"}, *_WITHOUT_FIGURES)
        return {"group", "variant"} <= file.keys and any(marks <= file.keys for marks in kinds)

    def read(self, file: SourceFile) -> Iterator[Row]:
        if tables := _tables_of_cells(file):
            return (row for table in tables for row in _markdown(table, file))
        if "cells" in file.keys:
            return (row for report in file.entries for row in _report(report))
        if "ttft_us" in file.keys:
            return _requests(file.entries)
        if "value" in file.keys or "variant_mean" in file.keys:
            return _metric_by_metric(file.entries)
        raise InputError(
            f"{file.name}: this table of benchproof's has no measurements. Export JSON, or `--table rounds`."
        )


def _report(report: Entry) -> Iterator[Row]:
    """Its rounds with their set-ups, what a cell has beyond its rounds, other figures, and the checks' scores."""
    launches = {
        (run.get("run"), one.get("id")): one for run in report.children("runs") for one in run.children("launches")
    }
    setups: dict[str, Facts] = {}
    given: dict[str, set[str]] = {}  # by cell: the metrics of its rounds
    for launch in launches.values():
        setups.setdefault(identity([launch.get("group"), launch.get("variant")]), _setup(launch))
    rows = []
    for entry in report.children("rounds"):
        row, cell = table_row(entry, entry.fields), _cell(entry)
        given.setdefault(identity(cell), set()).update(figure.metric for figure in row.figures)
        if own := launches.get((entry.get("run"), entry.get("launch"))):
            setups[identity([cell.get("group"), cell.get("variant")])] = _setup(own)
        rows.append(row)
    for entry in report.children("cells"):
        row, known = table_row(entry, entry.fields), given.get(identity(_cell(entry)), ())
        if figures := [figure for figure in row.figures if figure.metric not in known]:
            rows.append(replace(row, scope="cell", figures=figures))
    for row in rows:
        setup = setups.get(identity([row.facts.get("group"), row.facts.get("variant")]), {})
        is_priced = "usd_per_hour" in setup or "usd_per_gpu_hour" in setup  # then its cost is worked out again
        figures = [figure for figure in row.figures if not (is_priced and figure.metric == "usd_per_mtok")]
        yield replace(row, facts=setup | row.facts, figures=figures)
    for entry in (entry for entry in report.children("figures") if not entry.get("workload")):
        metric, facts = str(entry.get("metric")), _cell(entry)
        described = {key: entry.get(key) for key in ("label", "definition", *(() if metric in METRICS else ("title",)))}
        evidence = "stated" if entry.get("evidence") == "stated" else "summary"
        unit = None if metric in METRICS else entry.get("unit")
        figures = entry.figure(metric, "value", unit, evidence=evidence, **described)
        yield Row(scope="variant" if "variant" in facts else "report", facts=facts, figures=figures)
    for entry in report.children("checks"):
        if total := entry.whole("total"):
            name, passed = str(entry.get("name")), entry.whole("passed") or 0
            check = Check(name=name, variant="", evidence="summary", passed=passed, total=total)
            yield Row(scope="variant", facts=_cell(entry), checks=[check])


def _setup(launch: Entry) -> Facts:
    stated = {"gpus": launch.get("gpu_count"), "version": launch.get("engine_version")}
    return engine_facts(launch.facts(dict(launch.child("settings").data)) | launch.facts(stated))


def _cell(entry: Entry) -> Facts:
    facts = entry.facts({key: unguarded(entry.get(key)) for key in _CELL})
    with entry.reading("simulated"):
        return facts | ({"simulated": True} if switch(entry.get("simulated") or False) else {})


def _metric_by_metric(entries: list[Entry]) -> Iterator[Row]:
    """The estimates, the comparisons or the history. Each run of a history may be of another set-up."""
    figures: dict[str, dict[str, Figure]] = {}
    cells: dict[str, Facts] = {}
    for entry in entries:
        metric, facts = str(entry.get("metric")), _cell(entry) | entry.facts({"engine.of_run": entry.get("run")})
        if metric not in METRICS:
            raise InputError(f"{entry.where}: '{metric}' is not a metric's name. Use --map.")
        baseline = facts | entry.facts({"variant": unguarded(entry.get("baseline"))})
        for own, key in ((facts, "value"), (baseline, "baseline_mean"), (facts, "variant_mean")):
            for figure in entry.figure(metric, key):
                cells[identity(own)] = own
                figures.setdefault(identity(own), {}).setdefault(metric, figure)
    return (
        Row(scope="cell", facts=cells[key], figures=as_averages(list(own.values()))) for key, own in figures.items()
    )


def _tables_of_cells(file: SourceFile) -> list[Table]:
    tables = (table for table in file.tabular.tables if table.columns[-2:] == ["Valid", "Rounds"])
    return [table for table in tables if any(_BELOW in column for column in table.columns)]


def _markdown(table: Table, file: SourceFile) -> Iterator[Row]:
    """It has the page's names and a few rounded figures, each with small print below it."""
    lines = [
        (line, {column: cell.partition(_BELOW)[0] for column, cell in cells.items()}) for line, cells in table.rows()
    ]
    file.kept.append(ReadTable(table.columns, [cells for _, cells in lines], title=table.title, is_printed=True))
    group, _, workload = table.title.rpartition(" / ")
    for line, cells in lines:
        entry = Entry({column.partition(_BELOW)[0]: cell for column, cell in cells.items()}, f"{file.name}:{line}")
        facts = {"group": group, "workload": workload} | {key: entry.get(title) for title, key in _HEADINGS.items()}
        titled = ((name, metric.title) for name, metric in METRICS.items() if metric.title in entry.data)
        figures = [figure for name, title in titled for figure in entry.figure(name, title)]
        if valid := re.fullmatch(r"(\d+)/(\d+)", str(entry.get("Valid")).replace(",", "")):
            figures += [Figure(metric="completed", value=int(valid[1])), Figure(metric="requests", value=int(valid[2]))]
        yield Row(scope="cell", facts=entry.facts(facts), figures=as_averages(figures), notes=[_FROM_MARKDOWN])


def _requests(entries: list[Entry]) -> Iterator[Row]:
    rounds: dict[str, Row] = {}
    for entry in entries:
        facts = _cell(entry) | entry.facts({"round": entry.get("round")})
        key = identity([facts, entry.get("run"), entry.get("sha256")])
        rounds.setdefault(key, Row(facts=facts, notes=[_FROM_REQUESTS], names_workload=True)).requests.append(
            _request(entry)
        )
    return iter(rounds.values())


def _request(entry: Entry) -> Request:
    """Without its prompt, its reply and its error, which may be private."""
    fields: dict[str, Any] = {key: entry.whole(key) for key in _COUNTS} | {key: entry.get(key) for key in _WORDS}
    for key in _LISTS:
        with entry.reading(key):
            fields[key] = json.loads(value) if isinstance(value := entry.get(key), str) and value else value
    try:
        return msgspec.convert({key: value for key, value in fields.items() if value not in (None, "")}, Request)
    except msgspec.ValidationError as error:
        raise InputError(f"{entry.where}: {error}.") from None
