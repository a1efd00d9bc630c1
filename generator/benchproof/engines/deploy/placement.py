"""Which processes a variant has, and the machine and GPUs of each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from benchproof.engines.driver import Driver
from benchproof.engines.gpus.demand import Demand, gpus_text
from benchproof.engines.gpus.pool import VISIBLE, Pool
from benchproof.engines.gpus.vendor import Device, listed
from benchproof.engines.hosts.machines import HostChoice, Machine, Machines
from benchproof.errors import InputError
from benchproof.spec.engine import Engine
from benchproof.text import wording

Choose = Callable[[HostChoice], list[Machine]]


@dataclass(frozen=True)
class Fleet:
    """Like servers: a variant's replicas, or the workers of one of its stages."""

    role: Literal["server", "prefill", "decode"]
    engine: Engine
    demand: Demand

    @property
    def nodes(self) -> int:
        return self.engine.nodes or 1

    @property
    def hosts(self) -> HostChoice:
        return self.engine.hosts or ("slurm" if self.nodes > 1 else None)


@dataclass(frozen=True)
class Seat:
    """One process."""

    fleet: Fleet
    replica: int
    rank: int  # among the nodes of its server
    machine: Machine
    devices: list[Device] | None  # None leaves the choice to the engine

    @property
    def name(self) -> str:
        several = self.fleet.demand.replicas > 1
        if self.fleet.role == "server":
            server = f"Replica {self.replica}" if several else "The engine"
        else:
            server = f"{self.fleet.role.capitalize()} worker {self.replica}"
        return server + (f", rank {self.rank}" if self.fleet.nodes > 1 else "")


def fleets(driver: Driver) -> list[Fleet]:
    def demand(engine: Engine) -> Demand:
        named = engine.devices or listed(engine.env, *VISIBLE) or []
        return Demand(engine, engine.replicas or 1, named, driver.needs_gpu)

    whole = driver.engine
    if not driver.uses_hardware:  # it only pretends to have such keys
        return [Fleet("server", plain := Engine(replicas=whole.replicas), demand(plain))]
    return [Fleet(role, own, demand(own)) for role, own in whole.stages().items()] or [
        Fleet("server", whole, demand(whole))
    ]


def seats(fleets: list[Fleet], choose: Choose) -> list[Seat]:
    """Each process goes to the host that has the fewest, among those with room. Raises InputError."""
    found: list[Seat] = []
    taken: dict[str | None, list[Device]] = defaultdict(list)
    load: Counter[str] = Counter()
    for fleet in fleets:
        usable = {machine: fleet.demand.usable(machine.pool) for machine in choose(fleet.hosts)}
        if len(usable) < fleet.nodes:
            raise InputError(f"one server takes {fleet.nodes} nodes, and it has {wording.count(len(usable), 'host')}.")
        for replica in range(fleet.demand.replicas):
            left = dict(usable)
            for rank in range(fleet.nodes):
                free = {one: [d for d in own or () if d not in taken[one.node]] for one, own in left.items()}
                roomy = [one for one, own in left.items() if own is None or len(free[one]) >= fleet.demand.each]
                if not roomy:
                    raise InputError(_too_few(fleets, fleet, usable))
                machine = min(roomy, key=lambda one: (one.spare, load[one.address]))
                devices = None if left.pop(machine) is None else free[machine][: fleet.demand.each]
                taken[machine.node] += devices or ()
                load[machine.address] += 1
                found.append(Seat(fleet, replica, rank, machine, devices))
    return found


def imagined_seats(fleets: list[Fleet], machines: Machines) -> list[Seat]:
    """A plan may be made on a laptop: the nodes that are lacking are numbered from 1, and the GPUs from 0."""
    total = sum(fleet.demand.count or 0 for fleet in fleets)
    processes = sum(fleet.demand.replicas * fleet.nodes for fleet in fleets)

    def hosts(choice: HostChoice, pool: Pool | None) -> Iterator[Machine]:
        try:
            chosen = machines.choose(choice)
        except InputError:
            names = [str(number + 1) for number in range(processes)] if isinstance(choice, str) else choice or ()
            nodes = (f"NODE{name}" if name.isdecimal() else name for name in names)
            chosen = [Machine(node, node=node) for node in nodes]
        return (replace(machine, pool=pool) if pool else machine for machine in chosen)

    def attempt(pool: Pool | None) -> list[Seat]:
        return seats(fleets, lambda choice: list(hosts(choice, pool)))

    with suppress(InputError):
        real = attempt(None)
        if any(seat.devices for seat in real) or not any(fleet.demand.needs_gpu for fleet in fleets):
            return real
    with suppress(InputError):
        return attempt(Pool(machines.local.pool.vendor, [Device(str(index)) for index in range(total)]))
    with suppress(InputError):
        return attempt(Pool())
    return []


def _too_few(fleets: list[Fleet], fleet: Fleet, usable: dict[Machine, list[Device] | None]) -> str:
    wanted = gpus_text(sum(fleet.demand.count or 0 for fleet in fleets))
    if fleet.hosts is None:
        return f"it takes {wanted}, and this job has {sum(len(own or ()) for own in usable.values())}."
    counts = ", ".join(f"{machine.node or machine.address} {len(own or ())}" for machine, own in usable.items())
    return f"it takes {wanted}, {fleet.demand.each} for each process, and its hosts have too few ({counts})."
