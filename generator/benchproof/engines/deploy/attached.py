"""Servers that are running already, which the spec names by `url`."""

import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

from benchproof.engines.deploy.deployment import Deployment, Process, Say, url_problems
from benchproof.engines.endpoint import Endpoint, tls_context
from benchproof.engines.gpus.demand import Demand, choose
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.vendor import Device
from benchproof.engines.hosts.machines import Machines
from benchproof.engines.url_secrets import with_secrets
from benchproof.errors import InputError
from benchproof.spec.engine import applied_by
from benchproof.spec.fields import Problem
from benchproof.text import textfile

MAX_CA_MB = 4
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


class Attached(Deployment):
    mode: ClassVar[Literal["launched", "attached"]] = "attached"
    restarts = False

    def problems(self) -> Iterator[Problem]:
        engine, demand = self.engine, self._demand
        yield from demand.problems(exact=True)
        for index, url in enumerate(engine.urls):
            yield from url_problems(("url",) if isinstance(engine.url, str) else ("url", index), url)
        for index, url in enumerate(engine.metrics_urls or ()):
            yield from url_problems(("metrics_urls", index), url)
        if engine.basic_auth_env and engine.api_key_env:
            yield Problem(("basic_auth_env",), "a request can't have both a login and an API key.", at_key=True)
        if len(engine.urls) > 1 and not engine.metrics_urls and engine.replicas not in (None, len(engine.urls)):
            yield Problem(("replicas",), f"`url` lists {len(engine.urls)} servers. Make the two agree.")

    def outline(self, machines: Machines) -> list[str]:
        workers = [f"read telemetry from {', '.join(urls)}"] if (urls := self.engine.metrics_urls) else []
        return [f"attach to {', '.join(self.engine.urls)}", *workers]

    def requirements(self, machines: Machines) -> list[Callable[[], object]]:
        metered = partial(self._metered, machines.local.pool)
        return [*super().requirements(machines), self._full_urls, self._authorities, metered]

    def place(self, machines: Machines, say: Say) -> None:
        pool = machines.local.pool
        self.shares = [(pool, devices)] if (devices := self._metered(pool)) else []

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        for endpoint in (Endpoint.parse(url, {}) for url in self.engine.urls):
            if not endpoint.is_local and endpoint.unused_proxy:
                yield f"{endpoint.unused_proxy}."

    def start(self) -> list[Endpoint]:
        headers, trusted = self.headers(), self._authorities()
        urls, metrics_urls = self._full_urls()
        self.endpoints = [Endpoint.parse(url, headers, bool(self.engine.exact_url), trusted) for url in urls]
        # The address of a worker's page of metrics is as good as its root.
        page = self.driver.counters.path if self.driver.counters else ""
        workers = [Endpoint.parse(url, headers, authorities=trusted) for url in metrics_urls]
        servers = [replace(worker, prefix=worker.prefix.removesuffix(page)) for worker in workers] or self.endpoints
        self.processes = [Process(name=f"Server {index}", metrics=one) for index, one in enumerate(servers)]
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
    def expected_startup_s(self) -> float | None:
        return 0

    def settings(self) -> dict[str, Any]:
        servers = self._demand.replicas
        return super().settings() | ({"replicas": servers} if servers > 1 else {})

    def declared_keys(self) -> list[str]:
        return sorted(self.engine.settings().keys() - applied_by("client") - {"devices"})

    @property
    def _demand(self) -> Demand:
        engine = self.engine
        return Demand(engine, engine.replicas or len(engine.metrics_urls or engine.urls), engine.devices)

    def _full_urls(self) -> tuple[list[str], list[str]]:
        """Those of `url` and those of `metrics_urls`, with the secrets that they name."""
        return [*map(with_secrets, self.engine.urls)], [*map(with_secrets, self.engine.metrics_urls or ())]

    def _authorities(self) -> str | None:
        """The certificates in `ca_file`, without the comments and keys that may stand between them."""
        if (name := self.engine.ca_file) is None:
            return None
        text = textfile.decode(textfile.read_bytes(self.root / Path(name).expanduser(), name, MAX_CA_MB), name)
        certificates = "\n".join(_CERTIFICATE.findall(text))
        with suppress(ssl.SSLError, TypeError):
            if certificates and tls_context(certificates):
                return certificates
        raise InputError(f"`ca_file`: {name} holds no readable certificate. Save it as PEM.")

    def _metered(self, pool: Pool) -> list[Device]:
        return choose(pool, self.engine.devices) if self.driver.uses_hardware else []
