"""Reads a file's name, or a tag: which of its parts are a repeat, a date, the load or a length, and which are left.

A part is taken for the load or a length only if the file's results bear that out. A number with no word to explain it
is judged with the same number of all the other names.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from benchproof.importers.facts import canonical, is_known
from benchproof.importers.grouping.lengths import Length
from benchproof.importers.grouping.placement import Placement

Kind = Literal[
    "word", "number", "filler", "when", "round", "concurrency", "rate", "requests", "input_tokens", "output_tokens"
]

_SIZE = r"(?:[-_]?(?:len|length|tokens))?"
_KEYS: dict[Kind, str] = {
    "concurrency": r"(?:max[-_]?)?(?:concurrency|concurrent|conc|con)|cc|c|users?|u|clients?|streams",
    "rate": r"(?:request[-_]?)?rate|qps|rps|rr",
    "requests": r"(?:num[-_]?)?(?:prompts|requests|reqs?)|np|n",
    "input_tokens": rf"(?:random[-_])?(?:input|in){_SIZE}|isl|il|i",
    "output_tokens": rf"(?:random[-_])?(?:output|out){_SIZE}|osl|ol|o",
    "round": r"run(?:[-_]?number)?|round|repeat|repetition|rep|trial|try|attempt|iteration|iter|seed|job",
}
_VALUE = r"\d{1,9}(?:\.\d{1,9})?k?|inf"
_DAY = r"(?:0[1-9]|1[0-2])[-_.]?(?:0[1-9]|[12]\d|3[01])"
_MONTH = r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"  # noqa: E501
_WHEN = (
    rf"(?:20\d\d[-_.]?{_DAY}|\d\d[-_.]\d\d[-_.]20\d\d|2\d{_DAY}(?=[-_t]\d{{6}}))"
    r"(?:[-_ t]?(?:[01]\d|2[0-3])[-_.:]?[0-5]\d[-_.:]?[0-5]\d(?:\.\d+)?z?|[-_ t](?:[01]\d|2[0-3])[-_:h][0-5]\d)?",
    r"1\d{9}(?:\d{3})?(?:\.\d+)?",  # Unix time
    rf"(?<=sglang_){_DAY}",  # as SGLang names its files
    r"time_\d+s",  # how long it took, as genai-bench names them
    rf"{_MONTH}[-_ ]?\d\d?|\d\d?{_MONTH}|(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<=slurm-)\d+",  # ids, which are as new each time as a date
)
_FORMS: list[tuple[Kind, re.Pattern[str]]] = [
    (kind, re.compile(rf"(?:{form})(?![^\W_]|\.\d)", re.IGNORECASE))
    for kind, form in (
        *(("when", form) for form in _WHEN),
        *((kind, rf"(?:{keys})[-_= ]?({_VALUE})") for kind, keys in _KEYS.items()),
        *((kind, rf"({_VALUE})(?:{keys})") for kind, keys in _KEYS.items()),
        ("round", r"(?<=\()(\d+)(?=\))"),
        ("number", r"r?(\d{1,9}(?:\.\d+)?|inf)"),
    )
]
_BOTH_LENGTHS = re.compile(r"(\d+k)(\d+k)(?![^\W_])", re.IGNORECASE)
_WORD = re.compile(r"[^\W_](?:[^\W_]|\+|\.(?=\d))*")
_SUFFIX = re.compile(r"(?:\.(?:[a-z]{2,6}))?(?:\.gz)?$", re.IGNORECASE)
# What people and tools call any file of results.
_FILLER = re.compile(
    r"results?|out|outputs?|logs?|data|raw|bench(marks?)?|serving|summary|detail(s|ed)|copy|runs?|profile|export"
    r"|aiperf|individual|responses|artifacts",
    re.IGNORECASE,
)
# A number after one of these is its value, however the numbers of the other names run.
_SETTING = re.compile(r"[tpde]p|bs|batch|size|gpus?|nodes?|threads|slots|k|mtp|v|rank|seqs|workers", re.IGNORECASE)
_COUNTED = re.compile(r"gpus?|nodes?|replicas?|threads?|slots?|workers?|bits?|ways?", re.IGNORECASE)
_A_SETTING = "="
# These name a set-up, and take no value.
OF_A_SETUP = re.compile(r".*\d.*|vllm|sglang|trt\w*|tensorrt\w*|tgi|ollama|llamacpp|base(line)?|old|new|before|after")
_SHORTEST_UNCHECKED = 8  # out_1.json is no reply of one token


@dataclass(frozen=True)
class NamePart:
    kind: Kind
    text: str
    start: int
    value: float | None = None
    value_at: tuple[int, int] = (0, 0)  # within the name

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class ReadName:
    text: str
    parts: Sequence[NamePart] = ()

    @property
    def words(self) -> list[NamePart]:
        """What nothing explains, each once."""
        return list({part.text.casefold(): part for part in self.parts if part.kind == "word"}.values())

    @property
    def guessed_repeats(self) -> list[str]:
        """The numbers that no word calls a repeat."""
        return [part.text for part in self.parts if part.kind == "round" and part.text.isdecimal()]

    def value(self, kind: Kind) -> float | None:
        values = {part.value for part in self.parts if part.kind == kind}
        return values.pop() if len(values) == 1 else None

    def spelt(self, words: Sequence[NamePart]) -> str:
        """As one name. Words that stand side by side keep their underscore."""
        ends = {word.end for word in words}
        joints = ("_" if word.start - 1 in ends and self.text[word.start - 1] == "_" else "-" for word in words)
        return "".join(joint + word.text for joint, word in zip(joints, words, strict=True))[1:]


def read_names(results: Mapping[str, Sequence[Placement]], are_files: bool) -> dict[str, ReadName]:
    """`results` has those that go by each name."""
    parts = {name: list(_parts(_SUFFIX.sub("", name) if are_files else name, own)) for name, own in results.items()}
    slots: dict[tuple[str, int], list[tuple[str, int]]] = {}
    for name, own in parts.items():
        for count, index in enumerate(index for index, part in enumerate(own) if part.kind == "number"):
            slots.setdefault((_owner(name, own, index), count), []).append((name, index))
    unexplained: dict[int, dict[str, list[tuple[str, int]]]] = {}
    for (owner, count), places in slots.items():
        kind = None if owner == _A_SETTING else _equal_in_all([(parts[n][i].value, results[n]) for n, i in places])
        if kind is None and owner != _A_SETTING:
            unexplained.setdefault(count, {})[owner] = places
        for name, index in places:
            parts[name][index] = replace(parts[name][index], kind=kind or "word")
    for by_owner in unexplained.values():
        places = [place for own in by_owner.values() for place in own]
        # After one plain word alone, as in eagle_1 and eagle_2, a number is as likely to be that word's value.
        free = len(by_owner) > 1 or all(owner in ("", "r") or OF_A_SETUP.fullmatch(owner) for owner in by_owner)
        for name, index in places if free and _counts_up({parts[n][i].value for n, i in places}) else ():
            parts[name][index] = replace(parts[name][index], kind="round")
    return {name: ReadName(name, own) for name, own in parts.items()}


def _parts(text: str, results: Sequence[Placement]) -> Iterator[NamePart]:
    position = 0
    while word := _WORD.search(text, position):
        found = next(_readings(text, word.start(), results), None)
        found = found or [NamePart("filler" if _FILLER.fullmatch(word[0]) else "word", word[0], word.start())]
        yield from found
        position = found[-1].end


def _readings(text: str, start: int, results: Sequence[Placement]) -> Iterator[list[NamePart]]:
    if both := _BOTH_LENGTHS.match(text, start):
        sides: tuple[Kind, Kind] = ("input_tokens", "output_tokens")
        pair = [
            NamePart(kind, both[i], both.start(i), _value(both[i]), both.span(i)) for i, kind in enumerate(sides, 1)
        ]
        if all(_may_be(part, results) for part in pair):
            yield pair
    for kind, form in _FORMS:
        if match := form.match(text, start):
            part = NamePart(kind, match[0], start, *((_value(match[1]), match.span(1)) if form.groups else ()))
            if _may_be(part, results):
                yield [part]


def _value(text: str) -> float:
    value = float(text.lower().removesuffix("k")) * (1024 if text[-1] in "kK" else 1)
    return int(value) if value.is_integer() else value


def _may_be(part: NamePart, results: Sequence[Placement]) -> bool:
    """Whether some result states that value, or leaves room for it."""
    if part.value is None or part.kind in ("round", "number"):
        return True
    if part.kind != "rate" and not (isinstance(part.value, int) and part.value > 0):
        return False
    return any(_is(part.kind, part.value, result) or _leaves_room(part.kind, part.value, result) for result in results)


def _is(kind: Kind, value: float | None, one: Placement) -> bool:
    if kind in ("concurrency", "rate"):
        return value == (getattr(one.cell, kind) or float("inf"))
    if kind == "requests":
        return value in (one.prompts, one.asked.get(kind))
    stated = (one.asked.get(kind), one.asked.get(f"most_{kind}"), one.cell.length if kind == "input_tokens" else None)
    counted = _counted(kind, one)
    return value in stated or bool(value and counted and abs(counted.mean - value) <= 0.01 * value + (value > 32))


def _leaves_room(kind: Kind, value: float, one: Placement) -> bool:
    """Lengths are often drawn below the one that was asked for, a template adds some, and a reply may end early."""
    if kind in ("concurrency", "rate"):
        return value > 0 and one.cell.concurrency is None and one.cell.rate is None
    if kind == "requests":
        return one.prompts is not None and 0.8 * value <= one.prompts <= value
    if {kind, f"most_{kind}"} & one.asked.keys() or (kind == "input_tokens" and one.cell.length):
        return False
    if (counted := _counted(kind, one)) is None:
        return value >= _SHORTEST_UNCHECKED
    return (
        0.4 * value <= counted.mean <= 1.1 * value + min(value, 100)
        if kind == "input_tokens"
        else counted.mean <= value + 1
    )


def _counted(kind: Kind, one: Placement) -> Length | None:
    return one.lengths.input if kind == "input_tokens" else one.lengths.output


def _owner(name: str, parts: list[NamePart], index: int) -> str:
    """The word that a number follows, within one folder's or file's name; or that it is a setting's value."""
    part, before, after = parts[index], parts[index - 1] if index else None, next(iter(parts[index + 1 :]), None)
    if part.text[0] in "rR":
        return "r"
    word = before.text.casefold() if before and before.kind == "word" else ""
    joint = name[before.end : part.start] if before else ""
    counted = after and after.start == part.end + 1 and _COUNTED.fullmatch(after.text)
    if counted or "=" in joint or _SETTING.fullmatch(word) or ("/" not in joint and is_known(canonical(word))):
        return _A_SETTING
    return "" if "/" in joint else word


def _equal_in_all(numbers: list[tuple[float | None, Sequence[Placement]]]) -> Kind | None:
    kinds = (kind for kind in _KEYS if kind != "round")
    return next((k for k in kinds if all(any(_is(k, value, one) for one in own) for value, own in numbers)), None)


def _counts_up(values: set[float | None]) -> bool:
    """The first of some repeats often has no number."""
    return len(values) > 1 and any(values == set(range(first, first + len(values))) for first in (0, 1, 2))
