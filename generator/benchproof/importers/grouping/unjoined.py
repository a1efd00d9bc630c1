"""Says why results that were imported together are not compared."""

from collections.abc import Iterator

from benchproof.importers.facts import Facts, identity
from benchproof.importers.grouping.names import differing_keys
from benchproof.importers.grouping.placement import Placement
from benchproof.record.secrets import MASK
from benchproof.record.tags import TAGGED
from benchproof.text import wording

_MOST_TOLD = 4
_LONGEST_VALUE = 60


def unjoined_workloads(placements: list[Placement]) -> Iterator[str]:
    sentences = [*_lone_variants(placements)] or [*_of_equal_lengths(placements)]
    yield from sentences[:_MOST_TOLD]
    if len(sentences) > _MOST_TOLD:
        yield f"{len(sentences) - _MOST_TOLD} more are kept apart likewise."


def _of_equal_lengths(placements: list[Placement]) -> Iterator[str]:
    """Workloads that only another setting parts. One that the user named is meant to be apart."""
    first: dict[str, Placement] = {}
    for one in {one.cell.workload: one for one in placements if not one.given_workload}.values():
        lengths = {key: value for key, value in (one.asked | one.typical).items() if key.endswith("put_tokens")}
        if (other := first.setdefault(identity(lengths), one)) is not one:
            differences = wording.listing(_differences(one, other), 5)
            yield f"{one.cell.workload} is not compared with {other.cell.workload}, since they differ in {differences}."


def _lone_variants(placements: list[Placement]) -> Iterator[str]:
    """For each variant that shares no workload with the first: how the nearest two of theirs differ."""
    by_variant: dict[str, dict[str, Placement]] = {}
    for one in placements:
        by_variant.setdefault(one.cell.variant, {}).setdefault(one.cell.workload, one)
    (first, its_workloads), *others = by_variant.items()
    apart = [(name, own) for name, own in others if own.keys().isdisjoint(its_workloads)]
    for name, own in apart:
        pairs = (_differences(ours, theirs) for ours in own.values() for theirs in its_workloads.values())
        nearest = min(pairs, key=len)
        yield f"{name} is not compared with {first}, since their workloads differ in {wording.listing(nearest, 5)}."


def _differences(ours: Placement, theirs: Placement) -> list[str]:
    sides = [one.asked | one.typical for one in (ours, theirs)]
    if not differing_keys(sides):
        is_renamed = ours.base_workload != theirs.base_workload
        sides = [{"name": one.base_workload} if is_renamed else {"requests": one.prompts} for one in (ours, theirs)]
    return [f"{key} ({' against '.join(_shown(side, key) for side in sides)})" for key in differing_keys(sides)]


def _shown(settings: Facts, key: str) -> str:
    return TAGGED.sub(MASK, wording.setting(settings[key]))[:_LONGEST_VALUE] if key in settings else "not stated"
