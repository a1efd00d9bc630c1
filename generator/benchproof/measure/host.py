"""Describes the machine that benchproof runs on."""

import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from benchproof.record.hashes import sha256
from benchproof.record.types import Host


@cache
def this_host() -> Host:
    return Host(
        id=sha256(platform.node().encode())[:12],
        cpu=_cpu(),
        cores=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        memory_gib=round(psutil.virtual_memory().total / 2**30, 1),
        system=f"{platform.system()} {platform.machine()}",
    )


def _cpu() -> str | None:
    with suppress(OSError):
        if match := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return match[1]
    return platform.processor() or None
