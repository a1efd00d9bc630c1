"""Which limitations are marked beside a figure. The rest are named under its table."""

from collections.abc import Sequence
from functools import cache, partial
from string import ascii_lowercase

from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult, Sweep
from benchproof.analysis.rules import largest_size, rules_in_order
from benchproof.analysis.rules.rule import RULES, Rule
from benchproof.record.types import Cell
from benchproof.report import markdown as md
from benchproof.report.markdown import Md
from benchproof.report.words.report import Report


class Markers:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._issues: dict[Cell, list[Issue]] = {}
        for issue in (issue for limitation in report.limitations for issue in limitation.issues):
            for cell in issue.cells:
                self._issues.setdefault(cell, []).append(issue)
        self._matters = cache(partial(_matters, report))
        self._letters = cache(self._lettered)

    def of(self, cells: Sequence[CellResult], metric: str | None) -> tuple[Md, dict[CellResult, Md]]:
        """Markers that every row has go in the heading. The rest stay with their rows."""
        found = {cell: self._marks(cell, metric) for cell in cells}
        common = [mark for mark in next(iter(found.values()), ()) if all(mark in marks for marks in found.values())]
        return _raised(common), {cell: _raised([m for m in marks if m not in common]) for cell, marks in found.items()}

    def touches(self, cells: Sequence[CellResult], code: str | None) -> bool:
        return any(issue.code == code for cell in cells for issue in self._issues.get(cell.cell, ()))

    def named(self, cells: Sequence[CellResult], footnotes: bool = False) -> Md:
        """Every limitation that touches one of the cells, or every footnote."""
        codes = {issue.code for cell in cells for issue in self._issues.get(cell.cell, ())}
        rules = (rule for rule in rules_in_order() if rule.code in codes)
        letters = self._letters(cells[0].sweep) if cells else {}
        links = (
            md.join(
                "", (_raised([md.text(letters[rule.code])]) if rule.code in letters else "", _link(rule, rule.title))
            )
            for rule in rules
            if rule.is_footnote == footnotes
        )
        return md.join("; ", links)

    def _marks(self, cell: CellResult, metric: str | None) -> list[Md]:
        """An issue that names no metric is marked at the row's name, for which `metric` is None."""
        issues = (i for i in self._issues.get(cell.cell, ()) if metric in (i.metrics or (None,)) and self._matters(i))
        codes = {issue.code for issue in issues}
        return [_marker(code, letter) for code, letter in self._letters(cell.sweep).items() if code in codes]

    def _lettered(self, sweep: Sweep) -> dict[str, str]:
        """As footnotes are. Each workload begins again, so that a limitation changes only the pages that it touches."""
        issues = (issue for cell in self._report.sweeps.get(sweep, ()) for issue in self._issues.get(cell.cell, ()))
        marked = {issue.code for issue in issues if self._matters(issue)}
        codes = [rule.code for rule in rules_in_order() if rule.code in marked]
        return {code: ascii_lowercase[index % 26] * (1 + index // 26) for index, code in enumerate(codes)}


def _link(rule: Rule, label: str, title: str = "") -> Md:
    return md.link(label, f"index.md#{rule.code}", title)


@cache
def _marker(code: str, letter: str) -> Md:
    rule = RULES[code]
    return Md(f"{_link(rule, letter, rule.title)}{{.bp-{rule.severity}}}")


def _matters(report: Report, issue: Issue) -> bool:
    """It confounds a row, or could move its figures out of the noise band. Or it is about one row alone, and is
    grave or names the figure."""
    if issue.bearing == "confounds" or issue.invalidates:
        return True
    if size := largest_size(report, [issue]):
        return size.pct > report.spec.noise_band_pct
    rule = RULES[issue.code]
    is_own = rule.scope == "cells" and len(issue.cells) == 1
    return bool(issue.bias or (is_own and (rule.severity == "grave" or issue.metrics or issue.rounds)))


def _raised(markers: list[Md]) -> Md:
    return Md(f"<sup>{' '.join(markers)}</sup>" if markers else "")
