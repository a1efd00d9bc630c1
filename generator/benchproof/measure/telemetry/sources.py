"""Takes one reading of an engine's metrics, or of power. Each can raise OSError, ValueError or GpuError."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from statistics import fmean

from benchproof.engines.endpoint import Endpoint
from benchproof.engines.gpus.pool import METERS
from benchproof.engines.gpus.vendor import GpuError, Meter
from benchproof.engines.hosts.agent import Agent
from benchproof.engines.prometheus import joined, read_samples, read_totals
from benchproof.measure.telemetry.readings import Metered, SamplingTask
from benchproof.spec.engine import PowerExporter

Read = Callable[[], dict[str, float]]

ENGINE_EVERY_S = EXPORTER_EVERY_S = 0.5
METER_EVERY_S = 0.1
POWER_GAUGES = (
    "DCGM_FI_DEV_BOARD_POWER_WATTS",  # NVIDIA's dcgm-exporter, from 4.9
    "DCGM_FI_DEV_POWER_USAGE",  # and before
    "gpu_power_usage",  # AMD's device-metrics-exporter
    "amd_gpu_power_usage",  # and with its prefix
    "nvidia_smi_power_draw_watts",  # nvidia_gpu_exporter
)


def sources(task: SamplingTask) -> dict[str, tuple[Read, float]]:
    """How to read each source, and how many seconds apart."""
    found: dict[str, tuple[Read, float]] = {}
    if task.servers:
        found["engine"] = (partial(_engine, task), ENGINE_EVERY_S)
    if task.exporter:
        found["power"] = (partial(_exporter, task.exporter, task.gpus), EXPORTER_EVERY_S)
    elif task.meters:
        found["power"] = (partial(_meter, task), METER_EVERY_S)
    return found


def exported_watts(page: str, exporter: PowerExporter, gpus: int | None) -> float:
    names = [exporter.metric] if exporter.metric else POWER_GAUGES
    found = read_samples(page, names)
    if (name := next((name for name in names if name in found), None)) is None:
        raise ValueError(f"the exporter has no {' or '.join(names)}")
    wanted = {label: [values] if isinstance(values, str) else values for label, values in exporter.labels.items()}
    series = [one for one in found[name] if all(one[0].get(label) in values for label, values in wanted.items())]
    watts = [value for _, value in series]
    if not watts or (gpus and len(watts) != gpus):
        expected = f", and the variant has {gpus} GPUs" if gpus else ""
        raise ValueError(f"{len(watts)} series of {name} match{expected}; choose them with `labels`")
    if any(labels.get("GPU_I_ID") for labels, _ in series):
        raise ValueError("the exporter gives each MIG slice the power of its whole GPU")
    dies = [value for labels, value in series if any("MI250" in text for text in labels.values())]
    if 2 * dies.count(0) != len(dies):
        raise ValueError("an MI250's first die reports the power of both, so the variant must have both")
    return sum(watts)


def _engine(task: SamplingTask) -> dict[str, float]:
    pages = [read_totals(endpoint.read(task.path).text, names, task.shares) for endpoint, names in task.servers]
    return {name: joined([page.get(name, 0) for page in pages], name in task.shares) for name in set().union(*pages)}


def _exporter(exporter: PowerExporter, gpus: int | None) -> dict[str, float]:
    endpoint = Endpoint.parse(exporter.url, {})
    return {"watts": exported_watts(endpoint.read("" if endpoint.prefix else "/metrics").text, exporter, gpus)}


def _meter(task: SamplingTask) -> dict[str, float]:
    """A counter of energy misses nothing between samples, but not every GPU has one."""
    gpus = [(_opened(metered), index) for metered in task.meters for index in metered.indexes]
    values, errors = {}, []
    for name in ("joules", "watts"):
        try:
            values[name] = sum(getattr(meter, name)(index) for meter, index in gpus)
        except GpuError as error:
            errors.append(error)
    if not values:
        raise errors[-1]
    with suppress(GpuError):
        slowdowns = [meter.slowdown(index) for meter, index in gpus]
        values["throttled_share"] = fmean(slowdown is not None for slowdown in slowdowns)
        values["power_capped_share"] = fmean(slowdown == "power" for slowdown in slowdowns)
    return values


@cache
def _opened(metered: Metered) -> Meter:
    return Agent(metered.reach) if metered.reach else METERS[metered.vendor]()
