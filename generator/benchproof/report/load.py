"""Reads a report's spec and runs, refusing altered data, and has them analysed."""

from dataclasses import replace

from benchproof.analysis.pipeline import analyse
from benchproof.analysis.reduce.rounds import Reduced
from benchproof.analysis.reduce.runs import Run, reduce_in
from benchproof.analysis.report import Report
from benchproof.errors import BenchproofError, InputError, IntegrityError, suggest
from benchproof.project import Project
from benchproof.record import layout
from benchproof.record.reader import StoredRun, in_order, run_folders
from benchproof.record.secrets import MASK
from benchproof.record.verify import audit
from benchproof.report.cache import Cached
from benchproof.report.cores import on_all_cores
from benchproof.scoring.recount import Recounted, recount
from benchproof.spec.file import SpecFile
from benchproof.spec.load import load_spec, stored_spec
from benchproof.spec.model import Spec


def load_report(project: Project, name: str) -> Report:
    return load_whole(project, load_spec(project, name))


def load_whole(project: Project, file: SpecFile) -> Report:
    return analyse(file, load_runs(project, file), None, _strays(project), load_lenders(project, file))


def load_run(project: Project, file: SpecFile, run: str | None) -> Report:
    """One run, judged alone. By default the latest."""
    runs = load_runs(project, file)
    ids = [one.id for one in runs]
    if not ids:
        raise BenchproofError(f"There is no run to judge. Measure one with `benchproof run {file.report}`.")
    if run is not None and run not in ids:
        raise InputError(f"--run: {file.report} has no run '{run}'. {suggest(run, ids[-5:])}")
    return analyse(file, runs, run or ids[-1], _strays(project), load_lenders(project, file))


def load_runs(project: Project, file: SpecFile) -> list[Run]:
    found = audit(project.inside(project.runs / file.report), file.spec.runs.exclude)
    if found.faults:
        raise IntegrityError("\n".join(found.faults))
    return _reduce_runs(found.runs)


def load_lenders(project: Project, file: SpecFile, borrowers: tuple[str, ...] = ()) -> dict[str, Report]:
    """The reports that its variants come `from`, each analysed as its own page is."""
    lenders, chain = {}, (*borrowers, file.report)
    for variant, name in ((key, one.origin.report) for key, one in file.spec.variants.items() if one.origin):
        where = f"{file.document.name}: variants.{variant}.from"
        if name in chain:
            raise InputError(f"{where}: reports can't take results in a circle: {', '.join((*chain, name))}.")
        if name not in project.reports():
            raise InputError(f"{where}: there is no report '{name}'. {suggest(name, project.reports())}")
        if name not in lenders:
            other = load_spec(project, name)
            runs = [replace(run, lender=name) for run in load_runs(project, other)]
            lenders[name] = analyse(other, runs, None, _strays(project), load_lenders(project, other, chain))
    return lenders


def _strays(project: Project) -> dict[str, list[Run]]:
    """The runs in folders that no spec names. `verify` tells of any that are damaged."""
    named = project.reports()
    audits = {one.name: audit(project.inside(one)) for one in run_folders(project.runs) if one.name not in named}
    return {name: _reduce_runs(found.runs) for name, found in audits.items() if not found.faults}


def _reduce_runs(runs: list[StoredRun]) -> list[Run]:
    by_id = {stored.id: stored for stored in runs}
    return [_reduce_run(stored, by_id) for stored in in_order(runs)]


def _reduce_run(stored: StoredRun, by_id: dict[str, StoredRun]) -> Run:
    """The run's files must have been checked against their hashes, which stand for them in the cache."""

    def reduce(name: str) -> tuple[str, Reduced]:
        return name, reduce_in(stored.manifest, stored.round(name))

    rounds = Cached(list[tuple[str, Reduced]], stored.digest, stored.manifest).get_or(
        lambda: on_all_cores(reduce, stored.files("rounds"), least=100)
    )
    again = Recounted([], [])
    if stored.files(layout.FINDINGS):
        named = (figure.reference_run for _, findings in stored.findings() for figure in findings.figures)
        references = [by_id[run].digest for run in named if run in by_id]
        again = Cached(Recounted, stored.digest, references).get_or(lambda: recount(stored, by_id))
    return Run(
        id=stored.id,
        manifest=stored.manifest,
        digest=stored.digest,
        closed=stored.closed,
        sums=stored.sums,
        rounds=rounds,
        findings=again.findings,
        recounts=dict(again.recounts),
        journal=stored.journal(),
        unsealed=stored.unsealed(),
        spec=_spec_then(stored),
        spec_masked=layout.SPEC in stored.sums and MASK.encode() in stored.read(layout.SPEC),
    )


def _spec_then(stored: StoredRun) -> Spec | None:
    if layout.SPEC not in stored.sums:
        return None
    overrides = stored.manifest.overrides if stored.manifest.kind == "measured" else ()
    return stored_spec(stored.read(layout.SPEC).decode(errors="replace"), tuple(overrides))
