"""Reads pasted shell text into plain commands. It follows variables and `for` loops, and runs nothing."""

import ast
import operator
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from benchproof.convert.credentials import quotable
from benchproof.convert.remarks import Remarks
from benchproof.errors import InputError
from benchproof.text.shell import OPERATOR, script_tokens, unquoted

Words = list[str]

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL | re.ASCII)
MAX_COMMANDS = 2000
MAX_VALUE_CHARACTERS = 20_000

# An expansion whose value is not known stands between two of these, which no word of a command line can hold.
_UNKNOWN = "\0"
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-(.*))?\}", re.DOTALL)
_ELEMENTS = re.compile(r'"?\$\{(\w+)\[[@*]\]\}"?')
_SEQUENCE = re.compile(r"\$\(seq(?: (\d{1,9}))?(?: ([1-9]\d{0,8}))? (\d{1,9})\)")
_RANGE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})(?:\.\.([1-9]\d{0,8}))?\}")
_LIST = re.compile(r"\{([\w.]+(?:,[\w.]+)+)\}")
_ARRAY = re.compile(r"([A-Za-z_]\w*)(\+?)=\(")  # the first word of a command that fills one
_LOOPS = ("for", "while", "until")
_BEFORE_A_COMMAND = frozenset({"$", "do", "if", "then", "elif", "else", "while", "until", "{", "!"})
_ENDS = frozenset({"done", "fi", "}"})
# A web page or a word processor puts these in place of `--` and quotes.
_TYPESET = re.compile(r"-?[\u2010-\u2015\u2212]+[A-Za-z]|(?:[\w.-]+=)?[\u2018\u201c]")
_ARITHMETIC: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: int(a / b),
}


def as_script(given: Sequence[str]) -> str:
    """Quoted lines, or the words that the user's shell has split already."""
    if len(given) == 1 or all(len(line.split()) > 1 or OPERATOR.fullmatch(line) for line in given):
        return "\n".join(given)
    return " ".join(map(_quoted, given))


def read_script(text: str, remarks: Remarks) -> list[Words]:
    """Each command's words. The variables that were exported before it come first, as assignments."""
    if _UNKNOWN in text:
        raise InputError("That is not text: it holds a zero byte.")
    try:
        tokens = script_tokens(text.replace("\u200b", "").removeprefix("\ufeff"))
    except ValueError as error:
        raise InputError(f"The command can't be split into words: {error}.") from None
    if typeset := next(filter(None, map(_TYPESET.match, tokens)), None):
        raise InputError(f"`{quotable(typeset[0])}...` has a typeset dash or quote. Retype it with a plain one.")
    commands = _simple_commands(tokens)
    if any(command[0] in ("if", "case") for command in commands) or "||" in tokens:
        remarks.mind("No condition was tested: every branch was read, and a variable has the last value given to it.")
    try:
        return list(_Shell().run(commands))
    except RecursionError:
        raise InputError("The loops are nested too deeply.") from None


def unknown_in(text: str) -> list[str]:
    """The expansions in a word that only a real shell could make."""
    return text.split(_UNKNOWN)[1::2]


def known(text: str) -> str:
    """The word, if all of it is known."""
    for expansion in unknown_in(text):
        name = expansion if re.fullmatch(r"\$\{?\w+\}?", expansion) else f"{expansion[:2]}..."
        raise InputError(
            f"`{quotable(name)}` has no value here, since nothing is run and the environment is not read. "
            "Write the value, set the variable in the pasted text, or let your shell expand it."
        )
    return text


def variable_named(text: str) -> str | None:
    """`KEY`, where the word is just `$KEY`."""
    match = _VARIABLE.fullmatch(text.replace(_UNKNOWN, ""))
    return (match[1] or match[2]) if match and match[3] is None else None


def _quoted(word: str) -> str:
    # `a \ --b`, which is two lines joined into one, gives the word ` --b`.
    if word and not word.strip("\\ \t\r\n"):
        return "\n" if word == "\n" else ""
    if OPERATOR.fullmatch(word) and word not in "()<>":
        return word
    if match := ASSIGNMENT.fullmatch(word):
        return f"{match[1]}={shlex.quote(match[2])}"
    return word if _TYPESET.match(word) and word.isprintable() else shlex.quote(re.sub(r"^\s+(?=-)", "", word))


def _simple_commands(tokens: Words) -> list[Words]:
    """Without redirections. Words keep their quotes, since a loop expands them anew each time."""
    commands: list[Words] = [[]]
    rest = iter(tokens)
    for token in rest:
        if not OPERATOR.fullmatch(token):
            commands[-1].append(token if commands[-1] or token == "!" else token.removeprefix("!"))  # as in a notebook
        elif token == "(" and commands[-1] and _ARRAY.fullmatch(opening := commands[-1][-1] + token):
            commands[-1] = [opening, *(word for word in takewhile(lambda word: word != ")", rest) if word != "\n")]
        elif token == "<<":
            raise InputError("A here-document can't be read. Give the command that is inside it.")
        elif token.endswith((">", "<")):
            next(rest, None)
        elif ">" not in token:
            commands.append([])
    return [command for command in commands if command]


class _Shell:
    def __init__(self) -> None:
        self._variables = {"HOME": str(Path.home()), "PWD": "."}
        self._arrays: dict[str, Words] = {}
        self._exported: dict[str, None] = {}
        self._steps = 0

    def run(self, commands: list[Words]) -> Iterator[Words]:
        position = 0
        while position < len(commands):
            if (steps := self._steps + 1) > MAX_COMMANDS:
                raise InputError(f"That is over the limit of {MAX_COMMANDS:,} commands.")
            self._steps, raw, position = steps, _without_keywords(commands[position]), position + 1
            if raw[:1] == ["for"]:
                end = _loop_end(commands, position)
                yield from self._loop(raw, commands[position : end + 1])
                position = end + 1
            elif raw and (array := _ARRAY.fullmatch(raw[0])):
                self._fill(array[1], [*(self._arrays.get(array[1], []) if array[2] else []), *self._words(raw[1:])])
            elif raw and raw[0] not in _ENDS:
                yield from self._command(raw)

    def _loop(self, head: Words, body: list[Words]) -> Iterator[Words]:
        if head[2:3] != ["in"]:
            raise InputError("Only a loop of the form `for NAME in VALUES` can be read.")
        for value in self._words([value for word in head[3:] for value in _counted_out(word)]):
            self._variables[head[1]] = known(value)
            yield from self.run(body)

    def _fill(self, name: str, words: Words) -> None:
        if sum(len(word) + 1 for word in words) > MAX_VALUE_CHARACTERS:
            raise InputError(f"`{quotable(name)}` is over the limit of {MAX_VALUE_CHARACTERS:,} characters.")
        self._arrays[name] = words

    def _command(self, raw: Words) -> Iterator[Words]:
        exports = raw[0] == "export"
        if not exports and not all(map(ASSIGNMENT.fullmatch, raw)):
            exported = (f"{name}={self._expand(f'${name}')}" for name in self._exported)
            yield [*exported, *self._words(raw)]
            return
        for word in raw[exports:]:
            name, equals, value = unquoted(word, self._expand).partition("=")
            if len(value) > MAX_VALUE_CHARACTERS:
                raise InputError(f"`{quotable(name)}` is over the limit of {MAX_VALUE_CHARACTERS:,} characters.")
            self._variables |= {name: value} if equals else {}
            self._exported |= {name: None} if exports and name in self._variables else {}

    def _words(self, raw: Words) -> Words:
        """An array, or a variable that stands alone and unquoted, may hold several words."""
        words = []
        for word in raw:
            if (array := _ELEMENTS.fullmatch(word)) and array[1] in self._arrays:
                elements = self._arrays[array[1]]
                words += elements if word.startswith('"') else " ".join(elements).split()
                continue
            text = unquoted(word, self._expand)
            words += text.split() if _VARIABLE.fullmatch(word) and not unknown_in(text) else [text]
        return words

    def _expand(self, expansion: str) -> str:
        if match := _VARIABLE.fullmatch(expansion):
            if (name := match[1] or match[2]) in self._variables:
                return self._variables[name]
            if match[3] is not None:
                return unquoted(match[3], self._expand)
        elif expansion in ("$(pwd)", "`pwd`"):
            return self._variables["PWD"]
        elif expansion.startswith("$(("):
            with suppress(SyntaxError, ValueError, KeyError, ArithmeticError, RecursionError):
                return str(self._number(ast.parse(expansion[1:].replace("$", ""), mode="eval").body))
        return f"{_UNKNOWN}{expansion}{_UNKNOWN}"

    def _number(self, node: ast.expr) -> int:
        if isinstance(node, ast.BinOp):
            return _ARITHMETIC[type(node.op)](self._number(node.left), self._number(node.right))
        return int(self._variables[node.id] if isinstance(node, ast.Name) else ast.unparse(node))


def _counted_out(word: str) -> Words:
    """The values of `{1,8}`, `{1..3}` or `$(seq 1 3)`. More than the limit of commands would never be run."""
    if listed := _LIST.fullmatch(word):
        return listed[1].split(",")
    if sequence := _SEQUENCE.fullmatch(word):
        first, step, last = sequence.groups("1")
    elif (span := _RANGE.fullmatch(word)) and int(span[1]) <= int(span[2]):
        first, last, step = span.groups("1")
    else:
        return [word]
    return list(map(str, range(int(first), int(last) + 1, int(step))[: MAX_COMMANDS + 1]))


def _without_keywords(command: Words) -> Words:
    start = next((index for index, word in enumerate(command) if word not in _BEFORE_A_COMMAND), len(command))
    return command[start:]


def _loop_end(commands: list[Words], start: int) -> int:
    depth = 1
    for index in range(start, len(commands)):
        first = next((word for word in commands[index] if word in _LOOPS or word not in _BEFORE_A_COMMAND), "")
        if not (depth := depth + (first in _LOOPS) - (first == "done")):
            return index
    raise InputError("A `for` loop has no `done`.")
