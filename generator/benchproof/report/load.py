"""Reads a report's spec and runs, refusing altered data, and has them analysed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchproof.analysis.reduce.rounds import Reduced
from benchproof.analysis.reduce.runs import Run, reduce_in
from benchproof.analysis.report import Prose, Report, analyse
from benchproof.errors import InputError, IntegrityError
from benchproof.project import Project
from benchproof.record.reader import StoredRun, in_order
from benchproof.record.verify import audit
from benchproof.report.cache import Entry
from benchproof.spec.load import SpecFile, load_spec


@dataclass(frozen=True)
class Loaded:
    file: SpecFile
    report: Report
    prose: Prose


def load_report(project: Project, name: str) -> Loaded:
    file = load_spec(project, name)
    runs = load_runs(project, file)
    with naming(file):
        report = analyse(file.spec, runs)
        return Loaded(file, report, report.prose())


def load_runs(project: Project, file: SpecFile) -> list[Run]:
    found = audit(project.inside(project.runs / file.report), file.spec.runs.exclude)
    if found.faults:
        raise IntegrityError("\n".join(found.faults))
    return [reduce_run(stored) for stored in in_order(found.runs)]


def reduce_run(stored: StoredRun) -> Run:
    """The run's files must have been checked against their hashes, which stand for them in the cache."""
    rounds = Entry(list[tuple[str, Reduced]], stored.digest, stored.manifest).get_or(
        lambda: [(name, reduce_in(stored.manifest, stored.round(name))) for name in stored.files("rounds")]
    )
    return Run(
        id=stored.id,
        manifest=stored.manifest,
        digest=stored.digest,
        closed=stored.closed,
        sums=stored.sums,
        rounds=rounds,
        findings=list(stored.findings()),
        journal=stored.journal(),
        unsealed=stored.unsealed(),
    )


@contextmanager
def naming(file: SpecFile) -> Iterator[None]:
    """The analysis names the key that is at fault; this adds the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file.document.name}: {error}") from None
