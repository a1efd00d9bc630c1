"""Replicates a report of another project, which is taken to be a stranger's.

`source` opens their project. `propose` verifies and analyses it, and works out all that its spec would do, with no
write and no look at the user's variables or files. Once the user has agreed, `carry_out` puts the spec into the user's
project and measures it. The run keeps their findings, and `analysis/conclusions/replication.py` judges those.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec

from benchproof import api
from benchproof.analysis.compare.setup_facts import setups_of
from benchproof.errors import BenchproofError, InputError
from benchproof.project import Project
from benchproof.record import layout
from benchproof.record.original import Original
from benchproof.record.reader import run_folders
from benchproof.record.secrets import MASK
from benchproof.replicate.files import Copy, TheirFiles
from benchproof.replicate.findings import findings_to_replicate
from benchproof.replicate.own_spec import adopted, as_file, as_yaml, require_measurable
from benchproof.replicate.reach import Reach, reach_of
from benchproof.replicate.shown import on_one_line
from benchproof.replicate.source import Theirs
from benchproof.report.cache import without_cache
from benchproof.report.load import load_report
from benchproof.report.retractions import retractions_in_words
from benchproof.report.words.report import Report
from benchproof.spec.file import SpecFile
from benchproof.spec.load import load_spec, stored_spec
from benchproof.spec.secrets import masked_override, public_sha256, secret_finder, spec_masker
from benchproof.text.whole_files import write_whole

_ADOPTED = "their spec, as it would be copied"


@dataclass(frozen=True, kw_only=True)
class Proposal:
    project: Project
    their_root: Path
    their_report: Report
    original: Original
    lost_runs: list[str]
    file: SpecFile  # the spec that would be measured, with the user's overrides
    dropped: list[str]  # their keys that would have made private text public
    their_overrides: list[str]  # with which their runs were measured
    folder: str  # for the copies
    copies: dict[str, Copy]  # by their places in their project
    left: dict[str, str]  # why a file of theirs is not copied
    reach: Reach
    own_secrets: list[str]  # in the user's overrides. A log of this command must not show them


def propose(theirs: Theirs, report: str, project: Project, overrides: Sequence[str] = ()) -> Proposal:
    try:
        theirs.refuse_links_out()
        with without_cache():  # so that every record is read, and checked against its hash
            found = load_report(theirs.project, report)
        measured_with = _overrides_of(found)
        data, dropped = adopted(load_spec(theirs.project, found.file.report, measured_with))
    except BenchproofError as error:
        raise type(error)(f"Nothing was done, because of this in {theirs.name}:\n{error}") from None
    if not (found.cells or found.checks or found.figures):
        raise InputError(f"In {theirs.name}, {found.file.report} has no results, so there is nothing to replicate.")
    files = TheirFiles(theirs.project.root, found.file.report, data)
    file = as_file(as_yaml(files.relocated(data)), found.file.report, _ADOPTED, overrides)
    require_measurable(file.spec)
    used = files.used_by(file.document.data)
    return Proposal(
        project=project,
        their_root=theirs.project.root,
        their_report=found,
        original=_original(theirs, found, files.folder if used else None),
        lost_runs=theirs.lost_runs(found.file.report),
        file=file,
        dropped=dropped,
        their_overrides=measured_with,
        folder=files.folder,
        copies={place: copy for named in used.values() for place, copy in named.copies.items()},
        left=files.left,
        reach=reach_of(file, project.root, files.folder, used),
        own_secrets=_own_secrets(file),
    )


def carry_out(proposal: Proposal) -> api.Measured:
    """If no run begins, the project is left as it was, so that the command can be given again with other settings."""
    project, file = proposal.project, proposal.file
    # The spec on disk is what a later `run` would start, so it has the user's changes. But it is public too.
    masker = spec_masker(file, project.root)
    public = [masked_override(override, masker) for override in file.overrides]
    text = _heading(proposal.original) + as_yaml(as_file(file.text, file.report, _ADOPTED, public).document.data)
    name = _name(project, file.report, text.encode())
    wanted = {f"{proposal.folder}/{place}": copy for place, copy in proposal.copies.items()}
    new = _absent(project, wanted | {_spec_place(name): Copy(text.encode(), is_program=False)})
    runs, made = project.runs / name, _missing_folders([*new, project.runs / name / layout.ORIGINAL])
    earlier = run_folders(runs)
    try:
        for path, copy in new.items():
            write_whole(path, copy.data)
            if copy.is_program:
                path.chmod(path.stat().st_mode | 0o111)
        sealed = {layout.ORIGINAL: msgspec.json.format(msgspec.json.encode(proposal.original), indent=1) + b"\n"}
        overrides = file.overrides if public != list(file.overrides) else ()
        return api.run(name, project=project.root, overrides=overrides, _sealed_first=sealed)
    finally:
        if run_folders(runs) == earlier:
            _take_back(project, list(new), made)


def _overrides_of(found: Report) -> list[str]:
    """Their spec with these is what they measured. None are taken if their runs differ in them, or one is hidden."""
    each = {tuple(run.manifest.overrides) for run in found.selection.runs("shown") if run.measured}
    overrides = each.pop() if len(each) == 1 else ()
    return list(overrides) if MASK not in str(overrides) and stored_spec(found.file.text, overrides) else []


def _own_secrets(file: SpecFile) -> list[str]:
    """Nothing of their text is hidden, since a command could otherwise hide behind the name of a secret."""
    settings = [variant.engine.settings() for variant in file.spec.variants.values()]
    found = secret_finder(file.spec.masking).find([*settings, *(w.settings() for w in file.spec.workloads.values())])
    given = "\n".join(file.overrides)
    return [secret for secret in found if secret in given and secret not in file.text]


def _original(theirs: Theirs, found: Report, copied_to: str | None) -> Original:
    name, project, used = found.file.report, theirs.project, found.selection.used
    paths = [project.spec_path(name), *(project.runs / run.folder(name) / layout.SUMS for run in used)]
    days = sorted(day for run in used for day in run.measured_days)
    return Original(
        report=name,
        title=found.spec.title,
        source=theirs.name,
        is_folder=theirs.is_folder,
        commit=theirs.commit,
        is_uncommitted=theirs.is_folder and bool(theirs.commit) and not all(map(theirs.is_committed, paths)),
        author=theirs.author,
        credits=list(dict.fromkeys(run.manifest.credit for run in used if run.manifest.credit)),
        days=list(dict.fromkeys((*days[:1], *days[-1:]))),
        spec_sha256=public_sha256(found.file),
        runs={run.folder(name): run.digest for run in used},
        copied_to=copied_to,
        simulated=found.simulated,
        retractions=[*map(str, retractions_in_words(found))],
        baseline=found.spec.baseline,
        noise_band_pct=found.spec.noise_band_pct,
        setups=setups_of(found.cells),
        findings=findings_to_replicate(found.conclusions),
    )


def _heading(original: Original) -> str:
    commit = f", at commit {original.commit}" if original.commit else ""
    return f"# {on_one_line(f'A replication of {original.report} in {original.source}{commit}.')}\n"


def _spec_place(name: str) -> str:
    return f"specs/{name}.yml"


def _name(project: Project, report: str, text: bytes) -> str:
    """The first that is free. The same replication again joins its earlier runs, whose page lists each attempt."""
    taken = project.reports()
    for number in count():
        name = report + ("", "-replication", f"-replication-{number}")[min(number, 2)]
        if taken[name].read_bytes() == text if name in taken else not (project.runs / name).exists():
            return name
    raise AssertionError


def _absent(project: Project, files: dict[str, Copy]) -> dict[Path, Copy]:
    absent = {}
    for place, copy in files.items():
        path = project.inside(project.root / place)
        if not path.exists():
            absent[path] = copy
        elif not path.is_file() or path.read_bytes() != copy.data:
            raise InputError(f"{place} is no longer a true copy of their file. Move it away, and try again.")
    return absent


def _missing_folders(paths: list[Path]) -> list[Path]:
    """The deepest first."""
    return sorted({folder for path in paths for folder in path.parents if not folder.exists()}, reverse=True)


def _take_back(project: Project, files: list[Path], folders: list[Path]) -> None:
    for path in files:
        path.unlink(missing_ok=True)
    for folder in folders:
        with suppress(OSError):  # something else has come to use it
            if folder == project.runs and not run_folders(folder):
                shutil.rmtree(folder)  # it has only the notes for git that go with runs
            else:
                folder.rmdir()
