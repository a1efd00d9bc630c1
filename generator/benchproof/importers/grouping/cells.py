"""Gives each row its cell and its round number."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import structs

from benchproof.importers.facts import NAMES, POINT, Facts, engine_facts, identity, workload_facts
from benchproof.importers.grouping.duplicates import digest_of
from benchproof.importers.grouping.lengths import Lengths, counted_lengths
from benchproof.importers.grouping.names import Nameable, brief, name_all
from benchproof.importers.importer import Row
from benchproof.record.types import Cell, Record

COUNTED = ("mean_input_tokens", "mean_output_tokens")


class Placement(Record, frozen=True, kw_only=True):
    """Where a row went, and all that decided it. A run keeps these, so that a later import can group alike."""

    cell: Cell
    number: int = 0  # 0 if the row describes the whole cell
    given_variant: str | None = None
    given_workload: str | None = None
    setup: Facts = {}
    asked: Facts = {}  # the workload's stated keys
    lengths: Lengths = Lengths()
    typical: Facts = {}  # the COUNTED lengths of the first row that was like it
    prompts: int | None = None
    mark: str | None = None  # tells this measurement if it comes again in another file
    base_workload: str = ""  # its workload's name, before an odd number of prompts added to it

    @property
    def as_variant(self) -> Nameable:
        """A server that the user has named is the same one at whatever address."""
        traits = {key: value for key, value in self.setup.items() if key != "url" or not self.given_variant}
        return Nameable(self.given_variant, traits, self.cell.of(""))

    @property
    def as_workload(self) -> Nameable:
        return Nameable(self.given_workload, self.asked | self.typical, structs.replace(self.cell.of(""), workload=""))


def place(rows: list[Row], earlier: list[Placement]) -> list[Placement]:
    """`rows` each belong to a cell. `earlier` are the rows that the report has already."""
    before = (zip(NAMES, (p.cell.group, p.given_variant, p.given_workload), strict=True) for p in earlier)
    spellings = {(key, name.casefold()): name for names in before for key, name in names if name}
    found = _with_typical_lengths([_unnamed(row, spellings) for row in rows], earlier)
    names = name_all([p.as_workload for p in found], [(p.as_workload, p.base_workload) for p in earlier], _lengths_name)
    found = [_in(structs.replace(p, base_workload=name), workload=name) for p, name in zip(found, names, strict=True)]
    names = name_all([p.as_variant for p in found], [(p.as_variant, p.cell.variant) for p in earlier], lambda _: "")
    found = [_in(p, variant=name) for p, name in zip(found, names, strict=True)]
    return _numbered(rows, _apart_by_prompts(found, earlier), earlier)


def _in(placement: Placement, **names: str) -> Placement:
    return structs.replace(placement, cell=structs.replace(placement.cell, **names))


def _unnamed(row: Row, spellings: dict[tuple[str, str], str]) -> Placement:
    """Names that differ only in case are one name, spelt as it was at first."""
    given = ((key, row.facts[key]) for key in NAMES if key in row.facts)
    facts: Facts = row.facts | {key: spellings.setdefault((key, name.casefold()), name) for key, name in given}
    return Placement(
        cell=Cell(group=facts.get("group"), variant="", workload="", **{key: facts.get(key) for key in POINT}),
        given_variant=facts.get("variant"),
        given_workload=facts.get("workload"),
        setup=engine_facts(facts),
        asked={key: value for key, value in workload_facts(facts).items() if key not in COUNTED},
        lengths=counted_lengths(row),
        prompts=row.prompts,
        mark=digest_of(row),
    )


@dataclass
class _Cluster:
    first: Placement
    by_setup: dict[str, Lengths] = field(default_factory=dict)
    spots: set[tuple[str, Cell]] = field(default_factory=set)

    def add(self, one: Placement) -> None:
        self.by_setup.setdefault(setup := identity([one.given_variant, one.setup]), one.lengths)
        self.spots.add((setup, structs.replace(one.cell, variant="", workload="")))

    def fit(self, one: Placement) -> int:
        """0 if its lengths are unlike these. A round that failed has none, and fits best beside its repeats."""
        own = self.by_setup.get(setup := identity([one.given_variant, one.setup]))
        if not one.lengths.near(self.first.lengths, False) or (own and not one.lengths.near(own, True)):
            return 0
        return 1 + (own is not None) + ((setup, one.cell) in self.spots)


def _with_typical_lengths(found: list[Placement], earlier: list[Placement]) -> list[Placement]:
    clusters: dict[str, dict[str, _Cluster]] = {}
    for one in earlier:
        alike = clusters.setdefault(_stated(one), {})
        alike.setdefault(identity(one.typical), _Cluster(one)).add(one)
    placed = {}
    # The rows that say most about their lengths found the clusters.
    for index, one in sorted(enumerate(found), key=lambda pair: _vagueness(pair[1].lengths)):
        alike = clusters.setdefault(_stated(one), {})
        best = max(alike.values(), key=lambda cluster: cluster.fit(one), default=None)
        if best is None or not best.fit(one):
            sides = zip(COUNTED, (one.lengths.input, one.lengths.output), strict=True)
            typical = {key: round(side.mean) for key, side in sides if side}
            best = alike.setdefault(identity(typical), _Cluster(structs.replace(one, typical=typical)))
        best.add(one)
        placed[index] = structs.replace(one, typical=best.first.typical)
    return [placed[index] for index in range(len(found))]


def _stated(one: Placement) -> str:
    return identity([one.given_workload, {key: value for key, value in one.asked.items() if key != "requests"}])


def _vagueness(lengths: Lengths) -> tuple[int, int]:
    return -lengths.known, -max((side.requests or 0 for side in (lengths.input, lengths.output) if side), default=0)


def _lengths_name(traits: Facts) -> str:
    parts = [brief(traits["dataset"])] if "dataset" in traits else []
    for side, word in (("input", "in"), ("output", "out")):
        known = (traits[key] for prefix in ("", "most_", "mean_") if (key := f"{prefix}{side}_tokens") in traits)
        parts += [f"{brief(length)}{word}" for length in known][:1]
    parts += [f"{brief(traits['requests'])}req"] if "requests" in traits else []
    return "-".join(filter(None, parts))


def _apart_by_prompts(found: list[Placement], earlier: list[Placement]) -> list[Placement]:
    """The number of prompts may grow with the load, but is one setting within a cell. The usual one keeps the cell."""
    counts: dict[Cell, Counter[int]] = {}
    for one in found:
        if one.prompts:
            counts.setdefault(one.cell, Counter())[one.prompts] += 1
    usual = {cell: max(own, key=lambda prompts: (own[prompts], prompts)) for cell, own in counts.items()}
    usual |= {one.cell: one.prompts for one in earlier if one.prompts}
    return [
        _in(one, workload=f"{one.base_workload}-{one.prompts}req")
        if one.prompts not in (None, usual.get(one.cell))
        else one
        for one in found
    ]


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
            if all("started" in rows[i].facts for i in indexes):
                indexes.sort(key=lambda i: rows[i].facts["started"])
            own = {i: number for number, i in enumerate(indexes, max(taken, default=0) + 1)}
        numbers |= own
    return [structs.replace(one, number=numbers.get(index, 0)) for index, one in enumerate(found)]
