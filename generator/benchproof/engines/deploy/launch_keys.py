"""Checks that a launch would apply every key of its engine, and that `args` undoes none of them."""

import re
from collections.abc import Iterator
from contextlib import suppress

from benchproof.engines.deploy.placement import fleets
from benchproof.engines.driver import Driver, Place
from benchproof.engines.flags import as_words, flag_names
from benchproof.engines.hosts import slurm
from benchproof.engines.hosts.facts import LOOPBACK
from benchproof.spec.engine import MAX_REPLICAS, Engine, applied_by
from benchproof.spec.fields import KeyPath, Problem


def launch_problems(driver: Driver) -> Iterator[Problem]:
    own = list(driver.problems())
    yield from own
    if any(not problem.path for problem in own):
        return  # something basic is missing, and the rest would be noise
    engine = driver.engine
    usable = applied_by("client", "launch", "place", "author") | driver.applies | driver.declared()
    for key in engine.settings().keys() - usable:
        message = f"the {engine.driver} driver can't apply this setting. Remove it, or use `args`."
        yield Problem((key,), message, at_key=True)
    for key in engine.settings().keys() & {"up", "down", "metrics_urls", "exact_url", "ca_file", "basic_auth_env"}:
        yield Problem((key,), "it needs `url`: where the server will be.", at_key=True)
    yield from _place_problems(engine)
    if driver.uses_hardware and not own:
        yield from _split_problems(driver)
    if not own:
        yield from _repeated_flags(driver)


def _split_problems(driver: Driver) -> Iterator[Problem]:
    """Of a variant that is several kinds of process, or is on other hosts."""
    engine, stages = driver.engine, driver.engine.stages()
    if len(stages) == 1 or (stages and not engine.router):
        yield Problem((next(iter(stages)),), "give `prefill`, `decode` and the `router` that joins them.", at_key=True)
    for key in ("replicas", "gpus") if stages else ():
        if getattr(engine, key):
            yield Problem((key,), "give it under `prefill` and under `decode`.", at_key=True)
    for one in stages.values() or [engine]:
        if one.node_args and len(one.node_args) != (one.nodes or 1):
            yield Problem(("node_args",), f"give a list for each of the `nodes`: {one.nodes or 1} in all.")
        if one.hosts or (one.nodes or 1) > 1:
            yield from _host_problems(driver, one)


def _host_problems(driver: Driver, engine: Engine) -> Iterator[Problem]:
    key = ("hosts" if engine.hosts else "nodes",) if engine is driver.engine else ("prefill",)
    if engine.image:
        message = "no image is run on other hosts. Use `wrap`, with Apptainer or `srun --container-image`."
        yield Problem(("image",), message, at_key=True)
    if engine.api_key_env and not driver.takes_api_key:
        message = (
            f"{engine.driver} can't ask for an API key, so it would be open to the cluster's network. "
            "Remove this key to accept that."
        )
        yield Problem(("api_key_env",), message, at_key=True)
    with suppress(ValueError):
        if slurm.places_tasks(as_words(engine.wrap)):
            yield Problem(("wrap",), "benchproof picks the node, and runs one task. Leave those options to it.")
    here, there = (driver.at(Place(host=host), engine) for host in (LOOPBACK, "elsewhere"))
    if (here.command(0), here.environment(0)) == (there.command(0), there.environment(0)):
        how = "Put `{host}` in its command." if "command" in driver.applies else "Its driver must use `place.host`."
        yield Problem(key, f"the engine would not listen on its host's address. {how}", at_key=True)


def _place_problems(engine: Engine) -> Iterator[Problem]:
    for path, own in [((), engine), *(((name,), own) for name, own in engine.stages().items())]:
        for key in ("replicas", "nodes"):
            if (getattr(own, key) or 1) > MAX_REPLICAS:
                yield Problem((*path, key), f"over the limit of {MAX_REPLICAS} {key}.")
    for key in {"container_runtime", "container_args"} & engine.settings().keys():
        if not engine.image:
            yield Problem((key,), "it needs `image`.", at_key=True)
    if engine.image and (engine.image.startswith("-") or engine.image.endswith(".sif")):
        yield Problem(("image",), "give a Docker or Podman image. For Apptainer, use `wrap`.")
    for name in engine.env:
        if not name or "=" in name:
            yield Problem(("env", name), "not a variable's name. Write `NAME: value`.", at_key=True)
    try:
        as_words(engine.wrap)
    except ValueError as error:
        yield Problem(("wrap",), f"it can't be split into words: {str(error).lower()}.")


def _repeated_flags(driver: Driver) -> Iterator[Problem]:
    """An engine takes the last of two values, and the record would show the first."""
    if "command" in driver.applies:
        return
    engine, found = driver.engine, dict[KeyPath, None]()
    for fleet in fleets(driver):
        own = fleet.engine if driver.uses_hardware else engine
        last = driver.at(Place(role=fleet.role, rank=fleet.nodes - 1), own)
        given = {_subject(driver, name) for name in flag_names(last.command(0)) if name}
        lists: dict[KeyPath, list[str]] = {("args",): engine.args, (fleet.role, "args"): own.args[len(engine.args) :]}
        lists |= {("node_args", rank): words for rank, words in enumerate(engine.node_args)}
        for path, words in lists.items():
            found |= {(*path, at): None for at, name in enumerate(flag_names(words)) if _is_among(driver, name, given)}
    for place in found:
        yield Problem(place, "benchproof sets this flag, by itself or from another key. Remove it here.")


def _is_among(driver: Driver, flag: str, subjects: set[str]) -> bool:
    subject = _subject(driver, flag)
    if not driver.takes_abbreviations or not flag.startswith("--") or subject == "--":
        return subject in subjects
    spellings = subjects | {alias for alias in driver.aliases if _subject(driver, alias) in subjects}
    return any(spelling.startswith(subject) for spelling in spellings)


def _subject(driver: Driver, flag: str) -> str:
    """One name for a flag, its other spellings, its opposite and its dotted parts."""
    flag = flag.partition(".")[0]
    return re.sub(r"^--(no-)?(enable-|disable-)?", "--", driver.aliases.get(flag, flag))
