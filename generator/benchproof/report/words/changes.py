"""A variant's changes against the baseline, in words. A sentence tells their shape, and a table has the cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from benchproof.analysis.assessment import Change
from benchproof.analysis.compare.comparability import BAD_REQUESTS, count_bad_requests
from benchproof.analysis.conclusions.change import Changed, MainChange, OtherChanges
from benchproof.analysis.conclusions.patterns import GpuScaling, Pattern
from benchproof.analysis.conclusions.ranking import LoadWinners
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.reduce.cells import CellResult, failed_of_sent
from benchproof.metrics import METRICS
from benchproof.report.words import amounts, causes, grids, phrases, verdicts
from benchproof.report.words.drawbacks import drawbacks, gpu_counts
from benchproof.report.words.sentences import Grid, Said, joined
from benchproof.text import wording

_ENDS = {"load": ("at light load", "under load"), "context": ("on short contexts", "on long contexts")}
_UNMOVED = {"level": "The two are level", "unclear": "There is no clear difference"}
_IN_A_TABLE = {"level": "level", "unclear": "not shown", "withheld": "no ratio"}


def main_change(analysis: Analysis, conclusion: MainChange) -> Said:
    pattern, *others = conclusion.patterns
    subject, text, rest = _shape(analysis, pattern)
    pace = conclusion.pace
    found = replace(conclusion.drawbacks, failing=[]) if pattern.despite_failures else conclusion.drawbacks
    warnings = drawbacks(analysis, found, is_gain=pattern.direction not in ("worse", "mixed"))
    gpus = [*_gpus(analysis, pattern.gpus)] if pattern.gpus else [gpu_counts(found)]
    more = [
        *(gpus if found.gpus else ()),
        *(warnings if pattern.direction != "withheld" else ()),
        causes.in_brief(analysis, conclusion),
        f"Its {phrases.plain(pace.metric)} {amounts.movement(pace)}." if pace else None,
        *_contrary(analysis, conclusion),
        *rest,
        *(() if found.gpus else gpus),
        *(summary(analysis, other) for other in (*others, *conclusion.passed_over)),
    ]
    if conclusion.missing:
        more.append(f"It has no result {phrases.places(analysis, conclusion.missing)}.")
    if conclusion.omitted:
        more.append(f"The tables have {conclusion.omitted} more variants, between the best and the worst.")
    return Said(subject + _group(analysis, conclusion), text, more=more, table=table(analysis, pattern))


def other_changes(analysis: Analysis, conclusion: OtherChanges) -> Said:
    first, *others = conclusion.cases
    if analysis.headline and isinstance(opening := analysis.headline.conclusion, MainChange | LoadWinners):
        told = opening.drawbacks and opening.drawbacks.loss
        others = [case for case in others if not told or (case.cell, case.metric) != (told.cell, told.metric)]
    name, baseline = _names(analysis, first)
    way = "higher" if first.sign * first.gain_pct > 0 else "lower"
    subject = f"{name} has a {way} {phrases.plain(first.metric)} than {baseline}{_group(analysis, conclusion)}"
    more = [causes.in_brief(analysis, conclusion)]
    for before, case in pairwise([first, *others]):
        place = phrases.place(analysis, case.cell)
        if place and case.cell == before.cell:
            place = "there"
        more.append(f"{wording.capitalised(amounts.placed_movement(case, place))}.")
    return Said(subject, f"{amounts.placed_movement(first, phrases.place(analysis, first.cell), 'it')}.", more=more)


def summary(experiment: Experiment, pattern: Pattern) -> str:
    """A pattern in one sentence that names its metric, for a reader who knows which variants are compared."""
    metric, shown = phrases.plain(pattern.metric), pattern.moved or pattern.cases
    where = phrases.places(experiment, (case.cell for case in shown))
    if pattern.moved:
        size = wording.change(pattern.change_pct or 0) if pattern.overall else amounts.sizes(shown)
        return f"Its {metric} changes by {size} {where}."
    if pattern.direction == "withheld":
        return f"Its {metric} can't be compared {where}: {_why_withheld(experiment, shown)}."
    return f"Its {metric} is {'level' if pattern.direction == 'level' else 'not clearly different'} {where}."


def table(experiment: Experiment, pattern: Pattern) -> Grid | None:
    """None where one figure stands for all the cases."""
    texts = {case.cell: _IN_A_TABLE.get(case.direction) or amounts.size(case) for case in pattern.cases}
    if pattern.overall or len(set(texts.values())) == 1:
        return None
    return grids.of_cases(experiment, METRICS[pattern.metric].title, texts)


def against_baseline(experiment: Experiment, conclusion: Changed) -> str:
    return " against ".join(_names(experiment, conclusion.cases[0]))


def _names(experiment: Experiment, case: Change) -> list[str]:
    return [phrases.variant(experiment, side) for side in case.pair.sides]


def _group(analysis: Analysis, conclusion: Changed) -> str:
    """The opening needs no group's name, since it says where another group disagrees."""
    is_opening = analysis.headline and analysis.headline.conclusion is conclusion
    return "" if is_opening else phrases.in_group(analysis, conclusion.cases[0].cell.group)


def _shape(experiment: Experiment, pattern: Pattern) -> tuple[str, str, list[str]]:
    """The subject, its sentence, and the sentences on the cases that those leave out."""
    name, baseline = _names(experiment, pattern.cases[0])
    metric, rest = phrases.plain(pattern.metric), [*_left_out(experiment, pattern)]
    if pattern.direction == "mixed":
        return *_both_ways(experiment, pattern), rest
    if pattern.direction == "better" or pattern.direction == "worse":
        subject = f"{name} {amounts.verb(pattern.metric, pattern.direction)} than {baseline}{_extent(pattern)}"
        if pattern.overall:
            size = amounts.amount(pattern.change_pct or 0, pattern.metric, amounts.noun(pattern.cases[0]))
            alike = "load" if len({case.pair.candidate.work for case in pattern.cases}) == 1 else "load or the workload"
            return subject, f"{size}, with no sign that this depends on the {alike}.", rest
        return subject, amounts.amounts(experiment, pattern.moved, with_name=False), rest
    if pattern.direction == "withheld":
        why = _why_withheld(experiment, pattern.cases)
        return f"{name} can't be compared with {baseline}", f"{why}.", [*_despite_failures(experiment, pattern)]
    rest = [*_without_a_ratio(experiment, pattern)]
    if all(case.is_near_the_band for case in pattern.cases):
        subject = f"{name} differs from {baseline}, but perhaps by no more than the noise band"
        return subject, amounts.amounts(experiment, pattern.cases, with_name=False), rest
    verb = "is level with" if pattern.direction == "level" else "is not clearly different from"
    return f"{name} {verb} {baseline} in {metric}", _room(experiment, pattern), rest


def _extent(pattern: Pattern) -> str:
    """Where a change in one direction shows, and how it grows."""
    trend, way = pattern.trend, 1 if pattern.direction == "better" else -1
    if trend and trend.shape in ("grows", "shrinks") and pattern.spread == "uniform":
        along = "the load rises" if trend.axis == "load" else "the context grows"
        return f", and the gap {trend.shape} as {along}"
    if pattern.spread == "under-load":
        return " under load"
    if pattern.spread == "some-cases" and trend and trend.shape == "first-shows" and _is_everywhere(pattern):
        return f" {_ENDS[trend.axis][1]}"
    shown = len(pattern.moved) + sum(own == way for own in pattern.despite_failures.values())
    return f" in {shown} of {len(pattern.cases)} cases" if shown < len(pattern.cases) else ""


def _is_everywhere(pattern: Pattern) -> bool:
    return set(pattern.trend_workloads) == {case.cell.workload for case in pattern.cases}


def _both_ways(experiment: Experiment, pattern: Pattern) -> tuple[str, str]:
    """The way of the heavier loads or longer contexts comes first, or else the way of most cases."""
    trend, counts = pattern.trend, Counter(case.direction for case in pattern.moved)
    ways: list[Literal["better", "worse"]] = ["better", "worse"]
    if trend.is_loss if trend else counts["worse"] > counts["better"]:
        ways.reverse()
    if trend:
        second, first = _ENDS[trend.axis]
    else:
        first, second = f"in {counts[ways[0]]} of {len(pattern.cases)} cases", f"in {counts[ways[1]]}"
    extremes = [(max if way == "better" else min)(pattern.moved, key=lambda case: case.gain_pct) for way in ways]
    name, baseline = _names(experiment, extremes[0])
    verb, contrary = (amounts.verb(pattern.metric, way) for way in ways)
    subject = f"{name} {verb} than {baseline} {first}, but {contrary.partition(' ')[2]} {second}"
    return subject, amounts.amounts(experiment, extremes if len(pattern.moved) == 2 else pattern.moved, with_name=False)


def _room(experiment: Experiment, pattern: Pattern) -> str:
    """How large a change the intervals still allow."""
    given, where = pattern.given, phrases.places(experiment, (case.cell for case in pattern.given))
    ends = [end for case in given for end in (case.low_pct, case.high_pct) if end is not None]
    if pattern.overall:
        ends = [(ratio - 1) * 100 for ratio in pattern.overall.ends]
    if not ends:
        doubt = ", which a weakness could explain" if pattern.direction == "unclear" else ""
        return f"the change is {amounts.sizes(given)} {where}{doubt}."
    low, high = min(ends), max(ends)
    chance = ", which among this many comparisons could be chance" if low > 0 or high < 0 else ""
    text = f"the change could be anywhere from {wording.change_range(low, high)} {where}"
    return f"{text}{chance if pattern.direction == 'unclear' else ''}."


def _left_out(experiment: Experiment, pattern: Pattern) -> Iterator[str]:
    for direction, words in _UNMOVED.items():
        if cells := [case.cell for case in pattern.cases if case.direction == direction]:
            yield f"{words} {phrases.places(experiment, cells)}."
    yield from _without_a_ratio(experiment, pattern)


def _without_a_ratio(experiment: Experiment, pattern: Pattern) -> Iterator[str]:
    if withheld := [case for case in pattern.cases if case.change_pct is None and case not in pattern.despite_failures]:
        where = phrases.places(experiment, (case.cell for case in withheld))
        yield f"It can't be compared {where}: {_why_withheld(experiment, withheld)}."
    yield from _despite_failures(experiment, pattern)


def _despite_failures(experiment: Experiment, pattern: Pattern) -> Iterator[str]:
    if ranges := [case.range_pct for case in pattern.cases if case.range_pct]:
        span = wording.change_range(min(low for low, _ in ranges), max(high for _, high in ranges))
        if len(ranges) < len(pattern.cases):
            where = wording.count(len(ranges), "case")
            yield f"Requests failed in {where}, and however those are counted, the change there is {span}."
        else:
            yield f"However the failed requests are counted, the change in {phrases.plain(pattern.metric)} is {span}."
    if pattern.despite_failures:
        ours, theirs = zip(*(case.pair.sides for case in pattern.cases), strict=True)
        name, baseline = _names(experiment, pattern.cases[0])
        yield f"{name} failed {_failed_share(ours)} of its requests, and {baseline} {_failed_share(theirs)}."


def _failed_share(cells: Sequence[CellResult]) -> str:
    failed, sent = failed_of_sent(cells)
    return wording.share(failed / max(sent, 1))


def _contrary(experiment: Experiment, conclusion: MainChange) -> Iterator[str]:
    for (group, direction), count in conclusion.contrary.items():
        where = experiment.spec.group_title(group) if group else "the main results"
        yield f"In {where} it is {direction} in {wording.count(count, 'case')}."


def _why_withheld(experiment: Experiment, cases: Sequence[Change]) -> str:
    """A variant's bad requests are added up over the cases."""
    spoilt: dict[str, dict[CellResult, None]] = {}
    others = []
    for case in cases:
        sides = [side for side in case.pair.sides if side.is_spoilt(experiment.spec.tolerance_pct)]
        if sides and case.invalidated_by and case.invalidated_by.code in BAD_REQUESTS:
            for side in sides:
                spoilt.setdefault(phrases.variant(experiment, side), {})[side] = None
        else:
            others.append(verdicts.reason(case))
    totals = "; ".join(f"{name} has {count_bad_requests([*cells])}" for name, cells in spoilt.items())
    return wording.listing(filter(None, (totals, *others)), 2)


def _gpus(experiment: Experiment, scaling: GpuScaling) -> Iterator[str]:
    if not scaling.per_gpu_pct:
        yield "It uses as many GPUs."
        return
    span = " to ".join(dict.fromkeys(wording.change(end(scaling.per_gpu_pct)) for end in (min, max)))
    gpus = wording.count(scaling.gpus, "GPU")
    yield f"It uses {gpus} against {scaling.baseline_gpus}, so per GPU the change is {span}."
    if scaling.paying is None:
        return
    if len(scaling.paying) in (0, len(scaling.per_gpu_pct)):
        yield f"The extra GPUs {'pay at every' if scaling.paying else 'do not pay at any'} load that both ran."
        return
    places = phrases.places(experiment, (case.cell for case in scaling.paying))
    yield f"{joined('The extra GPUs pay only', 'under heavy load,' if scaling.only_under_load else None, places)}."
    if wait := scaling.shorter_wait:
        yield f"There, the {phrases.plain(wait.metric)} falls {amounts.from_to(wait)}."
