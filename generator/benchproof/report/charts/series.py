"""Sorts a workload's cells into lines. No line joins different set-ups."""

from collections.abc import Callable
from dataclasses import dataclass

from benchproof.analysis.compare.setups import differences, workload_differences
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report.charts.shapes import Axis, Tip
from benchproof.report.words import phrases, verdicts
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_VARIANTS = 8

AXES = {
    "concurrency": "Users at once",
    "rate": "Requests a second",
    "length": "Prompt tokens",
    "depth": "Context depth, tokens",
}


@dataclass(frozen=True)
class Line:
    label: str
    look: int
    dash: int
    cells: list[CellResult]


class Plotted:
    """The cells that a workload's charts show, and the dimension that they are spread along."""

    def __init__(self, report: Report, cells: list[CellResult]) -> None:
        self.report = report
        self.all_cells = cells
        self.headline = next((cell.headline for cell in cells if cell.headline), "output_tok_s")
        self.main_metrics = report.main_metrics[cells[0].cell.group, cells[0].cell.workload]
        names = self._leaders(cells)
        self.cells = [cell for cell in cells if cell.cell.variant in names]
        total = len({cell.cell.variant for cell in cells})
        self.note = f" It shows the {len(names)} leading variants of {total}." if len(names) < total else ""
        self._swept = [key for key in AXES if len({getattr(cell.cell, key) for cell in self.cells} - {None}) > 1]
        self._several_workloads = len({cell.cell.workload for cell in cells}) > 1
        self.key = self._swept[0] if self._swept else None

    def look(self, cell: CellResult) -> int:
        return self.report.variants.index(cell.cell.variant)

    def name(self, cell: CellResult) -> str:
        return phrases.variant(self.report, cell)

    def tip(self, cell: CellResult, *metrics: str) -> Tip:
        return tip(self.report, cell, *metrics)

    def x(self, cell: CellResult) -> float:
        return float(getattr(cell.cell, self.key or "concurrency") or 0)

    def x_axis(self) -> Axis:
        levels = sorted({self.x(cell) for cell in self.cells if getattr(cell.cell, str(self.key)) is not None})
        return Axis(
            AXES[str(self.key)], levels[0] > 0 and len(levels) > 2, [(level, f"{level:,.10g}") for level in levels]
        )

    def lines(self, has: Callable[[CellResult], object]) -> list[Line]:
        """Other swept dimensions are told apart by dashes; or by colours, in a report of one variant."""
        others = list(dict.fromkeys(map(self._others, self.cells)))
        alone = len(self.report.variants) == 1 < len(others)
        lines: list[Line] = []
        placed = (
            cell for cell in self.cells if has(cell) and (not self.key or getattr(cell.cell, self.key) is not None)
        )
        for cell in sorted(placed, key=lambda cell: (self.look(cell), self.x(cell))):
            label = ", ".join(filter(None, ((self.name(cell) if not alone else ""), self._others(cell)))) or self.name(
                cell
            )
            if line := next((line for line in lines if line.label == label and same_setup(line.cells[0], cell)), None):
                line.cells.append(cell)
            else:
                place = others.index(self._others(cell))
                look, dash = (place, 0) if alone else (self.look(cell), place)
                lines.append(Line(label, look, dash, [cell]))
        return sorted(lines, key=lambda line: line.look)

    def _others(self, cell: CellResult) -> str:
        rest = Cell(variant="", workload="", **{key: getattr(cell.cell, key) for key in self._swept[1:]})
        workload = [self.report.spec.workload_title(cell.cell.workload)] if self._several_workloads else []
        return ", ".join(filter(None, (*workload, phrases.point(rest))))

    def _leaders(self, cells: list[CellResult]) -> list[str]:
        sign = 1 if METRICS[self.headline].better == "higher" else -1
        ranked = sorted(
            cells, key=lambda c: (c.cell.variant != self.report.spec.baseline, -sign * (c.get(self.headline) or 0))
        )
        return list(dict.fromkeys(cell.cell.variant for cell in ranked))[:MOST_VARIANTS]


def tip(report: Report, cell: CellResult, *metrics: str) -> Tip:
    """Its figures in those metrics, the first with its range and its change, and what they rest on."""
    shown = [name for name in dict.fromkeys(metrics) if name in cell.values]
    lines = [f"{wording.capitalised(phrases.plain(name))}: {phrases.figure(cell, name)}" for name in shown]
    rounds = cell.by_round(metrics[0])
    if len(rounds) > 1:
        ends = " to ".join(phrases.quantity(end(rounds), metrics[0]) for end in (min, max))
        lines.append(f"Over {len(rounds)} rounds: {ends}")
    if comparison := report.changes.get((cell.cell, metrics[0])):
        lines.append(
            f"Against {phrases.variant(report, comparison.pair.baseline)}: {verdicts.with_verdict(comparison)}"
        )
    failed = [wording.count(cell.failures.total(), "failed request")] if cell.failures else []
    return Tip([phrases.label(report, cell.cell), *lines, *failed], cell.cell)


def same_setup(a: CellResult, b: CellResult) -> bool:
    swept = {"input_tokens", "depth"} if (a.cell.length, a.cell.depth) != (b.cell.length, b.cell.depth) else set()
    return not differences(a.launch, b.launch) and workload_differences(a.results[-1], b.results[-1]).keys() <= swept


def metric_label(metric: str) -> str:
    name, unit = wording.capitalised(phrases.plain(metric)), METRICS[metric].unit.replace("tok/", "tokens/")
    if " per " in name:  # "Throughput per kW, tokens/s/kW" says it twice
        unit = unit.removesuffix(f"/{name.rpartition(' per ')[2]}")
    return ", ".join(filter(None, (name, unit)))
