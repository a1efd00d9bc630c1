"""A metric from run to run, with its shifts."""

from datetime import date
from itertools import groupby

from benchproof.analysis.select.history import Measurement, Shift, Track, sittings_of
from benchproof.analysis.select.sittings import Sitting
from benchproof.report.charts.series import metric_label
from benchproof.report.charts.shapes import Axis, Chart, Lines, Series, Tip
from benchproof.report.words import phrases
from benchproof.report.words.report import Report
from benchproof.report.words.shifts import changed_settings
from benchproof.text import wording

MOST_WITH_ROUNDS = 60  # runs
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")  # in any locale


def history_chart(report: Report, tracks: list[Track], metric: str) -> Chart:
    """`tracks` are those of one load."""
    places = {sitting: index for index, sitting in enumerate(sittings_of(tracks))}
    shifts = [shift for shift in report.shifts if shift.track in tracks and shift.metric == metric]
    series = [one for track in tracks for one in _series(report, track, places, metric)]
    series += [level for shift in shifts for level in _levels(report, shift, places)]
    callouts = [((float(places[shift.sitting]), shift.levels[1]), wording.change(shift.change_pct)) for shift in shifts]
    days = [date.fromisoformat(sitting.started[:10]) for sitting in places]
    ticks = [(float(index), f"{day.day} {_MONTHS[day.month - 1]}") for index, day in enumerate(days)]
    years = " to ".join(dict.fromkeys((str(min(days).year), str(max(days).year))))
    notes = (
        ("Small dots are single rounds.", any(one.rounds for one in series)),
        (
            "A line breaks where the set-up changed outside what varies.",
            any(measurement.unlike for t in tracks for measurement in t.measurements),
        ),
        ("Dashes are the levels between shifts. The axis does not start at zero.", bool(shifts)),
    )
    return Chart(
        "history",
        f"{wording.capitalised(phrases.plain(metric))} {phrases.place(report, tracks[0].cell)}",
        " ".join(words for words, applies in notes if applies),
        Lines(
            Axis(f"Runs in order, {years}", ticks=ticks),
            Axis(metric_label(metric), from_zero=not shifts),
            series,
            callouts=callouts,
        ),
    )


def _series(report: Report, track: Track, places: dict[Sitting, int], metric: str) -> list[Series]:
    label = report.spec.variant_title(track.cell.variant)
    changed = dict(zip(track.measurements, track.changes, strict=True))

    def tip(one: Measurement) -> Tip:
        lines = [
            f"{report.spec.variant_title(one.cell.cell.variant)}, {one.sitting.started[:10]}",
            phrases.quantity(one.cell.get(metric) or 0, metric),
            f"Run {one.run.id}",
        ]
        if changed[one]:
            lines.append(f"What changed: {changed_settings(changed[one])}")
        return Tip(lines, track.cell, one.run.id)

    def rounds(one: Measurement) -> list[float]:
        values = one.cell.by_round(metric)
        return values if len(values) > 1 and len(places) <= MOST_WITH_ROUNDS else []

    drawn = (measurement for measurement in track.measurements if measurement.cell.get(metric) is not None)
    stretches = [list(own) for _, own in groupby(drawn, key=lambda one: one.unlike)]
    return [
        Series(
            label=label,
            tips=[*map(tip, own)],
            look=report.variants.index(track.cell.variant),
            points=[(places[one.sitting], one.cell.get(metric) or 0) for one in own],
            rounds=[(places[one.sitting], value) for one in own for value in rounds(one)],
        )
        for own in stretches
    ]


def _levels(report: Report, shift: Shift, places: dict[Sitting, int]) -> list[Series]:
    variant = shift.track.cell.variant
    return [
        Series(
            label=report.spec.variant_title(variant),
            look=report.variants.index(variant),
            dash=1,
            points=[(places[own[0].sitting], level), (places[own[-1].sitting], level)],
            marked=False,
        )
        for own, level in zip((shift.before, shift.after), shift.levels, strict=True)
    ]
