"""Converts a batch's lengths, blocks and ids. A column of plain values takes no step of Python for each."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import ValidationError, convert, json
from numpy.typing import NDArray

from benchproof.measure.prompts.entries import as_number
from benchproof.measure.prompts.traces.rows import Batch, as_json
from benchproof.text.numerals import describe, is_unmeasured, readings

Counts = NDArray[np.int64]

MAX_TOKENS = 10_000_000
BLANK = -1


def read_lengths(batch: Batch, column: str) -> Counts:
    """BLANK where a row has none."""
    values = batch.column(column)
    lengths = None
    if set(map(type, values)) <= {int, str}:
        with suppress(ValueError, OverflowError):
            lengths = np.array([*map(int, values)], dtype=np.int64)
    if lengths is not None and lengths.min() >= 0 and lengths.max() <= MAX_TOKENS:
        return lengths
    # Among numbers without decimals, `2,000` is two thousand.
    has_bare_digits = any(isinstance(value, str) and value.strip().isdigit() for value in values)
    found = [_length(value, has_bare_digits) for value in values]
    if None in found:
        index = found.index(None)
        wanted = f"a whole number of tokens, from 0 to {MAX_TOKENS:,}"
        raise batch.error(index, f"`{column}` must be {wanted}, and is {describe(values[index])}")
    return np.array(found, dtype=np.int64)


def read_blocks(batch: Batch, column: str) -> list[bytes | None]:
    """Each row's ids as JSON, which takes a fifth of the memory of a list."""
    values = batch.column(column)
    with suppress(ValidationError):
        return [json.encode(ids) if ids else None for ids in convert(values, list[list[int] | None])]
    found: list[bytes | None] = []
    for index, value in enumerate(values):
        ids = as_json(value) or []
        if not isinstance(ids, list) or any(type(as_number(one)) is not int for one in ids):
            raise batch.error(index, f"`{column}` must be a list of whole numbers")
        found.append(json.encode([*map(as_number, ids)]) if ids else None)
    return found


def read_ids(batch: Batch, column: str, numbers: dict[str, int], spell: Callable[[str], str] = str.strip) -> Counts:
    """Gives each value a number, which it adds to `numbers` under one spelling. BLANK where a row has none."""
    values = batch.column(column)
    texts = values if set(map(type, values)) == {str} else [*map(_id_text, values)]
    own = {
        text: BLANK if is_unmeasured(text) else numbers.setdefault(spell(text), len(numbers))
        for text in dict.fromkeys(texts)
    }
    return np.array([*map(own.__getitem__, texts)], dtype=np.int64)


def part_name(text: str) -> str:
    """`Acme` and `acme` are one tenant."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _id_text(value: Any) -> str:
    """A data frame writes 7 as 7.0."""
    return str(as_number(value) if isinstance(value, float) else value)


def _length(value: Any, has_bare_digits: bool) -> int | None:
    if value is None or value != value or (isinstance(value, str) and is_unmeasured(value)):
        return BLANK
    if isinstance(value, str):
        found = readings(value)
        if "e" in value.lower() and found:  # a number with an exponent has no thousands
            found = {"point": min(found.values())}
        whole = {int(number) for number in found.values() if number == number.to_integral_value()}
        value = max(whole) if len(whole) == 1 or (whole and has_bare_digits) else None
    length = as_number(value)
    return length if type(length) is int and 0 <= length <= MAX_TOKENS else None
