"""All that can be found out before the first launch, so that nothing fails hours into a run.

`plan` and `run` share it. Making a Preparation refuses what would be wrong on any machine, and fetches nothing. What
this machine lacks is only listed, until `claim_machine` refuses that too.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

from msgspec import structs

from benchproof.engines.deploy.deployment import Say
from benchproof.engines.downloads import Download
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.hosts.machines import Machines
from benchproof.engines.hosts.occupancy import Occupant
from benchproof.engines.registry import make_deployment
from benchproof.engines.validate import engine_problems
from benchproof.errors import InputError
from benchproof.measure.checks.suite import Suite
from benchproof.measure.inputs import LaunchFiles, changed_data
from benchproof.measure.prompts.tokenizer import NotHere
from benchproof.measure.run.footprint import run_footprint
from benchproof.measure.run.forecast import forecast
from benchproof.measure.run.launches import changed_since, new_launch
from benchproof.measure.run.plan import Only, Visit, make_plan, plan_problems
from benchproof.measure.run.salts import choose_salts
from benchproof.measure.run.stopping import StoppingRule
from benchproof.measure.run.workloads import Workloads
from benchproof.project import Project
from benchproof.record.masking import Masker
from benchproof.record.reader import StoredRun
from benchproof.record.types import FORMAT_VERSION, Batch, Client, Launch, Manifest, Round
from benchproof.spec.file import SpecFile

MIN_FREE_MB = 200


class Faults:
    """Gathers errors, so that one message lists them all."""

    def __init__(self) -> None:
        self._variants: dict[str, list[str]] = {}

    @contextmanager
    def of(self, variant: str, kind: type[InputError] = InputError) -> Iterator[None]:
        try:
            yield
        except kind as error:
            self._variants.setdefault(str(error), []).append(variant)

    def lines(self) -> list[str]:
        return [f"{', '.join(dict.fromkeys(names))}: {text}" for text, names in self._variants.items()]

    def raise_any(self) -> None:
        if lines := self.lines():
            raise InputError("\n".join((*lines, "Nothing was started.")))


class Preparation:
    def __init__(
        self, project: Project, file: SpecFile, only: Only, rule: StoppingRule, extended: Sequence[StoredRun] = ()
    ) -> None:
        """`extended` are the runs that this one adds rounds to."""
        self.file, self.spec, self.rule, self.extended = file, file.spec, rule, extended
        self.extended_launches = [launch for run in extended for launch in run.manifest.launches]
        self.folder = project.inside(project.runs / file.report)
        spec, root = file.spec, project.root
        file.document.fail_on([*plan_problems(spec), *engine_problems(file, root)])
        every = {
            name: make_deployment(spec.variants[name].engine, root, spec.checks.chosen())
            for name in spec.measured_variants
        }
        self.plan = make_plan(spec, {name for name, one in every.items() if one.restarts}, only)
        if not self.plan.variants and only.words():
            raise InputError("--only: the spec pairs none of those variants with those workloads.")
        self.opening = rule.opening(self.plan.cells)
        if extended:  # they have taken the checks
            self.plan = replace(self.plan, cells=tuple(self.opening.cells), checked=(), checked_as={})
            if not self.plan.cells:
                raise InputError(f"--extend: run {extended[0].id} has none of these cells, or has dropped them all.")
        self.deployments = {name: every[name] for name in self.plan.variants}
        self.visits = self.plan.visits(self.opening)
        self.looks = rule.record.looks if rule.record else [self.opening.last]
        self.workloads = Workloads(spec, root, self.looks[-1])
        self.salts = choose_salts(self.deployments, self.plan.cells, self.workloads.settings, project.runs)
        self.checks = Suite(spec, root, self.folder)
        self.unchecked = Faults()  # prompts that need a tokenizer which is not here
        self._check_spec()

        uses_hardware = any(deployment.driver.uses_hardware for deployment in self.deployments.values())
        self._machines = Machines(Pool.find(os.environ) if uses_hardware else Pool())
        self.outlines = {name: one.outline(self._machines) for name, one in self.deployments.items()}
        self.lacking = self._lacking()
        self.forecast = forecast(spec, self.plan, self.deployments, self.workloads, self.folder)
        self.sources = [*self.workloads.sources, *self.checks.sources]
        self.files = LaunchFiles(self.folder)
        self.warnings: list[str] = []
        self.occupant = Occupant()

    def manifest_fields(self) -> dict[str, Any]:
        """Those that the plan decides."""
        return {
            "design": self.spec.design(),
            "only": self.plan.only.words(),
            "planned": list(self.plan.cells),
            "planned_rounds": self.opening.last - self.opening.first + 1,
            "first_round": self.opening.first,
            "stopping": self.rule.record,
            "checked_as": dict(self.plan.checked_as),
            "interleaved": self.plan.interleaved,
            "workloads": self.workloads.settings,
            "traces": self.workloads.trace_shapes,
            "image_marks": {name: " ".join(marks.values()) for name, marks in self.workloads.image_marks.items()},
        }

    def changes_since(self, run: StoredRun, masker: Masker) -> list[str]:
        """How the files, weights and images differ from those of a run that is to be continued."""
        changes = changed_data(run, self.sources, self.workloads.image_marks, masker)
        earlier = [*self.extended_launches, *run.manifest.launches]
        for name, deployment in self.deployments.items():
            revisions = {"model_revision": deployment.model_revision(), "draft_revision": deployment.draft_revision()}
            launch = structs.replace(new_launch(0, name, deployment), **revisions)
            changes += changed_since(earlier, masker.record(launch))
            changes += self.files.changes(earlier, name, deployment.named_files(), masker, will_be_stored=False)
            if run.manifest.disclosed is None and any(launch.variant == name for launch in earlier):
                changes += self.files.unhashed(earlier, name, deployment.named_files(), masker)
        return changes

    def most_visits(self) -> list[Visit]:
        """Those that it makes if no look stops any cell."""
        later = (Batch(first=after + 1, last=last, cells=self.opening.cells) for after, last in pairwise(self.looks))
        return [*self.visits, *(visit for batch in later for visit in self.plan.visits(batch))]

    def rehearse(self) -> tuple[Manifest, list[Round]]:
        """The launches and rounds that the plan would give, with no results, so that it can be judged like a run."""
        first = {name: new_launch(0, name, deployment) for name, deployment in self.deployments.items()}
        launches: dict[str, Launch] = {}
        seen: dict[str, set[str]] = {}
        rounds = []
        for index, visit in enumerate(self.visits):
            deployment = self.deployments[visit.variant]
            name = f"{index if deployment.restarts else ''}:{visit.variant}"
            launches[name] = structs.replace(first[visit.variant], id=name)
            sent = seen.setdefault(name, set())
            rounds += [structs.replace(self.workloads.rehearse(step, sent), launch=name) for step in visit.steps]
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            report=self.file.report,
            run="planned",
            kind="measured",
            status="finished",
            started="",
            client=Client(version="", source_sha256="", python=""),
            launches=list(launches.values()),
            **self.manifest_fields(),
        )
        return manifest, rounds

    def claim_machine(self, say: Say, deadline: float | None = None) -> None:
        """Waits for any run that it would share something with. Then takes GPUs, fetches what is missing, and starts
        workers. Call `close` whether or not this raises. `deadline` is on the monotonic clock."""
        self.lacking.raise_any()
        self._occupy(say, deadline)
        faults, self._machines.surveying = Faults(), True
        for name, deployment in self.deployments.items():
            with faults.of(name):
                deployment.place(self._machines, say)
        faults.raise_any()
        for cell in self.plan.cells:
            deployment = self.deployments[cell.variant]
            self.workloads.start_workers(cell, deployment)
            with faults.of(cell.variant):
                self.sources += self.workloads.check_prompts(cell, deployment.driver, fetch=True)
        faults.raise_any()
        self._download(say)
        self.sources = list(dict.fromkeys(self.sources))
        said = (text.replace("{variant}", name) for name, one in self.deployments.items() for text in one.warnings())
        self.warnings = list(dict.fromkeys((*self.workloads.notes, *said)))

    def close(self) -> None:
        self.workloads.close()
        self._machines.close()
        self.occupant.close()

    def _occupy(self, say: Say, deadline: float | None) -> None:
        """The run that it waited for may have warmed a server's cache, and has freed its GPUs' memory."""
        asked = (self.spec.workloads[cell.workload].workers or self.spec.workers for cell in self.plan.cells)
        clients = max((count for count in asked if isinstance(count, int)), default=1)
        pool, here = self._machines.local.pool, self.spec.executor == "local"
        footprint = run_footprint(self.folder, self.deployments.values(), pool, clients if here else 1)
        if self.occupant.enter(footprint, say, deadline):
            self.salts = choose_salts(self.deployments, self.plan.cells, self.workloads.settings, self.folder.parent)
            self._machines = Machines(pool.noting_memory())

    def _check_spec(self) -> None:
        faults = Faults()
        for cell in self.plan.cells:
            with faults.of(cell.variant), self.unchecked.of(cell.variant, NotHere):
                self.workloads.check_prompts(cell, self.deployments[cell.variant].driver, fetch=False)
        faults.raise_any()

    def _lacking(self) -> Faults:
        faults = Faults()
        for name, deployment in self.deployments.items():
            for require in deployment.requirements(self._machines):
                with faults.of(name):
                    require()
        # `version` only describes, so two variants that differ in it need a program each on this machine.
        versioned = {name: one for name, one in self.deployments.items() if one.program and one.engine.version}
        for (first, a), (second, b) in combinations(versioned.items(), 2):
            if a.engine.version != b.engine.version and a.program == b.program:
                with faults.of(second):
                    raise InputError(
                        f"its `version` differs from that of {first}, but it would start the same program. "
                        "Give each its own `executable` or `image`."
                    )
        for cell in self.plan.cells:
            with faults.of(cell.variant):
                self.workloads.check_connections(cell)
        with faults.of("runs/"):
            _check_space(self.folder.parent, MIN_FREE_MB * 10**6, "a run")
        return faults

    def _download(self, say: Say) -> None:
        """The weights of all variants must fit together. If the Hub doesn't answer, the cache or the engine may do."""
        faults = Faults()
        owners = {download: name for name, one in self.deployments.items() for download in one.downloads()}
        missing: dict[Download, dict[str, int]] = {}
        for download, name in owners.items():
            with faults.of(name):
                try:
                    sizes = download.missing()
                except OSError as error:
                    say(f"The Hub did not list {download.model}, so its weights are left to the engine: {error}")
                    continue
                shared = {file for other in missing if other.snapshot == download.snapshot for file in missing[other]}
                missing[download] = {file: size for file, size in sizes.items() if file not in shared}
                needed = sum(sum(own.values()) for other, own in missing.items() if other.folder == download.folder)
                _check_space(download.folder, needed, "the weights to be downloaded")
        faults.raise_any()
        for download, files in missing.items():
            with faults.of(owners[download]):
                if files:
                    download.fetch(files, say)
            faults.raise_any()


def _check_space(folder: Path, needed: int, purpose: str) -> None:
    free = shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
    if free < needed:
        raise InputError(
            f"The disk of {folder} has {free / 1e9:,.2f} GB free, and needs {needed / 1e9:,.2f} for {purpose}."
        )
