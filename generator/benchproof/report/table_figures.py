"""A figure as the main tables round it. An author's references round it alike."""

from benchproof.analysis.reduce.values import Value
from benchproof.metrics import METRICS
from benchproof.report.words import phrases
from benchproof.text import wording


def table_figure(metric: str, value: Value) -> str:
    """Three significant digits, and no more than its source printed. A time comes with a unit that suits it."""
    if METRICS[metric].unit == "ms":
        return wording.duration(value.value, 3)
    if METRICS[metric].unit == "streams":
        return phrases.amount(value.value)
    if METRICS[metric].is_fraction:
        return wording.share(value.value)
    exact, short = wording.number(value.value, metric, value.resolution), wording.rounded(value.value)
    return short if len(short.partition(".")[2]) <= len(exact.partition(".")[2]) else exact
