"""Reads a file's name, or a tag: which parts are a repeat, a date, a runner, the load or a length, and which are left.

A part is taken for the load or a length only if the file's results bear that out. A number with no word to explain it
is judged with the same number of all the other names.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from benchproof.importers.facts import canonical, identity, is_known
from benchproof.importers.grouping.lengths import Length
from benchproof.importers.grouping.placement import Placement
from benchproof.text.dates import dates_in, moment

Quantity = Literal["concurrency", "rate", "requests", "input_tokens", "output_tokens", "depth"]
Kind = Literal["word", "number", "filler", "when", "round", "aside", Quantity]
Place = tuple[str, int]  # a name, and the index of one of its parts

_SIZE = r"(?:[-_]?(?:len|length|tokens))?"
_KEYS: dict[Kind, str] = {
    "concurrency": r"(?:max[-_]?)?(?:concurrency|concurrent|conc|con)|cc|c|users?|u|clients?|streams",
    "rate": r"(?:request[-_]?)?rate|qps|rps|rr",
    "requests": r"(?:num[-_]?)?(?:prompts|requests|reqs?)|np|n",
    "input_tokens": rf"(?:random[-_])?(?:input|in){_SIZE}|isl|il|i",
    "output_tokens": rf"(?:random[-_])?(?:output|out){_SIZE}|osl|ol|o",
    "depth": r"depth|d",
    "round": r"run(?:[-_]?number)?|round|repeat|repetition|rep|trial|try|attempt|iteration|iter|seed|job",
}
_VALUE = r"\d{1,9}(?:\.\d{1,9})?k?|inf"
# Beside dates, these say when it was.
_WHEN = (
    r"time_\d+s",  # how long it took, as genai-bench names them
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<=slurm-)\d+",  # ids, which are as new each time as a date
    r"runner[-_]?\d+",
)
# `week3` and `W37`. These say when only where the results' own dates put them in order.
_PERIOD = re.compile(r"(?:(?:week|wk|day|night|month|sprint)[-_ ]?\d{1,3}|w(\d\d?))(?![^\W_]|\.\d)", re.IGNORECASE)
_RELEASE = r"(?:[-_.]?(?:post|dev|rc)\d+)"
# 0.4.6.post5, v1_2_0 and 0-10-1. One with nothing but dots is a single word anyway.
_VERSIONS = (rf"v?\d+(?:\.\d+)+{_RELEASE}+", rf"(?:v\d\d?|0)(?:_\d\d?_|-\d\d?-)\d\d?{_RELEASE}*")
_SPELLINGS: list[tuple[Kind, Sequence[str]]] = [
    ("when", _WHEN),
    ("word", _VERSIONS),
    *((kind, [rf"(?:{keys})[-_= ]?({_VALUE})"]) for kind, keys in _KEYS.items()),
    *((kind, [rf"({_VALUE})(?:{keys})"]) for kind, keys in _KEYS.items()),
    ("round", [r"(?<=\()(\d+)(?=\))"]),
    ("number", [r"r?(\d{1,9}(?:\.\d+)?|inf)"]),
]
_FORMS = [
    (kind, re.compile(rf"(?:{form})(?![^\W_]|\.\d)", re.IGNORECASE)) for kind, forms in _SPELLINGS for form in forms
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
# A number that goes with one of these counts GPUs or bits, or is a version, even where it happens to equal the load.
_NEVER_THE_LOAD = re.compile(r"[tde]p|gpus?|nodes?|replicas?|v|fp|bf|int|q|bits?")
_MACHINE = re.compile(r"node|host|worker|machine|agent|pod")
_NUMBERED = re.compile(r"([a-z]*)(\d{1,9}k?)([a-z]*)", re.IGNORECASE)
_FEWEST_RUNNERS_POINTS = 3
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
    def undated_periods(self) -> list[str]:
        """Such as `week3`, where it is left to name a variant."""
        periods = (_PERIOD.match(self.text, word.start) for word in self.words)
        return [period[0] for period in periods if period and period[1] is None]

    @property
    def guessed_repeats(self) -> list[str]:
        """The numbers that no word calls a repeat."""
        return [part.text for part in self.parts if part.kind == "round" and part.text.isdecimal()]

    @property
    def set_aside(self) -> list[str]:
        """The numbers that no word explains, and that only the other names show to make no variant."""
        return [re.split(r"[-_/ ]", self.text[: part.end])[-1] for part in self.parts if part.kind == "aside"]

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
        are_whole = not any("." in parts[name][index].text for name, index in places)  # 1.0 and 2.0 are versions
        if free and are_whole and _counts_up({parts[name][index].value for name, index in places}):
            for name, index in places:
                parts[name][index] = replace(parts[name][index], kind="round")
    parts = _set_aside(parts, _repeating_the_file(parts, results))
    parts = _set_aside(parts, _numbering_runners(parts, results))
    return {name: ReadName(name, own) for name, own in parts.items()}


def _numbered_words(parts: Mapping[str, list[NamePart]]) -> dict[str, dict[Place, str]]:
    """The numbers that are still words, by the letters that they go with: `bs` for both `bs8` and `bs_8`."""
    found: dict[str, dict[Place, str]] = {}
    for name, own in parts.items():
        for index, part in enumerate(own):
            if part.kind == "word" and (match := _NUMBERED.fullmatch(part.text)):
                after = own[index + 1].text if own[index + 1 :] else ""
                beside = after if _COUNTED.fullmatch(after) else own[index - 1].text if index else ""
                letters = match[1] + match[3] or (beside if beside.isalpha() else "")
                found.setdefault(letters.casefold(), {})[name, index] = match[2]
    return found


def _repeating_the_file(parts: Mapping[str, list[NamePart]], results: Mapping[str, Sequence[Placement]]) -> set[Place]:
    """Numbers that vary, and are in every name that file's own load, depth or length. Results that differ in one are
    at different points, so leaving it out pools no two set-ups."""
    found: set[Place] = set()
    for letters, numbers in _numbered_words(parts).items():
        if len(set(numbers.values())) > 1 and not _NEVER_THE_LOAD.fullmatch(letters):
            cases = [(text, one) for (name, _), text in numbers.items() for one in results[name]]
            if any(all(_spells(kind, text, one) for text, one in cases) for kind in get_args(Quantity)):
                found |= numbers.keys()
    return found


def _spells(kind: Kind, number: str, one: Placement) -> bool:
    """`32k` may be 32,768 or 32,000."""
    return any(_is(kind, _value(text), one) for text in (number, number.lower().replace("k", "000")))


def _numbering_runners(parts: Mapping[str, list[NamePart]], results: Mapping[str, Sequence[Placement]]) -> set[Place]:
    """Small numbers that end a name or follow a word such as `node`, where a sweep's points are shared out among
    them: no two of them ever meet at a point, as the values of a setting would."""
    numbers: dict[Place, str] = {}
    for letters, own in _numbered_words(parts).items():
        is_setting = any(form.fullmatch(letters) for form in (_SETTING, _COUNTED, _NEVER_THE_LOAD))
        for (name, index), text in own.items():
            part = parts[name][index]
            is_last = part.text == text and all(later.kind in ("when", "filler") for later in parts[name][index + 1 :])
            is_machine = _MACHINE.fullmatch(letters) and name[: part.end].casefold().rstrip("0123456789-_").endswith(
                letters
            )
            if len(text) <= 2 and text.isdecimal() and (is_machine or (is_last and not is_setting)):
                numbers[name, index] = text
    sweeps: dict[str, dict[str, set[str]]] = {}
    for (name, index), text in numbers.items():
        words = [part.text for part in parts[name] if part.kind == "word" and part is not parts[name][index]]
        named = [part.value for part in parts[name] if part.kind in get_args(Quantity)]
        for one in results[name]:
            point = identity([one.cell.concurrency, one.cell.rate, one.cell.depth, named])
            sweeps.setdefault(identity(words), {}).setdefault(point, set()).add(text)
    if any(len(met) > 1 for points in sweeps.values() for met in points.values()):
        return set()
    shared_out = (
        len(points) >= _FEWEST_RUNNERS_POINTS and len(set[str]().union(*points.values())) > 1
        for points in sweeps.values()
    )
    return set(numbers) if any(shared_out) else set()


def _set_aside(parts: Mapping[str, list[NamePart]], places: set[Place]) -> dict[str, list[NamePart]]:
    """The letters stay words, since `vllm8` and `sglang8` are still two set-ups."""

    def split(part: NamePart) -> Iterator[NamePart]:
        match = _NUMBERED.fullmatch(part.text)
        assert match
        for group in filter(match.group, (1, 2, 3)):
            yield NamePart("aside" if group == 2 else "word", match[group], part.start + match.start(group))

    return {
        name: [
            piece for index, part in enumerate(own) for piece in (split(part) if (name, index) in places else [part])
        ]
        for name, own in parts.items()
    }


def _parts(text: str, results: Sequence[Placement]) -> Iterator[NamePart]:
    position = 0
    for when in (*(NamePart("when", spelt.text, spelt.start) for spelt in dates_in(text)), None):
        before = text[: when.start] if when else text
        while word := _WORD.search(before, position):
            found = next(_readings(before, word.start(), results), None)
            found = found or [NamePart("filler" if _FILLER.fullmatch(word[0]) else "word", word[0], word.start())]
            yield from found
            position = found[-1].end
        if when:
            yield when
            position = when.end


def _readings(text: str, start: int, results: Sequence[Placement]) -> Iterator[list[NamePart]]:
    if (period := _PERIOD.match(text, start)) and all(_is_dated_in(period, one) for one in results):
        yield [NamePart("when", period[0], start)]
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


def _is_dated_in(period: re.Match[str], one: Placement) -> bool:
    """A bare `w16` may count workers or bits, so it must be the result's week of the year, however that is counted."""
    when = moment(one.started)
    return when is not None and (period[1] is None or abs(int(period[1]) - when.isocalendar().week) <= 1)


def _value(text: str) -> float:
    value = float(text.lower().removesuffix("k")) * (1024 if text[-1] in "kK" else 1)
    return int(value) if value.is_integer() else value


def _may_be(part: NamePart, results: Sequence[Placement]) -> bool:
    """Whether some result states that value, or leaves room for it."""
    if part.value is None or part.kind in ("round", "number"):
        return True
    if part.kind == "depth":
        return any(_is("depth", part.value, result) for result in results)
    if part.kind != "rate" and not (isinstance(part.value, int) and part.value > 0):
        return False
    return any(_is(part.kind, part.value, result) or _leaves_room(part.kind, part.value, result) for result in results)


def _is(kind: Kind, value: float | None, one: Placement) -> bool:
    if kind in ("concurrency", "rate"):
        return value == (getattr(one.cell, kind) or float("inf"))
    if kind == "depth":
        return value == one.cell.depth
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
    kinds = get_args(Quantity)
    return next((k for k in kinds if all(any(_is(k, value, one) for one in own) for value, own in numbers)), None)


def _counts_up(values: set[float | None]) -> bool:
    """The first of some repeats often has no number."""
    return len(values) > 1 and any(values == set(range(first, first + len(values))) for first in (0, 1, 2))
