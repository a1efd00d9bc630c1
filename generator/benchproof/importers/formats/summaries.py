"""Figures and facts that many tools' summaries give in the same way, under keys of their own."""

from benchproof.importers import Entry
from benchproof.importers.facts import Facts
from benchproof.metrics.speed import PERCENTILES
from benchproof.record.types import SECOND_COUNT, Figure

TO_THE_END = "it runs to the end of the stream, and not to the last text"
RANKED = "percentiles are not interpolated"
_TOKENIZERS_DIFFER = 0.1


def distribution(
    entry: Entry,
    family: str,
    unit: str,
    mean: str = "mean",
    percentile: str = "p{}",
    definition: str | None = None,
    ranked: bool = False,
) -> list[Figure]:
    """A latency's mean and percentiles. A tool writes 0 or less where it measured nothing."""
    of_percentiles = ", and ".join(filter(None, (definition, RANKED * ranked))) or None
    figures = measured(entry, f"{family}_mean_ms", mean, unit, definition)
    for p in PERCENTILES:
        key = "median" if p == 50 and entry.has("median") else percentile.format(p)
        figures += measured(entry, f"{family}_p{p}_ms", key, unit, of_percentiles)
    return figures


def measured(
    entry: Entry, metric: str, key: str, unit: str | None = None, definition: str | None = None
) -> list[Figure]:
    """The figure, if it is above 0."""
    return entry.figure(metric, key, unit, definition=definition) if (entry.number(key) or 0) > 0 else []


def total(metric: str, each: float | None, times: float | None) -> list[Figure]:
    """A count of tokens, from a mean and the requests, or from a rate and the duration."""
    return [Figure(metric=metric, value=round(each * times))] if each and times and min(each, times) > 0 else []


def recount(metric: str, counted: float | None, again: float | None) -> list[Figure]:
    """The source's second count of the same tokens, if it differs by more than two tokenizers may."""
    if counted is None or again is None or abs(counted - again) <= _TOKENIZERS_DIFFER * max(counted, again):
        return []
    return [Figure(metric=metric, value=again, label=SECOND_COUNT)]


def asked_length(side: str, mean: float | None, spread: float | None) -> Facts:
    """For a tool that draws the `input` or `output` lengths from a normal distribution."""
    if spread:
        return {f"workload.{side}_tokens_asked": f"{mean or 0:g}, with a deviation of {spread:g}"}
    return {f"{side}_tokens": round(mean)} if mean and mean > 0 else {}
