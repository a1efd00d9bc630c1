"""Reads the answer that a reply marks as its own, without knowing which is right. Its prose is never searched.

What stands in the mark must be the answer and nothing else, so no reply can pass by naming many.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from string import ascii_uppercase
from typing import NamedTuple, TypeVar

from benchproof.text.numerals import readings
from benchproof.text.terminal import shortened

T = TypeVar("T")

MOST_CHARS = 20_000  # of a reply's end, which bounds the time that a build spends on one
_LONGEST_ANSWER = 1000
_FEWEST_WORDS_OF_THOUGHT = 3  # between two marks, for the second to be a correction and not the next item of a list
_USUAL_LETTERS = ascii_uppercase[:10]

_TAG = r"(?:\w{1,20}:)?(?:think|thinking|thought|reasoning)"
_THINKING = re.compile(rf"[<◁\[]{_TAG}[>▷\]]|<\|(?:channel\|>analysis|start_thinking|begin_of_thought)", re.IGNORECASE)
_THOUGHT = re.compile(
    rf"[<◁\[]/{_TAG}[>▷\]]|<\|channel\|>final<\|message\|>|<\|(?:end_thinking|end_of_thought)\|>", re.IGNORECASE
)
_NEXT_QUESTION = re.compile(r"^[#*]{0,4} ?(?:Question|Problem|Q)[* ]{0,3}:", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?](?:\s|\Z)|\n")
_MARKUP = (
    (r"\\(?:text|textbf|mathbf|mathrm|mbox)\s*\{([^{}]*)\}", r"\1"),
    (r"\\[dt]?frac\s*\{(-?\d+)\}\s*\{(\d+)\}", r"\1/\2"),
    (r"\{,\}", ","),
    (r"<\|begin_of_box\|>([^<]*)<\|end_of_box\|>", r"<answer>\1</answer>"),
    (r"<\|\w{1,30}\|>|</s>|<eos>|<end_of_turn>|[✅✔\ufe0f]", ""),  # special tokens that a server let through, and ticks
    (r"(?m)^(?:```\w{0,20}|\$\$)$", ""),
    (r"\\[,!()\[\]]|\\(?=[$% ])|\^(?:\{\\circ\}|\\circ)", ""),
)
# These enclose the answer.
_ENCLOSING = (
    re.compile(r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"),
    re.compile(r"<(?:final_)?answer>([^<]*)</(?:final_)?answer>", re.IGNORECASE),
    re.compile(r'"(?:final_)?answer"\s*:\s*("[^"\n]*"|\[[^\]\n]{0,200}|[^\s,}]{1,200})', re.IGNORECASE),
)
# These are followed by it, to the end of the line or on the next. `####` before more text is a Markdown heading.
_LABEL = r"(?:final answer(?: is)?[*_ ]{0,4}:|^[-#*_> ]{0,8}(?:answer[*_ ]{0,4}:|final answer[*_ ]{0,4}$))"
_LEADING = (
    re.compile(rf"{_LABEL}(?=[*_\s]{{0,20}}([^\n]{{1,{_LONGEST_ANSWER}}}))", re.IGNORECASE | re.MULTILINE),
    re.compile(r"(?<!#)####(?!#) {0,4}(?=([^\n]{1,200}\Z|[-$]{0,2}\d[\d,.]{0,60}(?= {0,4}\n)))"),
)
# What makes a box part of a formula or of a denial, before and after it.
_BEFORE_A_BOX = re.compile(r"(?:[\d^/]|\S ?\+ ?|(?<![^\s$:])-|\d ?[-*] ?|\b(?:not|than) \$?)\Z")
_AFTER_A_BOX = re.compile(r"[\^!]\S*\d| ?[-+/] ?\d[\d.]*(?![\d.]| ?[-+/=])")
_MORE_ANSWERS = re.compile(r"\n(?:or .{1,200}|-?\d[\d.,]{0,30}|[A-J])$", re.MULTILINE)  # on the line below
_RESTATED = re.compile(r"\A[*_ ]*the (?:final |correct )?answer is:? |\. I hope it is correct\.?\Z", re.IGNORECASE)
_NAMES_A_MARK = re.compile(r"answer:|\\boxed|<answer>|####|\"(?:final_)?answer\"", re.IGNORECASE)
_NUMBER = re.compile(
    r"(?:[a-z] ?= ?)?\$?(?P<minus>-)?[$€£]?(?P<digits>\d(?:[\d,.]*\d)?(?:e[-+]?\d{1,2})?|\.\d+)"
    r"(?:/(?P<under>[1-9]\d{0,20}))?(?: (?P<scale>dozen|hundred|thousand|[mb]illion|trillion)s?\b)?"
    r"(?P<unit> ?[%€£$]| ?°[cf]?| (?:square |cubic )?[^\W\d_]+(?:(?:/| per )[^\W\d_]+)?|[^\W\d_]{2,})?\$?"
)
_SCALES = {
    None: 1,
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
# These stand where a unit would, and change the number.
_NO_UNIT = re.compile(
    r" ?(?:π|pi|i|sqrt|squared|cubed|factorial|[mb]n|(?:lakh|crore|third|(?:ten|hundred|thousand)th)s?)"
)
_BRACKETED = re.compile(r"\A[\[<]([^\[\]<>,]+)[\]>]\Z")  # as a placeholder is written
_ARITHMETIC = re.compile(r"\A[\d(][-+*/×÷x\d.,() ]{0,200}= ?")
_LETTER = re.compile(r"(?:option |choice )?\(?(?P<letter>[a-z])(?:\)|(?:[.:)]| -) (?P<words>.+)| \((?P<aside>.+)\))?")
_ANOTHER_LETTER = re.compile(r"(?<!\w)[a-j][.)](?: |\Z)")
_DECORATION = " \t\n*_`\"'“”‘’«».,;:!。"  # noqa: RUF001


class Undecided(Exception):
    """The reply gives no one answer. The message says why."""


class _Mark(NamedTuple):
    start: int  # of the mark itself
    end: int  # of its answer
    answer: str


def marked_number(reply: str) -> Fraction:
    """A currency sign or one word for the unit may go with it. Raises Undecided."""
    return _settled(reply, _number, "one plain number")


def marked_choice(reply: str, choices: Sequence[str] = ()) -> str:
    """A capital letter. Given the `choices`, a choice's own words stand for its letter. Raises Undecided."""
    return _settled(reply, lambda answer: _choice(answer, choices), "one of the choices")


def marked_text(reply: str) -> str:
    """As `bare` spells it. Raises Undecided."""
    return _settled(reply, lambda answer: bare(answer) or None, "a text")


def is_marked(reply: str) -> bool:
    return bool(_marks(_after_reasoning(reply)))


def asks_for_a_mark(instruction: str) -> bool:
    return _NAMES_A_MARK.search(instruction) is not None


def plain(text: str) -> str:
    """Without what doesn't change an answer: case, spacing, emphasis, quotes, brackets and a closing stop."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("**", "").split())
    return _BRACKETED.sub(r"\1", text.strip(_DECORATION))


def bare(text: str) -> str:
    """As `plain`, and without an article."""
    return re.sub(r"^(?:the|an?) (?=\w\w)", "", plain(text))


def whole_number(text: str) -> Fraction | None:
    """The number that the text is, if it is nothing else but a currency or percent sign."""
    text = _normal(text).strip().removesuffix("%").strip().casefold()
    match = _NUMBER.fullmatch(text)
    return _value(match) if match and not match["unit"] and "=" not in text else None


def shown(value: object) -> str:
    if isinstance(value, Fraction) and value.denominator > 1 and 10**12 % value.denominator == 0:
        return f"{float(value):.15g}"
    return str(value)


def _settled(reply: str, read: Callable[[str], T | None], wanted: str) -> T:
    """The last marked answer. One that stands right before it must agree, or the two are a list."""
    text = _after_reasoning(reply)
    if not (marks := _marks(text)):
        raise Undecided("it did not mark an answer")
    *earlier, later = marks
    if (answer := read(later.answer)) is None:
        raise Undecided(f"it marked {shortened(later.answer.strip(), 60)!r}, which is not {wanted}")
    for mark in reversed(earlier):
        between = text[mark.end : later.start]
        if len(between.split()) >= _FEWEST_WORDS_OF_THOUGHT and _SENTENCE_END.search(between):
            break
        if (other := read(mark.answer)) not in (None, answer):
            raise Undecided(f"it gave several answers, such as {shown(other)[:40]} and {shown(answer)[:40]}")
        later = mark
    return answer


def _after_reasoning(reply: str) -> str:
    """Empty if the reasoning never ended."""
    text = _THOUGHT.split(reply)[-1]
    return "" if _THINKING.search(text) else _normal(text[-MOST_CHARS:]).strip()


def _normal(text: str) -> str:
    text = re.sub(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))", "", text)
    # NFKC would make 52 of 5², and 11/2 of 1½.
    text = re.sub(r"(?<=\d)(?=[²³¹⁰⁴-⁹¼-¾⅐-⅞])", "^", text)
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("\u2044", "/").replace("\r\n", "\n")
    for pattern, replacement in _MARKUP:
        text = re.sub(pattern, replacement, text)
    return text


def _marks(text: str) -> list[_Mark]:
    """In their order. A reply of one word has no prose to tell its answer from, and needs no mark."""
    enclosed = [_in_its_formula(mark, text) for mark in _found(_ENCLOSING, text)]
    starts = {mark.start for mark in enclosed}
    led = filter(None, (_after_its_label(mark, text, starts) for mark in _found(_LEADING, text)))
    if not (marks := sorted((*enclosed, *led))):
        return [_Mark(0, len(text), text)] if len(text.split()) == 1 else []
    # A model may run on, and answer a question of its own making.
    run_on = _NEXT_QUESTION.search(text, marks[0].end)
    return [mark for mark in marks if not run_on or mark.start < run_on.start()]


def _in_its_formula(mark: _Mark, text: str) -> _Mark:
    """A box that is negated, or is only a term, holds no answer by itself."""
    if text[mark.start] != "\\":
        return mark
    before = _BEFORE_A_BOX.search(text[max(0, mark.start - 8) : mark.start])
    after = _AFTER_A_BOX.match(text[mark.end : mark.end + 40])
    if not (before or after):
        return mark
    return mark._replace(
        answer=f"{before[0] if before else ''}{text[mark.start : mark.end]}{after[0] if after else ''}"
    )


def _after_its_label(mark: _Mark, text: str, enclosed: set[int]) -> _Mark | None:
    """None if its line has an enclosed answer, which is then the one that is marked, and no other before that."""
    if not enclosed.isdisjoint(range(mark.start, mark.end)):
        first = re.match(r"[$*]*-?\d[\d.,]*[$*]*(?=[,;] )", mark.answer)
        return _Mark(mark.start, mark.end - len(mark.answer) + first.end(), first[0]) if first else None
    if more := _MORE_ANSWERS.match(text, mark.end):
        return mark._replace(answer=mark.answer + ("" if more[0].strip() == mark.answer.strip() else f", {more[0]}"))
    return mark._replace(answer=_RESTATED.sub("", mark.answer.strip()))


def _found(patterns: Sequence[re.Pattern[str]], text: str) -> Iterator[_Mark]:
    for pattern in patterns:
        yield from (_Mark(match.start(), max(match.end(), match.end(1)), match[1]) for match in pattern.finditer(text))


def _number(answer: str) -> Fraction | None:
    text = " ".join(answer.casefold().replace("**", "").split())
    # A leading stop is a decimal point, and a closing `!` may be a factorial.
    text = text.lstrip(_DECORATION.replace(".", "")).rstrip(_DECORATION.replace("!", ""))
    match = _NUMBER.fullmatch(_ARITHMETIC.sub("", _BRACKETED.sub(r"\1", text[:_LONGEST_ANSWER])))
    return _value(match) if match and not _NO_UNIT.fullmatch(match["unit"] or "") else None


def _value(match: re.Match[str]) -> Fraction | None:
    if not (forms := readings(match["digits"])):
        return None
    value = Fraction(forms["point"] if "point" in forms else forms["comma"]) / int(match["under"] or 1)
    return value * _SCALES[match["scale"]] * (-1 if match["minus"] else 1)


def _choice(answer: str, choices: Sequence[str]) -> str | None:
    letters = ascii_uppercase[: len(choices)] or _USUAL_LETTERS
    by_words = {plain(choice): letter for letter, choice in zip(letters, choices, strict=False)}
    text = plain(answer)
    match = _LETTER.fullmatch(text.strip("$"))
    if not match or (letter := match["letter"].upper()) not in letters:
        return by_words.get(text)
    if not (words := match["words"] or match["aside"]):
        return letter
    if choices:
        return letter if by_words.get(plain(words)) == letter else by_words.get(text)
    return None if match["aside"] or _ANOTHER_LETTER.search(words) else letter
