"""Carries out a spec: checks it, opens a run or resumes one, measures, and closes the run however that ends."""

import errno
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TextIO

from msgspec import structs

from benchproof.engines.deploy.launcher import Launcher
from benchproof.engines.driver import Driver
from benchproof.engines.registry import make_driver
from benchproof.engines.validate import engine_problems, unknown_drivers
from benchproof.errors import BenchproofError, InputError
from benchproof.measure.checks.suite import Checks
from benchproof.measure.host import this_host
from benchproof.measure.run import preflight, resume
from benchproof.measure.run.forecast import forecast
from benchproof.measure.run.launches import new_launch
from benchproof.measure.run.only import EVERYTHING, Only
from benchproof.measure.run.plan import Plan, Turn, make_plan, plan_problems
from benchproof.measure.run.provenance import changed_since, model_revision
from benchproof.measure.run.schedule import Schedule
from benchproof.measure.run.visits import Turns, Work
from benchproof.measure.run.workloads import Workloads
from benchproof.project import Project
from benchproof.record.hashes import source_sha256
from benchproof.record.reader import StoredRun
from benchproof.record.redact import Redactor
from benchproof.record.writer import RunWriter, exclusive, now
from benchproof.spec.load import SpecFile, load_spec
from benchproof.spec.model import Spec
from benchproof.spec.secrets import spec_redactor


@dataclass(frozen=True)
class Order:
    """What the command line asks for."""

    report: str
    overrides: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    time_limit_s: float | None = None
    resume: bool = False


@dataclass(frozen=True)
class Outcome:
    file: SpecFile
    run: str
    failures: list[str]  # engines that died, and rounds with no valid request
    stop_reason: str | None


def checked_plan(file: SpecFile, only: Only = EVERYTHING) -> tuple[Plan, dict[str, Driver]]:
    """The plan and each variant's driver, or one error that lists all that stands in their way."""
    file.document.fail_on([*plan_problems(file.spec), *engine_problems(file)])
    plan = make_plan(file.spec, only)
    if not plan.variants and only.words():
        raise InputError("--only: the spec pairs none of those variants with those workloads.")
    return plan, {name: make_driver(file.spec.variants[name].engine) for name in plan.variants}


def plan_fields(spec: Spec, plan: Plan) -> dict[str, Any]:
    """The fields of a manifest that the plan decides."""
    return {
        "design": spec.design(),
        "only": plan.only.words(),
        "planned": list(plan.cells),
        "planned_rounds": spec.rounds,
        "interleaved": plan.interleaved,
        "workloads": {name: workload.settings() for name, workload in spec.workloads.items()},
    }


def run_report(project: Project, order: Order, out: TextIO) -> Outcome:
    deadline = None if order.time_limit_s is None else time.monotonic() + order.time_limit_s
    folder = project.inside(project.runs / project.spec_path(order.report).stem)
    with _minding_the_disk(), exclusive(project.runs), ExitStack() as cleanup:
        earlier = resume.unfinished_run(folder) if order.resume else None
        file, only = _ordered(project, order, earlier)
        redactor = spec_redactor(file, project.root)
        with redacted_errors(redactor):
            job = _Job(project, file, only, redactor, out, cleanup)
            writer = job.reopen(earlier) if earlier else job.create()
        return job.measure(writer, earlier, deadline)


def _ordered(project: Project, order: Order, earlier: StoredRun | None) -> tuple[SpecFile, Only]:
    """A resumed run keeps its --set and --only, unless they are given again."""
    overrides = order.overrides or (resume.recorded_overrides(earlier) if earlier else ())
    file = load_spec(project, order.report, overrides, unknown_drivers)
    return file, Only.parse(file.spec, order.only or (earlier.manifest.only if earlier else ()))


@contextmanager
def redacted_errors(redactor: Redactor) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(redactor.text(str(error))) from None


class _Job:
    """Making one checks all that can be checked before the first launch."""

    def __init__(
        self, project: Project, file: SpecFile, only: Only, redactor: Redactor, out: TextIO, cleanup: ExitStack
    ) -> None:
        self._folder = project.runs / file.report
        self._file = file
        self._redactor = redactor
        self._out = out
        self._plan, drivers = checked_plan(file, only)
        self._workloads = cleanup.enter_context(closing(Workloads(file.spec, project.root)))
        self._checks = Checks(file.spec, project.root, self._folder)
        self._launchers = preflight.place(drivers, project, self._say)
        self._sources = list(dict.fromkeys((*self._workloads.prepare(self._plan, drivers), *self._checks.sources)))
        preflight.check_loads(self._plan, self._launchers, self._workloads)
        self._warnings = list(preflight.warnings(self._launchers))
        self._forecast = forecast(file.spec, self._plan, self._workloads, self._folder)

    def create(self) -> RunWriter:
        file = self._file
        fields = {"overrides": list(file.overrides), "sources": self._sources, "notes": self._warnings}
        fields |= plan_fields(file.spec, self._plan)
        return RunWriter.create(self._folder, "measured", file.text, self._redactor, this_host(), **fields)

    def reopen(self, run: StoredRun) -> RunWriter:
        resume.check_same(run, self._file, self._plan.only, self._sources, self._redactor)
        if changes := [c for name, launcher in self._launchers.items() for c in _changes(run, name, launcher)]:
            resume.refuse(run, changes)
        for _, round_ in run.rounds():
            self._workloads.recall(round_)
        writer = RunWriter.reopen(run, self._redactor)
        writer.update(notes=list(dict.fromkeys((*run.manifest.notes, _resumption(run), *self._warnings))))
        return writer

    def measure(self, writer: RunWriter, earlier: StoredRun | None, deadline: float | None) -> Outcome:
        with _closing(writer, self._say):
            for warning in self._warnings:
                self._say(warning)
            schedule = Schedule(self._turns_left(), self._workloads.weight, self._forecast, deadline)
            work = Work(self._file.spec, self._launchers, self._workloads, self._checks, self._plan.checked)
            turns = Turns(work, schedule, writer, self._out)
            for _, round_ in earlier.rounds() if earlier else ():
                turns.recall(round_)
            turns.take_all()
            unchecked = any(self._checks.pending(variant, writer) for variant in self._plan.checked)
            reason = "an engine failed" if unchecked or any(self._turns_left()) else None
            if schedule.last_round is not None:
                reason = f"its time limit ended it after round {schedule.last_round}"
            writer.close(reason)
        return Outcome(self._file, writer.manifest.run, turns.failures, reason)

    def _turns_left(self) -> Iterator[Turn]:
        for turn in self._plan.turns:
            if steps := tuple(step for step in turn.steps if not self._workloads.is_done(step)):
                yield Turn(turn.variant, steps)

    def _say(self, message: str) -> None:
        print(message, file=self._out, flush=True)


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
def _minding_the_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if _is_full(error):
            raise BenchproofError(f"The disk is full ({error.strerror}). Free some space first.") from None
        raise


def _is_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _changes(run: StoredRun, variant: str, launcher: Launcher) -> list[str]:
    launch = structs.replace(new_launch(0, variant, launcher), model_revision=model_revision(launcher))
    return changed_since(run.manifest.launches, launch)


def _resumption(run: StoredRun) -> str:
    client = run.manifest.client
    elsewhere = ", on another host" if client.host and client.host.id != this_host().id else ""
    other_build = f", by benchproof's source {source_sha256()[:12]}" if client.source_sha256 != source_sha256() else ""
    stored = len(run.files("rounds"))
    kept = f"{stored} {'measurement' if stored == 1 else 'measurements'} (each is one round of one cell)"
    return f"Resumed at {now()}{elsewhere}{other_build}, after {kept}."
