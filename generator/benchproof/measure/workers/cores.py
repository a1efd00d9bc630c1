"""How many of this machine's cores are free for workers."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.hosts.occupancy import allowed_cores, spare_cores

# An engine on GPUs keeps a core busy for each, beside one for its API and one for its scheduler.
CORES_BESIDE_GPUS = 2
SHORTEST_LOOK_S = 0.25  # the system counts CPU time in hundredths of a second
_NEARLY_FREE = 0.25  # a core that is less busy than this counts as free


@dataclass(frozen=True)
class Share:
    """Cores that this process may use along with others: those of its affinity, a cgroup's quota, or those that the
    user's other runs have not claimed."""

    cores: float
    used_s: float  # the CPU time that all of them have had so far


class CoreWatch:
    """Sees what other processes use, from when it is made."""

    def __init__(self) -> None:
        self._began_s, self._own_s, self._shares = time.monotonic(), time.process_time(), shares()

    def free_cores(self, reserved: int) -> int:
        """At least `reserved` cores are left to the others, however little they have used. There is always one."""
        time.sleep(max(0, self._began_s + SHORTEST_LOOK_S - time.monotonic()))
        passed_s, own_s = time.monotonic() - self._began_s, time.process_time() - self._own_s
        free = (
            now.cores - max(reserved, (now.used_s - self._shares.get(name, now).used_s - own_s) / passed_s)
            for name, now in shares().items()
        )
        return max(1, math.floor(min(free) + _NEARLY_FREE))


def busy_cores(deployment: Deployment) -> int | None:
    """Those that a variant's servers keep busy. None for an engine that computes on the CPU, or may."""
    if not deployment.driver.uses_hardware:
        return deployment.engine.replicas or 1
    gpus = deployment.gpu_count
    return gpus + CORES_BESIDE_GPUS * (deployment.engine.replicas or 1) if gpus else None


def shares() -> dict[str, Share]:
    allowed, times = allowed_cores(), psutil.cpu_times(percpu=True)
    used_s = sum(core.user + core.nice + core.system for number, core in enumerate(times) if number in allowed)
    own = {"affinity": Share(len(allowed), used_s), "unclaimed": Share(spare_cores(), 0)}
    return own | {f"cgroup {path}": share for path, share in quotas(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))}


def quotas(membership: Path, mount: Path) -> Iterator[tuple[str, Share]]:
    """Those of this process's cgroup and of all above it, by their paths. A container has its own at the top."""
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents) if not controllers or "cpu" in controllers.split(",") else ():
                with suppress(OSError, ValueError):  # it is not to be seen from here, or has no limit
                    yield str(group), _quota_v1(mount, group) if controllers else _quota_v2(mount / group)


def _quota_v2(folder: Path) -> Share:
    quota_us, period_us = map(int, (folder / "cpu.max").read_text().split())  # no limit is written as `max`
    counts = dict(line.split() for line in (folder / "cpu.stat").read_text().splitlines())
    return Share(quota_us / period_us, int(counts["usage_usec"]) / 1e6)


def _quota_v1(mount: Path, group: Path) -> Share:
    quota_us, period_us = (
        int((mount / "cpu" / group / f"cpu.cfs_{key}_us").read_text()) for key in ("quota", "period")
    )
    if quota_us < 0:
        raise ValueError("it has no limit")
    usage = mount / "cpuacct" / group / "cpuacct.usage"
    return Share(quota_us / period_us, int(usage.read_text()) / 1e9 if usage.exists() else 0)
