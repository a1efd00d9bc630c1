"""Takes over a file that is not being corrected, from the run that an import replaces.

That run may keep more than the spec discloses today, as one of an earlier release does. The new run may not.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec import structs

from benchproof.errors import InputError
from benchproof.importers.extracts import Extract, extract_of_map
from benchproof.importers.files import suffix_of
from benchproof.importers.maps.load import parse_map
from benchproof.importers.maps.mapper import MapImporter
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.privacy import Privacy, without_homes
from benchproof.importers.reading import NO_EXTRACT, keepable, read_rows, result_digests
from benchproof.importers.store.index import EarlierFile
from benchproof.record.types import Findings, Round, Source

# An earlier release went on from these words to quote what it had not read.
_QUOTING = re.compile(
    r"(Left out of .*?, as no rows of its table(?=: ')|Left out, for having other columns than the results"
    r"|.*? has \d+ tables of results(?=: .*They are read as one table)): .*"
    r"|(Rows that became rounds of one cell differ) in .*, which the map does not read\.",
    re.DOTALL,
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
            elif "imported-files" in self.privacy.disclosed or run.sums[source.stored] != source.sha256:
                yield source, Extract(run.read(source.stored), suffix_of(source.stored))
            elif source.kind == "map":
                yield source, extract_of_map(SourceFile(source.name, run.read(source.stored)), self.privacy)
            elif isinstance(kept := self._extract(source.stored), Extract):
                yield source, kept
            else:
                yield structs.replace(source, stored=None, withheld=kept), None

    def rounds(self) -> list[Round]:
        rounds = []
        for round_ in map(self.earlier.run.round, self.earlier.entry.rounds):
            rest = without_homes(structs.replace(round_, requests=[]))
            rounds.append(structs.replace(rest, requests=self.privacy.requests(round_.requests)))
        return rounds

    def findings(self) -> Findings:
        if not (name := self.earlier.entry.findings):
            return Findings()
        findings = msgspec.json.decode(self.earlier.run.read(name), type=Findings)
        return Findings(figures=without_homes(findings.figures), checks=[*map(self.privacy.check, findings.checks)])

    def notes(self) -> list[str]:
        matches = ((note, _QUOTING.fullmatch(note)) for note in self.earlier.entry.notes)
        return [f"{match[1] or f'{match[2]} in unread keys'}." if match else note for note, match in matches]

    def _extract(self, stored: str) -> Extract | str:
        """The file is read again. What was said of its decimal mark is not on record, so each is tried."""
        run, entry = self.earlier.run, self.earlier.entry
        maps = [source for source in entry.cited if source.kind == "map" and source.stored]
        for decimal in (None, "point", "comma"):
            with suppress(InputError):
                mapper = MapImporter(parse_map(run.read(str(maps[0].stored)), maps[0].name)) if maps else None
                file = SourceFile(entry.path, run.read(stored), decimal)
                format_, rows = read_rows(file, mapper)
                if result_digests(rows, has_secret=False) == entry.results:
                    return keepable(file, format_, rows, mapper, self.privacy)
        return NO_EXTRACT
