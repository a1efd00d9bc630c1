"""What the rest of benchproof knows about where a variant's servers come from."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.vendor import Device
from benchproof.errors import InputError
from benchproof.spec.fields import KeyPath, Problem

Say = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Process:
    """One of the programs that serve a variant."""

    role: Literal["server"] = "server"
    host: str
    devices: list[Device]
    metrics: Endpoint  # where it describes itself and gives its counters
    command: list[str] | None = None  # these two are known only of one that benchproof started
    log: Callable[[], str] | None = None


class Deployment(ABC):
    """It lasts for a whole run: it is checked, given its place, and then started and stopped any number of times."""

    mode: ClassVar[Literal["launched", "attached"]]
    restarts: ClassVar[bool]  # whether each start gives new servers, which no other variant shares

    def __init__(self, driver: Driver, root: Path) -> None:
        self.driver = driver
        self.engine = driver.engine
        self.root = root
        self.pool = Pool()
        self.devices: list[Device] = []  # the GPUs of this machine that it is known to use
        self.image_digest: str | None = None
        # Of the latest start. They outlast the stop, so that the logs can be stored.
        self.endpoints: list[Endpoint] = []  # where the load goes
        self.processes: list[Process] = []
        self.startup_s: float | None = None

    @abstractmethod
    def problems(self) -> Iterator[Problem]:
        """What is wrong with the engine's keys, on any machine. Paths start at those keys."""

    @abstractmethod
    def outline(self, pool: Pool) -> list[str]:
        """What a start would do, for the plan. GPUs that this machine lacks are imagined."""

    def requirements(self, pool: Pool) -> list[Callable[[], object]]:
        """Each raises InputError if this machine lacks something. None fetches anything."""
        return [self.headers]

    @abstractmethod
    def place(self, pool: Pool, say: Say) -> None:
        """Takes its GPUs, and fetches what a start needs. Raises InputError."""

    def warnings(self) -> Iterator[str]:
        """What doesn't stop a run, but belongs on its record. `{variant}` stands for the variant's name."""
        return iter(())

    def download(self) -> "Download | None":
        """The weights that its first start will fetch."""
        return None

    @abstractmethod
    def start(self) -> list[Endpoint]:
        """Returns once every server is ready. Call `stop` whether or not this raises EngineError."""

    def check_alive(self, wait_s: float = 0) -> None:
        """Raises EngineError if a process is known to have ended."""
        return

    def stop(self) -> None:
        return

    @property
    @abstractmethod
    def shared_address(self) -> tuple[str, ...]:
        """Equal for variants that use the same servers. Empty if its servers are its own."""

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

    def notes(self) -> Iterator[str]:
        """Its other inputs, for the record of a launch."""
        return iter(())

    def headers(self) -> dict[str, str]:
        """For every request. Raises InputError if the API key is not there."""
        if (variable := self.engine.api_key_env) is None:
            return self.engine.headers
        key = os.environ.get(variable, "").strip()
        if not key.isascii() or not key.isprintable():
            raise InputError(f"The API key in ${variable} is not plain ASCII on one line.")
        if not key:
            # A key pasted in place of the variable's name must not be echoed.
            name = f" {variable}" if variable.isidentifier() and variable.isupper() else ""
            raise InputError(f"The environment variable{name} that `api_key_env` names is not set. Export it.")
        return {"Authorization": f"Bearer {key}"} | self.engine.headers


@dataclass(frozen=True)
class Download:
    folder: Path
    model: str
    revision: str | None


def url_problems(path: KeyPath, url: str) -> Iterator[Problem]:
    try:
        Endpoint.parse(url, {})
    except ValueError as error:
        yield Problem(path, f"not a usable URL: {error}.")
