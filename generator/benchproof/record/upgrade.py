"""The one place that knows how earlier releases stored a run. The reader gives everything above it today's format.

The files stay as they were sealed. The oldest releases took ordinary values for secrets, and masked them in ids and
dates too. Those are read from the names of the folders and files around them.
"""

import glob
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from benchproof.record.disclosure import LOG_TAIL
from benchproof.record.secrets import MASK
from benchproof.record.types import Cell, Launch, Manifest, Placed, Settings, Source
from benchproof.text.dates import Spelt, date_of_cell, date_of_name, moment, order_shown
from benchproof.text.terminal import shortened


def could_have_been(masked: str, text: str) -> bool:
    return fnmatchcase(text, "?*".join(map(glob.escape, masked.split(MASK))))


def upgraded(manifest: Manifest, folder: Path, files: Iterable[str], is_masked: bool) -> Manifest:
    """`files` are the run's sealed files, and `is_masked` says that the manifest's text has a mask in it."""
    manifest = structs.replace(manifest, launches=[*map(_launch, manifest.launches)])
    return _unmasked(manifest, folder, files) if is_masked else manifest


class _Placed(Struct):
    cell: Cell
    number: int = 0
    started: str | None = None


class ImportedFile(Struct):
    """What an import's index tells of a file's dates."""

    source: Source
    placements: list[_Placed] = []
    launches: list[Launch] = []
    of_run: list[dict[str, Any]] = []
    findings: str | None = None


def import_dates(manifest: Manifest, files: list[ImportedFile]) -> dict[tuple[str | None, Cell, int], str]:
    """Earlier releases dated a round only by its tool's own time. The index still has each file's name, and the dates
    that it gave. Each is by a cell and a round's number, or for a cell's own figures, by their file too."""
    if any(placed.started for file in files for placed in file.placements):
        return {}
    imported = (moment(manifest.started) or datetime.max).date()
    written = [(file, _written_dates(file, imported)) for file in files]
    order = order_shown(spelt for _, dates in written for spelt in dates.values())
    return {
        (None if number else file.findings, cell, number): day
        for file, dates in written
        for (cell, number), spelt in dates.items()
        if (day := spelt.read(order))
    }


def _written_dates(file: ImportedFile, imported: date) -> dict[tuple[Cell, int], Spelt]:
    """The index lists a table's dates once each, in the order of its rows. So it tells which row has which only where
    every row has its own, or every cell has a row for each."""
    stated = dict.fromkeys(str(facts["measured_on"]) for facts in file.of_run if "measured_on" in facts)
    named = date_of_name(file.source.name, str([launch.settings for launch in file.launches]), imported)
    dates = [date_of_cell(text, imported) for text in stated] or [named]
    by_cell: dict[Cell, list[_Placed]] = {}
    for placed in file.placements:
        by_cell.setdefault(placed.cell, []).append(placed)
    if len(dates) == 1:
        series = [[placed] for placed in file.placements]
    else:
        series = [file.placements] if len(dates) == len(file.placements) else [*by_cell.values()]
    if any(len(rows) != len(dates) for rows in series):
        return {}
    return {(row.cell, row.number): spelt for rows in series for row, spelt in zip(rows, dates, strict=True) if spelt}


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
