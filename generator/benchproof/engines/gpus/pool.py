"""The GPUs that this job was given."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from benchproof.engines.gpus.amd import AmdSmi
from benchproof.engines.gpus.nvidia import Nvml
from benchproof.engines.gpus.vendor import Device, GpuError, Library, Meter, listed, pick
from benchproof.errors import EngineError

METERS: dict[str, Callable[[], Library]] = {"nvidia": Nvml, "amd": AmdSmi}
VISIBLE = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")

RELEASE_S = 180  # a driver can take a minute to take back a large model's memory
SLACK_MIB = 1024


@dataclass(frozen=True)
class Pool:
    vendor: str = "nvidia"
    devices: list[Device] = field(default_factory=list)
    meter: Meter | None = None
    trouble: str = ""  # why there is no meter
    at_first: dict[Device, tuple[float, float]] = field(default_factory=dict)  # memory, before any launch
    reach: list[str] = field(default_factory=list)  # what runs a command on its machine, if that is another

    @classmethod
    def find(cls, env: Mapping[str, str]) -> "Pool":
        """With no library to ask, the GPUs are those that the environment lists."""
        troubles = []
        for vendor, make in METERS.items():
            try:
                meter = make()
                if machine := meter.devices():
                    return cls(vendor, _given(vendor, machine, env), meter).noting_memory()
            except GpuError as error:
                troubles.append(str(error))
        vendor = "amd" if env.keys() & {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"} else "nvidia"
        return cls(vendor, _given(vendor, [], env), None, "; ".join(troubles) or "the machine shows no GPU")

    def noting_memory(self) -> "Pool":
        return replace(self, at_first=self.memory_mib(self.devices))

    def environment(self, devices: list[Device]) -> dict[str, str]:
        """What confines an engine to those devices."""
        ids = ",".join(device.id for device in devices)
        if self.vendor == "amd":
            return dict.fromkeys(VISIBLE, ids)  # vLLM refuses to start if the two differ
        # NVML counts in the order of the bus, and by default CUDA doesn't.
        return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": ids}

    def memory_mib(self, devices: list[Device]) -> dict[Device, tuple[float, float]]:
        """Used and in all, for each that tells."""
        found = {}
        for device in devices:
            if self.meter and device.index is not None:
                with suppress(GpuError):
                    found[device] = self.meter.memory_mib(device.index)
        return found

    def await_free(self, devices: list[Device]) -> None:
        """An engine sizes its KV cache by the memory that is free, so the last one's must be gone."""
        deadline = time.monotonic() + RELEASE_S
        while held := self._held(devices):
            if time.monotonic() > deadline:
                raise EngineError(
                    f"After {RELEASE_S:g} s, {held} more than when the run began. End the process that holds it."
                )
            time.sleep(0.25)

    def _held(self, devices: list[Device]) -> str | None:
        for device, (used, _) in self.memory_mib(devices).items():
            if device in self.at_first and (extra := used - self.at_first[device][0]) > SLACK_MIB:
                return f"GPU {device.id} still holds {extra:,.0f} MiB"
        return None


def _given(vendor: str, machine: list[Device], env: Mapping[str, str]) -> list[Device]:
    outer = listed(env, "ROCR_VISIBLE_DEVICES") if vendor == "amd" else None
    inner = listed(env, *VISIBLE) if vendor == "amd" else listed(env, "CUDA_VISIBLE_DEVICES")
    if outer is None:
        found = machine if inner is None else pick(machine, inner)
        return [device for device in found if device.gpu or not (machine and device.id.isdecimal())]
    # ROCr hides GPUs first, and HIP counts what is left from 0. Slurm may set both to the same list.
    left = [replace(one, id=str(position), outer_id=one.id) for position, one in enumerate(pick(machine, outer))]
    if inner is None or inner == outer:
        return left
    return [device for device in left if any(name == device.id or name.lower() in device.uuids for name in inner)]
