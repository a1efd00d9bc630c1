"""Takes the results of a variant that comes `from` another report, as that report shows them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.select.past_claims import PastClaim
from benchproof.errors import InputError, suggest
from benchproof.record.notices import Notice
from benchproof.record.types import Cell
from benchproof.spec.model import Spec
from benchproof.spec.page import Origin


@dataclass(frozen=True)
class Retraction:
    report: str
    title: str
    notice: Notice


@dataclass(frozen=True, eq=False)
class Lender:
    """All that one report passes on to another."""

    name: str
    title: str
    cells: Mapping[Cell, CellResult]
    issues: list[Issue]  # those that its rules found, and those that authors stated
    claims: list[PastClaim]
    authors_texts: list[str]  # its author's limitations and those lent to it, each with the report that it is from
    retractions: Sequence[Retraction] = ()  # its own, and those of the reports that lend to it


Lenders = Mapping[str, Lender]  # by name


@dataclass(frozen=True, eq=False)
class Loan:
    variant: str
    lender: Lender
    cells: dict[Cell, Cell]  # a cell there -> that cell here


def loans(spec: Spec, lenders: Lenders) -> Iterator[Loan]:
    for name, variant in spec.variants.items():
        if origin := variant.origin:
            if origin.report not in lenders:
                raise InputError(f"variants.{name}.from: there is no report '{origin.report}'.")
            lender = lenders[origin.report]
            yield Loan(name, lender, {cell: _here(cell, name, origin) for cell in _chosen(name, origin, lender)})


def _chosen(name: str, origin: Origin, lender: Lender) -> list[Cell]:
    cells = list(lender.cells)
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
