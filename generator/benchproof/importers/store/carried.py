"""Takes over a file that is not being read again, from the run that an import replaces.

That run may keep more than the spec discloses today, as one of an earlier release does. The new run may not.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from msgspec import structs

from benchproof.errors import InputError
from benchproof.importers.extracts import Extract, extract_of_map
from benchproof.importers.files import suffix_of
from benchproof.importers.maps.load import parse_map
from benchproof.importers.maps.mapper import MapImporter
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.privacy import Privacy
from benchproof.importers.reading import NO_EXTRACT, keepable, read_rows, result_digests
from benchproof.importers.store.index import EarlierFile
from benchproof.record.homes import without_homes
from benchproof.record.reader import describe
from benchproof.record.types import Check, Figure, Findings, Round, Source

Finding = TypeVar("Finding", Figure, Check)

# An earlier release went on from these words to quote what it had not read.
_QUOTING = (
    (r"(Left out of .*?, as no rows of its table): '.*", r"\1."),
    (r"(Left out, for having other columns than the results): .*", r"\1: some tables."),
    (r"(, for summing up other rows): '[^']*[ (].*?' on line.*", r"\1."),
    (r"( tables of results): .*(\. They are read as one table)", r"\1\2"),
    (r"(Rows that became rounds of one cell differ) in .*, which the map", r"\1 in keys that the map"),
    (r"(\.xlsx)\[.*?\]", r"\1"),
)


@dataclass(frozen=True)
class CarriedFile:
    earlier: EarlierFile
    privacy: Privacy

    def sources(self) -> Iterator[tuple[Source, Extract | None]]:
        """The file and then those that it cites, each with what the new run keeps of it."""
        run, entry = self.earlier.run, self.earlier.entry
        for source in (entry.source, *entry.cited):
            if not source.stored:
                yield source, None
            elif self.privacy.keeps_whole_files or run.sums[source.stored] != source.sha256:
                yield source, Extract(run.read(source.stored), suffix_of(source.stored))
            elif source.kind == "map":
                yield source, extract_of_map(SourceFile(source.name, run.read(source.stored)), self.privacy)
            elif isinstance(kept := self._extract(source.stored), Extract):
                yield source, kept
            else:
                yield structs.replace(source, stored=None, withheld=kept), None

    def rounds(self) -> list[Round]:
        rounds, moves = [], {(move.old.cell, move.old.number): move for move in self.earlier.moves}
        for round_ in map(self.earlier.run.round, self.earlier.entry.rounds):
            rest = without_homes(structs.replace(round_, requests=[]))
            if move := moves.get((round_.cell, round_.number)):
                cell, number, started = move.new.cell, move.new.number, move.new.started
                rest = structs.replace(rest, cell=cell, number=number, started=started, launch=move.launch)
            rounds.append(structs.replace(rest, requests=self.privacy.requests(round_.requests)))
        return rounds

    def findings(self) -> Findings:
        if not (name := self.earlier.entry.findings):
            return Findings()
        findings = without_homes(self.earlier.run.findings_in(name))
        places = {(move.old.cell, move.old.started): move.new for move in self.earlier.moves if not move.old.number}
        groups = {(move.old.cell.variant, move.old.cell.group): move.new.cell.group for move in self.earlier.moves}

        def moved(finding: Finding) -> Finding:
            if isinstance(finding, Figure) and finding.cell and (new := places.get((finding.cell, finding.started))):
                return structs.replace(finding, cell=new.cell, started=new.started)
            name = finding.variant or ""
            group = finding.group and groups.get((name, finding.group), finding.group)
            return structs.replace(finding, variant=self.earlier.variants.get(name, finding.variant), group=group)

        return Findings(figures=[*map(moved, findings.figures)], checks=[*map(moved, findings.checks)])

    def notes(self) -> list[str]:
        notes = self.earlier.entry.notes
        for quoting, plain in _QUOTING if self.earlier.run.manifest.disclosed is None else ():
            notes = [re.sub(quoting, plain, note, flags=re.DOTALL) for note in notes]
        return notes

    def _extract(self, stored: str) -> Extract | str:
        """The file is read again. What was said of its decimal mark is not on record, so each is tried."""
        run, entry = self.earlier.run, self.earlier.entry
        maps = [source for source in entry.cited if source.kind == "map" and source.stored]
        is_read_otherwise = False
        for decimal in (None, "point", "comma"):
            with suppress(InputError):
                mapper = MapImporter(parse_map(run.read(str(maps[0].stored)), maps[0].name)) if maps else None
                file = SourceFile(entry.path, run.read(stored), decimal)
                format_, rows = read_rows(file, mapper)
                if result_digests(rows, has_secret=False) == entry.results:
                    return keepable(file, format_, rows, mapper, self.privacy)
                is_read_otherwise = format_ == entry.source.format
        if is_read_otherwise:  # its rounds may be of what is no longer read, such as a hidden sheet
            raise InputError(
                f"{entry.path}: the new run would take this file over, but it is read otherwise now than when it was "
                f"imported. Import it again in the same command. There is a copy in {describe(run.folder, stored)}. "
                "Nothing was imported."
            )
        return NO_EXTRACT
