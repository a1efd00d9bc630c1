"""A launch's telemetry, which adds its figures to each round."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from msgspec import structs

from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.gpus.vendor import meter_indexes
from benchproof.measure.telemetry.counters import Counted, batch_figures, engine_figures, queue_figures, time_figures
from benchproof.measure.telemetry.power import power_figures, throttling_figures
from benchproof.measure.telemetry.readings import Metered, Readings, SamplingTask, Window
from benchproof.measure.telemetry.sampler import Sampler
from benchproof.record.types import Figure, Round

MOST_SAMPLES = 1000  # of each gauge in a round; of more, every nth is kept
_METERS = {"nvidia": "NVML", "amd": "amdsmi"}
_NO_OWN_METER = "a GPU has no meter of its own, as a MIG slice, a partition or one die of an MI250 has none"


class Telemetry:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._sampler = Sampler(_task(deployment))
        self._readings: dict[str, Readings] = {}
        self._drafts: int | None = None
        self._began = self._wall_ahead_s = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Goes around a round's timed requests. Meanwhile nothing of it runs in this process."""
        self._sampler.begin()
        drafts = self._logged_drafts()
        self._began = time.monotonic()
        self._wall_ahead_s = time.time() - self._began
        yield
        self._readings = self._sampler.end()
        self._drafts = self._logged_drafts() - drafts

    def add_to(self, round_: Round) -> Round:
        """The round that was last watched, with what was seen."""
        figures = list(self._figures(round_))
        notes = dict.fromkeys(figure.note for figure in figures if figure.note)
        return structs.replace(
            round_, figures=[*round_.figures, *figures], notes=[*round_.notes, *notes], samples=self._samples(round_)
        )

    def close(self) -> None:
        self._sampler.close()

    def _figures(self, round_: Round) -> Iterator[Figure]:
        deployment, engine = self._deployment, self._deployment.engine
        window = self._window(round_)
        if counters := deployment.driver.counters:
            readings = self._readings.get("engine", Readings())
            counts = Counted.gather(counters, readings, round_.requests).read_by(deployment.driver)
            yield from engine_figures(engine, counters, counts, self._drafts)
            yield from queue_figures(counters, readings, window, whole_round=round_.window_us is None)
            yield from batch_figures(counters, readings, window)
            if round_.window_us is None and not engine.prefill:  # or each request is cut off, or counted twice
                yield from time_figures(counters, counts, round_.requests)
        if engine.power_exporter or deployment.devices:
            pools = [pool for pool, _ in deployment.shares]
            trouble = next(filter(None, (pool.trouble for pool in pools)), _NO_OWN_METER)
            source = "a Prometheus exporter" if engine.power_exporter else _METERS[pools[0].vendor]
            readings = self._readings.get("power", Readings(error=trouble))
            yield from power_figures(readings, window, source)
            yield from throttling_figures(readings, window, source)

    def _samples(self, round_: Round) -> dict[str, list[tuple[int, float]]]:
        counters, zero = self._deployment.driver.counters, self._zero(round_)
        gauges = {"queue_depth": ("engine", counters and counters.waiting), "power_w": ("power", "watts")}
        samples = {}
        for name, (source, gauge) in gauges.items():
            during = self._readings.get(source, Readings()).during
            if taken := [(one.time - zero, one.values[gauge]) for one in during if gauge and gauge in one.values]:
                kept = taken[:: math.ceil(len(taken) / MOST_SAMPLES)]
                samples[name] = [(round(seconds * 1e6), round(value, 2)) for seconds, value in kept if seconds >= 0]
        return samples

    def _zero(self, round_: Round) -> float:
        """A round's start is stored rounded down to a millisecond, which can put it before the first reading."""
        return max(datetime.fromisoformat(str(round_.started)).timestamp() - self._wall_ahead_s, self._began)

    def _window(self, round_: Round) -> Window:
        """The span that the round's tokens are counted in."""
        zero = self._zero(round_)
        start_us, end_us = round_.window_us or (0, max((r.end_us or 0 for r in round_.requests), default=0))
        return zero + start_us / 1e6, zero + end_us / 1e6

    def _logged_drafts(self) -> int:
        counters = self._deployment.driver.counters
        if not counters or not counters.drafts_in_log:
            return 0
        totals = (
            re.findall(counters.drafts_in_log, process.log()) for process in self._deployment.processes if process.log
        )
        return sum(int(found[-1]) for found in totals if found)


def _task(deployment: Deployment) -> SamplingTask:
    counters = deployment.driver.counters
    meters = [Metered(pool.vendor, meter_indexes(devices), tuple(pool.reach)) for pool, devices in deployment.shares]
    return SamplingTask(
        servers=[(endpoint, counters.names_for(one.role)) for one, endpoint in deployment.servers]
        if counters and counters.names
        else [],
        path=counters.path if counters else "",
        shares=[counters.kv_usage] if counters and counters.kv_usage else [],
        # The power of some of the GPUs would pass for that of all.
        meters=meters if all(meter.indexes for meter in meters) else [],
        exporter=deployment.engine.power_exporter,
        gpus=deployment.gpu_count,
    )
