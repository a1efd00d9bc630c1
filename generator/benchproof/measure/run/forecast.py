"""How long a plan's launches and rounds are expected to take, from the spec's word, earlier runs and imports."""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypeVar

from benchproof.engines.deploy.deployment import Deployment
from benchproof.errors import BenchproofError
from benchproof.measure.loads import LOAD_KINDS
from benchproof.measure.run.imported_speeds import ImportedSpeeds
from benchproof.measure.run.plan import Plan
from benchproof.measure.run.workloads import Workloads
from benchproof.measure.step import Step
from benchproof.record.reader import StoredRun, open_runs
from benchproof.record.types import Cell, Round
from benchproof.spec.fields import Role, keys_with
from benchproof.spec.model import Spec
from benchproof.spec.slo import searched_cell
from benchproof.spec.workload import Workload

Key = TypeVar("Key")

_RUNS_READ = 3


@dataclass(frozen=True)
class Forecast:
    """Seconds for one start of each variant, and for one round of each cell. What isn't known is left out."""

    startups: dict[str, float]
    rounds: dict[Cell, float]
    from_imports: int = 0  # the cells whose time rests on imported speeds


def forecast(
    spec: Spec, plan: Plan, deployments: dict[str, Deployment], workloads: Workloads, folder: Path
) -> Forecast:
    """`folder` holds the report's runs. The newest word on each variant and cell counts."""
    startups: dict[str, float] = {}
    guessed: dict[Cell, float] = {}
    rounds = {cell: seconds for cell in plan.cells if (seconds := workloads.seconds(Step(cell, 1)))}
    with suppress(BenchproofError):  # a damaged run is for `verify` to report
        runs = open_runs(folder)
        imported = ImportedSpeeds([run for run in runs if run.manifest.kind == "imported"])
        guessed = {
            cell: seconds
            for cell in plan.cells
            if cell not in rounds and (seconds := imported.seconds(spec.workloads[cell.workload], cell))
        }
        for run in [run for run in runs if run.manifest.kind == "measured"][-_RUNS_READ:]:
            startups |= _medians((launch.variant, launch.startup_s) for launch in run.manifest.launches)
            rounds |= _round_seconds(spec, workloads, set(plan.cells), run)
    startups |= {
        name: one.expected_startup_s for name, one in deployments.items() if one.expected_startup_s is not None
    }
    return Forecast(startups, guessed | rounds, len(guessed.keys() - rounds.keys()))


def _round_seconds(spec: Spec, workloads: Workloads, cells: set[Cell], run: StoredRun) -> dict[Cell, float]:
    alike = {
        name for name in spec.workloads if all(_same_work(workloads, run, one) for one in (name, *spec.parts(name)))
    }
    steps: dict[Step, float] = defaultdict(float)
    for _, round_ in run.rounds():
        if round_.cell.workload in alike and any(request.is_valid for request in round_.requests):
            search = spec.workloads[round_.cell.workload].search
            cell = searched_cell(round_.cell)[0] if search else round_.cell
            if cell in cells:
                steps[Step(cell, round_.number)] += _seconds_now(spec, round_)
        del round_  # or it would be held while the next is read
    return _medians((step.cell, seconds) for step, seconds in steps.items())


def _same_work(workloads: Workloads, run: StoredRun, workload: str) -> bool:
    then, now = run.manifest.workloads.get(workload, {}), workloads.settings[workload]
    return all(then.get(key) == now.get(key) for key in keys_with(Workload, Role.SETUP))


def _seconds_now(spec: Spec, round_: Round) -> float:
    """The round's time with the requests that the spec now asks for, and with its warm-up."""
    workload, requests = spec.workloads[round_.cell.workload], round_.requests
    seconds = max(request.end_us or 0 for request in requests) / 1e6
    parts = spec.parts(round_.cell.workload).values()
    has_window = LOAD_KINDS[workload.load_kind].has_window
    if (wanted := workload.requests_given(round_.cell)) and not has_window and not any(part.turns for part in parts):
        seconds *= wanted / (len(requests) + round_.unsent)
    one_request_s = median((request.e2e_us or 0) / 1e6 for request in requests)
    waves = 0 if has_window else math.ceil(workload.scripted_warmup / (round_.cell.concurrency or 1))
    return seconds + waves * one_request_s


def _medians(pairs: Iterable[tuple[Key, float | None]]) -> dict[Key, float]:
    found = defaultdict(list)
    for key, seconds in pairs:
        if seconds is not None:
            found[key].append(seconds)
    return {key: median(values) for key, values in found.items()}
