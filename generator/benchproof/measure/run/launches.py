"""Brings a variant's servers up and down, and records what they were."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from msgspec import structs

from benchproof.engines.deploy.launcher import Launcher
from benchproof.engines.deploy.server import Server
from benchproof.engines.validate import declared_keys
from benchproof.errors import EngineError
from benchproof.measure.host import this_host
from benchproof.measure.run.provenance import changed_since, described
from benchproof.measure.telemetry.telemetry import Probes
from benchproof.record.layout import slug
from benchproof.record.types import Findings, Launch
from benchproof.record.writer import RunWriter, now


@dataclass(frozen=True)
class Serving:
    server: Server
    launch: Launch
    probes: Probes


def new_launch(number: int, variant: str, launcher: Launcher) -> Launch:
    """What is known of a launch before it starts."""
    engine = launcher.driver.engine
    return Launch(
        id=f"{number:03}-{slug(variant)}",
        variant=variant,
        mode="attached" if engine.url else "launched",
        settings=engine.settings() | ({"replicas": len(engine.urls)} if len(engine.urls) > 1 else {}),
        declared=declared_keys(launcher.driver),
        simulated=launcher.driver.simulated,
        started=now(),
        host=None if engine.url else this_host(),
        gpus=[device.gpu for device in launcher.devices if device.gpu],
        gpu_count=launcher.gpu_count,
        image_digest=launcher.image_digest,
    )


@contextmanager
def serving(variant: str, launcher: Launcher, writer: RunWriter) -> Iterator[Serving]:
    """However the block ends, the engine is stopped and its log is sealed."""
    launch = new_launch(len(writer.manifest.launches) + 1, variant, launcher)
    server = Server(launcher)
    try:
        launch = structs.replace(launch, startup_s=_start(server))
        launch, capacity = described(structs.replace(launch, commands=server.commands), server)
        if changes := changed_since(writer.manifest.launches, launch):
            raise EngineError(f"The set-up changed in the course of the run: {'; '.join(changes)}. Pin it.")
        writer.put_launch(launch)
        if capacity:
            writer.add_findings(Findings(figures=[capacity]))
        with closing(Probes(server)) as probes:
            yield Serving(server, launch, probes)
    except EngineError as error:
        launch = structs.replace(launch, error=str(error))
        raise
    finally:
        server.stop()
        logs = [writer.add_log(f"{launch.id}-{index}", log) for index, log in enumerate(server.logs())]
        writer.put_launch(structs.replace(launch, commands=server.commands, logs=logs))


def _start(server: Server) -> float | None:
    """The seconds until a launched engine was ready."""
    if server.driver.engine.url:
        server.start()
        return None
    server.launcher.pool.await_free(server.launcher.devices)
    began = time.monotonic()
    server.start()
    return round(time.monotonic() - began, 1)
