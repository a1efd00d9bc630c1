"""From a map file to a validated Map. Every mistake that needs no data to be seen is reported here."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import msgspec

from benchproof.errors import InputError, suggest
from benchproof.importers.facts import checked_key, typed
from benchproof.importers.maps.model import MAP_VERSION, Field, Map, Measure, Part, as_field, as_figures
from benchproof.importers.maps.paths import parse_each, parse_path
from benchproof.importers.maps.starter import figure_field
from benchproof.importers.parsing import units
from benchproof.importers.parsing.pattern import Pattern
from benchproof.metrics import METRICS
from benchproof.spec.fields import KeyPath, Problem, Section
from benchproof.spec.parsing.document import Document, Schema
from benchproof.spec.parsing.schema_errors import schema_problems
from benchproof.text import textfile
from benchproof.text.column_names import stated_units

MAX_MAP_MB = 1

_TIMES = ("start", "end", "ttft", "e2e", "gaps")


@cache
def map_schema() -> Schema:
    definitions = msgspec.json.schema(Map)["$defs"]
    return {**definitions.pop("Map"), "$defs": definitions}


def parse_map(data: bytes, name: str) -> Map:
    document = Document(textfile.decode(data, name), name, map_schema())
    if not isinstance(document.data, dict):
        raise InputError(f"{name}:1:1: a map starts with `version: 1`, and lists what to `read`.")
    if isinstance(version := document.data.get("version"), int) and version > MAP_VERSION:
        message = f"this benchproof reads maps up to version {MAP_VERSION}. Upgrade benchproof."
        document.fail_on([Problem(("version",), message)])
    for part in parts if isinstance(parts := document.data.get("read"), list) else ():
        for key in ("facts", "figures") if isinstance(part, dict) else ():
            if part.get(key, {}) is None:  # all under it is commented out
                del part[key]
    document.fail_on(schema_problems(document))
    mapping = msgspec.convert(document.data, Map)
    document.fail_on(_MapReview(mapping).problems)
    return mapping


class _MapReview:
    def __init__(self, mapping: Map) -> None:
        self.problems: list[Problem] = []
        self._facts(("set",), mapping.set)
        for index, part in enumerate(mapping.read):
            self._part(("read", index), part)

    @contextmanager
    def _at(self, *path: str | int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.problems.append(Problem(path, str(error)))

    def _facts(self, at: KeyPath, facts: dict[str, str]) -> None:
        for key, value in facts.items():
            with self._at(*at, key):
                typed(checked_key(key), value)

    def _part(self, at: KeyPath, part: Part) -> None:
        self._facts((*at, "set"), part.set)
        with self._at(*at, "each"):
            parse_each(part.each or "")
        for path in part.where:
            with self._at(*at, "where", path):
                parse_path(path)
        for key, given in part.facts.items():
            with self._at(*at, "facts", key):
                checked_key(key)
                _check_field(key, as_field(given))
        for metric, figures in part.figures.items():
            with self._at(*at, "figures", metric):
                _check_figures(metric, figures)
        for name, check in part.checks.items():
            self._fields((*at, "checks", name), check)
        self._fields((*at, "cites"), part.cites)
        self._fields((*at, "requests"), part.requests)
        with self._at(*at):
            _check_scope(part)

    def _fields(self, at: KeyPath, section: Section | str | None) -> None:
        fields = msgspec.structs.asdict(section) if isinstance(section, Section) else {"passed": section}
        for key, given in fields.items():
            with self._at(*at, key):
                if key == "each":
                    parse_each(given or "")
                elif given is not None and key != "note":
                    _check_field(key, as_field(given))
                if isinstance(given, Measure):
                    units.factor(given.unit, "ms")
                if key in _TIMES and given is not None:
                    _check_named_unit(as_field(given), "ms")


def _check_field(key: str, field: Field) -> None:
    if (field.path is None) == (field.value is None):
        raise ValueError("give either `from` or `value`.")
    if field.path:
        parse_path(field.path)
    if field.pattern is not None:
        Pattern(field.pattern).field_for(key)


def _check_figures(metric: str, given: Any) -> None:
    figures = as_figures(given)
    if len({figure.label for figure in figures}) < len(figures):
        raise ValueError("give each of these figures a `label` of its own.")
    for figure in figures:
        for key, field in ((metric, figure), ("samples", figure.samples), ("source", figure.source)):
            if field is not None:
                _check_field(key, as_field(field))
        if metric in METRICS:
            units.factor(figure.unit, METRICS[metric].unit)
            if METRICS[metric].unit or METRICS[metric].is_fraction:
                _check_named_unit(figure, METRICS[metric].unit or "fraction")
        elif figure.title is None:
            raise ValueError(f"there is no such metric. {suggest(metric, METRICS)} Or give it a `title`.")


def _check_named_unit(field: Field, wanted: str) -> None:
    """With no `unit`, a column such as `TTFT (s)` would be read as milliseconds."""
    if not field.path or field.pattern or (isinstance(field, Measure) and field.unit):
        return
    stated = stated_units(field.path)
    fitting = [unit for unit in stated if units.convertible(unit, wanted)]
    if fitting and wanted not in fitting:
        raise ValueError(
            f"the name '{field.path}' says {fitting[0]}, but it would be read as {wanted}. "
            f"Write {figure_field(field.path, fitting[0])}, or `unit: {wanted}` if the name is wrong."
        )
    # A lone letter or a % may be part of something else, such as `t_s` for tokens a second.
    if not fitting and units.convertible(wanted, wanted) and (other := [unit for unit in stated if len(unit) > 1]):
        raise ValueError(
            f"the name '{field.path}' says {other[0]}, which can't be converted to {wanted}. "
            f"Choose another column, or write `unit: {wanted}` if the name is wrong."
        )


def _check_scope(part: Part) -> None:
    if part.requests and part.scope != "round":
        raise ValueError("`requests` belong to a round. Remove `scope`.")
    if part.scope in ("round", "cell") and not (part.figures or part.requests or part.checks or part.cites):
        raise ValueError("this part reads nothing. Give it `figures`, `requests`, `checks` or `cites`.")
    if part.checks and part.scope == "report":
        raise ValueError("`checks` belong to a variant. Write `scope: variant`.")
