"""What an imported run notes about each of its files, so that a later import can repeat, correct or add to it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec import structs

from benchproof.errors import IntegrityError
from benchproof.importers.facts import Facts
from benchproof.importers.grouping.placement import Placement
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.privacy import Privacy
from benchproof.record import layout
from benchproof.record.homes import without_homes
from benchproof.record.reader import StoredRun, describe, open_runs
from benchproof.record.types import Holds, Launch, Record, Source


class FileEntry(Record, frozen=True, kw_only=True):
    source: Annotated[Source, Holds.RECORDS]
    outcome: str  # a digest of all that was made of the file
    results: list[str] = []  # a digest of each row as the file gave it
    placements: list[Placement] = []  # their secrets stand as tags
    launches: Annotated[list[Launch], Holds.RECORDS] = []
    cited: Annotated[list[Source], Holds.RECORDS] = []  # its map, and the sources that it names
    of_run: Annotated[list[Facts], Holds.TEXT] = []
    notes: Annotated[list[str], Holds.TEXT] = []
    rounds: list[str] = []  # its files in the run
    findings: str | None = None
    checked: list[str] = []  # the variants that it has checks of
    corrected: list[str] = []  # the keys of the facts that were mended after it was read

    @property
    def path(self) -> str:
        """The file's name, less the hash that follows it in a run that has another file of that name."""
        return self.source.name.removesuffix(f" ({str(self.source.sha256)[:12]})")


class Move(NamedTuple):
    """Where a row of a mended file was, and where it is."""

    old: Placement
    new: Placement
    launch: str


@dataclass(frozen=True, eq=False)
class EarlierFile:
    run: StoredRun
    entry: FileEntry
    # If a fact of it is being mended, the entry is so already, and these tell how its records must follow.
    moves: Sequence[Move] = ()
    variants: Mapping[str, str] = field(default_factory=dict)


def earlier_files(report_folder: Path, excluded: Collection[str], privacy: Privacy) -> list[EarlierFile]:
    """The files of the imports that the page still shows, with their settings as an import would store them now."""
    runs = [run for run in open_runs(report_folder) if run.finished]
    replaced = {earlier for run in runs for earlier in run.manifest.replaces}
    live = (run for run in runs if run.id not in {*replaced, *excluded} and layout.IMPORT_INDEX in run.sums)
    return [EarlierFile(run, _public(_dated(entry, run), privacy)) for run in live for entry in _entries(run)]


def _entries(run: StoredRun) -> list[FileEntry]:
    where = describe(run.folder, layout.IMPORT_INDEX)
    try:
        return msgspec.json.decode(SourceFile(where, run.read(layout.IMPORT_INDEX)).text, type=list[FileEntry])
    except (msgspec.DecodeError, RecursionError) as error:
        raise IntegrityError(f"{where}: not a valid record ({error}).") from None


def _dated(entry: FileEntry, run: StoredRun) -> FileEntry:
    def started(one: Placement) -> str | None:
        return one.started or run.older_dates.get((None if one.number else entry.findings, one.cell, one.number))

    return structs.replace(entry, placements=[structs.replace(one, started=started(one)) for one in entry.placements])


def _public(entry: FileEntry, privacy: Privacy) -> FileEntry:
    entry = without_homes(entry)
    placements = [
        structs.replace(placement, setup=privacy.facts(placement.setup), asked=privacy.facts(placement.asked))
        for placement in entry.placements
    ]
    launches = [
        structs.replace(
            launch, settings=privacy.facts(launch.settings), engine_settings=privacy.facts(launch.engine_settings)
        )
        for launch in entry.launches
    ]
    return structs.replace(entry, placements=placements, launches=launches)
