"""Joins each result with its earlier measurements, and finds the shifts in them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import Any

from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.compare.setups import differences, workload_differences
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Run, in_series, pooled
from benchproof.analysis.select.earlier import counted, unlike
from benchproof.analysis.select.selection import Selection
from benchproof.analysis.select.sittings import Sitting, by_sitting
from benchproof.analysis.select.versions import of_software, successions
from benchproof.analysis.stats.intervals import geometric_mean, variance_of_mean
from benchproof.analysis.stats.steps import SHORTEST, find_steps
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.model import Spec

FEWEST_TO_SEARCH = 2 * SHORTEST  # sittings
RISK = 0.0008  # for each night's search of a report. By simulation, that gives 30 steady nights a false shift in 4%


@dataclass(frozen=True, eq=False)
class Measurement:
    """A cell in one sitting."""

    sitting: Sitting
    cell: CellResult
    unlike: list[str]  # what it differs in from the latest, outside `varies`
    sound: bool  # it has no failed, short or long requests to speak of

    @property
    def run(self) -> Run:
        return self.cell.results[0].run

    def figures(self, metric: str) -> list[float]:
        """Its rounds', or failing those, the one that its source gives for them all."""
        return self.cell.by_round(metric) or [value for value in [self.cell.get(metric)] if value is not None]


@dataclass(frozen=True, eq=False)
class Track:
    cell: Cell  # of a succession of versions, the latest
    metrics: list[str]  # its main speed, and those of the claims and the goal
    measurements: list[Measurement]  # oldest first

    @cached_property
    def joined(self) -> list[Measurement]:
        return [measurement for measurement in self.measurements if not measurement.unlike]

    @property
    def is_dated(self) -> bool:
        return self.measurements[-1].sitting.is_dated

    @cached_property
    def changes(self) -> list[dict[str, tuple[Any, Any]]]:
        """How each measurement's set-up differs from the one before it."""
        cells = [measurement.cell for measurement in self.measurements]
        steps = pairwise(cells)
        return [
            {},
            *(_changed(a, b) | workload_differences(a.results[-1], b.results[-1]) for a, b in steps),
        ]

    def searched(self, metric: str) -> list[Measurement]:
        """Empty if they are too few."""
        found = [
            measurement
            for measurement in self.joined
            if measurement.sound and min(measurement.figures(metric), default=0) > 0
        ]
        return found if len(found) >= FEWEST_TO_SEARCH else []


@dataclass(frozen=True, eq=False)
class Shift:
    track: Track
    metric: str
    before: list[Measurement]
    after: list[Measurement]
    window: list[Measurement]  # it may have begun in any of these
    changed: dict[str, tuple[Any, Any]]  # each setting as it was, and as it became
    changed_in: Sitting | None  # the first, or else the nearest in the window in which anything did
    change_pct: float
    is_against_pinned: bool  # it is a change in the ratio to a baseline that was measured alongside

    @property
    def run(self) -> Run:
        return self.after[0].run

    @property
    def sitting(self) -> Sitting:
        return self.after[0].sitting

    @property
    def levels(self) -> tuple[float, float]:
        was = geometric_mean([measurement.cell.values[self.metric].value for measurement in self.before])
        return was, was * (1 + self.change_pct / 100)


Steps = list[tuple[Sitting, CellResult]]  # oldest first


def find_tracks(spec: Spec, selection: Selection) -> list[Track]:
    """Of each result of the report's own that was measured more than once. Runs come before imports in that."""
    steps = _dated_steps(selection) | {cell: own for cell, own in _measured_steps(spec, selection).items() if own[1:]}
    tracks = []
    for cell, shown in selection.cells.items():
        is_bound = cell.variant in spec.variants and spec.variants[cell.variant].is_bound
        if not is_bound and len(own := steps.get(cell, [])) > 1:
            measurements = [
                Measurement(sitting, one, _unlike(spec, one, own[-1][1]), not one.is_spoilt(spec.tolerance_pct))
                for sitting, one in own
            ]
            tracks.append(Track(cell, _watched(spec, shown, [one for _, one in own]), measurements))
    return [track for track in tracks if track.metrics]


def sittings_of(tracks: Iterable[Track]) -> list[Sitting]:
    """Oldest first."""
    return sorted({measurement.sitting for track in tracks for measurement in track.measurements}, key=_order)


def _order(sitting: Sitting) -> tuple[bool, int]:
    return not sitting.is_dated, sitting.place


def _measured_steps(spec: Spec, selection: Selection) -> dict[Cell, Steps]:
    found: dict[Cell, Steps] = {}
    own = [run for run in selection.roles if not run.lender]
    for place, series in enumerate(in_series(counted(spec, own, selection.judged)) if own else ()):
        sitting = Sitting(place, series[0].manifest.started, series[0])
        for cell, results in pooled(series).items():
            found.setdefault(cell, []).append((sitting, CellResult(cell, results)))
    return found


def _dated_steps(selection: Selection) -> dict[Cell, Steps]:
    """Successive versions go under the latest, if together they are enough to search. Fewer are a comparison."""
    found: dict[Cell, Steps] = {}
    for cell, results in selection.whole.items():
        if not any(result.run.lender for result in results) and (own := by_sitting(results, selection.sittings)):
            found[cell] = [(sitting, CellResult(cell, taken)) for sitting, taken in own.items()]
    for line in [*successions({own[-1][1]: [sitting for sitting, _ in own] for own in found.values()})]:
        if sum(len(found[version.cell]) for version in line) >= FEWEST_TO_SEARCH:
            found[line[-1].cell] = [step for version in line for step in found.pop(version.cell)]
    return found


def _unlike(spec: Spec, old: CellResult, latest: CellResult) -> list[str]:
    """An imported history is there to follow the versions, and has no spec in which to say so."""
    keys = unlike(old, latest, spec.varies)
    return keys if latest.results[-1].run.measured else [key for key in keys if key not in of_software(keys)]


def find_shifts(spec: Spec, tracks: list[Track], risk: float = RISK) -> list[Shift]:
    """The latest first. The histories share the risk, or a report with many would always show one.

    A baseline that is measured in every run, and never changes, shows what the machine did that night. The others are
    then searched for a change in their ratio to it.
    """
    steady = (track for track in tracks if not track.is_dated and not any(track.changes))
    pinned = {track.cell: track for track in steady if track.cell.variant == spec.baseline}
    others = (track for track in tracks if not track.is_dated and track.cell not in pinned)
    controls = {track: pinned.get(track.cell.of(spec.baseline or "")) for track in others}
    searched = [track for track in tracks if track not in controls.values()]
    histories = [(t, m, logs) for t in searched for m in t.metrics if (logs := _logs(t, m, controls.get(t)))]
    shifts, band = [], math.log1p(spec.noise_band_pct / 100)
    for track, metric, logs in histories:
        nights = [*logs]
        within = fmean([variance_of_mean(rounds) for rounds in logs.values() if len(rounds) > 1] or [0])
        levels, search = [*map(fmean, logs.values())], (risk / len(histories), band, within)
        steps = find_steps(levels, *search)
        if not steps and not track.is_dated:  # one odd night doesn't take back what the night before it showed
            steps = find_steps(levels[:-1], *search)
        for step in steps:
            places = sorted(range(step.earliest, step.latest + 1), key=lambda at: abs(at - step.index))
            changes = ((_changed(nights[at - 1].cell, nights[at].cell), nights[at].sitting) for at in places)
            changed, where = next((change for change in changes if change[0]), ({}, None))
            before, after = nights[step.start : step.index], nights[step.index : step.end]
            window, change_pct = nights[step.earliest : step.latest + 1], math.expm1(step.size) * 100
            is_against_pinned = controls.get(track) is not None
            shifts.append(Shift(track, metric, before, after, window, changed, where, change_pct, is_against_pinned))
    return sorted(shifts, key=lambda shift: _order(shift.sitting), reverse=True)


def _changed(old: CellResult, new: CellResult) -> dict[str, tuple[Any, Any]]:
    """Where only the files' names gave the versions, the variants' names are all that tells them apart."""
    renamed = {"variant": (old.cell.variant, new.cell.variant)} if old.cell.variant != new.cell.variant else {}
    return differences(old.launch, new.launch) or renamed


def _logs(track: Track, metric: str, control: Track | None) -> dict[Measurement, list[float]]:
    """Each night's rounds, or their ratios to the control's. Empty if the nights are too few."""
    if control is None:
        return {night: [*map(math.log, night.figures(metric))] for night in track.searched(metric)}
    beside = {night.run: night.cell for night in control.searched(metric)}
    pairs = {night: Pair(night.cell, beside[night.run]) for night in track.searched(metric) if night.run in beside}
    logs = {night: [*ratios.values()] for night, pair in pairs.items() if (ratios := pair.log_ratios(metric))}
    return logs if len(logs) >= FEWEST_TO_SEARCH else {}


def _watched(spec: Spec, shown: CellResult, cells: list[CellResult]) -> list[str]:
    main = next(
        (cell.headline for cell in (shown, *reversed(cells)) if cell.headline and cell.get("completed") != 0), None
    )
    asked = [*(claim.metric for claim in spec.claims), *([spec.goal.metric] if spec.goal else [])]
    kept = (name for name in asked if METRICS[name].can_be_a_goal and name in shown.values)
    return list(dict.fromkeys(filter(None, (main, *kept))))
