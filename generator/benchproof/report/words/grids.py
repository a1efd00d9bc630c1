"""Lays a finding's cases out as a small table, with a column for each load and a row for each kind of work."""

from collections.abc import Mapping

from msgspec import structs

from benchproof.analysis.experiment import Experiment
from benchproof.record.types import Cell
from benchproof.report.words import phrases
from benchproof.report.words.sentences import Grid
from benchproof.text import wording

FEWEST_CASES = 3  # a sentence can name fewer
MOST_ROWS = 10
MOST_COLUMNS = 6


def of_cases(experiment: Experiment, corner: str, texts: Mapping[Cell, str]) -> Grid | None:
    """None for so few cases that a sentence has them, and for so many that only the results' tables can."""
    has_workloads = len({cell.workload for cell in texts}) > 1

    def load(cell: Cell) -> str:
        return phrases.point(structs.replace(cell, length=None, depth=None))

    def work(cell: Cell) -> str:
        workload = experiment.spec.workload_title(cell.workload) if has_workloads else ""
        return ", ".join(filter(None, (workload, phrases.point(structs.replace(cell, concurrency=None, rate=None)))))

    loads = list(dict.fromkeys(map(load, sorted(texts, key=lambda cell: cell.concurrency or cell.rate or 0))))
    works = list(dict.fromkeys(map(work, texts)))
    found = {(work(cell), load(cell)): text for cell, text in texts.items()}
    if len(texts) < FEWEST_CASES or len(works) > MOST_ROWS or len(loads) > MOST_COLUMNS:
        return None
    return Grid(
        corner, loads, [(row, [found.get((row, column), wording.MISSING) for column in loads]) for row in works]
    )
