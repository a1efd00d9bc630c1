"""Finds the run that `--resume` finishes, and makes sure that the measurement is still the same one."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import json

from benchproof.errors import InputError, IntegrityError
from benchproof.measure.run.plan import Only
from benchproof.record import layout
from benchproof.record.lineage import latest_measured
from benchproof.record.masking import Masker
from benchproof.record.reader import StoredRun, open_runs
from benchproof.record.repair import could_have_been
from benchproof.record.secrets import MASK
from benchproof.record.tags import same_value
from benchproof.record.types import Source
from benchproof.spec.file import SpecFile
from benchproof.spec.load import parse_spec
from benchproof.spec.secrets import masked_keys, masked_override, masked_text

_SHOWN = 5


def advice(report: str) -> str:
    return f"`benchproof run {shlex.quote(report)} --resume` finishes it."


def unfinished_run(folder: Path) -> StoredRun:
    runs = {run.id: run for run in open_runs(folder)}
    latest = [runs[name] for name in latest_measured([run.manifest for run in runs.values()]) if name in runs]
    if not latest:
        raise InputError(f"--resume: runs/{folder.name} has no measured run. Leave the option out to begin one.")
    if not (unfinished := [run for run in latest if not run.finished]):
        raise InputError(
            f"--resume: the last run, {latest[-1].id}, is finished. Leave the option out to begin another."
        )
    return unfinished[-1]


def recorded_overrides(run: StoredRun) -> list[str]:
    if hidden := [text.partition("=")[0] for text in run.manifest.overrides if MASK in text]:
        raise InputError(
            f"--resume: `--set {hidden[0]}` held a secret, which the run doesn't keep. Give every --set again."
        )
    return run.manifest.overrides


def check_same(run: StoredRun, file: SpecFile, only: Only, sources: list[Source], masker: Masker) -> list[str]:
    """The stored spec is masked, so the present one is compared in that form, and its secrets by their tags.

    Returns notes on what could not be compared.
    """
    if layout.SPEC not in run.sums:
        raise IntegrityError(f"--resume: run {run.id} has no spec. Begin a new run.")
    try:
        then = parse_spec(run.read(layout.SPEC).decode(), f"run {run.id}", run.manifest.overrides, file.document.schema)
    except InputError:
        raise InputError(
            f"--resume: the spec stored in run {run.id} can't be read back, as when an earlier release masked part of "
            "it. The run still renders. Begin a new one."
        ) from None
    overrides = [masked_override(override, masker) for override in file.overrides]
    now = parse_spec(masked_text(file.text, masker), file.document.name, overrides, file.document.schema)
    changes = list(_changes(then.measurement(), now.measurement(), ()))
    same = {key: same_value(tag, run.manifest.masked.get(key)) for key, tag in masked_keys(file.spec, masker).items()}
    changes += [f"{key}, which is masked, has another value" for key, equal in same.items() if equal is False]
    if only.words() != run.manifest.only:
        changes.append(f"--only was {', '.join(run.manifest.only) or 'not given'}")
    hashes = {source.sha256 for source in sources}
    changes += [f"{source.name} has other contents" for source in run.manifest.sources if source.sha256 not in hashes]
    if changes:
        refuse(run, changes)
    unknown = ", ".join(key for key, equal in same.items() if equal is None)
    return [f"On resuming, these masked keys could not be compared with the run's: {unknown}."] if unknown else []


def refuse(run: StoredRun, changes: list[str]) -> None:
    shown = [*changes[:_SHOWN], *([f"and {len(changes) - _SHOWN} more"] if len(changes) > _SHOWN else [])]
    lines = "".join(f"\n  {change}" for change in shown)
    raise InputError(
        f"--resume: the measurement has changed since run {run.id} began:{lines}\n"
        f"Restore it (the run's folder has its {layout.SPEC}), or begin a new run."
    )


def _changes(then: Any, now: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from _changes(then.get(key), now.get(key), (*path, key))
    elif then != now and not _was_masked(then, now):
        was, is_now = ("not set" if value is None else json.encode(value).decode()[:80] for value in (then, now))
        yield f"{'.'.join(path)} was {was}, and is {is_now}"


def _was_masked(then: Any, now: Any) -> bool:
    """An earlier release masked more than this one does."""
    return MASK in str(then) and could_have_been(json.encode(then).decode(), json.encode(now).decode())
