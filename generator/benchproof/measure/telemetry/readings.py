"""What passes between benchproof and its sampling process."""

from msgspec import Struct

from benchproof.engines.endpoint import Endpoint
from benchproof.spec.engine import PowerExporter

Window = tuple[float, float]  # on the monotonic clock, which all processes share


class Metered(Struct, frozen=True):
    """The GPUs of one machine."""

    vendor: str
    indexes: tuple[int, ...]
    reach: tuple[str, ...] = ()  # what runs a command there, if it is another


class SamplingTask(Struct, frozen=True, kw_only=True):
    """What to sample: the names of each server at its `path`, and the power of GPUs or at an exporter."""

    servers: list[tuple[Endpoint, list[str]]] = []
    path: str = ""
    shares: list[str] = []  # those of the names that are shares, and so can't be added up
    meters: list[Metered] = []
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

    def inside(self, window: Window) -> list[Reading]:
        return [reading for reading in self.during if window[0] <= reading.time <= window[1]]

    def within(self, window: Window, name: str) -> list[float]:
        """A gauge's samples."""
        return [one.values[name] for one in self.inside(window) if name in one.values]
