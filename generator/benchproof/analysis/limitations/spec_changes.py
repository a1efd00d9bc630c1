"""The rule that leaves a trace of a spec that was changed once the results were known."""

from collections.abc import Iterator

from benchproof.analysis.limitations.history import bound_runs, same_setup_runs
from benchproof.analysis.limitations.rule import Instance, rule
from benchproof.analysis.report import Report
from benchproof.record.types import Settings
from benchproof.spec.page import THRESHOLDS
from benchproof.text import wording


@rule(
    "spec-changed-after-run",
    "caution",
    "The spec changed after the run",
    "Measure again under the present spec, or restore the one in the run's folder.",
)
def spec_changed_after_run(report: Report) -> Iterator[Instance]:
    """The claims, baseline, noise band, tolerance, `varies` or cells differ from the spec as it was measured.
    Or a threshold differs from that of a bound run, or of an earlier run of the same set-up."""
    now = report.spec.design()
    for run in report.selection.runs("shown"):
        then = run.manifest.design if run.measured else {}
        if changes := [_change(key, was, now[key]) for key, was in then.items() if was != now.get(key, was)]:
            yield Instance(f"Since run {run.id}: {'; '.join(changes)}.")
    moved: dict[str, str] = {}
    for run in (*bound_runs(report), *same_setup_runs(report)):
        if run.measured and report.selection.roles[run] != "shown":
            moved |= {change: run.id for change in _moved_thresholds(run.manifest.design, now) if change not in moved}
    yield from (Instance(f"Since run {run_id}: {change}.") for change, run_id in moved.items())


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
