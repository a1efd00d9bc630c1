"""How many GPUs a variant takes, and which of them each replica gets."""

from collections.abc import Iterator

from benchproof.engines.driver import Driver
from benchproof.engines.flags import flag_names
from benchproof.engines.gpus.pool import VISIBLE, Pool
from benchproof.engines.gpus.vendor import Device, listed
from benchproof.errors import InputError
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Problem

MAX_GPUS = 4096

# With one of these in `args`, a server may take more GPUs than `tensor_parallel`.
_PARALLEL_FLAGS = frozenset(
    {"-tp", "-dp", "-pp", "--tp", "--dp", "--pp", "--tp-size", "--dp-size", "--pp-size"}
    | {f"--{kind}-parallel-size" for kind in ("tensor", "data", "pipeline", "prefill-context")}
)


def replica_count(engine: Engine) -> int:
    return engine.replicas or len(engine.urls) or 1


def gpu_count(driver: Driver) -> int | None:
    """The GPUs of all replicas together, or None if the spec doesn't tell."""
    engine = driver.engine
    if engine.gpus is not None:
        return engine.gpus
    each = engine.tensor_parallel or (1 if driver.needs_gpu and not engine.url else None)
    if each and not _parallel_flags(engine):
        return each * replica_count(engine)
    return len(_named(engine)) or None


def gpu_problems(driver: Driver) -> Iterator[Problem]:
    engine = driver.engine
    count, replicas, named = gpu_count(driver), replica_count(engine), _named(engine)
    if count is None and driver.needs_gpu and not engine.url:
        message = f"with `{_parallel_flags(engine)[0]}` here, benchproof can't count the GPUs. Give `gpus`."
        yield Problem(("args",), message)
    if count and count > MAX_GPUS and not engine.url:
        yield Problem((), f"it takes {_gpus(count)}, over the limit of {MAX_GPUS:,}.", at_key=True)
    if count and named and (len(set(named)) < count or (engine.url and len(named) > count)):
        yield Problem(("devices",), f"the variant takes {_gpus(count)}, and this names {len(set(named))}.")
    if count and not engine.url and count % replicas:
        yield Problem(("gpus",), f"{_gpus(count)} can't be shared out among {replicas} replicas.")
    elif count and count < (needed := (engine.tensor_parallel or 0) * replicas):
        yield Problem(("gpus",), f"it counts the GPUs of all replicas, so it must be at least {needed}.")


def share_out(driver: Driver, pool: Pool) -> list[list[Device]] | None:
    """Each replica's GPUs, or None to leave the choice to the engine. Raises InputError if there are too few."""
    engine = driver.engine
    count, replicas = gpu_count(driver), replica_count(engine)
    if not driver.uses_hardware:
        return None
    if engine.url:
        return [_choose(pool, engine.devices)] if engine.devices else None
    if count is None:
        if replicas > 1 and pool.devices:
            raise InputError("its replicas would compete for the same GPUs. Give `gpus`, or `gpus: 0` for the CPU.")
        return None
    if not pool.devices and not pool.meter and not _named(engine):
        # These may be another kind of accelerator, or an engine that was built for the CPU.
        if not driver.needs_gpu or count == 0 or (count == 1 and engine.gpus is None and not engine.image):
            return None
        raise InputError(f"it takes {_gpus(count)}, and none was found: {pool.trouble}. For the CPU, give `gpus: 0`.")
    devices = _choose(pool, _named(engine)) if _named(engine) else pool.devices
    if len(devices) < count:
        raise InputError(f"it takes {_gpus(count)}, and this job has {len(devices)}.")
    each = count // replicas
    return [devices[replica * each : (replica + 1) * each] for replica in range(replicas)]


def _choose(pool: Pool, names: list[str]) -> list[Device]:
    if not pool.devices and not pool.meter:
        return [Device(name) for name in names]
    chosen: list[Device] = []
    for name in names:
        matches = [device for device in pool.devices if name in (device.id, device.gpu and device.gpu.uuid)]
        if not matches or matches[0] in chosen:
            given = ", ".join(device.id for device in pool.devices) or "none"
            raise InputError(f"GPU {name} is named twice, or is not among this job's ({given}).")
        chosen.append(matches[0])
    return chosen


def _gpus(count: int) -> str:
    return f"{count} GPU{'s' * (count != 1)}"


def _named(engine: Engine) -> list[str]:
    return engine.devices or ([] if engine.url else listed(engine.env, *VISIBLE)) or []


def _parallel_flags(engine: Engine) -> list[str]:
    options = [f"--{name}" for name in engine.options]
    return [name for name in flag_names([*engine.args, *options]) if name in _PARALLEL_FLAGS]
