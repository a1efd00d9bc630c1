"""Finds an engine's driver through its entry point, importing only those in use, and chooses its deployment."""

from collections.abc import Collection
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from benchproof.engines.deploy.attached import Attached
from benchproof.engines.deploy.deployed import Deployed
from benchproof.engines.deploy.deployment import Deployment
from benchproof.engines.deploy.launched import Launched
from benchproof.engines.driver import Driver
from benchproof.errors import InputError
from benchproof.spec.engine import Engine


@cache
def installed_drivers() -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in sorted(entry_points(group="benchproof.engines"), key=str)}


def make_driver(engine: Engine) -> Driver:
    point = installed_drivers()[str(engine.driver)]
    try:
        driver: Driver = point.load()(engine)
    except ImportError as error:
        raise InputError(f"The driver '{point.name}' ({point.value}) can't be imported: {error}.") from None
    return driver


def make_deployment(engine: Engine, root: Path, checks: Collection[str] = ()) -> Deployment:
    driver = make_driver(engine)
    driver.checks = frozenset(checks)
    if not engine.url:
        return Launched(driver, root)
    return (Attached if engine.up is None and engine.down is None else Deployed)(driver, root)
