"""Joins results to the files beside them, in which a tool keeps their settings or more of their figures."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from benchproof.errors import InputError
from benchproof.importers import Row
from benchproof.importers.facts import Facts
from benchproof.record.types import Figure


def companion(facts: Facts | None = None, figures: Iterable[Figure] = ()) -> Row:
    """With neither, it stands for a file that only repeats the results, so that their folder can be imported whole."""
    return Row(scope="report", facts=facts or {}, figures=list(figures), companion=True)


def folder_of(row: Row) -> PurePosixPath:
    return PurePosixPath(row.file).parent


def with_companions(rows: list[Row], wanted: str) -> list[Row]:
    """Each result with what the companions in its folder add. `wanted` names the tool's file of results."""
    results: dict[PurePosixPath, list[Row]] = {}
    for row in rows:
        if not row.companion:
            results.setdefault(folder_of(row), []).append(row)
    for extra in (row for row in rows if row.companion):
        beside = results.get(folder_of(extra), [])
        if not (beside if extra.facts or extra.figures else results):
            raise InputError(f"{extra.file}: it only goes with a result. Import it with the {wanted} beside it.")
        if extra.figures and (len(beside) > 1 or beside[0].figure(extra.figures[0].metric)):
            raise InputError(f"{extra.file}: its folder holds several results. Give each a folder of its own.")
        beside[:] = [replace(row, facts=extra.facts | row.facts, figures=row.figures + extra.figures) for row in beside]
    return [row for own in results.values() for row in own]
