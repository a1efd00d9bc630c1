"""A variant's changes against the baseline, in words."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from benchproof.analysis.assessment import Change
from benchproof.analysis.compare.comparability import BAD_REQUESTS, count_bad_requests
from benchproof.analysis.compare.failures import failed_alike
from benchproof.analysis.conclusions.change import Changed, MainChange, OtherChanges
from benchproof.analysis.conclusions.drawbacks import Drawbacks, WeakerChecks
from benchproof.analysis.conclusions.patterns import GpuScaling, Pattern
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import CellResult, failed_of_sent
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.metrics import METRICS
from benchproof.report.words import phrases, verdicts
from benchproof.report.words.sentences import Said, joined
from benchproof.text import wording

MOST_LISTED = 4
_DIRECTIONS = {"better": "better", "worse": "worse", "level": "level", "unclear": "unsettled"}
_AMONG_MANY = ", which could be chance among this many comparisons"
_UNMOVED = {"level": "It is level", "unclear": "No difference is proven", "withheld": "There is no ratio"}


def main_change(experiment: Experiment, conclusion: MainChange) -> Said:
    sentences = [patterns(experiment, [*conclusion.patterns, *conclusion.passed_over])]
    if conclusion.omitted:
        sentences.append(f"{conclusion.omitted} more lie between these best and worst; see the tables.")
    if conclusion.missing:
        sentences.append(f"It has no result {phrases.places(experiment, conclusion.missing)}.")
    group = phrases.in_group(experiment, conclusion.cases[0].cell.group)
    return Said(f"{against_baseline(experiment, conclusion)}{group}", joined(*sentences))


def other_changes(experiment: Experiment, conclusion: OtherChanges) -> Said:
    sentences = []
    for direction in ("better", "worse"):
        if cases := [case for case in conclusion.cases if case.direction == direction]:
            verb = "is" if all(case.log_ratio for case in cases) else "seems"
            figures = (f"{wording.title(c.metric)} ({from_to(c)} {phrases.place(experiment, c.cell)})" for c in cases)
            sentences.append(f"It {verb} {direction} in {wording.listing(figures, 6)}.")
    group = phrases.in_group(experiment, conclusion.cases[0].cell.group)
    return Said(f"{experiment.spec.variant_title(conclusion.variant)}, in other figures{group}", joined(*sentences))


def main_change_opening(experiment: Experiment, conclusion: MainChange) -> Said:
    pattern, cases = conclusion.patterns[0], conclusion.cases
    name, baseline = (phrases.variant(experiment, side) for side in cases[0].pair.sides)
    if pattern.direction == "mixed":
        lead = f"{name} beats {baseline} in some cases, and trails it in others"
        sentences = [amounts(experiment, [end(pattern.moved, key=lambda case: case.gain_pct) for end in (max, min)])]
    elif pattern.direction == "better" or pattern.direction == "worse":
        extents = {"under-load": "under load", "some-cases": f"in {len(pattern.moved)} of {len(cases)} cases"}
        lead = joined(
            f"{name} {verb(pattern.metric, pattern.direction)} than {baseline}", extents.get(pattern.spread or "")
        )
        sentences = [_in_all(pattern) if pattern.overall else amounts(experiment, pattern.moved, with_name=False)]
        for direction, words in _UNMOVED.items():
            if cells := [case.cell for case in cases if case.direction == direction]:
                sentences.append(f"{words} {phrases.places(experiment, cells)}.")
    elif pattern.direction == "withheld":
        lead, sentences = f"{name} can't be compared with {baseline}", [f"{_why_withheld(experiment, cases)}."]
        sentences.append(_range(pattern))
    elif all(case.is_near_the_band for case in cases):
        lead = f"{name} differs from {baseline}, but perhaps by no more than the noise band"
        sentences = [amounts(experiment, cases, with_name=False)]
    else:
        lead = f"{name} {'is level with' if pattern.direction == 'level' else 'is not shown to differ from'} {baseline}"
        sentences = [wording.lowered(patterns(experiment, conclusion.patterns))]
    sentences.append(_pace(conclusion.pace))
    for (group, direction), count in conclusion.contrary.items():
        where = experiment.spec.group_title(group) if group else "the main results"
        sentences.append(f"In {where} it is {direction} in {wording.count(count, 'case')}.")
    if conclusion.other_variants:
        sentences.append(f"The findings also cover {phrases.variants(experiment, conclusion.other_variants)}.")
    if pattern.direction != "withheld":
        sentences.append(
            drawbacks(experiment, conclusion.drawbacks, "Also," if pattern.direction == "worse" else "But")
        )
    return Said(lead, joined(*sentences))


def _pace(gain: Change | None) -> str:
    return f"{wording.capitalised(phrases.plain(gain.metric))} falls {from_to(gain)}." if gain else ""


def against_baseline(experiment: Experiment, conclusion: Changed) -> str:
    return " against ".join(phrases.variant(experiment, side) for side in conclusion.cases[0].pair.sides)


def patterns(experiment: Experiment, found: Sequence[Pattern]) -> str:
    return joined(*(sentence for pattern in found for sentence in _pattern(experiment, pattern)))


def drawbacks(experiment: Experiment, found: Drawbacks, joint: str = "But") -> str:
    clauses, alike = [], None
    failed, sent = failed_of_sent(found.failing)
    if found.failed_alike:
        alike = f"That is on the prompts that both answered: the same {failed:,} of {sent:,.0f} failed on each."
    elif found.failing:
        places = phrases.places(experiment, (cell.cell for cell in found.failing))
        clauses.append(f"{failed:,} of its {sent:,.0f} requests failed {places}")
    if found.least_attainment is not None:
        clauses.append(f"as few as {wording.share(found.least_attainment)} of its requests met the SLO")
    clauses += weaker_checks(experiment, found.checks)
    if found.is_kl_over_limit:
        clauses.append("its KL divergence is over the limit")
    if loss := found.loss:
        goes = "goes" if loss.log_ratio else "seems to go"
        clauses.append(f"{phrases.plain(loss.metric)} {goes} {from_to(loss)} {phrases.place(experiment, loss.cell)}")
    gpus = f"It uses {wording.count(found.gpus[0], 'GPU')} against {found.gpus[1]}." if found.gpus else None
    return joined(alike, gpus, f"{joint} {wording.listing(clauses, 6)}." if clauses else None)


def weaker_checks(experiment: Experiment, checks: WeakerChecks) -> Iterator[str]:
    if checks.worse:
        losses = (f"{-c.difference.value:.1f} points lower in {c.name}" for c in checks.worse if c.difference)
        baseline = experiment.spec.variant_title(checks.worse[0].baseline.check.variant)
        yield f"its pass rate is {wording.listing(losses)} than that of {baseline}"
    if checks.perhaps_worse:
        names = wording.listing(checks.perhaps_worse)
        yield f"it passed fewer cases of the {names} check than the baseline, which may be chance"
    if checks.behind_another:
        yield f"it passed fewer cases of the {wording.listing(checks.behind_another)} check than another variant"


def amounts(experiment: Experiment, cases: Sequence[Change], with_name: bool = True, with_places: bool = True) -> str:
    """`2.3× the throughput of A for one user, and 14% more at 16 users.` Of more than two cases, the extremes."""
    by_size = sorted(cases, key=lambda case: abs(case.gain_pct))
    is_one_workload = len(experiment.sweeps) == 1 or (with_name and len({case.cell.workload for case in cases}) == 1)
    parts, before = [], None
    for case in cases if len(cases) <= 2 else (by_size[0], by_size[-1]):
        pct, rival = case.sign * case.gain_pct, phrases.variant(experiment, case.pair.baseline)
        size, is_multiple = wording.change(pct).lstrip("+-"), pct >= 99.5
        words = [size] if is_multiple else [size, "more" if pct > 0 else "less"]
        if (about := (case.metric, case.pair.baseline.cell.variant)) != before:
            words.append(f"the {_noun(case)}" if is_multiple else _noun(case))
            if with_name:
                words.append(f"of {rival}" if is_multiple else f"than {rival}")
        if with_places:
            words.append((phrases.load if is_one_workload else phrases.place)(experiment, case.cell))
        parts.append(joined(*words))
        before = about
    return f"from {parts[0]} to {parts[1]}." if len(cases) > 2 else f"{', and '.join(parts)}."


def verb(metric: str, degree: Literal["best", "better", "worse"]) -> str:
    """`is faster`, `has the most capacity`."""
    if METRICS[metric].family == "capacity":
        return f"has {({'best': 'the most', 'better': 'more', 'worse': 'less'})[degree]} capacity"
    if METRICS[metric].kind not in ("speed", "latency"):
        return f"is {degree} in {wording.title(metric)}"
    speed = {"best": "fastest", "better": "faster", "worse": "slower"}[degree]
    return f"is {speed} per GPU" if METRICS[metric].over_all_gpus else f"is {speed}"


def from_to(change: Change) -> str:
    if change.leaves_out_rounds and change.means:
        candidate, baseline = (phrases.quantity(mean, change.metric) for mean in change.means)
        return f"from {baseline} to {candidate} in the rounds that both ran"
    candidate, baseline = (phrases.figure(side, change.metric) for side in change.pair.sides)
    return f"from {baseline} to {candidate}"


def _in_all(pattern: Pattern) -> str:
    """`25% more throughput over the 4 cases, with no sign that this depends on the load.`"""
    pct, noun = pattern.change_pct or 0, _noun(pattern.cases[0])
    size = wording.change(pct).lstrip("+-")
    amount = f"{size} the {noun}" if pct >= 99.5 else f"{size} {'more' if pct > 0 else 'less'} {noun}"
    what = "load" if len({case.pair.candidate.work for case in pattern.cases}) == 1 else "load or the workload"
    return f"{amount} over the {len(pattern.cases)} cases, with no sign that this depends on the {what}."


def _noun(change: Change) -> str:
    """Between equal numbers of GPUs, a ratio per GPU is the ratio in all."""
    ours, theirs = (side.setup.gpus for side in change.pair.sides)
    total = METRICS[change.metric].over_all_gpus
    return phrases.plain(total if total and ours == theirs else change.metric)


def _pattern(experiment: Experiment, pattern: Pattern) -> Iterator[str]:
    title = METRICS[pattern.metric].title
    if pattern.overall:
        yield f"{title} is {_overall(experiment, pattern, pattern.overall)}."
    elif pattern.given:
        is_short = len(pattern.cases) <= MOST_LISTED
        yield f"{title} is {_each_case(experiment, pattern.given) if is_short else _counted(experiment, pattern)}."
    yield _trend(experiment, pattern)
    if pattern.despite_failures:
        yield f"For {wording.count(len(pattern.despite_failures), 'case')} there is no ratio, as requests failed."
        if pattern.common_way:
            way = "better" if pattern.common_way > 0 else "worse"
            yield f"Still, all {len(pattern.cases)} point the same way: {way}."
        sides = zip(*(case.pair.sides for case in pattern.cases), strict=True)
        yield f"Of all their requests, {' and '.join(_failure_rate(experiment, cells) for cells in sides)}."
    if withheld := [case for case in pattern.cases if case.change_pct is None and case not in pattern.despite_failures]:
        where = None if withheld == pattern.cases else phrases.places(experiment, (case.cell for case in withheld))
        yield f"{joined(f'{title} has no verdict', where)}: {_why_withheld(experiment, withheld)}."
    yield _range(pattern)
    if any(failed_alike(*case.pair.sides) for case in pattern.given):
        yield "The same prompts failed on both sides, and are left out."
    if pattern.gpus:
        yield _gpus(experiment, pattern.gpus)


def _range(pattern: Pattern) -> str:
    ranges = {case.cell: case.range_pct for case in pattern.cases if case.range_pct}
    if not ranges:
        return ""
    span = wording.change_range(min(low for low, _ in ranges.values()), max(high for _, high in ranges.values()))
    where = f" in {wording.count(len(ranges), 'case')}" if len(pattern.cases) > 1 else ""
    return f"However the failed requests are counted, the change in {phrases.plain(pattern.metric)}{where} is {span}."


def _overall(experiment: Experiment, pattern: Pattern, overall: Estimate) -> str:
    size, low, high = (wording.change((ratio - 1) * 100) for ratio in (overall.value, *overall.ends))
    where = phrases.places(experiment, (case.cell for case in pattern.cases))
    if pattern.moved:
        return f"{size} overall ({low} to {high}), {where}, and is not shown to differ among them"
    is_to_one_side = pattern.direction == "unclear" and not overall.ends[0] <= 1 <= overall.ends[1]
    why = ", which could still be noise" if is_to_one_side else ""
    return f"{_DIRECTIONS[pattern.direction]} overall ({low} to {high}{why}), {where}"


def _each_case(experiment: Experiment, cases: list[Change]) -> str:
    parts = []
    for workload, alike in groupby(cases, key=lambda case: case.cell.workload):
        where = f"on {experiment.spec.workload_title(workload)}" if len(experiment.sweeps) > 1 else None
        parts.append(joined(wording.listing(_case(experiment, case) for case in alike), where))
    return "; ".join(parts)


def _case(experiment: Experiment, case: Change) -> str:
    size, where = wording.change(case.sign * case.gain_pct), phrases.load(experiment, case.cell)
    if case.has_moved:
        return joined(size, where)
    if case.is_near_the_band:
        return joined(size, where, "(near the noise band)")
    if case.direction == "unclear" and case.low_pct is not None and case.high_pct is not None:
        size = f"{wording.change(case.low_pct)} to {wording.change(case.high_pct)}"
        if case.verdict in ("better", "worse"):
            size += _AMONG_MANY
    elif case.direction == "unclear":
        size = "a weakness could explain the change"
    return joined(_DIRECTIONS[case.direction], where, f"({size})")


def _counted(experiment: Experiment, pattern: Pattern) -> str:
    clauses: list[str] = []
    total = len(pattern.cases)
    for direction, word in _DIRECTIONS.items():
        if not (cases := sorted((c for c in pattern.cases if c.direction == direction), key=lambda c: c.gain_pct)):
            continue
        count = (
            f"all {total} cases" if len(cases) == total else len(cases) if clauses else f"{len(cases)} of {total} cases"
        )
        ends = (
            f"{wording.change(c.sign * c.gain_pct)} {phrases.place(experiment, c.cell)}" for c in (cases[0], cases[-1])
        )
        clauses.append(
            joined(f"{word} in {count}", f"({' to '.join(dict.fromkeys(ends))})" if cases[0].has_moved else None)
        )
    return wording.listing(clauses)


def _trend(experiment: Experiment, pattern: Pattern) -> str:
    if (trend := pattern.trend) is None:
        return ""
    noun, at = "loss" if trend.is_loss else "gain", phrases.load(experiment, trend.at) if trend.at else ""
    sentences = {"first-shows": f"The {noun} first shows {at}", "turns": f"It turns to a {noun} {at}"}
    text = sentences.get(trend.shape, f"The {noun} {trend.shape} as the load rises")
    if set(pattern.trend_workloads) != {case.cell.workload for case in pattern.cases}:
        text += f" on {wording.listing(map(experiment.spec.workload_title, pattern.trend_workloads))}"
    return f"{text}."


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


def _failure_rate(experiment: Experiment, cells: Sequence[CellResult]) -> str:
    failed, sent = failed_of_sent(cells)
    return f"{phrases.variant(experiment, cells[0])} failed {wording.share(failed / max(sent, 1))}"


def _gpus(experiment: Experiment, scaling: GpuScaling) -> str:
    if not scaling.per_gpu_pct:
        return "It uses as many GPUs."
    span = " to ".join(dict.fromkeys(wording.change(end(scaling.per_gpu_pct)) for end in (min, max)))
    text = (
        f"It uses {wording.count(scaling.gpus, 'GPU')} against {scaling.baseline_gpus}, which makes it {span} per GPU"
    )
    if scaling.paying is None:
        return f"{text}."
    if not scaling.paying:
        return f"{text}: the extra GPUs do not pay at any load tried."
    if len(scaling.paying) == len(scaling.per_gpu_pct):
        return f"{text}: the extra GPUs pay at every load tried."
    places = phrases.places(experiment, (case.cell for case in scaling.paying))
    text = joined(f"{text}: the extra GPUs pay only", "under heavy load," if scaling.only_under_load else None, places)
    return f"{text}, where median TTFT falls {from_to(scaling.shorter_wait)}." if scaling.shorter_wait else f"{text}."
