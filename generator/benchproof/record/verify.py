"""Rehashes a report's runs, and names everything that is not as it was sealed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchproof.errors import IntegrityError
from benchproof.record import layout
from benchproof.record.lineage import deleted_runs
from benchproof.record.reader import StoredRun, describe, in_order, open_run, run_folders


@dataclass
class Audit:
    runs: list[StoredRun] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def audit(report_folder: Path, excluded: Collection[str] = ()) -> Audit:
    """A deleted run is a fault unless the spec excludes it, in which case the page says that it was deleted."""
    found = Audit()
    folders = run_folders(report_folder)
    for folder in folders:
        one = audit_run(folder)
        found.runs += one.runs
        found.faults += one.faults
        found.notes += one.notes
    found.faults += _broken_chain(found.runs, {folder.name for folder in folders}, excluded)
    if len(found.runs) == len(folders) and (
        more := deleted_runs([r.manifest for r in in_order(found.runs)], excluded)[1]
    ):
        found.faults.append(
            f"runs/{report_folder.name}: later runs counted {more} more before them than are here. "
            "Restore those, or list them under `runs.exclude` in the spec."
        )
    return found


def audit_run(folder: Path) -> Audit:
    """One run by itself, whatever has become of the others."""
    try:
        run = open_run(folder)
    except IntegrityError as error:
        return Audit(faults=[str(error)])
    found = Audit([run], [*_changed(run)])
    if run.closed:
        found.faults += [f"{describe(folder, name)}: extra: SHA256SUMS does not list it." for name in run.unsealed()]
    else:
        found.notes.append(f"{describe(folder, '')}: unfinished, so its manifest is not sealed.")
        found.notes += [f"{describe(folder, name)}: unsealed, and ignored." for name in run.unsealed()]
    return found


def _changed(run: StoredRun) -> Iterator[str]:
    if run.manifest.run != run.id:
        yield f"{describe(run.folder, layout.MANIFEST)}: it belongs to run {run.manifest.run}. Restore that name."
    for name in run.sums:
        try:
            run.read(name)
        except IntegrityError as error:
            yield str(error)


def _broken_chain(runs: list[StoredRun], present: set[str], excluded: Collection[str]) -> list[str]:
    digests = {run.id: run.digest for run in runs}
    faults: dict[str, str] = {}
    for run in runs:
        for earlier, digest in run.manifest.earlier_runs.items():
            where = f"runs/{run.folder.parent.name}/{earlier}"
            if earlier not in present and earlier not in excluded:
                remedy = "Restore it, or list it under `runs.exclude` in the spec."
                faults.setdefault(earlier, f"{where}: deleted, though run {run.id} came after it. {remedy}")
            elif digest is not None and digests.get(earlier, digest) != digest:
                faults.setdefault(earlier, f"{where}/{layout.SUMS}: changed since run {run.id} recorded its digest.")
    return list(faults.values())
