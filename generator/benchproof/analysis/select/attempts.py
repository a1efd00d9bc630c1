"""Every run and import of a report, with its claims as they stood and how they came out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from benchproof.analysis.reduce.runs import Run, in_series
from benchproof.analysis.select.earlier import Previous, counted, find_previous
from benchproof.analysis.select.past_claims import PastClaim
from benchproof.analysis.select.selection import Selection
from benchproof.errors import InputError
from benchproof.spec.file import SpecFile
from benchproof.spec.model import Spec
from benchproof.spec.page import RunChoice

# Takes a spec as it stood, all the runs that its claims rest on, and the one run to judge, if it is judged alone.
PastJudge = Callable[[SpecFile, list[Run], str | None], list[PastClaim]]


@dataclass(frozen=True)
class Attempt:
    run: Run
    report: str  # the folder under runs/ that has it
    role: str
    claims: list[PastClaim] | None  # None if its spec can't be read or judged


def list_attempts(
    file: SpecFile, selection: Selection, strays: Mapping[str, list[Run]], judge: PastJudge
) -> list[Attempt]:
    """Oldest first. `strays` are the runs in folders that no spec names."""
    roles = {run: role for run, role in selection.roles.items() if not run.lender}
    attempts = [Attempt(run, file.report, roles[run], claims) for run, claims in _judged(file, list(roles), judge)]
    for name, runs in strays.items():
        if any(_is_related(file.spec, selection, run) for run in runs):
            attempts += [Attempt(run, name, "without a spec", claims) for run, claims in _judged(file, runs, judge)]
    return sorted(attempts, key=lambda attempt: attempt.run.manifest.started)


def _judged(file: SpecFile, runs: list[Run], judge: PastJudge) -> Iterator[tuple[Run, list[PastClaim] | None]]:
    """A measured run is judged alone, as the gate judged it. An import is judged with what was there before it."""
    for index, run in enumerate(runs):
        if not (spec := run.spec) or not spec.claims:
            yield run, [] if spec else None
            continue
        needed = _needed_by(run, spec, runs[: index + 1])
        seen = [earlier for earlier in runs[:index] if earlier.id in needed or not run.measured]
        then = replace(file, spec=structs.replace(spec, runs=RunChoice(), replies={}, limitations=[]))
        try:
            yield run, judge(then, [*seen, run], run.id if run.measured else None)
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


def _is_related(spec: Spec, selection: Selection, run: Run) -> bool:
    """True if the run has a workload's name, a model or a claimed metric in common with the report."""
    models = {str(launch.settings["model"]) for launch in run.manifest.launches if launch.settings.get("model")}
    claimed = {claim.metric for claim in run.spec.claims} if run.spec else set()
    return (
        not {cell.workload for cell in run.results}.isdisjoint(cell.workload for cell in selection.cells)
        or any(cell.setup.model in models for cell in selection.cells.values())
        or any(claim.metric in claimed for claim in spec.claims)
    )
