"""Brings a variant's server up and down, and records what it was."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from benchproof.engines.driver import Driver
from benchproof.engines.server import Server
from benchproof.engines.validate import declared_keys
from benchproof.errors import EngineError
from benchproof.measure.host import this_host
from benchproof.record.layout import slug
from benchproof.record.types import Launch
from benchproof.record.writer import RunWriter, now


def new_launch(number: int, variant: str, driver: Driver) -> Launch:
    """What is known of a launch before it starts."""
    engine = driver.engine
    return Launch(
        id=f"{number:03}-{slug(variant)}",
        variant=variant,
        mode="attached" if engine.url else "launched",
        settings=engine.settings(),
        declared=declared_keys(driver),
        simulated=driver.simulated,
        started=now(),
        host=None if engine.url else this_host(),
        gpu_count=engine.gpus,
    )


@contextmanager
def serving(variant: str, driver: Driver, writer: RunWriter, root: Path) -> Iterator[tuple[Server, Launch]]:
    """However the block ends, the engine is stopped and its log is sealed."""
    engine = driver.engine
    launch = new_launch(len(writer.manifest.launches) + 1, variant, driver)
    server = Server(driver, root)
    try:
        began = time.monotonic()
        server.start()
        startup_s = None if engine.url else round(time.monotonic() - began, 1)
        launch = _described(structs.replace(launch, startup_s=startup_s, commands=server.commands), server)
        writer.put_launch(launch)
        yield server, launch
    except EngineError as error:
        launch = structs.replace(launch, error=str(error))
        raise
    finally:
        server.stop()
        logs = [writer.add_log(f"{launch.id}-{index}", log) for index, log in enumerate(server.logs())]
        writer.put_launch(structs.replace(launch, commands=server.commands, logs=logs))


def _described(launch: Launch, server: Server) -> Launch:
    try:
        report = server.driver.describe(server.endpoints[0])
    except (OSError, ValueError, KeyError) as error:
        return structs.replace(launch, notes=[f"The engine did not describe itself: {error}"])
    return structs.replace(
        launch, engine_version=report.version, engine_settings=report.settings, model_revision=report.model_revision
    )
