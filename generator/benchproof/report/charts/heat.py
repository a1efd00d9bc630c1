"""The heat map of a `matrix`."""

from collections.abc import Iterator
from typing import Any

from benchproof.analysis.compare.matrix import Ranking, rank_matrices
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.record.secrets import MASK
from benchproof.report.charts.series import Plotted, metric_label, tip
from benchproof.report.charts.shapes import Axis, Chart, Heat, Tile
from benchproof.spec.model import Spec
from benchproof.spec.secrets import secret_finder
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

MOST_MAPS = 6
MOST_COLUMNS = 8
MOST_ROWS = 40


def matrix(plotted: Plotted) -> Iterator[Chart]:
    """The last key runs across, and the others down. Of many points, the highest loads are drawn."""
    for index, ranking in enumerate(rank_matrices(plotted.report, plotted.all_cells)[-MOST_MAPS:], 1):
        places = {cell: _place(plotted.report.spec, cell.cell.variant) for cell in ranking.cells}
        *down, last = places[ranking.cells[0]]
        wide = len({wording.setting(place[last]) for place in places.values()}) > MOST_COLUMNS
        down, across = ([*down, last], []) if wide else (down, [last])
        rows = list(dict.fromkeys(_label(place, down) for place in places.values()))
        columns = list(dict.fromkeys(_label(place, across) for place in places.values()))
        if len(rows) > MOST_ROWS:
            continue
        tiles = [
            _tile(plotted.report, ranking, cell, rows.index(_label(place, down)), columns.index(_label(place, across)))
            for cell, place in places.items()
        ]
        title = " at ".join(filter(None, (metric_label(ranking.metric), phrases.point(ranking.cells[0].cell))))
        x, y = (
            Axis(", ".join(keys), ticks=list(enumerate(labels))) for keys, labels in ((across, columns), (down, rows))
        )
        yield Chart(
            f"matrix-{index}",
            title,
            _summary(plotted.report, ranking),
            Heat(x, y, tiles),
            ", ".join(filter(None, (f"Grid {ranking.family}", phrases.point(ranking.cells[0].cell)))),
        )


def _summary(report: Report, ranking: Ranking) -> str:
    condition = f"{ATTAINMENT:.0%} of requests within the SLO" if ranking.has_slo else "no failed requests"
    if ranking.raced and ranking.best is None and ranking.eligible:
        return "The best setting is not among these. Grey tiles don't qualify."
    if ranking.raced and ranking.best is None:
        return "None of these qualifies."
    if ranking.best is None:
        return f"No setting has {condition} in every round."
    text = f"Best{' within the SLO' * ranking.has_slo}: {phrases.variant(report, ranking.best)}."
    if ranking.tied:
        tied = phrases.variants(report, (cell.cell.variant for cell in ranking.tied))
        text += f" Tied, as not shown to be worse: {tied}."
    short = "miss the SLO, a check or some replies" if ranking.raced else f"fall short of {condition}"
    return text + f" Grey tiles {short}." * (len(ranking.eligible) < len(ranking.cells))


def _place(spec: Spec, variant: str) -> dict[str, Any]:
    """The variant's values in its matrix. One that is private or holds a secret goes by its number among them."""
    own, finder = spec.variants[variant], secret_finder(spec.masking)
    family = [other.matrix for other in spec.variants.values() if other.written_as == own.written_as]

    def number(key: str) -> int:
        return list(dict.fromkeys(str(matrix[key]) for matrix in family)).index(str(own.matrix[key])) + 1

    hidden = {key for key, value in own.matrix.items() if finder.find(value, key) or spec.disclosure.hides(key, value)}
    return {key: f"{MASK} {number(key)}" if key in hidden else value for key, value in own.matrix.items()}


def _label(place: dict[str, Any], keys: list[str]) -> str:
    return ", ".join(wording.setting(place[key]) for key in keys)


def _tile(report: Report, ranking: Ranking, cell: CellResult, row: int, column: int) -> Tile:
    value = ranking.values[cell]
    tag = "\nbest" if cell is ranking.best else "\ntied" if cell in ranking.tied else ""
    return Tile(
        row,
        column,
        value,
        phrases.amount(value) + tag,
        cell in ranking.eligible,
        cell is ranking.best,
        tip(report, cell, ranking.metric, "slo_attainment"),
    )
