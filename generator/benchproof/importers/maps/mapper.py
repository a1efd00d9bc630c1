"""The importer that a map describes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from benchproof.errors import InputError
from benchproof.importers.dating import date_among
from benchproof.importers.facts import OF_ROUND, Facts, canonical, identity, is_bookkeeping, plain_key, typed
from benchproof.importers.importer import Importer, Row
from benchproof.importers.maps.items import Items
from benchproof.importers.maps.model import CheckField, Citation, FigureField, Map, Part, as_field, as_figures
from benchproof.importers.maps.paths import ABSENT, Place, find, parse_path
from benchproof.importers.maps.requests import from_first_send, read_requests
from benchproof.importers.parsing.entry import whole
from benchproof.importers.parsing.noted import unnoted
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.parsing.tables.table import Table
from benchproof.importers.parsing.units import convert, make_figure
from benchproof.metrics import METRICS
from benchproof.record.types import Check, Figure, Source
from benchproof.text import wording
from benchproof.text.column_names import names_setting
from benchproof.text.numerals import Numeral, describe, is_numeral, read_numeral
from benchproof.text.quantities import is_quantity, split_unit

T = TypeVar("T")

_SCORE = re.compile(r"\s*(\d{1,12})\s*(?:/|of)\s*(\d{1,12})\s*")


class MapImporter(Importer):
    def __init__(self, mapping: Map) -> None:
        self.mapping = mapping

    def recognises(self, file: SourceFile) -> bool:
        return bool(file.json or file.table)

    def finds_results(self, file: SourceFile) -> bool:
        """Whether the file has any column or key that the map takes a result from."""
        if file.table:
            return any(_tables_for(part, file) for part in self.mapping.read)
        top = Items.of(file)
        return any(
            value is not ABSENT
            for part in self.mapping.read
            for path in _result_paths(part)
            for value in find(parse_path(path), top.each(part.each).places)
        )

    def least_results(self, file: SourceFile) -> int:
        plain = (part for part in self.mapping.read if not (part.each or part.where or part.requests or part.by_column))
        return sum(file.count_entries(_tables_for(part, file)) for part in plain)

    def read(self, file: SourceFile) -> Iterator[Row]:
        for part in self.mapping.read:
            top = Items.of(file, _tables_for(part, file))
            if part.by_column and not file.table:
                raise InputError(f"{file.name}: the map's `by_column` needs a table.")
            if part.by_column:
                paths = [*_result_paths(part), *part.where, *(as_field(one).path or "" for one in part.facts.values())]
                top = top.by_column({plain_key(path.strip('"')) for path in paths})
                if not top.places:
                    raise InputError(f"{file.name}: its first column has none of the keys that the map reads.")
            items = top.each(part.each)
            if top.places and not items.places:
                raise InputError(f"{file.name}: the map's `each: {part.each}` leads to nothing.")
            given = {canonical(key): typed(canonical(key), v) for key, v in (self.mapping.set | part.set).items()}
            fixed = {canonical(key) for key, field in part.facts.items() if as_field(field).value is not None}
            for row in _rows(items.where(part.where), part):
                declared = {key: value for key, value in given.items() if key not in row.facts and value is not None}
                yield replace(row, facts=declared | row.facts, declared=frozenset({*declared, *fixed}))


def _result_paths(part: Part) -> list[str]:
    fields: list[Any] = [figure for given in part.figures.values() for figure in as_figures(given)]
    fields += [given if isinstance(given, str) else given.passed for given in part.checks.values()]
    if part.requests:
        fields += (
            [part.requests.each] if part.requests.each else [part.requests.ttft, part.requests.e2e, part.requests.end]
        )
    return [path for field in fields if field and (path := as_field(field).path)]


def _tables_for(part: Part, file: SourceFile) -> list[Table]:
    """Those of the file's tables that have a column of the part's results."""
    wanted = {plain_key(path.strip('"')) for path in _result_paths(part)}
    if part.by_column:
        return [table for table in file.tabular.tables if any(plain_key(row[0]) in wanted for _, row in table.body)]
    return [table for table in file.tabular.tables if wanted & table.keys]


def _rows(items: Items, part: Part) -> list[Row]:
    keys = {key: canonical(key) for key in part.facts}
    facts = {
        keys[key]: items.column(key, given, partial(typed, keys[key], mark=items.mark))
        for key, given in part.facts.items()
    }
    figures = [
        _figures(items, metric, figure) for metric, given in part.figures.items() for figure in as_figures(given)
    ]
    checks = [_checks(items, name, given) for name, given in part.checks.items()]
    cited = [_cited(items, part.cites)] if part.cites else []
    is_dated = not {"started", "measured_on"}.isdisjoint(facts)
    rows = [
        Row(
            scope=part.scope,
            facts={key: column[index] for key, column in facts.items() if column[index] is not None},
            figures=_present(figures, index),
            checks=_present(checks, index),
            sources=_present(cited, index),
            started=None if is_dated else _date(place, part),
        )
        for index, place in enumerate(items.places)
    ]
    if part.requests and part.requests.each is None:
        return _as_requests(rows, items, part)
    if part.requests:
        own = (replace(items, places=[place]).each(part.requests.each) for place in items.places)
        sent = (from_first_send(read_requests(one, part.requests)) for one in own)
        rows = [replace(row, requests=requests) for row, requests in zip(rows, sent, strict=True)]
    if part.scope != "round" or not (keys_unread := _unread_differences(rows, items, part)):
        return rows
    opening = "Rows that became rounds of one cell differ in"
    note = f"{opening} {wording.count(len(keys_unread), 'key')} that the map does not read."
    details = {note: f"{opening} {', '.join(keys_unread)}, which the map does not read."}
    return [replace(row, notes=[note], details=details) for row in rows]


def _date(place: Place, part: Part) -> str | None:
    """A map that forgets the date would let a history pass for rounds."""
    unread = [*part.ignore, *(as_field(field).path or "" for field in part.facts.values())]
    return next(filter(None, (date_among(level.value, unread) for level in reversed(place))), None)


def _present(columns: list[list[T | None]], index: int) -> list[T]:
    return [found for column in columns if (found := column[index]) is not None]


def _as_requests(rows: list[Row], items: Items, part: Part) -> list[Row]:
    """Each item is one request, and those with equal facts are one round."""
    assert part.requests is not None
    rounds: dict[str, Row] = {}
    for row, request in zip(rows, read_requests(items, part.requests), strict=True):
        rounds.setdefault(identity(row.facts), row).requests.append(request)
    return [replace(row, requests=from_first_send(row.requests)) for row in rounds.values()]


def _figures(items: Items, metric: str, spec: FigureField) -> list[Figure | None]:
    quantities = items.column(metric, spec, partial(_quantity, items, metric, spec))
    samples = items.column("samples", spec.samples, partial(_count, items))
    sources = items.column("source", spec.source, partial(typed, "source"))
    fixed = {key: getattr(spec, key) for key in ("label", "title", "definition", "note")}
    fixed["evidence"] = "stated" if spec.stated else "summary"
    figures: list[Figure | None] = []
    for place, quantity, count, source in zip(items.places, quantities, samples, sources, strict=True):
        try:
            fields = fixed | {"samples": count, "source": source}
            figures.append(make_figure(metric, quantity[0], quantity[1], **fields) if quantity else None)
        except ValueError as error:
            raise InputError(f"{place[-1].where}: {spec.path or metric}: {error}") from None
    return figures


def _quantity(items: Items, metric: str, spec: FigureField, value: Any) -> tuple[Numeral, str | None] | None:
    """A unit in the cell holds over the map's. A figure that is no metric is shown in the map's unit throughout."""
    if isinstance(value, str) and spec.unit and metric not in METRICS:
        value = bare if is_numeral(bare := value.removesuffix(spec.unit).strip()) else value
    number, own = split_unit(value)
    if (numeral := read_numeral(number, items.mark)) is None:
        return None
    if own and spec.unit and metric not in METRICS:
        resolution = numeral.resolution and convert(numeral.resolution, own, spec.unit)
        return Numeral(convert(numeral.value, own, spec.unit), resolution), spec.unit
    return numeral, own or spec.unit


def _checks(items: Items, name: str, given: str | CheckField) -> list[Check | None]:
    """Grouping fills in each one's variant."""
    spec = CheckField(passed=given) if isinstance(given, str) else given
    if spec.total is None:
        scores: list[Any] = items.column("passed", spec.passed, _score)
    else:
        counts = (items.column(key, getattr(spec, key), partial(_count, items)) for key in ("passed", "total"))
        scores = [None if None in pair else pair for pair in zip(*counts, strict=True)]
    for place, score in zip(items.places, scores, strict=True):
        if score and not (score[1] and score[0] <= score[1]):
            raise InputError(f"{place[-1].where}: the check '{name}' can't pass {score[0]} of {score[1]} cases.")
    fields: dict[str, Any] = {"name": name, "variant": "", "evidence": "summary", "note": spec.note}
    return [score and Check(passed=score[0], total=score[1], **fields) for score in scores]


def _score(value: Any) -> tuple[int, int]:
    if not (match := _SCORE.fullmatch(str(value))):
        raise ValueError(f"expected a score such as 8/9, but found {describe(value)}. Or give `passed` and `total`.")
    return int(match[1]), int(match[2])


def _count(items: Items, value: Any) -> int | None:
    numeral = read_numeral(value, items.mark)
    return whole(numeral.value) if numeral else None


def _cited(items: Items, spec: Citation) -> list[Source | None]:
    names = items.column("name", spec.name, partial(typed, "source"))
    hashes = items.column("sha256", spec.sha256, partial(typed, "source_sha256"))
    urls = items.column("url", spec.url, partial(typed, "source"))
    return [
        Source(name=name, kind="outside", sha256=digest, url=url) if name else None
        for name, digest, url in zip(names, hashes, urls, strict=True)
    ]


def _unread_differences(rows: list[Row], items: Items, part: Part) -> list[str]:
    """A setting that the map forgets would let unlike rows pass for rounds of one cell."""
    passed_over = items.keys_read | set(map(plain_key, part.ignore))
    first: dict[tuple[str, str], Any] = {}
    differing: dict[str, None] = {}
    for row, place in zip(rows, items.places, strict=True):
        cell: Facts = {key: value for key, value in row.facts.items() if key not in OF_ROUND}
        for key, value in unnoted(place[-1].value).items() if isinstance(place[-1].value, dict) else ():
            is_text = isinstance(value, str) and value and not is_quantity(value)
            may_be_setting = is_text or (value not in (None, "") and names_setting(key))
            is_unread = plain_key(key) not in passed_over and not is_bookkeeping(plain_key(key))
            if may_be_setting and is_unread and first.setdefault((identity(cell), key), value) != value:
                differing[key] = None
    return list(differing)
