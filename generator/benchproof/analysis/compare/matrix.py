"""Finds the best setting of a `matrix` at each point, and those that can't be told from it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchproof.analysis.compare.comparisons import Pair, compare, flaw
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.slo import ATTAINMENT

if TYPE_CHECKING:
    from benchproof.analysis.goal.race import Race


@dataclass(frozen=True)
class Ranking:
    family: str  # the matrix's key in the spec
    metric: str
    cells: list[CellResult]
    eligible: list[CellResult]  # within the SLO, if there is one, and with no failures
    best: CellResult | None
    tied: list[CellResult]
    has_slo: bool
    values: dict[CellResult, float]
    raced: bool = False  # by the goal, whose best may be at another load


def rank_matrices(report: Report, cells: list[CellResult]) -> list[Ranking]:
    families: dict[tuple[str, Cell], list[CellResult]] = {}
    for cell in cells:
        variant = report.spec.variants.get(cell.cell.variant)
        if variant and variant.matrix and cell.headline:
            families.setdefault((variant.written_as, cell.cell.of("")), []).append(cell)
    return [rank(report, family, members) for (family, _), members in families.items() if len(members) > 1]


def qualifies(report: Report, cell: CellResult) -> bool:
    return not flaw(cell, report.spec.tolerance_pct) and min(cell.by_round("slo_attainment"), default=1) >= ATTAINMENT


def rank(report: Report, family: str, cells: list[CellResult]) -> Ranking:
    """As the goal's race has them, or else by their main speed, per GPU where their numbers of GPUs differ."""
    if report.race and cells[0].cell in report.race.of:
        return _as_raced(report.race, family, cells)
    metric = str(cells[0].headline)
    cells = [cell for cell in cells if metric in cell.values]
    if len({cell.gpu_count for cell in cells}) > 1:
        metric += "_per_gpu" * all(f"{metric}_per_gpu" in cell.values for cell in cells)
    eligible = [cell for cell in cells if qualifies(report, cell)]
    sign = 1 if METRICS[metric].better == "higher" else -1
    best = max(eligible, key=lambda cell: sign * cell.values[metric].value, default=None)
    tied = [cell for cell in eligible if best and cell is not best and _is_tied(report, cell, best, metric)]
    has_slo = any("slo_attainment" in cell.values for cell in cells)
    return Ranking(family, metric, cells, eligible, best, tied, has_slo, {c: c.values[metric].value for c in cells})


def _as_raced(race: "Race", family: str, cells: list[CellResult]) -> Ranking:
    entrants = [race.of[cell.cell] for cell in cells if cell.cell in race.of]
    values = {one.cell: one.value or 0 for one in entrants}
    eligible = [one.cell for one in entrants if one.qualifies]
    best = next((one.cell for one in entrants if one.outcome == "best"), None)
    tied = [one.cell for one in entrants if one.outcome == "tied"]
    has_slo = bool(cells[0].workload.get("slo"))
    return Ranking(family, race.goal.metric, list(values), eligible, best, tied, has_slo, values, raced=True)


def _is_tied(report: Report, cell: CellResult, best: CellResult, metric: str) -> bool:
    """Tied means not shown to be worse. With no interval, it means within the noise band."""
    comparison = compare(report.spec, Pair(cell, best), metric)
    if comparison.verdict == "indicative":
        return abs(comparison.change_pct or 0) <= report.spec.noise_band_pct
    return comparison.verdict not in ("worse", "withheld")
