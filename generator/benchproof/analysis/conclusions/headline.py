"""The conclusion that a report opens with, and what its picture must show."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.assessment import CERTAINTIES, Change, Support
from benchproof.analysis.conclusions.change import MainChange, Subject
from benchproof.analysis.conclusions.conclusion import Claimed, Conclusion
from benchproof.analysis.conclusions.contexts import Crossover
from benchproof.analysis.conclusions.mixes import Crowding
from benchproof.analysis.conclusions.ranking import Choice, LastPlace, LoadWinners, Unranked
from benchproof.analysis.conclusions.recommendation import Recommendation
from benchproof.analysis.conclusions.shifts import Shifted
from benchproof.analysis.conclusions.trade_off import Disowned, UsableLoad
from benchproof.analysis.rank import order
from benchproof.analysis.ranking import Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.record.types import Cell

MOST_BARS = 6
MOST_SWEEPS_FOR_A_SHAPE = 2  # such as prefill and decode; among more, one workload's shape is not the report's
View = Literal["bars", "forest", "frontier", "matrix", "sweep", "unlike", "race", "history", "mix", "quality"]


@dataclass(frozen=True)
class Picture:
    view: View
    metric: str | None = None
    cells: Sequence[CellResult] = ()
    marked: dict[CellResult, str] = field(default_factory=dict)
    rankings: Sequence[Ranking] = ()  # for bars, which also stand in where the view has nothing to draw
    changes: Sequence[Change] = ()
    confounded: frozenset[Cell] = frozenset()  # of the rankings' cells, against the baseline


@dataclass(frozen=True)
class Headline:
    conclusion: Conclusion
    also: Sequence[Conclusion]  # the others that its sentence tells of
    support: Support  # of them all
    picture: Picture
    all_failed: bool  # no request completed, which the page says in place of the conclusion


def find_headline(judge: Judge, conclusions: list[Conclusion], telling: dict[Subject, list[Change]]) -> Headline | None:
    if (first := _foremost(judge, conclusions)) is None:
        return None
    also: list[Conclusion] = []
    if isinstance(first, UsableLoad):
        also = [*filter(None, [first.one_user]), first.peak]
    elif isinstance(first, LoadWinners) and len(first.wins) != 1:
        also = [other for other in conclusions if isinstance(other, LastPlace) and other.rankings is first.rankings]
    picture = _with_bars(judge, _picture(judge, first, telling))
    all_failed = {cell.get("completed") for cell in judge.experiment.cells} == {0}
    return Headline(first, also, support(conclusion.support for conclusion in (first, *also)), picture, all_failed)


def _foremost(judge: Judge, conclusions: list[Conclusion]) -> Conclusion | None:
    """The first by priority. The author's claims open a report only if the data say nothing of themselves."""
    is_watch = judge.spec.following_variants or len(judge.experiment.variants) == 1
    kinds = (
        Disowned,
        Recommendation,
        Shifted,
        Choice,
        Crossover,
        LoadWinners,
        MainChange,
        Unranked,
        Crowding,
        UsableLoad,
    )
    for kind in kinds:
        candidates: list[Conclusion] = [conclusion for conclusion in conclusions if isinstance(conclusion, kind)]
        if kind is Crossover and len(judge.experiment.sweeps) > MOST_SWEEPS_FOR_A_SHAPE:
            continue
        if not candidates or (kind is Shifted and not is_watch):
            continue
        if kind is LoadWinners and judge.experiment.models_apart:
            candidates.sort(key=lambda c: -_entrants(c))
        if kind in (LoadWinners, MainChange):
            return max(candidates, key=lambda conclusion: CERTAINTIES.index(conclusion.support.certainty))
        return min(candidates, key=lambda c: c.worst.gain_pct if isinstance(c, Crowding) else 0)
    return min(conclusions, key=lambda conclusion: isinstance(conclusion, Claimed), default=None)


def _entrants(conclusion: Conclusion) -> int:
    return sum(len(ranking.cells) for ranking in conclusion.rankings) if isinstance(conclusion, LoadWinners) else 0


def _picture(judge: Judge, conclusion: Conclusion, telling: dict[Subject, list[Change]]) -> Picture:
    experiment = judge.experiment
    match conclusion:
        case Choice(ranking=ranking):
            return _of_choice(judge, ranking)
        case Shifted(shifts=[first, *_]):
            return Picture("history", first.metric, [experiment.selection.cells[first.track.cell]])
        case LoadWinners():
            return _of_winners(judge, conclusion)
        case MainChange(cases=cases):
            own = (cases[0].cell.group, conclusion.variant)
            subjects = sorted(telling, key=lambda subject: (subject[0] != own[0], subject != own))
            changes = [change for subject in subjects for change in telling[subject]]
            return Picture("forest", cases[0].metric, [case.pair.candidate for case in cases], changes=changes)
        case Crowding(cases=cases):
            mixes = [experiment.selection.cells[cell] for cell in dict.fromkeys(case.cell for case in cases)]
            return Picture("mix", conclusion.worst.metric, mixes)
        case UsableLoad():
            return _of_curve(conclusion)
        case Conclusion(cited=[first, *_]):
            view: View = "unlike" if isinstance(conclusion, Unranked) else "sweep"
            return Picture(view, first.metric, experiment.sweeps[first.cell.sweep])
    return Picture("quality")


def _of_choice(judge: Judge, ranking: Ranking) -> Picture:
    """A heat map if one matrix is too large for bars, and each of its settings has the best's load."""
    point = ranking.entrants[0].cell.cell.point
    at_point = [cell for cell in judge.experiment.cells if cell.cell in ranking.of and cell.cell.point == point]
    if len(at_point) == len(ranking.by_variant) and _is_large_matrix(judge, at_point):
        return Picture("matrix", ranking.metric, at_point, rankings=[ranking])
    return Picture("race", ranking.metric, [entrant.cell for entrant in ranking.by_variant], rankings=[ranking])


def _of_winners(judge: Judge, winners: LoadWinners) -> Picture:
    """The two ends of what the sentence cites, or else a load at which nobody wins."""
    wins = [*winners.wins.values()]
    cited = wins[0] if len(wins) == 1 else [won[0] for won in wins] or winners.rankings
    ends = sorted(cited, key=lambda ranking: winners.margins[ranking].gain_pct)
    is_matrix = _is_large_matrix(judge, ends[-1].cells) and METRICS[winners.metric].kind == "speed"
    chosen = ends[-1:] if is_matrix else [*dict.fromkeys((ends[0], ends[-1], *winners.rankings))][:2]
    shown = [ranking for ranking in winners.rankings if ranking in chosen]
    cells = [cell for cell in judge.experiment.cells if any(cell.cell in ranking.of for ranking in shown)]
    return Picture("matrix" if is_matrix else "bars", winners.metric, cells, rankings=shown)


def _of_curve(usable: UsableLoad) -> Picture:
    picture = Picture("frontier", "output_tok_s", [cell for sweep in usable.sweeps for cell in sweep])
    if usable.best:
        picture.marked[max(usable.best, key=lambda cell: cell.values["output_tok_s"].value)] = "usable"
    picture.marked[usable.peak.results[0]] = "peak"
    if usable.one_user:
        fastest = max(usable.one_user.results, key=lambda cell: cell.values["user_tok_s"].value)
        picture.marked.setdefault(fastest, "one user")
    return picture


def _with_bars(judge: Judge, picture: Picture) -> Picture:
    """For a sentence that names no winner, the bars are the cells at its first two loads."""
    if (metric := picture.metric) is None:
        return picture
    loads = [*dict.fromkeys(cell.cell.of("") for cell in picture.cells if cell.get(metric))][:2]
    orders = (order(judge, [cell for cell in picture.cells if cell.cell.of("") == load], metric) for load in loads)
    rankings = picture.rankings or [ranking for ranking in orders if ranking.entrants]
    changes = filter(None, (judge.changes.get((cell, metric)) for ranking in rankings for cell in ranking.of))
    confounded = (
        change.cell
        for change in changes
        if any(doubt.is_confound and doubt.issue.code != "simulated" for doubt in judge.doubts.on_ratio(change))
    )
    return replace(picture, rankings=rankings, confounded=frozenset(confounded))


def _is_large_matrix(judge: Judge, cells: Sequence[CellResult]) -> bool:
    matrices = {judge.spec.matrix_of(cell.cell.variant) for cell in cells}
    return len(cells) > MOST_BARS and len(matrices) == 1 and None not in matrices
