"""Runs every rule over a report: one entry for each code, gravest first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from benchproof.analysis.limitations.rule import RULES, SEVERITIES, Instance, Rule
from benchproof.analysis.report import Report
from benchproof.errors import InputError, suggest
from benchproof.record.types import Cell

__all__ = ["RULES", "Limitation", "find_limitations", "rules_in_order", "unfired"]

# Within a severity, rules stand in the order of these modules, then of any others, and then of their definitions.
_FIRST = (
    "measurement",
    "caches",
    "inside",
    "spec_changes",
    "history",
    "sampling",
    "checks",
    "design",
    "tokens",
    "loads",
    "evidence",
    "decisions",
)
_MODULES = [
    import_module(f"{__name__}.{name}").__name__
    for name in dict.fromkeys((*_FIRST, *(module.name for module in iter_modules(__path__))))
]


@dataclass(frozen=True)
class Limitation:
    rule: Rule
    instances: list[Instance]

    @property
    def cells(self) -> list[Cell]:
        return list(dict.fromkeys(cell for instance in self.instances for cell in instance.cells))

    @property
    def text(self) -> str:
        return " ".join(instance.text for instance in self.instances)

    @property
    def summary(self) -> str:
        """The gravest instance, and how many more there are."""
        first, *rest = self.instances
        return f"{first.text} ({len(rest)} more like it.)" if rest and first.cells else first.text


def rules_in_order() -> list[Rule]:
    return sorted(
        RULES.values(), key=lambda r: (SEVERITIES.index(r.severity), r.minor, _MODULES.index(r.check.__module__))
    )


def find_limitations(report: Report) -> list[Limitation]:
    for code in report.spec.replies:
        if code not in RULES:
            raise InputError(f"replies: there is no limitation '{code}'. {suggest(code, RULES)}")
    rules = [rule for rule in rules_in_order() if rule.at_plan or not report.planned]
    own = {rule: [*rule.check(report)] for rule in rules}
    return [Limitation(rule, found) for rule in rules if (found := [*own[rule], *_inherited(report, rule, own[rule])])]


def _inherited(report: Report, rule: Rule, own: list[Instance]) -> Iterator[Instance]:
    """What another report says of the results that it lends, and what can't be found from those results alone."""
    known = {cell for instance in own for cell in instance.cells}
    lenders = dict.fromkeys(loan.lender for loan in report.selection.loans)
    for lender in lenders if rule.scope != "comparisons" else ():
        loans = [loan for loan in report.selection.loans if loan.lender is lender]
        for instance in (one for found in lender.limitations if found.rule is rule for one in found.instances):
            cells = {loan.cells[cell]: None for loan in loans for cell in instance.cells if cell in loan.cells}
            if rule.scope != "cells" or cells.keys() - known:
                yield replace(instance, text=f"In “{lender.spec.title}”: {instance.text}", cells=tuple(cells))


def unfired(report: Report) -> dict[Rule, str | None]:
    """Each rule that found nothing: None if it passed, or else why it could not look."""
    fired = {found.rule for found in report.limitations}
    is_met = cache(lambda need: need.is_met(report))
    silent = (rule for rule in rules_in_order() if rule not in fired)
    return {rule: next((need.lack for need in rule.needs if not is_met(need)), None) for rule in silent}
