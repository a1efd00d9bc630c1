"""Servers that benchproof starts itself, here or on an allocation's nodes, and any router in front of them."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchproof.engines.deploy.api_key import serves_without_key
from benchproof.engines.deploy.container import make_compile_cache, pin_image
from benchproof.engines.deploy.deployment import NO_SUCH_ROUTE, Deployment, Process, Say, not_ready, status_at
from benchproof.engines.deploy.invocation import Invocation, invoke
from benchproof.engines.deploy.launch_keys import launch_problems
from benchproof.engines.deploy.named_files import NamedFile, named_files
from benchproof.engines.deploy.placement import Seat, fleets, imagined_seats, seats
from benchproof.engines.deploy.process import EngineProcess, log_tail, older_listener
from benchproof.engines.deploy.router import Backend, gateway_of
from benchproof.engines.downloads import Download, wanted_downloads
from benchproof.engines.driver import Driver, Place
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import as_words, flag_value
from benchproof.engines.hosts import slurm
from benchproof.engines.hosts.facts import LOOPBACK, this_host
from benchproof.engines.hosts.machines import Machine, Machines
from benchproof.engines.programs import find_program
from benchproof.engines.weights import cached_snapshot, local_weights, weights_hash
from benchproof.errors import EngineError, InputError
from benchproof.record.types import Host
from benchproof.spec.engine import applied_by
from benchproof.spec.fields import Problem

BUSY_SHARE = 0.05  # of a GPU's memory
_SOME_PORT = 987_654_321  # stands in for the free ports that a launch picks
_PORT_TAKEN = re.compile(r"address already in use|couldn't bind", re.IGNORECASE)

Ports = Callable[[Machine, int], list[int]]


@dataclass(frozen=True)
class _Member:
    """A process of the launch, and how it is started."""

    process: Process
    invocation: Invocation
    endpoint: Endpoint
    driver: Driver | None = None  # of one that serves
    is_direct: bool = False  # whether the process that benchproof starts is the one that listens


class Launched(Deployment):
    mode = "launched"
    restarts = True

    def __init__(self, driver: Driver, root: Path) -> None:
        super().__init__(driver, root)
        self._fleets = fleets(driver)
        self._gateway = gateway_of(self.engine) if driver.uses_hardware else None
        self._seats: list[Seat] = []
        self._running: list[EngineProcess] = []

    def problems(self) -> Iterator[Problem]:
        for fleet in self._fleets:
            demand = fleet.demand if self.driver.uses_hardware else replace(fleet.demand, engine=self.engine)
            for problem in list(demand.sharing_problems()) or demand.problems(exact=False):
                yield problem if fleet.role == "server" else Problem((fleet.role,), problem.message, at_key=True)
        yield from launch_problems(self.driver)
        yield from self._gateway.problems() if self._gateway else ()

    def outline(self, machines: Machines) -> list[str]:
        self._take(imagined_seats(self._fleets, machines))
        members = self._members(lambda _, count: [_SOME_PORT] * count, {})
        files = (f"where {name} holds {text}" for name, text in self.driver.files().items())
        return [*(str(member.invocation).replace(str(_SOME_PORT), "PORT") for member in members), *files]

    def requirements(self, machines: Machines) -> list[Callable[[], object]]:
        real: list[Callable[[], object]] = [partial(self._find_room, machines), self._find_program, self._find_weights]
        return super().requirements(machines) + ([*real, self._find_router] if self.driver.uses_hardware else [])

    def place(self, machines: Machines, say: Say) -> None:
        self._take(seats(self._fleets, machines.choose if self.driver.uses_hardware else lambda _: [Machine()]))
        if self.driver.uses_hardware and self.engine.image:
            self.image_digest = pin_image(self.engine, say)

    def warnings(self) -> Iterator[str]:
        if self.engine.api_key_env and self.driver.uses_hardware and not self.driver.takes_api_key:
            yield f"{self.engine.driver} can't ask for an API key, so any user of this machine can reach {{variant}}."
        for seat in self._seats:
            pool, where = seat.machine.pool, (f" of {seat.machine.node}" if seat.machine.node else "")
            for device in seat.devices or ():
                held, total = pool.at_first.get(device, (0, 0))
                if held > BUSY_SHARE * total:
                    memory = f"{held:,.0f} of the {total:,.0f} MiB of GPU {device.id}{where}"
                    yield f"Before the run, another process held {memory}."
            if seat.devices is None and self.driver.uses_hardware and self.gpu_count != 0:
                if pool.devices and self.engine.image:
                    yield "{variant} doesn't give `gpus`, so its container gets no GPU, and it runs on the CPU."
                elif pool.devices:
                    yield "{variant} doesn't give `gpus`, so its GPUs and their power are not recorded."
                elif self.driver.needs_gpu:
                    yield f"No GPU was found for {{variant}}, so none is recorded: {pool.trouble}."

    def downloads(self) -> list[Download]:
        return wanted_downloads(self.driver, self.root) if self.driver.loads_from_hub else []

    def start(self) -> list[Endpoint]:
        self.endpoints, self.processes, self._running, self.startup_s = [], [], [], None
        self.is_unprotected = False
        for pool, devices in self.shares:
            pool.await_free(devices)
        began = time.monotonic()
        for name, text in self.driver.files().items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, encoding="utf-8")
        members = self._members(Machine.free_ports, self.headers())
        servers = [member for member in members if member.driver]
        deadline = time.monotonic() + self.engine.startup_timeout_s
        for member in members[: len(self._seats)]:
            self._spawn(member)
        for member in servers:
            self._await_ready(members.index(member), member, self.engine.ready_path, self.driver.ready_path, deadline)
        for member in servers:
            self._require_key(member)
            self._load(members.index(member), member)
        if gateway := self._gateway:
            self._spawn(router := members[-1])
            paths = (gateway.router.ready_path, gateway.default_ready_path)
            whole = partial(gateway.has_backends, router.endpoint, len(servers))
            self._await_ready(-1, router, *paths, time.monotonic() + self.engine.startup_timeout_s, whole)
        self.endpoints = [member.endpoint for member in (members[-1:] if gateway else servers)]
        self.startup_s = round(time.monotonic() - began, 1)
        return self.endpoints

    def check_alive(self, wait_s: float = 0) -> None:
        for process, running in zip(self.processes, self._running, strict=False):
            if ending := running.ending(wait_s / len(self._running)):
                tail = log_tail(running.log())
                cause = ", as a port that it needs is taken" if _PORT_TAKEN.search(tail) else ""
                raise EngineError(f"{process.name}{',' if ',' in process.name else ''} {ending}{cause}.", tail)

    def stop(self) -> None:
        """Every process is stopped, even if the wait for one is interrupted."""
        with ExitStack() as stack:
            for process in self._running:
                stack.callback(process.stop)
                process.ask_to_stop()

    @property
    def host(self) -> Host:
        return next((seat.machine.host for seat in self._seats), None) or this_host()

    @property
    def shared_address(self) -> tuple[str, ...]:
        return ()

    @property
    def on_loopback(self) -> bool:
        return bool(self._gateway) or not all(seat.machine.node for seat in self._seats)

    @property
    def gpu_count(self) -> int | None:
        if any(seat.devices is not None for seat in self._seats):
            return len(self.devices)
        if "tensor_parallel" in self.driver.declared():
            return replace(self._fleets[0].demand, engine=self.engine).count
        counts = [fleet.engine.gpus for fleet in self._fleets] if self.driver.uses_hardware else [self.engine.gpus]
        return None if None in counts else sum(filter(None, counts))

    @property
    def program(self) -> object | None:
        keys = ("driver", "executable", "command", "image", "wrap", "env")
        return [getattr(self.engine, key) for key in keys] if self.driver.uses_hardware else None

    def declared_keys(self) -> list[str]:
        return sorted(self.engine.settings().keys() & (applied_by("author") | self.driver.declared()))

    def model_revision(self, loaded: str | None = None) -> str | None:
        return self._revision(self.engine.model, self.engine.revision) or self._revision(loaded, None)

    def weights(self, loaded: str | None) -> Path | None:
        model = self.engine.model
        if not model or not self.driver.uses_hardware:
            return None
        if path := local_weights(model, self.root) or local_weights(loaded, self.root):
            return path
        env = dict(os.environ) | self.engine.env
        return cached_snapshot(model, self.engine.revision, env) if self.driver.loads_from_hub else None

    def draft_revision(self) -> str | None:
        return self._revision(self.engine.draft_model, self.engine.draft_revision)

    def named_files(self) -> dict[str, NamedFile]:
        models = (self.engine.model, self.engine.draft_model)
        weights = [path for model in models if (path := local_weights(model, self.root))]
        settings = self.engine.settings()
        if self.engine.command and "command" in self.driver.applies:  # with its placeholders filled in
            settings["command"] = self.driver.command(0)
        return named_files(settings, self.root, weights)

    def notes(self) -> Iterator[str]:
        yield from super().notes()
        for name, text in self.driver.files().items():
            yield f"{name} held: {text}"

    def _take(self, seats: list[Seat]) -> None:
        self._seats = seats
        by_node = {seat.machine.node: seat.machine.pool for seat in seats if seat.devices}
        self.shares = [
            (pool, [device for seat in seats if seat.machine.node == node for device in seat.devices or ()])
            for node, pool in by_node.items()
        ]

    def _find_room(self, machines: Machines) -> None:
        """A node's GPUs are counted only once the run claims it."""
        chosen = [machine for fleet in self._fleets for machine in machines.choose(fleet.hosts)]
        if not any(machine.node for machine in chosen):
            seats(self._fleets, machines.choose)
        wrap = as_words(self.engine.wrap)
        named = slurm.is_srun(wrap) and (flag_value(wrap, "-w") or flag_value(wrap, "--nodelist"))
        if named and named in slurm.nodes() and named != slurm.own_node():
            raise InputError(
                f"its `wrap` would start it on {named}, where it can't be reached. Use `hosts: [{named}]`."
            )

    def _find_program(self) -> None:
        """Behind a wrap, in an image or on another node, the engine's own program can't be seen from here."""
        engine = self.engine
        if any(seat.machine.node for seat in self._seats):
            return
        if wrap := as_words(engine.wrap):
            if find_program(wrap[0], engine.env) is None:
                raise InputError(f"The program `{wrap[0]}` in `wrap` was not found.")
        elif not engine.image and find_program(program := self.driver.command(0)[0], engine.env) is None:
            raise InputError(f"The program `{program}` was not found, or can't be run. {self.driver.install_hint}")

    def _find_router(self) -> None:
        if (gateway := self._gateway) and find_program(gateway.program, gateway.router.env) is None:
            raise InputError(f"The router's program, `{gateway.program}`, was not found. {gateway.install_hint}")

    def _find_weights(self) -> None:
        engine = self.engine
        elsewhere = engine.wrap or engine.image or any(seat.machine.node for seat in self._seats)
        for model in () if "command" in self.driver.applies else (engine.model, engine.draft_model):
            mounted = elsewhere and str(model).startswith("/")
            if model and self.driver.is_path(model) and not mounted and not local_weights(model, self.root):
                raise InputError(f"The model {model} does not exist. A path is relative to the project.")

    def _revision(self, model: str | None, revision: str | None) -> str | None:
        if not model or not self.driver.uses_hardware:
            return None
        if path := local_weights(model, self.root):
            return weights_hash(path)
        env = dict(os.environ) | self.engine.env
        snapshot = cached_snapshot(model, revision, env) if self.driver.loads_from_hub else None
        return snapshot.name if snapshot else None

    def _members(self, free_ports: Ports, headers: dict[str, str]) -> list[_Member]:
        """One for each seat, and then the router's. Ports are picked together, so that none is given twice."""
        wanted = {seat.machine.node: seat.machine for seat in self._seats} | {None: Machine()}
        ports = {node: free_ports(machine, 3 * len(self._seats) + 2) for node, machine in wanted.items()}
        members, backends, leader = [], [], Place()
        for seat in self._seats:
            port, side_port, meeting_port = (ports[seat.machine.node].pop() for _ in range(3))
            address, role = seat.machine.address, seat.fleet.role
            leader = leader if seat.rank else Place(role=role, leader=address, leader_port=meeting_port)
            place = replace(leader, host=address, rank=seat.rank, side_port=side_port)
            driver = self.driver.at(place, seat.fleet.engine if self.driver.uses_hardware else self.engine)
            invocation = invoke(driver, self.root, seat, port, self.image_digest)
            endpoint = Endpoint(address, port, headers=headers)
            process = Process(name=seat.name, role="follower", host=seat.machine.host, devices=seat.devices or [])
            if seat.rank:
                members.append(_Member(process, invocation, endpoint))
                continue
            is_direct = not (self.engine.wrap or self.engine.command or seat.machine.node)
            members.append(
                _Member(replace(process, role=role, metrics=endpoint), invocation, endpoint, driver, is_direct)
            )
            backends.append(Backend(role, endpoint.address(""), side_port))
        if self._gateway:
            port, side_port = ports[None][:2]
            invocation = self._gateway.invocation(port, side_port, backends)
            router = Process(name="The router", role="router")
            members.append(_Member(router, invocation, Endpoint(LOOPBACK, port, headers=headers)))
        return members

    def _spawn(self, member: _Member) -> None:
        for folder in member.invocation.folders:
            folder.mkdir(parents=True, exist_ok=True)
        if member.invocation.compile_cache:
            make_compile_cache(member.invocation.compile_cache)
        # It is listed before it runs, so that the record has the command that could not be started.
        self.processes.append(replace(member.process, command=member.invocation.command, env=member.invocation.env))
        self._running.append(running := EngineProcess(member.invocation, self.root))
        self.processes[-1] = replace(self.processes[-1], log=running.log)

    def _await_ready(
        self,
        index: int,
        member: _Member,
        given_path: str | None,
        usual_path: str,
        deadline: float,
        is_whole: Callable[[], bool] = lambda: True,
    ) -> None:
        limit_s, running, name = self.engine.startup_timeout_s, self._running[index], member.process.name
        while True:
            status = status_at(member.endpoint, given_path or usual_path, min(5, limit_s))
            # A server with no such route shows by its 404 that it is serving.
            if (status == 200 or (status in NO_SUCH_ROUTE and given_path is None)) and is_whole():
                break
            self.check_alive(wait_s=0.1)
            if time.monotonic() > deadline:
                late = f"{name} did not take in all its workers within {limit_s:g} s."
                cause = late if status == 200 else not_ready(name, limit_s, given_path or usual_path, status)
                raise EngineError(cause, log_tail(running.log()))
        # A stranger's answers would pass for the engine's. A user's own command may have a daemon listen for it.
        if member.is_direct and (other := older_listener(member.endpoint.port, running.pid)):
            raise EngineError(f"{name} was to serve on port {member.endpoint.port}, but process {other} has taken it.")

    def _require_key(self, member: _Member) -> None:
        """A `wrap` can drop the key's variable, and a user's own command may not read it."""
        if self.engine.api_key_env and self.driver.takes_api_key and serves_without_key(member.endpoint):
            self.is_unprotected = True
            if member.process.host:  # a node of the allocation
                variable = next(iter(member.invocation.secrets), self.engine.api_key_env)
                raise EngineError(
                    f"{member.process.name} answers on the cluster's network without the API key. See that it gets "
                    f"and reads ${variable}, or remove `api_key_env` to leave it open."
                )

    def _load(self, index: int, member: _Member) -> None:
        assert member.driver
        try:
            member.driver.load(member.endpoint, self.root)
        except ConnectionError as error:
            cause = f"{member.process.name} did not load its model: {error}."
            raise EngineError(cause, log_tail(self._running[index].log())) from None
