"""Rules that leave a trace of results that were measured and set aside."""

from collections import Counter
from collections.abc import Iterator

from benchproof.analysis.compare.comparisons import FEWEST_RUNS
from benchproof.analysis.compare.setups import differences, is_declared, untold, workload_differences
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.rules.rule import MEASURED, gather, rule
from benchproof.analysis.select.attempts import Attempt
from benchproof.analysis.select.history import FEWEST_TO_SEARCH
from benchproof.analysis.select.past_claims import PastClaim
from benchproof.record.tags import KEY_ADVICE
from benchproof.record.types import LOSSES, Launch
from benchproof.spec.fields import Role, keys_with
from benchproof.spec.slo import searched_cell
from benchproof.spec.workload import Workload
from benchproof.text import wording

_OF_FAILURES = ("failed", "completed", "slo_attainment")


@rule(
    "selected-runs",
    "caution",
    "Some stored runs are not in these figures",
    "Show every run, and repeat none until its set-up changes.",
    scope="report",
)
def selected_runs(experiment: Experiment) -> Iterator[Issue]:
    """The page leaves out a result that could change its conclusions. A run was pinned away, excluded or deleted; a
    rerun of the same set-up replaced a different result; or an import replaced one that had other data, more rounds or
    more failures. If the page's history shows every run, the rule fires only when a rerun replaced a failed claim."""
    selection = experiment.selection
    for run in selection.runs("excluded", "not pinned"):
        cells = _cells_of(run)
        figures = wording.listing(
            (f"{_against(experiment, c, c.headline or 'output_tok_s')} for {c.cell}" for c in cells), 3
        )
        text = f"Run {run.id} is {selection.roles[run]}. " + (f"It has {figures}." if cells else "It has no rounds.")
        yield Issue(text, tuple(cell.cell for cell in cells if cell.cell in selection.cells))
    for run_id in selection.deleted:
        yield Issue(f"Run {run_id} was deleted, so its figures are unknown.")
    yield from _failed_claims(experiment)
    for old, new in _unwatched_reruns(experiment):
        if not _changes(old, new) and (metric := _differing_metric(experiment, old, new)):
            run_id, figure = old.results[0].run.id, _against(experiment, old, metric)
            yield Issue(f"{old.cell}: run {run_id} of the same set-up gave {figure}.", (old.cell,))
    yield from _repeated_checks(experiment)
    yield from _replaced_imports(experiment)


@rule("other-setups", "note", "Earlier runs had other set-ups", "Keep each set-up that was tried as a variant.")
def other_setups(experiment: Experiment) -> Iterator[Issue]:
    """An earlier run measured the same cell with other settings and got a different result, which the entry gives. It
    also fires if the same files were imported again and read differently."""
    for run in experiment.selection.runs("replaced"):
        for old, new in _not_kept(experiment, run):
            if new and (metric := _differing_metric(experiment, old, new)):
                yield Issue(
                    f"{old.cell}: the replaced import {run.id} gave {_against(experiment, old, metric)}.", (old.cell,)
                )
    seen = set()
    for old, new in _unwatched_reruns(experiment):
        if (
            old.cell not in seen
            and (keys := _changes(old, new))
            and (metric := _differing_metric(experiment, old, new))
        ):
            seen.add(old.cell)
            which = f"run {old.results[0].run.id}, which differed in {wording.listing(keys)},"
            yield Issue(f"{old.cell}: {which} gave {_against(experiment, old, metric)}.", (old.cell,))


@rule("other-tag-key", "note", "Earlier runs can't be compared with the latest", KEY_ADVICE)
def other_tag_key(experiment: Experiment) -> Iterator[Issue]:
    """An earlier run hid a setting under a different key, so benchproof can't tell whether the setting changed."""
    untold_keys = {
        earlier.results[-1].run: keys
        for earlier, shown in _reruns(experiment)
        if (keys := untold(earlier.results[-1], shown.results[-1], experiment.spec.varies))
    }
    if untold_keys:
        runs = wording.count(len(untold_keys), "earlier run")
        names = wording.listing(key for keys in untold_keys.values() for key in keys)
        yield Issue(f"No history or comparison uses {runs}, in which {names} may have been different.")


@rule(
    "few-runs",
    "caution",
    "The noise between runs is unknown",
    f"Set `run_count` to {FEWEST_RUNS} or more, or measure a pinned version alongside as the baseline.",
    scope="comparisons",
)
def few_runs(experiment: Experiment) -> Iterator[Issue]:
    """A `run: previous` baseline has under 3 runs, which is too few to show the noise between runs. No change is then
    called better or worse."""
    following = (pair for pair in experiment.pairs if pair.baseline.cell.variant in experiment.spec.following_variants)
    if cells := tuple(
        p.candidate.cell for p in following if len({r.run.series for r in p.baseline.results}) < FEWEST_RUNS
    ):
        yield Issue(f"The baseline has under {FEWEST_RUNS} runs, so an ordinary night may pass for a change.", cells)


@rule(
    "unpaired-history",
    "note",
    "A history's runs did not take turns",
    "Measure the set-ups on either side of a shift as variants of one run.",
)
def unpaired_history(experiment: Experiment) -> Iterator[Issue]:
    """A history is searched for shifts, although its runs were measured at different times. The entry also says why any
    runs are left out of it."""
    if any(len(track.joined) >= FEWEST_TO_SEARCH for track in experiment.tracks):
        yield Issue("A shift may come from the machine, or from anything else that changed unrecorded between runs.")
        apart = {
            measurement.sitting: measurement.unlike
            for track in experiment.tracks
            for measurement in track.measurements
            if measurement.unlike
        }
        if apart:
            keys = wording.listing(key for own in apart.values() for key in own)
            yield Issue(
                f"It leaves out {wording.count(len(apart), 'run')} that differed in {keys}, which `varies` lacks."
            )


@rule(
    "undated-results",
    "caution",
    "Some results are not in the history",
    "Import their files again, or give their day with `benchproof import --set measured_on=DAY --where file=PATH`.",
)
def undated_results(experiment: Experiment) -> Iterator[Issue]:
    """An imported result has no date, and is left out, as the others of its cell are from several days. Or an import
    is from several days and does not tell which result is from which, so that they are taken for rounds."""
    selection, findings = experiment.selection, []
    for cell, results in selection.whole.items():
        shown = selection.cells[cell].results
        for result in (result for result in results if not result.run.measured and result not in selection.sittings):
            manifest, headline = result.run.manifest, selection.cells[cell].headline or "output_tok_s"
            if result not in shown:
                figure = wording.quantity(result.get(headline), headline)
                findings.append((f"{result.header.source} gives {figure} with no date, and is left out.", cell))
            elif manifest.measured_from and len(shown) > 1:
                days = f"from several days, such as {manifest.measured_from} and {manifest.measured_on}"
                findings.append((f"Import {result.run.id} is {days}, and takes undated results for rounds.", cell))
    yield from gather(findings)


def _reruns(experiment: Experiment) -> Iterator[tuple[CellResult, CellResult]]:
    """Each earlier measurement of a shown cell with the shown one, newest first."""
    cells = experiment.selection.cells
    return ((old, cells[old.cell]) for old in reversed(experiment.selection.superseded) if old.cell in cells)


def _unwatched_reruns(experiment: Experiment) -> Iterator[tuple[CellResult, CellResult]]:
    """Those that a history does not show. A few reruns with no `run: previous` are no watch."""
    fewest = 1 if experiment.spec.following_variants else FEWEST_TO_SEARCH
    tracks = [track for track in experiment.tracks if len(track.joined) >= fewest]
    watched = {measurement.cell.results[0] for track in tracks for measurement in track.joined}
    return ((old, new) for old, new in _reruns(experiment) if old.results[0] not in watched)


def _changes(old: CellResult, new: CellResult) -> list[str]:
    keys = [*differences(old.launch, new.launch), *workload_differences(old.results[-1], new.results[-1])]
    # A wrong address that gave no reply is a mistake in the spec, and no result of the set-up.
    mistyped = old.get("completed") == 0 and old.settings.get("url") != new.settings.get("url")
    keys = [key for key in keys if key not in keys_with(Workload, Role.YARDSTICK)]
    return [*keys, "url"] if mistyped else keys


def same_setup_runs(experiment: Experiment) -> list[Run]:
    """Earlier runs whose replaced cells all had the set-up that is shown, newest first."""
    same: dict[Run, bool] = {}
    for old, new in _reruns(experiment):
        run = old.results[0].run
        same[run] = same.get(run, True) and not _changes(old, new)
    return [run for run, unchanged in same.items() if unchanged]


def _failed_claims(experiment: Experiment) -> Iterator[Issue]:
    """Two sides can each move within the noise band, and together carry a claim over its threshold."""
    judged = experiment.selection.judged
    current = experiment.selection.current
    # An import's attempt includes those before it, which the gate leaves out.
    own = [
        attempt for attempt in experiment.attempts if attempt.run in current and (attempt.run.measured or not judged)
    ]
    now = [(result.claim, result.status) for one in own for result in one.claims or ()]
    extended = {
        earlier for attempt in experiment.attempts for earlier in attempt.run.manifest.extends
    }  # its last look stands
    for attempt in (attempt for attempt in reversed(earlier_attempts(experiment)) if attempt.run not in current):
        stands = attempt.run.id not in extended and not is_only_corrected(experiment, attempt.run)
        for result in (attempt.claims or ()) if stands else ():
            still = (result.claim, result.status) in now or (result.claim, "fails") in now
            if (
                _is_lost(experiment, result)
                and result.claim in experiment.spec.claims
                and not still
                and _is_retried(experiment, attempt, result)
            ):
                verb = "failed" if result.status == "fails" else "did not show"
                yield Issue(
                    f"{named(experiment, attempt)} {verb} the claim that {result.text}: {result.first_evidence}."
                )


def _is_lost(experiment: Experiment, result: PastClaim) -> bool:
    """A watch is bound to have nights that are too noisy to say."""
    is_noise = result.status == "not-shown" and result.causes <= {"noisy", "missing", "first"}
    return result.is_unmet and not (is_noise and experiment.spec.following_variants)


def earlier_attempts(experiment: Experiment) -> list[Attempt]:
    """When one run is judged, those that came after it have no bearing on it."""
    judged = experiment.selection.judged
    return [
        attempt
        for attempt in experiment.attempts
        if not judged or attempt.run.manifest.started <= judged.manifest.started
    ]


def named(experiment: Experiment, attempt: Attempt) -> str:
    elsewhere = f" in runs/{attempt.report}, which has no spec," if attempt.report != experiment.file.report else ""
    return f"{'Run' if attempt.run.measured else 'Import'} {attempt.run.id}{elsewhere}"


def _is_retried(experiment: Experiment, attempt: Attempt, result: PastClaim) -> bool:
    """Whether the variants that decided it are still shown. Other names, and words of a command that may do nothing,
    don't make another set-up."""
    following = experiment.spec.following_variants
    shown = {id(cell.launch): cell.launch for cell in experiment.cells if cell.cell.variant not in following}.values()
    then = {
        cell.variant: own[-1].launch
        for cell, own in attempt.run.results.items()
        if cell.variant in {deciding.variant for deciding in result.cells or [cell]}
    }
    # In a watch, what `varies` is what is being tried from run to run.
    varies = experiment.spec.varies if following else ()

    def is_idle(key: str) -> bool:
        return key.startswith(("env", "args", "command")) and not is_declared(key, varies)

    return not attempt.run.measured or all(
        any(all(map(is_idle, differences(old, new))) for new in shown) for old in then.values()
    )


def _repeated_checks(experiment: Experiment) -> Iterator[Issue]:
    shown = {(result.check.name, result.check.variant): result for result in experiment.checks if result.run.measured}
    for run in reversed(experiment.selection.runs("shown", "superseded")):
        for old in (check for _, findings in run.findings for check in findings.checks if run.measured):
            new = shown.get((old.name, old.variant))
            if not (new and old.total and (old.passed, old.total) != (new.check.passed, new.check.total)):
                continue
            if not differences(*(_launch_of(one, old.variant) for one in (run, new.run))):
                counts = f"{old.passed}/{old.total} (shown: {new.check.passed}/{new.check.total})"
                yield Issue(f"In run {run.id}, the {old.name} check of {old.variant} passed {counts}.")


def _launch_of(run: Run, variant: str) -> Launch | None:
    return next((launch for launch in run.manifest.launches if launch.variant == variant), None)


def _replaced_imports(experiment: Experiment) -> Iterator[Issue]:
    """A corrected map reads the same data anew, which is no selection unless it drops rounds or failures."""
    selection = experiment.selection
    kept = {source.sha256 for run in selection.used for source in run.manifest.sources}
    for run in selection.runs("replaced"):
        other_data = any(source.kind == "import" and source.sha256 not in kept for source in run.manifest.sources)
        for old, new in _not_kept(experiment, run):
            lost = new and (len(old.rounds) > len(new.rounds) or old.failures.total() > new.failures.total())
            if lost or (other_data and (new is None or _is_swapped(experiment, old, new))):
                figure = _against(experiment, old, old.headline or "output_tok_s")
                had = f"{wording.count(len(old.rounds), 'round')}, and {figure}"
                yield Issue(f"{old.cell}: the replaced import {run.id} had {had}.", (old.cell,))


def _not_kept(experiment: Experiment, run: Run) -> Iterator[tuple[CellResult, CellResult | None]]:
    """The cells of a replaced import that were more than corrected, each with all that the report has of it now."""
    revision, whole = experiment.revisions.get(run), experiment.selection.whole
    for old in _cells_of(run):
        if revision is None or old.cell in revision.lost:
            yield old, CellResult(old.cell, whole[old.cell]) if old.cell in whole else None


def _is_swapped(experiment: Experiment, old: CellResult, new: CellResult) -> bool:
    """One day of a long history hardly moves the mean of all, so the results that came and went are compared too."""
    revision = experiment.revisions.get(old.results[0].run)
    if revision is None or _differing_metric(experiment, old, new):
        return bool(_differing_metric(experiment, old, new))
    went, came = revision.lost[old.cell], revision.gained.get(old.cell)
    return not came or bool(_differing_metric(experiment, CellResult(old.cell, went), CellResult(old.cell, came)))


def is_only_corrected(experiment: Experiment, run: Run) -> bool:
    revision = experiment.revisions.get(run)
    return revision is not None and bool(revision.corrections) and not revision.lost


def _cells_of(run: Run) -> list[CellResult]:
    return [CellResult(cell, results) for cell, results in run.results.items()]


def _differing_metric(experiment: Experiment, old: CellResult, new: CellResult) -> str | None:
    """A rerun may have been lucky in throughput, in failures, or in whatever a claim rests on."""
    headline = new.headline or "output_tok_s"
    if old.bad_share_pct() > new.bad_share_pct():
        return headline
    for metric in (headline, *(claim.metric for claim in experiment.spec.claims)):
        was, now = old.get(metric), new.get(metric)
        if was is not None and now is not None and abs(was - now) > abs(now) * experiment.spec.noise_band_pct / 100:
            return metric
    return None


def _against(experiment: Experiment, hidden: CellResult, metric: str) -> str:
    shown = experiment.selection.cells.get(hidden.cell)
    text = f"{wording.title(metric)} {wording.quantity(hidden.get(metric), metric)}"
    if hidden.failures:
        text += f" with {wording.count(hidden.failures.total(), 'failed request')}"
    return text + (f" (shown: {wording.number(shown.get(metric), metric)})" if shown else "")


@rule(
    "abandoned-rounds",
    "caution",
    "Some rounds were started again",
    "Measure again, without interruption.",
    needs=(MEASURED,),
)
def abandoned_rounds(experiment: Experiment) -> Iterator[Issue]:
    """A round was started more than once, after an interruption, an engine failure or a lost worker. If the engine was
    at fault, no claim about that cell's failures can hold."""
    for run in experiment.selection.used:
        for lost in run.redone:
            header, failed = lost.header, sum(lost.reduced.failures.values())
            cell = header.cell if header.cell in run.results else searched_cell(header.cell)[0]
            why = LOSSES[str(header.status)]
            yield Issue(
                f"{header.cell}: round {header.number} of run {run.id} was taken again, as {why}. "
                f"That try had {failed} of {lost.get('requests') or 0:,.0f} requests fail, and is in {lost.file}.",
                (cell,),
                invalidates=() if header.status == "incomplete" else _OF_FAILURES,
            )
        tries = Counter((begun.cell, begun.number) for begun in run.journal)
        for (cell, number), times in (tries - Counter((r.header.cell, r.header.number) for r in run.redone)).items():
            if times > 1:
                text = (
                    f"{cell}: round {number} of run {run.id} was begun {times} times, and only its last try was kept."
                )
                yield Issue(text, (cell,))
        for (variant, cause), count in Counter((one.variant, one.cause or "") for one in run.made_good).items():
            text = f"In run {run.id}, {wording.count(count, 'launch')} of {variant} failed, and the run made up for it"
            yield Issue(f"{text}. {cause}".strip(), tuple(cell for cell in run.results if cell.variant == variant))
