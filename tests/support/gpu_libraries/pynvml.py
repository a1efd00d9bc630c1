"""Takes the place of NVML's binding, with its units. GPU n draws 100 (n + 1) W. `held-mib` holds the memory in use."""

import os
import time
from pathlib import Path
from types import SimpleNamespace


class NVMLError(Exception):
    pass


def _supported(feature):
    if feature in os.environ.get("TEST_GPUS_LACK", ""):
        raise NVMLError("Not Supported")


def _memory(index):
    held = Path("held-mib")
    return SimpleNamespace(used=int(held.read_text() or 0) * 2**20 if held.exists() else 0, total=80_000 * 2**20)


def _slice(index, place):
    """The GPU that TEST_MIG names has two slices, and room for more. A slice's handle is its name."""
    if place >= 2:
        raise NVMLError("Not Found")
    return f"MIG-{index}-{place}"


_CALLS = {
    "nvmlDeviceGetMigMode": lambda index: [int(os.environ.get("TEST_MIG") == str(index)), 0],
    "nvmlDeviceGetMaxMigDeviceCount": lambda index: 7,
    "nvmlDeviceGetMigDeviceHandleByIndex": _slice,
    "nvmlInit": lambda: None,
    "nvmlDeviceGetCount": lambda: int(os.environ.get("TEST_NVIDIA_GPUS", 0)),
    "nvmlSystemGetDriverVersion": lambda: "580.65",
    "nvmlDeviceGetHandleByIndex": lambda index: index,
    "nvmlDeviceGetName": lambda handle: "NVIDIA Test MIG 3g.40gb" if isinstance(handle, str) else "NVIDIA Test",
    "nvmlDeviceGetUUID": lambda handle: handle if isinstance(handle, str) else f"GPU-{handle}abc",
    "nvmlDeviceGetEnforcedPowerLimit": lambda index: 700_000,
    # GPU 0 is at its power cap, 1 is too hot, and the others only have their clocks set by hand.
    "nvmlDeviceGetCurrentClocksEventReasons": lambda index: {0: 0x4, 1: 0x20}.get(index, 0x2),
    "nvmlDeviceGetMemoryInfo": _memory,
    "nvmlDeviceGetPowerUsage": lambda index: _supported("power") or 100_000 * (index + 1),
    "nvmlDeviceGetTotalEnergyConsumption": lambda n: _supported("energy") or int(time.monotonic() * 100_000 * (n + 1)),
}
globals().update(_CALLS)
