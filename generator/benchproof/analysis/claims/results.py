"""How a claim came out, as a whole and in each of its cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from benchproof.analysis.assessment import Assessment, Doubt, Support
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.select.past_claims import Cause, Status
from benchproof.record.types import Cell
from benchproof.spec.page import Claim

Lack = Literal[
    "no-result", "other-runs", "not-measured", "no-valid-request", "no-part", "no-figure", "no-figure-to-compare",
    "no-baseline-check", "first-run",
]  # fmt: skip
_NO_EVIDENCE = Support("low")


@dataclass(frozen=True)
class Level:
    """A figure that is set against a bound."""

    estimate: Estimate
    resolution: float | None
    source: CellResult | None = None


# What a case rests on. An `Issue` tells why no earlier run is comparable, and a `FigureResult` has no value.
Evidence = Lack | Issue | Comparison | Level | CheckPair | CheckResult | FigureResult


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """A claim at one cell, figure or check."""

    evidence: Evidence
    cause: Cause | None = None  # why it is not shown
    is_met: bool = False  # it is shown, and holds
    support: Support = _NO_EVIDENCE
    cell: Cell | None = None
    finding: FigureResult | CheckResult | None = None
    variant: str | None = None  # whose figure or check it is
    check: str | None = None  # the name of a check that never ran
    caveat: Issue | None = None  # what keeps the evidence from showing it, or from showing it surely
    overturned_by: Sequence[Doubt] = ()
    latest: Comparison | None = None  # with all its rounds, if the evidence is that of an earlier look
    rounds_needed: int | None = None
    rounds_to_add: int | None = None  # by extending the run
    cases_needed: int | None = None
    is_out_of_reach: bool = False  # the spec's design can't bear it out

    @property
    def status(self) -> Status:
        if self.cause:
            return "not-shown"
        return "holds" if self.is_met else "fails"

    @property
    def open_cause(self) -> Cause:
        """For when its interval crosses the threshold. No gate forgives a best estimate that misses it."""
        return "noisy" if self.is_met else "doubtful"

    @property
    def is_between_runs(self) -> bool:
        """True if its interval rests on the noise between runs, which no rounds narrow."""
        return isinstance(self.evidence, Comparison) and self.evidence.method == "runs"

    @property
    def needs_rounds(self) -> bool:
        is_open = self.cell is not None and self.cause in ("noisy", "doubtful")
        return is_open and not self.is_between_runs and not self.is_out_of_reach

    def doubted(self, caveat: Issue, cause: Cause) -> "Judgement":
        return replace(self, caveat=caveat, cause=cause, rounds_needed=None, rounds_to_add=None)

    def weighed(self, assessment: Assessment) -> "Judgement":
        """An issue that reaches across the threshold leaves the claim unsupported, however many rounds there are."""
        if not assessment.deciding or self.cause in ("missing", "withheld", "stated"):
            return self
        return replace(
            self, overturned_by=assessment.deciding, cause="withheld", rounds_needed=None, rounds_to_add=None
        )


def lacking(lack: Lack, cell: Cell | None = None) -> Judgement:
    return Judgement(evidence=lack, cause="first" if lack == "first-run" else "missing", cell=cell)


def without_previous(obstacle: Issue | None, cell: Cell | None = None) -> Judgement:
    """For a baseline that follows the previous run, and has none."""
    return Judgement(evidence=obstacle, cause="withheld", cell=cell) if obstacle else lacking("first-run", cell)


@dataclass(frozen=True, eq=False)
class ClaimResult:
    claim: Claim
    judgements: list[Judgement]
    status: Status
    support: Support

    @property
    def causes(self) -> set[Cause]:
        return {judgement.cause for judgement in self.judgements if judgement.cause}

    @property
    def deciding(self) -> list[Judgement]:
        return [judgement for judgement in self.judgements if judgement.status == self.status]

    @property
    def rounds_needed(self) -> int | None:
        return _most([judgement.rounds_needed for judgement in self.deciding])

    @property
    def rounds_to_add(self) -> int | None:
        return _most([judgement.rounds_to_add for judgement in self.deciding])


def _most(counts: list[int | None]) -> int | None:
    """None if any is unknown."""
    return max(filter(None, counts)) if all(counts) else None
