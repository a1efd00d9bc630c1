"""A launch's probes, which add their figures to each round."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from msgspec import structs

from benchproof.engines.deploy.server import Server
from benchproof.measure.telemetry.counters import Counts, engine_figures, queue_figures
from benchproof.measure.telemetry.power import power_figures
from benchproof.measure.telemetry.readings import Task, Trace, Window
from benchproof.measure.telemetry.sampler import Sampler
from benchproof.record.types import Figure, Round

_METERS = {"nvidia": "NVML", "amd": "amdsmi"}


class Probes:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._sampler = Sampler(_task(server))
        self._traces: dict[str, Trace] = {}
        self._drafts: int | None = None
        self._wall_ahead_s = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Goes around a round's timed requests. Meanwhile nothing of it runs in this process."""
        self._sampler.begin()
        drafts = self._logged_drafts()
        self._wall_ahead_s = time.time() - time.monotonic()
        yield
        self._traces = self._sampler.end()
        self._drafts = self._logged_drafts() - drafts

    def add_to(self, round_: Round) -> Round:
        """The round that was last watched, with what was seen."""
        figures = list(self._figures(round_))
        notes = dict.fromkeys(figure.note for figure in figures if figure.note)
        return structs.replace(round_, figures=[*round_.figures, *figures], notes=[*round_.notes, *notes])

    def close(self) -> None:
        self._sampler.close()

    def _figures(self, round_: Round) -> Iterator[Figure]:
        launcher, engine = self._server.launcher, self._server.driver.engine
        window = self._window(round_)
        if counters := self._server.driver.counters:
            trace = self._traces.get("engine", Trace())
            yield from engine_figures(engine, counters, Counts.gather(counters, trace, round_.requests), self._drafts)
            yield from queue_figures(counters, trace, window)
        if engine.power_exporter or launcher.devices:
            trace = self._traces.get("power", Trace(error=launcher.pool.trouble or "a GPU has no meter of its own"))
            source = "a Prometheus exporter" if engine.power_exporter else _METERS[launcher.pool.vendor]
            yield from power_figures(trace, window, source)

    def _window(self, round_: Round) -> Window:
        """The span that the round's tokens are counted in."""
        zero = datetime.fromisoformat(str(round_.started)).timestamp() - self._wall_ahead_s
        start_us, end_us = round_.window_us or (0, max((r.end_us or 0 for r in round_.requests), default=0))
        return zero + start_us / 1e6, zero + end_us / 1e6

    def _logged_drafts(self) -> int:
        counters = self._server.driver.counters
        if not counters or not counters.drafts_in_log:
            return 0
        totals = (re.findall(counters.drafts_in_log, log) for log in self._server.logs())
        return sum(int(found[-1]) for found in totals if found)


def _task(server: Server) -> Task:
    launcher, counters = server.launcher, server.driver.counters
    indexes = [device.index for device in launcher.devices if device.index is not None]
    return Task(
        endpoints=server.endpoints,
        path=counters.path if counters else "",
        names=counters.names if counters else [],
        vendor=launcher.pool.vendor,
        # The power of some of the GPUs would pass for that of all.
        indexes=indexes if len(indexes) == len(launcher.devices) else [],
        exporter=server.driver.engine.power_exporter,
        gpus=launcher.gpu_count,
    )
