"""Describes the machine that this process runs on, and finds free ports on it."""

import os
import platform
import random
import re
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from benchproof.errors import EngineError
from benchproof.record.hashes import sha256
from benchproof.record.types import Host

LOOPBACK = "127.0.0.1"
# The system hands out ports from 32768 up, so there one could be taken while the engine loads. SGLang also
# takes its port plus 10,000.
_PORTS = range(10_000, 22_000)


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


def free_ports(address: str, count: int) -> list[int]:
    ports: list[int] = []
    for port in random.sample(_PORTS, len(_PORTS)):
        with socket.socket() as trial, suppress(OSError):
            trial.bind((address, port))
            ports.append(port)
        if len(ports) == count:
            return ports
    raise EngineError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free on {address}.")
