"""The parts of a file that were read, which a run keeps in place of the file.

An extract is in its file's own format, and is kept only once reading it has given the same results. So a part that
nobody noted as read can cost a run its extract, but can never be published.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec
import yaml
from msgspec import structs

from benchproof.errors import InputError
from benchproof.importers.facts import identity, printed
from benchproof.importers.formats.failures import failure_of, is_wordless, stand_in_for
from benchproof.importers.importer import Row
from benchproof.importers.maps.load import parse_map
from benchproof.importers.parsing.excerpt import written
from benchproof.importers.parsing.noted import ONLY_NAMED, NotedList, NotedObject, StandIn
from benchproof.importers.parsing.source import SourceFile
from benchproof.importers.privacy import Privacy
from benchproof.record.homes import with_leaves, without_homes
from benchproof.record.writer import compress
from benchproof.text.archives import GZIP
from benchproof.text.numerals import Mark, readings


@dataclass(frozen=True)
class Extract:
    data: bytes
    suffix: str | None = None  # where the file's own no longer fits


def extract_of(
    file: SourceFile, rows: list[Row], read_again: Callable[[SourceFile], list[Row]], privacy: Privacy
) -> Extract | None:
    """`rows` are what an importer has just made of the file. None if no extract gives the same."""
    stand_ins = _StandIns(rows, privacy)
    expected = [_essence(row, stand_ins.of_fact) for row in rows]
    for suffix, text in _candidates(file, stand_ins):
        with suppress(InputError):
            data = text.encode()
            found = rows if data == file.data else read_again(SourceFile(file.name, data, file.decimal))
            is_wordy = any(not is_wordless(request.error) for row in found for request in row.requests if request.error)
            if not is_wordy and [_essence(row, lambda leaf: leaf) for row in found] == expected:
                return Extract(compress([data]) if file.data.startswith(GZIP) else data, suffix)
    return None


def extract_of_map(file: SourceFile, privacy: Privacy) -> Extract:
    """The map without its comments and its private values. One that has neither stays as it is."""
    mapping = parse_map(file.data, file.name)
    public = msgspec.to_builtins(without_homes(mapping))
    for section in (public, *public["read"]):
        if "set" in section:
            section["set"] = privacy.facts(section["set"])
    if public == msgspec.to_builtins(mapping) and "#" not in file.text:
        return Extract(file.data)
    return Extract(yaml.safe_dump(public, sort_keys=False, allow_unicode=True).encode())


class _StandIns:
    """What an extract has in place of the private values that were read."""

    def __init__(self, rows: list[Row], privacy: Privacy) -> None:
        private: set[str] = set()
        public: set[str] = set()
        for facts in {identity(row.facts): without_homes(row.facts) for row in rows}.values():
            others = privacy.hiding(facts, lambda leaf: private.add(str(leaf)))
            with_leaves(others, lambda leaf: public.add(str(leaf)))
        self._tags = {text: privacy.tag(text) for text in private - public}
        self._errors = {
            request.error
            for row in rows
            for request in row.requests
            if request.error and not is_wordless(request.error)
        }

    def of_fact(self, value: Any) -> Any:
        if isinstance(value, str):
            value = without_homes(value)
        return self._tags.get(printed(str(value)), value) if self._tags else value

    def of_error(self, value: Any) -> str | None:
        if not self._errors:
            return None
        kind, message = failure_of(value)
        return stand_in_for(kind) if message in self._errors else None

    def of_value(self, value: Any) -> Any:
        return (isinstance(value, str) and self.of_error(value)) or self.of_fact(value)


def _candidates(file: SourceFile, stand_ins: _StandIns) -> Iterator[tuple[str | None, str]]:
    """The parts that showed the file's decimal mark may be left out. So the second try spells numbers beyond doubt."""

    def beyond_doubt(value: Any) -> Any:
        return _beyond_doubt(stand_ins.of_value(value), file.mark)

    for change in (stand_ins.of_value, beyond_doubt):
        if not file.json:
            yield from written([*file.kept, *file.tabular.read_tables()], change)
            continue
        values = (json.dumps(_read_part(value, change, stand_ins), ensure_ascii=False) for _, value in file.json)
        yield None, ("\n---\n" if file.is_yaml else "\n").join(values) + "\n"


def _read_part(value: Any, change: Callable[[Any], Any], stand_ins: _StandIns) -> Any:
    if isinstance(value, StandIn):
        return value.value
    if not isinstance(value, NotedObject | NotedList):
        return value if isinstance(value, float | list) else change(value)
    if not value.notes and (error := stand_ins.of_error(value)):  # an error need not be text
        return error
    if isinstance(value, NotedList):
        return [_read_part(value.notes.get(index, ONLY_NAMED), change, stand_ins) for index in range(len(value))]
    read = (key for key in value if key in value.notes)
    return {without_homes(key): _read_part(value.notes[key], change, stand_ins) for key in read}


def _beyond_doubt(value: Any, mark: Mark | None) -> Any:
    """With a decimal comma, `1,234` becomes `1234e-3`, which has the same digits under either mark."""
    found: dict[Mark, Decimal] = readings(value.removesuffix("%")) if isinstance(value, str) else {}
    if mark is None or len(set(found.values())) < 2:
        return value
    places = -int(found[mark].as_tuple().exponent)
    return f"{found[mark].scaleb(places):f}{f'e{-places}' if places else ''}{'%' if value.endswith('%') else ''}"


def _essence(row: Row, change: Callable[[Any], Any]) -> list[Any]:
    """All of a row that a figure, a cell or a verdict depends on."""
    facts = with_leaves({key: row.facts[key] for key in row.facts.keys() - row.declared}, change, without_homes)
    requests = [structs.replace(request, error=None) if request.error else request for request in row.requests]
    checks = [
        [structs.replace(check, cases=[]), [(case.name, case.passed, case.reply is None) for case in check.cases]]
        for check in row.checks
    ]
    named = without_homes([row.figures, row.sources, checks])
    return [row.scope, row.companion, row.prompts, row.least_prompts, row.load_if_unstated, facts, requests, named]
