"""How an import was grouped and what became of it, for a terminal."""

from collections import Counter
from collections.abc import Iterator

from benchproof.importers.facts import REPORTED, identity
from benchproof.importers.files import natural
from benchproof.importers.grouping.names import differing_keys
from benchproof.importers.grouping.placement import Placement
from benchproof.importers.reading import HOLDS_SECRET, NO_EXTRACT
from benchproof.importers.store.destination import Destination
from benchproof.importers.store.draft import Draft
from benchproof.record.masking import Masker
from benchproof.record.secrets import MASK
from benchproof.record.tags import TAGGED
from benchproof.record.types import Cell, Check
from benchproof.text import wording
from benchproof.text.terminal import printable

_MOST_KEYS = 8
_MOST_FILES = 20


def grouping_lines(draft: Draft) -> Iterator[str]:
    if not draft.files:
        yield from map(draft.masker.label, draft.hints or ["The results have those facts already."])
        return
    placed = [(file.read.name, placement) for file in draft.files for placement in file.entry.placements]
    placements = [one for _, one in placed]
    formats = Counter(file.read.format for file in draft.files)
    counts = (
        wording.count(len({placement.cell.variant for placement in placements}), "variant"),
        wording.count(len({placement.cell.workload for placement in placements}), "workload"),
        wording.count(len({placement.cell for placement in placements}), "cell"),
        wording.count(sum(placement.number > 0 for placement in placements), "round") + _on_days(placements),
    )
    checks = [check for file in draft.files for check in file.records.checks]
    told = counts if placements or not checks else (wording.count(len(checks), "check"),)
    yield f"{wording.count(len(draft.files), 'file')} ({', '.join(formats)}): {', '.join(told)}."
    yield from _variants(placements, draft.placements)
    yield from _cells(placed, draft.masker)
    yield from _checks(checks)
    if notes := list(dict.fromkeys(_notes(draft, placements))):
        yield from ("", *map(draft.masker.label, notes))


def _variants(placements: list[Placement], everywhere: list[Placement]) -> Iterator[str]:
    keys = differing_keys({identity(one.setup): one.setup for one in everywhere}.values())
    rows: dict[tuple[str, ...], None] = {}
    for one in placements:
        own = (
            f"{key.removeprefix(REPORTED)}={TAGGED.sub(MASK, wording.setting(one.setup[key]))[:60]}"
            for key in keys
            if key in one.setup
        )
        rows[one.cell.variant, wording.listing(own, _MOST_KEYS)] = None
    if keys:
        yield from ("", *_aligned([("Variant", "What sets it apart"), *sorted(rows, key=lambda row: natural(row[0]))]))


def _cells(placed: list[tuple[str, Placement]], masker: Masker) -> Iterator[str]:
    by_cell: dict[Cell, list[tuple[str, Placement]]] = {}
    for name, one in placed:
        by_cell.setdefault(one.cell, []).append((name, one))
    rows: list[tuple[str, ...]] = [("Group", "Variant", "Workload", "Point", "Rounds", "Files")]
    for cell, own in sorted(by_cell.items(), key=lambda pair: natural(str(pair[0]))):
        rounds = str(sum(one.number > 0 for _, one in own) or "median") + _on_days([one for _, one in own])
        files = wording.listing((masker.label(name) for name, _ in own), 3)
        rows.append((cell.group or "", cell.variant, cell.workload, cell.point or "not stated", rounds, files))
    if by_cell:
        yield from ("", *_aligned(rows if any(cell.group for cell in by_cell) else [row[1:] for row in rows]))


def _on_days(placements: list[Placement]) -> str:
    days = {one.started[:10] for one in placements if one.started}
    return f" on {len(days)} days" if len(days) > 1 else ""


def _checks(checks: list[Check]) -> Iterator[str]:
    rows = [
        (check.variant, check.name, f"{check.passed}/{check.total}", "yes" if check.cases else "no")
        for check in checks
        if check.total
    ]
    if rows:
        yield from ("", *map(printable, _aligned([("Variant", "Check", "Passed", "Has its cases"), *rows])))


def _aligned(rows: list[tuple[str, ...]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip() for row in rows)


def _notes(draft: Draft, placements: list[Placement]) -> Iterator[str]:
    for one in placements:
        for given, name in ((one.as_variant.given, one.cell.variant), (one.given_workload, one.cell.workload)):
            if given not in (None, name):
                yield f"Results named {given} differ in their settings or lengths, so some are kept apart as {name}."
        if one.cell.concurrency is None and one.cell.rate is None and one.cell.depth is None:
            yield "Some results don't state their load. Give it with --set concurrency=N, or with --pattern."
    for file in draft.files:
        details = {note: detail for row in file.read.rows for note, detail in row.details.items()}
        yield from (details.get(note, note) for note in file.entry.notes)
    dated = {(one.cell, one.started[:10]) for one in draft.placements if one.started}
    if len(dated) > len(dict(dated)):
        days = sorted(day for _, day in dated)
        yield (
            f"The results are from {days[0]} to {days[-1]}. The tables show each result's latest day, "
            "and the earlier days form its history."
        )
    yield from draft.hints
    masked = (key for placement in placements for key in draft.masker.fields(placement.setup | placement.asked))
    if keys := list(dict.fromkeys(key.removeprefix(REPORTED) for key in masked)):
        yield f"Taken for secrets, and masked: {wording.listing(keys, 12)}. To overrule this, give --show or --mask."
    yield from _file_notes(draft)


def _file_notes(draft: Draft) -> Iterator[str]:
    if secret := [file.read.name for file in draft.files if file.entry.source.withheld == HOLDS_SECRET]:
        yield f"A secret was found in {wording.listing(secret, 3)}, so the run keeps the hash and not the bytes."
    if whole := [file.read.name for file in draft.files if file.entry.source.withheld == NO_EXTRACT]:
        yield (
            f"The parts that were read of {wording.listing(whole, 3)} don't give the same results by themselves, so "
            "the run keeps only the hash. To publish such a file whole, put `disclose: [imported-files]` in the spec."
        )
    yield from (f"{copy} is a copy of {twin}, and is left out." for copy, twin in draft.reading.copies.items())
    if duplicates := draft.reading.duplicates:
        results = wording.count(sum(duplicates.values()), "result")
        yield f"Counted once, for being in another file too: {results} of {wording.listing(duplicates, 3)}."
    if draft.reading.passed_over:
        yield f"Passed over for their suffixes or content: {wording.listing(draft.reading.passed_over, _MOST_FILES)}."
    if unmapped := draft.reading.unmapped:
        names = wording.listing(unmapped, _MOST_FILES)
        yield f"There may be results in {names}. Import such a file alone to get a map for it."


def outcome_lines(destination: Destination, draft: Draft, run: str | None, new_spec: str | None) -> Iterator[str]:
    if new_spec:
        yield f"{'Updated' if destination.file else 'Wrote'} {destination.project.show(destination.spec_path)}."
    if run is None:
        yield f"Nothing changed: this is already imported, as run {wording.listing(draft.unchanged)}."
        return
    if draft.replaces:
        others = (
            f", and takes over {wording.count(len(draft.carried), 'other file')} unchanged"
            if draft.carried and draft.files
            else ""
        )
        yield f"On the page this replaces {wording.listing(draft.replaces)}{others}."
    yield f"Stored in runs/{destination.report}/{run}. `benchproof build` makes its page."
