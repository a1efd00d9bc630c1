"""Works out how each issue bears on one estimate: whom it favours, and how far it could move the figure."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from benchproof.analysis.assessment import Doubt
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.failures import failed_alike
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.issues import Issue, corrected_rounds, log_ratio, log_shift
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.findings import CheckResult
from benchproof.analysis.rules import Limitation
from benchproof.analysis.rules.checks import is_small, unanswered, unmarked
from benchproof.analysis.rules.design import undeclared_in
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.model import Spec

NO_SHIFT = 1e-9


class Doubts:
    """A report's issues, looked up by what they touch."""

    def __init__(self, spec: Spec, limitations: Sequence[Limitation], authors: Sequence[Issue]) -> None:
        self._spec, self._authors = spec, authors
        self._wholes = {limitation.rule.code: Doubt(limitation.as_a_whole) for limitation in limitations}
        self._cells = {limitation.rule.code: dict.fromkeys(limitation.cells) for limitation in limitations}
        self._on_everything = [doubt for doubt in self._wholes.values() if doubt.issue.scope == "report"]
        self._by_cell: dict[Cell, list[Issue]] = {}
        for issue in (issue for limitation in limitations for issue in limitation.issues):
            if issue.scope in ("cells", "comparisons", "levels") and issue.bearing != "describes":
                for cell in issue.cells:
                    self._by_cell.setdefault(cell, []).append(issue)
        self._movable = {cell for cell, issues in self._by_cell.items() if any(issue.can_decide for issue in issues)}

    def cells_with(self, code: str) -> Collection[Cell]:
        return self._cells.get(code, ())

    def can_decide(self, comparison: Comparison) -> bool:
        """False for most comparisons, whose verdicts then need no weighing."""
        return any(side.cell in self._movable for side in comparison.pair.sides)

    def named(self, *codes: str) -> list[Doubt]:
        """Those of these limitations that the report has, each as a whole."""
        return [self._wholes[code] for code in codes if code in self._wholes]

    def on_claims(self) -> list[Doubt]:
        return [doubt for doubt in self._wholes.values() if doubt.issue.scope == "claims"]

    def general(self, variants: Iterable[str], metric: str) -> list[Doubt]:
        """What touches every figure, and what the author says of these variants."""
        names = set(variants)
        stated = (issue for issue in self._authors if metric in (issue.metrics or [metric]))
        return [*self._on_everything, *(Doubt(i) for i in stated if not names.isdisjoint(i.variants or names))]

    def on_ratio(self, comparison: Comparison) -> list[Doubt]:
        sides, metric = comparison.pair.sides, comparison.metric
        by_code: dict[str, list[tuple[CellResult, Issue]]] = {}
        for side in sides:
            for issue in self._reaching(side, metric):
                by_code.setdefault(issue.code, []).append((side, issue))
        doubts = [_on_ratio(comparison, touched) for touched in by_code.values()]
        return [*doubts, *self.general((side.cell.variant for side in sides), metric)]

    def on_noise_between_runs(self, comparison: Comparison) -> Issue | None:
        """The issue, if the baseline is too few earlier runs for its interval to allow for that noise."""
        return next((i for i in self._by_cell.get(comparison.cell, ()) if i.code == "few-runs"), None)

    def on_level(self, cell: CellResult, metric: str, summary: Callable[[Sequence[float]], float]) -> list[Doubt]:
        """`summary` gives the estimate's value from the figures of the rounds."""
        by_code: dict[str, list[Issue]] = {}
        for issue in self._reaching(cell, metric):
            if issue.scope != "comparisons":
                by_code.setdefault(issue.code, []).append(issue)
        doubts = [_on_level(cell, metric, issues, summary) for issues in by_code.values()]
        return [*doubts, *self.general([cell.cell.variant], metric)]

    def on_checks(self, results: Sequence[CheckResult]) -> list[Doubt]:
        """The limitations that touch these counts, and may not touch another check's."""
        counted = [result for result in results if result.interval]
        touches = {
            "simulated": True,
            "smoke-check": any(is_small(result.check) for result in counted),
            "unanswered-cases": any(unanswered(result.check) for result in counted),
            "unmarked-answers": any(unmarked(result.check) for result in counted),
            "not-recomputed": any(result.recount and result.recount.scorer for result in counted),
            "recount-differs": any(result.recount and result.recount.stored for result in counted),
            "imported-checks": any(not result.run.measured for result in counted),
        }
        general = self.general((result.check.variant for result in results), "pass_rate")
        return [*self.named(*(code for code, does in touches.items() if does)), *general]

    def on_check_pairs(self, pairs: Sequence[CheckPair], turns_on_unanswered: bool) -> list[Doubt]:
        doubts = self.on_checks([side for pair in pairs for side in pair.sides])
        if any(undeclared_in(self._spec, pair) for pair in pairs):
            doubts = [*self.named("undeclared-difference"), *doubts]
        decisive = self.named("unanswered-cases", "unmarked-answers") if turns_on_unanswered else []
        return [replace(doubt, decides=True) if doubt in decisive else doubt for doubt in doubts]

    def _reaching(self, cell: CellResult, metric: str) -> Iterator[Issue]:
        return (issue for issue in self._by_cell.get(cell.cell, ()) if issue.reaches(metric))


def _on_ratio(comparison: Comparison, touched: list[tuple[CellResult, Issue]]) -> Doubt:
    """`touched` are one rule's issues, each with the side that it is about."""
    (candidate, baseline), metric, sign = comparison.pair.sides, comparison.metric, comparison.sign
    issues = [issue for _, issue in touched]
    doubt = Doubt(_gravest(issues))
    if doubt.issue.code == "failed-requests" and failed_alike(candidate, baseline):
        return doubt  # the ratio is of the prompts that both answered, and favours neither
    correction = next((issue.corrected_values for issue in issues if issue.corrected_values), None)
    shifts = {
        side: log_shift(side, metric, correction, of_medians=comparison.log_ratio is None) if correction else None
        for side in (candidate, baseline)
    }
    favoured = set()
    for side, issue in touched:
        if not issue.bias or issue.scope == "levels" or shifts[side] is not None:
            continue
        if issue.bias == "flatters":
            favoured.add(side)
        elif side is baseline:  # a figure that is too poor favours the other variant
            favoured.add(candidate)
        elif issue.is_measurement_artifact:  # harm that the candidate's own server caused is part of its result
            favoured.add(baseline)
    if any(metric in issue.invalidates for issue in issues) or len(favoured) > 1:
        return replace(doubt, unbounded="either")
    if favoured:
        [side] = favoured
        is_lower = (side is candidate) == (sign > 0)
        return replace(doubt, favours=side.cell.variant, unbounded="lower" if is_lower else "higher")
    if shifts[candidate] is None and shifts[baseline] is None:
        return doubt
    shift = (shifts[candidate] or 0) - (shifts[baseline] or 0)
    harms_candidate = shift * sign > 0
    favours = (baseline if harms_candidate else candidate).cell.variant if abs(shift) > NO_SHIFT else None
    can_change_outcome = doubt.issue.is_measurement_artifact or not harms_candidate
    return replace(doubt, shift=shift, favours=favours, can_change_outcome=can_change_outcome)


def _on_level(cell: CellResult, metric: str, issues: list[Issue], summary: Callable[[Sequence[float]], float]) -> Doubt:
    doubt, first, sign = Doubt(_gravest(issues)), issues[0], METRICS[metric].sign
    if any(metric in issue.invalidates for issue in issues):
        return replace(doubt, unbounded="either")
    if first.bias == "flatters":
        return replace(doubt, favours=cell.cell.variant, unbounded="lower" if sign > 0 else "higher")
    if first.corrected_values and (rounds := corrected_rounds(cell, metric, first.corrected_values)):
        values, corrected = zip(*rounds, strict=True)
        shift = log_ratio(summary(corrected), summary(values))
        return replace(doubt, shift=shift, favours=cell.cell.variant if shift * sign < -NO_SHIFT else None)
    return doubt


def _gravest(issues: list[Issue]) -> Issue:
    return next((issue for issue in issues if issue.bearing == "confounds"), issues[0])
