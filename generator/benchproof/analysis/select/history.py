"""Joins each result with its earlier measurements, and finds the shifts in them."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import Any

from benchproof.analysis.compare.setups import differences, workload_differences
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Run, in_series, pooled
from benchproof.analysis.select.earlier import counted, unlike
from benchproof.analysis.select.selection import Selection
from benchproof.analysis.stats.intervals import geometric_mean, variance_of_mean
from benchproof.analysis.stats.steps import SHORTEST, find_steps
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.model import Spec

FEWEST_TO_SEARCH = 2 * SHORTEST  # runs
RISK = 0.05  # of any false shift in a report


@dataclass(frozen=True, eq=False)
class Measurement:
    """A cell in one run, with that run's extensions."""

    cell: CellResult
    unlike: list[str]  # what it differs in from the latest, outside `varies`
    sound: bool  # it has no failed, short or long requests to speak of

    @property
    def run(self) -> Run:
        return self.cell.results[0].run


@dataclass(frozen=True, eq=False)
class Track:
    cell: Cell
    metrics: list[str]  # its main speed, and those of the claims and the goal
    measurements: list[Measurement]  # oldest first

    @cached_property
    def joined(self) -> list[Measurement]:
        return [measurement for measurement in self.measurements if not measurement.unlike]

    @cached_property
    def changes(self) -> list[dict[str, tuple[Any, Any]]]:
        """How each measurement's set-up differs from the one before it."""
        cells = [measurement.cell for measurement in self.measurements]
        steps = pairwise(cells)
        return [
            {},
            *(differences(a.launch, b.launch) | workload_differences(a.results[-1], b.results[-1]) for a, b in steps),
        ]

    def searched(self, metric: str) -> list[Measurement]:
        """Empty if they are too few."""
        found = [
            measurement
            for measurement in self.joined
            if measurement.sound and min(measurement.cell.by_round(metric), default=0) > 0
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
    changed_in: Run | None  # the first run, or else the nearest in the window in which anything did

    @property
    def run(self) -> Run:
        return self.after[0].run

    @property
    def levels(self) -> tuple[float, float]:
        was, now = (
            geometric_mean([one.cell.get(self.metric) or 0 for one in own]) for own in (self.before, self.after)
        )
        return was, now

    @property
    def change_pct(self) -> float:
        return (self.levels[1] / self.levels[0] - 1) * 100


def find_tracks(spec: Spec, selection: Selection) -> list[Track]:
    """Of each result of the report's own that was measured more than once."""
    own = [run for run in selection.roles if not run.lender]
    earlier: dict[Cell, list[CellResult]] = {}
    for series in in_series(counted(spec, own, selection.judged)):
        for cell, results in pooled(series).items():
            earlier.setdefault(cell, []).append(CellResult(cell, results))
    tracks = []
    for cell, shown in selection.cells.items():
        is_bound = cell.variant in spec.variants and spec.variants[cell.variant].is_bound
        if not is_bound and len(cells := earlier.get(cell, [])) > 1:
            measurements = [
                Measurement(cell, unlike(cell, cells[-1], spec.varies), not cell.is_spoilt(spec.tolerance_pct))
                for cell in cells
            ]
            tracks.append(Track(cell, _watched(spec, shown, cells), measurements))
    return [track for track in tracks if track.metrics]


def find_shifts(spec: Spec, tracks: list[Track]) -> list[Shift]:
    """The latest first. The histories share the risk, or a report with many would always show one."""
    histories = [
        (track, metric, own) for track in tracks for metric in track.metrics if (own := track.searched(metric))
    ]
    shifts = []
    for track, metric, own in histories:
        logs = [[*map(math.log, one.cell.by_round(metric))] for one in own]
        within = fmean([variance_of_mean(rounds) for rounds in logs if len(rounds) > 1] or [0])
        band = math.log1p(spec.noise_band_pct / 100)
        for step in find_steps([*map(fmean, logs)], RISK / len(histories), band, within):
            places = sorted(range(step.earliest, step.latest + 1), key=lambda at: abs(at - step.index))
            changes = ((differences(own[at - 1].cell.launch, own[at].cell.launch), own[at].run) for at in places)
            changed, run = next((found for found in changes if found[0]), ({}, None))
            before, after = own[step.start : step.index], own[step.index : step.end]
            shifts.append(Shift(track, metric, before, after, own[step.earliest : step.latest + 1], changed, run))
    return sorted(shifts, key=lambda shift: shift.run.manifest.started, reverse=True)


def _watched(spec: Spec, shown: CellResult, cells: list[CellResult]) -> list[str]:
    main = next(
        (cell.headline for cell in (shown, *reversed(cells)) if cell.headline and cell.get("completed") != 0), None
    )
    asked = [*(claim.metric for claim in spec.claims), *([spec.goal.metric] if spec.goal else [])]
    kept = (name for name in asked if METRICS[name].can_be_a_goal and name in shown.values)
    return list(dict.fromkeys(filter(None, (main, *kept))))
