"""What a report's history shows, in words."""

from typing import Any

from benchproof.analysis.conclusions.shifts import Shifted, Steady
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.select.history import Measurement, Shift, Track
from benchproof.analysis.select.sittings import Sitting
from benchproof.record import layout
from benchproof.report.words import amounts, phrases
from benchproof.report.words.sentences import Record, Said
from benchproof.text import wording


def shifted(experiment: Experiment, conclusion: Shifted) -> Said:
    first, *others = conclusion.shifts
    count = _counted(first.after)
    lasts = first.after[-1] is first.track.searched(first.metric)[-1]
    text = f"{phrases.from_to(*first.levels, first.metric)} {_where(experiment, first.track)}".strip()
    more = [_with_it(experiment, first, others)] if others else []
    more.append(_what_changed(first))
    if len(first.window) > 1:
        more.append(
            f"It may have begun anywhere from {_named(first.window[0].sitting)} to {_named(first.window[-1].sitting)}."
        )
    if first.is_against_pinned:
        more.append("That allows for how the baseline, which never changed, fared in each run.")
    if conclusion.new_losses:
        more.append(f"The latest run has {amounts.amounts(experiment, conclusion.new_losses)}")
    if conclusion.earlier_count and (conclusion.is_last_told or conclusion.is_latest):
        more.append(f"The history has {wording.count(conclusion.earlier_count, 'earlier shift')}.")
    return Said(
        f"{wording.capitalised(_moved(first))} {_when(first.sitting)}",
        f"{text}, and {'has stayed' if lasts else 'stayed'} there for {count}.",
        [_record(end, first.metric) for end in (first.before[-1], first.after[0])],
        more,
    )


def steady(experiment: Experiment, conclusion: Steady) -> Said:
    track, metric, (low, *_, high) = conclusion.track, conclusion.metric, conclusion.by_figure
    searched = track.searched(metric)
    ends = phrases.from_to(low.cell.values[metric].value, high.cell.values[metric].value, metric)
    subject = f"{phrases.plain(metric)} {_where(experiment, track)}".strip()
    more = ["A small or recent shift may not show yet."]
    if searched[-1] in (low, high):
        more.insert(
            0, f"The latest, {_when(searched[-1].sitting)}, is the {'lowest' if searched[-1] is low else 'highest'}."
        )
    records = [_record(end, metric) for end in (low, high)]
    if step := conclusion.suspected:
        moved = f"{_moved(step)} {_where(experiment, step.track)}".strip()
        text = f"{moved} {_when(step.sitting)}, but noise could still explain that."
        return Said(f"No shift is established in {_counted(searched)}", text, records, ["More results would tell."])
    return Said(f"No shift was found in {_counted(searched)}", f"{subject} ranged {ends}.", records, more)


def changed_settings(changed: dict[str, tuple[Any, Any]]) -> str:
    def short(value: Any) -> str:
        text = wording.setting(value)
        return f"{text[:19]}…" if len(text) > 60 else text

    return wording.listing((f"{key} ({short(was)} to {short(now)})" for key, (was, now) in changed.items()), 5)


def _with_it(experiment: Experiment, first: Shift, others: list[Shift]) -> str:
    """Where all are of one metric and go one way, those are not named again."""
    if all((shift.metric, _verb(shift)) == (first.metric, _verb(first)) for shift in others):
        sizes = (f"{_size(shift)} {_where(experiment, shift.track)}".strip() for shift in others)
        return f"It also {_verb(first)} {wording.listing(sizes, 3)}."
    moves = (f"{_moved(shift)} {_where(experiment, shift.track)}".strip() for shift in others)
    return f"With it, {wording.listing(moves, 3)}."


def _what_changed(shift: Shift) -> str:
    if shift.changed_in is None:
        return "The records show no change in the set-up."
    where = "there" if shift.changed_in == shift.sitting else _when(shift.changed_in)
    return f"What changed {where}: {changed_settings(shift.changed)}."


def _named(sitting: Sitting) -> str:
    return sitting.name if sitting.is_dated else f"run {sitting.name}"


def _when(sitting: Sitting) -> str:
    return f"{'on' if sitting.is_dated else 'in'} {_named(sitting)}"


def _counted(measurements: list[Measurement]) -> str:
    return f"{len(measurements)} {'measurements' if measurements[0].sitting.is_dated else 'runs'}"


def _moved(shift: Shift) -> str:
    return f"{phrases.plain(shift.metric)} {_verb(shift)} {_size(shift)}"


def _verb(shift: Shift) -> str:
    return "rose" if shift.change_pct > 0 else "fell"


def _size(shift: Shift) -> str:
    return wording.change(shift.change_pct).lstrip("+-")


def _where(experiment: Experiment, track: Track) -> str:
    has_variants = len({other.cell.variant for other in experiment.tracks}) > 1
    return f"for {phrases.label(experiment, track.cell)}" if has_variants else phrases.place(experiment, track.cell)


def _record(measurement: Measurement, metric: str) -> Record:
    text = f"{phrases.figure(measurement.cell, metric)} {_when(measurement.sitting)}"
    return Record(text, measurement.run, layout.MANIFEST)
