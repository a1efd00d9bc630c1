"""What can still be said of two cells in which requests failed."""

from collections import Counter
from fractions import Fraction

from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.reduce.values import sped_up
from benchproof.analysis.stats.intervals import geometric_mean
from benchproof.metrics import METRICS


def failed_alike(*cells: CellResult) -> bool:
    """True if the same prompts failed in each, so that their figures are of the same work: that of the rest."""
    if not all(cell.failures and cell.get("completed") and not (cell.short or cell.long) for cell in cells):
        return False
    first, *others = map(_failed_prompts, cells)
    return None not in first and all(other == first for other in others)


def _failed_prompts(cell: CellResult) -> dict[str | None, Fraction]:
    """The share of its rounds in which each set of prompts failed. None stands for a set that is not known."""
    rounds = Counter(result.reduced.failed_prompts if result.reduced.failures else "" for result in cell.results)
    return {prompts: Fraction(count, len(cell.results)) for prompts, count in rounds.items()}


def change_range_pct(pair: Pair, metric: str) -> tuple[float, float] | None:
    """The least and the greatest change that any way of counting the failed requests gives. It leaves out noise."""
    ours, theirs = (_extremes(side, metric) for side in pair.sides)
    if ours is None or theirs is None:
        return None
    return (ours[0] / theirs[1] - 1) * 100, (ours[1] / theirs[0] - 1) * 100


def _extremes(cell: CellResult, metric: str) -> tuple[float, float] | None:
    """The cell's figure, moved as far each way as its rounds' figures could be."""
    factors = [_factors(result, metric) for result in cell.rounds or cell.results]
    if not (value := cell.get(metric)) or None in factors:
        return None
    down, up = zip(*filter(None, factors), strict=True)
    return value * geometric_mean(down), value * geometric_mean(up)


def _factors(result: Result, metric: str) -> tuple[float, float] | None:
    """For throughput, failed requests earn from nothing to as much as the others. For a percentile, they are from the
    fastest to the slowest. A mean latency has no such limit."""
    value, requests, completed = (result.get(name) for name in (metric, "requests", "completed"))
    if value and not result.reduced.failures:
        return 1, 1
    if not (value and requests and completed):
        return None
    if credited := sped_up(result.reduced.values, requests / completed).get(metric):
        return min(1, credited / value), max(1, credited / value)
    percentile, ranked = METRICS[metric].percentile, result.reduced.ranked.get(METRICS[metric].family)
    # The gaps of a failed request are not one sample, but an unknown number of them.
    if percentile is None or ranked is None or ranked.ranks[-1] != completed or completed < 2:
        return None
    place = percentile / 100 * (requests - 1)
    lowest, highest = ((place - before) / (completed - 1) for before in (requests - completed, 0))
    if lowest < 0 or highest > 1 or ranked.at(lowest) <= 0:
        return None
    return ranked.at(lowest) / value, ranked.at(highest) / value
