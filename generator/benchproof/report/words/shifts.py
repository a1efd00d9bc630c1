"""What a report's history shows, in words."""

from typing import Any

from benchproof.analysis.conclusions.shifts import Shifted, Steady
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.select.history import Measurement, Shift
from benchproof.metrics import METRICS
from benchproof.record import layout
from benchproof.report.words import changes, phrases
from benchproof.report.words.sentences import Record, Said, joined
from benchproof.text import wording


def shifted(experiment: Experiment, conclusion: Shifted) -> Said:
    first = conclusion.shifts[0]
    text = wording.capitalised(_what_shifted(experiment, conclusion))
    if conclusion.is_last_told and conclusion.earlier_count:
        text += f" The history has {wording.count(conclusion.earlier_count, 'earlier shift')} too."
    return Said(_lead(first), text, [_record(end, first.metric) for end in (first.before[-1], first.after[0])])


def shifted_opening(experiment: Experiment, conclusion: Shifted) -> Said:
    sentences = [_what_shifted(experiment, conclusion)]
    if conclusion.earlier_count:
        sentences.append(f"The history has {wording.count(conclusion.earlier_count, 'earlier shift')}.")
    if conclusion.new_losses:
        sentences.append(f"The latest run has {changes.amounts(experiment, conclusion.new_losses)}")
    return Said(_lead(conclusion.shifts[0]), joined(*sentences))


def steady(experiment: Experiment, conclusion: Steady) -> Said:
    metric, (low, *_, high) = conclusion.longest.metrics[0], conclusion.by_figure
    ends = f"{phrases.bare(low.cell.values[metric].value, metric)} to {phrases.figure(high.cell, metric)}"
    text = (
        f"None was found in {len(conclusion.by_figure)} runs, though a small or recent one may not show yet. "
        f"{METRICS[metric].title} of {phrases.label(experiment, conclusion.longest.cell)} ran from {ends}."
    )
    return Said("No shift", text, [_record(end, metric) for end in (low, high)])


def changed_settings(changed: dict[str, tuple[Any, Any]]) -> str:
    def short(value: Any) -> str:
        text = wording.setting(value)
        return f"{text[:19]}…" if len(text) > 60 else text

    return wording.listing((f"{key} ({short(was)} to {short(now)})" for key, (was, now) in changed.items()), 5)


def _lead(shift: Shift) -> str:
    return f"{wording.capitalised(_moved(shift))} in run {shift.run.id}"


def _what_shifted(experiment: Experiment, conclusion: Shifted) -> str:
    first, *others = conclusion.shifts
    was, now = first.levels
    levels = f"from {phrases.bare(was, first.metric)} to {phrases.quantity(now, first.metric)}"
    lasts = first.after[-1] is first.track.searched(first.metric)[-1]
    runs = f"in the {len(first.after)} runs since" if lasts else f"for {len(first.after)} runs"
    sentences = [f"{levels} {_where(experiment, first)}, {runs}."]
    if first.is_against_pinned:
        sentences.append("That allows for how the baseline, which never changed, fared in each run.")
    if len(first.window) > 1:
        sentences.append(f"It may have begun in any run from {first.window[0].run.id} to {first.window[-1].run.id}.")
    if first.changed_in:
        where = "there" if first.changed_in is first.run else f"in run {first.changed_in.id}"
        sentences.append(f"What changed {where}: {changed_settings(first.changed)}.")
    else:
        sentences.append("Nothing that is recorded changed there.")
    if others:
        sentences.append(f"With it, {wording.listing((f'{_moved(s)} {_where(experiment, s)}' for s in others), 3)}.")
    return joined(*sentences)


def _moved(shift: Shift) -> str:
    size = wording.change(shift.change_pct).lstrip("+-")
    return f"{phrases.plain(shift.metric)} {'rose' if shift.change_pct > 0 else 'fell'} {size}"


def _where(experiment: Experiment, shift: Shift) -> str:
    cell, has_variants = shift.track.cell, len({track.cell.variant for track in experiment.tracks}) > 1
    return f"for {phrases.label(experiment, cell)}" if has_variants else phrases.place(experiment, cell)


def _record(measurement: Measurement, metric: str) -> Record:
    text = f"{phrases.figure(measurement.cell, metric)} in run {measurement.run.id}"
    return Record(text, measurement.run, layout.MANIFEST)
