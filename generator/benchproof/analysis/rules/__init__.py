"""Rules look for what is wrong with an experiment. The issues that one rule finds are a limitation of the report."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Bearing, Issue, log_shift
from benchproof.analysis.rules.rule import RULES, SEVERITIES, Rule, Severity
from benchproof.errors import InputError, suggest
from benchproof.metrics import METRICS
from benchproof.record.types import Cell

__all__ = ["RULES", "Limitation", "authors_issues", "find_limitations", "rules_in_order", "unfired"]

# Within a severity, rules stand in the order of these modules, then of any others, and then of their definitions.
_FIRST = (
    "corrections",
    "measurement",
    "replies",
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
    issues: list[Issue]
    severity: Severity  # its rule's, or a note if it could move nothing

    @property
    def cells(self) -> list[Cell]:
        return list(dict.fromkeys(cell for issue in self.issues for cell in issue.cells))

    @property
    def text(self) -> str:
        return " ".join(issue.text for issue in self.issues)

    @property
    def as_a_whole(self) -> Issue:
        """One issue that stands for all of them, where a statement rests on no particular cell."""
        first, *rest = self.issues
        text = f"{first.text} ({len(rest)} more like it.)" if rest and first.cells else first.text
        bearing: Bearing = "confounds" if self.rule.bearing == "confounds" else "weakens"
        return Issue(text, code=first.code, title=first.title, scope=first.scope, bearing=bearing)


@dataclass(frozen=True)
class Size:
    """How far an issue could move a figure, and which."""

    pct: float
    metric: str
    cell: Cell


def rules_in_order() -> list[Rule]:
    def place(rule: Rule) -> tuple[int, bool, int]:
        return SEVERITIES.index(rule.severity), rule.minor, _MODULES.index(rule.check.__module__)

    return sorted(RULES.values(), key=place)


def find_limitations(experiment: Experiment) -> list[Limitation]:
    """One for each rule that fired, the gravest first."""
    for code in experiment.spec.replies:
        if code not in RULES:
            raise InputError(f"replies: there is no limitation '{code}'. {suggest(code, RULES)}")
    limitations = []
    for rule in rules_in_order():
        if rule.at_plan or not experiment.planned:
            issues = [*rule.find(experiment)]
            if issues := [*issues, *_inherited(experiment, rule, issues)]:
                limitations.append(
                    Limitation(rule, issues, "note" if _is_slight(experiment, issues) else rule.severity)
                )
    return sorted(limitations, key=lambda limitation: SEVERITIES.index(limitation.severity))


def _is_slight(experiment: Experiment, issues: list[Issue]) -> bool:
    """True if each has a known size, and could move no figure that matters out of the noise band."""
    spec, cells = experiment.spec, experiment.selection.cells
    for issue in issues:
        if not issue.corrected_values or issue.invalidates or issue.bearing == "confounds":
            return False
        for cell in (cells[cell] for cell in issue.cells):
            claimed = (claim.metric for claim in spec.claims if claim.metric in cell.values)
            metrics = filter(issue.reaches, {*experiment.usual_metrics[cell.sweep], *claimed})
            shifts = (log_shift(cell, metric, issue.corrected_values) for metric in metrics)
            band = math.log1p(spec.noise_band_pct / 100)
            if cell.is_spoilt(spec.tolerance_pct) or any(shift is None or abs(shift) > band for shift in shifts):
                return False
    return True


def authors_issues(experiment: Experiment) -> list[Issue]:
    """The limitations that the author tied to variants or metrics, and likewise the authors of borrowed results."""
    issues, known = [], (*experiment.spec.variants, *experiment.variants)
    for index, stated in enumerate(experiment.spec.limitations):
        if isinstance(stated, str):
            continue
        for name in stated.variants if experiment.cells and not experiment.selection.judged else ():
            if name not in known:
                raise InputError(f"limitations: there is no variant '{name}'. {suggest(name, known)}")
        for name in stated.metrics:
            if name not in METRICS:
                raise InputError(f"limitations: there is no metric '{name}'. {suggest(name, METRICS)}")
        issue = Issue(stated.text, code="author", title="Stated by the author", scope="author", bearing="weakens")
        issues.append(replace(issue, metrics=tuple(stated.metrics), variants=stated.variants, author_index=index))
    for loan in experiment.selection.loans:
        name_there = next(iter(loan.cells)).variant
        for issue in loan.lender.issues:
            if issue.scope == "author" and name_there in (issue.variants or [name_there]):
                issues.append(replace(issue, variants=[loan.variant], author_index=None))
    return issues


def largest_size(experiment: Experiment, issues: list[Issue]) -> Size | None:
    """The furthest that one of them could move a figure in a usual metric. None if that is unknown."""
    sizes = (
        Size(abs(math.expm1(shift)) * 100, metric, cell)
        for issue in issues
        if issue.corrected_values
        for cell in issue.cells
        for metric in filter(issue.reaches, experiment.usual_metrics[cell.group, cell.workload])
        if (shift := log_shift(experiment.selection.cells[cell], metric, issue.corrected_values)) is not None
    )
    return max(sizes, key=lambda size: size.pct, default=None)


def unfired(experiment: Experiment, limitations: list[Limitation]) -> dict[Rule, str | None]:
    """Each rule that found nothing: None if it passed, or else why it could not look."""
    fired = {limitation.rule for limitation in limitations}
    is_met = cache(lambda need: need.is_met(experiment))
    silent = (rule for rule in rules_in_order() if rule not in fired)
    return {rule: next((need.lack for need in rule.needs if not is_met(need)), None) for rule in silent}


def _inherited(experiment: Experiment, rule: Rule, own_issues: list[Issue]) -> list[Issue]:
    """What other reports say of the results that they lend, and what can't be found from those results alone."""
    known = {cell for issue in own_issues for cell in issue.cells}
    lent = _lent(experiment, rule) if rule.scope != "comparisons" else ()
    new = (issue for issue in lent if rule.scope != "cells" or not known.issuperset(issue.cells))
    return list({(issue.text, issue.cells): issue for issue in new}.values())  # it can come by several ways


def _lent(experiment: Experiment, rule: Rule) -> Iterator[Issue]:
    for lender in dict.fromkeys(loan.lender for loan in experiment.selection.loans):
        loans = [loan for loan in experiment.selection.loans if loan.lender is lender]
        for issue in (issue for issue in lender.issues if issue.code == rule.code):
            cells = {loan.cells[cell]: None for loan in loans for cell in issue.cells if cell in loan.cells}
            text = issue.text if issue.origin else f"In “{lender.title}”: {issue.text}"
            yield replace(issue, text=text, cells=tuple(cells), origin=issue.origin or lender.title)
