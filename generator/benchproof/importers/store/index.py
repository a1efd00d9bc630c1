"""What an imported run notes about each of its files, so that a later import can repeat, correct or add to it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from benchproof.errors import IntegrityError
from benchproof.importers.facts import Facts
from benchproof.importers.grouping.placement import Placement
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.reading import ReadFile
from benchproof.record.reader import StoredRun, describe, open_runs
from benchproof.record.types import Holds, Launch, Record, Source

INDEX = "import.json.gz"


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


@dataclass(frozen=True, eq=False)
class EarlierFile:
    run: StoredRun
    entry: FileEntry


def earlier_files(report_folder: Path, excluded: Collection[str]) -> list[EarlierFile]:
    """The files of the imports that the page still shows."""
    runs = [run for run in open_runs(report_folder) if run.finished and run.id not in excluded]
    replaced = {earlier for run in runs for earlier in run.manifest.replaces}
    live = (run for run in runs if run.id not in replaced and INDEX in run.sums)
    return [EarlierFile(run, entry) for run in live for entry in _entries(run)]


def _entries(run: StoredRun) -> list[FileEntry]:
    where = describe(run.folder, INDEX)
    try:
        return msgspec.json.decode(SourceFile(where, run.read(INDEX)).text, type=list[FileEntry])
    except (msgspec.DecodeError, RecursionError) as error:
        raise IntegrityError(f"{where}: not a valid record ({error}).") from None


def earlier_imports(files: list[ReadFile], earlier: list[EarlierFile]) -> Iterator[tuple[ReadFile, EarlierFile]]:
    """Each file with its earlier import: of the same bytes, or of the same path before it grew or was edited."""
    by_hash: dict[str | None, list[EarlierFile]] = {}
    by_name: dict[str, list[EarlierFile]] = {}
    for one in earlier:
        by_hash.setdefault(one.entry.source.sha256, []).append(one)
        by_name.setdefault(_last_part(one.entry.source.name), []).append(one)
    claimed: set[EarlierFile] = set()
    waiting = files
    for exact in (True, False):
        unmatched = []
        for file in waiting:
            twins = [one for one in by_hash.get(file.sha256, []) if not exact or one.entry.source.name == file.name]
            edited = [one for one in by_name.get(_last_part(file.name), []) if not exact and _is_edit(file, one.entry)]
            if match := next((one for one in (*twins, *edited) if one not in claimed), None):
                claimed.add(match)
                yield file, match
            else:
                unmatched.append(file)
        waiting = unmatched


def _last_part(name: str) -> str:
    return name.rpartition("/")[2]


def _is_edit(file: ReadFile, entry: FileEntry) -> bool:
    """A file that was overwritten by a new measurement shares no result with its earlier self."""
    longer, shorter = sorted((f"/{file.name}", f"/{entry.source.name}"), key=len, reverse=True)
    return longer.endswith(shorter) and not set(file.results).isdisjoint(entry.results)
