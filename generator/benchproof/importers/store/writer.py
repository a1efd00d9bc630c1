"""Writes a drafted import as a run. Readers see all of it or none of it."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from benchproof.errors import InputError
from benchproof.importers.extracts import Extract
from benchproof.importers.facts import Facts
from benchproof.importers.files import SUFFIXES, suffix_of
from benchproof.importers.grouping.names import differing_keys
from benchproof.importers.grouping.placement import Placement
from benchproof.importers.store.carried import CarriedFile
from benchproof.importers.store.draft import Draft, NewFile
from benchproof.importers.store.index import EarlierFile, FileEntry
from benchproof.record import layout
from benchproof.record.hashes import sha256
from benchproof.record.layout import slug
from benchproof.record.types import Findings, Round, Settings, Source
from benchproof.record.writer import RunWriter, compress
from benchproof.text.archives import GZIP

_UNFINISHED = ".import"  # readers skip hidden folders


def store_import(report_folder: Path, draft: Draft, spec_text: str) -> str:
    """Returns the new run's id. The caller holds the lock on runs/."""
    hidden = report_folder / _UNFINISHED
    shutil.rmtree(hidden, ignore_errors=True)
    writer = RunWriter.create(
        report_folder, "imported", spec_text, draft.masker, None, _UNFINISHED, replaces=draft.replaces
    )
    final = report_folder / writer.manifest.run
    try:
        copier = _Copier(writer, draft)
        entries = _with_rounds(writer, [*map(copier.carry, draft.carried), *map(copier.add, draft.files)])
        writer.add_file(layout.IMPORT_INDEX, compress([msgspec.json.encode([*map(draft.masker.record, entries)])]))
        writer.update(**_manifest_fields(entries, draft))
        writer.close()
        hidden.rename(final)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
    return final.name


def _with_rounds(writer: RunWriter, files: list[tuple[FileEntry, list[Round]]]) -> list[FileEntry]:
    """Rounds are stored in the order of their numbers, whichever file each came from."""
    names: list[list[str]] = [[] for _ in files]
    rounds = [(own, round_) for own, (_, rounds) in zip(names, files, strict=True) for round_ in rounds]
    for own, round_ in sorted(rounds, key=lambda pair: pair[1].number):
        own.append(writer.add_round(round_))
    return [structs.replace(entry, rounds=own) for (entry, _), own in zip(files, names, strict=True)]


class _Copier:
    def __init__(self, writer: RunWriter, draft: Draft) -> None:
        self.writer = writer
        self.map, self.privacy = draft.map, draft.privacy
        self._stored: dict[str, str] = {}  # by the hash of what is kept

    def add(self, file: NewFile) -> tuple[FileEntry, list[Round]]:
        entry, records = file.entry, file.records
        source = entry.source
        if not source.withheld:
            source = self._keep(source, file.read.extract or _whole(file))
        cited = [self._with_map(one) for one in entry.cited]
        findings = self._store(Findings(figures=records.figures, checks=records.checks))
        return structs.replace(entry, source=source, cited=cited, findings=findings), records.rounds

    def carry(self, earlier: EarlierFile) -> tuple[FileEntry, list[Round]]:
        carried = CarriedFile(earlier, self.privacy)
        source, *cited = (self._keep(source, kept) if kept else source for source, kept in carried.sources())
        findings = self._store(carried.findings())
        entry = structs.replace(earlier.entry, source=source, cited=cited, findings=findings, notes=carried.notes())
        return entry, carried.rounds()

    def _store(self, findings: Findings) -> str | None:
        return self.writer.add_findings(findings) if findings.figures or findings.checks else None

    def _with_map(self, source: Source) -> Source:
        return self._keep(source, self.map) if self.map and source.kind == "map" and not source.withheld else source

    def _keep(self, source: Source, kept: Extract) -> Source:
        """The site serves these files, so each gets a suffix that no browser runs."""
        if (digest := sha256(kept.data)) not in self._stored:
            name = self.writer.masker.label(source.name).rpartition("/")[2]
            suffix = suffix_of(name) if suffix_of(name) in (*SUFFIXES, ".yml", ".yaml", ".xlsx") else ".txt"
            stem = slug(name.lower().removesuffix(".gz").removesuffix(suffix))
            ending = f"{kept.suffix or suffix}{'.gz' if kept.data.startswith(GZIP) else ''}"
            self._stored[digest] = self.writer.add_file(f"sources/{len(self._stored) + 1:04}-{stem}{ending}", kept.data)
        return structs.replace(source, stored=self._stored[digest])


def _whole(file: NewFile) -> Extract:
    if sha256(data := file.read.found.open().data) != file.read.sha256:
        raise InputError(f"{file.read.name}: it changed while it was being imported. Import it again.")
    return Extract(data)


def _manifest_fields(entries: list[FileEntry], draft: Draft) -> dict[str, Any]:
    of_run = [facts for entry in entries for facts in entry.of_run]
    interleaved = {facts.get("interleaved") for facts in of_run}
    credits = dict.fromkeys(facts["credit"] for facts in of_run if "credit" in facts)
    days = {facts["measured_on"] for facts in of_run if "measured_on" in facts}
    placements = [placement for entry in entries for placement in entry.placements]
    notes = [*(note for entry in entries for note in entry.notes), *_changing_workloads(placements)]
    if not draft.files:  # a fact is mended, so what was left out still is
        notes += [note for file in draft.carried for note in file.run.manifest.notes if note.startswith("The import ")]
    if (reading := draft.reading).bad:
        notes.append(f"The import skipped files that it could not read: {', '.join(reading.bad)}.")
    if reading.unmapped:
        notes.append(
            f"The import passed over files that may hold results in another format: {', '.join(reading.unmapped)}."
        )
    sources = [*(entry.source for entry in entries), *(cited for entry in entries for cited in entry.cited)]
    return {
        "launches": list({launch.id: launch for entry in entries for launch in entry.launches}.values()),
        "sources": list({(source.kind, source.name, source.sha256): source for source in sources}.values()),
        "workloads": {name: _shared(asked) for name, asked in _by_workload(placements).items()},
        "interleaved": interleaved.pop() if len(interleaved) == 1 else False if False in interleaved else None,
        "credit": " ".join(credits) or None,
        "measured_on": max(days, default=None),
        "measured_from": min(days) if len(days) > 1 else None,
        "notes": list(dict.fromkeys(notes)),
    }


def _by_workload(placements: list[Placement]) -> dict[str, list[Facts]]:
    found: dict[str, list[Facts]] = {}
    for placement in placements:
        found.setdefault(placement.cell.workload, []).append(placement.asked)
    return found


def _shared(asked: list[Facts]) -> Settings:
    differing = differing_keys(asked)
    return {key: value for key, value in asked[0].items() if key not in differing}


def _changing_workloads(placements: list[Placement]) -> Iterator[str]:
    for name, asked in _by_workload(placements).items():
        if keys := differing_keys(asked):
            yield f"In the {name} workload, the load is not all that changes: so does {' and '.join(keys)}."
