"""Turns a driver's command into what is run for each replica: on its GPUs, and in its image or behind its wrap."""

import os
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from benchproof.engines.deploy import container
from benchproof.engines.driver import Driver
from benchproof.engines.gpus.pool import VISIBLE, Pool
from benchproof.engines.gpus.shares import gpu_count, share_out
from benchproof.engines.gpus.vendor import Device
from benchproof.engines.programs import at_home
from benchproof.engines.weights import hub_cache, hub_home, local_weights
from benchproof.errors import InputError
from benchproof.spec.engine import Engine

_PASSED_IN = ("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE")


@dataclass(frozen=True)
class Invocation:
    command: list[str]
    env: dict[str, str]  # added to benchproof's own
    cleanup: list[str] = field(default_factory=list)  # ends what is not in the command's process group
    folders: list[Path] = field(default_factory=list)  # to be made first

    def __str__(self) -> str:
        return " ".join(
            (*(f"{name}={shlex.quote(value)}" for name, value in self.env.items()), shlex.join(self.command))
        )


@dataclass(frozen=True)
class Launcher:
    """A variant's driver, with its place on this machine."""

    driver: Driver
    root: Path
    pool: Pool = field(default_factory=Pool)
    shares: list[list[Device]] | None = None  # each replica's GPUs; None leaves the choice to the engine
    image_digest: str | None = None

    @classmethod
    def imagined(cls, driver: Driver, root: Path, pool: Pool) -> "Launcher":
        """For a plan, which may be made on a laptop: where the GPUs are lacking, it counts them from 0."""
        with suppress(InputError):
            if (shares := share_out(driver, pool)) or not driver.needs_gpu or driver.engine.url:
                return cls(driver, root, pool, shares)
        enough = Pool(pool.vendor, [Device(str(index)) for index in range(gpu_count(driver) or 0)])
        with suppress(InputError):
            return cls(driver, root, enough, share_out(driver, enough))
        return cls(driver, root, pool, share_out(driver, Pool()))

    @property
    def devices(self) -> list[Device]:
        return [device for share in self.shares or [] for device in share]

    @property
    def gpu_count(self) -> int | None:
        """Those that were assigned, or else the author's word."""
        if self.shares is not None:
            return len(self.devices)
        described = self.driver.engine.url or "tensor_parallel" in self.driver.declared()
        return gpu_count(self.driver) if described else self.driver.engine.gpus

    def invocation(self, replica: int, port: int) -> Invocation:
        engine = self.driver.engine
        command = [at_home(word) for word in (*self.driver.command(port), *engine.args)]
        env = {name: at_home(value) for name, value in engine.env.items()}
        if not self.driver.uses_hardware:
            return Invocation(command, env)
        devices = self.shares[replica] if self.shares else None
        wrap = [at_home(word).replace("{replica}", str(replica)) for word in wrap_words(engine)]
        if engine.image:
            return self._contained(wrap, command, env, devices or [], f"benchproof-{port}")
        gpus = {} if devices is None else self.pool.environment(devices)
        if wrap and gpus:
            # srun and Apptainer may reset the environment, so the GPUs are set once inside them.
            return Invocation([*wrap, "env", *(f"{name}={value}" for name, value in gpus.items()), *command], env)
        return Invocation([*wrap, *command], env | gpus)

    def _contained(
        self, wrap: list[str], command: list[str], env: dict[str, str], devices: list[Device], name: str
    ) -> Invocation:
        engine, runtime = self.driver.engine, container.runtime_of(self.driver.engine)
        outside = dict(os.environ) | env
        home, cache = self.root / hub_home(outside), self.root / hub_cache(outside)
        env = {key: value for key, value in env.items() if not (devices and key in VISIBLE)}
        env |= {"HF_HOME": str(home), "HF_HUB_CACHE": str(cache)}
        writable = [home] if cache.is_relative_to(home) else [home, cache]
        passed = dict.fromkeys((*env, *(key for key in _PASSED_IN if key in outside)))
        entrypoint = [] if self.driver.keeps_entrypoint else ["--entrypoint", command.pop(0)]
        words = [
            *container.run_flags(name, self.root, self._weights_outside(), writable, passed),
            *container.gpu_flags(runtime, self.pool.vendor, devices),
            *entrypoint,
            *engine.container_args,
            self.image_digest or str(engine.image),
        ]
        return Invocation([*wrap, runtime, *words, *command], env, [runtime, "rm", "--force", name], writable)

    def _weights_outside(self) -> list[Path]:
        """The folders of local weights, and those that links to them lead to."""
        engine = self.driver.engine
        models = (engine.model, engine.draft_model)
        found = [path for model in models if (path := local_weights(model, self.root))]
        paths = [place for path in found for place in (Path(os.path.normpath(path)), path.resolve())]
        return [path if path.is_dir() else path.parent for path in paths if not path.is_relative_to(self.root)]


def wrap_words(engine: Engine) -> list[str]:
    """Raises ValueError for text whose quotes don't close."""
    return shlex.split(engine.wrap) if isinstance(engine.wrap, str) else engine.wrap or []
