"""The analysed report as JSON and as CSV. A value that was not measured is null, never 0."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import msgspec
from msgspec import json, structs

from benchproof.analysis.assessment import Change, CheckChange, Doubt, Support
from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.conclusions.bottlenecks import Bottleneck
from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.change import Changed
from benchproof.analysis.conclusions.conclusion import Conclusion
from benchproof.analysis.conclusions.headroom import Headroom
from benchproof.analysis.conclusions.ranking import Ranked
from benchproof.analysis.conclusions.recommendation import Recommendation
from benchproof.analysis.conclusions.replication import Replication
from benchproof.analysis.conclusions.trade_off import UsableLoad
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.reduce.runs import Result, Run
from benchproof.analysis.reduce.values import Values, weakest
from benchproof.analysis.rules import Limitation, largest_size
from benchproof.analysis.select.attempts import Attempt
from benchproof.analysis.select.history import Shift
from benchproof.analysis.select.selection import Selection
from benchproof.metrics import METRICS
from benchproof.metrics.latency import tpot_us
from benchproof.record.reader import open_run
from benchproof.record.types import Cell, Check, Figure, Request
from benchproof.report.export.replication import replication_facts
from benchproof.report.words import claims, recommendation, standings, verdicts
from benchproof.report.words.report import Finding, Report
from benchproof.scoring.recounts import Recount
from benchproof.spec.page import Claim
from benchproof.spec.secrets import public_sha256
from benchproof.text import wording

ExportRow = dict[str, Any]
TABLES = (
    "cells",
    "estimates",
    "rounds",
    "probes",
    "comparisons",
    "limitations",
    "figures",
    "claims",
    "checks",
    "check_comparisons",
    "flips",
    "runs",
    "sources",
    "conclusions",
    "attempts",
    "history",
    "shifts",
    "decisions",
    "parts",
    "turns",
)
_FACT_FIELDS = (
    "metric",
    "best",
    "ties",
    "variant",
    "direction",
    "pattern",
    "change_pct",
    "usable_users",
    "sweep_ended",
    "multiple",
    "logged_req_s",
    "takes_twice",
    "cause",
    "time_split",
    "bound_by",
    "replicated",
    "original",
    "retests",
    "differences",
)
_ESTIMATE_FIELDS = ("value", "basis", "low", "high")
_ROW_BREAK = b",\n  "
_PLAIN = frozenset({float, int, type(None)})
_COUNTS = [name for name, metric in METRICS.items() if metric.kind == "count"]


def export_json(report: Report, encoded: Sequence[Mapping[str, bytes]] | None = None) -> bytes:
    """A line for each row, which keeps a large report small and its diffs readable.

    `encoded` are the `encoded_cell_tables` of all its workloads, if those are at hand.
    """
    parts = []
    for key, value in _export(report, report.cells if encoded is None else []).items():
        if isinstance(value, list):
            rows = _ROW_BREAK.join(filter(None, (_encoded(value), *(tables.get(key) for tables in encoded or ()))))
            text = b"[\n  %b\n ]" % rows if rows else b"[]"
        else:
            text = json.encode(value)
        parts.append(b' "%b": %b' % (key.encode(), text))
    return b"{\n%b\n}\n" % b",\n".join(parts)


def export_data(report: Report) -> ExportRow:
    return _export(report, report.cells)


def encoded_cell_tables(report: Report, cells: list[CellResult]) -> dict[str, bytes]:
    return {name: _encoded(rows) for name, rows in cell_tables(report, cells).items()}


def cell_tables(report: Report, cells: list[CellResult]) -> dict[str, list[ExportRow]]:
    """These cells' rows, in each table that has some for every cell."""
    return {
        "rounds": round_rows(cells),
        "probes": probe_rows(cells),
        "cells": cell_rows(cells),
        "estimates": estimate_rows(cells),
        "parts": part_rows(cells),
        "turns": turn_rows(cells),
        "comparisons": comparison_rows(change for cell in cells for change in report.changes.of(cell.cell)),
    }


def _encoded(rows: list[ExportRow]) -> bytes:
    return _ROW_BREAK.join(map(json.encode, rows))


def _export(report: Report, cells: list[CellResult]) -> ExportRow:
    spec = report.spec
    own = [{"code": "author", "severity": "author", "text": text, "cells": []} for text in report.prose.limitations]
    return {
        "report": report.file.report,
        "title": spec.title,
        "question": spec.question,
        "baseline": spec.baseline,
        "simulated": report.simulated,
        "retractions": [{"report": each.report} | structs.asdict(each.notice) for each in report.retractions],
        "headline": report.headline and report.opening and _finding(report, report.opening, report.headline.support),
        "conclusions": [_finding(report, finding, finding.conclusion.support) for finding in report.findings],
        **cell_tables(report, cells),
        "limitations": [_limitation(report, found) for found in report.limitations] + own,
        "figures": [_figure(found) for found in report.figures],
        "claims": [_claim(report, result) for result in report.claims],
        "checks": [_check(result) for result in report.checks],
        "check_comparisons": [*map(_check_pair, report.check_changes)],
        "flips": [row for pair in report.check_changes for row in _flips(pair)],
        "runs": [_run(run, report.selection) for run in report.selection.roles],
        "attempts": [*map(_attempt, report.attempts)],
        "recommendation": report.recommendation and _recommendation(report, report.recommendation),
        "decisions": _decisions(report),
        "history": history_rows(report),
        "shifts": [*map(_shift, report.shifts)],
        "sources": _sources(report),
    }


def cell_rows(cells: Iterable[CellResult]) -> list[ExportRow]:
    return [
        structs.asdict(cell.cell)
        | {"rounds": len(cell.rounds), "simulated": cell.simulated}
        | {"evidence": weakest(result.reduced.evidence for result in cell.results)}
        | _metrics(cell.medians)
        for cell in cells
    ]


def estimate_rows(cells: Iterable[CellResult]) -> list[ExportRow]:
    """The figures that the page gives. A count of requests is no estimate, and stands in `cells`."""
    return [
        structs.asdict(cell.cell)
        | {"metric": metric}
        | dict(zip(_ESTIMATE_FIELDS, structs.astuple(cell.estimate(metric)), strict=False))
        for cell in cells
        for metric in cell.values
        if METRICS[metric].kind != "count"
    ]


def part_rows(cells: Iterable[CellResult]) -> list[ExportRow]:
    return [_slice("part", name, part) for cell in cells for name, part in cell.parts.items()]


def turn_rows(cells: Iterable[CellResult]) -> list[ExportRow]:
    return [_slice("turn", number, turn) for cell in cells for number, turn in cell.turns.items()]


def _slice(column: str, key: object, cell: CellResult) -> ExportRow:
    calling = sum(result.reduced.calling for result in cell.rounds)
    return structs.asdict(cell.cell) | {column: key} | cell_rows([cell])[0] | {"called_tools": calling}


def round_rows(cells: Iterable[CellResult]) -> list[ExportRow]:
    return [_round(cell.cell, result) for cell in cells for result in cell.rounds]


def probe_rows(cells: Iterable[CellResult]) -> list[ExportRow]:
    """The rounds of capacity searches, each at the load that it tried."""
    return [
        _round(sent.header.cell.of(cell.cell.variant), sent) | {"passed": probe.passed}
        for cell in cells
        for result in cell.rounds
        if result.search
        for sent, probe in zip(result.probes, result.search.probes, strict=True)
    ]


def comparison_rows(comparisons: Iterable[Change]) -> list[ExportRow]:
    return [
        {
            **structs.asdict(c.cell),
            "baseline": c.pair.baseline.cell.variant,
            "metric": c.metric,
            "change_pct": c.change_pct,
            "low_pct": c.low_pct,
            "high_pct": c.high_pct,
            "confidence": c.log_ratio and c.log_ratio.confidence,
            "verdict": c.verdict,
            "method": c.method,
            "reason": verdicts.reason(c),
            "variant_mean": c.means and c.means[0],
            "baseline_mean": c.means and c.means[1],
            "simulated": c.pair.candidate.simulated or c.pair.baseline.simulated,
            "least_pct": c.range_pct and c.range_pct[0],
            "most_pct": c.range_pct and c.range_pct[1],
        }
        for c in comparisons
    ]


def history_rows(report: Report) -> list[ExportRow]:
    """`changed` is against the run before. A run that differs from the latest outside `varies` is not `joined`."""
    return [
        structs.asdict(one.cell.cell)
        | {"run": one.run.id, "started": one.sitting.started, "metric": metric, "value": one.cell.get(metric)}
        | {"rounds": len(one.cell.rounds), "failed": one.cell.failures.total(), "joined": not one.unlike}
        | {"changed": _changed(changed), "simulated": one.cell.simulated}
        for track in report.tracks
        for one, changed in zip(track.measurements, track.changes, strict=True)
        for metric in track.metrics
    ]


def request_rows(report: Report, runs_folder: Path) -> Iterator[ExportRow]:
    """Every request of the rounds that are shown, a search's probes included. One round is read at a time."""
    stored = cache(lambda run: open_run(runs_folder / run.folder(report.file.report)))
    for cell in report.cells:
        for sent in cell.timed:
            where = structs.asdict(sent.header.cell.of(cell.cell.variant))
            where |= {"run": sent.run.id, "round": sent.header.number, "simulated": sent.simulated}
            for index, request in enumerate(stored(sent.run).round(sent.file).requests):
                times = {"ttft_ms": request.ttft_us, "tpot_ms": tpot_us(request), "e2e_ms": request.e2e_us}
                times["first_answer_ms"] = request.answer_us
                times |= {} if sent.setup.has_tokens else {"ttft_ms": None}
                # As in the metrics, only a valid request has latencies.
                latencies = {
                    name: None if us is None or not request.is_valid else us / 1e3 for name, us in times.items()
                }
                yield where | {"request": index} | latencies | structs.asdict(request) | _file(sent.run, sent.file)


def columns_when_empty(table: str) -> list[str]:
    """The main columns of a table, for a reader that expects them even where there is no row."""
    own = {
        "requests": (
            "run",
            "round",
            "simulated",
            "request",
            "ttft_ms",
            "tpot_ms",
            "e2e_ms",
            "first_answer_ms",
            *Request.__struct_fields__,
        ),
        "comparisons": ("baseline", "metric", "change_pct", "low_pct", "high_pct", "verdict"),
        "cells": ("rounds", *METRICS),
        "estimates": ("metric", *_ESTIMATE_FIELDS),
        "rounds": ("run", "round", *METRICS),
        "parts": ("part", "rounds", *METRICS, "called_tools"),
        "turns": ("turn", "rounds", *METRICS, "called_tools"),
        "probes": ("run", "round", *METRICS, "passed"),
        "history": ("run", "started", "metric", "value", "rounds", "failed", "joined", "changed"),
        "shifts": ("run", "metric", "change_pct", "before", "after", "changed"),
        "decisions": ("run", "after_round", "cause", "text"),
    }
    others = {
        "limitations": ("code", "severity", "text"),
        "figures": Figure.__struct_fields__,
        "claims": (*Claim.__struct_fields__, "text", "status"),
        "checks": (*Check.__struct_fields__, "low", "high"),
        "check_comparisons": ("name", "group", "variant", "baseline", "verdict"),
        "flips": ("name", "group", "variant", "baseline", "case", "flip"),
        "runs": ("run", "kind", "role"),
        "conclusions": ("kind", "text", "certainty", "cells", "reasons", *_FACT_FIELDS),
        "attempts": ("run", "report", "kind", "role", "started", "claims"),
    }
    return [*Cell.__struct_fields__, *own[table]] if table in own else list(others.get(table, ()))


def to_csv(rows: Iterable[ExportRow]) -> str:
    out = io.StringIO()
    write_csv(rows, out)
    return out.getvalue()


def write_csv(rows: Iterable[ExportRow], out: TextIO, if_empty: Iterable[str] = Cell.__struct_fields__) -> None:
    """The first row gives the columns."""
    rest = iter(rows)
    first = next(rest, None)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(first or if_empty)
    if first:
        values = (map(row.get, first) for row in chain([first], rest))
        writer.writerows([v if type(v) in _PLAIN else _csv_value(v) for v in row] for row in values)


def _csv_value(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        return json.encode(value).decode()
    # A spreadsheet would run text that starts like a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _round(cell: Cell, result: Result) -> ExportRow:
    header, client = result.header, result.header.client
    return (
        structs.asdict(cell)
        | {"run": result.run.id, "round": header.number, "evidence": result.reduced.evidence}
        | {"simulated": result.simulated, "failures": result.reduced.failures}
        | _metrics(result.reduced.values)
        | {key: getattr(header, key) for key in ("launch", "started", "fingerprint", "status", "source")}
        | {"client_lag_p99_ms": client and client.lag_p99_ms, "clock": client and (client.clock or "client")}
        | {"client_workers": client and header.worker_count}
        | {"client_delay_p99_ms": client.read_delay_p99_ms if client and client.clock == "kernel" else None}
        | _file(result.run, result.file)
    )


def _metrics(values: Values) -> ExportRow:
    numbers = {name: values[name].value if name in values else None for name in METRICS}
    whole = (name for name in _COUNTS if name in values and float(values[name].value).is_integer())
    return numbers | {name: int(values[name].value) for name in whole}


def _file(run: Run, name: str) -> ExportRow:
    return {"file": f"{f'../{run.lender}/' if run.lender else ''}{run.id}/{name}", "sha256": run.sums.get(name)}


def _finding(report: Report, finding: Finding, support: Support) -> ExportRow:
    return {
        "kind": finding.conclusion.kind,
        "text": str(finding),
        "certainty": support.certainty,
        "cells": [structs.asdict(cell) for cell in finding.conclusion.cells],
        "reasons": [_doubt(report, doubt) for doubt in support.doubts],
        **dict.fromkeys(_FACT_FIELDS),
        **_facts(finding.conclusion),
    }


def _facts(conclusion: Conclusion) -> ExportRow:
    match conclusion:
        case Ranked():
            return {"metric": conclusion.metric, "best": conclusion.best, "ties": list(conclusion.ties)}
        case Changed(patterns=[pattern, *_]):
            where = {"variant": conclusion.variant, "metric": pattern.metric}
            return where | {"direction": pattern.direction, "pattern": pattern.spread, "change_pct": pattern.change_pct}
        case Cause(change=change):
            where = {"variant": change.cell.variant, "metric": change.metric}
            how = {"direction": "worse" if conclusion.is_loss else "better", "change_pct": change.change_pct}
            return where | how | {"cause": conclusion.cause, "time_split": _time_split(conclusion)}
        case Bottleneck():
            return {"variant": conclusion.variant, "metric": conclusion.metric, "bound_by": conclusion.bound_by}
        case Replication():
            return replication_facts(conclusion)
        case Headroom(paces=[best, *_]):
            where = {"variant": best.cell.cell.variant, "metric": "capacity_req_s"}
            pace = {"multiple": best.multiple, "logged_req_s": conclusion.logged_req_s}
            return where | pace | {"takes_twice": best.takes_twice, "sweep_ended": best.is_floor}
        case UsableLoad():
            return {"usable_users": conclusion.usable_users, "sweep_ended": conclusion.sweep_ended}
    return {}


def _time_split(cause: Cause) -> list[ExportRow]:
    if (split := cause.split) is None:
        return []
    return [
        {"of": split.whole, "part": part, "before_ms": time.before, "after_ms": time.after, "margin_ms": time.margin}
        for part, time in split.parts.items()
    ]


def _doubt(report: Report, doubt: Doubt) -> ExportRow:
    effect = {"favours": doubt.favours, "size_pct": doubt.size_pct, "could_overturn": doubt.could_overturn}
    return {"code": doubt.issue.code, **effect, "text": report.text_of(doubt.issue)}


def _recommendation(report: Report, advice: Recommendation) -> ExportRow:
    ranking, sizing, best = advice.ranking, advice.sizing, advice.ranking.best
    settings = [
        structs.asdict(entrant.cell.cell)
        | {"rounds": len(entrant.cell.rounds), "value": entrant.value, "outcome": entrant.outcome}
        | {"why": standings.why(report, entrant, ranking.metric) or None}
        for entrant in ranking.entrants
    ]
    return {
        "variant": best and best.variant,
        "ties": [entrant.variant for entrant in ranking.ties],
        "replicas": sizing and sizing.replicas,
        "gpus": sizing and sizing.gpus,
        "usd_per_hour": sizing and sizing.usd_per_hour,
        "req_s_per_replica": sizing and sizing.req_s_each,
        **structs.asdict(advice.goal),
        "workload": ranking.entrants[0].cell.cell.workload,
        "cell": best and structs.asdict(best.cell.cell),
        "value": best and best.value,
        "measured": best and best.value,
        "text": str(report.finding_of(advice)),
        "certainty": advice.support.certainty,
        "commands": recommendation.commands(advice),
        "settings": settings,
    }


def _decisions(report: Report) -> list[ExportRow]:
    """A row for each cell that a look stopped, and one with the cause `open` for each that it kept."""
    return [
        structs.asdict(cell) | {"run": run.id, "after_round": look.after, "cause": cause, "text": text}
        for run in report.selection.used
        for look in run.manifest.looks
        for cell, cause, text in (
            *((stop.cell, stop.cause, stop.text) for stop in look.stops),
            *(
                (cell, "open", f"went on to round {look.next.last}")
                for cell in (look.next.cells if look.next else ())
                if look.next
            ),
        )
    ]


def _shift(shift: Shift) -> ExportRow:
    before, after = shift.levels
    return structs.asdict(shift.track.cell) | {
        "run": shift.run.id,
        "metric": shift.metric,
        "change_pct": shift.change_pct,
        "before": before,
        "after": after,
        "changed": _changed(shift.changed),
        "runs_before": len(shift.before),
        "runs_after": len(shift.after),
        "possible_runs": [one.run.id for one in shift.window],
        "simulated": shift.after[0].cell.simulated,
        "started": shift.sitting.started,
    }


def _changed(changed: dict[str, tuple[Any, Any]]) -> ExportRow:
    return {key: [*map(wording.setting, both)] for key, both in changed.items()}


def _attempt(attempt: Attempt) -> ExportRow:
    manifest = attempt.run.manifest
    claims = [
        structs.asdict(result.claim) | {"text": result.text, "status": result.status, "evidence": result.evidence}
        for result in attempt.claims or ()
    ]
    where = {"run": attempt.run.id, "report": attempt.report, "kind": manifest.kind, "role": attempt.role}
    return where | {"started": manifest.started, "claims": None if attempt.claims is None else claims}


def _limitation(report: Report, limitation: Limitation) -> ExportRow:
    rule, size = limitation.rule, largest_size(report, limitation.issues)
    return {
        "code": rule.code,
        "severity": limitation.severity,
        "title": rule.title,
        "text": limitation.text,
        "remedy": rule.remedy,
        "reply": report.prose.replies.get(rule.code),
        "bearing": rule.bearing,
        "size_pct": size and size.pct,
        "size_metric": size and size.metric,
        "cells": [structs.asdict(cell) for cell in limitation.cells],
    }


def _figure(found: FigureResult) -> ExportRow:
    figure = structs.asdict(found.figure)
    cell, figure = figure.pop("cell"), figure | _recount(found.recount)
    scope = structs.asdict(cell) if cell else dict.fromkeys(Cell.__struct_fields__)
    return (
        scope | figure | {"title": found.title, "unit": found.unit, "round": found.round} | _file(found.run, found.file)
    )


def _claim(report: Report, result: ClaimResult) -> ExportRow:
    parts = [
        {
            "subject": claims.subject(result.claim, case),
            "status": case.status,
            "evidence": claims.case_evidence(result.claim, case),
            "cause": case.cause,
            "rounds_needed": case.rounds_needed,
        }
        for case in result.judgements
    ]
    return structs.asdict(result.claim) | {
        "text": claims.statement(report.spec, result.claim),
        "status": result.status,
        "rounds_needed": result.rounds_needed,
        "parts": parts,
        "certainty": result.support.certainty,
        "rounds_to_add": result.rounds_to_add,
    }


def _check(result: CheckResult) -> ExportRow:
    low, high = result.interval or (None, None)
    check = structs.asdict(result.check) | {"cases": msgspec.to_builtins(result.check.cases)}
    check["unmarked"] = result.check.unmarked
    return check | {"low": low, "high": high} | _recount(result.recount) | _file(result.run, result.file)


def _recount(recount: Recount | None) -> ExportRow:
    return {"recomputed": bool(recount and not recount.kept), "stored_as": recount and recount.stored}


def _pair_names(pair: CheckChange) -> ExportRow:
    ours, theirs = (side.check for side in pair.sides)
    return {"name": pair.name, "group": ours.group, "variant": ours.variant, "baseline": theirs.variant}


def _check_pair(pair: CheckChange) -> ExportRow:
    unknown = (None,) * 3
    return {
        **_pair_names(pair),
        "verdict": pair.verdict,
        "reason": verdicts.check_reason(pair),
        **{key: count if pair.cases else None for key, count in pair.outcomes._asdict().items()},
        **dict(zip(("difference_points", "low_points", "high_points"), pair.difference or unknown, strict=True)),
        **dict(zip(("change_pct", "low_pct", "high_pct"), pair.change or unknown, strict=True)),
        **_file(pair.candidate.run, pair.candidate.file),
        **{f"baseline_{key}": value for key, value in _file(pair.baseline.run, pair.baseline.file).items()},
    }


def _flips(pair: CheckChange) -> Iterator[ExportRow]:
    for ours, theirs in pair.flips:
        yield _pair_names(pair) | {
            "case": ours.name,
            "question": ours.question,
            "flip": "gained" if ours.passed else "lost",
            "reason": ours.reason,
            "baseline_reason": theirs.reason,
            "reply": ours.reply,
            "baseline_reply": theirs.reply,
        }


def _run(run: Run, selection: Selection) -> ExportRow:
    manifest = run.manifest
    return {
        "run": run.id,
        "from_report": run.lender,
        "kind": manifest.kind,
        "role": selection.roles[run],
        "finished": run.finished,
        "started": manifest.started,
        "sha256": run.digest,
        "overrides": manifest.overrides,
        "stopping": msgspec.to_builtins(manifest.stopping),
        "credit": manifest.credit,
        "launches": [] if selection.is_withdrawn(run) else msgspec.to_builtins(manifest.launches),
    }


def _sources(report: Report) -> list[ExportRow]:
    blank = dict.fromkeys(("name", "kind", "sha256", "url", "stored", "withheld", "format", "run"))
    rows = [blank | {"name": report.file.document.name, "kind": "spec", "sha256": public_sha256(report.file)}]
    for run in report.selection.used:
        client, own = run.manifest.client, blank | {"run": run.id}
        rows.append(own | {"name": f"runs/{run.folder(report.file.report)}", "kind": "run", "sha256": run.digest})
        rows.append(own | {"name": f"benchproof {client.version}", "kind": "client", "sha256": client.source_sha256})
        rows += [own | structs.asdict(source) for source in run.manifest.sources]
    return rows
