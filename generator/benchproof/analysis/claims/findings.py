"""A claim's cases among the quality checks, and among the figures that belong to no cell."""

from collections.abc import Iterator
from dataclasses import replace

from benchproof.analysis.assess import Judge, assess, support
from benchproof.analysis.assessment import Region
from benchproof.analysis.claims.results import Judgement, Level, lacking, without_previous
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.coverage import covers, covers_check, covers_variant, is_about_cells
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.rules import bounds
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.page import Claim

_LIMITATIONS_OF = {"kl": ("fidelity-estimate",), "kv_cache_tokens": ("capacity-as-reported",)}


def on_findings(judge: Judge, claim: Claim) -> Iterator[Judgement]:
    for found in () if claim.relative else judge.experiment.figures:
        figure = found.figure
        place = figure.cell or Cell(group=figure.group, variant=figure.variant or "", workload="")
        if figure.metric == claim.metric and claim.label in (None, figure.label) and covers(judge.spec, claim, place):
            yield replace(_on_figure(judge, claim, found, place.variant), finding=found, variant=place.variant)
    for result in judge.experiment.checks if claim.metric == "pass_rate" else ():
        if covers_check(judge.spec, claim, result.check):
            case = _against_baseline(judge, claim, result) if claim.relative else _on_check(judge, claim, result)
            if case:
                yield replace(case, finding=result, variant=result.check.variant)


def absent_findings(experiment: Experiment, claim: Claim) -> Iterator[Judgement]:
    """A variant whose check never ran counts against a claim on every variant."""
    if (claim.relative and claim.metric != "pass_rate") or is_about_cells(experiment, claim):
        return
    spec, checks = experiment.spec, [result.check for result in experiment.checks]
    if claim.metric == "pass_rate":
        present = {(check.variant, label) for check in checks for label in check.labels}
        declared = [name for name in spec.checks.chosen() if claim.label in (None, name)]
        stored = sorted(check.name for check in checks if claim.label is None or claim.label in check.labels)
        labels = [name for name in dict.fromkeys((*declared, *stored)) if name != "fidelity"]
        present |= {(spec.baseline or "", label) for label in labels if claim.relative}
    else:
        figures = (found.figure for found in experiment.figures if found.figure.metric == claim.metric)
        present = {(figure.variant or "", "") for figure in figures if claim.label in (None, figure.label)}
        # A figure of the whole report is no variant's to lack, and a reference need not be scored against itself.
        labels = [] if ("", "") in present else [""]
        if METRICS[claim.metric].kind == "quality":
            present.add((getattr(spec.checks.fidelity, "reference", None) or spec.baseline or "", ""))
    for variant in dict.fromkeys((*spec.variants, *experiment.variants, *(check.variant for check in checks))):
        for label in labels:
            if covers_variant(spec, claim, variant) and (variant, label) not in present:
                yield replace(lacking("not-measured"), variant=variant, check=label or None)


def _on_figure(judge: Judge, claim: Claim, found: FigureResult, variant: str) -> Judgement:
    figure = found.figure
    doubts = judge.doubts.named("simulated", *_LIMITATIONS_OF.get(claim.metric, ()))
    doubts += judge.doubts.general([variant], claim.metric)
    if figure.value is None:
        return Judgement(evidence=found, cause="missing", support=support([], doubts))
    is_measured_kl = figure.metric == "kl" and found.run.measured
    low, high = figure.interval if figure.interval and is_measured_kl else (None, None)
    estimate = Estimate(figure.value, "reported", low, high, figure.evidence == "stated")
    assessment = assess(estimate, Region(*claim.allowed), doubts)
    level = Level(estimate, figure.resolution)
    case = Judgement(evidence=level, cell=figure.cell, is_met=claim.allows(figure.value), support=support([assessment]))
    if estimate.is_stated:
        return replace(case, cause="stated")
    if not is_measured_kl or (issue := bounds.kl_doubt(claim, figure, case.is_met)) is None:
        return case
    if assessment.outcome != "open" or (figure.unlisted or 0) >= bounds.MOST_UNLISTED:
        return case.doubted(issue, "withheld")
    return case.doubted(issue, case.open_cause)


def _on_check(judge: Judge, claim: Claim, result: CheckResult) -> Judgement:
    check, doubts = result.check, judge.doubts.on_checks([result])
    if result.interval is None or check.passed is None or not check.total:
        return Judgement(evidence=result, cause="missing", support=support([], doubts))
    estimate = Estimate(check.passed / check.total, "share", *result.interval, check.evidence == "stated")
    assessment = assess(estimate, Region(*claim.allowed), doubts)
    case = Judgement(evidence=result, is_met=claim.allows(estimate.value), support=support([assessment]))
    if estimate.is_stated:
        return replace(case, cause="stated")
    return replace(case, cause=case.open_cause) if assessment.outcome == "open" else case


def _against_baseline(judge: Judge, claim: Claim, result: CheckResult) -> Judgement | None:
    """None for the baseline's own check, and for one of several of a variant, for which the last speaks."""
    experiment, check = judge.experiment, result.check
    if check.variant == judge.spec.baseline or check.name == "fidelity":
        return None
    if result.interval is None:
        return _on_check(judge, claim, result)
    for pair in experiment.check_pairs:
        paired = pair.candidate.check
        if (paired.name, paired.group, paired.variant) == (check.name, check.group, check.variant):
            return _on_pair(judge, claim, pair) if pair.candidate is result else None
    unmatched = experiment.selection.previous.unmatched
    if obstacles := [issue for cell, issue in unmatched.items() if cell.variant == judge.spec.baseline]:
        return without_previous(next(filter(None, obstacles), None))
    return lacking("no-baseline-check")


def _on_pair(judge: Judge, claim: Claim, pair: CheckPair) -> Judgement:
    needed, change = claim.least_gain_pct, pair.change
    least, most = pair.credited.change_pct(), pair.excused.change_pct()
    errors_decide = False  # whether it would be open, had either side's replies all been whole and right
    if change and least and most:
        passes_by_baselines_errors = least.low < needed <= change.low
        fails_by_own_errors = change.high < needed <= most.high
        errors_decide = passes_by_baselines_errors or fails_by_own_errors
    estimate = change and Estimate(change.value, "ratio", change.low, change.high)
    assessment = assess(estimate, Region(low=needed), judge.doubts.on_check_pairs([pair], errors_decide))
    case = Judgement(evidence=pair, support=support([assessment]))
    if pair.shared:
        return replace(case, is_met=not claim.better_by_pct)
    if change is None:
        return replace(case, cause="withheld")
    case = replace(case, is_met=change.value >= needed)
    if change.low < needed <= change.high:
        cases = pair.outcomes.cases_to_clear(needed)
        return replace(case, cause=case.open_cause, cases_needed=cases)
    return case.doubted(bounds.UNANSWERED_CASES, "withheld") if case.is_met and errors_decide else case
