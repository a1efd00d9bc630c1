"""AMD's GPUs, through amdsmi. Any of its values may be the text "N/A"."""

from contextlib import suppress
from typing import Any

from benchproof.engines.gpus.vendor import Device, GpuError
from benchproof.record.types import Gpu

_TWO_DIE_CARDS = ("0x7408", "0x740c")  # the PCI ids of the MI250X and the MI250, whose names some drivers don't give


class AmdSmi:
    def __init__(self) -> None:
        try:
            import amdsmi
        except (ImportError, OSError, KeyError, AttributeError):  # the last three: its shared library doesn't fit
            raise GpuError("AMD's GPUs need ROCm's `amdsmi` package") from None
        self._library = amdsmi
        self._call("amdsmi_init")
        self._handles = self._call("amdsmi_get_processor_handles")
        # HIP may count the GPUs in another order than amdsmi. Before ROCm 6.4 that order can't be asked for.
        with suppress(GpuError):
            self._handles = sorted(self._handles, key=self._hip_id)

    def devices(self) -> list[Device]:
        devices = []
        for index, handle in enumerate(self._handles):
            gpu = self._gpu(handle)
            uuids = tuple(uuid.lower() for uuid in (gpu.uuid, self._rocr_uuid(handle)) if uuid)
            devices.append(Device(str(index), index, gpu, uuids=uuids, metered_with=self._metered_with(index)))
        return devices

    def memory_mib(self, index: int) -> tuple[float, float]:
        usage = self._call("amdsmi_get_gpu_vram_usage", self._handles[index])
        return _number(usage, "vram_used"), _number(usage, "vram_total")

    def joules(self, index: int) -> float:
        count = self._call("amdsmi_get_energy_count", self._handles[index])
        return _number(count, "energy_accumulator", "power") * _number(count, "counter_resolution") / 1e6

    def slowdown(self, index: int) -> None:
        raise GpuError("benchproof does not read why an AMD GPU slows down")

    def watts(self, index: int) -> float:
        power = self._call("amdsmi_get_power_info", self._handles[index])
        return _number(power, "socket_power", "current_socket_power", "average_socket_power")

    def _gpu(self, handle: object) -> Gpu:
        limit_w = uuid = version = None
        with suppress(GpuError):
            limit_w = _number(self._call("amdsmi_get_power_cap_info", handle), "power_cap") / 1e6
        with suppress(GpuError):
            uuid = self._call("amdsmi_get_gpu_device_uuid", handle)
        with suppress(GpuError):
            version = self._call("amdsmi_get_gpu_driver_info", handle)["driver_version"]
        name = self._call("amdsmi_get_gpu_asic_info", handle)["market_name"]
        return Gpu(name=name, uuid=uuid, driver_version=None if version == "N/A" else version, power_limit_w=limit_w)

    def _rocr_uuid(self, handle: object) -> str | None:
        """What `rocminfo` prints and ROCR_VISIBLE_DEVICES takes. An older amdsmi writes its digits in other ways."""
        with suppress(GpuError, KeyError, ValueError):
            digits = self._call("amdsmi_get_gpu_enumeration_info", handle)["hip_uuid"].removeprefix("GPU-")
            return f"GPU-{int(digits, 16):016x}"
        return None

    def _metered_with(self, index: int) -> tuple[int, ...]:
        """The first die of an MI250 reports the power of both, and the second none. A partition has no meter."""
        with suppress(GpuError):
            if self._call("amdsmi_get_gpu_compute_partition", self._handles[index]) in ("DPX", "TPX", "QPX", "CPX"):
                return ()
        chip = self._call("amdsmi_get_gpu_asic_info", self._handles[index])
        if "MI250" not in chip["market_name"] and chip.get("device_id") not in _TWO_DIE_CARDS:
            return (index,)
        # A job may be shown only some dies, so a die's place in the list doesn't tell which of the two it is.
        first = index if self._reports_power(index) else index - 1
        is_pair = 0 <= first < len(self._handles) - 1
        return (
            (first, first + 1) if is_pair and self._reports_power(first) and not self._reports_power(first + 1) else ()
        )

    def _reports_power(self, index: int) -> bool:
        with suppress(GpuError):
            return self.watts(index) > 0
        return False

    def _hip_id(self, handle: object) -> float:
        return _number(self._call("amdsmi_get_gpu_enumeration_info", handle), "hip_id")

    def _call(self, function: str, *arguments: object) -> Any:
        if not hasattr(self._library, function):
            raise GpuError(f"this amdsmi has no {function}")
        try:
            return getattr(self._library, function)(*arguments)
        except self._library.AmdSmiException as error:
            raise GpuError(f"{function} failed ({' '.join(str(error).split())})") from None


def _number(answer: dict[str, Any], *names: str) -> float:
    """The first of the names that has a number. They differ between versions and cards."""
    for name in names:
        if isinstance(answer.get(name), int | float):
            return float(answer[name])
    raise GpuError(f"amdsmi gave no {names[0]}")
