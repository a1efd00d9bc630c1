"""Reads YAML's single values as people type them. What could mean two things stays text, to be refused."""

import math
import re
from contextlib import suppress
from typing import Any

from benchproof.text.numerals import is_numeral, readings

# Text that is copied from a web page or a word processor has these, and they look like a space or like nothing.
UNSEEN = {
    "\u00a0": "a no-break space",
    "\u202f": "a narrow no-break space",
    "\u3000": "a wide space",
    "\u200b": "a zero-width space",
    "\ufeff": "a byte order mark",
}

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {"true": True, "false": False}
_LOOSE_BOOLEANS = _BOOLEANS | {"yes": True, "no": False, "on": True, "off": False}
# As YAML itself writes a number.
_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)

# Of all that a number may look like, a spec takes digits with commas, or in spaced thousands.
_SEPARATED = re.compile(r"\d+(,\d+)+|[1-9]\d{0,2}([' \u00a0\u202f]\d{3})+", re.ASCII)


def scalar(text: str, quoted: bool, kinds: set[str]) -> Any:
    """`kinds` are the JSON types that the schema allows. Where it allows anything, YAML 1.2's plain rules apply."""
    if quoted and (not kinds or "string" in kinds or text in _NULLS):
        return text
    text = text.strip("".join(UNSEEN) + " ")
    if text in _NULLS and (not text or "null" in kinds or "string" not in kinds):
        return None
    booleans = _LOOSE_BOOLEANS if "boolean" in kinds and "string" not in kinds else _BOOLEANS
    if text.lower() in booleans and ("boolean" in kinds or "string" not in kinds):
        return booleans[text.lower()]
    if kinds & {"integer", "number"} or "string" not in kinds:
        return _number(text, kinds)
    return text


def has_separators(text: str) -> bool:
    return bool(_SEPARATED.fullmatch(text.strip("".join(UNSEEN) + " ")))


def split_numbers(chunks: list[str]) -> str | None:
    """The number that a list's commas have cut in two, as in `[1,024]` or `[0,5, 1,5]`.

    `chunks` are the list's items, of which those with only a comma between them are joined again.
    """
    joined = [chunk for chunk in chunks if "," in chunk]
    for chunk in joined:
        if re.fullmatch(r"[\d,]+", chunk) and re.search(r",0\d", chunk):
            return chunk
    spaced = len(chunks) > 1 and all(_SEPARATED.fullmatch(chunk) and is_numeral(chunk) for chunk in joined)
    return joined[0] if joined and spaced else None


def _number(text: str, kinds: set[str]) -> Any:
    takes_number = bool(kinds & {"integer", "number"})
    whole = "integer" in kinds and "number" not in kinds
    if not _NUMBER.fullmatch(text):
        return (
            number if takes_number and (number := _with_separators(text, whole, "array" in kinds)) is not None else text
        )
    if whole and "e" not in text.lower() and len(set(readings(text).values())) > 1:  # 1.000
        return text
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return int(value) if "integer" in kinds and value.is_integer() else value
    return text


def _with_separators(text: str, whole: bool, may_be_list: bool) -> float | None:
    """None where the text is ambiguous. A comma or a space may also part a list that lacks its brackets."""
    found = readings(text) if _SEPARATED.fullmatch(text) else {}
    numbers = {found["point"]} if whole and "point" in found else set() if whole else set(found.values())
    if len(numbers) != 1:
        return None
    # No item of a list starts with a zero, or is one.
    if may_be_list and re.search("[, ]", text) and not re.search("[, ]0" if "point" in found else "^0,", text):
        return None
    number = numbers.pop()
    return int(number) if "point" in found else float(number)
