"""Reads every file of an import into rows that are ready to be grouped."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from benchproof.errors import InputError
from benchproof.importers.author_facts import AuthorFacts, overlaid
from benchproof.importers.dating import date_of_path
from benchproof.importers.extracts import Extract, extract_of
from benchproof.importers.facts import NAMES, OF_ROUND, OF_RUN, POINT, WORKLOAD, Facts, engine_facts, identity
from benchproof.importers.files import SUFFIXES, FoundFile, suffix_of
from benchproof.importers.grouping.duplicates import digest_of
from benchproof.importers.importer import Importer, Row
from benchproof.importers.maps.mapper import MapImporter
from benchproof.importers.maps.starter import unknown_format
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.parsing.tables.tabular import TITLE_KEY
from benchproof.importers.privacy import Privacy
from benchproof.importers.registry import detect, installed_importers, other_formats
from benchproof.importers.side_files import (
    SIDE_SUFFIXES,
    SideFile,
    are_readings,
    keys_of,
    resembled,
    saved_twice,
    side_file,
)
from benchproof.metrics import REQUEST_COUNTS
from benchproof.record.hashes import sha256
from benchproof.record.homes import without_homes
from benchproof.record.masking import Masker
from benchproof.record.types import Figure
from benchproof.text.dates import Spelt
from benchproof.text.numerals import Mark

MAX_ROWS = 100_000
MAPPED = "map"
# Why a run has only the hash of a file.
DECLINED = "the author chose not to keep them"
HOLDS_SECRET = "it holds a secret"
NOTHING_READ = "nothing in it was read"
NO_EXTRACT = "the parts that were read could not be kept without the rest"


class TooManyRowsError(InputError):
    pass


@dataclass(frozen=True, kw_only=True)
class Reader:
    """How the files of one import are read."""

    masker: Masker
    privacy: Privacy
    author: AuthorFacts
    mapper: MapImporter | None
    decimal: Mark | None
    keep_sources: bool


@dataclass(frozen=True)
class ReadFile:
    """The file's own bytes are not held, since an import may be larger than memory."""

    found: FoundFile
    sha256: str
    format: str
    secrets: set[str]
    from_path: dict[str, str]
    rows: list[Row]
    results: list[str]  # a digest of each row as the file gave it
    extract: Extract | None  # None if the file is kept whole, or withheld
    withheld: str | None
    keys: frozenset[str] = frozenset()  # its columns, or its first object's keys

    @property
    def name(self) -> str:
        return self.found.name

    @cached_property
    def path_date(self) -> Spelt | None:
        return date_of_path(self.found.dated_path, self.rows)

    @property
    def day_that_sets_it_apart(self) -> str | None:
        """Its path's, if it has only rounded figures and no date of its own: another day may well give the same."""
        is_plain = not any(digest_of(row) or row.requests or row.started for row in self.rows)
        return min(self.path_date.readings.values())[:10] if is_plain and self.path_date else None


@dataclass
class FilesRead:
    files: list[ReadFile] = field(default_factory=list)
    bad: dict[str, str] = field(default_factory=dict)  # a file's name -> what is wrong with it
    copies: dict[str, str] = field(default_factory=dict)  # a file's name -> that of its twin
    duplicates: dict[str, int] = field(default_factory=dict)  # a file's name -> its rounds that another file has too
    passed_over: list[str] = field(default_factory=list)
    unmapped: list[str] = field(default_factory=list)  # those of them that may hold results, in no known format


def read_files(files: list[FoundFile], reader: Reader) -> FilesRead:
    reading = FilesRead()
    seen: dict[str, str] = {}
    sides: dict[SideFile, str] = {}  # each with why it could not be read
    for found in files:
        if found.in_folder and not _may_hold_results(found.name, reader.author):
            reading.passed_over.append(found.name)
            continue
        try:
            file = _read(found, reader)
        except InputError as error:
            if side := side_file(found, reader.author, reader.mapper):
                sides[side] = str(error)
            else:
                reading.bad[found.name] = str(error)
            continue
        if found.in_folder and file.format != MAPPED and are_readings(file.rows):
            sides[SideFile(file.name)] = f"{file.name}: it has readings of power, and no result."
            continue
        describes = str(found.path.parent) if file.rows[0].companion else None
        mark = identity([file.sha256, file.from_path, describes, file.day_that_sets_it_apart])
        if (twin := seen.setdefault(mark, file.name)) != file.name:
            reading.copies[file.name] = twin
        else:
            reading.files.append(file)
    reading.copies |= saved_twice({file.name: file.rows for file in reading.files})
    reading.files = [file for file in reading.files if file.name not in reading.copies]
    for file in _strays(reading.files):
        reading.files.remove(file)
        sides[SideFile(file.name)] = f"{file.name}: it holds no result."
    _settle(sides, reading)
    return reading


def _strays(files: list[ReadFile]) -> list[ReadFile]:
    """A tool's working files in a folder of another's results. AIPerf's `inputs.json` is just like GenAI-Perf's."""
    used = {file.format for file in files if not all(map(_adds_nothing, file.rows))}
    return [file for file in files if used and file.format not in used and file.found.in_folder]


def _adds_nothing(row: Row) -> bool:
    return row.companion and not (row.facts or row.figures)


def _settle(sides: dict[SideFile, str], reading: FilesRead) -> None:
    """Each is passed over, unless it is like a result or there is nothing for it to stand beside."""
    if not reading.files:
        reading.bad |= {side.name: why for side, why in sides.items() if side.may_hold_results or not reading.bad}
        return
    twins = resembled(sides, {file.name: file.keys for file in reading.files})
    for side, why in sides.items():
        if side.name in twins:
            first, newline, rest = why.partition("\n")
            like = f"It is like {twins[side.name]}, so it may be a result that is damaged, or whose run failed."
            reading.bad[side.name] = f"{first} {like}{newline}{rest}"
        else:
            reading.passed_over.append(side.name)
            if side.may_hold_results:
                reading.unmapped.append(side.name)


def _may_hold_results(name: str, author: AuthorFacts) -> bool:
    wanted = suffix_of(author.pattern.text) if author.pattern else ""
    return suffix_of(name) in ((wanted,) if wanted[1:].isalnum() else (*SUFFIXES, *SIDE_SUFFIXES))


def _read(found: FoundFile, reader: Reader) -> ReadFile:
    from_path = reader.author.from_path(found.path, found.name)
    file = found.open(reader.decimal)
    if not file.text.strip():
        raise InputError(f"{file.name}: it is empty, so it holds no result.")
    try:
        format_, rows = read_rows(file, reader.mapper)
        remarks = file.remarks(format_ == MAPPED or any(TITLE_KEY in row.facts for row in rows))
        notes = [*rows[0].notes, *filter(None, [found.origin]), *remarks]
        if format_ != MAPPED and (others := other_formats(file, format_)):
            notes.append(f"{file.name} was read as {format_}. Left out of it are results of: {', '.join(others)}.")
        rows[0] = replace(rows[0], notes=notes, details=rows[0].details | remarks)
        for row in rows:
            reader.author.facts_for(row, from_path)  # what is wrong with one file shows while that file can be skipped
    except TooManyRowsError:  # its message quotes nothing, and to search so large a file for secrets takes long
        raise
    except InputError as error:
        raise InputError(reader.masker.knowing(file.secrets(reader.masker.finder)).text(str(error))) from None
    secrets = file.secrets(reader.masker.finder)
    kept: Extract | str | None = None if reader.keep_sources else DECLINED
    if reader.keep_sources and not reader.privacy.keeps_whole_files:
        kept = keepable(file, format_, rows, reader.mapper, reader.privacy)
    extract, withheld = (kept, None) if isinstance(kept, Extract) else (None, kept)
    results = result_digests(rows, bool(secrets))
    return ReadFile(
        found, sha256(file.data), format_, secrets, from_path, rows, results, extract, withheld, keys_of(file)
    )


def read_rows(file: SourceFile, mapper: Importer | None) -> tuple[str, list[Row]]:
    """The name of the file's format, and its rows."""
    format_ = MAPPED if mapper and mapper.recognises(file) else detect(file)
    if format_ is None:
        raise InputError(unknown_format(file))
    importer = mapper if mapper and format_ == MAPPED else installed_importers()[format_]
    if importer.least_results(file) > MAX_ROWS or len(rows := [*islice(importer.read(file), MAX_ROWS + 1)]) > MAX_ROWS:
        raise TooManyRowsError(f"{file.name}: it has more than {MAX_ROWS:,} rows of results, the limit.")
    return format_, _with_results([replace(row, file=file.name) for row in rows], file.name)


def result_digests(rows: list[Row], has_secret: bool) -> list[str]:
    """A digest of a row with its secret would let that be guessed."""
    digested = ([row.figures] if has_secret else [row.facts, row.figures, row.requests] for row in rows if row.in_cell)
    return [sha256(identity(parts).encode())[:16] for parts in digested]


def keepable(
    file: SourceFile, format_: str, rows: list[Row], mapper: MapImporter | None, privacy: Privacy
) -> Extract | str:
    """The extract of a file that has just been read, or why it has none."""

    def read_again(extract: SourceFile) -> list[Row]:
        own_format, own_rows = read_rows(extract, MapImporter(without_homes(mapper.mapping)) if mapper else None)
        return own_rows if own_format == format_ else []

    if all(map(_adds_nothing, rows)):
        return NOTHING_READ
    return extract_of(file, rows, read_again, privacy) or NO_EXTRACT


def _with_results(rows: list[Row], name: str) -> list[Row]:
    if not any(row.figures or row.requests or row.checks or row.companion for row in rows):
        raise InputError(f"{name}: it holds no result.")
    kept = [row for row in rows if row.figures or row.requests or row.checks or row.sources or not row.in_cell]
    if blank := len(rows) - len(kept):
        kept[0] = replace(kept[0], notes=[*kept[0].notes, f"{name} has no figure in {blank} of its rows."])
    # A row with nothing but checks or citations makes no round.
    return [replace(row, scope="variant") if row.in_cell and not (row.figures or row.requests) else row for row in kept]


def searched(file: ReadFile, masker: Masker) -> ReadFile:
    """A key that one file gives away by its name can stand bare in another, as in an error's text."""
    if file.withheld or not (file.secrets or masker.knows_any):
        return file
    if file.extract is None:
        holds = file.secrets or masker.is_in(file.found.open().text)
    else:
        kept = SourceFile(file.name, file.extract.data)
        own = file.secrets and (kept.secrets(masker.finder) or any(secret in kept.text for secret in file.secrets))
        holds = own or masker.is_in(kept.text)
    return replace(file, extract=None, withheld=HOLDS_SECRET) if holds else file


def finished_rows(files: list[ReadFile], author: AuthorFacts, masker: Masker, privacy: Privacy) -> list[Row]:
    """The rows of all files, with what the user says of them. Private values stand as tags, so no name has one."""
    rows = []
    for name in dict.fromkeys(file.format for file in files):
        own = [row for file in files if file.format == name for row in file.rows]
        rows += own if name == MAPPED else installed_importers()[name].combine(own)
    from_path = {file.name: file.from_path for file in files}
    rows = [replace(row, facts=as_stored(row.facts, masker, privacy)) for row in rows]
    given = (author.facts_for(row, from_path[row.file]) for row in rows)
    rows = overlaid(rows, [as_stored(facts, masker, privacy) for facts in given])
    return [privacy.row(_completed(row, masker)) for row in _inheriting(rows)]


def as_stored(facts: Facts, masker: Masker, privacy: Privacy) -> Facts:
    def one(key: str, value: Any) -> Any:
        if key in NAMES or key in OF_ROUND:
            return masker.label(value) if isinstance(value, str) else value
        return value if key in POINT else masker.tagged(value, key)

    return privacy.facts({key: one(key, value) for key, value in facts.items()})


def _inheriting(rows: list[Row]) -> Iterator[Row]:
    """What a file says of a variant, or of the whole report, holds for the rows that don't say otherwise."""
    wide: dict[tuple[str, str | None], list[Row]] = {}
    for row in rows:
        if row.scope == "report" or (row.scope == "variant" and "variant" in row.facts):
            wide.setdefault((row.file, row.facts["variant"] if row.scope == "variant" else None), []).append(row)
    for row in rows:
        facts, declared = row.facts, row.declared
        for giver in (*wide.get((row.file, facts.get("variant", "")), ()), *wide.get((row.file, None), ())):
            if giver.facts.get("group") in (None, facts.get("group")):
                offered = engine_facts(giver.facts) | {key: giver.facts[key] for key in OF_RUN if key in giver.facts}
                declared |= giver.declared & (offered.keys() - facts.keys())
                facts = offered | facts
        yield replace(row, facts=facts, declared=declared)


def _completed(row: Row, masker: Masker) -> Row:
    facts, figures = row.facts, row.figures
    sent = facts.get(f"{WORKLOAD}requests")
    if row.scope == "round" and isinstance(sent, int) and not row.requests and row.figure("requests") is None:
        figures = [Figure(metric="requests", value=sent), *figures]
    counts = {f.metric: f.value or 0 for f in figures if f.label is None and f.metric in REQUEST_COUNTS}
    if max(counts.values(), default=0) > counts.get("requests", math.inf):
        told = ", ".join(f"{metric} {count:.0f}" for metric, count in counts.items())
        raise InputError(f"{row.file}: a row counts more outcomes than requests: {told}.")
    if not any(key in facts for key in POINT[:2]):
        facts = row.load_if_unstated | facts
    return replace(row, facts=facts, figures=figures, notes=[masker.text(note) for note in row.notes])
