"""Every run and import of a report, with its claims as they stood and how they came out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import Struct, structs

from benchproof.analysis.compare.earlier import Previous, counted, find_previous
from benchproof.analysis.conclusions.claims import Cause, ClaimResult, Status
from benchproof.analysis.reduce.runs import Run, in_series
from benchproof.analysis.report import Report
from benchproof.errors import InputError
from benchproof.spec.file import SpecFile
from benchproof.spec.model import Spec
from benchproof.spec.page import Claim, RunChoice


class PastClaim(Struct, frozen=True):
    """How a claim came out in one run. It refers to no run or result, so that it can be stored."""

    claim: Claim
    text: str
    status: Status
    evidence: str
    first_evidence: str  # of the first case that decided it
    variants: list[str]  # of the cases that decided it
    causes: set[Cause]
    unmet: bool

    @classmethod
    def of(cls, result: ClaimResult) -> "PastClaim":
        deciding = result.deciding
        return cls(
            claim=result.claim,
            text=result.text,
            status=result.status,
            evidence=result.evidence,
            first_evidence=deciding[0].evidence,
            variants=[judgement.cell.variant for judgement in deciding if judgement.cell],
            causes=result.causes,
            unmet=result.unmet,
        )


Judge = Callable[[SpecFile, list[Run], str | None], list[PastClaim]]
# Takes all the runs that a judgement rests on, and a way to reach it. It may return an earlier result for those runs.
Memory = Callable[[Sequence[Run], Callable[[], list[PastClaim]]], list[PastClaim]]


@dataclass(frozen=True)
class Attempt:
    run: Run
    report: str  # the folder under runs/ that has it
    role: str
    claims: list[PastClaim] | None  # None if its spec can't be read or judged


def list_attempts(report: Report, strays: Mapping[str, list[Run]], judge: Judge) -> list[Attempt]:
    """Oldest first. `strays` are the runs in folders that no spec names, which is what renaming a spec leaves."""
    roles = {run: role for run, role in report.selection.roles.items() if not run.lender}
    attempts = [
        Attempt(run, report.file.report, roles[run], claims) for run, claims in _judged(report, list(roles), judge)
    ]
    for name, runs in strays.items():
        if any(_is_related(report, run) for run in runs):
            attempts += [Attempt(run, name, "without a spec", claims) for run, claims in _judged(report, runs, judge)]
    return sorted(attempts, key=lambda attempt: attempt.run.manifest.started)


def _judged(report: Report, runs: list[Run], judge: Judge) -> Iterator[tuple[Run, list[PastClaim] | None]]:
    """A measured run is judged alone, as the gate judged it. An import is judged with what was there before it."""
    for index, run in enumerate(runs):
        if not (spec := run.spec) or not spec.claims:
            yield run, [] if spec else None
            continue
        needed = _needed_by(run, spec, runs[: index + 1])
        seen = [one for one in runs[:index] if one.id in needed or not run.measured]
        file = replace(report.file, spec=structs.replace(spec, runs=RunChoice(), replies={}, limitations=[]))
        try:
            yield run, judge(file, [*seen, run], run.id if run.measured else None)
        except InputError:  # a run that it was bound to is gone, or its baseline was yet to be imported
            yield run, None


def _needed_by(run: Run, spec: Spec, runs: list[Run]) -> set[str]:
    """The runs that it extends or is bound to. `runs` end with it."""
    bound = {variant.run for variant in spec.variants.values()}
    previous = find_previous(spec, runs, run) if run.measured else Previous()
    bound |= {result.run.id for results in previous.cells.values() for result in results}
    if any(previous.unmatched.values()):  # it must not pass for a first run
        bound |= {one.id for series in in_series(counted(spec, runs, run))[-2:] for one in series}
    return {name for one in runs if one is run or one.id in bound for name in (one.id, *one.manifest.extends)}


def _is_related(report: Report, run: Run) -> bool:
    """It has a workload's name, a model or a claimed metric in common with the report."""
    spec = run.spec
    models = {str(launch.settings.get("model")) for launch in run.manifest.launches if launch.settings.get("model")}
    claimed = {claim.metric for claim in spec.claims} if spec else set()
    return (
        any(cell.workload in {workload for _, workload in report.sweeps} for cell in run.results)
        or any(str(cell.settings.get("model")) in models for cell in report.cells)
        or any(claim.metric in claimed for claim in report.spec.claims)
    )
