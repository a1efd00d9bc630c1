"""Stores the clients' rounds as a run of the report `load-clients`, with each request and benchproof's own delay."""

import json
from collections.abc import Iterator

import msgspec
from msgspec import structs

from bench.accuracy import FULLEST, RESULTS, case_of, record_path
from bench.clients import WORKLOAD, Reported
from bench.server import ROOT
from benchproof.project import Project
from benchproof.record.hashes import sha256
from benchproof.record.masking import Masker
from benchproof.record.reader import open_runs
from benchproof.record.types import Cell, Figure, Findings, Launch, Round, Source
from benchproof.record.writer import RunWriter, exclusive

REPORT = "load-clients"
_AGAINST_THE_LOG = {
    "ttft_error_p50_ms": ("TTFT p50, reported less true", "ms"),
    "ttft_error_p99_ms": ("TTFT p99, reported less true", "ms"),
    "true_tok_s": ("Throughput by the server's log", "tok/s"),
}


def publish() -> Iterator[str]:
    """It is an import, since `benchproof run` took only a third of the rounds. It replaces the earlier ones."""
    project, data = Project(ROOT), RESULTS.read_bytes()
    results, folder = json.loads(data), project.runs / REPORT
    spec, rows = project.spec_path(REPORT).read_text(encoding="utf-8"), results["rounds"]
    with exclusive(project.runs):
        earlier = [run.id for run in open_runs(folder)]
        writer = RunWriter.create(folder, "imported", spec, Masker(ROOT), replaces=earlier)
        for row in rows:
            if case_of(row) != FULLEST:  # its records would take 13 MB, so it has only its figures
                writer.add_round(_round(row))
        figures = [
            Figure(metric=metric, value=row[metric], title=title, unit=unit, cell=_cell(row), source=RESULTS.name)
            for row in results["medians"]
            for metric, (title, unit) in _AGAINST_THE_LOG.items()
        ]
        writer.add_findings(Findings(figures=figures))
        stored = writer.add_file(f"sources/{RESULTS.name}", data)
        writer.update(
            launches=[
                Launch(id=name, variant=name, mode="imported", settings={"hardware": results["cpu"]}, simulated=True)
                for name in dict.fromkeys(row["client"] for row in rows)
            ],
            sources=[Source(name=RESULTS.name, kind="import", sha256=sha256(data), stored=stored)],
            workloads={_cell(row).workload: WORKLOAD for row in rows},
            interleaved=True,
            credit="They are this project's own, from make bench.",
            measured_on=rows[-1]["started"][:10],
        )
        writer.close()
    yield f"Stored in runs/{REPORT}/{writer.manifest.run}."


def _cell(row: Reported) -> Cell:
    return Cell(variant=row["client"], workload="paced-tls" if row["tls"] else "paced", concurrency=row["streams"])


def _round(row: Reported) -> Round:
    record = msgspec.json.decode(record_path(row["client"], case_of(row), row["round"]).read_bytes(), type=Round)
    own = {"cell": _cell(row), "number": row["round"], "launch": row["client"], "started": row["started"]}
    return structs.replace(record, **own, source=RESULTS.name)
