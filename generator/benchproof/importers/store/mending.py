"""Mends a fact of results that are imported already, from their records alone. The files may be long gone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

from msgspec import structs

from benchproof.errors import InputError
from benchproof.importers.author_facts import AuthorFacts, overruling
from benchproof.importers.dating import given_date
from benchproof.importers.facts import (
    NAMES,
    OF_ROUND,
    OF_RUN,
    POINT,
    WORKLOAD,
    Facts,
    canonical,
    ceiling_facts,
    engine_facts,
    identity,
    workload_facts,
)
from benchproof.importers.grouping.cells import lengths_name
from benchproof.importers.grouping.names import Nameable, brief, differing_keys, name_all
from benchproof.importers.grouping.placement import Placement
from benchproof.importers.importer import Row
from benchproof.importers.store.index import EarlierFile, Move
from benchproof.importers.store.records import launch_of
from benchproof.importers.store.rooflines import Rooflines
from benchproof.record.hashes import sha256
from benchproof.record.types import Cell, Launch, Roofline
from benchproof.text import wording
from benchproof.text.dates import DateOrder

_NOT_IN_A_CEILING = frozenset({"version", "revision", "image", "image_digest", "usd_per_gpu_hour", "usd_per_hour"})
_CEILING_LOST = "a setting that it rests on was corrected, and its `model_config` was not given again"


@dataclass(frozen=True)
class Mending:
    author: AuthorFacts
    where: list[str]  # each is KEY=VALUE
    date_order: DateOrder | None
    as_stored: Callable[[Facts], Facts]  # with its private values as tags
    rooflines: Rooflines


@dataclass(eq=False)
class _Item:
    """One row of an earlier file. A file with nothing but checks has one for each variant."""

    file: EarlierFile
    old: Placement
    new: Placement
    given: Facts

    @property
    def facts(self) -> Facts:
        of_run = {
            key: value for facts in self.file.entry.of_run for key, value in facts.items() if key != "measured_on"
        }
        names = {key: getattr(self.old.cell, key) or None for key in NAMES}
        return self.old.facts | of_run | names | {"file": self.file.entry.path, "run": self.file.run.id}


def mend(earlier: list[EarlierFile], mending: Mending) -> tuple[list[EarlierFile], list[str]]:
    """Each of the files, mended or as it was, and a line for each change. Raises InputError."""
    items = [_Item(file, one, one, {}) for file in earlier for one in _placements(file)]
    chosen = _chosen(items, mending)
    for item in chosen:
        stated = item.old.stated_load
        row = Row(facts=item.facts, declared=frozenset(POINT).difference(stated), file=item.file.entry.path)
        given = mending.as_stored(mending.author.facts_for(row, {}))
        if "measured_on" in given:
            given["measured_on"] = given_date(given["measured_on"], mending.date_order)
        item.given = {key: value for key, value in given.items() if item.facts.get(key) != value}
        item.new = _with_facts(item.old, item.given)
    changed = [item for item in chosen if item.given]
    _rename(changed, [item.old for item in items if not item.given])
    _renumber(items)
    telling = set(differing_keys(item.new.setup for item in items))
    by_file: dict[EarlierFile, list[_Item]] = {file: [] for file in earlier}
    for item in items:
        by_file[item.file].append(item)
    files = [
        _mended(file, own, telling, mending) if any(i.given for i in own) else file for file, own in by_file.items()
    ]
    return files, [*_told(changed)]


def _placements(file: EarlierFile) -> list[Placement]:
    checked = (Placement(cell=Cell(variant=name, workload=""), given_variant=name) for name in file.entry.checked)
    return file.entry.placements or [*checked]


def _chosen(items: list[_Item], mending: Mending) -> list[_Item]:
    """Without `where`, a fact is mended only if all the results have it alike."""
    if not items:
        raise InputError("This report has no imported results to mend. To import some, name their files.")
    if refused := sorted(mending.author.values.keys() & {*OF_ROUND}):
        raise InputError(f"--set {refused[0]}: this can't be mended. For a date, set measured_on.")
    for condition in mending.where:
        name, _, value = condition.partition("=")
        key = canonical(name)
        known = sorted({own for item in items for own, fact in item.facts.items() if fact is not None})
        if key not in known:
            names = ", ".join(own.removeprefix(WORKLOAD) for own in known)
            raise InputError(f"--where {condition}: no result states its {name}. They state: {names}.")
        if not (fitting := [item for item in items if _fits(item, key, value.strip())]):
            raise InputError(f"--where {condition}: no result has that. They have: {_values(items, key)}.")
        items = fitting
    for key, value in () if mending.where else mending.author.values.items():
        if len({identity(item.facts.get(key)) for item in items}) > 1 and "{" not in value:
            name = key.removeprefix(WORKLOAD)
            raise InputError(
                f"The results differ in {name}: {_values(items, key)}. Say which to mend, with --where {name}=VALUE, "
                "--where variant=NAME or --where file=PATH. Nothing was changed."
            )
    return items


def _fits(item: _Item, key: str, wanted: str) -> bool:
    """A file fits any whole part of its path, such as its folder."""
    if key == "file":
        return f"/{wanted.removeprefix('./').strip('/')}/" in f"/{item.facts[key]}/"
    return key in item.facts and wanted.casefold() == shown_fact(item.facts[key]).casefold()


def _values(items: list[_Item], key: str) -> str:
    return wording.listing((shown_fact(item.facts.get(key)) for item in items), 8)


def shown_fact(value: object) -> str:
    return "not stated" if value is None else wording.setting(value).removesuffix(".0" * isinstance(value, float))


def _with_facts(one: Placement, given: Facts) -> Placement:
    described = ceiling_facts(given, given)
    return structs.replace(
        one.at(**{key: given[key] for key in ("group", *POINT) if key in given}),
        given_variant=given.get("variant", one.given_variant),
        named=None if "variant" in given else one.named,
        given_workload=given.get("workload", one.given_workload),
        setup=one.setup | {key: value for key, value in engine_facts(given).items() if key not in described},
        asked=one.asked | workload_facts(given),
        started=given.get("measured_on", one.started),
    )


def _rename(changed: list[_Item], others: list[Placement]) -> None:
    """A name stays, unless it is what was mended, or spells the mistake, or the result now belongs with others."""

    def names(
        key: str, nameable: Callable[[Placement], Nameable], stem: Callable[[Facts], str]
    ) -> Iterator[tuple[_Item, str]]:
        moved = [
            item for item in changed if nameable(item.new.at(**structs.asdict(item.old.cell))) != nameable(item.old)
        ]
        taken = [(nameable(one), getattr(one.cell, key)) for one in others]
        shared = {name for _, name in taken}
        kept = [
            (nameable(item.new), name)
            for item in moved
            if key not in item.given and (name := getattr(item.old.cell, key)) not in shared and not _spells(item, key)
        ]
        return zip(moved, name_all([nameable(item.new) for item in moved], [*kept, *taken], stem), strict=True)

    for item, name in names("workload", lambda one: one.as_workload, lengths_name):
        item.new = structs.replace(item.new, base_workload=name).at(workload=name)
    for item, name in names("variant", lambda one: one.as_variant, lambda _: ""):
        item.new = item.new.at(variant=name)


def _spells(item: _Item, name_key: str) -> bool:
    """Whether the import made the name from a value that is now mended."""
    own = (item.old.as_variant if name_key == "variant" else item.old.as_workload).given or ""
    name = getattr(item.old.cell, name_key).removeprefix(own)
    return any(brief(item.facts[key]) in name for key in item.given if item.facts.get(key) is not None)


def _renumber(items: list[_Item]) -> None:
    """A round that moves to a cell which has its number takes the first that is free."""
    taken = {(item.new.cell, item.new.number) for item in items if item.new.cell == item.old.cell}
    for item in (item for item in items if item.new.cell != item.old.cell and item.new.number):
        number = next(number for number in count(item.new.number) if (item.new.cell, number) not in taken)
        item.new = structs.replace(item.new, number=number)
        taken.add((item.new.cell, number))


def _mended(file: EarlierFile, items: list[_Item], telling: set[str], mending: Mending) -> EarlierFile:
    entry, launches = file.entry, {launch.id: launch for launch in file.entry.launches}
    named = {(round_.cell, round_.number): round_.launch for round_ in map(file.run.round, entry.rounds)}
    moves, notes, mended = [], entry.notes, dict[str, Launch]()
    for item in items if entry.placements else ():
        of_variant = (launch for launch in entry.launches if launch.variant == item.old.cell.variant)
        was = launches.get(named.get((item.old.cell, item.old.number)) or "") or next(of_variant)
        launch = _launch(item, was, telling, mending.rooflines) if item.given else was
        mended[launch.id] = launch
        moves.append(Move(item.old, item.new, launch.id))
        notes = _notes(notes, item, was)
    variants = {item.old.cell.variant: item.new.cell.variant for item in items}
    days = dict.fromkeys(item.new.started[:10] for item in items if item.new.started)
    given = {key: item.given[key] for item in items for key in OF_RUN if key in item.given}
    of_run = [facts | given for facts in entry.of_run or [{}]]
    if "measured_on" in given:
        of_run = [facts | {"measured_on": day} for facts in of_run for day in days]
    entry = structs.replace(
        entry,
        outcome=sha256(identity([entry.outcome, [move.new for move in moves], given]).encode()),
        placements=[move.new for move in moves],
        launches=[*mended.values()],
        checked=list(dict.fromkeys(variants.get(name, name) for name in entry.checked)),
        of_run=list({identity(facts): facts for facts in of_run}.values()),
        notes=notes,
        corrected=sorted({*entry.corrected, *(key for item in items for key in item.given)}),
    )
    return EarlierFile(file.run, entry, moves, variants)


def _launch(item: _Item, was: Launch, telling: set[str], rooflines: Rooflines) -> Launch:
    """What `--set` said of the model and the hardware is not on record, so a ceiling can't always be made again."""
    declared = {key for key in item.new.setup if key in item.given or key.partition(".")[0] in was.declared}
    launch = launch_of(item.new, declared, telling, rooflines, ceiling_facts(item.given, item.given))
    if launch.roofline or not was.roofline:
        return launch
    stands = engine_facts(item.given).keys() <= _NOT_IN_A_CEILING
    return structs.replace(launch, roofline=was.roofline if stands else Roofline(why_none=_CEILING_LOST))


def _notes(notes: list[str], item: _Item, was: Launch) -> list[str]:
    """The page goes on saying where the author's word stands against the source's."""
    for key, value in engine_facts(item.given).items():
        start, _, _ = overruling(key, "\0", "").partition("\0")
        earlier = [note for note in notes if note.startswith(start)]
        stated = [re.sub(r", and the author as .*", "", note.removeprefix(start)) for note in earlier]
        if key in item.old.setup and key.partition(".")[0] not in was.declared:
            stated.append(str(item.old.setup[key]))
        renewed = (overruling(key, own, value) for own in stated if own != str(value))
        notes = list(dict.fromkeys((*(note for note in notes if note not in earlier), *renewed)))
    return notes


def _told(changed: list[_Item]) -> Iterator[str]:
    results: dict[tuple[str, str, str], list[str]] = {}
    for item in changed:
        for key, value in item.given.items():
            change = (key.removeprefix(WORKLOAD), shown_fact(item.facts.get(key)), shown_fact(value))
            results.setdefault(change, []).append(item.new.cell.variant)
    for (key, was, now), variants in results.items():
        count = wording.count(len(variants), "result")
        yield f"For {wording.listing(variants)} ({count}), {key} was {was}, and is now {now}."
