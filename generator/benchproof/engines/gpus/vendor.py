"""What benchproof asks of a GPU vendor's library."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from benchproof.record.types import Gpu

Slowdown = Literal["power", "heat", "hardware"]


class GpuError(Exception):
    """The library is missing, or could not answer."""


@dataclass(frozen=True)
class Device:
    id: str  # what an engine's environment calls it
    index: int | None = None  # what the vendor's library calls it; None if the library doesn't list it
    gpu: Gpu | None = None
    outer_id: str | None = None  # what the machine calls it, where the job counts anew
    uuids: tuple[str, ...] = ()  # all that name it, in lower case
    # The indexes of the devices whose power is metered together with its own, starting with the one that reports it.
    # Empty if its power can't be told.
    metered_with: tuple[int, ...] = ()
    slice_of: int | None = None  # for a MIG slice, the index of its GPU


class Meter(Protocol):
    """Every method can raise GpuError."""

    def memory_mib(self, index: int) -> tuple[float, float]:
        """Used, and in all."""

    def joules(self, index: int) -> float:
        """A running total."""

    def watts(self, index: int) -> float: ...

    def slowdown(self, index: int) -> Slowdown | None:
        """What holds its clocks down at this moment."""


class Library(Meter, Protocol):
    """Making one can raise GpuError too."""

    def devices(self) -> list[Device]:
        """All that an engine can be given on this machine. A whole GPU's `id` is its number to an engine."""


def listed(env: Mapping[str, str], *names: str) -> list[str] | None:
    """The devices that the first of these variables lists, or None if none is set. Schedulers say -1 for no GPU."""
    value = next((env[name] for name in names if name in env), None)
    if value is None:
        return None
    ids = [part.strip() for part in value.split(",")]
    return [part for part in ids if part not in ("", "-1", "NoDevFiles", "none")]


def pick(machine: list[Device], ids: list[str]) -> list[Device]:
    """Finds each by its number, or by the start of a UUID. One that isn't found has no meter."""
    devices = []
    for name in ids:
        if name.isdecimal():  # given the number of a sliced GPU, CUDA takes its first slice
            matches = [device for device in machine if name in (device.id, str(device.slice_of))]
        else:
            matches = [device for device in machine if any(uuid.startswith(name.lower()) for uuid in device.uuids)]
        devices.append(replace(matches[0], id=name) if matches else Device(name))
    return devices


def meter_indexes(devices: list[Device]) -> tuple[int, ...]:
    """Whom to ask for the power of these devices of one machine. Empty if no meters cover them and nothing else."""
    held = {device.index for device in devices}
    if not all(device.metered_with and held.issuperset(device.metered_with) for device in devices):
        return ()
    return tuple(dict.fromkeys(device.metered_with[0] for device in devices))
