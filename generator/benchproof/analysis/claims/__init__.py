"""Judges the spec's claims. A claim has a case for each cell, figure or check that it covers, and holds if all do."""

from dataclasses import replace

from benchproof.analysis.assess import Judge, support, surest
from benchproof.analysis.claims.cells import can_have, on_cells
from benchproof.analysis.claims.findings import absent_findings, on_findings
from benchproof.analysis.claims.results import ClaimResult, Judgement, lacking
from benchproof.analysis.coverage import covers
from benchproof.analysis.experiment import Experiment
from benchproof.spec.page import Claim


def judge_claim(judge: Judge, claim: Claim) -> ClaimResult:
    experiment = judge.experiment
    cases = [*on_cells(judge, claim), *on_findings(judge, claim)]
    if not cases:
        cases = [lacking("no-result")]
    else:
        cases += absent_findings(experiment, claim)
        if not _rests_on_the_judged_run(experiment, claim, cases):
            cases.append(lacking("other-runs"))
    shared = judge.doubts.on_claims()
    missing = judge.doubts.cells_with("missing-cells")
    if any(covers(experiment.spec, claim, cell) and can_have(experiment, cell, claim.metric) for cell in missing):
        shared += judge.doubts.named("missing-cells")
    if all(case.cause in ("first", "missing") for case in cases):  # no evidence has brought its own doubts
        shared += judge.doubts.named("simulated")
    cases = [replace(case, support=support([case.support], shared, is_open=case.cause is not None)) for case in cases]
    return summed_up(claim, cases)


def summed_up(claim: Claim, cases: list[Judgement]) -> ClaimResult:
    """One sure failure is enough to refute a claim, and it holds only as surely as its weakest case."""
    if failed := [case.support for case in cases if case.status == "fails"]:
        return ClaimResult(claim, cases, "fails", surest(failed))
    if unproven := [case.support for case in cases if case.status == "not-shown"]:
        return ClaimResult(claim, cases, "not-shown", support(unproven))
    return ClaimResult(claim, cases, "holds", support(case.support for case in cases))


def _rests_on_the_judged_run(experiment: Experiment, claim: Claim, cases: list[Judgement]) -> bool:
    """Bound variants alone must not pass a gate for a run that has nothing to do with them."""
    selection = experiment.selection
    cells = [case.cell for case in cases if case.cell]
    if claim.relative:
        cells += [cell.of(experiment.spec.baseline or "") for cell in cells]
    runs = {result.run for cell in cells if cell in selection.cells for result in selection.cells[cell].results}
    runs |= {case.finding.run for case in cases if case.finding}
    return selection.judged is None or not runs or not runs.isdisjoint(selection.current)
