"""Sorts a workload's cells into lines. No line joins different set-ups."""

from collections.abc import Callable
from dataclasses import dataclass

from benchproof.analysis.compare.setups import differences, workload_differences
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.report.charts.shapes import Axis
from benchproof.text import wording

MOST_VARIANTS = 8

AXES = {
    "concurrency": "Streams",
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
        names = self._leaders(cells)
        self.cells = [cell for cell in cells if cell.cell.variant in names]
        total = len({cell.cell.variant for cell in cells})
        self.note = f" It shows the {len(names)} leading variants of {total}." if len(names) < total else ""
        self._swept = [key for key in AXES if len({getattr(cell.cell, key) for cell in self.cells} - {None}) > 1]
        self.key = self._swept[0] if self._swept else None

    def look(self, cell: CellResult) -> int:
        return self.report.variants.index(cell.cell.variant)

    def x(self, cell: CellResult) -> float:
        return float(getattr(cell.cell, self.key or "concurrency") or 0)

    def x_axis(self) -> Axis:
        levels = sorted({self.x(cell) for cell in self.cells if getattr(cell.cell, str(self.key)) is not None})
        return Axis(AXES[str(self.key)], levels[0] > 0 and len(levels) > 2, [(level, f"{level:g}") for level in levels])

    def lines(self, has: Callable[[CellResult], object]) -> list[Line]:
        """Other swept dimensions are told apart by dashes."""
        others = list(dict.fromkeys(map(self._others, self.cells)))
        lines: list[Line] = []
        placed = (
            cell for cell in self.cells if has(cell) and (not self.key or getattr(cell.cell, self.key) is not None)
        )
        for cell in sorted(placed, key=lambda cell: (self.look(cell), self.x(cell))):
            label = ", ".join(filter(None, (cell.cell.variant, self._others(cell))))
            if line := next((line for line in lines if line.label == label and same_setup(line.cells[0], cell)), None):
                line.cells.append(cell)
            else:
                lines.append(Line(label, self.look(cell), others.index(self._others(cell)), [cell]))
        return lines

    def _others(self, cell: CellResult) -> str:
        values = ((key, getattr(cell.cell, key)) for key in self._swept[1:])
        return ", ".join(f"{key} {wording.setting(value)}" for key, value in values if value is not None)

    def _leaders(self, cells: list[CellResult]) -> list[str]:
        sign = 1 if METRICS[self.headline].better == "higher" else -1
        ranked = sorted(
            cells, key=lambda c: (c.cell.variant != self.report.spec.baseline, -sign * (c.get(self.headline) or 0))
        )
        return list(dict.fromkeys(cell.cell.variant for cell in ranked))[:MOST_VARIANTS]


def same_setup(a: CellResult, b: CellResult) -> bool:
    swept = {"input_tokens", "depth"} if (a.cell.length, a.cell.depth) != (b.cell.length, b.cell.depth) else set()
    return not differences(a.launch, b.launch) and workload_differences(a.results[-1], b.results[-1]).keys() <= swept


def metric_label(metric: str) -> str:
    return ", ".join(filter(None, (METRICS[metric].title, METRICS[metric].unit)))
