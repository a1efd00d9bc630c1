"""Judges a case from its record alone: its reply, against what it expected."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from jsonschema.exceptions import UnknownType
from referencing.exceptions import Unresolvable

from benchproof.record.types import Case
from benchproof.scoring.marked_answer import (
    Undecided,
    bare,
    is_marked,
    marked_choice,
    marked_number,
    marked_text,
    shown,
)
from benchproof.scoring.schemas import parse_json, violation
from benchproof.text.terminal import shortened

Verdict = tuple[bool, str]  # whether it passes, and why
# What a rule raises for parameters that are not its own, such as a later release's.
MALFORMED = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, re.error, Unresolvable, UnknownType)
# An earlier release's rules, which also searched a reply's prose. Their verdicts stand as they were stored.
RETIRED = frozenset({"number", "choice", "text"})
_QUOTED_CHARS = 80


def judge(case: Case) -> Verdict | None:
    """None if the record is not enough: its rule is another program's, or an earlier release stored none."""
    if case.expected is None or case.expected.rule not in RULES:
        return None
    if case.reply is None:
        return False, case.reason
    try:
        return RULES[case.expected.rule](case, **case.expected.values)
    except Undecided as why:
        return False, str(why)


def is_unmarked(case: Case) -> bool:
    """Whether a whole reply lacks the mark that its rule looks for."""
    if case.expected is None or case.expected.rule not in _OF_MARKS:
        return case.unmarked
    return bool(case.reply) and not case.cut_off and not is_marked(case.reply or "")


def _json(case: Case, schema: dict[str, Any]) -> Verdict:
    try:
        value = parse_json("" if case.calls else case.reply or "")
    except ValueError as error:
        return False, f"not JSON: {error}"
    problem = violation(value, schema)
    return problem is None, f"it breaks the schema: {problem}" if problem else "it parses, and satisfies the schema"


def _call(case: Case, tool: str, schema: dict[str, Any], arguments: dict[str, Any]) -> Verdict:
    if len(case.calls) != 1:
        return False, f"it made {len(case.calls) or 'no'} tool calls, where one to {tool} was due"
    name, given = case.calls[0]["name"], case.calls[0]["arguments"]
    if name != tool:
        return False, f"it called {name}, not {tool}"
    try:
        given = parse_json(given or "{}") if isinstance(given, str) else given
    except ValueError as error:
        return False, f"its arguments are not JSON: {error}"
    if problem := violation(given, {"type": "object"}) or violation(given, schema):
        return False, f"its arguments break the tool's schema: {problem}"
    for key, expected in arguments.items():
        if key not in given or not _same(given[key], expected):
            return False, f"`{key}` is {repr(given[key]) if key in given else 'missing'}, not {expected!r}"
    return True, f"it called {tool} with the right arguments"


def _same(given: Any, expected: Any) -> bool:
    """Text may differ in case and in the space around it. True is not 1."""
    if isinstance(given, str) and isinstance(expected, str):
        return given.strip().casefold() == expected.strip().casefold()
    if isinstance(given, list) and isinstance(expected, list):
        return len(given) == len(expected) and all(map(_same, given, expected))
    if isinstance(given, dict) and isinstance(expected, dict):
        return given.keys() == expected.keys() and all(_same(given[key], expected[key]) for key in given)
    return isinstance(given, bool) == isinstance(expected, bool) and given == expected


def _hidden_number(case: Case, answer: int) -> Verdict:
    numbers = set(re.findall(r"\d{4,}", re.sub(r"(?<=\d),(?=\d{3})", "", case.reply or "")))
    if numbers == {str(answer)}:
        return True, f"it gave {answer}"
    return False, f"it {'gave other numbers beside' if str(answer) in numbers else 'did not give'} {answer}"


def _contains(case: Case, answer: str) -> Verdict:
    """As whole words, in any case: 1912 is not an answer of 12. Some scripts have no spaces between words."""
    pattern = rf"(?<!\w){re.escape(answer)}(?!\w)" if answer.isascii() else re.escape(answer)
    found = re.search(pattern, case.reply or "", re.IGNORECASE)
    return found is not None, f"it {'gave' if found else 'did not give'} {answer!r}"


def _number(case: Case, answer: str, tolerance: str = "0") -> Verdict:
    given, due = marked_number(_whole_reply(case)), Fraction(answer)
    return _answered(abs(given - due) <= Fraction(tolerance), shown(given), shown(due))


def _choice(case: Case, answer: str, choices: list[str] | None = None) -> Verdict:
    given = marked_choice(_whole_reply(case), choices or ())
    return _answered(given == answer, given, answer)


def _text(case: Case, answers: list[str]) -> Verdict:
    given = marked_text(_whole_reply(case))
    return _answered(given in map(bare, answers), repr(shortened(given, _QUOTED_CHARS)), repr(answers[0]))


def _whole_reply(case: Case) -> str:
    """What was cut off could have gone on to another digit, or another answer."""
    if case.cut_off:
        raise Undecided("it gave no final answer")
    return case.reply or ""


def _answered(right: bool, given: str, due: str) -> Verdict:
    return right, f"it answered {given}" + (f", not {due}" if not right else "")


_OF_MARKS: dict[str, Callable[..., Verdict]] = {
    "marked-number": _number,
    "marked-choice": _choice,
    "marked-text": _text,
}
# A rule's name and its parameters are stored in runs, so they never change.
RULES: dict[str, Callable[..., Verdict]] = {
    "json": _json,
    "call": _call,
    "hidden-number": _hidden_number,
    "contains": _contains,
    **_OF_MARKS,
}
