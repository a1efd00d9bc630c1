"""What a sweep gives one user, how many it serves at a usable speed, and what its peak costs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.compare.at_speed import MOST_APART
from benchproof.analysis.conclusions.bottlenecks import NEAR_THE_PEAK
from benchproof.analysis.conclusions.conclusion import Cited, Conclusion
from benchproof.analysis.rank import is_below_the_slo, order, rank, serves
from benchproof.analysis.ranking import Contests
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result

USABLE_TOK_S = 10
FEWEST_LOADS = 3
MOST_PEAKS = 6
_THROUGHPUT, _USER_SPEED = "output_tok_s", "user_tok_s"


@dataclass(frozen=True, eq=False, kw_only=True)
class Figures(Conclusion):
    """A conclusion that gives its cited figures as they are."""

    kind = "trade-off"

    @property
    def results(self) -> list[CellResult]:
        return list(dict.fromkeys(figure.cell for figure in self.cited))


@dataclass(frozen=True, eq=False, kw_only=True)
class OneUser(Figures):
    """The speed that a user gets alone."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Disowned(Figures):
    """The author says that no speed of the report stands for a real use."""

    @property
    def is_graded(self) -> bool:
        return False


@dataclass(frozen=True, eq=False, kw_only=True)
class Peak(Figures):
    """The best figure, which is the first that it cites. The others are what that costs."""

    is_of_curve: bool  # over all of a group's sweeps, and not of one workload
    has_rivals: bool  # there was more than one cell to choose from
    sweep: list[CellResult]  # the best's variant on the same work, from its lightest load to its heaviest
    close: list[str]  # variants that are not shown to be behind it at its load
    limit: Literal["overload", "rate-bound"] | None
    misses_slo: bool

    @property
    def is_still_growing(self) -> bool:
        """True if it rose at every step, and had not levelled off before the last."""
        best, metric, _ = self.cited[0]
        figures = [cell.values[metric].value for cell in self.sweep]
        has_risen = len(figures) > 1 and self.sweep[-1] is best and figures == sorted(figures)
        return has_risen and figures[-2] < NEAR_THE_PEAK * figures[-1]


@dataclass(frozen=True, eq=False, kw_only=True)
class UsableLoad(Figures):
    sweeps: list[list[CellResult]]
    best: list[CellResult]  # for each sweep that has a usable load, the heaviest, and there the most throughput
    close: list[str]
    usable_users: int | None  # the most that every sweep serves; None if one serves none
    sweep_ended: bool  # no heavier load was tried, so the real limit may be higher
    distant_users: int | None  # the next load that was tried, if the limit could lie far from both
    slow_rounds: Literal["slow", "unknown"] | None  # some rounds of the best were too slow, or have no speed
    one_user: OneUser | None
    peak: Peak


def trade_offs(judge: Judge, contests: Contests) -> Iterator[Figures]:
    experiment = judge.experiment
    # The best of several reports' results would be a ranking of unlike work.
    sweeps = {s: cells for s, cells in experiment.sweeps.items() if len({c.results[-1].run.lender for c in cells}) == 1}
    told = {ranking.entrants[0].cell.sweep for ranking in contests.across_loads}
    curves: dict[tuple[str | None, str | None], list[list[CellResult]]] = {}
    for sweep, cells in sweeps.items():
        timed = [cell for cell in cells if cell.headline == _THROUGHPUT and _USER_SPEED in cell.values]
        if len({cell.cell.concurrency for cell in timed}) >= FEWEST_LOADS:
            told.add(sweep)
            for work in dict.fromkeys(cell.work for cell in timed):
                for own in experiment.by_model(cell for cell in timed if cell.work == work):
                    curves.setdefault((work.group, experiment.models_apart.get(own[0].cell.variant)), []).append(own)
    for usable in (_usable_load(judge, curve) for curve in curves.values()):
        yield from filter(None, (usable.one_user, usable, usable.peak))
    told |= {(cell.group, cell.workload) for cell in judge.changes.cells if judge.changes.metrics(cell)}
    # The capacity for a request log is told as a multiple of its pace.
    told |= {cell.sweep for cell in experiment.cells if cell.setup.is_search and cell.setup.logged_req_s}
    untold = [own for sweep, cells in sweeps.items() if sweep not in told for own in experiment.by_model(cells)]
    for cells in untold[:MOST_PEAKS]:
        if metric := _main_metric(cells):
            yield _peak(judge, cells, metric, is_of_curve=False)


def disowned(judge: Judge) -> Iterator[Disowned]:
    experiment = judge.experiment
    if experiment.cells and all(cell.setup.unrepresentative for cell in experiment.cells):
        first = next(iter(experiment.sweeps.values()))
        metric = first[0].headline or _THROUGHPUT
        cells = [cell for cell in first if metric in cell.values]
        yield Disowned(support=judge.stated_figures(cells, metric), cited=each_figure(cells, metric))


def each_figure(cells: Sequence[CellResult], *metrics: str) -> list[Cited]:
    return [Cited(cell, metric) for cell in cells for metric in metrics]


def _usable_load(judge: Judge, sweeps: list[list[CellResult]]) -> UsableLoad:
    cells = [cell for sweep in sweeps for cell in sweep]
    usable = [[cell for cell in sweep if _is_fast_enough(cell) and serves(judge, cell)] for sweep in sweeps]
    heaviest = [[cell for cell in loads if cell.load == max(other.load for other in loads)] for loads in usable]
    best = [cell for rivals in heaviest for cell in order(judge, rivals, _THROUGHPUT).cells[:1]]
    users, next_users = _most_users(sweeps, best) if len(best) == len(sweeps) else (None, None)
    slow = [result for cell in best for result in cell.rounds if not _is_fast_enough(result)]
    is_known = any(result.get(_USER_SPEED) is not None for result in slow)
    cited, metric = (best, _THROUGHPUT) if best else (cells, _USER_SPEED)
    alone = [cell for cell in cells if cell.cell.concurrency == 1]
    one_user = OneUser(support=judge.stated_figures(alone, _USER_SPEED), cited=each_figure(alone, _USER_SPEED))
    return UsableLoad(
        support=support([judge.stated_figures(cited, metric)], is_open=bool(slow)),
        cited=each_figure(cited, metric),
        sweeps=sweeps,
        best=best,
        close=_close(judge, best, _THROUGHPUT),
        usable_users=users,
        sweep_ended=users is not None and next_users is None,
        distant_users=next_users if users and next_users and next_users > MOST_APART * users else None,
        slow_rounds=("slow" if is_known else "unknown") if slow else None,
        one_user=one_user if alone else None,
        peak=_peak(judge, cells, _THROUGHPUT, is_of_curve=True),
    )


def _most_users(sweeps: list[list[CellResult]], best: list[CellResult]) -> tuple[int, int | None]:
    """The most that every sweep serves, and the next load with which those that set this limit were tried."""
    users = min(cell.cell.concurrency or 1 for cell in best)
    tried = (
        cell.cell.concurrency or 1
        for sweep, chosen in zip(sweeps, best, strict=True)
        for cell in sweep
        if (chosen.cell.concurrency or 1) == users and cell.cell.variant == chosen.cell.variant
    )
    return users, min((load for load in tried if load > users), default=None)


def _is_fast_enough(figures: CellResult | Result) -> bool:
    """An SLO takes the place of this test."""
    if figures.get("slo_attainment") is not None:
        return True
    # Quick streams finish more requests than slow ones, so the median request can hide most users.
    rounds = figures.rounds if isinstance(figures, CellResult) else [figures]
    slow = [speed for result in rounds if (speed := result.reduced.slow_users_tok_s)]
    if slow and median(slow) < USABLE_TOK_S:
        return False
    return _speed_with_wait(figures) >= USABLE_TOK_S and (figures.get("tpot_p90_ms") or 0) <= 1000 / USABLE_TOK_S


def _speed_with_wait(figures: CellResult | Result) -> float:
    """A reply's tokens over all its time, with the wait for the first. If that is unknown, their own pace."""
    speed = figures.get(_USER_SPEED) or 0
    wait_ms = figures.get("ttft_p50_ms") or figures.get("ttft_mean_ms")
    whole_ms = figures.get("e2e_p50_ms") or figures.get("e2e_mean_ms")
    if speed and wait_ms and not whole_ms and figures.setup.output_tokens:
        whole_ms = wait_ms + 1000 * (figures.setup.output_tokens - 1) / speed
    if not speed or not wait_ms or not whole_ms:
        return speed
    return (1000 + speed * max(0, whole_ms - wait_ms)) / whole_ms


def _close(judge: Judge, cells: list[CellResult], metric: str) -> list[str]:
    """The variants that are not shown to be behind these cells, at their loads."""
    experiment, close = judge.experiment, []
    for cell in cells:
        names = (name for name in experiment.variants if experiment.are_rivals(name, cell.cell.variant))
        rivals = filter(None, (experiment.selection.cells.get(cell.cell.of(name)) for name in names))
        ranking = order(judge, [rival for rival in rivals if serves(judge, rival) or rival is cell], metric)
        close += [e.variant for e in ranking.entrants if e.standing != "behind" and e.cell is not cell]
    return close


def _peak(judge: Judge, cells: list[CellResult], metric: str, is_of_curve: bool) -> Peak:
    having = [cell for cell in cells if metric in cell.values]
    best = rank(judge, having, metric).entrants[0].cell
    wait = "ttft_p50_ms" if "ttft_p50_ms" in best.values else "e2e_p50_ms"
    metrics = [name for name in dict.fromkeys((metric, _USER_SPEED, wait, "slo_attainment")) if name in best.values]
    limits: tuple[Literal["overload", "rate-bound"], ...] = ("overload", "rate-bound")
    is_short = best.cell in judge.doubts.cells_with("short-window")
    if is_short or (metric == "goodput_req_s" and not serves(judge, best)):  # it is then less than what was offered
        limits = ("overload",)
    alike = (cell for cell in having if cell.work == best.work)
    return Peak(
        support=judge.stated_figures([best], *metrics),
        cited=each_figure([best], *metrics),
        is_of_curve=is_of_curve,
        has_rivals=len(cells) > 1,
        sweep=sorted((cell for cell in alike if cell.cell.variant == best.cell.variant), key=lambda cell: cell.load),
        close=_close(judge, [best], metric),
        limit=next((code for code in limits if best.cell in judge.doubts.cells_with(code)), None),
        misses_slo=is_below_the_slo(judge, best),
    )


def _main_metric(cells: list[CellResult]) -> str | None:
    """Under an SLO, the highest throughput is often an overload."""
    if any("goodput_req_s" in cell.values for cell in cells):
        return "goodput_req_s"
    return next((cell.headline for cell in cells if cell.headline in cell.values), None)
