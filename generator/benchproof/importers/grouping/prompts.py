"""The number of prompts may grow with the load. At one load, rounds and variants meet those with the same number."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from benchproof.importers.grouping.placement import Placement
from benchproof.record.types import Cell

_MAY_FAIL = 0.2  # of a round's requests, before a count of its successes is taken for a shorter round


def apart_by_prompts(found: list[Placement], earlier: list[Placement], least: Sequence[bool]) -> list[Placement]:
    """The number that most variants have at a point keeps the workload's name, and any other adds to it.

    `least` are the rows whose number leaves their failures out.
    """
    counts: dict[Cell, dict[int, Counter[str]]] = {}
    for one in earlier:
        _count(counts, one)
    result = found.copy()
    for index, one in sorted(enumerate(found), key=lambda pair: (least[pair[0]], -(pair[1].prompts or 0))):
        if one.prompts and least[index]:
            sent = (n for n in counts.get(_point(one), ()) if abs(n - one.prompts) <= _MAY_FAIL * max(n, one.prompts))
            result[index] = structs.replace(one, prompts=next(sent, one.prompts))
        _count(counts, result[index])
    settled = {(_point(one), one.prompts): one.cell.workload for one in earlier}
    held = {one.cell: one.prompts for one in earlier if one.prompts}
    for index, one in enumerate(result):
        if one.prompts:
            usual = held.get(one.cell) or _usual(counts[_point(one)], one.cell.variant)
            name = one.base_workload + (f"-{one.prompts}req" if one.prompts != usual else "")
            joined = one.at(workload=settled.get((_point(one), one.prompts), name))
            result[index] = joined if held.get(joined.cell, one.prompts) == one.prompts else one.at(workload=name)
    return result


def _point(one: Placement) -> Cell:
    return structs.replace(one.cell, variant="", workload=one.base_workload)


def _count(counts: dict[Cell, dict[int, Counter[str]]], one: Placement) -> None:
    if one.prompts:
        counts.setdefault(_point(one), {}).setdefault(one.prompts, Counter())[one.cell.variant] += 1


def _usual(rounds: dict[int, Counter[str]], variant: str) -> int:
    """A variant that shares its numbers with no other stays beside them, where the page says how the work differs."""
    ranked = sorted(rounds, key=lambda n: (len(rounds[n]), rounds[n].total(), n), reverse=True)
    own = [n for n in ranked if variant in rounds[n]]
    return own[0] if len(rounds[own[0]]) == 1 else ranked[0]
