"""Reads JSON, JSON Lines, and values that were simply appended to one another."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from benchproof.errors import InputError

MAX_DEPTH = 64  # what is promised; the parser itself gives up only much deeper
MOST_PROBLEMS = 1000  # after so many, the file is hardly JSON, and the rest is not read
# Files that were joined with `cat` have a byte order mark before each part.
_SPACE = re.compile(r"[\s\ufeff]*")


def json_values(
    text: str, name: str, problems: list[str] | None = None, make_object: Callable[[Any], Any] | None = None
) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line. Bare Infinity and NaN are allowed, since Python's tools write them.

    A mistake raises InputError. Given `problems`, it is added to them, and reading goes on at the next line.
    `make_object` gets each object's pairs, and may raise ValueError.
    """
    decoder = json.JSONDecoder(object_pairs_hook=make_object)
    line, counted, position = 1, 0, _after_space(text, 0)
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            end = end if (end := text.find("\n", position)) >= 0 else len(text)
            at, cause = _fault(text, position, end, error)
            row, column = line + text.count("\n", position, at), at - text.rfind("\n", 0, at)
            message = f"{name}:{row}:{column}: {cause}."
            if problems is None:
                raise InputError(message) from None
            problems.append(message)
            if at > end or len(problems) >= MOST_PROBLEMS:  # inside a value of many lines, no line starts afresh
                return
            position = end
        else:
            yield line, value
        position = _after_space(text, position)


def _fault(text: str, start: int, line_end: int, error: ValueError | RecursionError) -> tuple[int, str]:
    """Where the mistake is, and what."""
    if isinstance(error, RecursionError):
        return start, f"nested deeper than the limit of {MAX_DEPTH} levels"
    if not isinstance(error, json.JSONDecodeError):
        return start, str(error).partition(";")[0]
    following = _after_space(text, line_end)
    if text[start] == "{" and error.pos >= following and text[following : following + 1] == "{":
        return line_end, "not valid JSON: it ends too early"  # a line that was cut short, and ran on into the next
    if _after_space(text, error.pos) == len(text):
        return error.pos, "not valid JSON: it ends too early"
    return error.pos, f"not valid JSON: {error.msg.removesuffix(' at').lower()}"


def _after_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position
