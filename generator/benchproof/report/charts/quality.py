"""Charts of the quality checks."""

from collections.abc import Iterator

from benchproof.analysis.conclusions.quality import telling_check_changes
from benchproof.metrics import METRICS
from benchproof.report.charts.choose import MOST_ROWS
from benchproof.report.charts.series import metric_label
from benchproof.report.charts.shapes import Chart, Dot, Dots
from benchproof.report.words.report import Report
from benchproof.text import wording

# Bars fill the chart whatever their size, so one of mere rounding error would look like a loss.
LEAST_DRAWN_KL = 0.001


def quality_charts(report: Report) -> Iterator[Chart]:
    """Stated figures are not drawn, since a chart can't mark them well enough."""
    variants = dict.fromkeys((*report.variants, *(result.check.variant for result in report.checks)))
    looks = {name: look for look, name in enumerate(variants)}
    yield from _differences(report, looks)
    names = list(dict.fromkeys(result.check.name for result in report.checks))
    rates = [
        Dot(
            label=f"{check.name}, {report.spec.variant_title(check.variant)}",
            text=f"{check.passed}/{check.total}",
            look=looks.get(check.variant, 0),
            value=100 * (check.passed or 0) / check.total,
            interval=(100 * result.interval[0], 100 * result.interval[1]),
        )
        for result in sorted(report.checks, key=lambda r: (names.index(r.check.name), looks.get(r.check.variant, 0)))
        if result.interval and (check := result.check).total and check.evidence != "stated"
    ]
    if 1 < len(rates) <= MOST_ROWS and any(row.value != 100 for row in rates):
        yield Chart("pass-rate", "Pass rate", "Lines are 95% intervals.", Dots("Cases passed, %", rates))
    rows = [
        Dot(
            label=", ".join(filter(None, (figure.label, report.spec.variant_title(figure.variant or "")))),
            text=wording.number(figure.value, "kl", figure.resolution),
            look=looks.get(figure.variant or "", 0),
            value=figure.value,
        )
        for found in report.figures
        if (figure := found.figure).metric == "kl" and figure.value is not None and figure.evidence != "stated"
    ]
    if 1 < len(rows) <= MOST_ROWS and any((row.value or 0) >= LEAST_DRAWN_KL for row in rows):
        yield Chart(
            "kl",
            METRICS["kl"].title,
            "In nats. Lower is closer to the reference.",
            Dots(metric_label("kl"), rows, bars=True),
        )


def _differences(report: Report, looks: dict[str, int]) -> Iterator[Chart]:
    rows = [
        Dot(
            label=f"{pair.name}, {report.spec.variant_title(pair.candidate.check.variant)}",
            look=looks[pair.candidate.check.variant],
            value=found.value,
            text=f"{found.value:+.1f} points",
            note=f"{found.low:+.1f} to {found.high:+.1f}",
            interval=(found.low, found.high),
        )
        for pair in telling_check_changes(report.check_changes)
        if (found := pair.difference)
    ]
    if rows:
        title = f"Pass rate against {report.spec.variant_title(report.spec.baseline or '')}, on the same cases"
        caption = "Lines are 95% intervals." + (
            f" It shows {MOST_ROWS} of {len(rows)}." if len(rows) > MOST_ROWS else ""
        )
        yield Chart(
            "pass-difference", title, caption, Dots("Difference, percentage points", rows[:MOST_ROWS], band=0, unit="")
        )
