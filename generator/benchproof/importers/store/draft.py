"""Works out all that an import will store, without writing anything."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from msgspec import structs

from benchproof.errors import InputError
from benchproof.importers.author_facts import AuthorFacts
from benchproof.importers.dating import date_of_path, with_dates
from benchproof.importers.extracts import Extract, extract_of_map
from benchproof.importers.facts import OF_RUN, identity
from benchproof.importers.files import find_files
from benchproof.importers.grouping.cells import Grouped, place
from benchproof.importers.grouping.duplicates import digest_of, without_duplicates
from benchproof.importers.grouping.names import differing_keys
from benchproof.importers.grouping.placement import Placement
from benchproof.importers.importer import Row
from benchproof.importers.maps.load import MAX_MAP_MB, parse_map
from benchproof.importers.maps.mapper import MapImporter
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.privacy import Privacy
from benchproof.importers.reading import (
    HOLDS_SECRET,
    MAPPED,
    FilesRead,
    Reader,
    ReadFile,
    as_stored,
    finished_rows,
    read_files,
    searched,
)
from benchproof.importers.store.changed_files import Changed, earlier_imports
from benchproof.importers.store.index import EarlierFile, FileEntry
from benchproof.importers.store.lost_facts import dropped_facts, refuse_to_undo_corrections
from benchproof.importers.store.mending import Mending, mend
from benchproof.importers.store.records import FileRecords
from benchproof.importers.store.rooflines import Rooflines
from benchproof.project import Project
from benchproof.record.hashes import sha256
from benchproof.record.masking import Masker
from benchproof.record.secrets import MASK
from benchproof.record.tags import TAGGED
from benchproof.record.types import Cell, Source, TextKind
from benchproof.text import textfile, wording
from benchproof.text.dates import DateOrder
from benchproof.text.numerals import Mark

_MOST_BAD_SHOWN = 20


@dataclass(frozen=True, kw_only=True)
class Options:
    paths: list[Path]
    author: AuthorFacts = field(default_factory=AuthorFacts)
    map: Path | None = None
    decimal: Mark | None = None
    date_order: DateOrder | None = None
    where: Sequence[str] = ()  # with no paths: the stored results whose facts are mended
    keep_sources: bool = True
    skip_bad: bool = False
    changed: Changed | None = None  # what a file is that was imported before with other results
    mask: Sequence[str] = ()
    show: Sequence[str] = ()


@dataclass(frozen=True)
class NewFile:
    read: ReadFile
    entry: FileEntry
    records: FileRecords


@dataclass(frozen=True)
class Draft:
    reading: FilesRead
    files: list[NewFile]
    map: Extract | None  # what the run keeps of it
    unchanged: list[str]  # the runs that already hold exactly this; empty if there is anything to store
    replaces: list[str]
    carried: list[EarlierFile]  # the other files of the runs that it replaces
    kept: list[EarlierFile]  # the files of the runs that it leaves alone
    masker: Masker
    privacy: Privacy
    hints: list[str]  # on how the names were read, on files that have changed, and on what is mended

    @property
    def placements(self) -> list[Placement]:
        """Of the whole report, once this is stored."""
        return [placement for entry in self._entries for placement in entry.placements]

    @property
    def checked(self) -> list[str]:
        """Likewise, the variants that have checks."""
        return [variant for entry in self._entries for variant in entry.checked]

    @property
    def _entries(self) -> list[FileEntry]:
        return [*(one.entry for one in (*self.kept, *self.carried)), *(file.entry for file in self.files)]


def draft_import(
    project: Project,
    options: Options,
    earlier: list[EarlierFile],
    masker: Masker,
    privacy: Privacy,
    rooflines: Rooflines,
) -> Draft:
    """`masker` knows the secrets of the report's spec."""
    stored = {identity([placement.setup, placement.asked]) for one in earlier for placement in one.entry.placements}
    masker = masker.like("\n".join(stored)).knowing(masker.finder.find(options.author.values))
    if not options.paths:
        return _mending_draft(options, earlier, masker, privacy, rooflines)
    if options.where:
        raise InputError("--where picks the stored results whose facts are mended, so give no PATH with it.")
    map_file = _open_map(project, options.map) if options.map else None
    mapper = MapImporter(parse_map(map_file.data, map_file.name)) if map_file else None
    reader = Reader(
        masker=masker,
        privacy=privacy,
        author=options.author,
        mapper=mapper,
        decimal=options.decimal,
        keep_sources=options.keep_sources,
    )
    reading = read_files(find_files(project, options.paths), reader)
    _refuse_bad(reading, options.skip_bad)
    found = earlier_imports(reading.files, earlier, project.root, options.author, options.changed)
    matches = found.replaced
    touched = {match.run.id for match in matches.values()}
    matched = set(matches.values())
    others = [one for one in earlier if one not in matched]
    carried = [other for other in others if other.run.id in touched]

    masker = masker.knowing(set[str]().union(*(file.secrets for file in reading.files)))
    reading.files = [searched(file, masker) for file in reading.files]
    all_rows = finished_rows(reading.files, options.author, masker, privacy)
    homes = {p.mark: other.run.id for other in others for p in other.entry.placements if p.mark}
    rows, reading.duplicates = without_duplicates(all_rows, homes)
    rows = _with_dates(rows, reading.files, others, options.date_order)
    kept_map = _kept_map(map_file, privacy) if map_file else None
    cited = [_map_source(map_file, kept_map, masker)] if map_file and kept_map else []
    grouped = _grouped(rows, others, options, masker)
    files = list(_new_files(reading.files, rows, grouped, others, carried, cited, privacy.disclosure.kinds, rooflines))
    unchanged: set[str] = set()
    same = all(f.read.name in matches and matches[f.read.name].entry.outcome == f.entry.outcome for f in files)
    if same and (others or _shape(f.entry for f in files) == _shape(matches[f.read.name].entry for f in files)):
        files, unchanged = [replace(file, entry=matches[file.read.name].entry) for file in files], touched
    elif not rows and not touched:
        unchanged = {homes[mark] for mark in map(digest_of, all_rows) if mark in homes}
    again = [(matches[file.read.name].entry, file.entry) for file in files if file.read.name in matches]
    if options.changed != "replace":
        files = [_keeping_corrections(file, matches.get(file.read.name)) for file in files]
    dropped = [line for entries in again for line in dropped_facts(*entries)]
    kept = [other for other in others if other.run.id not in touched]
    return Draft(
        reading,
        files,
        kept_map,
        sorted(unchanged),
        sorted(touched),
        carried,
        kept,
        masker,
        privacy,
        [] if unchanged else [*grouped.hints, *_added_hints(found.added), *dropped],
    )


def _keeping_corrections(file: NewFile, earlier: EarlierFile | None) -> NewFile:
    if earlier is None:
        return file
    refuse_to_undo_corrections(earlier.entry, file.entry)
    return replace(file, entry=structs.replace(file.entry, corrected=earlier.entry.corrected))


def _mending_draft(
    options: Options, earlier: list[EarlierFile], masker: Masker, privacy: Privacy, rooflines: Rooflines
) -> Draft:
    if not options.author.values or options.author.pattern or options.map:
        raise InputError(
            "Name the files to import. With no PATH, --set or --variant mends a fact of an earlier import."
        )
    stored = partial(as_stored, masker=masker, privacy=privacy)
    files, changes = mend(earlier, Mending(options.author, [*options.where], options.date_order, stored, rooflines))
    touched = {file.run.id for file in {*files} - {*earlier}}
    return Draft(
        reading=FilesRead(),
        files=[],
        map=None,
        unchanged=[] if touched else sorted({file.run.id for file in files}),
        replaces=sorted(touched),
        carried=[file for file in files if file.run.id in touched],
        kept=[file for file in files if file.run.id not in touched],
        masker=masker,
        privacy=privacy,
        hints=changes,
    )


def _with_dates(
    rows: list[Row], files: list[ReadFile], others: list[EarlierFile], order: DateOrder | None
) -> list[Row]:
    earlier = [spelt for other in others if (spelt := date_of_path(other.entry.path, []))]
    is_dated = any(placement.started for other in others for placement in other.entry.placements)
    return with_dates(rows, {file.name: file.path_date for file in files}, order, earlier, is_dated)


def _added_hints(added: dict[str, EarlierFile]) -> Iterator[str]:
    if runs := dict.fromkeys(one.run.id for one in added.values()):
        yield (
            f"Added as new measurements, beside earlier files of the same name: {wording.listing(added, 3)}. "
            f"Those stay on the page, from run {wording.listing(runs, 3)}."
        )


def _grouped(rows: list[Row], others: list[EarlierFile], options: Options, masker: Masker) -> Grouped:
    before = [(other.entry.source.name, placement) for other in others for placement in other.entry.placements]
    rows = [row for row in rows if row.in_cell]
    files = [*(name for name, _ in before), *(row.file for row in rows)]
    shown = {name: "" if options.author.pattern else masker.label(name) for name in set(files)}
    return place(rows, [one for _, one in before], [shown[name] for name in files], options.map is not None)


def _shape(entries: Iterable[FileEntry]) -> list[tuple[int, int]]:
    """Which rows share a variant, and which a point, whatever those are called. Renamed files can change that."""
    variants: dict[str, int] = {}
    points: dict[Cell, int] = {}
    cells = (placement.cell for entry in entries for placement in entry.placements)
    return [(variants.setdefault(c.variant, len(variants)), points.setdefault(c.of(""), len(points))) for c in cells]


def _open_map(project: Project, path: Path) -> SourceFile:
    whole = (project.root / path).resolve()
    name = project.show(whole) if whole.is_relative_to(project.root) else path.name
    return SourceFile(name, textfile.read_bytes(whole, name, MAX_MAP_MB))


def _kept_map(file: SourceFile, privacy: Privacy) -> Extract:
    return Extract(file.data) if privacy.keeps_whole_files else extract_of_map(file, privacy)


def _map_source(file: SourceFile, kept: Extract, masker: Masker) -> Source:
    text = SourceFile(file.name, kept.data).text
    withheld = HOLDS_SECRET if masker.finder.in_text(text) or masker.is_in(text) else None
    return Source(name=file.name, kind="map", sha256=sha256(file.data), withheld=withheld)


def _refuse_bad(reading: FilesRead, skip_bad: bool) -> None:
    if reading.files and (skip_bad or not reading.bad):
        return
    messages = list(reading.bad.values())
    # Only the first file in an unknown format gets a map to start from, and it comes last.
    starter = next((message for message in messages if "\n" in message), None)
    lines = [message.partition("\n")[0] for message in messages if message is not starter]
    if len(lines) > _MOST_BAD_SHOWN:
        lines[_MOST_BAD_SHOWN:] = [f"And {len(lines) - _MOST_BAD_SHOWN} more files."]
    if not messages:
        lines = ["There is no JSON, CSV or text file there. Name a file itself to read it whatever its suffix."]
    outcome = "Nothing was imported." + (" To import the other files, add --skip-bad." if reading.files else "")
    raise InputError("\n".join([outcome, *lines, starter] if starter else [*lines, outcome]))


def _new_files(
    files: list[ReadFile],
    rows: list[Row],
    grouped: Grouped,
    others: list[EarlierFile],
    carried: list[EarlierFile],
    maps: list[Source],
    disclosed: frozenset[TextKind],
    rooflines: Rooflines,
) -> Iterator[NewFile]:
    before = [placement for other in others for placement in other.entry.placements]
    placements = grouped.placements
    telling = set(differing_keys({identity(one.setup): one.setup for one in (*before, *placements)}.values()))
    by_file: dict[str, list[tuple[Row, Placement | None]]] = {file.name: [] for file in files}
    in_turn = iter(placements)
    for row in rows:
        by_file[row.file].append((row, next(in_turn) if row.in_cell else None))
    taken = {one.entry.source.name for one in carried}
    twins = Counter(file.sha256 for file in files)
    for file in files:
        name = f"{file.name} ({file.sha256[:12]})" if file.name in taken else file.name
        source = Source(name=name, kind="import", sha256=file.sha256, withheld=file.withheld, format=file.format)
        own = [placement for _, placement in by_file[file.name] if placement]
        records = FileRecords(own if any(one.named for one in own) else [*before, *placements], telling, rooflines)
        for row, placement in by_file[file.name]:
            records.add(replace(row, file=name), placement)
        entry = _entry(file, source, by_file[file.name], records, (maps if file.format == MAPPED else []), disclosed)
        twin = ["Files with identical bytes stand as different results, because their paths say so."]
        notes = [*entry.notes, *grouped.notes, *(twin if twins[file.sha256] > 1 else [])]
        yield NewFile(file, structs.replace(entry, notes=notes), records)


def _entry(
    file: ReadFile,
    source: Source,
    rows: list[tuple[Row, Placement | None]],
    records: FileRecords,
    maps: list[Source],
    disclosed: frozenset[TextKind],
) -> FileEntry:
    made: list[list[object]] = [
        [r.scope, r.facts, r.figures, r.requests, r.checks, r.sources, sorted(r.declared)] for r, _ in rows
    ]
    made += [[launch.roofline] for launch in records.launches.values() if launch.roofline]
    # An earlier release stored no dates but the tools' own. Importing such a file again must mend that.
    if days := sorted({row.started[:10] for row, _ in rows if row.started and "started" not in row.facts}):
        made.append([days])
    of_run = [{key: row.facts[key] for key in OF_RUN if key in row.facts} | _date(row) for row, _ in rows]
    digested = identity([source.sha256, source.withheld, sorted(disclosed), [one.sha256 for one in maps], made])
    return FileEntry(
        source=source,
        outcome=sha256(TAGGED.sub(MASK, digested).encode()),  # on another machine the tags are others
        results=file.results,
        placements=[placement for _, placement in rows if placement],
        checked=list(dict.fromkeys(check.variant for check in records.checks)),
        launches=list(records.launches.values()),
        cited=[*maps, *records.cited.values()],
        of_run=list({identity(facts): facts for facts in of_run}.values()),
        notes=list(dict.fromkeys(note for row, _ in rows for note in row.notes)),
    )


def _date(row: Row) -> dict[str, str]:
    return {"measured_on": row.started[:10]} if row.started else {}
