"""The machines that a run can use, and which of them a spec's `hosts` means."""

import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.vendor import GpuError
from benchproof.engines.hosts import slurm
from benchproof.engines.hosts.agent import Agent
from benchproof.engines.hosts.facts import LOOPBACK, free_ports
from benchproof.errors import EngineError, InputError, suggest
from benchproof.record.types import Host

HostChoice = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Machine:
    address: str = LOOPBACK  # where its engines listen
    pool: Pool = field(default_factory=Pool)
    node: str | None = None  # Slurm's name for it; None if its engines are started directly
    host: Host | None = None  # None: this one
    agent: Agent | None = None
    spare: bool = False  # it has the load client, and gets an engine only if the others have no room

    def free_ports(self, count: int) -> list[int]:
        try:
            return (self.agent.free_ports if self.agent else free_ports)(self.address, count)
        except GpuError as error:
            raise EngineError(f"The node {self.node} gave no free port: {error}.") from None


class Machines:
    """One for a run. A node is looked at only once `surveying` is on: a plan starts nothing."""

    def __init__(self, pool: Pool) -> None:
        self.local = Machine(pool=pool)
        self.surveying = False
        self._surveyed: dict[str, Machine] = {}
        self._agents: list[Agent] = []

    def choose(self, hosts: HostChoice) -> list[Machine]:
        """Raises InputError."""
        if hosts is None:
            return [self.local]
        if isinstance(hosts, str):
            return [replace(self._node(name), spare=name == slurm.own_node()) for name in self._allocation()]
        return [self._named(name) for name in dict.fromkeys(hosts)]

    def close(self) -> None:
        while self._agents:
            self._agents.pop().close()

    @cached_property
    def _nodes(self) -> list[str]:
        return slurm.nodes()

    def _allocation(self) -> list[str]:
        if not self._nodes:
            raise InputError(
                "its `hosts` or `nodes` need a Slurm allocation. Run benchproof under `sbatch` or `salloc`. "
                "To reach other machines in another way, use `url` with `up` and `down`."
            )
        return self._nodes

    def _named(self, name: str) -> Machine:
        with suppress(ValueError):
            if ipaddress.IPv4Address(address := LOOPBACK if name == "localhost" else name).is_loopback:
                return replace(self.local, address=address)
        nodes = self._allocation()
        if name in nodes:
            return self._node(name)
        if not name.isdecimal():
            raise InputError(f"the allocation has no node '{name}'. {suggest(name, nodes)}")
        if int(name) >= len(nodes):
            raise InputError(f"`hosts` names node {name}, and the allocation has only 0 to {len(nodes) - 1}.")
        return self._node(nodes[int(name)])

    def _node(self, name: str) -> Machine:
        if not self.surveying:
            return Machine(slurm.address(name), node=name)
        if name not in self._surveyed:
            self._surveyed[name] = self._survey(name)
        return self._surveyed[name]

    def _survey(self, name: str) -> Machine:
        reach = slurm.one_task(name, "benchproof")
        try:
            self._agents.append(agent := Agent(reach))
            seen = agent.survey()
        except GpuError as error:
            raise InputError(
                f"The node {name} can't be used: {error}. It must see the project and benchproof's environment "
                "under the same paths."
            ) from None
        pool = Pool(seen.vendor, seen.devices, None if seen.trouble else agent, seen.trouble, reach=reach)
        return Machine(slurm.address(name), pool.noting_memory(), name, seen.host, agent)
