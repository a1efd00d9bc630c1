"""Rules that leave a trace of results that were measured and set aside."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from benchproof.analysis.compare.setups import differences, is_declared, untold, workload_differences
from benchproof.analysis.history.tracks import FEWEST_TO_SEARCH
from benchproof.analysis.limitations.rule import MEASURED, Instance, rule
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.report import Report
from benchproof.record.tags import KEY_ADVICE
from benchproof.record.types import LOSSES, Launch
from benchproof.spec.fields import Role, keys_with
from benchproof.spec.slo import searched_cell
from benchproof.spec.workload import Workload
from benchproof.text import wording

if TYPE_CHECKING:
    from benchproof.analysis.attempts import Attempt
    from benchproof.analysis.conclusions.claims import ClaimResult

_OF_FAILURES = ("failed", "completed", "slo_attainment")


@rule(
    "selected-runs",
    "caution",
    "Other runs are left out",
    "Show every run, and repeat none until its set-up changes.",
    scope="report",
)
def selected_runs(report: Report) -> Iterator[Instance]:
    """A pin or an exclusion hides a run, or a run was deleted. Or a rerun of the same set-up replaced a result that
    differed by more than the noise band, had failures, did not hold a claim or scored otherwise in a check. Or an
    import replaced one that had other data, more rounds or more failures. A watched result, whose runs are all in the
    page's history, earns it only by a rerun that replaced a failed claim."""
    selection = report.selection
    for run in selection.runs("excluded", "not pinned"):
        cells = _cells_of(run)
        figures = wording.listing(
            (f"{_against(report, c, c.headline or 'output_tok_s')} for {c.cell}" for c in cells), 3
        )
        text = f"Run {run.id} is {selection.roles[run]}. " + (f"It has {figures}." if cells else "It has no rounds.")
        yield Instance(text, tuple(cell.cell for cell in cells if cell.cell in selection.cells))
    for run_id in selection.deleted:
        yield Instance(f"Run {run_id} was deleted, so its figures are unknown.")
    yield from _failed_claims(report)
    for old, new in _unwatched_reruns(report):
        if not _changes(old, new) and (metric := _differing_metric(report, old, new)):
            run_id, figure = old.results[0].run.id, _against(report, old, metric)
            yield Instance(f"{old.cell}: run {run_id} of the same set-up gave {figure}.", (old.cell,))
    yield from _repeated_checks(report)
    yield from _replaced_imports(report)


@rule("other-setups", "note", "Earlier runs had other set-ups", "Keep each set-up that was tried as a variant.")
def other_setups(report: Report) -> Iterator[Instance]:
    """A cell was measured before under other settings, with a differing result. The entry gives the latest. Or an
    import was replaced by another reading of the same files."""
    for run in report.selection.runs("replaced"):
        for old in _cells_of(run):
            new = report.selection.cells.get(old.cell)
            if new and (metric := _differing_metric(report, old, new)):
                yield Instance(
                    f"{old.cell}: the replaced import {run.id} gave {_against(report, old, metric)}.", (old.cell,)
                )
    seen = set()
    for old, new in _unwatched_reruns(report):
        if old.cell not in seen and (keys := _changes(old, new)) and (metric := _differing_metric(report, old, new)):
            seen.add(old.cell)
            which = f"run {old.results[0].run.id}, which differed in {wording.listing(keys)},"
            yield Instance(f"{old.cell}: {which} gave {_against(report, old, metric)}.", (old.cell,))


@rule("other-tag-key", "note", "Earlier runs can't be compared with the latest", KEY_ADVICE)
def other_tag_key(report: Report) -> Iterator[Instance]:
    """An earlier run hid a setting under another key, so it can't be told whether the setting changed."""
    untold_keys = {
        earlier.results[-1].run: keys
        for earlier, shown in _reruns(report)
        if (keys := untold(earlier.results[-1], shown.results[-1], report.spec.varies))
    }
    if untold_keys:
        runs = wording.count(len(untold_keys), "earlier run")
        names = wording.listing(key for keys in untold_keys.values() for key in keys)
        yield Instance(f"No history or comparison uses {runs}, in which {names} may have been different.")


@rule(
    "unpaired-history",
    "note",
    "A history's runs did not take turns",
    "Measure the set-ups on either side of a shift as variants of one run.",
)
def unpaired_history(report: Report) -> Iterator[Instance]:
    """A history is long enough to be searched for shifts. The entry names what keeps any runs out of it."""
    if any(len(track.joined) >= FEWEST_TO_SEARCH for track in report.tracks):
        yield Instance("A shift may come from the machine, or from anything else that changed unrecorded between runs.")
        apart = {one.run: one.unlike for track in report.tracks for one in track.measurements if one.unlike}
        if apart:
            keys = wording.listing(key for own in apart.values() for key in own)
            yield Instance(
                f"It leaves out {wording.count(len(apart), 'run')} that differed in {keys}, which `varies` lacks."
            )


def _reruns(report: Report) -> Iterator[tuple[CellResult, CellResult]]:
    """Each earlier measurement of a shown cell with the shown one, newest first."""
    cells = report.selection.cells
    return ((old, cells[old.cell]) for old in reversed(report.selection.superseded) if old.cell in cells)


def _unwatched_reruns(report: Report) -> Iterator[tuple[CellResult, CellResult]]:
    """Those that a history does not show. A few reruns with no `run: previous` are no watch."""
    fewest = 1 if report.spec.following_variants else FEWEST_TO_SEARCH
    tracks = [
        track for track in report.tracks if len(track.joined) >= fewest and report.spec.page.has_section("history")
    ]
    watched = {one.cell.results[0] for track in tracks for one in track.joined}
    return ((old, new) for old, new in _reruns(report) if old.results[0] not in watched)


def _changes(old: CellResult, new: CellResult) -> list[str]:
    keys = [*differences(old.launch, new.launch), *workload_differences(old.results[-1], new.results[-1])]
    # A wrong address that gave no reply is a mistake in the spec, and no result of the set-up.
    mistyped = old.get("completed") == 0 and old.settings.get("url") != new.settings.get("url")
    return [key for key in keys if key not in keys_with(Workload, Role.YARDSTICK)] + ["url"] * mistyped


def same_setup_runs(report: Report) -> list[Run]:
    """Earlier runs whose replaced cells all had the set-up that is shown, newest first."""
    same: dict[Run, bool] = {}
    for old, new in _reruns(report):
        run = old.results[0].run
        same[run] = same.get(run, True) and not _changes(old, new)
    return [run for run, unchanged in same.items() if unchanged]


def _failed_claims(report: Report) -> Iterator[Instance]:
    """Two sides can each move within the noise band, and together carry a claim over its threshold."""
    judged = report.selection.judged
    current = report.selection.current
    # An import's attempt includes those before it, which the gate leaves out.
    own = [one for one in report.attempts if one.run in current and (one.run.measured or not judged)]
    now = [(result.claim, result.status) for one in own for result in one.claims or ()]
    extended = {earlier for one in report.attempts for earlier in one.run.manifest.extends}  # its last look stands
    for attempt in (one for one in reversed(earlier_attempts(report)) if one.run not in current):
        for result in (attempt.claims or ()) if attempt.run.id not in extended else ():
            still = (result.claim, result.status) in now or (result.claim, "fails") in now
            if (
                _is_lost(report, result)
                and result.claim in report.spec.claims
                and not still
                and _is_retried(report, attempt, result)
            ):
                verb = "failed" if result.status == "fails" else "did not show"
                yield Instance(
                    f"{named(report, attempt)} {verb} the claim that {result.text}: {result.deciding[0].evidence}."
                )


def _is_lost(report: Report, result: "ClaimResult") -> bool:
    """A watch is bound to have nights that are too noisy to say."""
    is_noise = result.status == "not-shown" and result.causes <= {"noisy", "missing", "first"}
    return result.unmet and not (is_noise and report.spec.following_variants)


def earlier_attempts(report: Report) -> "list[Attempt]":
    """When one run is judged, those that came after it have no bearing on it."""
    judged = report.selection.judged
    return [one for one in report.attempts if not judged or one.run.manifest.started <= judged.manifest.started]


def named(report: Report, attempt: "Attempt") -> str:
    elsewhere = f" in runs/{attempt.report}, which has no spec," * (attempt.report != report.file.report)
    return f"{'Run' if attempt.run.measured else 'Import'} {attempt.run.id}{elsewhere}"


def _is_retried(report: Report, attempt: "Attempt", result: "ClaimResult") -> bool:
    """Whether the variants that decided it are still shown. Other names, and words of a command that may do nothing,
    don't make another set-up."""
    names = {judgement.cell.variant for judgement in result.deciding if judgement.cell}
    following = report.spec.following_variants
    shown = {id(cell.launch): cell.launch for cell in report.cells if cell.cell.variant not in following}.values()
    then = {
        cell.variant: own[-1].launch
        for cell, own in attempt.run.results.items()
        if cell.variant in (names or [cell.variant])
    }
    # In a watch, what `varies` is what is being tried from run to run.
    varies = report.spec.varies if following else ()

    def is_idle(key: str) -> bool:
        return key.startswith(("env", "args", "command")) and not is_declared(key, varies)

    return not attempt.run.measured or all(
        any(all(map(is_idle, differences(old, new))) for new in shown) for old in then.values()
    )


def _repeated_checks(report: Report) -> Iterator[Instance]:
    shown = {(result.check.name, result.check.variant): result for result in report.checks if result.run.measured}
    for run in reversed(report.selection.runs("shown", "superseded")):
        for old in (check for _, findings in run.findings for check in findings.checks if run.measured):
            new = shown.get((old.name, old.variant))
            if not (new and old.total and (old.passed, old.total) != (new.check.passed, new.check.total)):
                continue
            if not differences(*(_launch_of(one, old.variant) for one in (run, new.run))):
                counts = f"{old.passed}/{old.total} (shown: {new.check.passed}/{new.check.total})"
                yield Instance(f"In run {run.id}, the {old.name} check of {old.variant} passed {counts}.")


def _launch_of(run: Run, variant: str) -> Launch | None:
    return next((launch for launch in run.manifest.launches if launch.variant == variant), None)


def _replaced_imports(report: Report) -> Iterator[Instance]:
    """A corrected map reads the same data anew, which is no selection unless it drops rounds or failures."""
    selection = report.selection
    kept = {source.sha256 for run in selection.used for source in run.manifest.sources}
    for run in selection.runs("replaced"):
        other_data = any(source.kind == "import" and source.sha256 not in kept for source in run.manifest.sources)
        for old in _cells_of(run):
            new = selection.cells.get(old.cell)
            lost = new and (len(old.rounds) > len(new.rounds) or old.failures.total() > new.failures.total())
            if lost or (other_data and (new is None or _differing_metric(report, old, new))):
                figure = _against(report, old, old.headline or "output_tok_s")
                had = f"{wording.count(len(old.rounds), 'round')}, and {figure}"
                yield Instance(f"{old.cell}: the replaced import {run.id} had {had}.", (old.cell,))


def _cells_of(run: Run) -> list[CellResult]:
    return [CellResult(cell, results) for cell, results in run.results.items()]


def _differing_metric(report: Report, old: CellResult, new: CellResult) -> str | None:
    """A rerun may have been lucky in throughput, in failures, or in whatever a claim rests on."""
    headline = new.headline or "output_tok_s"
    if old.bad_share_pct() > new.bad_share_pct():
        return headline
    for metric in (headline, *(claim.metric for claim in report.spec.claims)):
        was, now = old.get(metric), new.get(metric)
        if was is not None and now is not None and abs(was - now) > abs(now) * report.spec.noise_band_pct / 100:
            return metric
    return None


def _against(report: Report, hidden: CellResult, metric: str) -> str:
    shown = report.selection.cells.get(hidden.cell)
    text = f"{wording.title(metric)} {wording.quantity(hidden.get(metric), metric)}"
    if hidden.failures:
        text += f" with {wording.count(hidden.failures.total(), 'failed request')}"
    return text + (f" (shown: {wording.number(shown.get(metric), metric)})" if shown else "")


@rule(
    "abandoned-rounds",
    "caution",
    "Rounds were begun and redone",
    "Measure again, without interruption.",
    needs=(MEASURED,),
)
def abandoned_rounds(report: Report) -> Iterator[Instance]:
    """A round was begun more than once, or was taken again after its engine died, hung or did not start, or after it
    lost a worker. If the engine was at fault, no claim on that cell's failures stands."""
    for run in report.selection.used:
        for lost in run.redone:
            header, failed = lost.header, sum(lost.reduced.failures.values())
            cell = header.cell if header.cell in run.results else searched_cell(header.cell)[0]
            why = LOSSES[str(header.status)]
            yield Instance(
                f"{header.cell}: round {header.number} of run {run.id} was taken again, as {why}. "
                f"That try had {failed} of {lost.get('requests') or 0:,.0f} requests fail, and is in {lost.file}.",
                (cell,),
                voids=() if header.status == "incomplete" else _OF_FAILURES,
            )
        tries = Counter((begun.cell, begun.number) for begun in run.journal)
        for (cell, number), times in (tries - Counter((r.header.cell, r.header.number) for r in run.redone)).items():
            if times > 1:
                text = (
                    f"{cell}: round {number} of run {run.id} was begun {times} times, and only its last try was kept."
                )
                yield Instance(text, (cell,))
        for (variant, cause), count in Counter((one.variant, one.cause or "") for one in run.made_good).items():
            text = f"In run {run.id}, {wording.count(count, 'launch')} of {variant} failed, and the run made up for it"
            yield Instance(f"{text}. {cause}".strip(), tuple(cell for cell in run.results if cell.variant == variant))
