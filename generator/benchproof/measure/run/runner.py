"""Opens a run or resumes one, measures what its stopping rule asks for, and closes the run however that ends."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TextIO

from benchproof.engines.hosts.facts import this_host
from benchproof.errors import BenchproofError
from benchproof.measure.run import resume
from benchproof.measure.run.preparation import Preparation
from benchproof.measure.run.schedule import Schedule
from benchproof.measure.run.stopping import RoundsDue
from benchproof.measure.run.visits import Visits
from benchproof.record.hashes import source_sha256
from benchproof.record.masking import Masker
from benchproof.record.reader import StoredRun
from benchproof.record.writer import RunWriter, now
from benchproof.spec.secrets import masked_keys, masked_override, masked_text


@dataclass(frozen=True)
class Ending:
    run: str
    failures: list[str]  # engines that died, and rounds with no valid request
    stop_reason: str | None


def create(prepared: Preparation, masker: Masker) -> RunWriter:
    file = prepared.file
    if prepared.extended:
        _require_same(prepared, prepared.extended[-1], masker, "--extend")
    fields: dict[str, Any] = {
        "sources": prepared.sources,
        "notes": prepared.warnings,
        "masked": masked_keys(file.spec, masker),
    }
    fields["overrides"] = [masked_override(override, masker) for override in file.overrides]
    fields |= prepared.manifest_fields()
    return RunWriter.create(prepared.folder, "measured", masked_text(file.text, masker), masker, this_host(), **fields)


def reopen(prepared: Preparation, run: StoredRun, masker: Masker) -> RunWriter:
    _require_same(prepared, run, masker, "--resume")
    writer = RunWriter.reopen(run, masker)
    writer.update(notes=list(dict.fromkeys((*run.manifest.notes, _resumption(run, masker), *prepared.warnings))))
    return writer


def _require_same(prepared: Preparation, run: StoredRun, masker: Masker, option: resume.Continuing) -> None:
    resume.check_same(run, prepared.file, prepared.plan.only, prepared.sources, masker, option)
    if changes := prepared.changes_since(run, masker):
        resume.refuse(run, changes, option)


def measure(
    prepared: Preparation, writer: RunWriter, earlier: StoredRun | None, deadline: float | None, out: TextIO
) -> Ending:
    """`earlier` is the run as it stood, if it is being resumed. `deadline` is on the monotonic clock."""
    say = partial(print, file=out, flush=True)
    with _closing(writer, say):
        for warning in prepared.warnings:
            say(warning)
        due = RoundsDue(prepared.plan, prepared.rule, writer, prepared.workloads.is_done)
        schedule = Schedule(prepared.workloads.weight, prepared.forecast, deadline)
        visits = Visits(prepared, schedule, writer, out)
        _recall(prepared, earlier)
        visits.take_all(due)
        unchecked = any(prepared.checks.pending(variant, writer) for variant in prepared.plan.checked)
        reason = (visits.loss or "an engine failed") if unchecked or due.untaken() else None
        reason = "the code of a check failed" if prepared.checks.broken else reason
        if schedule.last_round is not None:
            reason = f"its time limit ended it after round {schedule.last_round}"
        writer.close(reason)
    return Ending(writer.manifest.run, visits.failures, reason)


def _recall(prepared: Preparation, earlier: StoredRun | None) -> None:
    """An extension takes rounds of its own, but with the workers that its cells had."""
    for run in prepared.extended:
        for _, round_ in run.rounds():
            prepared.workloads.executor.recall(round_)
    for _, round_ in earlier.rounds() if earlier else ():
        prepared.workloads.executor.recall(round_)
        prepared.workloads.recall(round_)


@contextmanager
def _closing(writer: RunWriter, say: Callable[[str], None]) -> Iterator[None]:
    """Seals a run that stops early. If even that fails, the run reads as one that was killed."""
    try:
        yield
    except BaseException as error:
        reason = "it was interrupted" if isinstance(error, KeyboardInterrupt) else "benchproof met an error"
        with suppress(OSError):
            writer.close("the disk was full" if _is_full(error) else reason)
        with suppress(OSError):  # the terminal may be gone
            manifest = writer.manifest
            say(f"Run {manifest.run} keeps the rounds that it had finished. {resume.advice(manifest.report)}")
        raise


@contextmanager
def minding_the_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if _is_full(error):
            raise BenchproofError(f"The disk is full ({error.strerror}). Free some space first.") from None
        raise


def _is_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _resumption(run: StoredRun, masker: Masker) -> str:
    client = run.manifest.client
    has_moved = client.host and masker.host(client.host).id != masker.host(this_host()).id
    elsewhere = ", on another host" if has_moved else ""
    other_build = f", by benchproof's source {source_sha256()[:12]}" if client.source_sha256 != source_sha256() else ""
    stored = len(run.files("rounds"))
    kept = f"{stored} {'measurement' if stored == 1 else 'measurements'} (each is one round of one cell)"
    return f"Resumed at {now()}{elsewhere}{other_build}, after {kept}."
