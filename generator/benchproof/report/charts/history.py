"""A metric from run to run, with its shifts."""

from itertools import groupby

from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.select.history import Measurement, Shift, Track
from benchproof.report.charts.series import metric_label
from benchproof.report.charts.shapes import Axis, Chart, Lines, Series, Tip
from benchproof.report.words import phrases
from benchproof.report.words.report import Report
from benchproof.report.words.shifts import changed_settings
from benchproof.text import wording

MOST_WITH_ROUNDS = 60  # runs


def history_chart(report: Report, tracks: list[Track], metric: str) -> Chart:
    """`tracks` are those of one load."""
    places = {run: index for index, run in enumerate(runs_of(report, tracks))}
    shifts = [shift for shift in report.shifts if shift.track in tracks and shift.metric == metric]
    series = [one for track in tracks for one in _series(report, track, places, metric)]
    series += [level for shift in shifts for level in _levels(report, shift, places)]
    callouts = [((float(places[shift.run]), shift.levels[1]), wording.change(shift.change_pct)) for shift in shifts]
    ticks = [(float(index), run.manifest.started[5:10]) for run, index in places.items()]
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
            Axis("Runs in order, by date", ticks=ticks),
            Axis(metric_label(metric), from_zero=not shifts),
            series,
            callouts=callouts,
        ),
    )


def runs_of(report: Report, tracks: list[Track]) -> list[Run]:
    present = {measurement.run for track in tracks for measurement in track.measurements}
    return [run for run in report.selection.roles if run in present]


def _series(report: Report, track: Track, places: dict[Run, int], metric: str) -> list[Series]:
    changed = dict(zip(track.measurements, track.changes, strict=True))

    def tip(one: Measurement) -> Tip:
        lines = [
            f"Run {one.run.id}",
            phrases.quantity(one.cell.get(metric) or 0, metric),
            changed_settings(changed[one]),
        ]
        return Tip([*filter(None, lines)], track.cell if one is track.measurements[-1] else None)

    is_short = len(places) <= MOST_WITH_ROUNDS
    drawn = (measurement for measurement in track.measurements if measurement.cell.get(metric) is not None)
    stretches = [list(own) for _, own in groupby(drawn, key=lambda one: one.unlike)]
    return [
        Series(
            label=report.spec.variant_title(track.cell.variant),
            tips=[*map(tip, own)],
            look=report.variants.index(track.cell.variant),
            points=[(places[one.run], one.cell.get(metric) or 0) for one in own],
            rounds=[(places[one.run], value) for one in own if is_short for value in one.cell.by_round(metric)],
        )
        for own in stretches
    ]


def _levels(report: Report, shift: Shift, places: dict[Run, int]) -> list[Series]:
    variant = shift.track.cell.variant
    return [
        Series(
            label=report.spec.variant_title(variant),
            look=report.variants.index(variant),
            dash=1,
            points=[(places[own[0].run], level), (places[own[-1].run], level)],
            marked=False,
        )
        for own, level in zip((shift.before, shift.after), shift.levels, strict=True)
    ]
