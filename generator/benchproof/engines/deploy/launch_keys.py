"""Checks that a launch would apply every key of its engine, and that `args` undoes none of them."""

import re
from collections.abc import Iterator

from benchproof.engines.deploy.invocation import wrap_words
from benchproof.engines.driver import Driver
from benchproof.engines.flags import flag_names
from benchproof.spec.engine import MAX_REPLICAS, Engine, applied_by
from benchproof.spec.fields import Problem


def launch_problems(driver: Driver) -> Iterator[Problem]:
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
