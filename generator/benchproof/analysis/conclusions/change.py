"""How each variant differs from the baseline: in its main speed, and in what else it gains or loses."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from benchproof.analysis.assess import Judge
from benchproof.analysis.assessment import Change, Direction
from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.conclusions.conclusion import Conclusion, citing
from benchproof.analysis.conclusions.drawbacks import Drawbacks, event_growth, find_drawbacks, notable_changes
from benchproof.analysis.conclusions.patterns import Pattern, as_picked, find_patterns
from benchproof.metrics import METRICS
from benchproof.record.types import Cell

MOST_VARIANTS = 6
_WHEN_THROUGHPUT_TELLS_NOTHING = ("e2e_p50_ms", "ttft_p50_ms", "e2e_mean_ms", "ttft_mean_ms")

Subject = tuple[str | None, str]  # a group and a variant


@dataclass(frozen=True, eq=False, kw_only=True)
class Changed(Conclusion):
    """Some changes of one variant, with a pattern for each metric. The first metric is the one that it is about."""

    kind = "change"
    patterns: list[Pattern]

    @property
    def cases(self) -> list[Change]:
        return cases_of(self.patterns)

    @property
    def variant(self) -> str:
        return self.patterns[0].cases[0].cell.variant

    @property
    def has_news(self) -> bool:
        return any(pattern.moved or pattern.despite_failures for pattern in self.patterns)

    @property
    def is_graded(self) -> bool:
        return self.has_news or any(pattern.direction == "level" for pattern in self.patterns)


@dataclass(frozen=True, eq=False, kw_only=True)
class MainChange(Changed):
    passed_over: list[Pattern]  # in the main speed, if that can't tell the variants apart
    missing: list[Cell]
    drawbacks: Drawbacks
    pace: Change | None  # its gain in the time per token, where its events hold more tokens than the baseline's
    contrary: Counter[tuple[str | None, Direction]]  # cases in other groups that go another way
    omitted: int  # variants that stand after this one, and have no conclusion


@dataclass(frozen=True, eq=False, kw_only=True)
class OtherChanges(Changed):
    """Its largest gains and losses in other figures."""


def telling_changes(judge: Judge) -> dict[Subject, list[Pattern]]:
    """The changes that tell how each variant differs from the baseline, in the order of the page."""
    experiment = judge.experiment
    groups = [group for group, _ in experiment.sweeps]
    cells = _cells_by_subject(judge)
    ordered = sorted(cells, key=lambda subject: (groups.index(subject[0]), experiment.variants.index(subject[1])))
    return {subject: find_patterns(judge, _telling(judge, cells[subject]), len(cells)) for subject in ordered}


def cases_of(patterns: Iterable[Pattern]) -> list[Change]:
    return [case for pattern in patterns for case in pattern.cases]


def changes(judge: Judge, claims: Sequence[ClaimResult], told: dict[Subject, list[Pattern]]) -> Iterator[Changed]:
    """Of many variants, the best few and the worst few."""
    telling = {subject: cases_of(patterns) for subject, patterns in told.items()}
    subjects, cells, half = list(telling), _cells_by_subject(judge), MOST_VARIANTS // 2
    if omitted := max(0, len(subjects) - MOST_VARIANTS):
        subjects.sort(key=lambda subject: -fmean(case.gain_pct for case in telling[subject]))
        subjects[half:-half] = []
    for index, (group, variant) in enumerate(subjects):
        cases, main = telling[group, variant], _in_main_speed(judge, cells[group, variant])
        pairs = [
            judge.experiment.comparisons[cell, judge.changes.metrics(cell)[0]].pair for cell in cells[group, variant]
        ]
        others = notable_changes(judge, pairs, told={case.metric for case in (*cases, *main)}, among=len(told))
        workloads = {(group, variant, case.cell.workload) for case in cases}
        missing = [c for c in judge.doubts.cells_with("missing-cells") if (c.group, c.variant, c.workload) in workloads]
        yield MainChange(
            support=judge.stated_changes(cases, judge.doubts.named("missing-cells") if missing else ()),
            cited=citing(cases),
            patterns=told[group, variant],
            passed_over=[] if cases[0].metric == main[0].metric else find_patterns(judge, main, len(told)),
            missing=missing,
            drawbacks=find_drawbacks(judge, claims, [case.pair for case in cases], others),
            pace=next(filter(_is_pace_of_larger_events, others), None),
            contrary=_contrary(telling, group, variant),
            omitted=omitted if index == half - 1 else 0,
        )
        if others:
            patterns = as_picked(judge, others)
            yield OtherChanges(support=judge.stated_changes(others), cited=citing(others), patterns=patterns)


def _is_pace_of_larger_events(change: Change) -> bool:
    return METRICS[change.metric].family == "tpot" and change.direction == "better" and event_growth(change.pair) > 0


def _cells_by_subject(judge: Judge) -> dict[Subject, list[Cell]]:
    cells: dict[Subject, list[Cell]] = {}
    for cell in judge.changes.cells:
        if judge.changes.metrics(cell) and judge.experiment.are_rivals(cell.variant, judge.spec.baseline or ""):
            cells.setdefault((cell.group, cell.variant), []).append(cell)
    return cells


def _in_metric(judge: Judge, cells: list[Cell], metric: str) -> list[Change]:
    return [change for cell in cells if (change := judge.changes.get((cell, metric)))]


def _in_main_speed(judge: Judge, cells: list[Cell]) -> list[Change]:
    results, baseline = judge.experiment.selection.cells, judge.spec.baseline or ""
    main = (judge.changes.get((cell, results[cell.of(baseline)].headline or "")) for cell in cells)
    return [*filter(None, main)] or _in_metric(judge, cells, judge.changes.metrics(cells[0])[0])


def _telling(judge: Judge, cells: list[Cell]) -> list[Change]:
    """The changes in the main speed. If that can't tell the variants apart, those in latency. Tokens that come as
    fast are no like service if more of them go to reasoning, so then it is the wait for the answer."""

    def is_settled(cases: list[Change]) -> bool:
        return any(case.verdict in ("better", "worse") for case in cases)

    main = _in_main_speed(judge, cells)
    answers = [c for c in _in_metric(judge, cells, "first_answer_p50_ms") if not c.pair.repeats_ttft(c.metric)]
    if is_settled(answers) and not is_settled(main):
        return answers
    if any(case.change_pct is not None for case in main):
        return main
    choices = (_in_metric(judge, cells, metric) for metric in _WHEN_THROUGHPUT_TELLS_NOTHING)
    return next((cases for cases in choices if any(case.change_pct is not None for case in cases)), main)


def _contrary(
    telling: dict[Subject, list[Change]], group: str | None, variant: str
) -> Counter[tuple[str | None, Direction]]:
    said = {case.direction for case in telling[group, variant]}
    elsewhere = (
        case for (other, name), cases in telling.items() if name == variant and other != group for case in cases
    )
    return Counter(
        (case.cell.group, case.direction) for case in elsewhere if case.has_moved and case.direction not in said
    )
