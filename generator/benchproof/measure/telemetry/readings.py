"""What passes between benchproof and its sampling process."""

from msgspec import Struct

from benchproof.engines.endpoint import Endpoint
from benchproof.spec.engine import PowerExporter

Window = tuple[float, float]  # on the monotonic clock, which all processes share


class SamplingTask(Struct, frozen=True, kw_only=True):
    """What to sample: `names` at each endpoint's `path`, and the power of local GPUs or at an exporter."""

    endpoints: list[Endpoint] = []
    path: str = ""
    names: list[str] = []
    vendor: str = ""
    indexes: list[int] = []
    exporter: PowerExporter | None = None
    gpus: int | None = None


class Reading(Struct, frozen=True):
    time: float
    values: dict[str, float]


class Readings(Struct, frozen=True, kw_only=True):
    """One source's readings. `error` is the first reason why one is missing."""

    before: Reading | None = None
    during: list[Reading] = []
    after: Reading | None = None
    error: str | None = None
