"""Whether this report's results bear out those of another, whose findings its run keeps.

Speeds differ between machines, so changes are compared, and not the figures behind them. A bound on a speed, a choice
within an SLO and a bare figure are all absolute, so they are judged only where the hardware has the same name.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import msgspec

from benchproof.analysis.assess import Judge, support, surest
from benchproof.analysis.assessment import Assessment, Change, Region, Support
from benchproof.analysis.claims import judge_claim
from benchproof.analysis.claims.results import Judgement, Level
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.compare.setup_facts import Difference, has_same_hardware, setup_differences, setups_of
from benchproof.analysis.conclusions.conclusion import Cited, Conclusion, citing, claimed
from benchproof.analysis.conclusions.ranking import choose
from benchproof.analysis.ranking import Contests
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.metrics import METRICS
from benchproof.record.original import (
    ClaimCase,
    Original,
    Setups,
    Size,
    TheirChange,
    TheirChoice,
    TheirClaim,
    TheirFigure,
    TheirFinding,
)
from benchproof.spec.page import Claim

LEAST_SHARE = 0.5  # of the smallest change that the original's interval allows, which a replication must show
FIGURE_TOLERANCE = 1.25  # the factor by which a figure may lie outside the original's interval

Replicated = Literal["yes", "no", "open"]
# Why a finding is open. With the first two, no measurement here could settle it, so it is not counted.
Why = Literal["not-shown", "other-hardware", "simulated", "not-measured", "partly-measured", "withheld", "noisy"]
_UNCOUNTED = ("not-shown", "other-hardware")
_NO_EVIDENCE = Support("low")


@dataclass(frozen=True, eq=False, kw_only=True)
class Retest:
    """One of the original's findings, and how it came out here."""

    finding: TheirFinding
    replicated: Replicated = "open"
    why: Why | None = None
    support: Support = _NO_EVIDENCE
    # What each side found: a change in percent, a pass rate's change in points, or a figure.
    theirs: float | None = None
    ours: float | None = None
    case: ClaimCase | None = None  # where those two are from, if they are of one case among several
    best: str | None = None  # for a choice, the variant that is best here
    cited: Sequence[Cited] = ()

    @property
    def counts(self) -> bool:
        return self.why not in _UNCOUNTED


@dataclass(frozen=True, eq=False, kw_only=True)
class Replication(Conclusion):
    kind = "replication"
    replicated: Replicated
    original: Original
    run: Run  # the one that keeps it
    retests: list[Retest]
    differences: list[Difference]

    @property
    def is_graded(self) -> bool:
        return self.replicated != "open"

    @property
    def deciding(self) -> list[Retest]:
        return _deciding(self.retests, self.replicated)


def replication(judge: Judge, contests: Contests) -> Replication | None:
    """One finding that is refuted is enough for a no, and a yes takes every one that counts."""
    experiment = judge.experiment
    run = next((run for run in reversed(experiment.selection.roles) if run.original and not run.lender), None)
    if run is None or run.original is None:
        return None
    original = run.original
    setups = setups_of(experiment.cells, original.copied_to)
    retests = [_retest(judge, contests, original, setups, finding) for finding in original.findings]
    counted = [retest for retest in retests if retest.counts]
    replicated = _all_of(retest.replicated for retest in counted)
    deciding = _deciding(retests, replicated)
    supports = [retest.support for retest in deciding]
    simulated = judge.doubts.named("simulated")
    return Replication(
        support=surest(supports) if replicated == "no" else support(supports, simulated, is_open=replicated == "open"),
        cited=[figure for retest in deciding[:1] for figure in retest.cited],
        replicated=replicated,
        original=original,
        run=run,
        retests=retests,
        differences=[one for one in setup_differences(original.setups, setups) if not _is_moved(one, original, setups)],
    )


def _deciding(retests: list[Retest], replicated: Replicated) -> list[Retest]:
    """Those that were measured here come first."""
    found = (retest for retest in retests if retest.counts and retest.replicated == replicated)
    return sorted(found, key=lambda retest: retest.why == "not-measured")


def _is_moved(difference: Difference, original: Original, ours: Setups) -> bool:
    """True for a model that has another path here, and the same hash."""
    if (difference.scope, difference.key) != ("variants", "model"):
        return False
    names = difference.names or [name for name in ours.variants if name in original.setups.variants]
    revisions = [[setups.variants[name].get("revision", "") for setups in (original.setups, ours)] for name in names]
    return all(there == here and here.startswith("sha256:") for there, here in revisions)


def claim_case(case: Judgement) -> ClaimCase:
    """What the case is about, in a form that is the same in both reports."""
    if isinstance(case.finding, CheckResult):
        return ClaimCase(variant=case.variant, name=case.finding.check.name, group=case.finding.check.group)
    if isinstance(case.finding, FigureResult):
        figure = case.finding.figure
        return ClaimCase(cell=case.cell, variant=case.variant, name=figure.label, group=figure.group)
    return ClaimCase(cell=case.cell, variant=case.variant, name=case.check)


def claim_figure(case: Judgement) -> float | None:
    evidence = case.evidence
    if isinstance(evidence, Comparison):
        return evidence.change_pct
    if isinstance(evidence, Level):
        return evidence.estimate.value
    if isinstance(evidence, CheckPair):
        return evidence.difference.value if evidence.difference else None
    if isinstance(evidence, CheckResult) and evidence.check.passed is not None and evidence.check.total:
        return evidence.check.passed / evidence.check.total
    return None


def claim_of(finding: TheirClaim) -> Claim:
    return msgspec.convert(finding.claim, Claim)


def _retest(judge: Judge, contests: Contests, original: Original, setups: Setups, finding: TheirFinding) -> Retest:
    absolute: list[str] = []  # the variants on whose hardware it depends
    match finding:
        case TheirChange():
            retest = _change(judge, original, finding)
        case TheirClaim():
            retest, claim = _claim(judge, original, finding), claim_of(finding)
            if not claim.relative and METRICS[claim.metric].kind not in ("quality", "count"):
                absolute = [case.cell.variant if case.cell else case.variant or "" for case, _ in finding.cases]
        case TheirChoice():
            retest = _choice(judge, contests, finding)
            absolute = [finding.cell.variant] if finding.has_slo else []
        case TheirFigure():
            retest, absolute = _figure(judge, finding), [finding.cell.variant]
    if retest.why in ("not-shown", "not-measured"):
        return retest
    if judge.experiment.simulated and not original.simulated:
        return replace(retest, replicated="open", why="simulated")
    if absolute and not has_same_hardware(original.setups, setups, absolute):
        return replace(retest, replicated="open", why="other-hardware")
    return retest


def _claim(judge: Judge, original: Original, finding: TheirClaim) -> Retest:
    """The claim is judged again as the original wrote it, in the cases that decided it there."""
    result = judge_claim(judge, claim_of(finding))
    here = {claim_case(case): case for case in result.judgements if case.cause != "missing"}
    cases = [(key, figure, here[key]) for key, figure in finding.cases if key in here]
    if not cases or (result.claim.relative and judge.spec.baseline != original.baseline):
        why: Why = "not-shown" if finding.status == "not-shown" else "not-measured"
        return Retest(finding=finding, why=why, theirs=next((figure for _, figure in finding.cases), None))
    is_whole = len(cases) == len(finding.cases)
    failed = [case for case in cases if case[2].status == "fails"]
    unsettled = [case for case in cases if case[2].status == "not-shown"]
    key, theirs, shown = (failed or unsettled or cases)[0]
    retest = Retest(
        finding=finding,
        support=surest([case.support for *_, case in failed]) if failed else support(c.support for *_, c in cases),
        theirs=theirs,
        ours=claim_figure(shown),
        case=key if len(finding.cases) > 1 or len(result.judgements) > 1 else None,
        cited=claimed(replace(result, judgements=[shown], status=shown.status)).cited,
    )
    if finding.status == "not-shown":
        return replace(retest, why="not-shown")
    if not failed and unsettled:
        return replace(retest, why="withheld" if shown.cause == "withheld" else "noisy")
    if not failed and not is_whole:
        return replace(retest, why="partly-measured")
    return replace(retest, replicated="yes" if bool(failed) == (finding.status == "fails") else "no")


def _change(judge: Judge, original: Original, finding: TheirChange) -> Retest:
    """The mean change over the cases must be borne out, and no case that stood by itself may be refuted."""
    cells, metric = judge.experiment.selection.cells, finding.metric
    measured = {
        index: judge.between(cells[case.cell], cells[case.against], metric)
        for index, case in enumerate(finding.cases)
        if all(cell in cells and metric in cells[cell].values for cell in (case.cell, case.against))
    }
    given = {index: change for index, change in measured.items() if change.change_pct is not None}
    if not given:
        return Retest(
            finding=finding,
            why="withheld" if measured else "not-measured",
            support=judge.stated_changes([*measured.values()]),
            theirs=_percent([finding.ratio.value]),
        )
    retest = Retest(
        finding=finding,
        theirs=_percent(finding.cases[index].ratio.value for index in given),
        ours=_percent(1 + (change.change_pct or 0) / 100 for change in given.values()),
        cited=citing(given.values()),
    )
    is_whole, among = len(given) == len(finding.cases), _tests(original)
    region = _borne_out(original, finding, finding.ratio)
    whole = judge.on_average([*given.values()], region, among) if is_whole else None
    if whole and whole.outcome == "no":
        return replace(retest, replicated="no", support=support([whole]))
    for index, change in given.items():
        effect = finding.cases[index]
        if _stood_alone(original, finding, effect.ratio):
            alone = judge.on_average([change], _borne_out(original, finding, effect.ratio), among)
            if alone.outcome == "no":
                return _refuted_in(retest, effect.ratio, change, alone)
    if whole is None:
        why: Why = "partly-measured" if len(measured) < len(finding.cases) else "withheld"
        return replace(retest, why=why, support=judge.stated_changes([*given.values()]))
    if whole.outcome == "yes":
        return replace(retest, replicated="yes", support=support([whole]))
    return replace(retest, why="withheld" if whole.deciding else "noisy", support=support([whole], is_open=True))


def _refuted_in(retest: Retest, theirs: Size, change: Change, assessment: Assessment) -> Retest:
    return replace(
        retest,
        replicated="no",
        support=support([assessment]),
        theirs=_percent([theirs.value]),
        ours=change.change_pct,
        case=ClaimCase(cell=change.cell),
        cited=citing([change]),
    )


def _borne_out(original: Original, finding: TheirChange, ratio: Size) -> Region:
    """Where the true ratio lies if their finding is true.

    A report tells of the changes that stood out, which are on the whole too large. So this starts from the near end of
    their interval. Another machine may shrink a change, so half of that is enough, if it is beyond the noise band.
    """
    band, (low, high) = _beyond_the_noise(original, finding), ratio.ends
    if finding.direction == "level":
        return band
    if math.isfinite(band.low):
        return Region(low=max(band.low, low**LEAST_SHARE))
    return Region(high=min(band.high, high**LEAST_SHARE))


def _stood_alone(original: Original, finding: TheirChange, ratio: Size) -> bool:
    """False for a case that the original showed only together with the others."""
    return all(map(_beyond_the_noise(original, finding).holds, ratio.ends))


def _beyond_the_noise(original: Original, finding: TheirChange) -> Region:
    """The side of the noise band on which they found the change. For no change, the band itself."""
    band = original.noise_band_pct / 100
    if finding.direction == "level":
        return Region(1 - band, 1 + band)
    is_rise = (finding.direction == "better") == (METRICS[finding.metric].sign > 0)
    return Region(low=1 + band) if is_rise else Region(high=1 - band)


def _tests(original: Original) -> int:
    """Any one of them can make the answer no, so they share one risk of that."""
    sizes = [len(finding.cases) for finding in original.findings if isinstance(finding, TheirChange)]
    figures = sum(isinstance(finding, TheirFigure) for finding in original.findings)
    return figures + sum(size if size == 1 else size + 1 for size in sizes)


def _choice(judge: Judge, contests: Contests, finding: TheirChoice) -> Retest:
    """Yes if every variant that leads here led there too, and no if all that led there are out of it here."""
    rankings = (r for r in contests.across_loads if r.metric == finding.metric and finding.cell in r.of)
    if (ranking := next(rankings, None)) is None:
        return Retest(finding=finding, why="not-measured")
    choice, leaders = choose(judge, ranking, for_goal=False), {finding.cell.variant, *finding.ties}
    retest = Retest(finding=finding, support=choice.support, best=choice.best, cited=choice.cited)
    theirs = [entrant for entrant in ranking.by_variant if entrant.variant in leaders]
    if len(theirs) < len(leaders) or len(ranking.by_variant) < 2:
        return replace(retest, why="partly-measured")
    if any(entrant.outcome == "flawed" for entrant in theirs):
        return replace(retest, why="withheld")
    if ranking.best and len(ranking.best.cell.rounds) < FEWEST_ROUNDS:
        return replace(retest, why="noisy")
    if choice.best and leaders >= {choice.best, *choice.ties}:
        return replace(retest, replicated="yes")
    if all(entrant.outcome in ("beaten", "slo", "quality") for entrant in theirs):
        return replace(retest, replicated="no")
    return replace(retest, why="noisy")


def _figure(judge: Judge, finding: TheirFigure) -> Retest:
    cell, theirs = judge.experiment.selection.cells.get(finding.cell), finding.figure
    if cell is None or finding.metric not in cell.values:
        return Retest(finding=finding, why="not-measured", theirs=theirs.value)
    least, most = theirs.ends[0] / FIGURE_TOLERANCE, theirs.ends[1] * FIGURE_TOLERANCE
    bounds = [judge.bound(cell, finding.metric, region) for region in (Region(low=least), Region(high=most))]
    estimate = bounds[0][0]
    replicated = _all_of(found.outcome if found.outcome != "invalid" else "open" for _, found in bounds)
    replicated = replicated if estimate.has_interval else "open"
    return Retest(
        finding=finding,
        replicated=replicated,
        why="noisy" if replicated == "open" else None,
        support=support((found for _, found in bounds), is_open=replicated == "open"),
        theirs=theirs.value,
        ours=estimate.value,
        cited=[Cited(cell, finding.metric)],
    )


def _all_of(outcomes: Iterable[Replicated]) -> Replicated:
    found = set(outcomes)
    return "no" if "no" in found else "yes" if found == {"yes"} else "open"


def _percent(ratios: Iterable[float]) -> float:
    return math.expm1(fmean(map(math.log, ratios))) * 100
