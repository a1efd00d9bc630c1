"""What benchproof asks of a GPU vendor's library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from benchproof.record.types import Gpu


class GpuError(Exception):
    """The library is missing, or could not answer."""


@dataclass(frozen=True)
class Device:
    id: str  # what an engine's environment calls it
    index: int | None = None  # what the vendor's library calls it; None if the library doesn't list it
    gpu: Gpu | None = None
    outer_id: str | None = None  # what the machine calls it, where the job counts anew


class Meter(Protocol):
    """Every method, and making one, can raise GpuError."""

    def gpus(self) -> list[Gpu]:
        """All that the machine shows, in the order in which engines count them."""

    def memory_mib(self, index: int) -> tuple[float, float]:
        """Used, and in all."""

    def joules(self, index: int) -> float:
        """A running total."""

    def watts(self, index: int) -> float: ...


def listed(env: Mapping[str, str], *names: str) -> list[str] | None:
    """The devices that the first of these variables lists, or None if none is set. Schedulers say -1 for no GPU."""
    value = next((env[name] for name in names if name in env), None)
    if value is None:
        return None
    ids = [part.strip() for part in value.split(",")]
    return [part for part in ids if part not in ("", "-1", "NoDevFiles", "none")]


def pick(gpus: list[Gpu], ids: list[str]) -> list[Device]:
    """Finds each by its index, or by the start of its UUID. One that isn't found, such as a MIG slice, has no meter."""
    devices = []
    for name in ids:
        by_uuid = (index for index, gpu in enumerate(gpus) if gpu.uuid and gpu.uuid.startswith(name))
        index = int(name) if name.isdecimal() else next(by_uuid, len(gpus))
        devices.append(Device(name, index, gpus[index]) if index < len(gpus) else Device(name))
    return devices
