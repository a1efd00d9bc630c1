"""Runs an engine in a Docker or Podman container."""

import json
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from benchproof.engines.gpus.vendor import Device
from benchproof.engines.programs import find_program
from benchproof.errors import InputError
from benchproof.spec.engine import Engine

INSPECT_S = 60


def runtime_of(engine: Engine) -> str:
    return engine.container_runtime or ("podman" if find_program("podman") and not find_program("docker") else "docker")


def pin_image(engine: Engine, say: Callable[[str], None]) -> str:
    """The image's digest. Launches use that, so a tag that moves during a run changes nothing."""
    runtime, image = runtime_of(engine), str(engine.image)
    if (program := find_program(runtime)) is None:
        raise InputError(f"`image` needs {engine.container_runtime or 'docker or podman'}, which was not found.")
    inspect = [program, "image", "inspect", image]
    if (answer := _run(inspect, INSPECT_S)).returncode != 0:
        say(f"pulling {image}")
        pulled = _run([program, "pull", image], None)
        answer = _run(inspect, INSPECT_S) if pulled.returncode == 0 else pulled
    try:
        facts = json.loads(answer.stdout)[0]
        digests: list[str] = facts.get("RepoDigests") or [facts["Id"]]  # an image that was built here has only an id
    except (ValueError, LookupError):
        reason = answer.stderr.strip().rpartition("\n")[2]
        raise InputError(f"{runtime} could not get the image {image}: {reason}") from None
    repository = image.partition("@")[0].rsplit(":", 1)[0]
    return next((digest for digest in digests if digest.partition("@")[0].endswith(repository)), digests[0])


def gpu_flags(runtime: str, vendor: str, devices: list[Device]) -> list[str]:
    """The daemon sees all the machine's GPUs, so they are named as the machine knows them, not as the job does."""
    if not devices:
        return []
    if vendor == "amd":
        names = [device.outer_id or device.id if device.index is None else str(device.index) for device in devices]
        variable = "HIP" if all(map(str.isdecimal, names)) else "ROCR"  # only ROCr takes a UUID
        group = "video" if runtime == "docker" else "keep-groups"
        shown = ["--device", "/dev/kfd", "--device", "/dev/dri", "--group-add", group]
        return [*shown, "--env", f"{variable}_VISIBLE_DEVICES={','.join(names)}"]
    ids = [(device.gpu and device.gpu.uuid) or device.id for device in devices]
    if runtime == "podman":
        return _each("--device", (f"nvidia.com/gpu={name}" for name in ids))
    return ["--gpus", f'"device={",".join(ids)}"']  # Docker reads this value as CSV, quotes included


def run_flags(
    name: str, root: Path, readable: Iterable[Path], writable: Iterable[Path], env: Iterable[str]
) -> list[str]:
    """Folders keep their paths inside. Variables go by name, so that no value shows in the list of processes.

    The host's network is used because a published port would put a proxy between the client and the engine.
    """
    mounts = dict.fromkeys((root, *readable), ":ro") | dict.fromkeys(writable, "")
    return [
        *("run", "--rm", "--name", name, "--network", "host", "--ipc", "host", "--workdir", str(root)),
        *_each("--volume", (f"{path}:{path}{mode}" for path, mode in mounts.items())),
        *_each("--env", env),
    ]


def _each(flag: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def _run(command: list[str], timeout_s: float | None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=timeout_s
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"`{Path(command[0]).name}` gave no answer in {timeout_s:g} s. Is it running?") from None
