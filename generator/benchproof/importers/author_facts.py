"""What the user says about the files: `--set`, `--variant` and `--pattern`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchproof.errors import InputError, suggest
from benchproof.importers.facts import (
    NAMES,
    OF_ROUND,
    OF_RUN,
    POINT,
    REPORTED,
    WORKLOAD,
    Facts,
    canonical,
    checked_key,
    identity,
    is_bookkeeping,
    split_in_name,
    typed,
)
from benchproof.importers.importer import Row
from benchproof.importers.parsing.pattern import Pattern

_FIELD = re.compile(r"\{([\w.-]+)\}")


@dataclass(frozen=True)
class AuthorFacts:
    values: dict[str, str] = field(default_factory=dict)  # a value may cite a row's own facts, as in `tp{tp}`
    pattern: Pattern | None = None

    @classmethod
    def parse(cls, settings: Iterable[str], variant: str | None, pattern: str | None) -> "AuthorFacts":
        values: dict[str, str] = {}
        for setting in (*settings, *([] if variant is None else [f"variant={variant}"])):
            key, _, value = setting.partition("=")
            try:
                if not key.strip() or not value.strip():
                    raise ValueError("write KEY=VALUE, as in gpus=8.")
                if values.setdefault(key := checked_key(key), value) != value:
                    raise ValueError("this key is given twice.")
                if not _FIELD.search(value):
                    typed(key, value)
            except ValueError as error:
                raise InputError(f"--set {key}: {error}") from None
        try:
            parsed = None if pattern is None else Pattern(pattern, path=True)
            for name in parsed.names if parsed else ():
                checked_key(name)
        except ValueError as error:
            raise InputError(f"--pattern: {error}") from None
        return cls(values, parsed)

    @property
    def variant_keys(self) -> list[str]:
        """The keys that the user made the variants from."""
        return [canonical(key) for key in _FIELD.findall(self.values.get("variant", ""))]

    def from_path(self, path: Path, name: str) -> dict[str, str]:
        if self.pattern is None:
            return {}
        if (fields := self.pattern.match(path.as_posix())) is None:
            raise InputError(f"{name}: its path does not fit the pattern {self.pattern.text}.")
        return {canonical(key): value for key, value in fields.items() if not is_bookkeeping(canonical(key))}

    def facts_for(self, row: Row, from_path: dict[str, str]) -> Facts:
        facts: Facts = {}
        for key, text in (*from_path.items(), *self.values.items()):
            try:
                filled = _FIELD.sub(lambda match: _cite(match[1], row, facts), text) if key in self.values else text
                facts[key] = typed(key, filled)
            except LookupError as error:
                if row.in_cell:
                    raise InputError(f"{row.file}: {key}={text}: {error.args[0]}") from None
            except ValueError as error:
                raise InputError(f"{row.file}: {key}: {error}") from None
        for key in POINT:
            if facts.get(key) is not None and row.facts.get(key, facts[key]) != facts[key] and key not in row.declared:
                raise InputError(f"{row.file}: its {key} is {row.facts[key]:g}, but was given as {facts[key]:g}.")
        return {key: value for key, value in facts.items() if value is not None}


def _cite(key: str, row: Row, given: Facts) -> str:
    """Raises LookupError."""
    known: Facts = row.unknown | {f.metric: f.value for f in row.figures if f.metric in ("requests", "completed")}
    if split := split_in_name(row.file):
        known["tensor_parallel"] = split
    known |= {name.removeprefix(WORKLOAD).removeprefix(REPORTED): v for name, v in (row.facts | given).items()}
    if (name := canonical(key).removeprefix(WORKLOAD)) not in known:
        raise LookupError(f"the file has no '{key}'. {suggest(key, known)}")
    return str(known[name]).removesuffix(".0") if isinstance(known[name], float) else str(known[name])


def overruling(name: str, stated: object, given: object) -> str:
    return f"The source gives {name} as {stated}, and the author as {given}."


def overlaid(rows: list[Row], given: list[Facts]) -> list[Row]:
    """The user's word stands in place of a file's, and the page says so. It may not make unlike rows alike."""
    replaced: dict[tuple[str, str], tuple[Any, str]] = {}
    result = []
    for row, facts in zip(rows, given, strict=True):
        notes = []
        for key in (facts.keys() & row.facts.keys()) - {*NAMES, *OF_ROUND, *OF_RUN} - row.declared:
            stated, name = row.facts[key], key.removeprefix(WORKLOAD)
            other, file = replaced.setdefault((key, identity(facts[key])), (stated, row.file))
            if other != stated:
                raise InputError(
                    f"{name} is {other} in {file} and {stated} in {row.file}, so it can't be {facts[key]} for both."
                )
            if stated != facts[key]:
                notes.append(overruling(name, stated, facts[key]))
        declared = row.declared | {key for key, value in facts.items() if row.facts.get(key) != value}
        result.append(replace(row, facts=row.facts | facts, declared=declared, notes=[*row.notes, *sorted(notes)]))
    return result
