"""Finds the earlier runs in which a result was measured alike: for `run: previous`, and for a history."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from benchproof.analysis.compare.comparability import bad_requests
from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.compare.setups import differences, is_declared, untold, workload_differences
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result, Run, in_series, pooled
from benchproof.record.tags import KEY_ADVICE
from benchproof.record.types import Cell
from benchproof.spec.model import Spec
from benchproof.text import wording

Setback = Literal["failed", "in-doubt"]


@dataclass(frozen=True)
class Previous:
    """The results of the variants that have `run: previous`."""

    cells: dict[Cell, list[Result]] = field(default_factory=dict)
    unmatched: dict[Cell, Issue | None] = field(default_factory=dict)  # why there is none; None: it is the first run


def unlike(old: CellResult, new: CellResult, varies: Sequence[str]) -> list[str]:
    """What two measurements of a cell differ in, or may, apart from what is meant to vary."""
    keys = [key for key in differences(old.launch, new.launch) if not is_declared(key, varies)]
    keys += workload_differences(old.results[-1], new.results[-1])
    keys += [f"{key} (not known to be the same)" for key in untold(old.results[-1], new.results[-1], varies)]
    return ["its prompts"] if not keys and Pair(old, new).prompts_differ else keys


def counted(spec: Spec, runs: Sequence[Run], last: Run | None) -> list[Run]:
    """The measured runs that the spec does not leave out, up to `last`."""
    choice, pinned = spec.runs, pinned_runs(spec, runs)
    kept = (run for run in (runs[: runs.index(last) + 1] if last else runs) if run.measured)
    return [run for run in kept if run is last or (run.id not in choice.exclude and run.id in (pinned or [run.id]))]


def pinned_runs(spec: Spec, runs: Sequence[Run]) -> set[str]:
    """To pin an extension is to pin what it extends."""
    return {*spec.runs.pin, *(extend for run in runs if run.id in spec.runs.pin for extend in run.manifest.extends)}


def find_previous(spec: Spec, runs: Sequence[Run], judged: Run | None, unpassed: Mapping[str, Setback]) -> Previous:
    """A run that failed its gate is passed over, or the same regression would pass when it is measured again. One that
    was left in doubt is passed over only by the next: if all were, the baseline would keep only the lucky nights."""
    found = Previous()
    series = in_series(counted(spec, runs, judged)) if spec.following_variants else []
    for name in spec.following_variants:
        source, current = spec.followed(name), series[-1:] if judged else series
        for cell in {cell: None for own in current for run in own for cell in run.results if cell.variant == source}:
            measurements = _newest_first(series, cell)
            latest = next(measurements)
            earlier = [old for old in measurements if unpassed.get(old.results[-1].run.id) != "failed"]
            count, taken = spec.variants[name].run_count, list[CellResult]()
            if earlier and earlier[0].results[-1].run.id in unpassed:
                taken, _ = _comparable(spec, latest, earlier[1:], count)
            if not taken:
                taken, obstacle = _comparable(spec, latest, earlier, count)
            if taken:
                found.cells[cell.of(name)] = [result for one in reversed(taken) for result in one.results]
            else:
                found.unmatched[cell.of(name)] = obstacle
    return found


def _newest_first(series: list[list[Run]], cell: Cell) -> Iterator[CellResult]:
    for runs in reversed(series):
        if any(cell in run.results for run in runs):
            yield CellResult(cell, pooled(runs)[cell])


def _comparable(
    spec: Spec, latest: CellResult, earlier: list[CellResult], count: int
) -> tuple[list[CellResult], Issue | None]:
    """With what ruled out the newest of those that it passed over."""
    taken, passed_over = [], None
    for old in earlier:
        if why := _ruled_out(spec, old, latest):
            passed_over = passed_over or why
        else:
            taken.append(old)
        if len(taken) == count:
            break
    return taken, passed_over


def _ruled_out(spec: Spec, old: CellResult, latest: CellResult) -> Issue | None:
    run = old.results[0].run
    if keys := untold(old.results[-1], latest.results[-1], spec.varies):
        text = f"run {run.id} hid {wording.listing(keys)} under another key. {KEY_ADVICE.removesuffix('.')}"
        return Issue(text, code="other-tag-key")
    if keys := unlike(old, latest, spec.varies):
        return Issue(f"run {run.id} differs in {wording.listing(keys)}", code="undeclared-difference")
    if not run.finished:
        return Issue(f"run {run.id} did not finish", code="incomplete-run")
    return bad_requests(spec, {old: f"run {run.id}"})
