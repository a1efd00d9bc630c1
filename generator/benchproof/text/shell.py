"""Splits text into words as a POSIX shell would, and runs nothing.

shlex keeps a backslash's line break as a word, and forgets which `$` or `;` was quoted.
"""

import re
from collections.abc import Callable, Iterator

# `$NAME`, `${...}`, `$(...)` with one more level of brackets, and backticks.
_EXPANSION = r"\$\w+|\$\{[^{}]*+\}|\$\((?:[^()]|\([^()]*+\))*+\)|`[^`]*+`|\$[!?@*#$]"
_ANSI_QUOTED = r"\$'(?:[^'\\]|\\.)*+'"
_QUOTED = r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|\\\S|(?<=\S)\\[ \t]|\\\n"""
# A backslash between spaces is what is left of a continuation whose lines were joined, as YAML joins them.
_GAP = r"[^\S\n]+|\\[^\S\n]*(?:\n|\Z)|\\(?=\s)|#[^\n]*"
OPERATOR = re.compile(r"&&|\|\||\d?>&[\d-]|(?:\d|&)?>>?|<+|\|&?|[;&()\n]")
_IN_ARGUMENTS = re.compile(rf"""{_GAP}|\n|((?:{_QUOTED}|[^\s'"\\])++)""", re.DOTALL)
_IN_A_SCRIPT = re.compile(
    rf"""{_GAP}|({OPERATOR.pattern}|(?:{_EXPANSION}|{_ANSI_QUOTED}|{_QUOTED}|[^\s'"\\;&|<>()])++)""", re.DOTALL
)
_PIECE = re.compile(rf"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\\n|\\(.)|(?P<expansion>{_EXPANSION}|{_ANSI_QUOTED})""", re.S)
_PLAIN_PIECE = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\\n|\\(.)""", re.DOTALL)
_IN_QUOTES = re.compile(rf"""\\\n|\\([$`"\\])|({_EXPANSION})""")
_ESCAPE_IN_QUOTES = re.compile(r"""\\\n|\\([$`"\\])""")


def split_words(text: str) -> list[str]:
    """Nothing is expanded, and `;` or `>` is a character like any other. Raises ValueError for an open quote."""
    return [*map(unquoted, _tokens(text, _IN_ARGUMENTS))]


def script_tokens(text: str) -> list[str]:
    """Operators, and words with their quotes still on. Raises ValueError for an open quote."""
    return [*_tokens(text, _IN_A_SCRIPT)]


def unquoted(word: str, expand: Callable[[str], str] | None = None) -> str:
    """`expand` gives what stands for a `$NAME`, or any other expansion."""

    def in_quotes(match: re.Match[str]) -> str:
        return expand(match[2]) if expand and match[2] else match[1] or ""

    def piece(match: re.Match[str]) -> str:
        if match[2] is not None:
            return (_IN_QUOTES if expand else _ESCAPE_IN_QUOTES).sub(in_quotes, match[2])
        return expand(match[0]) if expand and match.lastgroup else match[1] or match[3] or ""

    return (_PIECE if expand else _PLAIN_PIECE).sub(piece, word)


def _tokens(text: str, pattern: re.Pattern[str]) -> Iterator[str]:
    text, position = text.replace("\r\n", "\n"), 0
    while position < len(text):
        if not (match := pattern.match(text, position)):
            raise ValueError(f"the {text[position]} at character {position + 1} is never closed")
        if match[1]:
            yield match[1]
        position = match.end()
