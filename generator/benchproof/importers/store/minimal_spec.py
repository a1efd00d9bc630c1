"""The spec that `import` writes for a report that has none."""

import re
from collections.abc import Collection

import yaml

from benchproof.importers.facts import REPORTED
from benchproof.importers.grouping.names import differing_keys
from benchproof.importers.grouping.placement import Placement
from benchproof.record.hashes import sha256

_HEADING = "# Written by `benchproof import`, which keeps it up to date until you edit it. ({})\n"


def minimal_spec(
    report: str, placements: list[Placement], chosen_keys: Collection[str], checked: Collection[str]
) -> str:
    """`varies` gets only the keys that the user named the variants by, or the single one in which they differ."""
    variants = list(dict.fromkeys([placement.cell.variant for placement in placements] or checked))
    differing = [key.removeprefix(REPORTED) for key in differing_keys(placement.setup for placement in placements)]
    keys: dict[str, object] = {"version": 1, "title": re.sub(r"[-_\s]+", " ", report).strip() or report}
    hints = ["question: What does this report set out to answer?"]
    if len(variants) > 1:
        keys["baseline"] = variants[0]
        models = {placement.setup.get("model") for placement in placements}
        # Where several variants share a model, their names tell what is meant to differ.
        is_single = len(differing) == 1 and (differing != ["model"] or len(models) == len(variants))
        if varies := differing if is_single else [key for key in differing if key in chosen_keys]:
            keys["varies"] = varies
        if others := [key for key in differing if key not in varies]:
            hints.append(f"List under `varies` those of these that are meant to differ: {', '.join(map(repr, others))}")
    text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True) + "".join(f"# {hint}\n" for hint in hints)
    return _HEADING.format(_mark(text)) + text


def is_unedited(text: str) -> bool:
    heading, _, rest = text.partition("\n")
    return f"{heading}\n" == _HEADING.format(_mark(rest))


def _mark(text: str) -> str:
    return sha256(text.encode())[:8]
