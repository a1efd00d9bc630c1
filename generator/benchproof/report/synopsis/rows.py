"""One row for each figure that a claim or a conclusion is about: before, after, the change and its cause."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from benchproof.analysis.assessment import Change, CheckChange, Direction
from benchproof.analysis.claims.results import Judgement, Level
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.change import Changed, MainChange, cases_of
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.stats.intervals import CONFIDENCE, one_sided
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report.words import causes, claims, phrases, verdicts
from benchproof.report.words.report import Report
from benchproof.spec.page import Claim
from benchproof.text import wording

WITHHELD = "withheld"
_OPEN_FOR = {"doubtful": "it seems to fail", "noisy": "too noisy", "stated": "stated, not measured"}


class Case(NamedTuple):
    """What the counts count: one variant at one load, or in one check."""

    variant: str
    place: str


class Ruling(NamedTuple):
    """How a claim came out on one figure."""

    claim: Claim
    judgement: Judgement

    @property
    def status(self) -> str:
        return claims.STATUSES[self.judgement.status].lower()

    @property
    def threshold(self) -> str:
        """`limit -5%`, `needs +20%`."""
        claim, metric = self.claim, METRICS[self.claim.metric]
        if claim.relative:
            word = "limit" if claim.better_by_pct is None else "needs"
            return f"{word} {metric.sign * claim.least_gain_pct + 0.0:+g}%"
        bound = f"needs {claim.at_least:g}" if claim.at_most is None else f"limit {claim.at_most:g}"
        return f"{bound} {metric.unit}".strip()


@dataclass(frozen=True, eq=False, kw_only=True)
class Row:
    case: Case
    metric: str
    part: str | None = None  # the workload within a mix that it is about
    before: str | None = None
    after: str | None = None
    change: str | None = None
    interval: str | None = None  # of the change, or else of the figure
    confidence: float = CONFIDENCE  # of that interval
    direction: Direction | None = None  # None if it is set against no baseline
    size: float = 0  # how many times the larger figure is the smaller
    is_main: bool = False  # the variant's main speed, or what tells in its place
    cause: Cause | None = None
    remark: str | None = None  # why it has no change, or settles no claim
    rulings: tuple[Ruling, ...] = ()

    @property
    def figure(self) -> str:
        return wording.title(self.metric) + (f" of {self.part}" if self.part else "")

    @property
    def has_change(self) -> bool:
        return self.change not in (None, WITHHELD)

    @property
    def has_moved(self) -> bool:
        return self.direction in ("better", "worse")

    @property
    def fails(self) -> bool:
        return any(ruling.judgement.status == "fails" for ruling in self.rulings)

    @property
    def open_for(self) -> set[str]:
        """Why its claims are not shown."""
        return {ruling.judgement.cause for ruling in self.rulings if ruling.judgement.cause}

    @property
    def cause_name(self) -> str | None:
        if (cause := self.cause) is None:
            return None
        if cause.cause == "unknown":
            return "unknown"
        return f"perhaps {causes.cause_name(cause)}" if cause.support.certainty == "low" else causes.cause_name(cause)

    @property
    def why(self) -> str:
        return "; ".join(filter(None, (self.cause_name, self.remark)))


def find_rows(report: Report) -> list[Row]:
    """A figure has one row, however many claims and conclusions are about it."""
    explained = {(one.change.cell, one.change.metric): one for one in report.conclusions if isinstance(one, Cause)}
    changes, main = _judged_changes(report)
    rows: dict[object, Row] = {}
    for key, change in changes.items():
        row = _compared(report, change, change.direction)
        if report.changes[key].has_moved and not change.has_moved:
            row = replace(row, remark=row.remark or "could be chance, among so many")
        elif change.has_moved and not report.changes[key].has_moved:
            row = replace(row, remark=row.remark or "it shows only with the other cases taken together")
        rows[key[0], key[1], None] = replace(row, is_main=key in main, cause=explained.get(key))
    for check in report.check_changes:
        rows[check.candidate] = _checked(report, check)
    for result in report.claims:
        for case in result.judgements:
            place = case.finding or (case.cell or object(), result.claim.metric, result.claim.part)
            rows[place] = _with_ruling(report, rows.get(place), Ruling(result.claim, case))
    return list(rows.values())


def _judged_changes(report: Report) -> tuple[dict[tuple[Cell, str], Change], set[tuple[Cell, str]]]:
    """With those that are in a main speed.

    The conclusions pick out a variant's changes under one risk, and give only the largest in each other metric. So that
    no case passes for unchanged, a metric that was picked out, or claimed, is listed at all the variant's loads.
    """
    told = [conclusion for conclusion in report.conclusions if isinstance(conclusion, Changed)]
    picked = {(case.cell, case.metric): case for conclusion in told for case in conclusion.cases}
    telling = [conclusion for conclusion in told if isinstance(conclusion, MainChange)]
    picked |= {(case.cell, case.metric): case for conclusion in telling for case in cases_of(conclusion.passed_over)}
    main = {(case.cell, case.metric) for conclusion in telling for case in conclusion.cases}
    wanted = dict.fromkeys((cell.variant, metric) for cell, metric in picked)
    claimed = {(case.cell, result.claim.metric) for result in report.claims for case in result.judgements}
    changes = {}
    for cell in report.changes.cells:
        if report.are_rivals(cell.variant, report.spec.baseline or ""):
            speed = report.selection.cells[cell.of(report.spec.baseline or "")].headline
            for metric in report.changes.metrics(cell):
                if metric == speed or (cell.variant, metric) in wanted or (cell, metric) in claimed:
                    changes[cell, metric] = picked.get((cell, metric)) or report.changes[cell, metric]
            main.add((cell, speed or ""))
    return changes, main


def _case(report: Report, cell: Cell) -> Case:
    spec = report.spec
    place = ", ".join(filter(None, (spec.sweep_title(cell.group, cell.workload), phrases.point(cell))))
    return Case(spec.variant_title(cell.variant), place)


def _compared(report: Report, comparison: Comparison, direction: Direction, *, is_claimed: bool = False) -> Row:
    """A claim is one-sided, and its row gives the interval that it was judged by."""
    metric, sides = comparison.metric, comparison.pair.sides
    after, before = (
        None if value is None else _quantity(value, metric)
        for value in comparison.means or [side.get(metric) for side in sides]
    )
    row = Row(case=_case(report, comparison.cell), metric=metric, before=before, after=after, direction=direction)
    if comparison.change_pct is None:
        why = verdicts.why_invalid(comparison.invalidated_by) if comparison.invalidated_by else None
        return replace(row, change=WITHHELD, direction="withheld", remark=why)
    ratio = 1 + comparison.change_pct / 100
    row = replace(row, change=wording.percent(comparison.change_pct), size=max(ratio, 1 / ratio))
    if comparison.log_ratio is None or comparison.low_pct is None or comparison.high_pct is None:
        why = verdicts.STATED if comparison.is_stated else verdicts.FEW_ROUNDS
        return replace(row, direction="unclear" if direction == "level" else direction, remark=why)
    if is_claimed:
        judged = comparison.log_ratio.one_sided()
        return replace(row, interval=_interval(*judged.percent()[1:]), confidence=judged.confidence)
    interval = _interval(comparison.low_pct, comparison.high_pct)
    return replace(row, interval=interval, confidence=comparison.log_ratio.confidence)


def _quantity(value: float, metric: str) -> str:
    return wording.duration(value, 3) if METRICS[metric].unit == "ms" else phrases.quantity(value, metric)


def _interval(low_pct: float, high_pct: float) -> str:
    return wording.interval(low_pct, high_pct).replace("%", "")


def _check_case(report: Report, result: CheckResult) -> Case:
    check = result.check
    return Case(report.spec.variant_title(check.variant), check.name + phrases.in_group(report, check.group))


def _checked(report: Report, change: CheckChange) -> Row:
    after, before = (f"{side.check.passed}/{side.check.total}" for side in change.sides)
    row = Row(
        case=_check_case(report, change.candidate),
        metric="pass_rate",
        before=before,
        after=after,
        direction="unclear" if change.verdict == "inconclusive" else change.verdict,
        is_main=True,
        remark=verdicts.check_reason(change) or verdicts.flips(change),
    )
    if change.shared:
        return replace(row, direction="level")
    if (ratio := change.change) is None:
        return replace(row, change=WITHHELD, remark=verdicts.check_reason(change) or verdicts.NONE_PASSED)
    return replace(row, change=wording.percent(ratio.value), interval=_interval(ratio.low, ratio.high))


def _with_ruling(report: Report, known: Row | None, ruling: Ruling) -> Row:
    claim, case = ruling
    row = known or Row(case=_claimed_case(report, case), metric=claim.metric)
    if isinstance(evidence := case.evidence, Comparison):
        direction = _shown_direction(ruling) or row.direction or "unclear"
        compared = _compared(report, evidence, direction, is_claimed=True)
        row = replace(compared, is_main=row.is_main, cause=row.cause, rulings=row.rulings)
    elif isinstance(evidence, Level) and not row.has_change:
        confidence = one_sided(evidence.source.confidence or CONFIDENCE) if evidence.source else CONFIDENCE
        row = replace(row, after=_level(claim, evidence), interval=_ends(evidence, claim.metric), confidence=confidence)
    elif isinstance(evidence, Level) and evidence.estimate.basis == "worst-round":
        row = replace(row, remark=f"{_level(claim, evidence)} in the worst round")
    elif isinstance(evidence, CheckResult) and evidence.interval:
        row = replace(row, after=f"{evidence.check.passed}/{evidence.check.total}")
    remark = "; ".join(dict.fromkeys(filter(None, (row.remark, *_remarks(report, ruling)))))
    part = claim.part and report.spec.workload_title(claim.part)
    return replace(row, part=part, remark=remark or None, rulings=(*row.rulings, ruling))


def _shown_direction(ruling: Ruling) -> Direction | None:
    """What a claim on a change shows of its direction, at the claim's own risk."""
    claim, status = ruling.claim, ruling.judgement.status
    if claim.better_by_pct is None:
        return "worse" if status == "fails" else None
    return "better" if status == "holds" else None


def _claimed_case(report: Report, case: Judgement) -> Case:
    if isinstance(case.finding, CheckResult):
        return _check_case(report, case.finding)
    if case.cell:
        return _case(report, case.cell)
    label = case.finding.figure.label if isinstance(case.finding, FigureResult) else case.check
    return Case(report.spec.variant_title(case.variant or ""), label or "")


def _level(claim: Claim, level: Level) -> str:
    return wording.quantity(level.estimate.value, claim.metric, level.resolution)


def _ends(level: Level, metric: str) -> str | None:
    low, high = level.estimate.ends
    if not level.estimate.has_interval or low == high or high == float("inf"):
        return None
    return " to ".join(wording.number(end, metric, level.resolution) for end in (low, high))


def _engine_failure(report: Report, case: Judgement) -> str | None:
    """What a case that was not measured has most likely to blame."""
    variant = case.cell.variant if case.cell else case.variant
    launches = (launch for run in report.selection.current for launch in run.manifest.launches)
    errors = (launch.cause or launch.error for launch in launches if launch.variant == variant)
    error = next(filter(None, errors), None) if case.evidence == "not-measured" else None
    return f"not measured: {wording.lowered(error).rstrip('.')}" if error else None


def _remarks(report: Report, ruling: Ruling) -> Iterator[str]:
    """What keeps the figures in its row from settling the claim."""
    claim, case = ruling
    has_figures = isinstance(case.evidence, Comparison | Level | CheckPair)
    if not has_figures and not (isinstance(case.evidence, CheckResult) and case.evidence.interval):
        yield _engine_failure(report, case) or claims.case_evidence(claim, case)
        return
    lacks_interval = isinstance(case.evidence, Comparison) and case.evidence.log_ratio is None
    if case.caveat:
        yield case.caveat.text
    elif case.cause in _OPEN_FOR and not (case.cause == "noisy" and lacks_interval):
        yield _OPEN_FOR[case.cause]
    if case.overturned_by:
        yield f"{wording.listing(doubt.issue.code for doubt in case.overturned_by)} could overturn it"
    if case.cases_needed:
        yield f"about {float(f'{case.cases_needed:.2g}'):,.0f} cases would settle it"
    if case.latest and isinstance(case.evidence, Comparison):
        now = wording.percent(case.latest.sign * case.latest.gain_pct)
        yield f"after {len(case.evidence.pair.candidate.rounds)} rounds, and {now} with those added since"
