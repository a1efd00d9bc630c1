"""The conclusion that a report opens with, and what its picture must show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from benchproof.analysis.assess import NOTABLE_PCT, Judge, support
from benchproof.analysis.assessment import CERTAINTIES, Change, Support
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.change import MainChange, OtherChanges, Subject
from benchproof.analysis.conclusions.conclusion import Cited, Claimed, Conclusion
from benchproof.analysis.conclusions.contexts import ContextCurve, Crossover
from benchproof.analysis.conclusions.headroom import Headroom
from benchproof.analysis.conclusions.mixes import Crowding
from benchproof.analysis.conclusions.ranking import Choice, LoadWinners, Unranked
from benchproof.analysis.conclusions.recommendation import Recommendation
from benchproof.analysis.conclusions.replication import Replication
from benchproof.analysis.conclusions.shifts import Shifted, Steady
from benchproof.analysis.conclusions.trade_off import Disowned, UsableLoad
from benchproof.analysis.rank import order
from benchproof.analysis.ranking import Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.record.types import Cell

MOST_BARS = 6
MOST_SWEEPS_FOR_A_SHAPE = 2  # such as prefill and decode; among more, one workload's shape is not the report's
Found = TypeVar("Found", bound=Conclusion)
View = Literal["bars", "forest", "split", "frontier", "matrix", "sweep", "unlike", "race", "history", "mix", "quality"]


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

    @property
    def is_graded(self) -> bool:
        return self.conclusion.is_graded and not self.all_failed


def find_headline(judge: Judge, conclusions: list[Conclusion], telling: dict[Subject, list[Change]]) -> Headline | None:
    if (first := next(_by_priority(judge, conclusions), None)) is None:
        return None
    also: list[Conclusion] = [*filter(None, [first.one_user]), first.peak] if isinstance(first, UsableLoad) else []
    also += _causes_of(first, conclusions)
    # A replication has a table of its own, so the picture is of what this run found.
    pictured = next((other for other in _by_priority(judge, conclusions) if other.kind != "replication"), first)
    picture = _with_bars(judge, _picture(judge, pictured, also, telling))
    all_failed = {cell.get("completed") for cell in judge.experiment.cells} == {0}
    return Headline(first, also, support(conclusion.support for conclusion in (first, *also)), picture, all_failed)


def _by_priority(judge: Judge, conclusions: list[Conclusion]) -> Iterator[Conclusion]:
    """What the report set out to test comes first: another report's findings, a claim that fails, or a goal.

    A difference that the data show comes before a claim that holds, so that an easy claim can't hide a loss. Any claim
    comes before the news that nothing differs.
    """

    def of(kind: type[Found]) -> list[Found]:
        return [conclusion for conclusion in conclusions if isinstance(conclusion, kind)]

    experiment, claims = judge.experiment, of(Claimed)
    yield from of(Replication)
    yield from (claim for claim in claims if _fails(claim, of(Recommendation)))
    yield from (*of(Disowned), *of(Recommendation))
    yield from (shifted for shifted in of(Shifted) if shifted.can_open)
    yield from (steady for steady in of(Steady) if steady.can_open)
    yield from (*of(Headroom), *of(Choice))
    if len(experiment.sweeps) <= MOST_SWEEPS_FOR_A_SHAPE:
        yield from of(Crossover)
    winners = of(LoadWinners)
    if experiment.models_apart:
        winners.sort(key=lambda conclusion: -_entrants(conclusion))
    winners, changes = _surest_first(winners), _surest_of_each_variant(_largest_first(of(MainChange)))
    yield from (conclusion for conclusion in winners if conclusion.wins or _is_ahead_of_baseline(judge, conclusion))
    yield from (conclusion for conclusion in changes if conclusion.has_news)
    yield from _surest_first([other for other in of(OtherChanges) if abs(other.cases[0].gain_pct) > NOTABLE_PCT])
    yield from sorted((claim for claim in claims if claim.cited), key=lambda claim: claim.result.status == "holds")
    yield from (*winners, *changes, *of(Unranked))
    yield from sorted(of(Crowding), key=lambda crowding: crowding.worst.gain_pct)
    yield from of(UsableLoad)
    yield from sorted(conclusions, key=lambda conclusion: isinstance(conclusion, Claimed))


def _fails(claim: Claimed, advice: list[Recommendation]) -> bool:
    """Under a goal, a claim on quality is a condition. If it only rules out other settings, it has done its job."""
    entrants = (entrant for own in advice if own.best for entrant in own.ranking.entrants)
    ruled_out = {entrant.variant for entrant in entrants if entrant.failed_claim}
    is_condition = METRICS[claim.result.claim.metric].kind == "quality" and bool(ruled_out)
    return claim.result.status == "fails" and not (is_condition and ruled_out.issuperset(claim.variants))


def _is_ahead_of_baseline(judge: Judge, winners: LoadWinners) -> bool:
    """Where the baseline shares the lead, the news is in what trails it."""
    return winners.has_news and judge.spec.baseline not in (winners.best, *winners.ties)


def _surest_first(conclusions: list[Found]) -> list[Found]:
    return sorted(conclusions, key=lambda conclusion: -CERTAINTIES.index(conclusion.support.certainty))


def _largest_first(changes: list[MainChange]) -> list[MainChange]:
    """The groups keep their order, since a variant's first group speaks for it."""

    def place(change: MainChange) -> tuple[int, float]:
        sizes = (abs(case.gain_pct) for case in change.patterns[0].moved)
        return groups.index(change.cases[0].cell.group), -max(sizes, default=0)

    groups = [change.cases[0].cell.group for change in changes]
    return sorted(changes, key=place)


def _surest_of_each_variant(changes: list[MainChange]) -> list[MainChange]:
    """So that a weak group's change can't stand before a sound group that shows none."""
    surest: dict[str, MainChange] = {}
    for change in _surest_first(changes):
        surest.setdefault(change.variant, change)
    return list(surest.values())


def _causes_of(opening: Conclusion, conclusions: list[Conclusion]) -> list[Cause]:
    """The known causes of what the opening tells: of the same variants, and in the same direction."""
    match opening:
        case Claimed(result=result) if result.status == "fails":
            told = {(figure.cell.cell.group, figure.cell.cell.variant, True) for figure in opening.cited}
        case MainChange() | OtherChanges():
            cases = opening.patterns[0].moved
            told = {(case.cell.group, case.cell.variant, case.gain_pct < 0) for case in cases}
        case LoadWinners(best=str(best), rankings=[ranking, *_]):
            told = {(ranking.cells[0].cell.group, best, False)}
        case _:
            return []
    causes = (cause for cause in conclusions if isinstance(cause, Cause) and cause.is_graded and not cause.is_second)
    return [cause for cause in causes if (cause.change.cell.group, cause.change.cell.variant, cause.is_loss) in told]


def _entrants(winners: LoadWinners) -> int:
    return sum(len(ranking.cells) for ranking in winners.rankings)


def _picture(
    judge: Judge, conclusion: Conclusion, also: list[Conclusion], telling: dict[Subject, list[Change]]
) -> Picture:
    experiment = judge.experiment
    match conclusion:
        case Choice(ranking=ranking):
            return _of_choice(judge, ranking)
        case Shifted(track=track, metric=watched) | Steady(track=track, metric=watched):
            return Picture("history", watched, [experiment.selection.cells[track.cell]])
        case LoadWinners():
            return _of_winners(judge, conclusion)
        case MainChange(cases=cases):
            own = (cases[0].cell.group, conclusion.variant)
            subjects = sorted(telling, key=lambda subject: (subject[0] != own[0], subject != own))
            changes = [change for subject in subjects for change in telling[subject]]
            return Picture("forest", cases[0].metric, [case.pair.candidate for case in cases], changes=changes)
        case Claimed(cited=[Cited(against=CellResult()) as first, *_]):
            compared = (case.latest or case.evidence for case in conclusion.result.judgements)
            pairs = [comparison.pair for comparison in compared if isinstance(comparison, Comparison)]
            return _of_pairs(judge, pairs, first.metric, also)
        case OtherChanges(cases=[first_case, *_]):
            pairs = [case.pair for case in telling[first_case.cell.group, conclusion.variant]]
            return _of_pairs(judge, pairs, first_case.metric, also)
        case Crowding(cases=cases):
            mixes = [experiment.selection.cells[cell] for cell in dict.fromkeys(case.cell for case in cases)]
            return Picture("mix", conclusion.worst.metric, mixes)
        case UsableLoad():
            return _of_curve(conclusion)
        case Conclusion(cited=[first, *_]):
            view: View = "unlike" if isinstance(conclusion, Unranked | Disowned) else "sweep"
            return Picture(view, first.metric, _along(conclusion, first.cell, experiment.sweeps[first.cell.sweep]))
    return Picture("quality", conclusion.result.claim.metric if isinstance(conclusion, Claimed) else None)


def _along(conclusion: Conclusion, first: CellResult, sweep: list[CellResult]) -> list[CellResult]:
    """What tells of the context is drawn against the context, so at one load."""
    is_of_context = isinstance(conclusion, Crossover | ContextCurve)
    return [cell for cell in sweep if cell.load == first.load] if is_of_context else sweep


def _of_pairs(judge: Judge, pairs: list[Pair], metric: str, also: list[Conclusion]) -> Picture:
    """Where the time went shows a change and its cause at once."""
    having = [pair for pair in pairs if all(metric in side.values for side in pair.sides)]
    changes = [judge.between(*pair.sides, metric) for pair in having]
    is_split = METRICS[metric].kind == "latency" and any(isinstance(cause, Cause) and cause.split for cause in also)
    return Picture("split" if is_split else "forest", metric, [pair.candidate for pair in having], changes=changes)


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
