"""Turns a driver's command into what one process runs: on its host and GPUs, in its image or behind its wrap."""

import os
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchproof.engines.deploy import container
from benchproof.engines.deploy.api_key import key_variables, with_key_flag
from benchproof.engines.deploy.placement import Seat
from benchproof.engines.driver import Driver
from benchproof.engines.flags import as_words
from benchproof.engines.gpus.pool import VISIBLE
from benchproof.engines.gpus.vendor import Device
from benchproof.engines.hosts import slurm
from benchproof.engines.programs import at_home, find_program
from benchproof.engines.weights import hub_cache, hub_home, local_weights
from benchproof.spec.engine import Engine

_PASSED_IN = ("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE")


@dataclass(frozen=True)
class Invocation:
    command: list[str]
    env: dict[str, str]  # added to benchproof's own
    cleanup: list[str] = field(default_factory=list)  # ends what is not in the command's process group
    folders: list[Path] = field(default_factory=list)  # to be made first
    secrets: dict[str, str] = field(default_factory=dict)  # further variables, each with the one that it is copied from
    compile_cache: Path | None = None  # a container's, to be made first too

    def __str__(self) -> str:
        env = (f"{name}={shlex.quote(value)}" for name, value in self.env.items())
        secrets = (f"{name}=${source}" for name, source in self.secrets.items() if name != source)
        return " ".join((*secrets, *env, shlex.join(self.command)))

    def whole_env(self) -> dict[str, str]:
        """`env` with the secrets, for the process alone."""
        return {name: os.environ[source].strip() for name, source in self.secrets.items()} | self.env


def invoke(driver: Driver, root: Path, seat: Seat, port: int, digest: str | None) -> Invocation:
    """`driver` is that of the seat's own process. `digest` is that of its image, once that is known."""
    engine, pool, name = driver.engine, seat.machine.pool, f"benchproof-{port}"
    own_args = engine.node_args[seat.rank] if engine.node_args and driver.uses_hardware else []
    command = [at_home(word) for word in (*driver.command(port), *engine.args, *own_args)]
    env = driver.environment(port) | {name: at_home(value) for name, value in engine.env.items()}
    if not driver.uses_hardware:
        return Invocation(command, env)
    wrap = [at_home(word).replace("{replica}", str(seat.replica)) for word in as_words(engine.wrap)]
    cleanup, secrets = [], key_variables(driver)
    if seat.machine.node or (slurm.is_srun(wrap) and not slurm.places_tasks(wrap)):
        wrap, cleanup = slurm.one_task(seat.machine.node or slurm.own_node(), name, wrap), slurm.cancel(name)
    if secrets and driver.api_key_flag:
        program = None if wrap or engine.image else find_program(command[0], env)
        command = with_key_flag([program or command[0], *command[1:]], driver.api_key_flag)
    if engine.image:
        inner = _contained(
            driver, root, Invocation(command, env, secrets=secrets), pool.vendor, seat.devices or [], digest, name
        )
        return replace(inner, command=[*wrap, *inner.command])
    gpus = {} if seat.devices is None else pool.environment(seat.devices)
    if wrap and gpus:
        # srun and Apptainer may reset the environment, so the GPUs are set once inside them.
        wrap, gpus = [*wrap, "env", *(f"{name}={value}" for name, value in gpus.items())], {}
    return Invocation([*wrap, *command], env | gpus, cleanup, secrets=secrets)


def _contained(
    driver: Driver, root: Path, bare: Invocation, vendor: str, devices: list[Device], digest: str | None, name: str
) -> Invocation:
    command, env = [*driver.image_prefix, *bare.command], bare.env
    engine, runtime = driver.engine, container.runtime_of(driver.engine)
    outside = dict(os.environ) | env
    home, cache = root / hub_home(outside), root / hub_cache(outside)
    env = {key: value for key, value in env.items() if not (devices and key in VISIBLE)}
    env = container.CACHE_VARIABLES | env | {"HF_HOME": str(home), "HF_HUB_CACHE": str(cache)}
    compiled = container.compile_cache(digest)
    writable = [home] if cache.is_relative_to(home) else [home, cache]
    passed = dict.fromkeys((*env, *bare.secrets, *(key for key in _PASSED_IN if key in outside)))
    entrypoint = [] if driver.keeps_entrypoint else ["--entrypoint", command.pop(0)]
    words = [
        *container.run_flags(name, root, _weights_outside(engine, root), writable, compiled, passed),
        *container.gpu_flags(runtime, vendor, devices),
        *entrypoint,
        *engine.container_args,
        digest or str(engine.image),
    ]
    cleanup = [runtime, "rm", "--force", name]
    return Invocation([runtime, *words, *command], env, cleanup, writable, bare.secrets, compiled)


def _weights_outside(engine: Engine, root: Path) -> list[Path]:
    """The folders of local weights, and those that links lead to: a Hub snapshot is links into `../../blobs`."""
    found = [path for model in (engine.model, engine.draft_model) if (path := local_weights(model, root))]
    links = [link for path in found for link in (path if path.is_dir() else path.parent).iterdir() if link.is_symlink()]
    paths = [place for path in found for place in (Path(os.path.normpath(path)), path.resolve())]
    paths += [link.resolve() for link in links if link.is_file() and link.parent != root]
    return [path if path.is_dir() else path.parent for path in paths if not path.is_relative_to(root)]
