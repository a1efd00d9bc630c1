"""Reads YAML's single values as people type them. What could mean two things stays text, to be refused."""

import math
import re
from contextlib import suppress
from typing import Any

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
_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,.' \u00a0\u202f])\d{3})(?:\1\d{3})*", re.ASCII)
_DECIMAL_COMMA = re.compile(r"\d+,\d+", re.ASCII)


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


def split_numbers(chunks: list[str]) -> str | None:
    """The number that a list's commas have cut in two, as in `[1,024]` or `[0,5, 1,5]`.

    `chunks` are the list's items, of which those with only a comma between them are joined again.
    """
    joined = [chunk for chunk in chunks if "," in chunk]
    for chunk in joined:
        if re.fullmatch(r"[\d,]+", chunk) and re.search(r",0\d", chunk):
            return chunk
    spaced = len(chunks) > 1 and all(_GROUPED.fullmatch(chunk) or _DECIMAL_COMMA.fullmatch(chunk) for chunk in joined)
    return joined[0] if joined and spaced else None


def _number(text: str, kinds: set[str]) -> Any:
    plain = _without_separators(text, kinds)
    if _NUMBER.fullmatch(plain):
        with suppress(ValueError):
            return int(plain)
        with suppress(ValueError):
            if math.isfinite(number := float(plain)):
                return int(number) if "integer" in kinds and number.is_integer() else number
    return text


def _without_separators(text: str, kinds: set[str]) -> str:
    """Empty where the text is ambiguous. A comma may also part the items of a list that lacks its brackets."""
    whole = "integer" in kinds and "number" not in kinds
    if not kinds & {"integer", "number"}:
        return text
    if grouped := _GROUPED.fullmatch(text):
        mark = grouped[1]
        if mark == ".":
            return "" if whole else text
        if "array" in kinds and mark in ", " and f"{mark}0" not in text:
            return ""
        return "" if mark == "," and not whole and text.count(",") == 1 else text.replace(mark, "")
    if _DECIMAL_COMMA.fullmatch(text) and not whole and ("array" not in kinds or text.startswith("0,")):
        return text.replace(",", ".")
    return text
