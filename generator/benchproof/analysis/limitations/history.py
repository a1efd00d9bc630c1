"""Rules that leave a trace of cherry-picking."""

from collections import Counter
from collections.abc import Iterator

from benchproof.analysis import wording
from benchproof.analysis.cells import CellResult
from benchproof.analysis.limitations.rule import Instance, rule
from benchproof.analysis.setups import differences, workload_differences
from benchproof.analysis.study import Study


@rule("selected-runs", "caution", "Other runs are left out", "Show every run, or say in a reply why one was set aside.")
def selected_runs(study: Study) -> Iterator[Instance]:
    """A pin or an exclusion hides a run, a run was deleted, or a rerun of the same set-up replaced a result that
    differed by more than the noise band or had failures."""
    selection = study.selection
    for run in selection.runs("excluded", "not pinned"):
        cells = [CellResult(cell, results) for cell, results in run.results.items()]
        figures = wording.listing(
            (f"{_against(study, c, c.headline or 'output_tok_s')} for {c.cell}" for c in cells), 3
        )
        text = f"Run {run.id} is {selection.roles[run]}. " + (f"It has {figures}." if cells else "It has no rounds.")
        yield Instance(text, tuple(cell.cell for cell in cells if cell.cell in selection.cells))
    for run_id in selection.deleted:
        yield Instance(f"Run {run_id} was deleted, so its figures are unknown.")
    for old in reversed(selection.superseded):
        new = selection.cells.get(old.cell)
        if new and _same_setup(old, new) and (metric := _differing_metric(study, old, new)):
            run_id, figure = old.results[0].run.id, _against(study, old, metric)
            yield Instance(f"{old.cell}: run {run_id} of the same set-up gave {figure}.", (old.cell,))


def _same_setup(old: CellResult, new: CellResult) -> bool:
    return not differences(old.launch, new.launch) and not workload_differences(old.results[-1], new.results[-1])


def _differing_metric(study: Study, old: CellResult, new: CellResult) -> str | None:
    """A rerun may have been lucky in throughput, in failures, or in whatever a claim rests on."""
    headline = new.headline or "output_tok_s"
    if old.bad_share_pct() > new.bad_share_pct():
        return headline
    for metric in (headline, *(claim.metric for claim in study.spec.claims)):
        was, now = old.get(metric), new.get(metric)
        if was is not None and now is not None and abs(was - now) > abs(now) * study.spec.noise_band_pct / 100:
            return metric
    return None


def _against(study: Study, hidden: CellResult, metric: str) -> str:
    shown = study.selection.cells.get(hidden.cell)
    text = f"{wording.title(metric)} {wording.quantity(hidden.get(metric), metric)}"
    if hidden.failures:
        text += f" with {wording.count(hidden.failures.total(), 'failed request')}"
    return text + (f" (shown: {wording.number(shown.get(metric), metric)})" if shown else "")


@rule("abandoned-rounds", "caution", "Rounds were begun and redone", "Measure again, without interruption.")
def abandoned_rounds(study: Study) -> Iterator[Instance]:
    """The journal shows that a round was begun more than once."""
    for run in study.selection.used:
        for (cell, number), times in Counter((begun.cell, begun.number) for begun in run.journal).items():
            if times > 1:
                text = (
                    f"{cell}: round {number} of run {run.id} was begun {times} times, and only its last try was kept."
                )
                yield Instance(text, (cell,))


@rule(
    "spec-changed-after-run",
    "caution",
    "The spec changed after the run",
    "Measure again under the present spec, or restore the one in the run's folder.",
)
def spec_changed_after_run(study: Study) -> Iterator[Instance]:
    """The claims, baseline, noise band, tolerance, `varies` or cells differ from the spec as it was measured."""
    now = study.spec.design()
    for run in study.selection.runs("shown"):
        then = run.manifest.design if run.measured else {}
        if changes := [_change(key, was, now[key]) for key, was in then.items() if was != now.get(key, was)]:
            yield Instance(f"Since run {run.id}: {'; '.join(changes)}.")


def _change(key: str, was: object, now: object) -> str:
    if not (isinstance(was, list) and isinstance(now, list)):
        return f"{key} went from {wording.setting(was)} to {wording.setting(now)}"
    parts = {"lost": [item for item in was if item not in now], "gained": [item for item in now if item not in was]}
    words = (f"{verb} {wording.listing(map(_item, items), 3)}" for verb, items in parts.items() if items)
    return f"{key} {' and '.join(words) or 'changed order'}"


def _item(item: object) -> str:
    return f"({wording.setting(item)})" if isinstance(item, dict) else str(item)
