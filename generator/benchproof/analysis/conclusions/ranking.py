"""Which variant wins, from the rankings, and how certain that is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.assessment import Assessment, Change, Support
from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.conclusions.conclusion import Cited, Conclusion, Kind, citing
from benchproof.analysis.conclusions.drawbacks import Drawbacks, find_drawbacks, notable_changes
from benchproof.analysis.contests import has_a_choice, is_comparable
from benchproof.analysis.rank import WITHIN_SLO, order, serves
from benchproof.analysis.ranking import Contests, Entrant, Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.slo import ATTAINMENT

MOST_WITHIN_SLO = 6  # rankings that become conclusions
_SLO = "slo_attainment"


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranked(Conclusion):
    kind: ClassVar[Kind] = "ranking"
    metric: str
    best: str | None = None  # None if no variant qualifies, or if the lead goes to different ones
    ties: Sequence[str] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Choice(Ranked):
    """The best of a ranking in which every variant entered at each of its loads."""

    ranking: Ranking
    nearest: Entrant | None = None  # to qualifying, if none does
    unproven_slo: Estimate | None = None  # the best's share within the SLO, if that is not shown to be enough
    shortfalls: Sequence[CellResult] = ()  # the best's other cells that don't carry their load

    @cached_property
    def cells(self) -> list[Cell]:
        return [entrant.cell.cell for entrant in (self.ranking.by_variant if self.best else self.ranking.entrants)]


@dataclass(frozen=True, eq=False, kw_only=True)
class LoadWinners(Ranked):
    """Who leads at each load of a group."""

    rankings: list[Ranking]
    margins: dict[Ranking, Change]  # each one's best against the baseline, or else against the runner-up
    wins: dict[str, list[Ranking]]  # the outright ones, by variant
    in_all: Sequence[Ranking] = ()  # where the metric is for each GPU: the same cells by their totals
    # These are for a variant that alone has outright wins.
    drawbacks: Drawbacks | None = None
    elsewhere: Sequence[Ranking] = ()  # all the report's other rankings at single loads
    trailing: Sequence[Change] = ()  # where it is behind in those

    @property
    def has_news(self) -> bool:
        """True if a variant wins somewhere, or if those that share the lead are ahead of the baseline."""
        return bool(self.wins) or any(margin.has_moved for margin in self.margins.values())

    @property
    def is_graded(self) -> bool:
        return any(entrant.standing == "behind" for ranking in self.rankings for entrant in ranking.entrants)


@dataclass(frozen=True, eq=False, kw_only=True)
class LastPlace(Ranked):
    """One variant is last at every load."""

    rankings: list[Ranking]
    steps: list[Change]  # at each load, against the one before it
    is_slowest_in_all: bool  # the last for each GPU may be the fastest in all


@dataclass(frozen=True, eq=False, kw_only=True)
class Unranked(Ranked):
    """Variants that share a load and have no order."""

    ranking: Ranking
    steps: list[Change]  # each against the first

    @property
    def is_graded(self) -> bool:
        return False


def choices(judge: Judge, contests: Contests) -> Iterator[Choice]:
    race = contests.for_goal
    if race and race.best and len(race.by_variant) > 1:
        yield choose(judge, race, for_goal=True)
    yield from (choose(judge, ranking, for_goal=False) for ranking in contests.within_slo[:MOST_WITHIN_SLO])


def choose(judge: Judge, ranking: Ranking, for_goal: bool) -> Choice:
    if ranking.best is None:
        return _none_qualifies(judge, ranking)
    best, others = ranking.best.cell, ranking.by_variant[1:]
    at_its_load = (other.cell for other in others if other.qualifies and other.cell.cell.point == best.cell.point)
    its_cells = (cell for cell in judge.experiment.cells if cell.cell.variant == best.cell.variant)
    return Choice(
        support=support([_support_of_best(judge, ranking)], judge.doubts.on_claims() if for_goal else ()),
        cited=[Cited(best, ranking.metric, next(at_its_load, None))],
        metric=ranking.metric,
        best=best.cell.variant,
        ties=[entrant.variant for entrant in ranking.ties],
        ranking=ranking,
        unproven_slo=_unproven_slo(judge, best),
        shortfalls=[cell for cell in its_cells if not serves(judge, cell)],
    )


def _unproven_slo(judge: Judge, cell: CellResult) -> Estimate | None:
    if _SLO not in cell.values:
        return None
    share, _ = judge.bound(cell, _SLO, WITHIN_SLO)
    return share if share.ends[0] < ATTAINMENT else None


def at_each_load(judge: Judge, claims: Sequence[ClaimResult], contests: Contests) -> Iterator[Ranked]:
    """From the rankings at single loads that say more than a change does."""
    groups: dict[tuple[str | None, str | None, str], list[Ranking]] = {}
    for ranking in contests.by_load:
        cells = (entrant.cell for entrant in ranking.entrants)
        if has_a_choice(judge.experiment, cells) and is_comparable(judge, ranking):
            first = ranking.cells[0].cell
            model = judge.experiment.models_apart.get(first.variant)
            groups.setdefault((model, first.group, ranking.metric), []).append(ranking)
    for (model, *_), rankings in groups.items():
        every = [ranking for key, others in groups.items() if key[0] == model for ranking in others]
        winners = _load_winners(judge, rankings)
        yield _with_sole_winner(judge, claims, winners, every) if len(winners.wins) == 1 else winners
        if last := _last_place(judge, winners):
            yield last
    if not groups and (unranked := _unranked(judge, contests)):
        yield unranked


def _none_qualifies(judge: Judge, ranking: Ranking) -> Choice:
    nearest = max(ranking.entrants, key=lambda entrant: entrant.cell.get(_SLO) or 0)
    cited = [Cited(nearest.cell, _SLO)] if _SLO in nearest.cell.values else []
    shares = {e: judge.bound(e.cell, _SLO, WITHIN_SLO)[1] for e in ranking.entrants if e.exclusion == "slo"}
    is_open = any(len(entrant.cell.rounds) < FEWEST_ROUNDS for entrant in ranking.entrants)
    is_open = is_open or any(share.outcome != "no" for share in shares.values())
    basis = support([shares[nearest]] if nearest in shares else [], is_open=is_open)
    return Choice(support=basis, cited=cited, metric=ranking.metric, ranking=ranking, nearest=nearest)


def _support_of_best(judge: Judge, ranking: Ranking) -> Support:
    """It is as sure as the best's figure, its keeping to the SLO, and its lead over the nearest that it beat."""
    best, metric = ranking.cells[0], ranking.metric
    parts: list[Assessment | Support] = [judge.stated_figures([best], metric)]
    # It would not be the best if one that is ahead of it did meet the SLO.
    for cell in (best, *(entrant.cell for entrant in ranking.excluded_but_ahead if entrant.outcome in ("slo", "open"))):
        if _SLO in cell.values:
            _, within = judge.bound(cell, _SLO, WITHIN_SLO)
            parts.append(support([within], is_open=within.outcome == "open"))
    behind = [entrant for entrant in ranking.by_variant if entrant.standing == "behind"]
    for rival in (*ranking.ties, *behind[:1]):
        has_interval = rival.gap is not None and rival.gap.freedom > 0
        doubts = judge.doubts.on_ratio(judge.between(rival.cell, best, metric))
        if has_interval:  # the ranking has judged the gap by the pooled noise, which needs fewer rounds
            doubts = [doubt for doubt in doubts if doubt.issue.code != "few-rounds"]
        if len(rival.cell.rounds) < FEWEST_ROUNDS:
            doubts += judge.doubts.named("stopped-early")
        parts.append(support([], doubts, is_open=not has_interval or rival.obstacle is not None))
    return support(parts)


def _load_winners(judge: Judge, rankings: list[Ranking]) -> LoadWinners:
    """The best is the only variant with an outright win or, if there is no such win, one that is never behind."""
    metric, deciding, margins = rankings[0].metric, [], {}
    wins: dict[str, list[Ranking]] = {}
    for ranking in rankings:
        best, *rivals = ranking.cells
        deciding += [judge.between(rival, best, metric) for rival in rivals[: len(ranking.ties) + 1]]
        rival = next((cell for cell in rivals if cell.cell.variant == judge.spec.baseline), rivals[0])
        margins[ranking] = judge.between(best, rival, metric)
        if not ranking.ties:
            wins.setdefault(best.cell.variant, []).append(ranking)
    leaders = (list(wins) if len(wins) == 1 else []) if wins else _never_behind(rankings)
    total = METRICS[metric].over_all_gpus or ""
    has_totals = all(cell.get(total) for ranking in rankings for cell in ranking.cells)
    return LoadWinners(
        support=judge.stated_changes(deciding),
        cited=[
            Cited(ranking.cells[0], metric, ranking.cells[1] if ranking.ties else margins[ranking].pair.baseline)
            for ranking in rankings
        ],
        metric=metric,
        best=next(iter(leaders), None),
        ties=leaders[1:],
        rankings=rankings,
        margins=margins,
        wins=wins,
        in_all=[order(judge, ranking.cells, total, len(rankings)) for ranking in rankings] if has_totals else (),
    )


def _never_behind(rankings: list[Ranking]) -> list[str]:
    """The one that is most often first stands first."""
    leaders = [[entrant.variant for entrant in (ranking.best, *ranking.ties) if entrant] for ranking in rankings]
    firsts = Counter(names[0] for names in leaders)
    return sorted((name for name in leaders[0] if all(name in names for names in leaders)), key=lambda n: -firsts[n])


def _with_sole_winner(
    judge: Judge, claims: Sequence[ClaimResult], winners: LoadWinners, every: list[Ranking]
) -> LoadWinners:
    [(variant, won)] = winners.wins.items()
    margins = [winners.margins[ranking] for ranking in won]
    pairs = [margin.pair for margin in margins]
    told = {winners.metric, *(pair.baseline.headline or "" for pair in pairs)}
    elsewhere = [ranking for ranking in every if ranking not in won]
    trailing = [
        judge.between(entrant.cell, ranking.cells[0], ranking.metric)
        for ranking in elsewhere
        for entrant in ranking.entrants
        if entrant.variant == variant and entrant.standing == "behind"
    ]
    drawbacks = find_drawbacks(judge, claims, pairs, notable_changes(judge, pairs, told, among=1))
    basis = support([judge.stated_changes(margins), winners.support])
    return replace(winners, support=basis, drawbacks=drawbacks, elsewhere=elsewhere, trailing=trailing)


def _last_place(judge: Judge, winners: LoadWinners) -> LastPlace | None:
    rankings, metric = winners.rankings, winners.metric
    if len({ranking.cells[-1].cell.variant for ranking in rankings}) > 1 or any(len(r.cells) < 3 for r in rankings):
        return None
    steps = [judge.between(ranking.cells[-1], ranking.cells[-2], metric) for ranking in rankings]
    if any(step.direction != "worse" for step in steps):
        return None
    total = METRICS[metric].over_all_gpus
    totals = ([cell.get(total) or 0 for cell in ranking.cells] for ranking in rankings if total)
    return LastPlace(
        support=judge.stated_changes(steps),
        cited=citing(steps),
        metric=metric,
        best=winners.best,
        ties=winners.ties,
        rankings=rankings,
        steps=steps,
        is_slowest_in_all=all(figures[-1] == min(figures) for figures in totals),
    )


def _unranked(judge: Judge, contests: Contests) -> Unranked | None:
    """With a baseline, the changes say why there is no order."""
    widest = max(contests.by_load, key=lambda ranking: len(ranking.entrants), default=None)
    if judge.spec.baseline or widest is None:
        return None
    cells = [cell for cell in judge.experiment.cells if cell.cell in widest.of]
    if not (metric := cells[0].headline):
        return None
    steps = [judge.between(cell, cells[0], metric) for cell in cells[1:] if metric in cell.values]
    if not steps:
        return None
    return Unranked(
        support=judge.stated_changes(steps), cited=citing(steps), metric=metric, ranking=widest, steps=steps
    )
