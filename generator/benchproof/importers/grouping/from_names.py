"""What names add to the files' own word: a load or a length that they don't state, and which set-up each is of.

Names that differ in more than a repeat, a date, the load or a length are of different set-ups, until the user says
otherwise.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from msgspec import structs

from benchproof.importers.facts import Facts, identity, split_in_name
from benchproof.importers.grouping.file_names import OF_A_SETUP, Kind, NamePart, ReadName, read_names
from benchproof.importers.grouping.placement import Placement
from benchproof.importers.parsing.pattern import Pattern
from benchproof.record.secrets import MASK
from benchproof.text import wording

_LOADS: tuple[Kind, ...] = ("concurrency", "rate")
_LENGTHS: tuple[Kind, ...] = ("input_tokens", "output_tokens")
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Naming:
    """A row's names."""

    file: ReadName
    tag: ReadName

    def value(self, kind: Kind) -> float | None:
        return self.tag.value(kind) or self.file.value(kind)


@dataclass
class NameReader:
    """Its lists are of all the report's rows, the `earlier` ones first."""

    earlier: list[Placement]
    namings: list[Naming]
    notes: list[str] = field(default_factory=list)  # for the page
    hints: list[str] = field(default_factory=list)  # for the terminal

    @classmethod
    def of(cls, earlier: list[Placement], found: list[Placement], files: Sequence[str]) -> "NameReader":
        by_file: dict[str, list[Placement]] = {}
        by_tag: dict[str, list[Placement]] = {}
        placements = [*earlier, *found]
        tags = ["" if MASK in (placement.tag or "") else placement.tag or "" for placement in placements]
        for one, file, tag in zip(placements, files, tags, strict=True):
            by_file.setdefault(file, []).append(one)
            by_tag.setdefault(tag, []).append(one)
        read_files, read_tags = read_names(by_file, are_files=True), read_names(by_tag, are_files=False)
        return cls(earlier, [Naming(read_files[file], read_tags[tag]) for file, tag in zip(files, tags, strict=True)])

    @property
    def _new(self) -> list[Naming]:
        return self.namings[len(self.earlier) :]

    def words(self) -> list[str]:
        """For each row, text that is equal where the names are of one set-up."""
        return [_key([*naming.tag.words, *naming.file.words]) for naming in self.namings]

    def with_facts(self, found: list[Placement]) -> list[Placement]:
        """Lengths are taken only if the names differ in them. Otherwise the counted ones do as well."""
        lengths = [tuple(naming.value(kind) for kind in _LENGTHS) for naming in self.namings]
        differ = len(set(lengths) - {(None, None)}) > 1
        taken_before = {own: _has_lengths(one) for one, own in zip(self.earlier, lengths, strict=False)}
        result, taken = [], dict[str, None]()
        for one, naming, own in zip(found, self._new, lengths[len(self.earlier) :], strict=True):
            load = {kind: value for kind in _LOADS if (value := naming.value(kind)) not in (None, float("inf"))}
            load = load if one.cell.concurrency is None and one.cell.rate is None else {}
            asked = {
                kind: value
                for kind, value in zip(_LENGTHS, own, strict=True)
                if value and taken_before.get(own, differ) and not _states(one, kind)
            }
            taken |= dict.fromkeys((*load, *asked))
            result.append(structs.replace(one.at(**load), asked=one.asked | asked))
        if taken:
            self.notes.append(f"The files' names give what the files don't state: {wording.listing(taken)}.")
        return result

    def with_variants(self, found: list[Placement], free: Sequence[bool]) -> list[Placement]:
        """`found` have their workloads. `free` are those whose variant the user has not named."""
        placements, count = [*self.earlier, *found], len(self.earlier)
        of_workloads = self._workload_words(placements)

        def left(name: ReadName) -> list[NamePart]:
            return [word for word in name.words if word.text.casefold() not in of_workloads]

        tags = [naming.tag.spelt(left(naming.tag)) for naming in self.namings]
        words = [left(naming.file) for naming in self.namings]
        setups = [
            identity([p.cell.group, p.given_variant, _own_word(p, naming), tag.casefold()])
            for p, naming, tag in zip(placements, self.namings, tags, strict=True)
        ]
        kinds: dict[str, set[str]] = {}
        for setup, own in zip(setups, words, strict=True):
            kinds.setdefault(setup, set()).add(_key(own))
        # Where names tell some set-ups apart, they name all of them.
        needed, shared = any(len(own) > 1 for own in kinds.values()), _shared_ends(words)
        names = {(setups[i], _key(words[i])): one.named for i, one in enumerate(self.earlier)}
        result, apart, pooled = [], dict[str, tuple[ReadName, list[NamePart]]](), dict[str, None]()
        for i, (one, is_free) in enumerate(zip(found, free, strict=True), count):
            file = self.namings[i].file
            telling = _telling(file, words[i], *shared) if needed else []
            if is_free:
                name = "-".join(filter(None, (tags[i], file.spelt(telling))))[:_LONGEST_NAME] or None
                one = structs.replace(one, named=names.setdefault((setups[i], _key(words[i])), name))
                apart |= {file.text: (file, telling)} if len(kinds[setups[i]]) > 1 else {}
            elif telling and len(kinds[setups[i]]) > 1:
                pooled[file.spelt(telling)] = None
            result.append(one)
        self._tell(apart, pooled, of_workloads)
        return result

    def _workload_words(self, placements: list[Placement]) -> set[str]:
        """Such as `short` and `long`: all the names of some workloads have it, and no other name."""
        by_workload: dict[str, set[frozenset[str]]] = {}
        for one, naming in zip(placements, self.namings, strict=True):
            own = frozenset(word.text.casefold() for word in (*naming.tag.words, *naming.file.words))
            by_workload.setdefault(one.base_workload, set()).add(own)
        always = [frozenset.intersection(*own) for own in by_workload.values()]
        partly = [frozenset().union(*own) - every for own, every in zip(by_workload.values(), always, strict=True)]
        words = frozenset().union(*always).difference(frozenset.intersection(*always), *partly)
        return set() if any(map(OF_A_SETUP.fullmatch, words)) else set(words)

    def _tell(
        self, apart: dict[str, tuple[ReadName, list[NamePart]]], pooled: dict[str, None], of_workloads: set[str]
    ) -> None:
        if apart:
            names = wording.listing((file.spelt(own) or "the rest" for file, own in apart.values()), 8)
            self.notes.append(f"Only the files' names tell these set-ups apart, and not how they differ: {names}.")
            pattern = _pattern(list(apart.values()))
            proposal = f"The names were read as --pattern '{pattern}'. Give another" if pattern else "Give a --pattern"
            self.hints.append(f"{proposal} to read them otherwise, or --variant NAME if they are repeats.")
        if periods := [period for file, _ in apart.values() for period in file.undated_periods]:
            self.hints.append(
                f"Nothing gives a date to {wording.listing(periods, 3)}, so they are variants, and no history. For a "
                "history, put a date such as 2026-01-05 in each of those names, and import them into a new report."
            )
        if len(pooled) > 1:
            self.notes.append(
                f"Files whose names differ ({wording.listing(pooled, 8)}) are one set-up on the author's word."
            )
        if numbers := [number for naming in self._new for number in naming.file.guessed_repeats]:
            self.notes.append(
                f"Numbers that count up in the files' names were taken for repeats: {wording.listing(numbers)}."
            )
        if parts := [part for naming in self._new for name in (naming.file, naming.tag) for part in name.set_aside]:
            self.notes.append(
                "These parts of names repeat the load, a depth or a length, or number a runner, and make no variant: "
                f"{wording.listing(parts, 6)}."
            )
        if of_workloads:
            self.hints.append(f"Taken for names of workloads, not set-ups: {wording.listing(sorted(of_workloads), 8)}.")


def _own_word(one: Placement, naming: Naming) -> Facts:
    """Its settings, less a count of GPUs that only repeats its name."""
    is_repeated = "tensor_parallel" not in one.setup and one.setup.get("gpus") == split_in_name(naming.file.text)
    return {key: value for key, value in one.setup.items() if key != "gpus" or not is_repeated}


def _key(words: Sequence[NamePart]) -> str:
    return " ".join(word.text.casefold() for word in words)


def _states(one: Placement, kind: Kind) -> bool:
    return bool({kind, f"most_{kind}"} & one.asked.keys() or (kind == "input_tokens" and one.cell.length))


def _has_lengths(one: Placement) -> bool:
    return any(_states(one, kind) for kind in _LENGTHS)


def _shared_ends(all_words: list[list[NamePart]]) -> tuple[int, int]:
    """How many words all the names begin with, and how many more they end with."""

    def shared(names: set[tuple[str, ...]]) -> int:
        return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))))

    names = {tuple(_key(own).split()) for own in all_words}
    first = shared(names)
    return first, shared({name[first:][::-1] for name in names})


def _telling(name: ReadName, words: list[NamePart], first: int, last: int) -> list[NamePart]:
    """The words between the shared ends. A number keeps the word before it, and so does a name with no other."""
    own = words[first : len(words) - last]
    if first and (not own or re.fullmatch(r"r?[\d.]+", own[0].text)):
        before = words[first - 1]
        return own if "/" in name.text[before.end : own[0].start if own else None] else [before, *own]
    return own or words[-1:]


def _pattern(names: list[tuple[ReadName, list[NamePart]]]) -> str | None:
    """One that gives every name its variant, if the first name's shape is that of all."""
    first, telling = names[0]
    if not telling:
        return None
    text, position = "", first.text.rfind("/", 0, telling[0].start) + 1
    for start, end, piece in _fields(names):
        if start >= position:
            text, position = text + first.text[position:start] + piece, end
    text = re.sub(r"\*(?:[-_. ]\*)+", "*", text + first.text[position:])
    try:
        pattern = Pattern(text, path=True)
    except ValueError:
        return None
    found = ((pattern.match(name.text) or {}).get("variant") for name, _ in names)
    wanted = (name.text[own[0].start : own[-1].end] if own else "" for name, own in names)
    return text if list(found) == list(wanted) and "'" not in text else None


def _fields(names: list[tuple[ReadName, list[NamePart]]]) -> Iterator[tuple[int, int, str]]:
    """The spans of the first name that vary, each with what stands for it."""
    (first, telling), seen = names[0], set[str]()
    everywhere = set.intersection(*({part.text for part in name.parts} for name, _ in names))
    for part in first.parts:
        if part == telling[0]:
            yield part.start, telling[-1].end, "{variant}"
        elif part.kind in (*_LOADS, *_LENGTHS, "round") and part.kind not in seen and "k" not in part.text.lower():
            seen.add(part.kind)
            yield *part.value_at, f"{{{part.kind}}}"
        elif part.text not in everywhere:
            yield part.start, part.end, "*"
