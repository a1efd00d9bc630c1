"""A report's claims and main findings, in the form in which a replication keeps them."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from benchproof.analysis.assess import mean_change
from benchproof.analysis.assessment import Change
from benchproof.analysis.conclusions.change import MainChange
from benchproof.analysis.conclusions.conclusion import Claimed, Conclusion
from benchproof.analysis.conclusions.ranking import Choice, LoadWinners
from benchproof.analysis.conclusions.replication import claim_case, claim_figure
from benchproof.analysis.conclusions.trade_off import OneUser, Peak
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.record.original import Effect, Size, TheirChange, TheirChoice, TheirClaim, TheirFigure, TheirFinding
from benchproof.record.types import Cell
from benchproof.spec.model import Spec

MOST_FIGURES = 6


def findings_to_replicate(conclusions: Sequence[Conclusion]) -> list[TheirFinding]:
    """The main findings, and then the claims. A change that the report left unsettled is no finding."""
    changes = [case for found in conclusions if isinstance(found, MainChange) for case in found.cases]
    told = {frozenset(side.cell for side in change.pair.sides) for change in changes}
    for found in conclusions:
        if isinstance(found, LoadWinners):
            leads = (found.margins[ranking] for won in found.wins.values() for ranking in won)
            changes += [lead for lead in leads if frozenset(side.cell for side in lead.pair.sides) not in told]
    main: list[TheirFinding] = [*_choices(conclusions), *_changes(changes)]
    return [*(main or _figures(conclusions)), *(_claim(found) for found in conclusions if isinstance(found, Claimed))]


def out_of_reach(findings: Sequence[TheirFinding], spec: Spec) -> int:
    """How many are about cells of which the spec measures none, as those of imported results often are."""
    planned = {cell for variant in spec.variants for cell in spec.cells(variant)}
    return sum(bool(cells) and planned.isdisjoint(cells) for cells in map(_cells, findings))


def _cells(finding: TheirFinding) -> list[Cell]:
    if isinstance(finding, TheirClaim):
        return [case.cell for case, _ in finding.cases if case.cell]
    return [case.cell for case in finding.cases] if isinstance(finding, TheirChange) else [finding.cell]


def _claim(conclusion: Claimed) -> TheirClaim:
    result = conclusion.result
    cases = [(claim_case(case), claim_figure(case)) for case in result.deciding]
    return TheirClaim(claim=msgspec.to_builtins(result.claim), status=result.status, cases=cases)


def _choices(conclusions: Sequence[Conclusion]) -> Iterable[TheirChoice]:
    """A recommendation and its ranking are one finding."""
    found: dict[tuple[Cell, str], TheirChoice] = {}
    for choice in conclusions:
        if isinstance(choice, Choice) and (best := choice.ranking.best) and len(choice.ranking.by_variant) > 1:
            found[best.cell.cell, choice.metric] = TheirChoice(
                metric=choice.metric, cell=best.cell.cell, ties=list(choice.ties), has_slo=bool(best.cell.setup.slo)
            )
    return found.values()


def _changes(changes: Iterable[Change]) -> Iterator[TheirChange]:
    alike: dict[tuple[object, ...], list[Change]] = {}
    for change in changes:
        variants = (side.cell.variant for side in change.pair.sides)
        alike.setdefault((change.cell.group, *variants, change.metric, change.direction), []).append(change)
    for cases in alike.values():
        direction, mean = cases[0].direction, mean_change(cases)
        if mean and direction in ("better", "worse", "level"):
            effects = [
                Effect(cell=case.cell, against=case.pair.baseline.cell, ratio=_size(estimate))
                for case in cases
                if (estimate := case.estimate)
            ]
            yield TheirChange(metric=cases[0].metric, direction=direction, cases=effects, ratio=_size(mean))


def _figures(conclusions: Sequence[Conclusion]) -> list[TheirFigure]:
    cited = (found.cited[0] for found in conclusions if isinstance(found, OneUser | Peak) and found.cited)
    return [
        TheirFigure(metric=metric, cell=cell.cell, figure=_size(cell.estimate(metric)))
        for cell, metric, _ in list(dict.fromkeys(cited))[:MOST_FIGURES]
    ]


def _size(estimate: Estimate) -> Size:
    return Size(value=estimate.value, low=estimate.low, high=estimate.high)
