"""NVIDIA's GPUs, through NVML."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from benchproof.engines.gpus.vendor import Device, GpuError, Slowdown
from benchproof.record.types import Gpu

# Among NVML's reasons for a clock's event. The others, such as idling, hold no work back.
_SLOWDOWNS: dict[Slowdown, int] = {"power": 0x4, "heat": 0x20 | 0x40, "hardware": 0x8 | 0x80}


class Nvml:
    def __init__(self) -> None:
        try:
            import pynvml
        except ImportError:
            raise GpuError("NVIDIA's GPUs need `pip install nvidia-ml-py`") from None
        self._library = pynvml
        self._call("nvmlInit")
        self._count: int = self._call("nvmlDeviceGetCount")

    def devices(self) -> list[Device]:
        """A GPU in MIG mode can be used only by its slices. They come last, and their indexes follow the GPUs'."""
        devices = []
        for index in range(self._count):
            if not self._is_sliced(index):
                gpu = self._gpu(index)
                devices.append(Device(str(index), index, gpu, uuids=(str(gpu.uuid).lower(),), metered_with=(index,)))
        for index, (parent, _) in enumerate(self._slices, self._count):
            gpu = self._gpu(index)
            devices.append(Device(str(gpu.uuid), index, gpu, uuids=(str(gpu.uuid).lower(),), slice_of=parent))
        return devices

    def memory_mib(self, index: int) -> tuple[float, float]:
        memory = self._ask("nvmlDeviceGetMemoryInfo", index)
        return memory.used / 2**20, memory.total / 2**20

    def joules(self, index: int) -> float:
        return float(self._ask("nvmlDeviceGetTotalEnergyConsumption", index)) / 1e3

    def watts(self, index: int) -> float:
        return float(self._ask("nvmlDeviceGetPowerUsage", index)) / 1e3

    def slowdown(self, index: int) -> Slowdown | None:
        reasons = self._ask("nvmlDeviceGetCurrentClocksEventReasons", index)
        return next((name for name, bits in _SLOWDOWNS.items() if reasons & bits), None)

    def _gpu(self, index: int) -> Gpu:
        limit_w = None
        with suppress(GpuError):
            limit_w = self._ask("nvmlDeviceGetEnforcedPowerLimit", index) / 1e3
        return Gpu(
            name=self._ask("nvmlDeviceGetName", index),
            uuid=self._ask("nvmlDeviceGetUUID", index),
            driver_version=self._call("nvmlSystemGetDriverVersion"),
            power_limit_w=limit_w,
        )

    def _is_sliced(self, index: int) -> bool:
        with suppress(GpuError):  # most GPUs have no such mode
            current, _pending = self._ask("nvmlDeviceGetMigMode", index)
            return bool(current)
        return False

    @cached_property
    def _slices(self) -> list[tuple[int, object]]:
        """Each MIG slice's handle, after the index of its GPU."""
        slices = []
        for index in filter(self._is_sliced, range(self._count)):
            for place in range(self._ask("nvmlDeviceGetMaxMigDeviceCount", index)):
                with suppress(GpuError):  # the place is empty, or another job's
                    slices.append((index, self._ask("nvmlDeviceGetMigDeviceHandleByIndex", index, place)))
        return slices

    def _ask(self, function: str, index: int, *arguments: object) -> Any:
        if index >= self._count:
            return self._call(function, self._slices[index - self._count][1], *arguments)
        return self._call(function, self._call("nvmlDeviceGetHandleByIndex", index), *arguments)

    def _call(self, function: str, *arguments: object) -> Any:
        if not hasattr(self._library, function):
            raise GpuError(f"this nvidia-ml-py has no {function}")
        try:
            return getattr(self._library, function)(*arguments)
        except self._library.NVMLError as error:
            raise GpuError(f"{function} failed ({error})") from None
