"""Tables of cells and of changes, with the markers that lead to their limitations."""

from collections.abc import Sequence
from statistics import median_low

from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.values import Value
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.links import Links
from benchproof.text import wording

_POINT_COLUMNS = {
    "length": md.stacked("Length", "tokens"),
    "depth": md.stacked("Depth", "tokens"),
    "rate": md.stacked("Rate", "req/s"),
    "concurrency": Md("Streams"),
}


def heading(metric: str, markers: str = "") -> Md:
    return md.stacked(METRICS[metric].title, md.join("", (METRICS[metric].unit, markers)))


def numbers(metric: str, values: Sequence[Value | None]) -> list[str]:
    """A column's values, with the same decimals wherever that leaves two digits and invents none."""
    own = [wording.decimals(value.value, metric, value.resolution) if value else 0 for value in values]
    common = median_low([places for places, value in zip(own, values, strict=True) if value and value.value] or [0])
    grouped = any(value and abs(value.value) >= wording.GROUPED_FROM for value in values)
    texts = []
    for places, value in zip(own, values, strict=True):
        shown = min(common, places) if value and value.resolution and not float(value.value).is_integer() else common
        too_few = value is not None and abs(value.value) * 10**shown < 10
        texts.append(wording.fixed(value.value if value else None, max(places, shown) if too_few else shown, grouped))
    return texts


def valid(requests: float | None, completed: float | None) -> str | None:
    if requests is None and completed is None:
        return None
    return "/".join("?" if count is None else f"{count:.0f}" for count in (completed, requests))


class Tables:
    """Without `links` the tables have no links and no markers, for Markdown that is read outside the site."""

    def __init__(self, report: Report, links: Links | None) -> None:
        self._report = report
        self._links = links
        self._markers: dict[tuple[Cell, str | None], dict[Md, None]] = {}
        for position, limitation in enumerate(report.limitations if links else (), 1):
            rule = limitation.rule
            marker = Md(f"{md.link(f'L{position}', f'index.md#{rule.code}', rule.title)}{{.bp-{rule.severity}}}")
            for instance in limitation.instances:
                for cell in instance.cells:
                    for metric in instance.metrics or (None,):
                        self._markers.setdefault((cell, metric), {})[marker] = None

    def main(self, cells: list[CellResult], metrics: list[str]) -> Md:
        counts = [valid(cell.get("requests"), cell.get("completed")) for cell in cells]
        return md.table(
            *self._names(cells, marked=True),
            *(self._metric(cells, metric, with_range=index == 0) for index, metric in enumerate(metrics)),
            Column("Valid", counts, numeric=True),
            Column("Rounds", [self._cell_link(c.cell, len(c.rounds) or "median") for c in cells], numeric=True),
        )

    def details(self, cells: list[CellResult], metrics: list[str]) -> Md:
        return md.table(*self._names(cells), *(self._metric(cells, metric) for metric in metrics))

    def changes(self, cells: list[CellResult], metrics: list[str]) -> Md:
        found = self._report.comparisons
        cells = [cell for cell in cells if any((cell.cell, metric) in found for metric in metrics)]
        grid = [[found.get((cell.cell, metric)) for metric in metrics] for cell in cells]
        # Where no change has an interval, the headings say so once.
        bare = {comparison.verdict for row in grid for comparison in row if comparison} == {"indicative"}
        rows = [_changes(row, self._links is not None, bare) for row in grid]
        titles = (md.stacked(METRICS[metric].title, "indicative" * bare) for metric in metrics)
        columns = (Column(title, [row[index] for row in rows], numeric=True) for index, title in enumerate(titles))
        return md.table(*self._names(cells), *columns)

    def _names(self, cells: list[CellResult], marked: bool = False) -> list[Column]:
        common, own = self._marks(cells if marked else [], None)
        names = [md.join("", (self._cell_link(cell.cell, cell.cell.variant), own.get(cell))) for cell in cells]
        columns = [Column(md.join("", ("Variant", common)), names)]
        for key, title in _POINT_COLUMNS.items():
            values = (getattr(cell.cell, key) for cell in cells)
            columns.append(Column(title, [None if v is None else wording.setting(v) for v in values], numeric=True))
        return columns

    def _metric(self, cells: list[CellResult], metric: str, with_range: bool = False) -> Column:
        common, own = self._marks([cell for cell in cells if metric in cell.values], metric)
        values: list[object] = []
        for cell, number in zip(cells, numbers(metric, [cell.values.get(metric) for cell in cells]), strict=True):
            rounds = cell.by_round(metric) if with_range else []
            places = len(number.partition(".")[2])
            ends = " to ".join(wording.fixed(end(rounds), places) for end in (min, max)) if len(rounds) > 1 else ""
            # The marker goes in front, so that digits stay in line.
            values.append(md.stacked(md.join(" ", (own.get(cell), number)), ends) if metric in cell.values else None)
        return Column(heading(metric, common), values, numeric=True)

    def _marks(self, cells: list[CellResult], metric: str | None) -> tuple[Md, dict[CellResult, Md]]:
        """Markers that every row has go in the heading. The rest stay with their rows."""
        found = {cell: self._markers.get((cell.cell, metric), {}) for cell in cells}
        common = [mark for mark in next(iter(found.values()), ()) if all(mark in marks for marks in found.values())]
        return _raised(common), {cell: _raised([m for m in marks if m not in common]) for cell, marks in found.items()}

    def _cell_link(self, cell: Cell, label: object) -> Md:
        return self._links.cell(cell, label) if self._links else md.text(label)


def _raised(markers: list[Md]) -> Md:
    return Md(f"<sup>{' '.join(markers)}</sup>" if markers else "")


def _changes(comparisons: list[Comparison | None], styled: bool, bare: bool) -> list[Md | None]:
    """A row of changes. A reason for withholding stands once, at the first cell that it applies to."""
    row: list[Md | None] = []
    given: set[str | None] = set()
    for comparison in comparisons:
        if comparison and comparison.change_pct is None:
            reason = Md(f'<span class="bp-reason">{md.text(comparison.reason)}</span>') if styled else comparison.reason
            row.append(md.stacked("withheld", reason if comparison.reason not in given else ""))
            given.add(comparison.reason)
        elif comparison and bare:
            row.append(md.text(wording.percent(comparison.change_pct or 0)))
        else:
            row.append(_change(comparison, styled) if comparison else None)
    return row


def _change(comparison: Comparison, styled: bool) -> Md:
    verdict = Md(f'<span class="bp-{comparison.verdict}">{comparison.verdict}</span>') if styled else comparison.verdict
    low, high = comparison.low_pct, comparison.high_pct
    places = max(wording.decimals(mean, comparison.metric) for mean in comparison.means or (0,))
    means = " / ".join(wording.fixed(mean, places) for mean in comparison.means or ())
    spread = () if low is None or high is None else (wording.interval(low, high), f"means {means}")
    return md.stacked(wording.percent(comparison.change_pct or 0), verdict, *spread)
