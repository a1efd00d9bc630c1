"""Decides where each load is applied from: this process, or several workers."""

import math
from contextlib import nullcontext

from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.hosts.facts import this_host
from benchproof.errors import InputError
from benchproof.measure.client.file_limit import SPARE_FILES, allow_connections
from benchproof.measure.loads import LOAD_KINDS
from benchproof.measure.loads.apply import Applied, Sent, Watch, apply
from benchproof.measure.loads.load import Load
from benchproof.measure.workers.coordinator import Coordinator
from benchproof.measure.workers.cores import CORES_BESIDE_GPUS, CoreWatch, busy_cores
from benchproof.measure.workers.demand import workers_needed
from benchproof.record.types import Cell, Request, Round
from benchproof.spec.model import Spec


class Executor:
    """With `workers: auto`, the first round at each load chooses the number. It then holds for every variant and
    round, since a comparison is fair only between like clients."""

    def __init__(self, spec: Spec) -> None:
        self.notes: list[str] = []  # on the loads that got fewer workers than they needed
        self._spec = spec
        self._coordinator: Coordinator | None = None
        self._chosen: dict[Cell, int] = {}  # by the cell without its variant
        self._warm_ups: dict[Cell, tuple[list[Request], CoreWatch]] = {}  # those that a choice is yet to be made from
        self._engine_cores = 0  # the most that a variant's servers need of this machine

    def check(self, cell: Cell, requests: int) -> None:
        """Refuses a cell that this machine's limit on open files can't carry. Local workers inherit that limit."""
        workload = self._spec.workloads[cell.workload]
        room = allow_connections(LOAD_KINDS[workload.load_kind].streams(workload.streams(cell), requests))
        if self._spec.executor == "local":
            self._check_room(cell, room)

    def prepare(self, cell: Cell, deployment: Deployment) -> None:
        """Starts the workers that are known to be needed, and refuses a cell that they could not carry."""
        if deployment.on_loopback:
            # What an engine on the CPU takes beyond these shows in the warm-up.
            self._engine_cores = max(self._engine_cores, busy_cores(deployment) or CORES_BESIDE_GPUS)
        if self._needs_workers(count := self._count(cell) or 1):
            hellos = self._started().start_workers(count)
            if deployment.on_loopback and {hello.host.id for hello in hellos} != {this_host().id}:
                raise InputError(
                    f"{cell.variant} serves on this machine's loopback address, which workers on other machines can't "
                    "reach. Start the server yourself, and give its `url` as the cluster sees it."
                )
            self._check_room(cell, min(hello.max_connections for hello in hellos))

    def recall(self, round_: Round) -> None:
        """Keeps to the number that a round had, in a run that is being resumed or extended."""
        self._chosen.setdefault(round_.cell.of(""), round_.worker_count)

    def warm_up(self, cell: Cell, load: Load) -> list[Sent]:
        if count := self._count(cell):
            return self._apply(count, load, lambda _: nullcontext()).sent
        cores = CoreWatch()
        sent = self._apply(1, load, lambda _: nullcontext()).sent
        self._warm_ups[cell] = [request for _, request in sent], cores
        return sent

    def measure(self, cell: Cell, load: Load, watch: Watch) -> Applied:
        return self._apply(self._count(cell) or self._choose(cell, load), load, watch)

    def close(self) -> None:
        if self._coordinator:
            self._coordinator.close()
            self._coordinator = None

    def _apply(self, count: int, load: Load, watch: Watch) -> Applied:
        return self._started().apply(count, load, watch) if self._needs_workers(count) else apply(load, watch)

    def _choose(self, cell: Cell, load: Load) -> int:
        warmed, cores = self._warm_ups.pop(cell, ([], CoreWatch()))
        count = needed = workers_needed(load, warmed)
        if needed > 1 and (free := self._free_cores(cores)) < needed:
            count = free
            self.notes.append(f"The load of {cell.of('')} needed {needed} workers, but the free cores allowed {count}.")
        self._chosen[cell.of("")] = count
        return count

    def _free_cores(self, cores: CoreWatch) -> int:
        if self._spec.executor == "local":
            return cores.free_cores(self._engine_cores)
        # A further worker could land on a machine that can't reach a server on this one's loopback address.
        return 1 if self._engine_cores else self._started().most_on_ray()

    def _check_room(self, cell: Cell, room: int) -> None:
        """An open loop with no cap needs a connection for every request only if the server stalls, so it isn't
        refused. Where the number is yet to be chosen, one process must carry the warm-up."""
        workload = self._spec.workloads[cell.workload]
        if (each := math.ceil((workload.streams(cell) or 1) / (self._count(cell) or 1))) > room:
            raise InputError(
                f"{cell}: {each:,} streams in one process need {each + SPARE_FILES:,} open files, and the limit is "
                f"{room + SPARE_FILES:,}. Raise the hard limit (`ulimit -Hn`), or set `workers` to a higher number."
            )

    def _count(self, cell: Cell) -> int | None:
        """None while it is yet to be chosen."""
        workers = self._spec.workloads[cell.workload].workers or self._spec.workers
        return self._chosen.get(cell.of("")) if workers == "auto" else workers

    def _needs_workers(self, count: int) -> bool:
        return count > 1 or self._spec.executor == "ray"

    def _started(self) -> Coordinator:
        self._coordinator = self._coordinator or Coordinator(on_ray=self._spec.executor == "ray")
        return self._coordinator
