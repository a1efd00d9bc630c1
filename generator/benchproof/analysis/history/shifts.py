"""Words what a report's history shows: each shift, or that there is none."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchproof.analysis.compare.comparisons import FEWEST_RUNS
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.conclusion import Certainty, Conclusion, Recorded, conclude
from benchproof.analysis.history.tracks import Measurement, Shift
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.report import Report
from benchproof.analysis.weighing import Reason
from benchproof.metrics import METRICS
from benchproof.record import layout
from benchproof.text import wording

MOST_SHIFTS = 5


def together(report: Report) -> list[list[Shift]]:
    """Those that begin in one run, the latest run first. The main speed stands first, at its largest."""
    found: dict[Run, list[Shift]] = {}
    for shift in report.shifts:
        found.setdefault(shift.run, []).append(shift)
    return [
        sorted(own, key=lambda one: (one.track.metrics.index(one.metric), -abs(one.change_pct)))
        for own in found.values()
    ]


def shift_conclusions(report: Report) -> Iterator[Conclusion]:
    groups = together(report)
    for index, shifts in enumerate(groups[:MOST_SHIFTS]):
        more = len(groups) - MOST_SHIFTS if index == MOST_SHIFTS - 1 else 0
        lead, rest = sentence(report, shifts)
        text = wording.capitalised(rest) + f" The history has {wording.count(more, 'earlier shift')} too." * (more > 0)
        first = shifts[0]
        ceiling: Certainty = "moderate" if min(len(first.before), len(first.after)) >= FEWEST_RUNS else "low"
        ends = [_recorded(one, first.metric) for one in (first.before[-1], first.after[0])]
        found = conclude("shift", lead, text, (), _reasons(report, first.after[0], first.metric), ceiling)
        yield replace(found, cells=list({shift.track.cell: None for shift in shifts}), recorded=ends)
    if not groups and (steady := _steady(report)):
        yield steady


def sentence(report: Report, shifts: list[Shift]) -> tuple[str, str]:
    """Its lead, and the rest."""
    first, *others = shifts
    was, now = first.levels
    lead = f"{wording.capitalised(_moved(first))} in run {first.run.id}"
    rest = f"from {phrases.bare(was, first.metric)} to {phrases.quantity(now, first.metric)} {_where(report, first)}"
    lasts = first.after[-1] is first.track.searched(first.metric)[-1]
    rest += f", {'in the' if lasts else 'for'} {len(first.after)} runs{' since' * lasts}."
    if len(first.window) > 1:
        rest += f" It may have begun in any run from {first.window[0].run.id} to {first.window[-1].run.id}."
    if first.changed_in:
        where = "there" if first.changed_in is first.run else f"in run {first.changed_in.id}"
        rest += f" What changed {where}: {changes(first.changed)}."
    else:
        rest += " Nothing that is recorded changed there."
    if others:
        rest += f" With it, {wording.listing((f'{_moved(one)} {_where(report, one)}' for one in others), 3)}."
    return lead, rest


def changes(changed: dict[str, tuple[Any, Any]]) -> str:
    def short(value: Any) -> str:
        text = wording.setting(value)
        return f"{text[:19]}…" if len(text) > 60 else text

    return wording.listing((f"{key} ({short(was)} to {short(now)})" for key, (was, now) in changed.items()), 5)


def _moved(shift: Shift) -> str:
    size = wording.change(shift.change_pct).lstrip("+-")
    return f"{phrases.plain(shift.metric)} {'rose' if shift.change_pct > 0 else 'fell'} {size}"


def _where(report: Report, shift: Shift) -> str:
    cell = shift.track.cell
    several = len({track.cell.variant for track in report.tracks}) > 1
    return f"for {phrases.label(report, cell)}" if several else phrases.place(report, cell)


def _steady(report: Report) -> Conclusion | None:
    searched = [(track, own) for track in report.tracks if (own := track.searched(track.metrics[0]))]
    if not searched:
        return None
    track, own = max(reversed(searched), key=lambda pair: len(pair[1]))
    metric = track.metrics[0]
    low, *_, high = sorted(own, key=lambda one: one.cell.get(metric) or 0)
    ends = (
        f"{phrases.bare(low.cell.get(metric) or 0, metric)} to {phrases.quantity(high.cell.get(metric) or 0, metric)}"
    )
    text = (
        f"None was found in {len(own)} runs, though a small or recent one may not show yet. "
        f"{METRICS[metric].title} of {phrases.label(report, track.cell)} ran from {ends}."
    )
    found = conclude("shift", "No shift", text, (), _reasons(report, own[-1], metric), "low")
    return replace(
        found, cells=[one.cell for one, _ in searched], recorded=[_recorded(one, metric) for one in (low, high)]
    )


def _recorded(one: Measurement, metric: str) -> Recorded:
    return Recorded(
        f"{phrases.quantity(one.cell.get(metric) or 0, metric)} in run {one.run.id}", one.run, layout.MANIFEST
    )


def _reasons(report: Report, one: Measurement, metric: str) -> list[Reason]:
    named = report.weighing.named("simulated", "unrepresentative", "unpaired-history")
    return [*named, *report.weighing.general([one.cell.cell.variant], metric)]
