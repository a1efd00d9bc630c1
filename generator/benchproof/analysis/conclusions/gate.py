"""Turns a run's judged claims into one outcome, for CI."""

from dataclasses import dataclass

from benchproof.analysis.conclusions.claims import ClaimResult
from benchproof.analysis.conclusions.conclusion import CERTAINTIES, Certainty
from benchproof.analysis.report import Report
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.record.lineage import latest_measured
from benchproof.text import wording


@dataclass(frozen=True)
class Gate:
    exit_code: int
    word: str
    reason: str


def decide(
    claims: list[ClaimResult], allow_not_shown: bool, certainty: Certainty | None = None, extendable: bool = False
) -> Gate:
    """Noise can be forgiven. Missing cells and failed requests can't: a broken candidate must not pass.

    `extendable` is whether the run is the one that `run --extend` would add to.
    """

    def some(results: list[ClaimResult]) -> str:
        return f"{len(results)} of {wording.count(len(claims), 'claim')}"

    if failed := [result for result in claims if result.status == "fails"]:
        word = "regressed" if any(result.claim.no_worse_than_pct is not None for result in failed) else "failed"
        return Gate(1, word, f"{some(failed)} failed.")
    if missing := [result for result in claims if "missing" in result.causes]:
        return Gate(1, "incomplete", f"The run lacks results for {some(missing)}.")
    if withheld := [result for result in claims if "withheld" in result.causes]:
        return Gate(3, "withheld", f"{some(withheld)} can't be judged, and more rounds won't help. See the evidence.")
    if doubtful := [result for result in claims if "doubtful" in result.causes]:
        return _doubtful(doubtful, some(doubtful))
    asked = CERTAINTIES.index(certainty or "very-low")
    if unsure := [result for result in claims if CERTAINTIES.index(result.certainty) < asked]:
        return Gate(3, "not certain enough", f"The certainty of {some(unsure)} is below {certainty}.")
    if open_ := [result for result in claims if result.status == "not-shown"]:
        needs = [result.rounds_needed for result in open_]
        advice = f" {max(filter(None, needs))} rounds would settle it 4 times in 5." if all(needs) else ""
        if extendable and all(more := [result.rounds_to_add for result in open_]):
            advice += f" To keep the rounds so far instead, it takes run --extend {max(filter(None, more))}."
        word = "too noisy to say" if any("noisy" in result.causes for result in open_) else "not shown"
        reason = f"{some(open_)} could be neither confirmed nor refuted.{advice}"
        return Gate(0, f"passed, but {word}", reason) if allow_not_shown else Gate(3, word, reason)
    return Gate(0, "passed", "Every claim holds.")


def _doubtful(results: list[ClaimResult], some: str) -> Gate:
    missed = f"{some} missed the threshold"
    if all(one.between_runs for result in results for one in result.judgements if one.cause == "doubtful"):
        reason = f"{missed}, but the earlier runs differ too much to be sure."
        return Gate(3, "too noisy to say", f"{reason} More rounds won't help. See the history.")
    if all(result.claim.metric == "pass_rate" for result in results):
        return Gate(3, "too few cases", f"{missed}, in too few cases to be sure. See the evidence.")
    reason = f"{missed}, in too few rounds or cases to be sure."
    return Gate(3, "too few rounds", f"{reason} Measure more, and at least {FEWEST_ROUNDS} rounds.")


def can_be_extended(report: Report) -> bool:
    run, own = report.selection.judged, [run.manifest for run in report.selection.roles if not run.lender]
    return run is not None and run.finished and run.id in latest_measured(own)[-1:]
