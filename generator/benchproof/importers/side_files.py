"""Tells a folder's results from what stands beside them: logs, power readings, configuration, notes and copies.

A file that no importer knows is passed over, unless it may be a result that was damaged, or whose run failed.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from benchproof.errors import InputError
from benchproof.importers.author_facts import AuthorFacts
from benchproof.importers.facts import POINT, identity
from benchproof.importers.files import FoundFile, suffix_of
from benchproof.importers.importer import Importer, Row
from benchproof.importers.maps.mapper import MapImporter
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.registry import detect

SIDE_SUFFIXES = (".xlsx", ".md", ".yaml", ".yml")
_OF_TABLES = (".csv", ".tsv", ".xlsx", ".md")
_OF_JSON = (".json", ".jsonl", ".ndjson")
# It leaves the first two empty or unfinished, and a run for accuracy times nothing.
_OF_LOADGEN = ("mlperf_log_trace.json", "mlperf_log_accuracy.json", "accuracy/mlperf_log_summary.txt")
_FIGURE = re.compile(r"ttft|tpot|throughput|latency|first.token|tok(en)?s?(_per_s|[_/]s\b)|avg_ts", re.IGNORECASE)
_KEY_OF_A_FIGURE = re.compile(rf'"\w*({_FIGURE.pattern})\w*"\s*:', re.IGNORECASE)
_LINE_OF_A_BLOCK = re.compile(r"^(Successful requests|(Mean|Median|P\d+) (TTFT|TPOT|ITL) \(ms\)): ", re.MULTILINE)


@dataclass(frozen=True)
class SideFile:
    """A file in no known format, which shows no damage by itself."""

    name: str
    keys: frozenset[str] = frozenset()
    is_blank: bool = False  # it is of a type that holds data, and has none
    is_expected: bool = False  # its tool is known to leave it without a result

    @property
    def may_hold_results(self) -> bool:
        return any(map(_FIGURE.search, self.keys))


def side_file(found: FoundFile, author: AuthorFacts, mapper: Importer | None) -> SideFile | None:
    """For a file that could not be read. None if the user asked for it, or if it is a result with a fault."""
    suffix, pattern = suffix_of(found.name), author.pattern
    is_asked_for = pattern and suffix_of(pattern.text) == suffix and pattern.match(found.path.as_posix()) is not None
    if is_asked_for or not found.in_folder:
        return None
    if found.name.endswith(_OF_LOADGEN):
        return SideFile(found.name, is_expected=True)
    try:
        file = found.open()
    except InputError:
        return None
    try:
        if detect(file) or (isinstance(mapper, MapImporter) and mapper.finds_results(file)):
            return None
        if not file.text.strip():
            return SideFile(found.name, is_blank=suffix in (*_OF_JSON, ".csv", ".tsv"))
        if suffix in _OF_JSON and not file.json:
            return None
        if suffix not in SIDE_SUFFIXES and _LINE_OF_A_BLOCK.search(file.text):
            return None
        return SideFile(found.name, keys_of(file))
    except InputError:
        return None if _is_broken_result(file, suffix) else SideFile(found.name)


def keys_of(file: SourceFile) -> frozenset[str]:
    return frozenset(file.keys) if file.json or file.table else frozenset()


def _is_broken_result(file: SourceFile, suffix: str) -> bool:
    """For a file that can't be parsed. Prose and templates often can't, and nor can a log that begins with JSON."""
    if suffix in (*_OF_JSON, ".xlsx") or file.name.lower().endswith(".gz"):
        return True
    text = file.data.replace(b"\0", b"").decode(errors="replace")
    if suffix == ".md" or (file.is_yaml and "{{" in text):
        return False
    is_log = suffix in (".log", ".out", ".txt")  # a server's log speaks of throughput too
    return bool((_KEY_OF_A_FIGURE if is_log else _FIGURE).search(text))


def resembled(sides: Iterable[SideFile], results: dict[str, Collection[str]]) -> dict[str, str]:
    """The files that are like a result, each with that result: of its type, and with its name but for the numbers, or
    with most of its keys, or empty. `results` has the keys of each file that was read."""
    by_name = {_without_numbers(name): name for name in results}
    by_keys = {(suffix_of(name), frozenset(keys)): name for name, keys in results.items()}
    found = {}
    for side in (side for side in sides if not side.is_expected):
        alike = (
            name
            for (suffix, keys), name in by_keys.items()
            if suffix == suffix_of(side.name)
            and (side.is_blank or (side.may_hold_results and len(keys & side.keys) > len(keys) / 2))
        )
        if twin := by_name.get(_without_numbers(side.name)) or next(alike, None):
            found[side.name] = twin
    return found


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "0", PurePosixPath(name).name.lower())


def are_readings(rows: list[Row]) -> bool:
    """Whether a table is a log of power: it has no other figure, and names no variant and no load."""
    metrics = {figure.metric for row in rows for figure in row.figures}
    is_placed = any(key in row.facts for row in rows for key in ("variant", *POINT))
    return not is_placed and bool(metrics) and metrics <= {"power_w", "energy_j"}


def saved_twice(rows_by_file: dict[str, list[Row]]) -> dict[str, str]:
    """Each table with the name and the results of another, as a workbook has beside its CSV; and that other one."""
    stems = Counter(name.rpartition(".")[0] for name in rows_by_file)
    first: dict[str, str] = {}
    twins = {}
    for name, rows in rows_by_file.items():
        if name.lower().endswith(_OF_TABLES) and stems[name.rpartition(".")[0]] > 1:
            results = [
                [row.facts, [[figure.metric, figure.value] for figure in row.figures], row.requests] for row in rows
            ]
            twins[name] = first.setdefault(identity([name.rpartition(".")[0], results]), name)
    return {name: twin for name, twin in twins.items() if name != twin}
