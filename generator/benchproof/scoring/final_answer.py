"""Finds the answer that a reply settles on, without knowing which is right. So no reply can pass by naming many.

Reasoning is dropped. An answer that the reply marks as such counts first; failing that, the one that it ends on.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from string import ascii_uppercase

from benchproof.text.numerals import readings

MOST_CHARS = 20_000  # of a reply's end, which bounds the time that a build spends on one
MOST_MARKS = 20  # of each kind, likewise
_USUAL_LETTERS = ascii_uppercase[:10]

_THINKING = re.compile(r"<(?:think|thinking|reasoning)>|\[THINK\]")
_THOUGHT = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]|<\|channel\|>final<\|message\|>")
_LATEX = (
    (r"\\(?:text|textbf|mathbf|mathrm|mbox)\s*\{([^{}]*)\}", r"\1"),
    (r"\\[dt]?frac\s*\{(-?\d+)\}\s*\{(\d+)\}", r"\1/\2"),
    (r"\{,\}", ","),
    (r"\\[,!()\[\]]|\\(?=[$% ])|\^\{?\\circ\}?", ""),
)
# Each match ends where the answer begins, unless it holds it. True: the mark says that the answer is the final one.
_MARKS = (
    (True, re.compile(r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}")),
    (True, re.compile(r"<answer>([^<]*)</answer>", re.IGNORECASE)),
    (True, re.compile(r'"(?:final_)?answer"\s*:\s*("[^"\n]*"|[^\s,}]+|\[)', re.IGNORECASE)),
    (True, re.compile(r"(?<!#)####[ \t]*(?=[^\n]{0,200}\Z|[-$]*\d[\d,]*(?:\.\d+)?[ \t]*\n)(?!(?i:(?:final )?answer))")),
    (True, re.compile(r"\bfinal answer\b[*_ ]*(?:is\b|[:=]|(?=\n))[:*_\s]*", re.IGNORECASE)),
    (
        False,
        re.compile(
            r"(?:\banswer(?: to [^\n.:]{1,40}?)?|\b(?:correct|best|right) (?:option|choice))"
            r"[*_ ]*(?:(?:is|would be|must be|should be)\b|[:=]|(?=\n))[:*_\s]*",
            re.IGNORECASE,
        ),
    ),
)
_CORRECTION = re.compile(
    r"\b(?:wait|actually|mistake|sorry|oops|wrong|incorrect|correction|error|no[,.])", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_ASIDE = re.compile(r"\b(?:because|since|as|which|not|rather than|instead of)\b|\s\(", re.IGNORECASE)
_HEDGED = re.compile(
    r"\b(?:or|maybe|perhaps|possibly|alternatively|(?:could|might|may)(?: also| even)? be)"
    r"(?:[\s,:*($]|it is|it's|even|about|option)*\Z",
    re.IGNORECASE,
)
_DENIED = re.compile(
    r"(?:\bnot|n't(?: be)?|\bnever|\b(?:rule[sd]? out|eliminate|exclude|except))[\s*($]*(?:option )?\Z", re.IGNORECASE
)
_REJECTED = re.compile(r"[)*\s]*(?:is (?:wrong|incorrect|false|not (?:the )?(?:correct|right|answer))|can't be)\b")
_TAKEN_BACK = re.compile(r"\b(?:wait|actually|sorry|oops|correction|no[,.])", re.IGNORECASE)
# What follows one of these, within its clause, is somebody's opinion or a supposition.
_SUPPOSED = re.compile(
    r"\b(?:if|whether|suppos\w+|assum\w+|to think|(?:some|others|many)(?: \w+)? (?:say|think)|false|not true)"
    r"\b[^,.:;\n]*\Z",
    re.IGNORECASE,
)
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_COUNT = re.compile(
    rf"(?<![\w-])({'|'.join(_COUNTS)})(?![\w-]| (?:hundred|thousand|dozen|half|thirds?|quarters?))", re.IGNORECASE
)
_JOINED = re.compile(r"(?:[\s,;/&|*_`'\"$%()\[\]–-]|\b(?:or|and|to|option)\b|\\quad|\.(?=\s))*", re.IGNORECASE)
_NUMBERING = re.compile(r"^[ \t]*(?:\d{1,2}[.)]|[-*•])[ \t]+(?=\S)", re.MULTILINE)
_NUMBER = re.compile(
    r"(?<![A-Za-z\d_.^])(?P<minus>(?<![)\d])-|(?<![\d)] )(?i:negative|minus) )?"
    r"[$€£]?(?P<digits>\d(?:[\d,.]*\d)?(?:e[-+]?\d{1,2}\b)?|\.\d+)"
    r"(?:/(?P<under>[1-9]\d{0,20})(?![\d.,]*\d))?(?: (?P<scale>thousand|million|billion)\b)?"
)
_SCALES = {None: 1, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_OPERATOR_BEFORE = re.compile(
    r"(?:(?:\d\s*(?:[+×÷/]|\*(?!\*)|\\times|\\cdot)|[√^]|sqrt)[\s({]*|\d:|(?:[<≤≥±]|\w >|\b\w>)\s*"
    r"|\b(?:(?:more|less|fewer|greater) than|at (?:least|most)) \$?)\Z"
)
_OPERATOR_AFTER = re.compile(
    r"\s*(?:[\^√π]|\\(?:sqrt|pi|times|cdot)\b|[+×÷/x]\s*\d)|:\d|[kKxMB]\b|!\}"
    r"| ?(?:hours?|minutes?|days?|years?|feet|foot|pounds?|dollars?) (?:and )?\d"
)
# A capital alone is a letter of choice, but for the words "A" and "I" inside a sentence.
_LETTER = re.compile(
    r"(?<![A-Za-zÀ-ž\d_'’-])(?![AI](?:['’]| (?!(?:or|and|is|because)\b)[a-z]))([A-Z])(?![A-Za-zÀ-ž\d_'’-]|\.[A-Z])"  # noqa: RUF001
    r"|\(([a-z])\)|\A[\s*]*([a-z])(?:\)|[.*\s]*\Z)"
)
_CONCLUDING = re.compile(r"[)*\s]*is (?:the )?(?:correct|right|best)\b")
_DECORATION = " \t\n*_`\"'“”‘’«».,;:!。"  # noqa: RUF001
_IS = re.compile(r"(?:\b(?:is|are|was|were)|\b[Ii]t's) (?:indeed |actually |of course |called )?")
_ALTERNATIVES = re.compile(r"\b(?:or|either|maybe|perhaps|possibly)\b", re.IGNORECASE)

Value = Fraction | str


class Undecided(Exception):
    """The reply gives no one answer. The message says why."""


@dataclass(frozen=True)
class _Mention:
    value: Value
    start: int
    end: int


@dataclass(frozen=True)
class _Mark:
    final: bool
    start: int
    end: int  # of the words that it marks


def final_number(reply: str) -> Fraction:
    """Raises Undecided."""
    text = _NUMBERING.sub("", _spoken(reply))
    if len({word.lower() for word in _COUNT.findall(text)}) == 1 and not re.search(r"\d|ty\b|hundred", text):
        text = _COUNT.sub(lambda word: str(_COUNTS.index(word[0].lower())), text)
    found = list(_numbers(text))
    chosen = _marked(text, lambda mark: _result(text, _within(found, mark))) or _unmarked_number(text, found)
    _stand_alone(text, chosen, found)
    if _OPERATOR_BEFORE.search(_before(text, chosen)) or _OPERATOR_AFTER.match(text, chosen.end):
        raise Undecided("its answer is not a plain number")
    return Fraction(chosen.value)


def final_choice(reply: str, choices: Sequence[str] = ()) -> str:
    """A capital letter. Given the `choices`, a choice's own words stand for its letter. Raises Undecided."""
    text = _spoken(reply)
    letters = ascii_uppercase[: len(choices)] or _USUAL_LETTERS
    by_words = {plain(choice): letter for letter, choice in zip(letters, choices, strict=False)}
    found = list(_letters(text, letters))

    def read(mark: _Mark) -> _Mention | None:
        words = text[mark.start : mark.end]
        own = [
            _Mention(letter.value, mark.start + letter.start, mark.start + letter.end)
            for letter in _letters(words, letters)
        ]
        spelt = by_words.get(plain(words)) if len(plain(words)) > 1 or not own else None
        return _Mention(spelt, mark.start, mark.end) if spelt else next(iter(own), None)

    chosen = _marked(text, read)
    if chosen is None:
        # "It is B" names a letter, even where a choice reads "B".
        endings = (words for words in _endings(text) if words in by_words and (len(words) > 1 or not found))
        spelt = next((_Mention(by_words[words], 0, len(text)) for words in endings), None)
        chosen = spelt or _unmarked_choice(text, found)
    _stand_alone(text, chosen, found)
    _refuse_a_recital(text, chosen, found)
    if (quoted := by_words.get(plain(text[chosen.end :].partition("\n")[0].lstrip(")")), chosen.value)) != chosen.value:
        raise Undecided(f"it gave the letter {chosen.value} with the words of {quoted}")
    return str(chosen.value)


def final_text(reply: str) -> list[str]:
    """The answer as `plain` spells it, with and without the sentence around it. Raises Undecided."""
    text = _spoken(reply)

    def read(mark: _Mark) -> _Mention | None:
        words = plain(text[mark.start : mark.end])
        return _Mention(words, mark.start, mark.end) if words else None

    if (chosen := _marked(text, read)) is None:
        if not plain(text):
            raise Undecided("it gave no answer")
        return list(_endings(text))
    following = text[chosen.end :].lstrip(_DECORATION + "}")
    if _ALTERNATIVES.match(following) or _TAKEN_BACK.match(following) or _is_listed(text, chosen):
        raise Undecided("it gave several answers")
    # A full stop may be part of the answer, as in "St. Louis".
    return [str(chosen.value), plain(text[chosen.start :].partition("\n")[0])]


def plain(text: str) -> str:
    """Without what doesn't change an answer: case, spacing, emphasis, quotes and a closing stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("**", "").split()).strip(_DECORATION)


def bare(text: str) -> str:
    """As `plain`, and without an article."""
    return re.sub(r"^(?:the|an?) (?=\w\w)", "", plain(text))


def is_marked(reply: str) -> bool:
    """Whether it says which of its words are the answer, or has no others."""
    text = _normal(_THOUGHT.split(reply)[-1][-MOST_CHARS:])
    return len(text.split()) == 1 or bool(_marks(text))


def whole_number(text: str) -> Fraction | None:
    """The number that the text is, if it is nothing else but a currency or percent sign."""
    text = _normal(text).strip().removesuffix("%").strip()
    return next(
        (Fraction(number.value) for number in _numbers(text) if (number.start, number.end) == (0, len(text))), None
    )


def shown(value: Value) -> str:
    if isinstance(value, str):
        return value
    return str(value) if value.denominator == 1 or 10**12 % value.denominator else f"{float(value):.15g}"


def _spoken(reply: str) -> str:
    text = _THOUGHT.split(reply)[-1]
    if _THINKING.search(text):
        raise Undecided("its reasoning never ended")
    return _normal(text[-MOST_CHARS:]).strip()


def _normal(text: str) -> str:
    text = re.sub(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))", "", text)
    # NFKC would make 52 of 5², and 11/2 of 1½.
    text = re.sub(r"(?<=\d)(?=[²³¹⁰⁴-⁹¼-¾⅐-⅞])", "^", text)
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("\u2044", "/").replace("\r\n", "\n")
    for pattern, replacement in _LATEX:
        text = re.sub(pattern, replacement, text)
    return text


def _marks(text: str) -> list[_Mark]:
    found: dict[int, _Mark] = {}
    for final, pattern in _MARKS:
        for match in list(pattern.finditer(text))[-MOST_MARKS:]:
            stop = _SENTENCE_END.search(text, match.end())
            start, end = match.span(1) if pattern.groups else (match.end(), stop.start() if stop else len(text))
            if not _SUPPOSED.search(text, max(0, match.start() - 80), match.start()):
                found.setdefault(start, _Mark(final, start, end))
    marks = sorted(found.values(), key=lambda mark: mark.start)
    # "The answer is \boxed{3}" marks one answer, and not two.
    return [mark for mark, inner in pairwise([*marks, None]) if mark and not (inner and _wraps(text, mark, inner))]


def _wraps(text: str, outer: _Mark, inner: _Mark) -> bool:
    return inner.final and re.fullmatch(r"[\s$]*\\\w+\s*\{", text[outer.start : inner.start]) is not None


def _marked(text: str, read: Callable[[_Mark], _Mention | None]) -> _Mention | None:
    """The last marked answer. An earlier one must agree, be the lesser mark, or have been taken back."""
    answers = [(mark, answer) for mark in _marks(text) if (answer := read(mark))]
    if not answers:
        return None
    last, chosen = answers[-1]
    for mark, other in answers[-2::-1]:
        if _CORRECTION.search(text, other.end, chosen.start):
            break
        if other.value != chosen.value and (mark.final >= last.final or _HEDGED.search(text, other.end, last.start)):
            raise _several(other, chosen)
    return chosen


def _numbers(text: str) -> Iterator[_Mention]:
    for match in _NUMBER.finditer(text):
        forms = readings(match["digits"])
        if forms:
            value = Fraction(forms.get("point", forms.get("comma", 0))) / int(match["under"] or 1)
            yield _Mention(value * _SCALES[match["scale"]] * (-1 if match["minus"] else 1), *match.span())
        else:  # such as 1,2,3
            parts = re.finditer(r"\d{1,60}", match[0])
            yield from (_Mention(Fraction(p[0]), match.start() + p.start(), match.start() + p.end()) for p in parts)


def _letters(text: str, letters: str) -> Iterator[_Mention]:
    for match in _LETTER.finditer(text):
        if (letter := match[match.lastindex or 0].upper()) in letters:
            yield _Mention(letter, *match.span(match.lastindex or 0))


def _within(found: list[_Mention], mark: _Mark) -> list[_Mention]:
    return [one for one in found if mark.start <= one.start < mark.end]


def _result(text: str, numbers: list[_Mention]) -> _Mention | None:
    """The first number, or what it is said to add up to."""
    chosen = next(iter(numbers), None)
    for one, following in pairwise(numbers):
        between = text[one.end : following.start]
        if _ASIDE.search(between) or _ALTERNATIVES.search(between) or "," in between:
            break
        chosen = following if "=" in between else chosen
    return chosen


def _unmarked_number(text: str, found: list[_Mention]) -> _Mention:
    """A number alone on the first line, else the last, or the one in bold in the last sentence that has any."""
    if not found:
        raise Undecided("it gave no number")
    first = found[0]
    if not plain(text[: first.start] + text[first.end :].partition("\n")[0]).strip("$%"):
        return first if not _CORRECTION.search(text) else found[-1]
    start = max((stop.end() for stop in _SENTENCE_END.finditer(text, 0, found[-1].start)), default=0)
    sentence = [one for one in found if one.start >= start]
    bold = [one for one in sentence if text.count("**", start, one.start) % 2]
    chosen = (bold or [one for one in sentence if not _is_denied(text, one)] or sentence)[-1]
    for other in found:
        if other.value != chosen.value and _HEDGED.search(_before(text, other)):
            raise _several(other, chosen)
    return chosen


def _unmarked_choice(text: str, found: list[_Mention]) -> _Mention:
    """The letter that it calls correct, else the one that it opens with, else its only one."""
    if not found:
        raise Undecided("it named no choice")
    named = [one for one in found if _CONCLUDING.match(text, one.end)]
    opening = found[:1] if re.match(r"[\s*(]*\w(?:[).:*]|\s*\n)", text) and found[0].start < 5 else []
    first, *others = named or opening or [one for one in found if not _is_denied(text, one)] or found
    for other in others:
        if other.value != first.value:
            raise _several(first, other)
    return first


def _stand_alone(text: str, chosen: _Mention, found: list[_Mention]) -> None:
    """Refuses an answer that is denied, is one of a list, or is followed by another that is offered too."""
    if _is_denied(text, chosen):
        raise Undecided(f"it said that the answer is not {shown(chosen.value)}")
    earlier = [one for one in found if one.end <= chosen.start][::-1]
    later = [one for one in found if one.start >= chosen.end]
    for side in (earlier, later):
        near = chosen
        for other in side:
            left, right = sorted((near, other), key=lambda one: one.start)
            if not _are_listed(text, left, right):
                break
            if other.value != chosen.value:
                raise _several(left, right)
            near = other
    for other in later:
        if other.value != chosen.value and _HEDGED.search(_before(text, other)):
            raise _several(chosen, other)
    if later and later[-1].value != chosen.value and _TAKEN_BACK.search(text, chosen.end, later[-1].start):
        raise _several(chosen, later[-1])


def _is_denied(text: str, one: _Mention) -> bool:
    return bool(_DENIED.search(_before(text, one)) or _REJECTED.match(text, one.end))


def _are_listed(text: str, left: _Mention, right: _Mention) -> bool:
    between = text[left.end : right.start]
    if re.fullmatch(r"[ *%]*\(\$?", between):  # a remark in brackets
        return False
    if unit := re.match(r" ?[^\W\d]+", text[right.end : right.end + 30]):
        between = between.removeprefix(unit[0])  # "3 apples, 4 apples"
    if re.search(r"[\n.]", between):  # a new line or sentence goes on with a list only if it says no more
        rest = text[right.end :].partition("\n")[0]
        return bool(_JOINED.fullmatch(between)) and not re.search(r"=|\w\W+\w", rest)
    return bool(_JOINED.fullmatch(between) or (len(between) < 30 and re.search(r"\bor\b", between)))


def _refuse_a_recital(text: str, chosen: _Mention, found: list[_Mention]) -> None:
    """A reply that copies out the choices, each after its letter, has not picked the first."""
    labels = [one for one in found if one.start >= chosen.start and re.match(r"[.):]\**[ \t]+\S", text[one.end :])]
    if len(labels) > 1 and labels[0].start == chosen.start and ord(str(labels[1].value)) == ord(str(chosen.value)) + 1:
        between = text[chosen.end : labels[1].start]
        if len(between.strip().splitlines()) == 1 and not re.search(r"\w[.!]\s+\w", between):
            raise _several(chosen, labels[1])


def _endings(text: str) -> Iterator[str]:
    """The whole reply; and unless that offers alternatives, the one short thing that it comes down to.

    That is a last line that stands apart from the prose, or what its first or last sentence says that something is.
    """
    yield plain(text)
    *earlier, last = [line for line in text.splitlines() if line.strip()] or [""]
    if _ALTERNATIVES.search(last) or _NUMBERING.match(last):
        return
    if not _CORRECTION.search(text, 3) and not _ALTERNATIVES.search(text):
        yield from (match[1].lower() for match in [re.match(r"(yes|no)[,.!]", text, re.IGNORECASE)] if match)
        if not _SENTENCE_END.search(text) and (subject := re.fullmatch(r"([^,]+?) is the [^,;]+", text)):
            yield plain(subject[1])
    apart = earlier and earlier[-1].rstrip().endswith((".", ":")) and len(earlier[-1].split()) > 3
    forms = [last] if apart else []
    opening = "" if _CORRECTION.search(text) or _ALTERNATIVES.search(text) else _SENTENCE_END.split(text, 1)[0]
    for parts in map(_IS.split, (last, opening)):
        if len(parts) > 1 and not _SUPPOSED.search(" ".join(parts[:-1])):
            forms += parts[-1:]
    yield from sorted(filter(None, map(plain, forms)), key=lambda form: len(form.split()))[:1]


def _is_listed(text: str, chosen: _Mention) -> bool:
    """Whether the marked words are the first item of a list."""
    lines = text[chosen.start :].splitlines()
    return len(lines) > 1 and 0 < len(lines[1].split()) <= 3 and not re.search(r"[.:!}<>`]|\\\\|\$\$", lines[1])


def _before(text: str, candidate: _Mention) -> str:
    return text[max(0, candidate.start - 40) : candidate.start]


def _several(one: _Mention, other: _Mention) -> Undecided:
    return Undecided(f"it gave several answers, such as {shown(one.value)[:40]} and {shown(other.value)[:40]}")
