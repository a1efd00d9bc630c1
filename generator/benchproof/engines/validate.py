"""Checks that each variant's driver can honour its settings and workloads."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from benchproof.engines.ceiling.roofline import given_config
from benchproof.engines.deploy.deployment import url_problems
from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import api_named_by
from benchproof.engines.registry import installed_drivers, make_deployment, make_driver
from benchproof.errors import InputError, suggest
from benchproof.spec.engine import Engine
from benchproof.spec.fields import Problem
from benchproof.spec.file import SpecFile, engine_path
from benchproof.spec.parsing.document import Document
from benchproof.spec.parsing.variants import Data
from benchproof.text import wording


def engine_problems(file: SpecFile, root: Path) -> Iterator[Problem]:
    for name in file.spec.measured_variants:
        engine = file.spec.variants[name].engine
        for problem in _problems(engine, root, file.spec.checks.chosen()):
            yield Problem(file.engine_path(name, problem.path), problem.message, problem.at_key)
        yield from _context_problems(file, name)
        if engine.driver in installed_drivers():
            yield from _workload_problems(file, name, make_driver(engine))


def _workload_problems(file: SpecFile, variant: str, driver: Driver) -> Iterator[Problem]:
    cells = file.spec.cells(variant)
    yield from _route_problems(
        file, variant, {p.api for cell in cells for p in file.spec.parts(cell.workload).values()}
    )
    for name in dict.fromkeys(cell.workload for cell in cells):
        workload = file.spec.workloads[name]
        for part in (part for part, keys in file.spec.parts(name).items() if keys.ignore_eos):
            if not driver.can_force_length:
                message = f"the {driver.engine.driver} driver can't force a length. Remove this key."
                yield Problem(("workloads", part, "ignore_eos"), message, at_key=True)
            elif (api := file.spec.workloads[part].api) in driver.unforced_apis:
                message = f"{driver.engine.driver} ignores this on the {api} API. Remove it, or use `api: chat`."
                yield Problem(("workloads", part, "ignore_eos"), message, at_key=True)
        if limit := driver.longest_prompt:
            tokens = max(workload.longest_prompt(cell) or 0 for cell in cells if cell.workload == name)
            if tokens > limit[0]:
                message = f"a prompt of '{name}' takes up to {tokens:,} tokens, and {limit[1].message}"
                yield Problem(file.engine_path(variant, limit[1].path), message, limit[1].at_key)


def _route_problems(file: SpecFile, variant: str, apis: Collection[str]) -> Iterator[Problem]:
    """An endpoint's address tells where the other APIs are too. But if no workload calls it, `api` was forgotten."""
    engine = file.spec.variants[variant].engine
    if engine.exact_url and len(apis) > 1:
        message = f"one address can't serve {wording.listing(sorted(apis))}."
        yield Problem(file.engine_path(variant, ("exact_url",)), message, at_key=True)
    for url in engine.urls if apis and not engine.exact_url else ():
        with suppress(ValueError):  # `url_problems` tells of it
            if (named := api_named_by(url)) and named not in apis:
                message = f"no workload calls this endpoint. Give one `api: {named}`, or give the server's root."
                yield Problem(file.engine_path(variant, ("url",)), message)


def unknown_drivers(document: Document, variants: dict[str, Data]) -> Iterator[Problem]:
    """For a spec with other mistakes, which never gets as far as `engine_problems`."""
    for variant in variants.values():
        name = variant["engine"].get("driver")
        if variant.get("run") is None and isinstance(name, str) and name and name not in installed_drivers():
            yield Problem(engine_path(document, variant["written_as"], ("driver",)), _not_installed(name))


def _not_installed(driver: str) -> str:
    return f"no driver '{driver}' is installed. {suggest(driver, installed_drivers())}"


def _context_problems(file: SpecFile, variant: str) -> Iterator[Problem]:
    spec, engine = file.spec, file.spec.variants[variant].engine
    longest: dict[str, int] = {}
    for cell in spec.cells(variant) if engine.max_model_len else []:
        longest[cell.workload] = max(
            longest.get(cell.workload, 0), spec.workloads[cell.workload].longest_tokens(cell) or 0
        )
    for workload, tokens in longest.items():
        if tokens > (engine.max_model_len or 0):
            message = f"a request of '{workload}' takes up to {tokens:,} tokens, prompt and output. Raise it."
            yield Problem(file.engine_path(variant, ("max_model_len",)), message)


def _problems(engine: Engine, root: Path, checks: Collection[str]) -> Iterator[Problem]:
    if engine.driver is None:
        yield Problem((), f"`driver` is missing. Choose from: {', '.join(installed_drivers())}.", at_key=True)
        return
    if engine.driver not in installed_drivers():
        yield Problem(("driver",), _not_installed(engine.driver))
        return
    for name, value in engine.headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not (value.isascii() and value.isprintable()):
            yield Problem(("headers", name), "a header's name and value must be plain ASCII on one line.")
    if engine.model_config:
        try:
            given_config(engine.model_config, root)
        except InputError as error:
            yield Problem(("model_config",), str(error))
    if engine.power_exporter:
        yield from url_problems(("power_exporter", "url"), engine.power_exporter.url)
    yield from make_deployment(engine, root, checks).problems()
