"""Finds the run that `--resume` finishes or `--extend` adds to, and makes sure that the measurement is the same one."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec import json

from benchproof.errors import InputError, IntegrityError
from benchproof.measure.run.plan import Only
from benchproof.record import layout
from benchproof.record.lineage import latest_measured
from benchproof.record.masking import Masker
from benchproof.record.reader import StoredRun, open_run, open_runs
from benchproof.record.secrets import MASK
from benchproof.record.tags import KEY_ADVICE, same_key, same_value
from benchproof.record.types import Source
from benchproof.spec.file import SpecFile
from benchproof.spec.load import parse_spec
from benchproof.spec.model import Spec
from benchproof.spec.secrets import masked_keys, masked_override, masked_text
from benchproof.text import wording

Continuing = Literal["--resume", "--extend"]

_SHOWN = 5


def advice(report: str) -> str:
    return f"`benchproof run {shlex.quote(report)} --resume` finishes it."


def unfinished_run(folder: Path) -> StoredRun:
    latest = _latest(folder, "--resume")
    if not (unfinished := [run for run in latest if not run.finished]):
        raise InputError(
            f"--resume: the last run, {latest[-1].id}, is finished. Leave the option out to begin another."
        )
    return unfinished[-1]


def runs_to_extend(folder: Path) -> list[StoredRun]:
    """The last run, after any that it extends."""
    last = _latest(folder, "--extend")[-1]
    if not last.finished:
        raise InputError(f"--extend: the last run, {last.id}, is incomplete. {advice(folder.name)}")
    return [*extended_by(last), last]


def extended_by(run: StoredRun) -> list[StoredRun]:
    folders = [run.folder.with_name(name) for name in run.manifest.extends]
    if gone := [folder.name for folder in folders if not folder.is_dir()]:
        raise InputError(f"Run {run.id} extends run {gone[0]}, which is gone. Restore it, or begin a new run.")
    return [*map(open_run, folders)]


def _latest(folder: Path, option: Continuing) -> list[StoredRun]:
    runs = {run.id: run for run in open_runs(folder)}
    latest = [runs[name] for name in latest_measured([run.manifest for run in runs.values()]) if name in runs]
    if not latest:
        raise InputError(f"{option}: runs/{folder.name} has no measured run. Leave the option out to begin one.")
    return latest


def recorded_overrides(run: StoredRun, option: Continuing) -> list[str]:
    if hidden := [text.partition("=")[0] for text in run.manifest.overrides if MASK in text]:
        raise InputError(
            f"{option}: `--set {hidden[0]}` held a private value, which the run doesn't keep. Give every --set again."
        )
    return run.manifest.overrides


def check_same(
    run: StoredRun, file: SpecFile, only: Only, sources: list[Source], masker: Masker, option: Continuing
) -> None:
    """Both specs are compared as a run would store them now, and their hidden values by their tags."""
    if layout.SPEC not in run.sums:
        raise IntegrityError(f"{option}: run {run.id} has no spec. Begin a new run.")
    if run.manifest.disclosed is not None:  # what the run hid can only be compared by its tag
        masker = masker.disclosing_at_most(run.manifest.disclosed)

    def as_stored(text: str, name: str, overrides: Iterable[str]) -> Spec:
        masked_overrides = [masked_override(override, masker) for override in overrides]
        return parse_spec(masked_text(text, masker), name, masked_overrides, file.document.schema)

    stored_text = run.read(layout.SPEC).decode()
    try:
        stored = parse_spec(stored_text, f"run {run.id}", run.manifest.overrides, file.document.schema)
        then = as_stored(stored_text, f"run {run.id}", run.manifest.overrides)
    except InputError:
        raise InputError(
            f"{option}: the spec stored in run {run.id} can't be read back, as when an earlier release masked part of "
            "it. The run still renders. Begin a new one."
        ) from None
    now = as_stored(file.text, file.document.name, file.overrides)
    # An extension says for itself how many rounds it takes, and of which cells.
    free = dict.fromkeys(("rounds", "max_rounds") if option == "--extend" or run.manifest.extends else ())
    changes = list(_changes(then.measurement() | free, now.measurement() | free, ()))
    # An older run holds some private values in the clear, and has no tags for those.
    same = _same_hidden_values(masked_keys(stored, masker) | run.manifest.masked, masked_keys(file.spec, masker))
    changes += [f"{key}, which is masked, has another value" for key, equal in same.items() if equal is False]
    if option == "--resume" and only.words() != run.manifest.only:
        changes.append(f"--only was {', '.join(run.manifest.only) or 'not given'}")
    hashes, names = {source.sha256 for source in sources}, {source.name for source in sources}
    # With `--only`, an extension may not need every tokenizer.
    needed = (source for source in run.manifest.sources if only.words() == run.manifest.only or source.name in names)
    changes += [f"{source.name} has other contents" for source in needed if source.sha256 not in hashes]
    if changes:
        refuse(run, changes, option)
    if unknown := [key for key, equal in same.items() if equal is None]:
        raise InputError(
            f"{option}: it can't be told whether {wording.listing(unknown, _SHOWN)} changed since run {run.id}, which "
            f"hid the values under another key. {KEY_ADVICE} Without that run's key, begin a new run."
        )


def _same_hidden_values(then: dict[str, str], now: dict[str, str]) -> dict[str, bool | None]:
    """For each hidden key, whether it has the value that it had. None if its two tags can't be compared."""
    same: dict[str, bool | None] = {}
    for key, tag in now.items():
        # A value that all variants shared has one tag, under `engine`.
        shared = (
            old for path, old in then.items() if path.startswith("engine.") and key.endswith(path[len("engine") :])
        )
        if earlier := then.get(key) or next(shared, None):
            same[key] = same_value(tag, earlier)
        else:
            same[key] = False if then and all(same_key(tag, old) for old in then.values()) else None
    return same


def refuse(run: StoredRun, changes: list[str], option: Continuing) -> None:
    shown = [*changes[:_SHOWN], *([f"and {len(changes) - _SHOWN} more"] if len(changes) > _SHOWN else [])]
    lines = "".join(f"\n  {change}" for change in shown)
    raise InputError(
        f"{option}: the measurement has changed since run {run.id} began:{lines}\nUndo that, or begin a new run."
    )


def _changes(then: Any, now: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from _changes(then.get(key), now.get(key), (*path, key))
    elif then != now:
        was, is_now = ("not set" if value is None else json.encode(value).decode()[:80] for value in (then, now))
        yield f"{'.'.join(path)} was {was}, and is {is_now}"
