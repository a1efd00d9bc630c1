"""What the rest of benchproof knows about where a variant's servers come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from benchproof.engines.deploy.named_files import NamedFile, named_files
from benchproof.engines.downloads import Download
from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.vendor import Device
from benchproof.engines.hosts.machines import Machines
from benchproof.engines.url_secrets import secret_in
from benchproof.engines.weights import local_weights
from benchproof.errors import InputError
from benchproof.record.types import Host
from benchproof.spec.engine import basic_credentials
from benchproof.spec.fields import KeyPath, Problem

Say = Callable[[str], None]
NO_SUCH_ROUTE = (404, 405, 501)


@dataclass(frozen=True, kw_only=True)
class Process:
    """One of the programs that serve a variant, or that bring its servers up and down."""

    name: str  # for messages and the record
    role: Literal["server", "prefill", "decode", "follower", "router", "command"] = "server"
    host: Host | None = None  # None: this machine, or not known
    devices: list[Device] = field(default_factory=list)
    metrics: Endpoint | None = None  # where an engine describes itself and gives its counters
    command: list[str] | None = None  # these two are known only of one that benchproof started
    log: Callable[[], str] | None = None
    env: dict[str, str] = field(default_factory=dict)  # what its command got beside benchproof's own


class Deployment(ABC):
    """It lasts for a whole run: it is checked, given its place, and then started and stopped any number of times."""

    mode: ClassVar[Literal["launched", "attached"]]
    restarts: ClassVar[bool]  # whether each start gives new servers, which no other variant shares

    def __init__(self, driver: Driver, root: Path) -> None:
        self.driver = driver
        self.engine = driver.engine
        self.root = root
        self.shares: list[tuple[Pool, list[Device]]] = []  # the GPUs that it is known to use, machine by machine
        self.image_digest: str | None = None
        # Of the latest start. They outlast the stop, so that the logs can be stored.
        self.endpoints: list[Endpoint] = []  # where the load goes
        self.processes: list[Process] = []
        self.startup_s: float | None = None
        self.is_unprotected = False  # whether its servers answer without the API key that they were meant to ask for
        self.left_running: str | None = None  # why its servers may have outlived the stop

    @property
    def devices(self) -> list[Device]:
        return [device for _, devices in self.shares for device in devices]

    @property
    def servers(self) -> list[tuple[Process, Endpoint]]:
        """The processes that can be asked about themselves, each with its address."""
        return [(process, process.metrics) for process in self.processes if process.metrics]

    @property
    def host(self) -> Host | None:
        """Where its first server runs. None if that can't be seen."""
        return None

    @abstractmethod
    def problems(self) -> Iterator[Problem]:
        """What is wrong with the engine's keys, on any machine. Paths start at those keys."""

    @abstractmethod
    def outline(self, machines: Machines) -> list[str]:
        """What a start would do, for the plan. GPUs that this machine lacks are imagined."""

    def requirements(self, machines: Machines) -> list[Callable[[], object]]:
        """Each raises InputError if this machine lacks something. None fetches anything."""
        return [self.headers]

    @abstractmethod
    def place(self, machines: Machines, say: Say) -> None:
        """Takes its GPUs, and fetches what a start needs. Raises InputError."""

    def warnings(self) -> Iterator[str]:
        """What doesn't stop a run, but belongs on its record. `{variant}` stands for the variant's name."""
        return iter(())

    def downloads(self) -> list[Download]:
        """The repositories that its servers load from the Hugging Face cache."""
        return []

    @abstractmethod
    def start(self) -> list[Endpoint]:
        """Returns once every server is ready. Call `stop` whether or not this raises EngineError."""

    def check_alive(self, wait_s: float = 0) -> None:
        """Raises EngineError if a process is known to have ended. `wait_s` is given where one is suspected to."""
        return

    def stop(self) -> None:
        return

    @property
    @abstractmethod
    def shared_address(self) -> tuple[str, ...]:
        """The URLs of servers that other variants and runs can reach too. Empty if its servers are its own."""

    @property
    @abstractmethod
    def on_loopback(self) -> bool:
        """Whether only this machine can reach it."""

    @property
    @abstractmethod
    def gpu_count(self) -> int | None:
        """Those that were assigned, or else the author's word."""

    @property
    def expected_startup_s(self) -> float | None:
        return self.engine.startup_s

    @property
    def program(self) -> object | None:
        """Equal for variants that start the same program. None if benchproof starts no real one."""
        return None

    def settings(self) -> dict[str, Any]:
        return self.engine.settings()

    @abstractmethod
    def declared_keys(self) -> list[str]:
        """The settings that stand on the author's word alone."""

    def model_revision(self, loaded: str | None = None) -> str | None:
        """`loaded` is the file that the engine says it has read. Another machine's weights can't be seen from here."""
        return None

    def weights(self, loaded: str | None) -> Path | None:
        """The file or folder of the model that it serves, if that is on this machine. `loaded` is as above."""
        return local_weights(loaded, self.root) if self.on_loopback and loaded and loaded.startswith("/") else None

    def draft_revision(self) -> str | None:
        return None

    def named_files(self) -> dict[str, NamedFile]:
        """The local files and folders that its keys name, as they stand now."""
        return named_files(self.engine.settings(), self.root)

    def notes(self) -> Iterator[str]:
        """For the record of a launch."""
        if self.is_unprotected:
            yield "The server answers without the API key, so `api_key_env` does not protect it."
        if any(device.slice_of is not None for device in self.devices):
            yield "It ran on MIG slices. Each counts as a GPU in the figures per GPU, and in `usd_per_gpu_hour`."

    def headers(self) -> dict[str, str]:
        """For every request. Raises InputError if the API key or the login is not there."""
        if variable := self.engine.basic_auth_env:
            login = basic_credentials(secret_in(variable, "basic_auth_env"))
            return {"Authorization": f"Basic {login}"} | self.engine.headers
        if (variable := self.engine.api_key_env) is None:
            return self.engine.headers
        if not (key := secret_in(variable, "api_key_env")).isascii():
            raise InputError(f"The API key in ${variable} is not plain ASCII on one line.")
        return {"Authorization": f"Bearer {key}"} | self.engine.headers


def url_problems(path: KeyPath, url: str) -> Iterator[Problem]:
    try:
        Endpoint.parse(url, {})
    except ValueError as error:
        yield Problem(path, f"not a usable URL: {error}.")


def status_at(endpoint: Endpoint, path: str, timeout_s: float = 5) -> int | None:
    """None if nothing answers."""
    try:
        return endpoint.call("/" + path.lstrip("/"), timeout_s=timeout_s).status_code
    except ConnectionError:
        return None


def not_ready(name: str, limit_s: float, path: str, status: int | None) -> str:
    return (
        f"{name} was not ready after {limit_s:g} s (/{path.lstrip('/')} gave "
        f"{f'HTTP {status}' if status else 'no answer'}). Raise `startup_timeout_s`, or set `ready_path`."
    )
