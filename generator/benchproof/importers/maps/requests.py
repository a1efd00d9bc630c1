"""Reads per-request records through a map."""

from dataclasses import dataclass
from typing import Any

from msgspec import structs

from benchproof.errors import InputError
from benchproof.importers.facts import switch
from benchproof.importers.formats.failures import failure_of
from benchproof.importers.maps.items import Items
from benchproof.importers.maps.model import Measure, RequestFields
from benchproof.importers.parsing.entry import microseconds, whole
from benchproof.importers.parsing.units import convert
from benchproof.record.types import Request
from benchproof.text.numerals import describe, read_numeral
from benchproof.text.quantities import split_unit

_NO_ERROR = frozenset({"false", "0", "none", "null", "no"})


@dataclass(frozen=True)
class _RequestReader:
    """Times are in microseconds."""

    start: int | None
    end: int | None
    ttft: int | None
    e2e: int | None
    gaps: list[int] | None
    prompt_tokens: int | None
    output_tokens: int | None
    error: str | None
    ok: bool | None


def read_requests(items: Items, fields: RequestFields) -> list[Request]:
    """One for each item, on the source's own clock."""

    def number(value: Any) -> float | None:
        numeral = read_numeral(value, items.mark)
        return numeral.value if numeral else None

    def time(value: Any, given: str | Measure | None) -> int | None:
        unit = (given.unit if isinstance(given, Measure) else None) or "ms"
        value, own = split_unit(value)
        found = number(value)
        return None if found is None else microseconds(convert(found, own or unit, "us"), 1)

    def times(key: str) -> list[int | None]:
        return items.column(key, getattr(fields, key), lambda value: time(value, getattr(fields, key)))

    def gaps(values: Any) -> list[int]:
        if not isinstance(values, list):
            raise ValueError(f"expected a list, but found {describe(values)}.")
        return [time(value, fields.gaps) or 0 for value in values]

    columns: list[list[Any]] = [
        *map(times, ("start", "end", "ttft", "e2e")),
        items.column("gaps", fields.gaps, gaps),
        items.column("prompt_tokens", fields.prompt_tokens, lambda value: whole(number(value))),
        items.column("output_tokens", fields.output_tokens, lambda value: whole(number(value))),
        items.column("error", fields.error, lambda value: None if str(value).lower() in _NO_ERROR else str(value)),
        items.column("ok", fields.ok, switch),
    ]
    records = (_RequestReader(*values) for values in zip(*columns, strict=True))
    return [_request(record, place[-1].where) for record, place in zip(records, items.places, strict=True)]


def from_first_send(requests: list[Request]) -> list[Request]:
    first = min((request.start_us for request in requests if request.start_us is not None), default=None)

    def since(instant: int | None) -> int | None:
        return None if instant is None or first is None else instant - first

    return [structs.replace(r, start_us=since(r.start_us), end_us=since(r.end_us)) for r in requests]


def _request(record: _RequestReader, where: str) -> Request:
    start, end, e2e = record.start, record.end, record.e2e
    if e2e is None and record.ttft is not None and record.gaps is not None:
        e2e = record.ttft + sum(record.gaps)
    if e2e is None and start is not None and end is not None:
        e2e = end - start
    if end is None and start is not None and e2e is not None:
        end = start + e2e
    sent = Request(start_us=start, end_us=end, prompt_tokens=record.prompt_tokens)
    if record.error or record.ok is False:
        kind, error = failure_of(record.error or "")
        return structs.replace(sent, failure=kind, error=error or None)
    if record.output_tokens == 0:
        return structs.replace(sent, failure="empty")
    if e2e is not None and e2e < (record.ttft or 0):
        raise InputError(f"{where}: this request ends before its first token. Check the map's units.")
    return structs.replace(
        sent,
        ttft_us=record.ttft,
        e2e_us=e2e,
        events=None if record.gaps is None else len(record.gaps) + 1,
        gaps_us=record.gaps or [],
        output_tokens=record.output_tokens,
    )
