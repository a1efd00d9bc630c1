"""Takes the place of ROCm's amdsmi, with its units. HIP counts backwards, and its GPU n draws 100 (n + 1) W."""

import os
import time

_RESOLUTION_UJ = 15.3


class AmdSmiException(Exception):
    pass


def _model():
    return os.environ.get("TEST_AMD_MODEL", "AMD Test")


def _watts(hip_id):
    """An MI250's even die gives the power of both."""
    if "MI250" in _model():
        return 0 if hip_id % 2 else 100 * (hip_id + 1) + 100 * (hip_id + 2)
    return 100 * (hip_id + 1)


def _energy(hip_id):
    ticks = int(time.monotonic() * _watts(hip_id) * 1e6 / _RESOLUTION_UJ)
    lacking = "energy" in os.environ.get("TEST_GPUS_LACK", "")
    return {"energy_accumulator": "N/A" if lacking else ticks, "counter_resolution": _RESOLUTION_UJ}


_CALLS = {
    "amdsmi_init": lambda: time.sleep(float(os.environ.get("TEST_AMD_OPENS_S", 0))),
    "amdsmi_get_processor_handles": lambda: list(range(int(os.environ.get("TEST_AMD_GPUS", 0))))[::-1],
    "amdsmi_get_gpu_enumeration_info": lambda hip_id: {"hip_id": hip_id, "hip_uuid": f"GPU-00C0FFEE0000000{hip_id}"},
    "amdsmi_get_gpu_asic_info": lambda hip_id: {"market_name": _model()},
    "amdsmi_get_gpu_compute_partition": lambda hip_id: os.environ.get("TEST_AMD_PARTITION", "SPX"),
    "amdsmi_get_gpu_device_uuid": lambda hip_id: f"amd-{hip_id}",
    "amdsmi_get_gpu_driver_info": lambda hip_id: {"driver_version": "6.14"},
    "amdsmi_get_power_cap_info": lambda hip_id: {"power_cap": 600_000_000},
    "amdsmi_get_gpu_vram_usage": lambda hip_id: {"vram_used": 280, "vram_total": 147_000},
    "amdsmi_get_power_info": lambda hip_id: {"socket_power": "N/A", "current_socket_power": _watts(hip_id)},
    "amdsmi_get_energy_count": _energy,
}
globals().update(_CALLS)
