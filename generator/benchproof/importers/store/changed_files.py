"""Finds the earlier import that a file repeats or corrects.

A file that has changed under one name may be a correction, or a new measurement that a tool wrote over the last. To
take a correction for a measurement would pool it with the mistake, and the reverse would lose a result.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchproof.errors import InputError
from benchproof.importers.author_facts import AuthorFacts
from benchproof.importers.facts import Facts
from benchproof.importers.reading import ReadFile
from benchproof.importers.store.index import EarlierFile
from benchproof.record.homes import without_homes
from benchproof.record.lineage import TYPED_BY_HAND
from benchproof.record.secrets import MASK
from benchproof.text import wording

Changed = Literal["replace", "add"]


@dataclass(frozen=True)
class Matches:
    replaced: dict[str, EarlierFile]  # the import that each file takes the place of, by the file's name
    added: dict[str, EarlierFile]  # likewise, the latest import of its name that it stands beside


def earlier_imports(
    files: list[ReadFile], earlier: list[EarlierFile], root: Path, author: AuthorFacts, changed: Changed | None
) -> Matches:
    """`changed` is the user's word on files that have changed."""
    unclaimed = _Unclaimed(earlier, root)

    def twins(file: ReadFile) -> list[EarlierFile]:
        may_repeat = file.day_that_sets_it_apart and changed != "replace"
        return [twin for twin in unclaimed.twins(file) if not (may_repeat and _is_of_another_day(file, twin))]

    for file in files:
        unclaimed.claim(file, (twin for twin in twins(file) if twin.entry.path == file.name))
    for file in files:
        unclaimed.claim(file, twins(file))
    for file in files:
        unclaimed.claim(file, (one for one in unclaimed.namesakes(file) if _is_edit(file, one, changed)))
    added, unclear = {}, []
    for file in files:
        if file.name in unclaimed.matches or not (namesakes := unclaimed.namesakes(file)):
            continue
        if changed == "replace":
            unclaimed.claim(file, sorted(namesakes, key=lambda one: _is_said_to_differ(file, one, author)))
        elif changed == "add" or all(_is_another_measurement(file, one, author) for one in namesakes):
            added[file.name] = namesakes[0]
        else:
            unclear.append(file.name)
    if unclear:
        raise InputError(
            f"Imported before under the same name, with other results: {wording.listing(unclear, 6)}. Give --replace "
            "if this corrects the earlier import, or --add if it is a new measurement. Nothing was imported."
        )
    return Matches(unclaimed.matches, added)


class _Unclaimed:
    """The earlier files that no file has taken the place of yet."""

    def __init__(self, earlier: list[EarlierFile], root: Path) -> None:
        self.matches: dict[str, EarlierFile] = {}
        self._root = root
        self._by_hash: dict[str | None, list[EarlierFile]] = {}
        self._by_name: dict[str, list[EarlierFile]] = {}
        for one in earlier:
            self._by_hash.setdefault(one.entry.source.sha256, []).append(one)
            self._by_name.setdefault(_last_part(one.entry.path), []).append(one)

    def twins(self, file: ReadFile) -> list[EarlierFile]:
        return self._by_hash.get(file.sha256, [])

    def namesakes(self, file: ReadFile) -> list[EarlierFile]:
        """The latest first."""
        named = reversed(self._by_name.get(_last_part(file.name), []))
        return [one for one in named if _is_same_path(file.name, one.entry.path, self._root)]

    def claim(self, file: ReadFile, candidates: Iterable[EarlierFile]) -> None:
        """A file that has no match yet takes the first."""
        if file.name not in self.matches and (match := next(iter(candidates), None)):
            self.matches[file.name] = match
            self._by_hash[match.entry.source.sha256].remove(match)
            self._by_name[_last_part(match.entry.path)].remove(match)


def _last_part(name: str) -> str:
    return name.rpartition("/")[2]


def _is_same_path(name: str, earlier: str, root: Path) -> bool:
    """The name of a file from outside the project has only as many folders as its import needed."""
    longer, shorter = sorted((f"/{name}", f"/{earlier}"), key=len, reverse=True)
    return name == earlier or (longer.endswith(shorter) and not ((root / name).exists() and (root / earlier).exists()))


def _is_edit(file: ReadFile, earlier: EarlierFile, changed: Changed | None) -> bool:
    """It still has one of its results. One that still has them all has only grown, whatever the user says."""
    if file.day_that_sets_it_apart and _is_of_another_day(file, earlier):
        return False
    before = Counter(earlier.entry.results)
    shared = before & Counter(file.results)
    return bool(shared) and (shared == before or changed != "add")


def _is_another_measurement(file: ReadFile, earlier: EarlierFile, author: AuthorFacts) -> bool:
    """A companion has no results of its own, and follows those beside it."""
    if all(row.companion for row in file.rows) or _is_said_to_differ(file, earlier, author):
        return True
    if _is_of_another_day(file, earlier):
        return True
    rounds = [row for row in file.rows if row.scope == "round"]
    starts = {row.facts.get("started") for row in rounds}
    if not starts or None in starts or file.format in TYPED_BY_HAND:  # there a time may be what was corrected
        return False
    before = {earlier.run.round(name).started for name in earlier.entry.rounds}
    return bool(before) and None not in before and before.isdisjoint(starts)


def _is_of_another_day(file: ReadFile, earlier: EarlierFile) -> bool:
    """By the date in its path, unless that is just what the earlier file's name has."""
    if file.path_date is None or file.path_date.text in earlier.entry.path:
        return False
    before = {placement.started[:10] for placement in earlier.entry.placements if placement.started}
    return bool(before) and before.isdisjoint(reading[:10] for reading in file.path_date.readings.values())


def _is_said_to_differ(file: ReadFile, earlier: EarlierFile, author: AuthorFacts) -> bool:
    """Whether the command gives the file another name, load, round, day or setting than its namesake has."""
    given = [author.facts_for(row, file.from_path) for row in file.rows]
    before = [*(one.facts for one in earlier.entry.placements), *({"variant": name} for name in earlier.entry.checked)]
    for key in author.values:
        now, then = (set(_values(key, all_facts)) for all_facts in (given, before))
        if now and then and now.isdisjoint(then):
            return True
    return False


def _values(key: str, all_facts: list[Facts]) -> Iterator[str]:
    """A tag says nothing of the value that was typed."""
    texts = (str(facts[key]) for facts in all_facts if facts.get(key) is not None)
    return (without_homes(text).casefold() for text in texts if MASK not in text)
