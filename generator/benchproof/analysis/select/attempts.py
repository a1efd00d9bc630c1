"""Every run and import of a report, with its claims as they stood and how they came out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from benchproof.analysis.reduce.runs import Run, in_series
from benchproof.analysis.select.earlier import Previous, Setback, counted, find_previous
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


Past = dict[Run, list[PastClaim] | None]


def list_attempts(
    file: SpecFile, selection: Selection, past: Past, strays: Mapping[str, list[Run]], judge: PastJudge
) -> list[Attempt]:
    """Oldest first. `past` has the report's own runs, and `strays` those in folders that no spec names."""
    attempts = [
        Attempt(run, file.report, selection.roles[run], claims) for run, claims in past.items() if not run.lender
    ]
    for name, runs in strays.items():
        if any(_is_related(file.spec, selection, run) for run in runs):
            judged = judge_runs(file, runs, judge)
            attempts += [Attempt(run, name, "without a spec", claims) for run, claims in judged.items()]
    return sorted(attempts, key=lambda attempt: attempt.run.manifest.started)


def setbacks(past: Past) -> dict[str, Setback]:
    """The runs that did not pass against their baseline, by id."""
    return {run.id: setback for run, claims in past.items() if (setback := _setback(claims))}


def _setback(claims: list[PastClaim] | None) -> Setback | None:
    relative = [past for past in claims or () if past.claim.relative]
    if any(past.status == "fails" for past in relative):
        return "failed"
    return "in-doubt" if any({"doubtful", "withheld"} & set(past.causes) for past in relative) else None


def judge_runs(file: SpecFile, runs: list[Run], judge: PastJudge) -> Past:
    """A measured run is judged alone, as the gate judged it. An import is judged with what was there before it."""
    past: Past = {}
    unpassed: dict[str, Setback] = {}
    for index, run in enumerate(runs):
        if not (spec := run.spec) or not spec.claims:
            past[run] = [] if spec else None
            continue
        needed = _needed_by(run, spec, runs[: index + 1], unpassed)
        seen = [earlier for earlier in runs[:index] if earlier.id in needed or not run.measured]
        then = replace(file, spec=structs.replace(spec, runs=RunChoice(), replies={}, limitations=[]), notices=())
        try:
            past[run] = judge(then, [*seen, run], run.id if run.measured else None)
        except InputError:  # a run that it was bound to is gone, or its baseline was yet to be imported
            past[run] = None
        unpassed |= setbacks({run: past[run]})
    return past


def _needed_by(run: Run, spec: Spec, runs: list[Run], unpassed: Mapping[str, Setback]) -> set[str]:
    """The runs that it extends or is bound to. `runs` end with it."""
    bound = {variant.run for variant in spec.variants.values()}
    previous = find_previous(spec, runs, run, unpassed) if run.measured else Previous()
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
