"""Finds before the first launch what would otherwise fail hours into a run."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import combinations
from pathlib import Path

from benchproof.engines.deploy.container import pin_image
from benchproof.engines.deploy.launcher import Launcher, wrap_words
from benchproof.engines.deploy.server import api_key
from benchproof.engines.driver import Driver
from benchproof.engines.gpus.pool import Pool
from benchproof.engines.gpus.shares import share_out
from benchproof.engines.programs import find_program
from benchproof.engines.weights import cached_snapshot, hub_cache, is_path, local_weights
from benchproof.errors import InputError
from benchproof.measure.run.plan import Plan
from benchproof.measure.run.workloads import Workloads
from benchproof.project import Project

MIN_FREE_MB = 200
BUSY_SHARE = 0.05  # of a GPU's memory

Say = Callable[[str], None]


class Faults:
    """Gathers errors, so that one message lists them all."""

    def __init__(self) -> None:
        self._variants: dict[str, list[str]] = {}

    @contextmanager
    def of(self, variant: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._variants.setdefault(str(error), []).append(variant)

    def lines(self) -> list[str]:
        return [f"{', '.join(dict.fromkeys(names))}: {text}" for text, names in self._variants.items()]

    def raise_any(self) -> None:
        if lines := self.lines():
            raise InputError("\n".join((*lines, "Nothing was started.")))


def obstacles(drivers: dict[str, Driver], project: Project, pool: Pool) -> Faults:
    """What this machine lacks, as far as that can be told without fetching anything."""
    faults = Faults()
    for name, driver in drivers.items():
        with faults.of(name):
            api_key(driver.engine)
        with faults.of(name):
            share_out(driver, pool)
        with faults.of(name):
            _check_program(driver)
        with faults.of(name):
            _check_weights(driver, project.root)
    _check_versions(drivers, faults)
    with faults.of("runs/"):
        _check_space(project.runs, MIN_FREE_MB * 10**6, "a run")
    return faults


def place(drivers: dict[str, Driver], project: Project, say: Say) -> dict[str, Launcher]:
    """Gives each variant its place on this machine. Images come last, since a pull is slow."""
    pool = Pool.find(os.environ) if any(driver.uses_hardware for driver in drivers.values()) else Pool()
    faults = obstacles(drivers, project, pool)
    faults.raise_any()
    launchers = {}
    for name, driver in drivers.items():
        with faults.of(name):
            pinned = pin_image(driver.engine, say) if _is_real_launch(driver) and driver.engine.image else None
            launchers[name] = Launcher(driver, project.root, pool, share_out(driver, pool), pinned)
    faults.raise_any()
    return launchers


def check_loads(plan: Plan, launchers: dict[str, Launcher], workloads: Workloads) -> None:
    """The longest prompts must fit, and so must the weights that are yet to be downloaded."""
    faults = Faults()
    for cell in plan.cells:
        driver = launchers[cell.variant].driver
        limit = driver.engine.max_model_len
        if limit and (tokens := workloads.longest_tokens(cell, driver) or 0) > limit:
            with faults.of(cell.variant):
                raise InputError(f"a request of '{cell.workload}' takes {tokens:,} tokens, over `max_model_len`.")
    wanted: dict[Path, dict[tuple[str, str | None], int]] = {}
    for name, launcher in launchers.items():
        with faults.of(name):
            _check_download(launcher, wanted)
    faults.raise_any()


def warnings(launchers: dict[str, Launcher]) -> Iterator[str]:
    """What doesn't stop a run, but belongs on its record."""
    used = {
        device: launcher.pool
        for launcher in launchers.values()
        if not launcher.driver.engine.url
        for device in launcher.devices
    }
    for device, pool in used.items():
        held, total = pool.at_first.get(device, (0, 0))
        if held > BUSY_SHARE * total:
            yield f"Before the run, another process held {held:,.0f} of the {total:,.0f} MiB of GPU {device.id}."
    for name, launcher in launchers.items():
        if launcher.shares is not None or not _is_real_launch(launcher.driver) or launcher.gpu_count == 0:
            continue
        if launcher.pool.devices:
            yield f"{name} doesn't give `gpus`, so its GPUs and their power are not recorded."
        elif launcher.driver.needs_gpu:
            yield f"No GPU was found for {name}, so none is recorded: {launcher.pool.trouble}."


def _is_real_launch(driver: Driver) -> bool:
    return driver.uses_hardware and not driver.engine.url


def _check_program(driver: Driver) -> None:
    """Behind a wrap or in an image, the engine's own program can't be seen from here."""
    engine = driver.engine
    if not _is_real_launch(driver):
        return
    if wrap := wrap_words(engine):
        if find_program(wrap[0], engine.env) is None:
            raise InputError(f"The program `{wrap[0]}` in `wrap` was not found.")
    elif not engine.image and find_program(program := driver.command(0)[0], engine.env) is None:
        raise InputError(f"The program `{program}` was not found, or can't be run. {driver.install_hint}")


def _check_weights(driver: Driver, root: Path) -> None:
    engine = driver.engine
    if not _is_real_launch(driver) or "command" in driver.applies:
        return
    for model in (engine.model, engine.draft_model):
        mounted = (engine.wrap or engine.image) and str(model).startswith("/")
        if model and is_path(model) and not mounted and not local_weights(model, root):
            raise InputError(f"The model {model} does not exist. A path is relative to the project.")


def _check_versions(drivers: dict[str, Driver], faults: Faults) -> None:
    """`version` only describes, so two variants that differ in it need different programs."""
    versioned = {name: driver for name, driver in drivers.items() if _is_real_launch(driver) and driver.engine.version}
    for (first, a), (second, b) in combinations(versioned.items(), 2):
        keys = ("driver", "executable", "command", "image", "wrap", "env")
        if a.engine.version != b.engine.version and all(getattr(a.engine, k) == getattr(b.engine, k) for k in keys):
            with faults.of(second):
                raise InputError(
                    f"its `version` differs from that of {first}, but it would start the same program. "
                    "Give each its own `executable` or `image`."
                )


def _check_download(launcher: Launcher, wanted: dict[Path, dict[tuple[str, str | None], int]]) -> None:
    """`wanted` holds the sizes that earlier variants will add to each cache."""
    driver, engine = launcher.driver, launcher.driver.engine
    env, model = dict(os.environ) | engine.env, engine.model
    if not model or not driver.loads_from_hub or engine.url or engine.wrap or is_path(model):
        return
    snapshot = cached_snapshot(model, engine.revision, env)
    if local_weights(model, launcher.root) or (snapshot and any(snapshot.glob("*.safetensors"))):
        return
    folder = launcher.root / hub_cache(env)
    wanted.setdefault(folder, {})[model, engine.revision] = download_bytes(model, engine.revision)
    _check_space(folder, sum(wanted[folder].values()), "the weights to be downloaded")


@cache
def download_bytes(model: str, revision: str | None) -> int:
    """0 if the Hub doesn't tell: the engine may have another way to the model."""
    from httpx2 import HTTPError
    from huggingface_hub import model_info

    try:
        files = model_info(model, revision=revision, files_metadata=True, timeout=10).siblings or []
    except (OSError, ValueError, HTTPError):
        return 0
    return sum(
        file.size or 0 for file in files if file.rfilename.endswith(".safetensors") and "/" not in file.rfilename
    )


def _check_space(folder: Path, needed: int, purpose: str) -> None:
    free = shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
    if free < needed:
        raise InputError(
            f"The disk of {folder} has {free / 1e9:,.2f} GB free, and needs {needed / 1e9:,.2f} for {purpose}."
        )
