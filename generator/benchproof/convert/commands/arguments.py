"""Groups a tool's words into flags with their values, and keeps track of which have been read.

argparse can't do this: it needs every flag of the tool, and those change with each release.
"""

import json
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from benchproof.convert.commands.script import Words, known, variable_named
from benchproof.convert.credentials import quotable
from benchproof.convert.remarks import Remarks
from benchproof.engines.flags import flag_names
from benchproof.errors import InputError, suggest
from benchproof.text import wording

T = TypeVar("T")

_FLAG = re.compile(r"--?[A-Za-z][^\s=]*(=.*)?", re.DOTALL)
_UNUSED = "it does not apply to the prompts, API or load that the spec has."
_UNKNOWN = "benchproof has no such setting."


@dataclass(frozen=True)
class Argument:
    flag: str  # in its usual spelling. Empty for the words before the first flag
    values: Words
    words: Words  # as given, but with an abbreviation written out


def read_arguments(words: Words, spellings: Mapping[str, str], abbreviates: bool = True) -> list[Argument]:
    """`spellings` has the usual name for each name of the flags that matter, so that abbreviations can be told."""
    arguments = [Argument("", [], [])]
    for word in words:
        if not _FLAG.fullmatch(word):
            arguments[-1].values.append(word)
            arguments[-1].words.append(word)
            continue
        (name,), (_, equals, value) = flag_names([word]), word.partition("=")
        if abbreviates and name not in spellings and (whole := _written_out(name, spellings)):
            name, word = whole, whole + equals + value
        arguments.append(Argument(spellings.get(name, name), [value] if equals else [], [word]))
    return arguments if arguments[0].values else arguments[1:]


def _written_out(name: str, spellings: Mapping[str, str]) -> str | None:
    fitting = sorted({usual for flag, usual in spellings.items() if name.startswith("--") and flag.startswith(name)})
    if len(fitting) > 1:
        raise InputError(f"`{quotable(name)}` could be any of {wording.listing(fitting, 4)}. Write it out.")
    return fitting[0] if fitting else None


def last_value(given: Sequence[Argument], flag: str) -> str | None:
    return next((one.values[0] for one in reversed(given) if one.flag == flag and one.values), None)


def json_object(text: str) -> dict[str, Any]:
    """Raises ValueError for anything else."""

    def finite(number: str) -> float:
        if not math.isfinite(float(number)):
            raise ValueError(number)
        return float(number)

    try:
        value = json.loads(text, parse_constant=finite, parse_float=finite)
    except RecursionError:
        value = None
    if not isinstance(value, dict):
        raise ValueError(text)
    return value


class GivenFlags:
    """A benchmark's flags. `defaults` has every flag that may be asked for, with the tool's own default.

    A tool with `aliases` takes no abbreviations. The values of a `repeatable` flag add up.
    """

    def __init__(
        self,
        words: Words,
        defaults: Mapping[str, Any],
        aliases: Mapping[str, str] | None = None,
        repeatable: Collection[str] = (),
    ) -> None:
        arguments = read_arguments(words, aliases or {flag: flag for flag in defaults}, abbreviates=not aliases)
        if arguments and not arguments[0].flag:
            raise InputError("The benchmark takes only flags, but another word follows its name. Is a `--` missing?")
        self._defaults = defaults
        self._given = {argument.flag: argument.values for argument in arguments}  # the last one counts
        for flag in filter(self.has, repeatable):
            self._given[flag] = [value for one in arguments if one.flag == flag for value in one.values]
        self._unread = dict(self._given)

    def has(self, flag: str) -> bool:
        return flag in self._given

    def words(self, flag: str) -> Words:
        self._unread.pop(flag, None)
        return self._given.get(flag, [])

    def switch(self, flag: str) -> bool:
        if values := self.words(flag):
            known(values[0])
            raise InputError(f"`{flag}` takes no value, but one follows it.")
        return self.has(flag)

    def text(self, flag: str) -> Any:
        return self.parsed(flag, str, "text")

    def choice(self, flag: str, choices: Collection[str]) -> str:
        if (value := str(self.text(flag))) not in choices:
            raise InputError(f"`{flag} {quotable(value)}` can't be converted. {suggest(value, choices)}")
        return value

    def integer(self, flag: str, least: int = 1) -> Any:
        return self.parsed(flag, lambda text: _at_least(int(text), least), f"a whole number, at least {least}")

    def number(self, flag: str, least: float = -math.inf) -> Any:
        expected = "a number" if least == -math.inf else f"a number, at least {least:g}"
        return self.parsed(flag, lambda text: _at_least(float(text), least), expected)

    def json(self, flag: str) -> dict[str, Any]:
        return dict(self.parsed(flag, json_object, "a JSON object, in quotes") or {})

    def parsed(self, flag: str, parse: Callable[[str], T], expected: str) -> T | Any:
        """The default, if the flag is not given. `parse` raises ValueError."""
        if not self.has(flag):
            return self._defaults[flag]
        values = [*map(known, self.words(flag))]
        try:
            (value,) = values
            return parse(value)
        except ValueError:
            found = f"{len(values)} words" if len(values) > 1 else f"'{quotable(values[0])}'" if values else "nothing"
            found = "something else" if parse is json_object and len(values) == 1 else found  # it may hold a secret
            raise InputError(f"`{flag}`: expected {expected}, but found {found}.") from None

    def name_the_rest(self, reasons: Mapping[str, str], remarks: Remarks) -> None:
        """`reasons` are by a pattern for the flag."""
        for flag, values in self._unread.items():
            fitting = (reason for pattern, reason in reasons.items() if re.fullmatch(pattern, flag))
            remarks.leave_out(flag, next(fitting, _UNUSED if flag in self._defaults else _UNKNOWN))
            if any(map(variable_named, values)):
                remarks.mind(f"A variable after {quotable(flag)} has no value here. Any flags in it were not read.")


def _at_least(number: Any, least: float) -> Any:
    if not number >= least:  # NaN is refused too
        raise ValueError(number)
    return number
