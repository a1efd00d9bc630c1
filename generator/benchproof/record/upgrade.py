"""The one place that knows how earlier releases stored a run. The reader gives everything above it today's format.

The files stay as they were sealed. The oldest releases took ordinary values for secrets, and masked them in ids and
dates too. Those are read from the names of the folders and files around them.
"""

import glob
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import structs

from benchproof.record.disclosure import LOG_TAIL
from benchproof.record.secrets import MASK
from benchproof.record.types import Launch, Manifest, Placed, Settings
from benchproof.text.terminal import shortened


def could_have_been(masked: str, text: str) -> bool:
    return fnmatchcase(text, "?*".join(map(glob.escape, masked.split(MASK))))


def upgraded(manifest: Manifest, folder: Path, files: Iterable[str], is_masked: bool) -> Manifest:
    """`files` are the run's sealed files, and `is_masked` says that the manifest's text has a mask in it."""
    manifest = structs.replace(manifest, launches=[*map(_launch, manifest.launches)])
    return _unmasked(manifest, folder, files) if is_masked else manifest


def _launch(launch: Launch) -> Launch:
    """Earlier releases did not record where each command ran, nor an error apart from the log that it ends with."""
    if launch.commands and not launch.processes:
        processes = [Placed(name="", env=launch.settings.get("env") or {}) for _ in launch.commands]
        launch = structs.replace(launch, processes=processes)
    if launch.error and not launch.cause:
        launch = structs.replace(launch, cause=shortened(" ".join(launch.error.partition(LOG_TAIL)[0].split()), 200))
    return launch


def _unmasked(manifest: Manifest, folder: Path, files: Iterable[str]) -> Manifest:
    runs = sorted(path.name for path in folder.parent.iterdir() if path.name != folder.name)
    # Runs of two days can fit one masked id. The nearest before this one is the likeliest.
    before = [run for run in runs if run < folder.name][::-1] + [run for run in runs if run > folder.name]
    return structs.replace(
        manifest,
        run=_restored(manifest.run, [folder.name]),
        report=_restored(manifest.report, [folder.parent.name]),
        started=_started(manifest.started, folder.name),
        earlier_runs={
            _restored(run, before): None if MASK in str(digest) else digest
            for run, digest in manifest.earlier_runs.items()
        },
        replaces=[_restored(run, before) for run in manifest.replaces],
        workloads={name: _with_search(keys) for name, keys in manifest.workloads.items()},
        launches=[
            structs.replace(launch, logs=[_restored(log, files) for log in launch.logs]) for launch in manifest.launches
        ],
    )


def _restored(masked: str, candidates: Iterable[str]) -> str:
    return next((text for text in candidates if could_have_been(masked, text)), masked) if MASK in masked else masked


def _started(started: str, run: str) -> str:
    """A run is named for its start."""
    with suppress(ValueError):
        if MASK in started:
            return f"{datetime.strptime(run[:15], '%Y%m%d-%H%M%S').isoformat(timespec='milliseconds')}Z"
    return started


def _with_search(keys: Settings) -> Settings:
    search = keys.get("search")
    if isinstance(search, dict) and isinstance(over := search.get("over"), str):
        return keys | {"search": search | {"over": _restored(over, ("concurrency", "rate"))}}
    return keys
