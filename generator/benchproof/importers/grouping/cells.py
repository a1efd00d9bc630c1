"""Gives each row its cell and its round number."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import structs

from benchproof.importers.facts import (
    NAMES,
    POINT,
    WORKLOAD,
    Facts,
    ceiling_facts,
    engine_facts,
    identity,
    workload_facts,
)
from benchproof.importers.grouping.duplicates import digest_of
from benchproof.importers.grouping.from_names import NameReader
from benchproof.importers.grouping.gpu_counts import offer_of_gpus, with_implied_gpus
from benchproof.importers.grouping.lengths import Lengths, counted_lengths
from benchproof.importers.grouping.names import brief, name_all
from benchproof.importers.grouping.placement import Placement
from benchproof.importers.grouping.prompts import apart_by_prompts
from benchproof.importers.grouping.sweeps import swept
from benchproof.importers.grouping.unjoined import unjoined_workloads
from benchproof.importers.importer import Row
from benchproof.importers.unknown_keys import notes_on_unknown_keys
from benchproof.record.types import Cell

COUNTED = ("mean_input_tokens", "mean_output_tokens")


@dataclass(frozen=True)
class Grouped:
    placements: list[Placement]
    notes: list[str]  # for the page, and the terminal
    hints: list[str]  # for the terminal alone


def place(rows: list[Row], earlier: list[Placement], files: Sequence[str], mapped: bool) -> Grouped:
    """`rows` each belong to a cell. `earlier` are the rows that the report has already.

    `files` has the file's name for each of the latter, and then of the former. Each is empty if the user's pattern
    says what the names mean.
    """
    if not rows:
        return Grouped([], [], [])
    tag_keys = {row.tag_key for row in rows if row.tag_key}
    earlier = [_untagged(one, tag_keys) for one in earlier]
    before = (zip(NAMES, (p.cell.group, p.given_variant, p.given_workload), strict=True) for p in earlier)
    spellings = {(key, name.casefold()): name for names in before for key, name in names if name}
    found = [_unnamed(row, spellings) for row in rows]
    reader = NameReader.of(earlier, found, files)
    free = [not mapped and f"{WORKLOAD}input_tokens" not in row.declared for row in rows]
    found = _with_typical_lengths(swept(reader.with_facts(found), earlier, free), earlier, reader.words())
    names = name_all([p.as_workload for p in found], [(p.as_workload, p.base_workload) for p in earlier], lengths_name)
    found = [structs.replace(p, base_workload=name).at(workload=name) for p, name in zip(found, names, strict=True)]
    found = reader.with_variants(
        found, ["variant" not in row.declared and not (mapped and "variant" in row.facts) for row in rows]
    )
    names = name_all([p.as_variant for p in found], [(p.as_variant, p.cell.variant) for p in earlier], lambda _: "")
    found = [p.at(variant=name) for p, name in zip(found, names, strict=True)]
    found = apart_by_prompts(found, earlier, [row.prompts is None for row in rows])
    found, on_gpus = with_implied_gpus(found, earlier, [row.file for row in rows])
    notes = [*reader.notes, *filter(None, [on_gpus]), *notes_on_unknown_keys(rows, (one.cell for one in found))]
    hints = [*filter(None, [offer_of_gpus(found, [row.file for row in rows])]), *reader.hints]
    return Grouped(_numbered(rows, found, earlier), notes, [*hints, *unjoined_workloads([*earlier, *found])])


def _untagged(one: Placement, keys: set[str]) -> Placement:
    """An earlier release kept a tag among the settings."""
    if not (key := next((key for key in keys if key in one.setup), None)):
        return one
    setup = {name: value for name, value in one.setup.items() if name != key}
    named = None if one.given_variant else one.cell.variant
    return structs.replace(one, setup=setup, tag=str(one.setup[key]), named=named)


def _unnamed(row: Row, spellings: dict[tuple[str, str], str]) -> Placement:
    """Names that differ only in case are one name, spelt as it was at first."""
    given = ((key, row.facts[key]) for key in NAMES if key in row.facts)
    facts: Facts = row.facts | {key: spellings.setdefault((key, name.casefold()), name) for key, name in given}
    tag = facts.pop(row.tag_key, None) if row.tag_key and row.tag_key not in row.declared else None
    described = ceiling_facts(facts, row.declared)
    return Placement(
        cell=Cell(group=facts.get("group"), variant="", workload="", **{key: facts.get(key) for key in POINT}),
        given_variant=facts.get("variant"),
        given_workload=facts.get("workload"),
        setup={key: value for key, value in engine_facts(facts).items() if key not in described},
        asked={key: value for key, value in workload_facts(facts).items() if key not in COUNTED},
        lengths=counted_lengths(row),
        prompts=row.prompts or row.least_prompts,
        tag=None if tag is None else str(tag),
        mark=digest_of(row),
        started=row.started,
        stated_load=[key for key in POINT if key in facts and key not in row.declared],
    )


@dataclass
class _Cluster:
    first: Placement
    by_setup: dict[str, Lengths] = field(default_factory=dict)
    spots: set[tuple[str, Cell]] = field(default_factory=set)

    def add(self, one: Placement, setup: str) -> None:
        self.by_setup.setdefault(setup, one.lengths)
        self.spots.add((setup, structs.replace(one.cell, variant="", workload="")))

    def fit(self, one: Placement, setup: str) -> int:
        """0 if its lengths are unlike these. A round that failed has none, and fits best beside its repeats."""
        own = self.by_setup.get(setup)
        if not one.lengths.near(self.first.lengths, False) or (own and not one.lengths.near(own, True)):
            return 0
        return 1 + (own is not None) + ((setup, one.cell) in self.spots)


def _with_typical_lengths(found: list[Placement], earlier: list[Placement], words: list[str]) -> list[Placement]:
    """`words` are those of each row's names, the earlier rows first."""
    setups = [
        identity([one.given_variant or own, one.setup]) for one, own in zip((*earlier, *found), words, strict=True)
    ]
    clusters: dict[str, dict[str, _Cluster]] = {}
    for one, setup in zip(earlier, setups, strict=False):
        alike = clusters.setdefault(_stated(one), {})
        alike.setdefault(identity(one.typical), _Cluster(one)).add(one, setup)
    placed = {}
    # The rows that say most about their lengths found the clusters.
    for index, one in sorted(enumerate(found), key=lambda pair: _vagueness(pair[1].lengths)):
        alike, setup = clusters.setdefault(_stated(one), {}), setups[len(earlier) + index]
        best = max(alike.values(), key=lambda cluster: cluster.fit(one, setup), default=None)
        if best is None or not best.fit(one, setup):
            sides = zip(COUNTED, (one.lengths.input, one.lengths.output), strict=True)
            typical = {key: round(side.mean) for key, side in sides if side}
            best = alike.setdefault(identity(typical), _Cluster(structs.replace(one, typical=typical)))
        best.add(one, setup)
        placed[index] = structs.replace(one, typical=best.first.typical)
    return [placed[index] for index in range(len(found))]


def _stated(one: Placement) -> str:
    return identity([one.given_workload, {key: value for key, value in one.asked.items() if key != "requests"}])


def _vagueness(lengths: Lengths) -> tuple[int, int]:
    return -lengths.known, -max((side.requests or 0 for side in (lengths.input, lengths.output) if side), default=0)


def lengths_name(traits: Facts) -> str:
    parts = [brief(traits["dataset"])] if "dataset" in traits else []
    for side, word in (("input", "in"), ("output", "out")):
        known = (traits[key] for prefix in ("", "most_", "mean_") if (key := f"{prefix}{side}_tokens") in traits)
        parts += [f"{brief(length)}{word}" for length in known][:1]
    if "requests" in traits:
        parts += [f"{brief(traits['requests'])}req"]
    return "-".join(filter(None, parts))


def _numbered(rows: list[Row], found: list[Placement], earlier: list[Placement]) -> list[Placement]:
    """The source's own numbers if they are all there and all free. Otherwise by time, or else in the order read."""
    used: dict[Cell, set[int]] = {}
    for one in earlier:
        used.setdefault(one.cell, set()).add(one.number)
    by_cell: dict[Cell, list[int]] = {}
    for index, row in enumerate(rows):
        if row.scope == "round":
            by_cell.setdefault(found[index].cell, []).append(index)
    from_zero = any(row.facts.get("round") == 0 for row in rows)
    numbers: dict[int, int] = {}
    for cell, indexes in by_cell.items():
        taken = used.get(cell, set())
        own = {i: rows[i].facts["round"] + from_zero for i in indexes if "round" in rows[i].facts}
        if len(set(own.values()) - taken) < len(indexes):
            if all(rows[i].started for i in indexes):
                indexes.sort(key=lambda i: str(rows[i].started))
            own = {i: number for number, i in enumerate(indexes, max(taken, default=0) + 1)}
        numbers |= own
    return [structs.replace(one, number=numbers.get(index, 0)) for index, one in enumerate(found)]
