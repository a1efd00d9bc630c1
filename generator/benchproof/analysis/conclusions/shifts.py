"""What a report's history shows: each shift, or that there is none."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.assessment import Change, Doubt
from benchproof.analysis.compare.comparisons import FEWEST_RUNS
from benchproof.analysis.conclusions.conclusion import Conclusion
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.select.history import Measurement, Shift, Track
from benchproof.analysis.stats.steps import SHORTEST
from benchproof.record.types import Cell

MOST_SHIFTS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Shifted(Conclusion):
    kind = "shift"
    shifts: list[Shift]  # those that begin in one run. The main speed stands first, at its largest
    earlier_count: int  # of runs in which a shift began before
    is_last_told: bool  # the earlier ones have no conclusion
    new_losses: list[Change]  # in the last run alone, which are too new to be a shift

    @cached_property
    def cells(self) -> list[Cell]:
        return list({shift.track.cell: None for shift in self.shifts})


@dataclass(frozen=True, eq=False, kw_only=True)
class Steady(Conclusion):
    kind = "shift"
    tracks: list[Track]  # all that were searched
    longest: Track
    by_figure: list[Measurement]  # of the longest, in the order of its main speed

    @cached_property
    def cells(self) -> list[Cell]:
        return [track.cell for track in self.tracks]


def shift_conclusions(judge: Judge, shifts: list[Shift], changes: list[Change]) -> Iterator[Conclusion]:
    """`shifts` are the latest first, and `changes` those of the latest run."""
    by_run: dict[Run, list[Shift]] = {}
    for shift in shifts:
        by_run.setdefault(shift.run, []).append(shift)
    for index, together in enumerate([*by_run.values()][:MOST_SHIFTS]):
        together.sort(key=lambda shift: (shift.track.metrics.index(shift.metric), -abs(shift.change_pct)))
        first = together[0]
        is_brief = min(len(first.before), len(first.after)) < FEWEST_RUNS
        yield Shifted(
            support=support([], _doubts(judge, first.track, first.metric), is_open=is_brief),
            shifts=together,
            earlier_count=len(by_run) - index - 1,
            is_last_told=index == MOST_SHIFTS - 1,
            new_losses=[change for change in changes if change.direction == "worse" and len(first.after) > SHORTEST],
        )
    searched = {track: runs for track in judge.experiment.tracks if (runs := track.searched(track.metrics[0]))}
    if searched and not shifts:
        longest = max(reversed(searched), key=lambda track: len(searched[track]))
        metric = longest.metrics[0]
        yield Steady(
            support=support([], _doubts(judge, longest, metric), is_open=True),
            tracks=[*searched],
            longest=longest,
            by_figure=sorted(searched[longest], key=lambda measurement: measurement.cell.values[metric].value),
        )


def _doubts(judge: Judge, track: Track, metric: str) -> list[Doubt]:
    named = judge.doubts.named("simulated", "unrepresentative", "unpaired-history")
    return [*named, *judge.doubts.general([track.cell.variant], metric)]
