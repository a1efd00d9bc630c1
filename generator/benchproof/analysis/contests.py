"""Decides which cells compete with each other, and in which metric. Each cell is in one contest at most.

A goal or an SLO asks what can be served, so there every variant enters at each of its loads and its best counts.
Without either, the variants are ranked at each load apart.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from benchproof.analysis.compare.comparisons import Pair, compare
from benchproof.analysis.rank import Ranking, rank
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.errors import InputError, suggest
from benchproof.record.types import Cell
from benchproof.spec.page import Goal


@dataclass(frozen=True)
class Contests:
    for_goal: Ranking | None
    within_slo: list[Ranking]  # the foremost first: the first workload, at its longest prompts
    by_load: list[Ranking]

    @cached_property
    def of(self) -> dict[Cell, Ranking]:
        return {cell: ranking for ranking in (*self.across_loads, *self.by_load) for cell in ranking.of}

    @property
    def across_loads(self) -> list[Ranking]:
        return [self.for_goal, *self.within_slo] if self.for_goal else self.within_slo


def hold_contests(report: Report) -> Contests:
    goal = report.spec.goal
    goal_cells = _goal_cells(report, goal) if goal else []
    for_goal = rank(report, goal_cells, goal.metric, must_serve=True) if goal and goal_cells else None
    others = (cell for cell in report.cells if not (for_goal and cell.cell in for_goal.of))
    within_slo: list[Ranking] = []
    by_load: list[Ranking] = []
    for cells in _grouped(others, lambda cell: cell.work):
        if any("slo_attainment" in cell.values for cell in cells) and _is_contest(report, cells):
            metric = next(_metrics(report, cells), "output_tok_s")
            within_slo.append(rank(report, cells, metric, must_serve=True))
        else:
            loads = _grouped(cells, lambda cell: cell.cell.of(""))
            by_load += filter(None, (_rank_load(report, load) for load in loads if _is_contest(report, load)))
    sweeps = list(report.sweeps)
    within_slo.reverse()
    within_slo.sort(key=lambda ranking: sweeps.index(ranking.entrants[0].cell.sweep))
    return Contests(for_goal, within_slo, by_load)


def has_a_choice(report: Report, cells: Iterable[CellResult]) -> bool:
    """True if there are more variants than a baseline and one other, of which a change says all."""
    return len({cell.cell.variant for cell in cells}) > (2 if report.spec.baseline else 1)


def is_comparable(report: Report, ranking: Ranking) -> bool:
    """True if two or more cells qualify, and the metric gives a ratio of each to the best."""
    cells, band = ranking.cells, report.spec.noise_band_pct
    changes = (compare(report.spec, Pair(cell, cells[0]), ranking.metric) for cell in cells[1:])
    return len(cells) > 1 and all(report.weighing.qualified(change, band).change_pct is not None for change in changes)


def matrix_of(report: Report, cell: CellResult) -> str | None:
    """The spec's key for the matrix that the cell's variant comes from."""
    variant = report.spec.variants.get(cell.cell.variant)
    return variant.written_as if variant and variant.matrix else None


def _is_contest(report: Report, cells: list[CellResult]) -> bool:
    """A matrix of two is one too, since its heat map marks the best."""
    matrices = Counter({cell.cell.variant: matrix_of(report, cell) for cell in cells}.values())
    return has_a_choice(report, cells) or any(name and size > 1 for name, size in matrices.items())


def _rank_load(report: Report, cells: list[CellResult]) -> Ranking | None:
    """By the first metric that can tell the variants apart, or else by the first that they have."""
    first = None
    for metric in _metrics(report, cells):
        ranking = rank(report, cells, metric, must_serve=False)
        if is_comparable(report, ranking):
            return ranking
        first = first or ranking
    return first


def _metrics(report: Report, cells: list[CellResult]) -> Iterator[str]:
    """The goal's metric, the main speed (for each GPU, where their numbers differ), and the time for a reply."""
    measured = [cell for cell in cells if cell.headline and cell.get("completed") != 0]
    if not measured:
        return
    main = str(measured[0].headline)
    wanted = [report.spec.goal.metric] if report.spec.goal else []
    if len({cell.gpu_count for cell in measured}) > 1:
        wanted.append(f"{main}_per_gpu")
    for metric in dict.fromkeys((*wanted, main, "e2e_p50_ms")):
        if metric == main or all(metric in cell.values for cell in measured):
            yield metric


def _goal_cells(report: Report, goal: Goal) -> list[CellResult]:
    """One workload's cells. Of swept lengths and depths, the longest."""
    cells = [cell for cell in report.cells if cell.cell.variant not in report.spec.following_variants]
    present = dict.fromkeys(cell.cell.workload for cell in cells)
    if goal.workload and cells and not report.spec.workloads and goal.workload not in present:
        raise InputError(f"goal.workload: there is no workload '{goal.workload}'. {suggest(goal.workload, present)}")
    having = (cell.cell.workload for cell in cells if goal.metric in cell.values)
    workload = report.spec.goal_workload or next(having, next(iter(present), None))
    cells = [cell for cell in cells if cell.cell.workload == workload]
    works = [cell.work for cell in cells if cell.cell.group == cells[0].cell.group]
    return [cell for cell in cells if cell.work == works[-1]]


def _grouped(cells: Iterable[CellResult], key: Callable[[CellResult], Cell]) -> list[list[CellResult]]:
    groups: dict[Cell, list[CellResult]] = {}
    for cell in cells:
        groups.setdefault(key(cell), []).append(cell)
    return list(groups.values())
