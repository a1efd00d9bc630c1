"""A claim's cases among the cells: a change against a margin, or a figure against a bound."""

from collections.abc import Iterator
from dataclasses import replace

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.assessment import Region
from benchproof.analysis.claims.results import Judgement, Level, lacking, without_previous
from benchproof.analysis.compare.comparability import bad_requests
from benchproof.analysis.compare.comparisons import Comparison, compare, compare_part
from benchproof.analysis.compare.work_done import looping
from benchproof.analysis.coverage import covers, is_about_cells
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
    covered = (cell for cell in _expected_cells(experiment) if covers(spec, claim, cell))
    cells = [cell for cell in covered if claim.part or can_have(experiment, cell, claim.metric)]
    cells = [cell for cell in cells if not (claim.relative and cell.variant == spec.baseline)]
    for cell in cells:
        if (result := experiment.selection.cells.get(cell)) is None:
            yield lacking("not-measured", cell)
        elif result.get("completed") == 0 and METRICS[claim.metric].kind != "count":
            yield lacking("no-valid-request", cell)
        else:
            case = (_relative if claim.relative else _absolute)(judge, claim, result, len(cells))
            yield replace(case, is_out_of_reach=bounds.out_of_reach(spec, claim, cell) is not None)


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


def _relative(judge: Judge, claim: Claim, result: CellResult, among: int) -> Judgement:
    cell, unmatched = result.cell, judge.experiment.selection.previous.unmatched
    if (baseline := cell.of(judge.spec.baseline or "")) in unmatched:
        return without_previous(unmatched[baseline], cell)
    comparison = judge.experiment.comparisons.get((cell, claim.metric))
    if comparison and claim.part:
        comparison = compare_part(judge.spec, comparison.pair, claim.part, claim.metric)
    if comparison is None:
        return lacking("no-figure-to-compare", cell)
    assessment = judge.gain(comparison, claim.least_gain_pct, among)
    is_ahead = comparison.gain_pct >= claim.least_gain_pct
    case = Judgement(evidence=comparison, cell=cell, is_met=is_ahead, support=support([assessment]))
    if assessment.outcome == "invalid":
        return replace(case, cause="withheld")
    if comparison.is_stated:
        return replace(case, cause="stated" if is_ahead else "doubtful")
    if comparison.log_ratio is None:
        case = replace(case, cause=case.open_cause, rounds_needed=FEWEST_ROUNDS)
    elif assessment.outcome == "open" and not assessment.deciding:
        case = _settled_before(judge, claim, case, comparison, among) or _too_noisy(claim, case, comparison)
    return _with_caveat_on_change(judge, claim, result, comparison, case).weighed(assessment)


def _with_caveat_on_change(
    judge: Judge, claim: Claim, whole: CellResult, comparison: Comparison, case: Judgement
) -> Judgement:
    if case.is_met and (loops := looping(judge.spec, whole, judge.experiment.rivals.get(whole, []))):
        return case.doubted(loops, "withheld")
    too_few = [bounds.too_few(claim, side) for side in comparison.pair.sides]
    if claim.better_by_pct is not None:
        too_few.append(judge.doubts.on_noise_between_runs(comparison))
    if case.status == "holds" and (issue := next(filter(None, too_few), None)):
        return case.doubted(issue, "noisy")
    return case


def _settled_before(
    judge: Judge, claim: Claim, case: Judgement, comparison: Comparison, among: int
) -> Judgement | None:
    """An extension's wider interval does not reopen what an earlier look settled, unless its rounds point the other
    way. The looks' risks were shared out so that all their intervals hold together."""
    for pair in comparison.pair.earlier_looks():
        then = compare(judge.spec, pair, claim.metric)
        if then.log_ratio and judge.gain(then, claim.least_gain_pct, among).outcome == ("yes" if case.is_met else "no"):
            return replace(case, evidence=then, latest=comparison)
    return None


def _too_noisy(claim: Claim, case: Judgement, comparison: Comparison) -> Judgement:
    """With the rounds that would settle it, where rounds can."""
    ratio, threshold_pct = comparison.log_ratio, comparison.sign * claim.least_gain_pct
    if ratio is None or case.is_between_runs:
        return replace(case, cause=case.open_cause)
    extensions = len(comparison.pair.candidate.results[-1].run.manifest.extends)
    confidence = confidence_of_extension(extensions + 1)
    to_add = ratio.rounds_to_add(threshold_pct, confidence) if comparison.method == "paired" else None
    return replace(
        case, cause=case.open_cause, rounds_needed=ratio.rounds_to_clear(threshold_pct), rounds_to_add=to_add
    )


def _absolute(judge: Judge, claim: Claim, whole: CellResult, among: int) -> Judgement:
    if (cell := whole.parts.get(claim.part) if claim.part else whole) is None:
        return lacking("no-part", whole.cell)
    if claim.metric not in cell.values:
        return lacking("no-figure", cell.cell)
    estimate, assessment = judge.bound(cell, claim.metric, Region(*claim.allowed), among)
    level = Level(estimate, cell.values[claim.metric].resolution, cell)
    case = Judgement(evidence=level, cell=cell.cell, is_met=claim.allows(estimate.value), support=support([assessment]))
    if estimate.is_stated:
        return replace(case, cause="stated" if case.is_met else "doubtful")
    if doubted := _with_caveat(judge, claim, whole, cell, case):
        case = doubted
    elif assessment.outcome == "open" and not assessment.deciding:
        case = replace(case, cause=case.open_cause)
    return case.weighed(assessment)


def _with_caveat(judge: Judge, claim: Claim, whole: CellResult, cell: CellResult, case: Judgement) -> Judgement | None:
    """`cell` is `whole`, or a part of it. A server that fails the other parts has an easy time with this one."""
    holds, is_count = case.is_met, METRICS[claim.metric].kind == "count"
    # A search that found only a lower limit can't show that the capacity is below some value.
    needs_upper_limit = holds if claim.at_most is not None else not holds
    if cell.unbracketed and needs_upper_limit:
        return case.doubted(bounds.UNBRACKETED, "withheld")
    if holds and not is_count and (spoilt := bad_requests(judge.spec, {whole: whole.cell.variant})):
        return case.doubted(spoilt, "withheld")
    if holds and not is_count and (loops := looping(judge.spec, whole, judge.experiment.rivals.get(whole, []))):
        return case.doubted(loops, "withheld")
    if holds and 0 < len(cell.by_round(claim.metric)) < len(cell.rounds):
        return case.doubted(bounds.ROUNDS_LACK_FIGURE, "missing")
    if issue := bounds.step_doubt(claim, cell):
        return case.doubted(issue, "withheld")
    if holds and (issue := bounds.too_few(claim, cell)):
        return case.doubted(issue, "noisy")
    if holds and METRICS[claim.metric].percentile and not (cell.get("requests") or cell.get("completed")):
        return replace(case, caveat=bounds.UNCOUNTED, support=support([case.support], is_open=True))
    return None
