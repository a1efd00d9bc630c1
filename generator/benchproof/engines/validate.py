"""Checks that each variant's driver can honour its settings and workloads."""

import re
from collections.abc import Iterator

from benchproof.engines.deploy.launcher import wrap_words
from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flag_names
from benchproof.engines.gpus.shares import gpu_problems
from benchproof.engines.registry import installed_drivers, make_driver
from benchproof.errors import suggest
from benchproof.spec.engine import MAX_REPLICAS, Engine, applied_by
from benchproof.spec.fields import KeyPath, Problem
from benchproof.spec.load import SpecFile, engine_path
from benchproof.spec.parsing.document import Document
from benchproof.spec.parsing.variants import Data


def engine_problems(file: SpecFile) -> Iterator[Problem]:
    for name in file.spec.measured_variants:
        engine = file.spec.variants[name].engine
        for problem in _problems(engine):
            yield Problem(file.engine_path(name, problem.path), problem.message, problem.at_key)
        yield from _context_problems(file, name)
        if engine.driver in installed_drivers() and not make_driver(engine).can_force_length:
            for workload in {cell.workload for cell in file.spec.cells(name)}:
                if file.spec.workloads[workload].ignore_eos:
                    message = f"the {engine.driver} driver can't force a length. Remove this key."
                    yield Problem(("workloads", workload, "ignore_eos"), message, at_key=True)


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


def declared_keys(driver: Driver) -> list[str]:
    """The settings that stand on the author's word alone."""
    given = driver.engine.settings().keys()
    return sorted(
        given - applied_by("client") - {"devices"}
        if driver.engine.url
        else given & (applied_by("author") | driver.declared())
    )


def _problems(engine: Engine) -> Iterator[Problem]:
    if engine.driver is None:
        yield Problem((), f"`driver` is missing. Choose from: {', '.join(installed_drivers())}.", at_key=True)
        return
    if engine.driver not in installed_drivers():
        yield Problem(("driver",), _not_installed(engine.driver))
        return
    for name, value in engine.headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not (value.isascii() and value.isprintable()):
            yield Problem(("headers", name), "a header's name and value must be plain ASCII on one line.")
    if engine.power_exporter:
        yield from _url_problems(("power_exporter", "url"), engine.power_exporter.url)
    driver = make_driver(engine)
    yield from gpu_problems(driver)
    yield from _attach_problems(engine) if engine.url else _launch_problems(driver)


def _attach_problems(engine: Engine) -> Iterator[Problem]:
    for index, url in enumerate(engine.urls):
        yield from _url_problems(("url",) if isinstance(engine.url, str) else ("url", index), url)
    if len(engine.urls) > 1 and engine.replicas not in (None, len(engine.urls)):
        yield Problem(("replicas",), f"`url` lists {len(engine.urls)} servers. Make the two agree.")


def _url_problems(path: KeyPath, url: str) -> Iterator[Problem]:
    try:
        Endpoint.parse(url, {})
    except ValueError as error:
        yield Problem(path, f"not a usable URL: {error}.")


def _launch_problems(driver: Driver) -> Iterator[Problem]:
    own = list(driver.problems())
    yield from own
    if any(not problem.path for problem in own):
        return  # something basic is missing, and the rest would be noise
    usable = applied_by("client", "launch", "place", "author") | driver.applies | driver.declared()
    for key in driver.engine.settings().keys() - usable:
        message = f"the {driver.engine.driver} driver can't apply this setting. Remove it, or use `args`."
        yield Problem((key,), message, at_key=True)
    yield from _place_problems(driver.engine)
    if not own:
        yield from _repeated_flags(driver)


def _place_problems(engine: Engine) -> Iterator[Problem]:
    if (engine.replicas or 1) > MAX_REPLICAS:
        yield Problem(("replicas",), f"over the limit of {MAX_REPLICAS} replicas.")
    for key in {"container_runtime", "container_args"} & engine.settings().keys():
        if not engine.image:
            yield Problem((key,), "it needs `image`.", at_key=True)
    if engine.image and (engine.image.startswith("-") or engine.image.endswith(".sif")):
        yield Problem(("image",), "give a Docker or Podman image. For Apptainer, use `wrap`.")
    for name in engine.env:
        if not name or "=" in name:
            yield Problem(("env", name), "not a variable's name. Write `NAME: value`.", at_key=True)
    try:
        wrap_words(engine)
    except ValueError as error:
        yield Problem(("wrap",), f"it can't be split into words: {str(error).lower()}.")


def _repeated_flags(driver: Driver) -> Iterator[Problem]:
    """An engine takes the last of two values, and the record would show the first."""
    if "command" in driver.applies:
        return
    given = {_subject(driver, name) for name in flag_names(driver.command(0)) if name}
    for index, name in enumerate(flag_names(driver.engine.args)):
        if _subject(driver, name) in given:
            yield Problem(("args", index), "benchproof sets this flag, by itself or from another key. Remove it here.")


def _subject(driver: Driver, flag: str) -> str:
    """One name for a flag, its other spellings, its opposite and its dotted parts."""
    flag = flag.partition(".")[0]
    return re.sub(r"^--(no-)?(enable-|disable-)?", "--", driver.aliases.get(flag, flag))
