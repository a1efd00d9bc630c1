"""A claim's cases among the cells: a change against a margin, or a figure against a bound."""

from collections.abc import Iterator
from dataclasses import replace

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.assessment import Region
from benchproof.analysis.claims.coverage import covers, is_about_cells
from benchproof.analysis.claims.results import Judgement, Level, lacking, without_previous
from benchproof.analysis.compare.comparability import bad_requests
from benchproof.analysis.compare.comparisons import Comparison, compare, compare_part
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.rules import bounds
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, confidence_of_extension
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.page import Claim
from benchproof.spec.slo import SEARCHED


def on_cells(judge: Judge, claim: Claim) -> Iterator[Judgement]:
    experiment, spec = judge.experiment, judge.spec
    if not is_about_cells(experiment, claim):
        return
    for cell in _expected_cells(experiment):
        if not covers(spec, claim, cell) or (claim.relative and cell.variant == spec.baseline):
            continue
        if not (claim.part or can_have(experiment, cell, claim.metric)):
            continue
        if (result := experiment.selection.cells.get(cell)) is None:
            yield lacking("not-measured", cell)
        elif result.get("completed") == 0 and METRICS[claim.metric].kind != "count":
            yield lacking("no-valid-request", cell)
        elif claim.relative:
            yield _relative(judge, claim, cell)
        else:
            yield _of_part(judge, claim, claim.part, result) if claim.part else _absolute(judge, claim, result)


def can_have(experiment: Experiment, cell: Cell, metric: str) -> bool:
    """A claim passes over workloads whose kind rules its metric out, such as all but searches for a capacity."""
    workload, result = experiment.spec.workloads.get(cell.workload), experiment.selection.cells.get(cell)
    if workload is None or (result and metric in result.values):
        return True
    return metric in SEARCHED if workload.search else workload.can_have(metric)


def _expected_cells(experiment: Experiment) -> list[Cell]:
    """A cell that was to be measured and wasn't counts against a claim. An import doesn't say which cells were
    planned, so there only a variant with no result at all is known to be missing."""
    spec, cells = experiment.spec, experiment.selection.cells
    if any(run.measured for run in experiment.selection.runs("shown", "empty")):
        planned = [cell for name in spec.variants for cell in spec.cells(name)]
    else:
        planned = [cell.of(name) for name in spec.variants if name not in experiment.variants for cell in cells]
    return list(dict.fromkeys((*cells, *planned)))


def _relative(judge: Judge, claim: Claim, cell: Cell) -> Judgement:
    unmatched = judge.experiment.selection.previous.unmatched
    if (baseline := cell.of(judge.spec.baseline or "")) in unmatched:
        return without_previous(unmatched[baseline], cell)
    comparison = judge.experiment.comparisons.get((cell, claim.metric))
    if comparison and claim.part:
        comparison = compare_part(judge.spec, comparison.pair, claim.part, claim.metric)
    if comparison is None:
        return lacking("no-figure-to-compare", cell)
    assessment = judge.gain(comparison, claim.least_gain_pct)
    is_ahead = comparison.gain_pct >= claim.least_gain_pct
    case = Judgement(evidence=comparison, cell=cell, is_met=is_ahead, support=support([assessment]))
    if assessment.outcome == "invalid":
        return replace(case, cause="withheld")
    if comparison.is_stated:
        return replace(case, cause="stated")
    if comparison.log_ratio is None:
        case = replace(case, cause="noisy" if is_ahead else "doubtful", rounds_needed=FEWEST_ROUNDS)
    elif assessment.outcome == "open" and not assessment.deciding:
        case = _settled_before(judge, claim, case, comparison) or _too_noisy(claim, case, comparison)
    return _with_relative_caveat(claim, comparison, case).weighed(assessment)


def _with_relative_caveat(claim: Claim, comparison: Comparison, case: Judgement) -> Judgement:
    if case.status == "holds" and (METRICS[claim.metric].percentile or 50) > 50:
        too_few = (bounds.too_few(side, claim.metric) for side in comparison.pair.sides)
        if issue := next(filter(None, too_few), None):
            case = case.doubted(issue, "noisy")
    if case.cause == "noisy" and comparison.log_ratio and claim.no_worse_than_pct is not None:
        issue = bounds.always_behind(comparison, claim.least_gain_pct)
        case = case.doubted(issue, "doubtful") if issue else case
    return case


def _settled_before(judge: Judge, claim: Claim, case: Judgement, comparison: Comparison) -> Judgement | None:
    """An extension's wider interval does not reopen what an earlier look settled, unless its rounds point the other
    way. The looks' risks were shared out so that all their intervals hold together."""
    for pair in comparison.pair.earlier_looks():
        then = compare(judge.spec, pair, claim.metric)
        if then.log_ratio and judge.gain(then, claim.least_gain_pct).outcome == ("yes" if case.is_met else "no"):
            return replace(case, evidence=then, latest=comparison)
    return None


def _too_noisy(claim: Claim, case: Judgement, comparison: Comparison) -> Judgement:
    """With the rounds that would settle it, where rounds can."""
    ratio, threshold_pct = comparison.log_ratio, comparison.sign * claim.least_gain_pct
    if ratio is None or case.is_between_runs:
        return replace(case, cause="noisy")
    extensions = len(comparison.pair.candidate.results[-1].run.manifest.extends)
    confidence = confidence_of_extension(extensions + 1)
    to_add = ratio.rounds_to_add(threshold_pct, confidence) if comparison.method == "paired" else None
    return replace(case, cause="noisy", rounds_needed=ratio.rounds_to_clear(threshold_pct), rounds_to_add=to_add)


def _of_part(judge: Judge, claim: Claim, part: str, whole: CellResult) -> Judgement:
    """A server that fails the other parts has an easy time with this one."""
    if part not in whole.parts:
        return lacking("no-part", whole.cell)
    case = _absolute(judge, claim, whole.parts[part])
    spoilt = bad_requests(judge.spec, {whole: whole.cell.variant})
    return case.doubted(spoilt, "withheld") if spoilt and case.status == "holds" else case


def _absolute(judge: Judge, claim: Claim, cell: CellResult) -> Judgement:
    if claim.metric not in cell.values:
        return lacking("no-figure", cell.cell)
    estimate, assessment = judge.bound(cell, claim.metric, Region(*claim.allowed))
    rounds = len(cell.by_round(claim.metric))
    level = Level(estimate.value, cell.values[claim.metric].resolution, rounds, estimate.is_stated, cell)
    case = Judgement(evidence=level, cell=cell.cell, is_met=claim.allows(level.value), support=support([assessment]))
    return (
        replace(case, cause="stated") if level.is_stated else _with_caveat(judge, claim, cell, case).weighed(assessment)
    )


def _with_caveat(judge: Judge, claim: Claim, cell: CellResult, case: Judgement) -> Judgement:
    holds = case.is_met
    # A search that found only a lower limit can't show that the capacity is below some value.
    needs_upper_limit = holds if claim.at_most is not None else not holds
    if cell.unbracketed and needs_upper_limit:
        return case.doubted(bounds.UNBRACKETED, "withheld")
    is_count = METRICS[claim.metric].kind == "count"
    if holds and not is_count and (spoilt := bad_requests(judge.spec, {cell: cell.cell.variant})):
        return case.doubted(spoilt, "withheld")
    if holds and 0 < len(cell.by_round(claim.metric)) < len(cell.rounds):
        return case.doubted(bounds.ROUNDS_LACK_FIGURE, "missing")
    if issue := bounds.step_doubt(claim, cell, holds):
        return case.doubted(issue, "withheld")
    if holds and (issue := bounds.sampling_doubt(claim, cell)):
        return case.doubted(issue, "noisy")
    if holds and (issue := bounds.without_interval(claim, cell)):
        return replace(case, caveat=issue, support=support([case.support], is_open=True))
    return case
