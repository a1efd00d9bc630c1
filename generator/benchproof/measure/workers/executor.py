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
from benchproof.record.types import Cell
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload


class Executor:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._coordinator: Coordinator | None = None

    def check(self, cell: Cell, requests: int) -> None:
        """Refuses a cell that this machine's limit on open files can't carry. Local workers inherit that limit."""
        workload = self._spec.workloads[cell.workload]
        room = allow_connections(LOAD_KINDS[workload.load_kind].streams(workload.streams(cell), requests))
        if self._spec.executor == "local":
            self._check_room(cell, room)

    def prepare(self, cell: Cell, deployment: Deployment) -> None:
        """Starts any workers, and refuses a cell that they could not carry."""
        if self._needs_workers(self._spec.workloads[cell.workload]):
            hellos = self._started().start_workers()
            if deployment.on_loopback and {hello.host.id for hello in hellos} != {this_host().id}:
                raise InputError(
                    f"{cell.variant} serves on this machine's loopback address, which workers on other machines can't "
                    "reach. Start the server yourself, and give its `url` as the cluster sees it."
                )
            self._check_room(cell, min(hello.max_connections for hello in hellos))

    def warm_up(self, cell: Cell, load: Load) -> list[Sent]:
        return self.apply(load, lambda _: nullcontext()).sent

    def measure(self, cell: Cell, load: Load, watch: Watch) -> Applied:
        return self.apply(load, watch)

    def apply(self, load: Load, watch: Watch) -> Applied:
        if self._needs_workers(load.workload):
            return self._started().apply(self._count(load.workload), load, watch)
        return apply(load, watch)

    def close(self) -> None:
        if self._coordinator:
            self._coordinator.close()
            self._coordinator = None

    def _check_room(self, cell: Cell, room: int) -> None:
        """An open loop with no cap needs a connection for every request only if the server stalls, so it isn't
        refused."""
        workload = self._spec.workloads[cell.workload]
        if (each := math.ceil((workload.streams(cell) or 1) / self._count(workload))) > room:
            raise InputError(
                f"{cell}: {each:,} streams in one process need {each + SPARE_FILES:,} open files, and the limit is "
                f"{room + SPARE_FILES:,}. Raise the hard limit (`ulimit -Hn`), or add `workers`."
            )

    def _count(self, workload: Workload) -> int:
        workers = workload.workers or self._spec.workers
        return workers if isinstance(workers, int) else 1

    def _needs_workers(self, workload: Workload) -> bool:
        return self._count(workload) > 1 or self._spec.executor == "ray"

    def _started(self) -> Coordinator:
        if self._coordinator is None:
            size = max(map(self._count, self._spec.workloads.values()))
            self._coordinator = Coordinator(size, on_ray=self._spec.executor == "ray")
        return self._coordinator
