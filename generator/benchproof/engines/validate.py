"""Checks that each variant's driver can honour its settings and workloads."""

import re
from collections.abc import Iterator

from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.registry import installed_drivers, make_driver
from benchproof.errors import suggest
from benchproof.spec.engine import CLIENT_KEYS, DESCRIPTIVE_KEYS, LAUNCH_KEYS, Engine
from benchproof.spec.fields import Problem
from benchproof.spec.load import SpecFile
from benchproof.spec.plan import measured_variants


def engine_problems(file: SpecFile) -> Iterator[Problem]:
    for name in measured_variants(file.spec):
        engine = file.spec.variants[name].engine
        for problem in _problems(engine):
            yield Problem(file.engine_path(name, problem.path), problem.message, problem.at_key)
        if engine.driver in installed_drivers() and not make_driver(engine).can_force_length:
            for workload in {cell.workload for cell in file.spec.cells(name)}:
                if file.spec.workloads[workload].ignore_eos:
                    message = f"the {engine.driver} driver can't force a length. Remove this key."
                    yield Problem(("workloads", workload, "ignore_eos"), message, at_key=True)


def declared_keys(driver: Driver) -> list[str]:
    """The settings that stand on the author's word alone."""
    given = driver.engine.settings().keys()
    return sorted(given - CLIENT_KEYS if driver.engine.url else given & (DESCRIPTIVE_KEYS | driver.declared()))


def _problems(engine: Engine) -> Iterator[Problem]:
    if engine.driver is None:
        yield Problem((), f"`driver` is missing. Choose from: {', '.join(installed_drivers())}.", at_key=True)
        return
    if engine.driver not in installed_drivers():
        hint = suggest(engine.driver, installed_drivers())
        yield Problem(("driver",), f"no driver '{engine.driver}' is installed. {hint}")
        return
    for name, value in engine.headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not (value.isascii() and value.isprintable()):
            yield Problem(("headers", name), "a header's name and value must be plain ASCII on one line.")
    yield from _attach_problems(engine.url) if engine.url else _launch_problems(make_driver(engine))


def _attach_problems(url: str) -> Iterator[Problem]:
    try:
        Endpoint.parse(url, {})
    except ValueError as error:
        yield Problem(("url",), f"not a usable URL: {error}.")


def _launch_problems(driver: Driver) -> Iterator[Problem]:
    if own := list(driver.problems()):
        yield from own
        if any(not problem.path for problem in own):
            return  # something basic is missing, and the rest would be noise
    usable = CLIENT_KEYS | LAUNCH_KEYS | DESCRIPTIVE_KEYS | driver.applies | driver.declared()
    for key in driver.engine.settings().keys() - usable:
        message = f"the {driver.engine.driver} driver can't apply this setting. Remove it, or use `args`."
        yield Problem((key,), message, at_key=True)
