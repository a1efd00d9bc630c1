"""Carries out a plan, turn by turn, into a new run."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TextIO

from msgspec import structs

from benchproof.engines.driver import Driver
from benchproof.engines.registry import make_driver
from benchproof.engines.server import Server, api_key, check_ready_to_start
from benchproof.engines.validate import engine_problems
from benchproof.errors import EngineError
from benchproof.measure.host import this_host
from benchproof.measure.launches import serving
from benchproof.measure.progress import Estimate, Progress, duration
from benchproof.measure.rounds import Target, Workloads
from benchproof.project import Project
from benchproof.record.redact import Redactor, find_secrets
from benchproof.record.types import Launch, Round
from benchproof.record.writer import RunWriter, exclusive
from benchproof.spec.load import SpecFile
from benchproof.spec.model import Spec
from benchproof.spec.plan import Plan, Step, Turn, make_plan, measured_variants, plan_problems


@dataclass(frozen=True)
class Outcome:
    run: str
    failures: list[str]  # engines that died, and rounds with no valid request


def checked_plan(file: SpecFile) -> tuple[Plan, dict[str, Driver]]:
    """The plan and each variant's driver, or one error that lists all that stands in their way."""
    file.document.fail_on([*plan_problems(file.spec), *engine_problems(file)])
    drivers = {name: make_driver(file.spec.variants[name].engine) for name in measured_variants(file.spec)}
    return make_plan(file.spec), drivers


def plan_fields(spec: Spec, plan: Plan) -> dict[str, Any]:
    """The fields of a manifest that the plan decides."""
    return {
        "design": spec.design(),
        "planned": list(plan.cells),
        "planned_rounds": spec.rounds,
        "interleaved": plan.interleaved,
        "workloads": {name: workload.settings() for name, workload in spec.workloads.items()},
    }


def run_spec(project: Project, file: SpecFile, out: TextIO) -> Outcome:
    spec = file.spec
    plan, drivers = checked_plan(file)
    for driver in drivers.values():
        check_ready_to_start(driver)
    workloads = Workloads(spec, project.root)
    sources = workloads.prepare(plan, drivers)
    keys = [api_key(driver.engine) or "" for driver in drivers.values()]
    with exclusive(project.runs):
        writer = RunWriter.create(
            project.runs / file.report,
            "measured",
            file.text,
            Redactor(project.root, [*keys, *find_secrets(file.document.data)]),
            this_host(),
            sources=sources,
            **plan_fields(spec, plan),
        )
        return _Runner(project, plan, drivers, workloads, writer, out).run()


class _Runner:
    def __init__(
        self,
        project: Project,
        plan: Plan,
        drivers: dict[str, Driver],
        workloads: Workloads,
        writer: RunWriter,
        out: TextIO,
    ) -> None:
        self._project = project
        self._plan = plan
        self._drivers = drivers
        self._workloads = workloads
        self._writer = writer
        self._failures: list[str] = []
        self._whole = True
        self._attachments = ExitStack()
        self._attached: dict[str, tuple[Server, Launch]] = {}
        self._seen_by_url: dict[str, set[str]] = {}
        steps = Estimate([(step.cell, workloads.weight(step)) for step in plan.steps])
        launches = Estimate([(turn.variant, 1) for turn in plan.turns])
        self._progress = Progress(out, steps, launches, len(plan.steps))

    def run(self) -> Outcome:
        stop_reason: str | None = "benchproof met an error"
        try:
            with self._progress, self._attachments:
                for turn in self._plan.turns:
                    self._take_turn(turn)
            stop_reason = None if self._whole else "an engine failed"
        except KeyboardInterrupt:
            stop_reason = "it was interrupted"
            raise
        finally:
            self._writer.close(stop_reason)
        return Outcome(self._writer.manifest.run, self._failures)

    def _take_turn(self, turn: Turn) -> None:
        progress = self._progress
        steps = list(turn.steps)
        progress.begin(f"starting {turn.variant}")
        try:
            with self._server(turn.variant) as (server, launch):
                progress.launches.finish(turn.variant, progress.elapsed_s())
                url = server.driver.engine.url
                seen = self._seen_by_url.setdefault(url, set()) if url else set()
                target = Target(server.driver, server.endpoints, self._project.root, seen)
                while steps:
                    had_failures = self._take_step(steps.pop(0), target, launch)
                    # A dying engine drops its connections a moment before it exits.
                    server.check_alive(wait_s=1 if had_failures else 0)
        except EngineError as error:
            self._whole = self._whole and not steps
            self._fail(f"{turn.variant}: {error}")
            for step in steps:
                progress.steps.finish(step.cell, None)
                progress.done += 1

    @contextmanager
    def _server(self, variant: str) -> Iterator[tuple[Server, Launch]]:
        """An attached server is not restarted, so all its rounds share one launch."""
        driver = self._drivers[variant]
        if not driver.engine.url:
            with serving(variant, driver, self._writer, self._project.root) as started:
                yield started
            return
        if variant not in self._attached:
            attach = serving(variant, driver, self._writer, self._project.root)
            self._attached[variant] = self._attachments.enter_context(attach)
        yield self._attached[variant]

    def _take_step(self, step: Step, target: Target, launch: Launch) -> bool:
        """Returns whether any request failed."""
        progress = self._progress
        progress.begin(f"round {step.number}, {step.cell}", step.cell)
        had_failures = False
        for round_ in self._workloads.measure(step, target, self._timed):
            self._writer.add_round(structs.replace(round_, launch=launch.id))
            had_failures |= any(request.failure for request in round_.requests)
            self._announce(round_)
        progress.steps.finish(step.cell, progress.elapsed_s())
        progress.done += 1
        progress.begin("sealing")
        return had_failures

    @contextmanager
    def _timed(self, step: Step, share: Callable[[], float]) -> Iterator[None]:
        self._writer.begin_round(step.cell, step.number)
        self._progress.share = share
        yield

    def _announce(self, round_: Round) -> None:
        failed = [request for request in round_.requests if request.failure]
        valid = len(round_.requests) - len(failed)
        line = f"round {round_.number}, {round_.cell}: {valid}/{len(round_.requests)} valid"
        if failed:
            kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(r.failure for r in failed).items())
            line += f" ({kinds}; first: {failed[0].error})"
        if valid:
            took = duration(self._progress.elapsed_s())
            self._progress.say(self._writer.redactor.text(f"{line} in {took}; {self._progress.time_left()}"))
        else:
            self._fail(line)

    def _fail(self, message: str) -> None:
        self._failures.append(self._writer.redactor.text(message))
        self._progress.say(self._failures[-1])
