"""NVIDIA's GPUs, through NVML."""

from contextlib import suppress
from typing import Any

from benchproof.engines.gpus.vendor import GpuError
from benchproof.record.types import Gpu


class Nvml:
    def __init__(self) -> None:
        try:
            import pynvml
        except ImportError:
            raise GpuError("NVIDIA's GPUs need `pip install nvidia-ml-py`") from None
        self._library = pynvml
        self._call("nvmlInit")

    def gpus(self) -> list[Gpu]:
        return [self._gpu(index) for index in range(self._call("nvmlDeviceGetCount"))]

    def memory_mib(self, index: int) -> tuple[float, float]:
        memory = self._ask("nvmlDeviceGetMemoryInfo", index)
        return memory.used / 2**20, memory.total / 2**20

    def joules(self, index: int) -> float:
        return float(self._ask("nvmlDeviceGetTotalEnergyConsumption", index)) / 1e3

    def watts(self, index: int) -> float:
        return float(self._ask("nvmlDeviceGetPowerUsage", index)) / 1e3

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

    def _ask(self, function: str, index: int) -> Any:
        return self._call(function, self._call("nvmlDeviceGetHandleByIndex", index))

    def _call(self, function: str, *arguments: object) -> Any:
        try:
            return getattr(self._library, function)(*arguments)
        except self._library.NVMLError as error:
            raise GpuError(f"{function} failed ({error})") from None
