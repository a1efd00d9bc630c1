"""How each variant differs from the baseline: the pattern over the loads, and what else it gains or loses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Literal

from benchproof.analysis.compare.comparisons import Comparison, Pair, bad_requests, compare, flaw, only_failures
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.conclusion import Certainty, Cited, Conclusion, conclude, lowest
from benchproof.analysis.conclusions.facts import Change, Direction, Pattern
from benchproof.analysis.reduce.cells import CellResult, failed_of_sent
from benchproof.analysis.reduce.order_statistics import SAMPLES_NEEDED
from benchproof.analysis.report import Report
from benchproof.analysis.stats.intervals import geometric_mean
from benchproof.analysis.weighing import Reason, said_by
from benchproof.metrics import METRICS
from benchproof.metrics.speed import latency_family
from benchproof.text import wording

MOST_VARIANTS = 6
MOST_LISTED = 4
PAYS_PCT = -10  # more GPUs pay where throughput for each falls by no more than this
NOTABLE_PCT = 10  # of a change with no interval
State = Literal["better", "worse", "level", "unclear", "withheld"]
# These only say again what throughput or a latency says.
_ECHOES = ("user_tok_s", "output_tok_s_per_gpu", "total_", "steady_", "req_s", "prefill_", "joules_")
_WHEN_THROUGHPUT_TELLS_NOTHING = ("e2e_p50_ms", "ttft_p50_ms", "e2e_mean_ms", "ttft_mean_ms")
_BY_ALL_GPUS = ("output_tok_s", "sustained_tok_s", "capacity_req_s", "capacity_streams")


def changes(report: Report) -> Iterator[Conclusion]:
    by_variant = comparisons_by_variant(report)
    groups = [group for group, _ in report.sweeps]
    chosen = sorted(by_variant, key=lambda key: (groups.index(key[0]), report.variants.index(key[1])))
    if len(chosen) > MOST_VARIANTS:
        chosen.sort(key=lambda key: -_mean_gain(leading_changes(by_variant[key])))
        chosen[MOST_VARIANTS // 2 : -MOST_VARIANTS // 2] = []
    for index, (group, name) in enumerate(chosen):
        comparisons, where = by_variant[group, name], phrases.in_group(report, group)
        leading = leading_changes(comparisons)
        text = sentences(report, leading)
        if index == MOST_VARIANTS // 2 - 1 and len(by_variant) > MOST_VARIANTS:
            text += f" {len(by_variant) - MOST_VARIANTS} more lie between these best and worst; see the tables."
        workloads = {(group, name, one.cell.workload) for one in leading}
        if lacking := [c for c in report.cells_with("missing-cells") if (c.group, c.variant, c.workload) in workloads]:
            text += f" It has no result {phrases.places(report, lacking)}."
        gaps = report.weighing.named("missing-cells") if lacking else []
        title, baseline = map(report.spec.variant_title, (name, str(report.spec.baseline)))
        yield on_comparisons(report, "change", f"{title} against {baseline}{where}", text, leading, gaps)
        if others := other_changes(report, comparisons):
            yield on_comparisons(
                report, "change", f"{title}, in other figures{where}", _other_text(report, others), others
            )


def comparisons_by_variant(report: Report) -> dict[tuple[str | None, str], list[Comparison]]:
    """By group and variant."""
    found: dict[tuple[str | None, str], list[Comparison]] = {}
    for comparison in report.comparisons.values():
        found.setdefault((comparison.cell.group, comparison.cell.variant), []).append(comparison)
    return found


def on_comparisons(
    report: Report,
    kind: Literal["change", "ranking"],
    subject: str,
    text: str,
    comparisons: list[Comparison],
    more: Sequence[Reason] = (),
) -> Conclusion:
    reasons = [reason for one in comparisons for reason in _reasons(report, one)]
    cited = [Cited(one.pair.candidate, one.metric, one.pair.baseline) for one in comparisons]
    settled = any(state(report, one) not in ("unclear", "withheld") for one in comparisons)
    ceiling = lowest([*map(_ceiling, comparisons), "high" if settled else "low"])
    conclusion = conclude(kind, subject, text, cited, [*reasons, *more], ceiling)
    return replace(conclusion, facts=summarise(report, comparisons)) if kind == "change" else conclusion


def summarise(report: Report, comparisons: list[Comparison]) -> Change:
    """The direction and the pattern of one variant's changes, in the first one's metric."""
    cases = [case for case in comparisons if case.metric == comparisons[0].metric]
    states = {case: state(report, case) for case in cases}
    moved = [case for case in cases if states[case] in ("better", "worse")]
    directions = {states[case] for case in moved or cases}
    direction: Direction = "mixed" if moved else "unclear"
    if len(directions) == 1:
        direction = directions.pop()
    pattern: Pattern | None = None
    if direction == "mixed":
        pattern = "crossover"
    elif moved == cases:
        pattern = "uniform"
    elif moved:
        is_heavy = all(_is_lighter(case, moved) for case in cases if case not in moved)
        pattern = "under-load" if is_heavy else "some-cases"
    ratios = [1 + case.change_pct / 100 for case in cases if case.change_pct is not None]
    change_pct = (geometric_mean(ratios) - 1) * 100 if min(ratios, default=0) > 0 else None
    return Change(cases[0].cell.variant, cases[0].metric, direction, pattern, change_pct)


def _is_lighter(case: Comparison, moved: list[Comparison]) -> bool:
    """True if this load is below every load at which the result changed, and its own workload has such a load."""
    is_swept = any(other.cell.workload == case.cell.workload for other in moved)
    return is_swept and 0 < load_of(case) < min(map(load_of, moved))


def _reasons(report: Report, comparison: Comparison) -> Iterator[Reason]:
    """A sentence gives a change's size as well as its direction, so a weakness that could halve it overturns it."""
    half = abs(math.log1p((comparison.change_pct or 0) / 100)) / 2
    for reason in report.weighing.on_change(comparison, said_by(comparison, report.spec.noise_band_pct)):
        halves = abs(reason.shift) > half and (reason.size_pct or 0) > NOTABLE_PCT
        yield replace(reason, decides=True) if halves else reason


def weighed(report: Report, cell: CellResult, other: CellResult, metric: str) -> Comparison:
    """Any two cells, compared as a variant is with the baseline."""
    return report.weighing.qualified(compare(report.spec, Pair(cell, other), metric), report.spec.noise_band_pct)


def state(report: Report, comparison: Comparison) -> State:
    if comparison.change_pct is None:
        return "withheld"
    band, gain = report.spec.noise_band_pct, comparison.gain_pct
    if comparison.verdict == "inconclusive":
        return "unclear"
    reasons = report.weighing.on_change(comparison, said_by(comparison, band)) if not comparison.estimate else ()
    if any(reason.decides for reason in reasons):
        return "unclear"
    return "better" if gain > band else "worse" if gain < -band else "level"


def _ceiling(comparison: Comparison) -> Certainty:
    return "very-low" if comparison.stated else "high" if comparison.estimate else "low"


def leading_changes(comparisons: list[Comparison]) -> list[Comparison]:
    """Those in each workload's main speed."""
    headline = [one for one in comparisons if one.metric == one.pair.baseline.headline]
    return headline or [one for one in comparisons if one.metric == comparisons[0].metric]


def telling_changes(comparisons: list[Comparison]) -> list[Comparison]:
    """The changes in the main speed. If that can't tell the variants apart, those in latency. Tokens that come as
    fast are no like service if more of them go to reasoning, so then it is the wait for the answer."""
    leading, moved = leading_changes(comparisons), ("better", "worse")
    answers = [
        one for one in comparisons if one.metric == "first_answer_p50_ms" and not one.pair.repeats_ttft(one.metric)
    ]
    if any(one.verdict in moved for one in answers) and not any(one.verdict in moved for one in leading):
        return answers
    choices = ([one for one in comparisons if one.metric == metric] for metric in _WHEN_THROUGHPUT_TELLS_NOTHING)
    return next((own for own in (leading, *choices) if any(one.change_pct is not None for one in own)), leading)


def sentences(report: Report, cases: list[Comparison]) -> str:
    metrics = dict.fromkeys(one.metric for one in cases)
    return " ".join(_of_metric(report, [one for one in cases if one.metric == metric]) for metric in metrics)


def _of_metric(report: Report, cases: list[Comparison]) -> str:
    title = METRICS[cases[0].metric].title
    given = [one for one in cases if one.change_pct is not None]
    sentences = []
    if 0 < len(given) <= MOST_LISTED and len(cases) <= MOST_LISTED:
        sentences.append(f"{title} is {_each_case(report, given)}.")
    elif given:
        sentences.append(f"{title} is {_counted(report, given, len(cases))}.")
    sentences += [
        _trend(report, given) * (given == cases),
        *_withheld(report, cases, title),
        _gpus(report, given, len(cases)),
    ]
    return " ".join(filter(None, sentences))


def _each_case(report: Report, cases: list[Comparison]) -> str:
    parts = []
    for workload, own in groupby(cases, key=lambda one: one.cell.workload):
        said = [_case(report, one) for one in own]
        parts.append(wording.listing(said) + f" on {report.spec.workload_title(workload)}" * (len(report.sweeps) > 1))
    return "; ".join(parts)


def _case(report: Report, comparison: Comparison) -> str:
    change, where = wording.change(comparison.change_pct or 0), phrases.load(report, comparison.cell)
    found = state(report, comparison)
    if found == "unclear" and comparison.low_pct is not None and comparison.high_pct is not None:
        change = f"{wording.change(comparison.low_pct)} to {wording.change(comparison.high_pct)}"
    elif found == "unclear":
        change = "a weakness could explain the change"
    word = {"level": "level", "unclear": "unsettled"}.get(found)
    return " ".join(filter(None, (word, where, f"({change})") if word else (change, where)))


def _counted(report: Report, given: list[Comparison], total: int) -> str:
    clauses: list[str] = []
    for found, word in (("better", "better"), ("worse", "worse"), ("level", "level"), ("unclear", "unsettled")):
        if own := sorted((one for one in given if state(report, one) == found), key=lambda one: one.gain_pct):
            ends = [f"{wording.change(c.change_pct or 0)} {phrases.place(report, c.cell)}" for c in (own[0], own[-1])]
            extent = f" ({' to '.join(dict.fromkeys(ends))})" * (found in ("better", "worse"))
            count = f"all {total} cases" if len(own) == total else f"{len(own)}{f' of {total} cases' * (not clauses)}"
            clauses.append(f"{word} in {count}{extent}")
    return wording.listing(clauses)


def _trend(report: Report, cases: list[Comparison]) -> str:
    """How the change moves with the load, if it does so alike in every workload that has several."""
    trends: dict[str, list[str]] = {}
    for _, own in groupby(cases, key=lambda one: (one.cell.workload, one.cell.length, one.cell.depth)):
        if len(sweep := list(own)) > 1:
            trends.setdefault(_trend_of(report, sweep), []).append(sweep[0].cell.workload)
    if len(trends) != 1 or "" in trends:
        return ""
    [(trend, workloads)] = trends.items()
    some = set(workloads) != {one.cell.workload for one in cases}
    return f"{trend}{f' on {wording.listing(map(report.spec.workload_title, workloads))}' * some}."


def _trend_of(report: Report, sweep: list[Comparison]) -> str:
    states = [state(report, one) for one in sweep]
    stretches = [found for found, _ in groupby(states)]
    noun = "loss" if stretches[-1] == "worse" else "gain"
    if len(stretches) == 2 and "unclear" not in stretches and stretches[1] != "level":
        where = phrases.load(report, sweep[states.index(stretches[1])].cell)
        return f"The {noun} first shows {where}" if stretches[0] == "level" else f"It turns to a {noun} {where}"
    if stretches not in (["better"], ["worse"]):
        return ""
    first, last = sweep[0], sweep[-1]
    steps = [abs(after.gain_pct) - abs(before.gain_pct) for before, after in pairwise(sweep)]
    if None in (first.low_pct, last.low_pct):
        apart = abs(last.gain_pct - first.gain_pct) > NOTABLE_PCT
    else:
        apart = max(first.low_pct or 0, last.low_pct or 0) > min(first.high_pct or 0, last.high_pct or 0)
    if apart and (min(steps) > 0 or max(steps) < 0):
        return f"The {noun} {'grows' if steps[0] > 0 else 'shrinks'} as the load rises"
    return ""


def _withheld(report: Report, cases: list[Comparison], title: str) -> Iterator[str]:
    withheld = [one for one in cases if one.change_pct is None]
    failed = [one for one in withheld if _direction(one)]
    if failed:
        ways = {_direction(one) for one in failed} | {1 if c.gain_pct > 0 else -1 for c in cases if c not in withheld}
        text = f"For {wording.count(len(failed), 'case')} there is no ratio, as requests failed."
        if len(ways) == 1 and len(failed) == len(withheld) and len(cases) > 1:
            text += f" Still, all {len(cases)} point the same way: {'better' if ways.pop() == 1 else 'worse'}."
        sides = ([one.pair.candidate for one in cases], [one.pair.baseline for one in cases])
        yield f"{text} Of all their requests, {' and '.join(_failure_rate(report, side) for side in sides)}."
    if rest := [one for one in withheld if one not in failed]:
        where = "" if len(rest) == len(cases) else f" {phrases.places(report, (c.cell for c in rest))}"
        yield f"{title} has no verdict{where}: {why_withheld(report, rest)}."


def why_withheld(report: Report, cases: list[Comparison]) -> str:
    """A variant's bad requests are added up over the cases."""
    flawed: dict[str, dict[CellResult, None]] = {}
    others = []
    for one in cases:
        sides = [side for side in (one.pair.candidate, one.pair.baseline) if flaw(side, report.spec.tolerance_pct)]
        if not sides or one.cause == "unrepresentative":
            others.append(one.reason)
            continue
        for side in sides:
            flawed.setdefault(phrases.variant(report, side), {})[side] = None
    totals = "; ".join(bad_requests([*cells], name) for name, cells in flawed.items())
    return wording.listing(filter(None, (totals, *others)), 2)


def _direction(comparison: Comparison) -> int:
    """Of a change that is withheld for a few failed requests alone: its way, if crediting them can't turn it."""
    sides = (comparison.pair.candidate, comparison.pair.baseline)
    ours, theirs = (side.get(comparison.metric) for side in sides)
    lost = [side.bad_share_pct() / 100 for side in sides]
    if not (ours and theirs and only_failures(comparison.pair)) or max(lost) > 0.1:
        return 0
    return comparison.sign * ((ours > theirs / (1 - lost[1])) - (ours / (1 - lost[0]) < theirs))


def _failure_rate(report: Report, cells: list[CellResult]) -> str:
    failed, sent = failed_of_sent(cells)
    return f"{phrases.variant(report, cells[0])} failed {wording.share(failed / max(sent, 1))}"


def _gpus(report: Report, cases: list[Comparison], total: int) -> str:
    counts = {tuple(side.gpu_count for side in (c.pair.candidate, c.pair.baseline)) for c in cases}
    ours, theirs = counts.pop() if len(counts) == 1 else (None, None)
    if not ours or not theirs or cases[0].metric not in _BY_ALL_GPUS:
        return ""
    if ours == theirs:
        differ = len({cell.launch.gpu_count for cell in report.cells if cell.launch}) > 1
        return "It uses as many GPUs." * differ
    each = {one: (100 + (one.change_pct or 0)) * theirs / ours - 100 for one in cases}
    span = " to ".join(dict.fromkeys(wording.change(end(each.values())) for end in (min, max)))
    text = f"It uses {wording.count(ours, 'GPU')} against {theirs}, which makes it {span} per GPU"
    paying = [one for one in cases if each[one] >= PAYS_PCT]
    bar = (100 + PAYS_PCT) * ours / theirs - 100
    unsure = (
        state(report, c) == "unclear" or (c.estimate and (c.low_pct or 0) < bar < (c.high_pct or 0)) for c in cases
    )
    if ours < theirs or len(cases) < total or any(unsure):
        return f"{text}."
    if len(paying) in (0, len(cases)):
        return (
            f"{text}: the extra GPUs {'pay' if paying else 'do not pay'} at {'every' if paying else 'any'} load tried."
        )
    heavy = min(map(load_of, paying)) > max(load_of(one) for one in cases if one not in paying)
    places = phrases.places(report, (one.cell for one in paying))
    text += f": the extra GPUs pay only {'under heavy load, ' * heavy}{places}"
    wait = report.comparisons.get((paying[-1].cell, "ttft_p50_ms"))
    if wait and state(report, wait) == "better":
        text += f", where median TTFT falls {from_to(wait)}"
    return f"{text}."


def other_changes(report: Report, comparisons: list[Comparison]) -> list[Comparison]:
    """For each other kind of figure, its largest gain and its largest loss. One in a usual metric stands first."""

    def rank(one: Comparison) -> tuple[bool, float]:
        ratio = 1 + (one.change_pct or 0) / 100
        return one.metric not in report.usual_metrics[one.pair.candidate.sweep], -max(ratio, 1 / ratio)

    largest: dict[tuple[str, bool], Comparison] = {}
    leading = set(leading_changes(comparisons))
    for one in sorted((one for one in comparisons if one not in leading and _is_notable(one)), key=rank):
        family = latency_family(one.metric) if METRICS[one.metric].kind == "latency" else one.metric
        is_usual = one.metric in report.usual_metrics[one.pair.candidate.sweep]
        key = (family, one.gain_pct > 0)
        if key not in largest and (is_usual or one.gain_pct < 0) and state(report, one) != "unclear":
            largest[key] = one
    return list(largest.values())


def _is_notable(comparison: Comparison) -> bool:
    percentile = METRICS[comparison.metric].percentile or 50
    requests = min(side.get("completed") or 0 for side in (comparison.pair.candidate, comparison.pair.baseline))
    echoes = comparison.metric.startswith(_ECHOES) or comparison.pair.repeats_ttft(comparison.metric)
    if echoes or (percentile > 50 and requests < SAMPLES_NEEDED[percentile]):
        return False
    bare = comparison.verdict == "indicative" and abs(comparison.gain_pct) > NOTABLE_PCT
    return bare or comparison.verdict in ("better", "worse")


def _other_text(report: Report, comparisons: list[Comparison]) -> str:
    def said(one: Comparison) -> str:
        return f"{wording.title(one.metric)} ({from_to(one)} {phrases.place(report, one.cell)})"

    sentences = []
    for word, own in (
        ("better", [c for c in comparisons if c.gain_pct > 0]),
        ("worse", [c for c in comparisons if c.gain_pct < 0]),
    ):
        if own:
            verb = "is" if all(one.estimate for one in own) else "seems"
            sentences.append(f"It {verb} {word} in {wording.listing(map(said, own), 6)}.")
    return " ".join(sentences)


def from_to(comparison: Comparison) -> str:
    sides = (comparison.pair.baseline, comparison.pair.candidate)
    return "from {} to {}".format(*(phrases.figure(side, comparison.metric) for side in sides))


def load_of(comparison: Comparison) -> float:
    return comparison.cell.concurrency or comparison.cell.rate or 0


def _mean_gain(comparisons: list[Comparison]) -> float:
    return sum(one.gain_pct for one in comparisons) / len(comparisons)
