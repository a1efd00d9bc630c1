"""Runs an engine in a Docker or Podman container."""

import json
import os
import resource
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchproof.engines.gpus.vendor import Device
from benchproof.engines.programs import find_program
from benchproof.errors import InputError
from benchproof.record.hashes import sha256
from benchproof.spec.engine import Engine

INSPECT_S = 60
RDMA_DEVICES = Path("/dev/infiniband")
_CACHE_INSIDE = "/var/cache/benchproof"
# Where the engines and their compilers keep kernels. The image's home folder stays, since it may have some ready.
CACHE_VARIABLES = {
    "VLLM_CACHE_ROOT": f"{_CACHE_INSIDE}/vllm",
    "SGLANG_CACHE_DIR": f"{_CACHE_INSIDE}/sglang",
    "TRITON_CACHE_DIR": f"{_CACHE_INSIDE}/triton",
    "TORCHINDUCTOR_CACHE_DIR": f"{_CACHE_INSIDE}/inductor",
    "CUDA_CACHE_PATH": f"{_CACHE_INSIDE}/cuda",
    "FLASHINFER_WORKSPACE_BASE": f"{_CACHE_INSIDE}/flashinfer",
}
# What NVIDIA's guides ask for. NCCL pins memory, and the runtimes' own limit on that is a few megabytes.
_LIMITS = {"memlock": (resource.RLIMIT_MEMLOCK, -1), "stack": (resource.RLIMIT_STACK, 64 * 2**20)}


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


def compile_cache(digest: str | None) -> Path:
    """The folder in which an image's containers keep what they compile. A plan doesn't know the digest yet."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchproof" / "compiled"
    return folder.absolute() / (sha256(digest.encode())[:12] if digest else "IMAGE")


def make_compile_cache(folder: Path) -> None:
    """An image may run as any user, so all may write here. The folder above keeps the machine's other users out."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.parent.chmod(0o700)
    folder.chmod(0o777)


def gpu_flags(runtime: str, vendor: str, devices: list[Device]) -> list[str]:
    """The GPUs, and what the vendors' guides add so that an engine runs as fast as outside a container."""
    if not devices:
        return []
    words = _each("--ulimit", _limits(runtime))
    if RDMA_DEVICES.is_dir():
        words += ["--device", str(RDMA_DEVICES), "--cap-add", "IPC_LOCK"]
    if vendor == "amd":
        words += ["--cap-add", "SYS_PTRACE", "--security-opt", "seccomp=unconfined"]
    return [*words, *_device_flags(runtime, vendor, devices)]


def _limits(runtime: str) -> Iterator[str]:
    """A runtime without root fails to start a container whose limits are above the user's own."""
    user_socket = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}", "docker.sock")
    is_rootless = os.geteuid() != 0 and (runtime == "podman" or user_socket.exists())
    for name, (kind, wanted) in _LIMITS.items():
        most = resource.getrlimit(kind)[1]
        is_over = is_rootless and most != resource.RLIM_INFINITY and not 0 <= wanted <= most
        yield f"{name}={most if is_over else wanted}"


def _device_flags(runtime: str, vendor: str, devices: list[Device]) -> list[str]:
    """The daemon sees all the machine's GPUs, so they are named as the machine knows them, not as the job does."""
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
    name: str, root: Path, readable: Iterable[Path], writable: Iterable[Path], cache: Path, env: Iterable[str]
) -> list[str]:
    """Folders keep their paths inside. Variables go by name, so that no value shows in the list of processes.

    The host's network is used because a published port would put a proxy between the client and the engine.
    SELinux would deny the mounts, and the other remedy, `:z`, would relabel the user's own files.
    """
    mounts = dict.fromkeys((root, *readable), ":ro") | dict.fromkeys(writable, "")
    return [
        *("run", "--rm", "--name", name, "--network", "host", "--ipc", "host", "--workdir", str(root)),
        *("--security-opt", "label=disable"),
        *_each("--volume", (f"{path}:{path}{mode}" for path, mode in mounts.items())),
        *("--volume", f"{cache}:{_CACHE_INSIDE}"),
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
