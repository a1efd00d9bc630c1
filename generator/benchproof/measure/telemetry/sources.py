"""Takes one reading of an engine's metrics, or of power. Each can raise OSError, ValueError or GpuError."""

from collections.abc import Callable
from functools import cache, partial

from benchproof.engines.endpoint import Endpoint
from benchproof.engines.gpus.pool import METERS
from benchproof.engines.gpus.vendor import GpuError, Meter
from benchproof.engines.hosts.agent import Agent
from benchproof.engines.prometheus import read_samples, read_totals
from benchproof.measure.telemetry.readings import Metered, SamplingTask
from benchproof.spec.engine import PowerExporter

Read = Callable[[], dict[str, float]]

ENGINE_EVERY_S = EXPORTER_EVERY_S = 0.5
METER_EVERY_S = 0.1
# NVIDIA's dcgm-exporter, AMD's device-metrics-exporter with and without its prefix, and nvidia_gpu_exporter.
POWER_GAUGES = ("DCGM_FI_DEV_POWER_USAGE", "gpu_power_usage", "amd_gpu_power_usage", "nvidia_smi_power_draw_watts")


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
    watts = [value for labels, value in found[name] if all(labels.get(k) in values for k, values in wanted.items())]
    if not watts or (gpus and len(watts) != gpus):
        expected = f", and the variant has {gpus} GPUs" if gpus else ""
        raise ValueError(f"{len(watts)} series of {name} match{expected}; choose them with `labels`")
    return sum(watts)


def _engine(task: SamplingTask) -> dict[str, float]:
    pages = [read_totals(endpoint.read(task.path).text, names) for endpoint, names in task.servers]
    return {name: sum(page.get(name, 0) for page in pages) for name in set().union(*pages)}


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
    return values


@cache
def _opened(metered: Metered) -> Meter:
    return Agent(metered.reach) if metered.reach else METERS[metered.vendor]()
