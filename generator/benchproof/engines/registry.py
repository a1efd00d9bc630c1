"""Finds drivers through their entry points, importing only those in use."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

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
