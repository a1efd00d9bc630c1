"""How many GPUs a variant takes, and which of a machine's it may have."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from benchproof.engines.flags import flag_names, flag_values
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.vendor import Device
from benchproof.errors import InputError
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Problem

MAX_GPUS = 4096

# With one of these in `args`, a server may take more GPUs than `tensor_parallel`.
_PARALLEL_FLAG = re.compile(
    r"-(tp|dp|pp|pcp)|--(tp|dp|pp|cp)(-size)?|--(tensor|data|pipeline|context|prefill-context)-parallel(-size)?"
)


@dataclass(frozen=True)
class Demand:
    engine: Engine
    replicas: int
    named: list[str]  # the GPUs that the spec picks
    needs_gpu: bool = False  # each replica takes one, even where the spec speaks of none

    @property
    def count(self) -> int | None:
        """The GPUs of all replicas together, or None if the spec doesn't tell."""
        if self.engine.gpus is not None:
            return self.engine.gpus
        each = self.engine.tensor_parallel or (1 if self.needs_gpu else None)
        return each * self.replicas if each and not self._parallel_flags else len(self.named) or None

    def problems(self, exact: bool) -> Iterator[Problem]:
        """With `exact`, every GPU that is named must be in use, since the power of all is counted."""
        count, named = self.count, self.named
        if count is None and self.needs_gpu:
            message = f"with `{self._parallel_flags[0]}` here, benchproof can't count the GPUs. Give `gpus`."
            yield Problem(("args",), message)
        on_several = not exact and (self.engine.hosts or (self.engine.nodes or 1) > 1)  # each has those that are named
        if count and named and not on_several and (len(set(named)) < count or (exact and len(named) > count)):
            yield Problem(("devices",), f"the variant takes {gpus_text(count)}, and this names {len(set(named))}.")
        if count and count < (needed := (self.engine.tensor_parallel or 0) * self.replicas):
            yield Problem(("gpus",), f"it counts the GPUs of all replicas, so it must be at least {needed}.")

    def sharing_problems(self) -> Iterator[Problem]:
        """What stops benchproof from sharing the GPUs out."""
        count = self.count or 0
        if count > MAX_GPUS:
            yield Problem((), f"it takes {gpus_text(count)}, over the limit of {MAX_GPUS:,}.", at_key=True)
        if count % self.replicas:
            yield Problem(("gpus",), f"{gpus_text(count)} can't be shared out among {self.replicas} replicas.")
        elif count // self.replicas % (nodes := self.engine.nodes or 1):
            yield Problem(("nodes",), f"{gpus_text(count // self.replicas)} can't be shared out among {nodes} nodes.")

    def usable(self, pool: Pool) -> list[Device] | None:
        """The machine's GPUs that it may take, or None to leave the choice to the engine. Raises InputError."""
        engine, count = self.engine, self.count
        if count is None:
            if self.replicas > 1 and pool.devices:
                raise InputError("its replicas would compete for the same GPUs. Give `gpus`, or `gpus: 0` for the CPU.")
            return None
        if not pool.devices and not pool.meter and not self.named:
            # These may be another kind of accelerator, or an engine that was built for the CPU.
            if not self.needs_gpu or count == 0 or (count == 1 and engine.gpus is None and not engine.image):
                return None
            raise InputError(
                f"it takes {gpus_text(count)}, and none was found: {pool.trouble}. For the CPU, give `gpus: 0`."
            )
        return choose(pool, self.named) if self.named else pool.devices

    @property
    def each(self) -> int:
        """The GPUs of one process."""
        return (self.count or 0) // (self.replicas * (self.engine.nodes or 1))

    @property
    def _parallel_flags(self) -> list[str]:
        args = self.engine.args
        config_keys = [f"--{name}" for name in (*self.engine.options, *flag_values(args, "--set").values())]
        return list(filter(_PARALLEL_FLAG.fullmatch, flag_names([*args, *config_keys])))


def choose(pool: Pool, names: list[str]) -> list[Device]:
    if not pool.devices and not pool.meter:
        return [Device(name) for name in names]
    chosen: list[Device] = []
    for name in names:
        matches = [device for device in pool.devices if name == device.id or name.lower() in device.uuids]
        if not matches or matches[0] in chosen:
            given = ", ".join(device.id for device in pool.devices) or "none"
            raise InputError(f"GPU {name} is named twice, or is not among this job's ({given}).")
        chosen.append(matches[0])
    return chosen


def gpus_text(count: int) -> str:
    return f"{count} GPU{'s' if count != 1 else ''}"
