"""Makes one workload of those that differ only in the length of their prompts."""

from collections.abc import Sequence

from msgspec import structs

from benchproof.importers.facts import identity
from benchproof.importers.grouping.lengths import Length, Lengths
from benchproof.importers.grouping.placement import Placement

FEWEST_LENGTHS = 3  # two are as likely to be two workloads


def swept(found: list[Placement], earlier: list[Placement], free: Sequence[bool]) -> list[Placement]:
    """`free` are the rows whose length the user has not made a key of their workload. Earlier imports set the way."""
    before: dict[str | None, list[Placement]] = {}
    for one in earlier:
        before.setdefault(_family(one), []).append(one)
    families: dict[str, dict[int, Length]] = {}
    for index, one in enumerate(found):
        if free[index] and not one.cell.length and (family := _family(one)) and (length := _length(one)):
            families.setdefault(family, {})[index] = length
    result = found.copy()
    for family, lengths in families.items():
        older = [one.cell.length for one in before.get(family, ())]
        known = [Length(length, fixed=True) for length in dict.fromkeys(older) if length]
        points = {
            index: _point(length, known, "input_tokens" in found[index].asked) for index, length in lengths.items()
        }
        if all(older) if older else len(known) >= FEWEST_LENGTHS:
            for index, point in points.items():
                result[index] = _at_length(found[index], point)
    return result


def _family(one: Placement) -> str | None:
    """All that a workload is but its prompts' length. None if the replies' length is free, as a dataset's is."""
    output = one.lengths.output
    replies = one.asked.get("output_tokens") or (output and output.fixed and round(output.mean))
    rest = {key: value for key, value in one.asked.items() if key not in ("input_tokens", "output_tokens", "requests")}
    return identity([one.given_workload, rest, replies]) if replies and "most_input_tokens" not in rest else None


def _length(one: Placement) -> Length | None:
    stated = one.asked.get("input_tokens")
    return Length(stated, fixed=True) if isinstance(stated, int) and stated > 0 else one.lengths.input


def _point(length: Length, known: list[Length], stated: bool) -> int:
    """A counted length goes with one that it is near. A new one joins `known`."""
    near = next((one for one in known if (one.mean == length.mean if stated else one.near(length))), None)
    if near is None:
        known.append(near := length)
    return round(near.mean)


def _at_length(one: Placement, length: int) -> Placement:
    asked = {key: value for key, value in one.asked.items() if key != "input_tokens"}
    counted = Lengths(output=None if "output_tokens" in asked else one.lengths.output)
    return structs.replace(one.at(length=length), asked=asked, lengths=counted)
