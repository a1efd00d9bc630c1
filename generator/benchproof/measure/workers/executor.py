"""Decides where each load is applied from: this process, or a crew of workers."""

import math

from benchproof.engines.endpoint import Endpoint
from benchproof.errors import InputError
from benchproof.measure.client.file_limit import SPARE_FILES, allow_connections
from benchproof.measure.host import this_host
from benchproof.measure.loads.load import Applied, Load, Watch, apply
from benchproof.measure.workers.coordinator import Crew
from benchproof.measure.workers.messages import Hello
from benchproof.record.types import Cell
from benchproof.spec.engine import Engine
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload


class Executor:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._crew: Crew | None = None

    def prepare(self, cell: Cell, requests: int, engine: Engine) -> None:
        """Starts any workers, and refuses a cell that they could not carry."""
        workload = self._spec.workloads[cell.workload]
        workers, streams = self._workers(workload), cell.concurrency or 1
        # An open loop needs a connection for every request only if the server stalls, so it isn't refused.
        room = allow_connections(requests if workload.open_loop else streams)
        if self._needs_crew(workload):
            hellos = self._mustered().muster()
            room = min(hello.max_connections for hello in hellos)
            _check_reach(cell.variant, engine, hellos)
        if (each := math.ceil(streams / workers)) > room:
            raise InputError(
                f"{cell}: {each:,} streams in one process need {each + SPARE_FILES:,} open files, and the limit is "
                f"{room + SPARE_FILES:,}. Raise the hard limit (`ulimit -Hn`), or add `workers`."
            )

    def apply(self, load: Load, watch: Watch) -> Applied:
        if self._needs_crew(load.workload):
            return self._mustered().apply(self._workers(load.workload), load, watch)
        return apply(load, watch)

    def close(self) -> None:
        if self._crew:
            self._crew.close()
            self._crew = None

    def _workers(self, workload: Workload) -> int:
        return workload.workers or self._spec.workers

    def _needs_crew(self, workload: Workload) -> bool:
        return self._workers(workload) > 1 or self._spec.executor == "ray"

    def _mustered(self) -> Crew:
        if self._crew is None:
            size = max(map(self._workers, self._spec.workloads.values()))
            self._crew = Crew(size, on_ray=self._spec.executor == "ray")
        return self._crew


def _check_reach(variant: str, engine: Engine, hellos: list[Hello]) -> None:
    on_loopback = not engine.urls or any(Endpoint.parse(url, {}).is_local for url in engine.urls)
    if on_loopback and {hello.host.id for hello in hellos} != {this_host().id}:
        raise InputError(
            f"{variant} serves on this machine's loopback address, which workers on other machines can't reach. "
            "Start the server yourself, and give its `url` as the cluster sees it."
        )
