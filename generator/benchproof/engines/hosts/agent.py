"""Looks at another host's GPUs and ports, through a helper that runs there. As a script, this is that helper."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar, cast

from msgspec import Struct, convert, json

from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.vendor import Device, GpuError, Slowdown
from benchproof.engines.hosts.facts import free_ports, this_host
from benchproof.engines.hosts.pipe import Pipe, answer
from benchproof.errors import EngineError
from benchproof.record.types import Host

T = TypeVar("T")


class Survey(Struct, frozen=True):
    host: Host
    vendor: str
    devices: list[Device]  # those that the job was given there
    trouble: str  # why it has no meter


class _Outcome(Struct, frozen=True):
    value: Any = None
    error: str | None = None


class Agent:
    """It is a Meter of that host's GPUs. Each method can raise GpuError."""

    def __init__(self, reach: Sequence[str]) -> None:
        try:
            self._pipe = Pipe("benchproof.engines.hosts.agent", reach)
        except OSError as error:
            raise GpuError(str(error)) from None

    def survey(self) -> Survey:
        return self._ask(Survey, "survey")

    def free_ports(self, address: str, count: int) -> list[int]:
        return self._ask(list[int], "free_ports", address, count)

    def memory_mib(self, index: int) -> tuple[float, float]:
        return self._ask(tuple[float, float], "memory_mib", index)

    def joules(self, index: int) -> float:
        return self._ask(float, "joules", index)

    def watts(self, index: int) -> float:
        return self._ask(float, "watts", index)

    def slowdown(self, index: int) -> Slowdown | None:
        return cast(Slowdown | None, self._ask(object, "slowdown", index))

    def close(self) -> None:
        self._pipe.close()

    def _ask(self, kind: type[T], *call: object) -> T:
        try:
            outcome = self._pipe.ask(call, _Outcome)
        except (OSError, ValueError) as error:
            raise GpuError(f"benchproof's helper there failed ({error})") from None
        if outcome.error is not None:
            raise GpuError(outcome.error)
        return convert(outcome.value, kind)


def main() -> None:
    pool = Pool.find(os.environ)
    own = {"survey": partial(Survey, this_host(), pool.vendor, pool.devices, pool.trouble), "free_ports": free_ports}
    for line in sys.stdin.buffer:
        name, *arguments = json.decode(line)
        call: Any = own.get(name) or getattr(pool.meter, name, None)
        try:
            answer(_Outcome(call(*arguments)) if call else _Outcome(error=pool.trouble))
        except (GpuError, EngineError) as error:
            answer(_Outcome(error=str(error)))


if __name__ == "__main__":
    main()
