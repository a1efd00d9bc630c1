"""The rules that leave a trace of a spec that was changed once the results were known."""

from collections.abc import Iterator

from msgspec import structs

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.rules.history import earlier_attempts, named, same_setup_runs
from benchproof.analysis.rules.rule import MEASURED, rule
from benchproof.record.types import Settings
from benchproof.spec.page import THRESHOLDS, Claim
from benchproof.text import wording


@rule(
    "spec-changed-after-run",
    "caution",
    "The benchmark's spec was edited after the run",
    "Measure again under the present spec, or restore the one in the run's folder.",
    scope="claims",
    needs=(MEASURED,),
)
def spec_changed_after_run(experiment: Experiment) -> Iterator[Issue]:
    """The claims, goal, baseline, noise band, tolerance, `varies` or cells were edited after the run was measured. It
    also fires if a threshold differs from the one in a bound run, or in an earlier run of the same set-up."""
    now = experiment.spec.design()
    for run in experiment.selection.runs("shown"):
        then = run.manifest.design if run.measured else {}
        if changes := [_change(key, was, now[key]) for key, was in then.items() if was != now.get(key, was)]:
            yield Issue(f"Since run {run.id}: {'; '.join(changes)}.")
    moved: dict[str, str] = {}
    for run in (*experiment.selection.bound, *same_setup_runs(experiment)):
        if run.measured and experiment.selection.roles[run] != "shown":
            moved |= {change: run.id for change in _moved_thresholds(run.manifest.design, now) if change not in moved}
    yield from (Issue(f"Since run {run_id}: {change}.") for change, run_id in moved.items())


def _moved_thresholds(then: Settings, now: Settings) -> Iterator[str]:
    """An earlier run may well have had other cells and claims. Only the same question with another bar counts."""
    for key in ("noise_band_pct", "tolerance_pct"):
        if then.get(key, now[key]) != now[key]:
            yield _change(key, then[key], now[key])
    for was in then.get("claims", []):
        same = [claim for claim in now["claims"] if _subject(claim) == _subject(was)]
        if same and was not in same:
            yield _change("claims", [was], same)


def _subject(claim: Settings) -> Settings:
    return {key: value for key, value in claim.items() if key not in THRESHOLDS}


def _change(key: str, was: object, now: object) -> str:
    if not (isinstance(was, list) and isinstance(now, list)):
        return f"{key} went from {wording.setting(was)} to {wording.setting(now)}"
    parts = {"lost": [item for item in was if item not in now], "gained": [item for item in now if item not in was]}
    words = (f"{verb} {wording.listing(map(_item, items), 3)}" for verb, items in parts.items() if items)
    return f"{key} {' and '.join(words) or 'changed order'}"


def _item(item: object) -> str:
    return f"({wording.setting(item)})" if isinstance(item, dict) else str(item)


@rule(
    "claim-changed",
    "caution",
    "A claim changed once its result was known",
    "Restore the claim as it stood, or keep it beside the new one.",
    scope="claims",
)
def claim_changed(experiment: Experiment) -> Iterator[Issue]:
    """A claim was changed after its result was known. The rule fires if a claim that did not hold was reworded, dropped
    or given another baseline, or if a threshold moved after an import. It also fires if a report makes claims on
    another report's results, and omits a claim that did not hold there."""
    for loan in experiment.selection.loans if experiment.spec.claims else ():
        for result in loan.lender.claims:
            is_dropped = result.is_unmet and result.claim not in experiment.spec.claims
            if is_dropped and not loan.cells.keys().isdisjoint(result.cells):
                verb = "fails" if result.status == "fails" else "is not shown"
                yield Issue(f"In “{loan.lender.title}”, the claim that {result.text} {verb}: {result.evidence}.")
    seen = set()
    for attempt in reversed(earlier_attempts(experiment)):
        for result in attempt.claims or ():
            moved = not attempt.run.measured and any(_is_moved(result.claim, claim) for claim in experiment.spec.claims)
            same_sides = (
                not result.claim.relative or (attempt.run.spec or experiment.spec).baseline == experiment.spec.baseline
            )
            kept = same_sides and result.claim in experiment.spec.claims
            if not kept and result.text not in seen and (result.is_unmet or moved):
                seen.add(result.text)
                outcome = {"holds": "held", "fails": "failed", "not-shown": "was not shown"}[result.status]
                text = f"{named(experiment, attempt)} had the claim that {result.text}, which {outcome}"
                yield Issue(f"{text}: {result.evidence}. The spec no longer has it.")


def _is_moved(was: Claim, now: Claim) -> bool:
    return _subject(structs.asdict(was)) == _subject(structs.asdict(now))
