"""Which limitations are marked beside a figure. The rest are named under its table."""

from collections.abc import Sequence

from benchproof.analysis.limitations.rule import Instance, Rule
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.analysis.weighing import instance_size
from benchproof.record.types import Cell
from benchproof.report import markdown as md
from benchproof.report.markdown import Md


class Markers:
    def __init__(self, report: Report) -> None:
        self._marks: dict[tuple[Cell, str | None], dict[Md, None]] = {}
        self._rules: dict[Cell, dict[Rule, None]] = {}
        self._order = [limitation.rule for limitation in report.limitations]
        for position, limitation in enumerate(report.limitations, 1):
            rule = limitation.rule
            marker = Md(f"{md.link(f'L{position}', f'index.md#{rule.code}', rule.title)}{{.bp-{rule.severity}}}")
            for instance in limitation.instances:
                matters = _matters(report, rule, instance)
                for cell in instance.cells:
                    self._rules.setdefault(cell, {})[rule] = None
                    for metric in (instance.metrics or (None,)) if matters else ():
                        self._marks.setdefault((cell, metric), {})[marker] = None

    def of(self, cells: Sequence[CellResult], metric: str | None) -> tuple[Md, dict[CellResult, Md]]:
        """Markers that every row has go in the heading. The rest stay with their rows."""
        found = {cell: self._marks.get((cell.cell, metric), {}) for cell in cells}
        common = [mark for mark in next(iter(found.values()), ()) if all(mark in marks for marks in found.values())]
        return _raised(common), {cell: _raised([m for m in marks if m not in common]) for cell, marks in found.items()}

    def named(self, cells: Sequence[CellResult]) -> Md:
        """Every limitation that touches one of the cells."""
        rules = {rule for cell in cells for rule in self._rules.get(cell.cell, ())}
        return md.join("; ", (md.link(rule.title, f"index.md#{rule.code}") for rule in self._order if rule in rules))


def _matters(report: Report, rule: Rule, instance: Instance) -> bool:
    """It confounds a row, or could move its figures out of the noise band. Or it is about one row alone, and is
    grave or names the figure."""
    if (instance.bearing or rule.bearing) == "confounds" or instance.voids:
        return True
    if instance.again and (size := instance_size(report, rule, instance)):
        return size.pct > report.spec.noise_band_pct
    is_own = rule.scope == "cells" and len(instance.cells) == 1
    return bool(instance.bias or (is_own and (rule.severity == "grave" or instance.metrics or instance.rounds)))


def _raised(markers: list[Md]) -> Md:
    return Md(f"<sup>{' '.join(markers)}</sup>" if markers else "")
