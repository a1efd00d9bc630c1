"""Decides which cells compete with each other, and in which metric. Each cell is in one contest at most.

A goal or an SLO asks what can be served, so there every variant enters at each of its loads and its best counts.
Without either, the variants are ranked at each load apart. But for a goal, each model has contests of its own.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from benchproof.analysis.assess import Judge
from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.rank import rank
from benchproof.analysis.ranking import Contests, Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.errors import InputError, suggest
from benchproof.metrics import PER_GPU
from benchproof.record.types import Cell
from benchproof.spec.page import Goal


def hold_contests(judge: Judge, claims: list[ClaimResult]) -> Contests:
    experiment, goal = judge.experiment, judge.spec.goal
    goal_cells = _goal_cells(experiment, goal) if goal else []
    for_goal = rank(judge, goal_cells, goal.metric, claims, must_serve=True) if goal and goal_cells else None
    others = (cell for cell in experiment.cells if not (for_goal and cell.cell in for_goal.of))
    within_slo: list[Ranking] = []
    loads: list[list[CellResult]] = []
    for cells in (rivals for work in _grouped(others, lambda cell: cell.work) for rivals in experiment.by_model(work)):
        if any("slo_attainment" in cell.values for cell in cells) and _is_contest(experiment, cells):
            metric = next(_metrics(experiment, cells), "output_tok_s")
            within_slo.append(rank(judge, cells, metric, claims, must_serve=True))
        else:
            loads += (load for load in _grouped(cells, lambda cell: cell.cell.of("")) if _is_contest(experiment, load))
    by_load = [ranking for load in loads if (ranking := _rank_load(judge, load, len(loads)))]
    sweeps = list(experiment.sweeps)
    within_slo.reverse()
    within_slo.sort(key=lambda ranking: sweeps.index(ranking.entrants[0].cell.sweep))
    return Contests(for_goal, within_slo, by_load)


def has_a_choice(experiment: Experiment, cells: Iterable[CellResult]) -> bool:
    """True if there are more variants than a baseline and one other, of which a change says all.

    Where each model is ranked apart, two are enough.
    """
    variants = {cell.cell.variant for cell in cells}
    return len(variants if experiment.models_apart else variants - {experiment.spec.baseline}) > 1


def is_comparable(judge: Judge, ranking: Ranking) -> bool:
    """True if two or more cells qualify, and the metric gives a ratio of each to the best."""
    changes = (judge.between(cell, ranking.cells[0], ranking.metric) for cell in ranking.cells[1:])
    return len(ranking.cells) > 1 and all(change.verdict != "withheld" for change in changes)


def _is_contest(experiment: Experiment, cells: list[CellResult]) -> bool:
    """A matrix of two is one too, since its heat map marks the best."""
    matrices = Counter({cell.cell.variant: experiment.spec.matrix_of(cell.cell.variant) for cell in cells}.values())
    return has_a_choice(experiment, cells) or any(name and size > 1 for name, size in matrices.items())


def _rank_load(judge: Judge, cells: list[CellResult], among: int) -> Ranking | None:
    """By the first metric that can tell the variants apart, or else by the first that they have."""
    first = None
    for metric in _metrics(judge.experiment, cells):
        ranking = rank(judge, cells, metric, among=among)
        if is_comparable(judge, ranking):
            return ranking
        first = first or ranking
    return first


def _metrics(experiment: Experiment, cells: list[CellResult]) -> Iterator[str]:
    """The goal's metric, the main speed (for each GPU, where their numbers differ), and the time for a reply."""
    measured = [cell for cell in cells if cell.headline and cell.get("completed") != 0]
    if not measured:
        return
    main = str(measured[0].headline)
    wanted = [experiment.spec.goal.metric] if experiment.spec.goal else []
    if len({cell.setup.gpus for cell in measured}) > 1 and main in PER_GPU:
        wanted.append(PER_GPU[main])
    for metric in dict.fromkeys((*wanted, main, "e2e_p50_ms")):
        if metric == main or all(metric in cell.values for cell in measured):
            yield metric


def _goal_cells(experiment: Experiment, goal: Goal) -> list[CellResult]:
    """One workload's cells. Of swept lengths and depths, the longest."""
    cells = [cell for cell in experiment.cells if cell.cell.variant not in experiment.spec.following_variants]
    present = dict.fromkeys(cell.cell.workload for cell in cells)
    if goal.workload and cells and not experiment.spec.workloads and goal.workload not in present:
        raise InputError(f"goal.workload: there is no workload '{goal.workload}'. {suggest(goal.workload, present)}")
    having = (cell.cell.workload for cell in cells if goal.metric in cell.values)
    workload = experiment.spec.goal_workload or next(having, next(iter(present), None))
    cells = [cell for cell in cells if cell.cell.workload == workload]
    works = [cell.work for cell in cells if cell.cell.group == cells[0].cell.group]
    return [cell for cell in cells if cell.work == works[-1]]


def _grouped(cells: Iterable[CellResult], key: Callable[[CellResult], Cell]) -> list[list[CellResult]]:
    groups: dict[Cell, list[CellResult]] = {}
    for cell in cells:
        groups.setdefault(key(cell), []).append(cell)
    return list(groups.values())
