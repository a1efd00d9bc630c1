"""Takes the results of a variant that comes `from` another report, as that report shows them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec import structs

from benchproof.errors import InputError, suggest
from benchproof.record.types import Cell
from benchproof.spec.model import Spec
from benchproof.spec.page import Origin

if TYPE_CHECKING:
    from benchproof.analysis.report import Report

Lenders = Mapping[str, "Report"]  # by name


@dataclass(frozen=True, eq=False)
class Loan:
    variant: str
    lender: "Report"
    cells: dict[Cell, Cell]  # a cell there -> that cell here


def loans(spec: Spec, lenders: Lenders) -> Iterator[Loan]:
    for name, variant in spec.variants.items():
        if origin := variant.origin:
            if origin.report not in lenders:
                raise InputError(f"variants.{name}.from: there is no report '{origin.report}'.")
            lender = lenders[origin.report]
            yield Loan(name, lender, {cell: _here(cell, name, origin) for cell in _chosen(name, origin, lender)})


def _chosen(name: str, origin: Origin, lender: "Report") -> list[Cell]:
    cells = list(lender.selection.cells)
    for key in ("variant", "group", "workload"):
        wanted, known = getattr(origin, key), dict.fromkeys(getattr(cell, key) or "" for cell in cells)
        if wanted is not None and wanted not in known:
            advice = suggest(wanted, filter(None, known))
            raise InputError(f"variants.{name}.from: {origin.report} has no results for the {key} '{wanted}'. {advice}")
        cells = [cell for cell in cells if wanted in (None, getattr(cell, key))]
    return cells


def _here(cell: Cell, name: str, origin: Origin) -> Cell:
    group = None if origin.group else cell.group
    return structs.replace(cell, variant=name, group=group, workload=origin.as_workload or cell.workload)
