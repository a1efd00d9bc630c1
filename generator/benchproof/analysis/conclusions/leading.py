"""The few conclusions that stand under the opening. Each tells something that none before it has told."""

from collections.abc import Hashable, Sequence

from benchproof.analysis.assessment import Change
from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.change import MainChange, OtherChanges
from benchproof.analysis.conclusions.conclusion import Claimed, Conclusion
from benchproof.analysis.conclusions.contexts import ContextCurve, Crossover
from benchproof.analysis.conclusions.headline import Headline
from benchproof.analysis.conclusions.quality import Fidelity
from benchproof.analysis.conclusions.ranking import Choice, LastPlace, LoadWinners
from benchproof.analysis.conclusions.shifts import Steady
from benchproof.analysis.conclusions.trade_off import Disowned, Figures
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS

MOST_FINDINGS = 5


def main_findings(conclusions: Sequence[Conclusion], headline: Headline | None) -> list[Conclusion]:
    """In the order of the conclusions. Claims and bottlenecks have places of their own."""
    opening = [headline.conclusion, *headline.also] if headline else []
    # The opening only names a cause, so its evidence is still to be told.
    told = {topic for conclusion in opening if not isinstance(conclusion, Cause) for topic in _topics(conclusion)}
    chosen: list[Conclusion] = []
    for conclusion in sorted(conclusions, key=_rank):
        if conclusion.kind not in ("claim", "bottleneck") and not (topics := _topics(conclusion)) <= told:
            chosen.append(conclusion)
            told |= topics
    return [conclusion for conclusion in conclusions if conclusion in chosen[:MOST_FINDINGS]]


def _rank(conclusion: Conclusion) -> int:
    """Faults and their causes stand first, then differences, then plain figures, and last what shows no difference."""
    match conclusion:
        case Cause():
            return 2 if conclusion.cause == "unknown" else 0
        case Conclusion(kind="quality"):
            return 0 if conclusion.has_news else 2
        case LastPlace():
            return 3
        case ContextCurve():
            return 1
        case Figures() | OtherChanges() | Steady():
            return 2
    return 1 if conclusion.has_news else 3


def _topics(conclusion: Conclusion) -> set[Hashable]:
    """What a reader learns from it. Most conclusions tell how some variants fare in one family of metrics."""
    match conclusion:
        case Cause(change=change):
            return {conclusion, _of_change(change)}
        case MainChange(drawbacks=drawbacks, pace=pace):
            return {*map(_of_change, (*conclusion.cases, *filter(None, (drawbacks.loss, pace))))}
        case OtherChanges(patterns=[first, *_]):
            return {_of_change(first.cases[0])}
        case Claimed() | Disowned():
            return _of_figures(conclusion)
        case Fidelity(largest=largest, stated_over_limit=stated):
            return {(largest.subject, "kl"), *stated}
        case Choice(ranking=ranking):
            return {ranking}
        case LoadWinners(wins=wins, rankings=rankings):
            leaders = (ranking.cells[0] for won in wins.values() or [rankings] for ranking in won)
            return {_of_cell(cell, conclusion.metric) for cell in leaders}
        case Crossover(early=early, late=late):
            return {_of_cell(ends[0][0], conclusion.metric) for ends in (early, late)}
        case LastPlace(steps=steps):
            return {*map(_of_change, steps)}
    return {conclusion}


def _of_figures(conclusion: Claimed | Disowned) -> set[Hashable]:
    """A claim on quality cites no cell."""
    if isinstance(conclusion, Claimed) and not conclusion.cited:
        return {(variant, conclusion.result.claim.metric) for variant in conclusion.variants}
    return {_of_cell(figure.cell, figure.metric) for figure in conclusion.cited}


def _of_change(change: Change) -> Hashable:
    return _of_cell(change.pair.candidate, change.metric)


def _of_cell(cell: CellResult, metric: str) -> Hashable:
    return cell.cell.group, cell.cell.variant, METRICS[metric].family
