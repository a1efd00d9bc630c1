"""Makes the schedule's visits: each starts a variant's servers, measures its steps into the run, and stops them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TextIO

from msgspec import structs

from benchproof.errors import EngineError
from benchproof.measure.apis import APIS
from benchproof.measure.run.launches import Serving, serving
from benchproof.measure.run.preparation import Preparation
from benchproof.measure.run.progress import Progress, duration
from benchproof.measure.run.schedule import Schedule
from benchproof.measure.run.stopping import RoundsDue
from benchproof.measure.step import Step
from benchproof.measure.target import Target
from benchproof.record.types import Round
from benchproof.record.writer import RunWriter
from benchproof.text.terminal import printable

COMPANY = (
    "Another run or an import used this machine meanwhile. It shared no GPU or server, and there were cores to spare."
)


class Visits:
    def __init__(self, prepared: Preparation, schedule: Schedule, writer: RunWriter, out: TextIO) -> None:
        self.failures: list[str] = []  # engines that died, and rounds with no valid request or a lost worker
        self.loss: str | None = None  # what cost it a round, if not an engine
        self._prepared = prepared
        self._schedule = schedule
        self._writer = writer
        self._attachments = ExitStack()
        self._attached: dict[str, Serving] = {}
        self._seen: dict[str, set[str]] = {}  # by attached variant: the hashes of the prompts that it has been sent
        self._said: set[str] = set()
        self._progress = Progress(out, schedule.steps, schedule.launches)

    def take_all(self, due: RoundsDue) -> None:
        """The checks come before any look, so that a race knows of them."""
        self._schedule.add(due.untaken())
        with self._progress, self._attachments:
            while True:
                while (variant := self._schedule.next_visit()) is not None:
                    self._take_visit(variant)
                for variant in filter(self._is_unchecked, self._prepared.plan.checked):
                    self._check_apart(variant)
                self._prepared.checks.finish(self._writer, self._say)
                if self._schedule.last_round is not None or not (more := due.more(self._say)):
                    return
                self._schedule.add(more)

    def _take_visit(self, variant: str) -> None:
        schedule, began = self._schedule, time.monotonic()
        self._progress.begin(f"starting {variant}")
        ready, step = False, None
        try:
            with self._serving(variant) as served:
                ready = True
                schedule.launches.finish(variant, time.monotonic() - began)
                self._say_once(variant, served.launch.notes)
                target = self._target(served)
                while step := schedule.next_step():
                    with self._prepared.occupant.timing(self._say):
                        self._take_step(step, target, served)
                    self._note_company()
                # Under a time limit any visit may be the last. Attached variants wait, as they may share a server.
                last = schedule.has_deadline or not schedule.has_visit(variant)
                if last and served.deployment.restarts and self._is_unchecked(variant):
                    self._check(served)
                began = time.monotonic()
                self._progress.begin(f"stopping {variant}")
            schedule.launches.prolong(variant, time.monotonic() - began)
        except EngineError as error:
            self._fail(f"{variant}: {error}")
            if step:
                schedule.died(step)
            elif not ready:
                self._failed_to_start(variant)

    def _note_company(self) -> None:
        if self._prepared.occupant.had_company and COMPANY not in (notes := self._writer.manifest.notes):
            self._writer.update(notes=[*notes, COMPANY])
            self._say(COMPANY)

    def _is_unchecked(self, variant: str) -> bool:
        return variant in self._prepared.plan.checked and bool(self._prepared.checks.pending(variant, self._writer))

    def _check(self, served: Serving) -> None:
        self._progress.begin(f"checking {served.launch.variant}")
        try:
            self._prepared.checks.run(served.launch.variant, self._target(served), self._writer, self._say, self._fail)
        except EngineError as error:
            served.deployment.check_alive(wait_s=1)  # its log tells more
            if not served.deployment.engine.urls:
                raise
            addresses = ", ".join(endpoint.address("") for endpoint in served.deployment.endpoints)
            raise EngineError(f"{error} The check was sent to {addresses}.") from None

    def _check_apart(self, variant: str) -> None:
        out_of_time = self._schedule.last_round is not None and variant not in self._attached
        if out_of_time or self._schedule.gave_up_on(variant):
            return
        self._progress.begin(f"starting {variant}")
        try:
            with self._serving(variant) as served:
                self._check(served)
        except EngineError as error:
            self._fail(f"{variant}: {error}")

    def _target(self, served: Serving) -> Target:
        """A new launch has seen no prompt. What an attached server got from others, the salt keeps apart."""
        variant = served.launch.variant
        seen = set() if served.deployment.restarts else self._seen.setdefault(variant, set())
        return Target(served.deployment, seen, self._writer.masker.sent_texts, self._prepared.salts.get(variant))

    def _failed_to_start(self, variant: str) -> None:
        self._schedule.launches.finish(variant, None)
        self._schedule.failed_to_start(variant)
        if self._schedule.gave_up_on(variant):
            self._say(f"{variant} has twice failed to start, and is skipped from here on.")

    @contextmanager
    def _serving(self, variant: str) -> Iterator[Serving]:
        """An attached server is not restarted, so all its rounds share one launch."""
        deployment = self._prepared.deployments[variant]
        launching = serving(variant, deployment, self._writer, self._prepared.files, self._prepared.extended_launches)
        if deployment.restarts:
            try:
                with launching as served:
                    yield served
            finally:
                if deployment.left_running:
                    self._fail(f"{variant}: {deployment.left_running}")
            return
        if variant not in self._attached:
            self._attached[variant] = self._attachments.enter_context(launching)
        yield self._attached[variant]

    def _take_step(self, step: Step, target: Target, served: Serving) -> None:
        progress, workloads = self._progress, self._prepared.workloads
        progress.begin(f"round {step.number}, {step.cell}", step.cell)
        took_s = 0.0
        try:
            for round_ in workloads.measure(step, target, partial(self._timed, served)):
                round_ = structs.replace(served.telemetry.add_to(round_), launch=served.launch.id)
                failed = any(request.failure for request in round_.requests)
                try:
                    # A dying engine drops its connections a moment before it exits.
                    served.deployment.check_alive(wait_s=1 if failed else 0)
                except EngineError:
                    # With several servers, a router's retries may have spared every request.
                    if failed or len(served.deployment.servers) > 1:
                        round_ = structs.replace(round_, status="died")
                    raise
                finally:
                    self._writer.add_round(round_)
                    workloads.recall(round_)
                    self._announce(round_, target, progress.elapsed_s() - took_s)
                took_s = progress.elapsed_s()
                self.loss = self.loss or ("a worker was lost" if round_.status == "incomplete" else None)
        finally:
            progress.steps.finish(step.cell, progress.elapsed_s())
            progress.done += 1
            progress.begin("sealing")

    @contextmanager
    def _timed(self, served: Serving, step: Step, share: Callable[[], float]) -> Iterator[None]:
        if notes := self._prepared.workloads.executor.notes:
            self._say(note := notes.pop())
            self._writer.update(notes=[*self._writer.manifest.notes, note])
        self._writer.begin_round(step.cell, step.number)
        if not self._prepared.spec.workloads[step.cell.workload].search:  # one probe doesn't tell how far a search is
            self._progress.share = share
        with served.telemetry.watching():
            yield

    def _announce(self, round_: Round, target: Target, took_s: float) -> None:
        workload = self._prepared.spec.workloads[round_.cell.workload]
        failed = [request for request in round_.requests if request.failure]
        valid = sum(request.is_valid for request in round_.requests)
        line = f"round {round_.number}, {round_.cell}: {valid}/{valid + len(failed)} valid"
        if cancelled := sum(request.cancelled for request in round_.requests):
            line += f", and {cancelled} cancelled"
        if failed:
            kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(r.failure for r in failed).items())
            sender = self._prepared.spec.workloads[str(failed[0].part)] if workload.mix else workload
            path = APIS[sender.api].path
            line += f" ({kinds}; first: {failed[0].error}{target.whereabouts(failed[0], path)})"
        if round_.worker_count > 1:
            line += f" from {round_.worker_count} workers"
        if round_.unsent:
            line += f" (ended early, as its outcome was clear: {round_.unsent:,} were not sent)"
        # A search overloads the server on purpose, and then requests time out.
        overloaded = workload.search and any(r.failure == "timeout" for r in failed)
        if (valid or overloaded) and round_.status != "incomplete":
            self._say(f"{line} in {duration(took_s)}; {self._progress.time_left()}")
        else:
            self._fail(line)
        self._say_once(round_.cell.variant, [figure.note for figure in round_.figures if figure.note])

    def _say_once(self, variant: str, notes: list[str]) -> None:
        for line in (f"{variant}: {note}" for note in notes):
            if line not in self._said:
                self._said.add(line)
                self._say(line)

    def _say(self, message: str) -> None:
        self._progress.say(self._writer.masker.text(printable(message)))

    def _fail(self, message: str) -> None:
        self.failures.append(self._writer.masker.text(printable(message)))
        self._say(message)
