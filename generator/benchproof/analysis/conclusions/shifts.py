"""What a report's history shows: each shift, or that there is none."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.assessment import Change, Doubt
from benchproof.analysis.compare.comparisons import FEWEST_RUNS
from benchproof.analysis.conclusions.conclusion import Conclusion
from benchproof.analysis.select.history import Measurement, Shift, Track, find_shifts
from benchproof.analysis.select.sittings import Sitting
from benchproof.analysis.stats.steps import SHORTEST
from benchproof.record.types import Cell

MOST_SHIFTS = 5
RISK_OF_A_SUSPICION = 0.02
# With fewer sittings, a search would miss even a large change of version, which a comparison shows.
FEWEST_TO_CALL_VERSIONS_STEADY = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class Shifted(Conclusion):
    kind = "shift"
    shifts: list[Shift]  # those that begin in one run. The main speed stands first, at its largest
    earlier_count: int  # of runs in which a shift began before
    is_latest: bool
    is_last_told: bool  # the earlier ones have no conclusion
    new_losses: list[Change]  # in the last run alone, which are too new to be a shift
    can_open: bool  # the report is a history, more than a comparison

    @property
    def track(self) -> Track:
        return self.shifts[0].track

    @property
    def metric(self) -> str:
        return self.shifts[0].metric

    @cached_property
    def cells(self) -> list[Cell]:
        return list({shift.track.cell: None for shift in self.shifts})


@dataclass(frozen=True, eq=False, kw_only=True)
class Steady(Conclusion):
    kind = "shift"
    tracks: list[Track]  # all that were searched
    track: Track  # the longest
    metric: str  # its main speed
    by_figure: list[Measurement]  # of that track, in the order of that metric
    can_open: bool
    suspected: Shift | None  # of imported results, which may never be added to: a step that noise could just explain

    @cached_property
    def cells(self) -> list[Cell]:
        return [track.cell for track in self.tracks]


def shift_conclusions(judge: Judge, shifts: list[Shift], changes: list[Change]) -> Iterator[Conclusion]:
    """`shifts` are the latest first, and `changes` those of the latest run."""
    experiment = judge.experiment
    searched = {track: runs for track in experiment.tracks if (runs := track.searched(track.metrics[0]))}
    dated = [track for track in searched if track.is_dated]
    in_histories = {measurement.cell.cell for track in dated for measurement in track.measurements}
    is_dated = 2 * len(in_histories) > len(experiment.cells)
    is_watch = is_dated or bool(judge.spec.following_variants) or len(experiment.variants) == 1
    by_run: dict[Sitting, list[Shift]] = {}
    for shift in shifts:
        by_run.setdefault(shift.sitting, []).append(shift)
    for index, together in enumerate([*by_run.values()][:MOST_SHIFTS]):
        together.sort(key=lambda shift: (shift.track.metrics.index(shift.metric), -abs(shift.change_pct)))
        first = together[0]
        is_brief = min(len(first.before), len(first.after)) < FEWEST_RUNS
        has_new_losses = len(first.after) > SHORTEST and not first.track.is_dated
        yield Shifted(
            support=support([], _doubts(judge, first.track, first.metric), is_open=is_brief),
            shifts=together,
            earlier_count=len(by_run) - index - 1,
            is_latest=index == 0,
            is_last_told=index == MOST_SHIFTS - 1,
            new_losses=[change for change in changes if change.direction == "worse" and has_new_losses],
            can_open=is_watch,
        )
    if searched and not shifts:
        longest = max(reversed(searched), key=lambda track: len(searched[track]))
        metric = longest.metrics[0]
        is_one_setup = len({track.cell.of("") for track in dated}) == len(dated) == len(experiment.tracks)
        is_long = len(searched[longest]) >= FEWEST_TO_CALL_VERSIONS_STEADY and len(in_histories) == len(
            experiment.cells
        )
        yield Steady(
            support=support([], _doubts(judge, longest, metric), is_open=True),
            tracks=[*searched],
            track=longest,
            metric=metric,
            suspected=next(iter(find_shifts(judge.spec, dated, RISK_OF_A_SUSPICION)), None),
            by_figure=sorted(searched[longest], key=lambda measurement: measurement.cell.values[metric].value),
            can_open=is_dated and (len(experiment.variants) == 1 or (is_one_setup and is_long)),
        )


def _doubts(judge: Judge, track: Track, metric: str) -> list[Doubt]:
    named = judge.doubts.named("simulated", "unrepresentative", "unpaired-history")
    return [*named, *judge.doubts.general([track.cell.variant], metric)]
