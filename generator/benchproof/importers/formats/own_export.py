"""What `benchproof export` prints. Its tables of cells, rounds and probes have benchproof's names, as any table may."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from benchproof.errors import InputError
from benchproof.importers import Entry, Importer, Row, SourceFile
from benchproof.importers.facts import NAMES, POINT, Facts, engine_facts, identity, switch
from benchproof.importers.formats.table import table_row, unguarded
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
_FROM_REQUESTS = (
    "The table of requests has no SLO and no window of a sustained load, so figures that need those are lost."
)


class OwnExportImporter(Importer):
    def recognises(self, file: SourceFile) -> bool:
        if {"report", "cells", "rounds", "limitations"} <= file.keys:
            return True
        kinds = ({"request", "ttft_us"}, {"metric", "value"}, {"metric", "variant_mean"}, *_WITHOUT_FIGURES)
        return {"group", "variant"} <= file.keys and any(marks <= file.keys for marks in kinds)

    def read(self, file: SourceFile) -> Iterator[Row]:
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
    """Its rounds with their set-ups, what a cell has beyond its rounds, and the checks' scores."""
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
            setups[identity([cell.get("group"), cell["variant"]])] = _setup(own)
        rows.append(row)
    for entry in report.children("cells"):
        row, known = table_row(entry, entry.fields), given.get(identity(_cell(entry)), ())
        if figures := [figure for figure in row.figures if figure.metric not in known]:
            rows.append(replace(row, scope="cell", figures=figures))
    for row in rows:
        yield replace(row, facts=setups.get(identity([row.facts.get("group"), row.facts["variant"]]), {}) | row.facts)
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
    return (Row(scope="cell", facts=cells[key], figures=list(own.values())) for key, own in figures.items())


def _requests(entries: list[Entry]) -> Iterator[Row]:
    rounds: dict[str, Row] = {}
    for entry in entries:
        facts = _cell(entry) | entry.facts({"round": entry.get("round")})
        key = identity([facts, entry.get("run"), entry.get("sha256")])
        rounds.setdefault(key, Row(facts=facts, notes=[_FROM_REQUESTS])).requests.append(_request(entry))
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
