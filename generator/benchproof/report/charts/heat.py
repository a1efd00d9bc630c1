"""The heat map of a `matrix`."""

from collections.abc import Iterator
from typing import Any

from benchproof.analysis.ranking import Entrant, Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.record.secrets import MASK
from benchproof.record.types import Cell
from benchproof.report.charts.series import Plotted, metric_label, tip
from benchproof.report.charts.shapes import Axis, Chart, Heat, Tile
from benchproof.report.words import phrases
from benchproof.report.words.report import Report
from benchproof.spec.model import Spec
from benchproof.spec.parsing.variants import COUNTED
from benchproof.spec.secrets import secret_finder
from benchproof.text import wording

MOST_MAPS = 6
MOST_COLUMNS = 8
MOST_ROWS = 40


def matrix(plotted: Plotted) -> Iterator[Chart]:
    """The last key runs across, and the others down. Of many points, the highest loads are drawn."""
    report = plotted.report
    for index, cells in enumerate(_grids(report, plotted.all_cells)[-MOST_MAPS:], 1):
        ranking = report.contests.of[cells[0].cell]
        places = {ranking.of[cell.cell]: _place(report.spec, cell.cell.variant) for cell in cells}
        *down, last = next(iter(places.values()))
        wide = len({wording.setting(place[last]) for place in places.values()}) > MOST_COLUMNS
        down, across = ([*down, last], []) if wide else (down, [last])
        rows = list(dict.fromkeys(_label(place, down) for place in places.values()))
        columns = list(dict.fromkeys(_label(place, across) for place in places.values()))
        if len(rows) > MOST_ROWS:
            continue
        tiles = [
            _tile(
                report, entrant, ranking.metric, rows.index(_label(place, down)), columns.index(_label(place, across))
            )
            for entrant, place in places.items()
        ]
        point = phrases.point(cells[0].cell)
        x, y = (
            Axis(", ".join(map(_key_title, keys)), ticks=list(enumerate(labels)))
            for keys, labels in ((across, columns), (down, rows))
        )
        yield Chart(
            f"matrix-{index}",
            " at ".join(filter(None, (metric_label(ranking.metric), point))),
            _summary(report, ranking, [*places]),
            Heat(x, y, tiles),
            ", ".join(filter(None, (f"Grid {report.spec.matrix_of(cells[0].cell.variant)}", point))),
        )


def _grids(report: Report, cells: list[CellResult]) -> list[list[CellResult]]:
    """The cells of each matrix at each load."""
    grids: dict[tuple[str, Cell], list[CellResult]] = {}
    for cell in cells:
        ranking = report.contests.of.get(cell.cell)
        if (name := report.spec.matrix_of(cell.cell.variant)) and ranking and ranking.metric in cell.values:
            grids.setdefault((name, cell.cell.of("")), []).append(cell)
    return [grid for grid in grids.values() if len(grid) > 1]


def _summary(report: Report, ranking: Ranking, entrants: list[Entrant]) -> str:
    if not any(entrant.qualifies for entrant in entrants):
        return "None of these qualifies."
    if ranking.best in entrants:
        within = " within the SLO" if "slo_attainment" in ranking.cells[0].values else ""
        sentences = [f"Best{within}: {phrases.variant(report, ranking.cells[0])}."]
    else:
        sentences = ["The best setting is not among these."]
    if tied := [entrant.variant for entrant in entrants if entrant.standing == "tied"]:
        sentences.append(f"Tied, as not shown to be worse: {phrases.variants(report, tied)}.")
    if not all(entrant.qualifies for entrant in entrants):
        sentences.append("Grey tiles miss the SLO, a check or some replies.")
    return " ".join(sentences)


def _place(spec: Spec, variant: str) -> dict[str, Any]:
    """The variant's values in its matrix. One that is private or holds a secret goes by its number among them."""
    own, finder = spec.variants[variant], secret_finder(spec.masking)
    family = [other.matrix for other in spec.variants.values() if other.written_as == own.written_as]

    def number(key: str) -> int:
        return list(dict.fromkeys(str(matrix[key]) for matrix in family)).index(str(own.matrix[key])) + 1

    hidden = {key for key, value in own.matrix.items() if finder.find(value, key) or spec.disclosure.hides(key, value)}
    return {key: f"{MASK} {number(key)}" if key in hidden else value for key, value in own.matrix.items()}


def _key_title(key: str) -> str:
    """A key that the variants' titles count goes by the same word."""
    return f"{COUNTED[key].capitalize()}s" if key in COUNTED else key


def _label(place: dict[str, Any], keys: list[str]) -> str:
    return ", ".join(wording.setting(place[key]) for key in keys)


def _tile(report: Report, entrant: Entrant, metric: str, row: int, column: int) -> Tile:
    value = entrant.cell.values[metric].value
    text = phrases.amount(value)
    if entrant.standing in ("best", "tied"):
        text += f"\n{entrant.standing}"
    details = tip(report, entrant.cell, metric, "slo_attainment")
    return Tile(row, column, value, text, entrant.qualifies, entrant.standing == "best", details)
