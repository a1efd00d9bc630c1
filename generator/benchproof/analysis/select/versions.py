"""Finds the imported variants that are one set-up in successive versions, and so have one history.

An import makes a variant of each version, whether the files state it or only their names do. It can't know better,
since whether one version follows another or is compared with it shows only in all the dates together.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from benchproof.analysis.compare.setups import differences
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.select.sittings import Sitting
from benchproof.record.types import Cell

_SOFTWARE = re.compile(
    r"(.*[._])?(version|snapshot|commit|build|sha|image|executable)(_(digest|number|id|tag|hash|info))?"
)
_VERSION = re.compile(
    r"(?<![^\W_])(v?\d+(\.\d+){2,}[.+-]?((post|dev|rc)\d+)?|v\d+(\.\d+)?|b\d{4,5}|(build|nightly)[-_ ]?\d+"
    r"|(?=[a-f]*\d)[\da-f]{7,40})(?![^\W_])"
)


def of_software(keys: Iterable[str]) -> list[str]:
    """The settings that say only which build it was."""
    return [key for key in keys if _SOFTWARE.fullmatch(key)]


def successions(sittings: Mapping[CellResult, Sequence[Sitting]]) -> Iterator[list[CellResult]]:
    """Each has several cells, oldest first. Versions that were measured side by side, or by turns, make none."""
    alike: dict[Cell, list[list[CellResult]]] = {}
    for cell in sorted(sittings, key=lambda cell: sittings[cell][0].place):
        lines = alike.setdefault(cell.cell.of(""), [])
        if line := next((line for line in lines if _follows(cell, line[-1])), None):
            line.append(cell)
        else:
            lines.append([cell])
    for line in (line for lines in alike.values() for line in lines if len(line) > 1):
        if all(sittings[old][-1].place < sittings[new][0].place for old, new in pairwise(line)):
            yield line


def _follows(new: CellResult, old: CellResult) -> bool:
    """Whether the two differ in their version, and in nothing else that their settings or their names tell."""
    keys = [*differences(old.launch, new.launch)]
    if keys != of_software(keys) or not (keys or _VERSION.search(new.cell.variant)):
        return False
    return len({_stem(old), _stem(new)} - {""}) < 2


def _stem(cell: CellResult) -> str:
    """Its name without its version. Empty if all that is left is what an import calls a lone set-up."""
    name = cell.cell.variant
    for key in of_software(cell.settings):
        build = _words(str(cell.settings[key]).rpartition("/")[2])
        name = re.sub(rf"(\b{re.escape(_words(key))} )?\b{re.escape(build)}\b", "", _words(name)) if build else name
    stem = _words(_VERSION.sub("", name))
    lone = (
        _words(str(cell.settings.get(key) or "").rpartition("/")[2].removesuffix(".gguf"))
        for key in ("model", "driver")
    )
    return "" if stem in (*lone, "default") else stem


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+(?:\.\d+)*", text.casefold()))
