"""The GPUs that a name such as `tp4` implies. Replicas or another kind of parallelism would make them more."""

import re
from collections.abc import Sequence

from msgspec import structs

from benchproof.importers.facts import split_in_name
from benchproof.importers.grouping.placement import Placement
from benchproof.text import wording

_ONLY_A_SPLIT = re.compile(r"tp[-_=]?(\d{1,3})", re.IGNORECASE)
_MORE_GPUS = re.compile(r"(?<![a-z])[pd]p[-_=]?\d|\d+p\d+d|(?<![a-z])x\d|replica|node|gpu|disagg", re.IGNORECASE)


def with_implied_gpus(
    found: list[Placement], earlier: list[Placement], files: Sequence[str]
) -> tuple[list[Placement], str | None]:
    """The count is taken only where variants are called nothing but `tp2`, `tp4` and so on. It comes with a note."""
    splits = {one.cell.variant: _ONLY_A_SPLIT.fullmatch(one.cell.variant) for one in (*earlier, *found)}
    counts = {name: int(match[1]) for name, match in splits.items() if match and int(match[1])}
    if len(counts) < max(2, len(splits)) or any("gpus" in one.setup for one in (*earlier, *found)):
        return found, None
    settings = (f"{key}={value}" for one in found for key, value in one.setup.items() if value not in (1, False))
    if not all(one.implied_gpus for one in earlier) or any(map(_MORE_GPUS.search, {*files, *settings})):
        return found, None
    each = wording.listing((f"{count} for {name}" for name, count in counts.items()), 8)
    note = f"The files don't count their GPUs, so the names do: {each}. With replicas there would be more."
    return [structs.replace(one, implied_gpus=counts[one.cell.variant]) for one in found], note


def offer_of_gpus(found: list[Placement], files: Sequence[str]) -> str | None:
    """For the terminal. `files` are those of `found`."""
    if any(one.implied_gpus for one in found):
        return "If that is not the number of GPUs, give it with --set gpus=N."
    splits = [one.setup.get("tensor_parallel") or split_in_name(file) for one, file in zip(found, files, strict=True)]
    first = splits[0]
    if not (isinstance(first, int) and all(splits)) or any("gpus" in one.setup for one in found):
        return None
    return f"If tp{first} means {wording.count(first, 'GPU')} in all, add --set 'gpus={{tp}}' for figures per GPU."
