"""Servers that are running already, which the spec names by `url`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchproof.engines.deploy.deployment import Deployment, Process, Say, url_problems
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.gpus.demand import Demand, choose
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.vendor import Device
from benchproof.spec.engine import applied_by
from benchproof.spec.fields import Problem


class Attached(Deployment):
    mode = "attached"
    restarts = False

    def problems(self) -> Iterator[Problem]:
        engine, demand = self.engine, self._demand
        yield from demand.problems(exact=True)
        for index, url in enumerate(engine.urls):
            yield from url_problems(("url",) if isinstance(engine.url, str) else ("url", index), url)
        if len(engine.urls) > 1 and engine.replicas not in (None, len(engine.urls)):
            yield Problem(("replicas",), f"`url` lists {len(engine.urls)} servers. Make the two agree.")

    def outline(self, pool: Pool) -> list[str]:
        return [f"attach to {', '.join(self.engine.urls)}"]

    def requirements(self, pool: Pool) -> list[Callable[[], object]]:
        return [*super().requirements(pool), partial(self._metered, pool)]

    def place(self, pool: Pool, say: Say) -> None:
        self.pool, self.devices = pool, self._metered(pool)

    def start(self) -> list[Endpoint]:
        self.endpoints = [Endpoint.parse(url, self.headers()) for url in self.engine.urls]
        # Which of several servers uses which of the GPUs is not known.
        devices = self.devices if len(self.endpoints) == 1 else []
        self.processes = [Process(host=one.host, devices=devices, metrics=one) for one in self.endpoints]
        return self.endpoints

    @property
    def shared_address(self) -> tuple[str, ...]:
        return tuple(self.engine.urls)

    @property
    def on_loopback(self) -> bool:
        return any(Endpoint.parse(url, {}).is_local for url in self.engine.urls)

    @property
    def gpu_count(self) -> int | None:
        return len(self.devices) or self._demand.count

    @property
    def expected_startup_s(self) -> float:
        return 0

    def settings(self) -> dict[str, Any]:
        servers = len(self.engine.urls)
        return super().settings() | ({"replicas": servers} if servers > 1 else {})

    def declared_keys(self) -> list[str]:
        return sorted(self.engine.settings().keys() - applied_by("client") - {"devices"})

    @property
    def _demand(self) -> Demand:
        return Demand(self.engine, self.engine.replicas or len(self.engine.urls), self.engine.devices)

    def _metered(self, pool: Pool) -> list[Device]:
        return choose(pool, self.engine.devices) if self.driver.uses_hardware else []
