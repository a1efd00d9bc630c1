"""Servers that benchproof starts on this machine: one process for each replica, on a loopback port."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchproof.engines.deploy.container import pin_image
from benchproof.engines.deploy.deployment import Deployment, Download, Process, Say
from benchproof.engines.deploy.invocation import Invocation, invoke, wrap_words
from benchproof.engines.deploy.launch_keys import launch_problems
from benchproof.engines.deploy.process import EngineProcess, free_ports, log_tail, older_listener
from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.gpus.demand import Demand
from benchproof.engines.gpus.pool import VISIBLE, Pool
from benchproof.engines.gpus.vendor import Device, listed
from benchproof.engines.programs import find_program
from benchproof.engines.weights import cached_snapshot, hub_cache, is_path, local_weights, weights_hash
from benchproof.errors import EngineError, InputError
from benchproof.spec.engine import applied_by
from benchproof.spec.fields import Problem

BUSY_SHARE = 0.05  # of a GPU's memory
_SOME_PORT = 987_654_321  # stands in for the free port that a launch picks
_PORT_TAKEN = re.compile(r"address already in use|couldn't bind", re.IGNORECASE)


class Launched(Deployment):
    mode = "launched"
    restarts = True

    def __init__(self, driver: Driver, root: Path) -> None:
        super().__init__(driver, root)
        named = self.engine.devices or listed(self.engine.env, *VISIBLE) or []
        self._demand = Demand(self.engine, self.engine.replicas or 1, named, driver.needs_gpu)
        self._shares: list[list[Device]] | None = None  # each replica's GPUs; None leaves the choice to the engine
        self._running: list[EngineProcess] = []

    def problems(self) -> Iterator[Problem]:
        yield from list(self._demand.sharing_problems()) or self._demand.problems(exact=False)
        yield from launch_problems(self.driver)

    def outline(self, pool: Pool) -> list[str]:
        self._take(*self._imagined(pool))
        commands = (str(self._invocation(replica, _SOME_PORT)) for replica in range(self._demand.replicas))
        files = (f"where {name} holds {text}" for name, text in self.driver.files().items())
        return [*(command.replace(str(_SOME_PORT), "PORT") for command in commands), *files]

    def requirements(self, pool: Pool) -> list[Callable[[], object]]:
        real: list[Callable[[], object]] = [partial(self._share_out, pool), self._find_program, self._find_weights]
        return super().requirements(pool) + (real if self.driver.uses_hardware else [])

    def place(self, pool: Pool, say: Say) -> None:
        self._take(pool, self._share_out(pool))
        if self.driver.uses_hardware and self.engine.image:
            self.image_digest = pin_image(self.engine, say)

    def warnings(self) -> Iterator[str]:
        for device in self.devices:
            held, total = self.pool.at_first.get(device, (0, 0))
            if held > BUSY_SHARE * total:
                yield f"Before the run, another process held {held:,.0f} of the {total:,.0f} MiB of GPU {device.id}."
        if self._shares is None and self.driver.uses_hardware and self.gpu_count != 0:
            if self.pool.devices:
                yield "{variant} doesn't give `gpus`, so its GPUs and their power are not recorded."
            elif self.driver.needs_gpu:
                yield f"No GPU was found for {{variant}}, so none is recorded: {self.pool.trouble}."

    def download(self) -> Download | None:
        engine, env = self.engine, dict(os.environ) | self.engine.env
        if not engine.model or not self.driver.loads_from_hub or engine.wrap or is_path(engine.model):
            return None
        snapshot = cached_snapshot(engine.model, engine.revision, env)
        if local_weights(engine.model, self.root) or (snapshot and any(snapshot.glob("*.safetensors"))):
            return None
        return Download(self.root / hub_cache(env), engine.model, engine.revision)

    def start(self) -> list[Endpoint]:
        self.endpoints, self.processes, self._running, self.startup_s = [], [], [], None
        self.pool.await_free(self.devices)
        began = time.monotonic()
        for name, text in self.driver.files().items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, encoding="utf-8")
        for replica, port in enumerate(free_ports(self._demand.replicas)):
            self._spawn(replica, Endpoint("127.0.0.1", port, headers=self.headers()))
        deadline = time.monotonic() + self.engine.startup_timeout_s
        for replica in range(len(self.endpoints)):
            self._await_ready(replica, deadline)
            self._check_port(replica)
        self.startup_s = round(time.monotonic() - began, 1)
        return self.endpoints

    def check_alive(self, wait_s: float = 0) -> None:
        for replica, process in enumerate(self._running):
            if ending := process.ending(wait_s / len(self._running)):
                tail = log_tail(process.log())
                cause = ", as a port that it needs is taken" if _PORT_TAKEN.search(tail) else ""
                raise EngineError(f"{self._name(replica)} {ending}{cause}.", tail)

    def stop(self) -> None:
        """Every replica is stopped, even if the wait for one is interrupted."""
        with ExitStack() as stack:
            for process in self._running:
                stack.callback(process.stop)
                process.ask_to_stop()

    @property
    def shared_address(self) -> tuple[str, ...]:
        return ()

    @property
    def on_loopback(self) -> bool:
        return True

    @property
    def gpu_count(self) -> int | None:
        if self._shares is not None:
            return len(self.devices)
        return self._demand.count if "tensor_parallel" in self.driver.declared() else self.engine.gpus

    @property
    def program(self) -> object | None:
        keys = ("driver", "executable", "command", "image", "wrap", "env")
        return [getattr(self.engine, key) for key in keys] if self.driver.uses_hardware else None

    def declared_keys(self) -> list[str]:
        return sorted(self.engine.settings().keys() & (applied_by("author") | self.driver.declared()))

    def model_revision(self, loaded: str | None = None) -> str | None:
        return self._revision(self.engine.model, self.engine.revision) or self._revision(loaded, None)

    def notes(self) -> Iterator[str]:
        if revision := self._revision(self.engine.draft_model, None):
            yield f"The draft model's revision is {revision}."
        for name, text in self.driver.files().items():
            yield f"{name} held: {text}"

    def _share_out(self, pool: Pool) -> list[list[Device]] | None:
        return self._demand.share_out(pool) if self.driver.uses_hardware else None

    def _imagined(self, pool: Pool) -> tuple[Pool, list[list[Device]] | None]:
        """A plan may be made on a laptop: where the GPUs are lacking, it counts them from 0."""
        with suppress(InputError):
            if (shares := self._share_out(pool)) or not self.driver.needs_gpu:
                return pool, shares
        enough = Pool(pool.vendor, [Device(str(index)) for index in range(self._demand.count or 0)])
        with suppress(InputError):
            return enough, self._share_out(enough)
        return pool, self._share_out(Pool())

    def _take(self, pool: Pool, shares: list[list[Device]] | None) -> None:
        self.pool, self._shares = pool, shares
        self.devices = [device for share in shares or [] for device in share]

    def _find_program(self) -> None:
        """Behind a wrap or in an image, the engine's own program can't be seen from here."""
        engine = self.engine
        if wrap := wrap_words(engine):
            if find_program(wrap[0], engine.env) is None:
                raise InputError(f"The program `{wrap[0]}` in `wrap` was not found.")
        elif not engine.image and find_program(program := self.driver.command(0)[0], engine.env) is None:
            raise InputError(f"The program `{program}` was not found, or can't be run. {self.driver.install_hint}")

    def _find_weights(self) -> None:
        engine = self.engine
        for model in () if "command" in self.driver.applies else (engine.model, engine.draft_model):
            mounted = (engine.wrap or engine.image) and str(model).startswith("/")
            if model and is_path(model) and not mounted and not local_weights(model, self.root):
                raise InputError(f"The model {model} does not exist. A path is relative to the project.")

    def _revision(self, model: str | None, revision: str | None) -> str | None:
        if not model or not self.driver.uses_hardware:
            return None
        if path := local_weights(model, self.root):
            return weights_hash(path)
        env = dict(os.environ) | self.engine.env
        snapshot = cached_snapshot(model, revision, env) if self.driver.loads_from_hub else None
        return snapshot.name if snapshot else None

    def _invocation(self, replica: int, port: int) -> Invocation:
        devices, image = self._shares[replica] if self._shares else None, self.image_digest or self.engine.image
        return invoke(self.driver, self.root, replica, port, self.pool, devices, image)

    def _spawn(self, replica: int, endpoint: Endpoint) -> None:
        invocation = self._invocation(replica, endpoint.port)
        for folder in invocation.folders:
            folder.mkdir(parents=True, exist_ok=True)
        devices = self._shares[replica] if self._shares else []
        # It is listed before it runs, so that the record has the command that could not be started.
        self.processes.append(
            Process(host=endpoint.host, devices=devices, metrics=endpoint, command=invocation.command)
        )
        self._running.append(running := EngineProcess(invocation, self.root))
        self.processes[-1] = replace(self.processes[-1], log=running.log)
        self.endpoints.append(endpoint)

    def _await_ready(self, replica: int, deadline: float) -> None:
        engine = self.engine
        path = "/" + (engine.ready_path or self.driver.ready_path).lstrip("/")
        while True:
            try:
                status = self.endpoints[replica].call(path, timeout_s=min(5, engine.startup_timeout_s)).status_code
            except ConnectionError:
                status = None
            # A server with no such route shows by its 404 that it is serving.
            if status == 200 or (status in (404, 405, 501) and engine.ready_path is None):
                return
            self.check_alive(wait_s=0.1)
            if time.monotonic() > deadline:
                raise EngineError(
                    f"{self._name(replica)} was not ready after {engine.startup_timeout_s:g} s "
                    f"({path} gave {f'HTTP {status}' if status else 'no answer'}). "
                    "Raise `startup_timeout_s`, or set `ready_path`.",
                    log_tail(self._running[replica].log()),
                )

    def _check_port(self, replica: int) -> None:
        """A stranger's answers would pass for the engine's. A user's own command may have a daemon listen for it."""
        engine, port = self.engine, self.endpoints[replica].port
        if not engine.wrap and not engine.command and (other := older_listener(port, self._running[replica].pid)):
            raise EngineError(f"{self._name(replica)} was to serve on port {port}, but process {other} has taken it.")

    def _name(self, replica: int) -> str:
        return f"Replica {replica}" if len(self._running) > 1 else "The engine"
