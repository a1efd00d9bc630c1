"""Rules on whether the variants were compared fairly."""

from collections.abc import Iterator
from typing import Any

from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.compare.setups import (
    Masked,
    differences,
    is_declared,
    launch_settings,
    machine,
    untold,
    workload_differences,
)
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.rules.rule import COMPARED, gather, in_every_round, rule
from benchproof.record.secrets import MASK
from benchproof.record.tags import KEY_ADVICE, TAGGED
from benchproof.record.types import Cell, Settings
from benchproof.spec.model import Spec
from benchproof.text import wording


@rule(
    "undeclared-difference",
    "grave",
    "The set-ups differ in more than what is being compared",
    "Make the settings equal, or list them in `varies` if they are part of the question.",
    at_plan=True,
    bearing="confounds",
    scope="comparisons",
    needs=(
        in_every_round("some results state no settings", lambda one: launch_settings(one.launch)),
        COMPARED,
    ),
)
def undeclared_difference(experiment: Experiment) -> list[Issue]:
    """The variants differ in a setting, in their weights or in a version that `varies` does not list. It also fires if
    one variant's own results differ in these."""
    return [*gather((*_between_variants(experiment), *_within_variants(experiment))), *_between_checks(experiment)]


def undeclared_in(spec: Spec, pair: CheckPair) -> dict[str, tuple[Any, Any]]:
    ours, theirs = (side.launch for side in pair.sides)
    found = differences(ours, theirs) if ours and theirs else {}
    return {key: both for key, both in found.items() if not is_declared(key, spec.varies)}


def _between_checks(experiment: Experiment) -> list[Issue]:
    """Of the variants that are compared in their checks alone."""
    timed, texts = {pair.candidate.cell.variant for pair in experiment.pairs}, []
    for pair in experiment.check_pairs:
        if pair.candidate.check.variant not in timed and (found := undeclared_in(experiment.spec, pair)):
            a, b = (experiment.spec.variant_title(side.check.variant) for side in pair.sides)
            texts.append(f"{a} also differs from {b} in {_spell(found)}.")
    return [*map(Issue, dict.fromkeys(texts))]


def _between_variants(experiment: Experiment) -> Iterator[tuple[str, Cell]]:
    for pair in experiment.pairs:
        ours, theirs = pair.candidate, pair.baseline
        found = differences(ours.launch, theirs.launch)
        found = {
            key: (_as_stated(ours, key, a), _as_stated(theirs, key, b))
            for key, (a, b) in found.items()
            if not is_declared(key, experiment.spec.varies)
        }
        sent = ours.results[-1].header.prompts, theirs.results[-1].header.prompts
        found |= {"requests": sent} if all(sent) and len(set(sent)) > 1 else {}
        if found := found | workload_differences(ours.results[-1], theirs.results[-1]):
            a, b = (experiment.spec.variant_title(side.cell.variant) for side in (ours, theirs))
            yield (f"{a} also differs from {b} in {_spell(found)}.", ours.cell)


def _as_stated(cell: CellResult, key: str, value: Any) -> Any:
    """A key that an import lacks may have had any value."""
    return (
        "not stated"
        if cell.launch and cell.launch.mode == "imported" and key not in launch_settings(cell.launch)
        else value
    )


def _within_variants(experiment: Experiment) -> Iterator[tuple[str, Cell]]:
    first: dict[tuple[str | None, str], CellResult] = {}
    for cell in experiment.cells:
        reference = first.setdefault((cell.cell.group, cell.cell.variant), cell).launch
        varying = experiment.spec.varies if cell.cell.variant in experiment.spec.following_variants else ()
        for result in cell.results:
            found = {} if result.launch is reference else differences(result.launch, reference)
            found = {key: both for key, both in found.items() if not is_declared(key, varying)}
            if found := found | workload_differences(result, cell.results[-1]):
                yield (f"The results of {cell.cell.variant} mix set-ups that differ in {_spell(found)}.", cell.cell)


def _spell(found: dict[str, tuple[Any, Any]]) -> str:
    def short(value: Any) -> str:
        text = wording.setting(value)
        return text[:12] if len(text) >= 40 and text.isalnum() else text

    def both(a: Any, b: Any) -> str:
        return (
            "masked, and not equal" if isinstance(a, Masked) and str(a) == str(b) else f"{short(a)} against {short(b)}"
        )

    return wording.listing((f"{key} ({both(*values)})" for key, values in found.items()), most=8)


@rule(
    "masked-settings",
    "caution",
    "Masked settings could not be compared",
    f"Measure the variants in one run. {KEY_ADVICE}",
    bearing="weakens",
    scope="comparisons",
    needs=(COMPARED,),
)
def masked_settings(experiment: Experiment) -> Iterator[Issue]:
    """Two results each have a hidden setting that should be the same, and benchproof can't check that it is. The values
    were hidden under different keys, or by an older benchproof."""
    compared = []
    for pair in experiment.pairs:
        if keys := untold(pair.candidate.results[-1], pair.baseline.results[-1], experiment.spec.varies):
            compared.append((f"{_names(experiment, pair)} may differ in {wording.listing(keys)}.", pair.candidate.cell))
    yield from gather(compared)


@rule(
    "masked-names",
    "grave",
    "Names were masked",
    "Import the files again, which replaces that import.",
    bearing="confounds",
)
def masked_names(experiment: Experiment) -> list[Issue]:
    """An older benchproof hid the name of a variant, a workload or a group as a secret before it grouped an import."""
    text = "The name in {} was masked as a secret, so its rounds may be those of several set-ups, pooled."
    cells = (cell.cell for cell in experiment.cells if not cell.results[-1].run.measured)
    return gather((text.format(cell), cell) for cell in cells if MASK in TAGGED.sub("", cell.key))


@rule(
    "prompts-differ",
    "grave",
    "The variants got different prompts",
    "Measure the variants in one run, with one `tokenizer`, `seed` and dataset.",
    bearing="confounds",
    scope="comparisons",
    needs=(
        COMPARED,
        in_every_round("some rounds have no fingerprint of their prompts", lambda result: result.header.fingerprint),
    ),
)
def prompts_differ(experiment: Experiment) -> list[Issue]:
    """Two variants were sent different prompts in the same round, as the prompts' hashes show."""
    return gather(
        (
            f"The prompts of {_names(experiment, pair)} have different fingerprints, so their changes are withheld.",
            pair.candidate.cell,
        )
        for pair in experiment.pairs
        if pair.prompts_differ
    )


@rule(
    "not-paired",
    "grave",
    "The variants may have run at different times or on different hosts",
    "Measure the variants in one run, on one host, with `restart: round`.",
    at_plan=True,
    scope="comparisons",
    needs=(COMPARED,),
)
def not_paired(experiment: Experiment) -> list[Issue]:
    """The compared variants did not take turns on one host, or the records don't say that they did."""
    reasons: dict[str, list[Pair]] = {}
    for pair in experiment.pairs:
        if reason := _why_not_paired(pair):
            reasons.setdefault(reason, []).append(pair)
    issues = []
    for reason, pairs in reasons.items():
        names = wording.listing(
            experiment.spec.variant_title(side.cell.variant)
            for pair in pairs
            for side in (pair.baseline, pair.candidate)
        )
        text = f"{names} {reason}, so a difference in time or machine may pass for one between them."
        issues.append(Issue(text, tuple(pair.candidate.cell for pair in pairs)))
    return issues


def _why_not_paired(pair: Pair) -> str | None:
    results = (*pair.baseline.results, *pair.candidate.results)
    runs = list({(result.run.lender, result.run.series): result.run for result in results}.values())
    if len(runs) > 1:
        return f"come from different runs ({wording.listing(run.id for run in runs)})"
    if runs[0].manifest.interleaved is None:
        return "are not known to have been interleaved on one host"
    if not pair.interleaved:
        return "were measured one after the other"
    hosts = {result.launch.host.id for result in results if result.launch and result.launch.host}
    return "ran on different hosts" if len(hosts) > 1 or len(set(map(machine, results))) > 1 else None


@rule(
    "other-reports",
    "grave",
    "Results come from different experiments",
    "Measure the variants in one run, with one workload.",
    at_plan=True,
    scope="comparisons",
)
def other_reports(experiment: Experiment) -> Iterator[Issue]:
    """A variant's results come `from` another report. The entry describes the workload that it had there."""
    for loan in experiment.selection.loans:
        asked = {there.workload: loan.lender.cells[there].workload for there in loan.cells}
        works = (f"{name} ({_lengths(settings)})" for name, settings in asked.items())
        yield Issue(
            f"{experiment.spec.variant_title(loan.variant)} comes from “{loan.lender.title}”, "
            f"where it ran {wording.listing(works)}.",
            tuple(loan.cells.values()),
        )


def _lengths(workload: Settings) -> str:
    prompts = workload.get("dataset") or workload.get("input_tokens") or "not stated"
    forced = {True: "forced", False: "at most", None: "not known to be forced"}[workload.get("ignore_eos")]
    replies = f"{wording.setting(workload['output_tokens'])}, {forced}" if "output_tokens" in workload else "not stated"
    return f"tokens in: {wording.setting(prompts)}; out: {replies}"


@rule(
    "queueing",
    "caution",
    "More streams than slots",
    "Raise `max_num_seqs`, add replicas, or read these cells as a test of overload.",
    at_plan=True,
    bearing="describes",
    needs=(in_every_round("max_num_seqs is not stated", lambda result: result.setup.slots),),
)
def queueing(experiment: Experiment) -> Iterator[Issue]:
    """Concurrency is above `max_num_seqs` times `replicas`."""
    for cell in experiment.cells:
        streams, slots, ttft = cell.cell.concurrency, cell.setup.slots, cell.get("ttft_p50_ms")
        if streams and slots and streams > slots:
            wait = "TTFT"
            if ttft is not None:
                wait = f"the {ttft / 1e3:.1f} s median TTFT" if ttft >= 1e3 else f"the {ttft:.0f} ms median TTFT"
            text = f"{cell.cell}: {streams} streams against {wording.count(slots, 'slot')}, so {wait} includes waiting."
            yield Issue(text, (cell.cell,))


@rule(
    "unequal-gpus",
    "caution",
    "Unequal GPU counts",
    "Compare throughput per GPU, or give the variants the same number.",
    at_plan=True,
    bearing="describes",
    needs=(
        COMPARED,
        in_every_round("no number of GPUs is stated", lambda result: result.setup.gpus is not None),
    ),
)
def unequal_gpus(experiment: Experiment) -> list[Issue]:
    """Compared variants use different numbers of GPUs."""
    found = []
    for pair in experiment.pairs:
        ours, theirs = (side.setup.gpus for side in (pair.candidate, pair.baseline))
        if ours is not None and theirs is not None and ours != theirs:
            a, b = (experiment.spec.variant_title(side.cell.variant) for side in (pair.candidate, pair.baseline))
            found.append((f"{a} uses {wording.count(ours, 'GPU')}, and {b} uses {theirs}.", pair.candidate.cell))
    return gather(found, ("output_tok_s", "sustained_tok_s", "total_tok_s"))


@rule(
    "missing-cells",
    "caution",
    "Not every variant has results at every load",
    "Measure every variant at every point.",
    at_plan=True,
    minor=True,
    bearing="describes",
)
def missing_cells(experiment: Experiment) -> Iterator[Issue]:
    """A variant has no result for a cell that the spec declares, or that another variant in its group has."""
    present = experiment.selection.cells
    spec, measured = experiment.spec, any(run.measured for run in experiment.selection.runs("shown"))
    planned = dict.fromkeys(cell for name in spec.variants if measured for cell in spec.cells(name))
    split = {sweep for sweep, cells in experiment.sweeps.items() if _is_split(cells)}
    shared = {cell.of("") for cell in present if (cell.group, cell.workload) not in split}
    points = list(dict.fromkeys(cell.of("") for cell in (*present, *planned)))
    for group, variant in dict.fromkeys((cell.group, cell.variant) for cell in (*present, *planned)):
        due = (p for p in points if p.group == group and (p in shared or p.of(variant) in planned))
        if lacking := [point for point in due if point.of(variant) not in present]:
            text = f"{spec.variant_title(variant)} has no result for {wording.listing(lacking, most=3)}."
            yield Issue(text, tuple(point.of(variant) for point in lacking))


@rule(
    "mixed-curve",
    "caution",
    "The light and heavy loads ran on different set-ups",
    "Measure each variant over the whole sweep, or at least at one shared load.",
    at_plan=True,
)
def mixed_curve(experiment: Experiment) -> Iterator[Issue]:
    """Different variants cover different loads of one workload, with no load in common."""
    for (_, workload), cells in experiment.sweeps.items():
        points: dict[str, dict[str, None]] = {}
        for cell in cells:
            points.setdefault(experiment.spec.variant_title(cell.cell.variant), {})[cell.cell.point] = None
        if _is_split(cells):
            covered = (f"{name} covers {_range(list(own))}" for name, own in points.items())
            title = experiment.spec.workload_title(workload)
            text = f"In {title}, {wording.listing(covered)}, so the sweep is not one set-up's curve."
            yield Issue(text, tuple(cell.cell for cell in cells))


def _is_split(cells: list[CellResult]) -> bool:
    return len({cell.cell.variant for cell in cells}) > 1 and len({cell.cell.point for cell in cells}) == len(cells)


def _range(points: list[str]) -> str:
    return (
        (points[0] or "one point") if len(points) == 1 else f"{points[0]} to {points[-1].removeprefix('concurrency ')}"
    )


def _names(experiment: Experiment, pair: Pair) -> str:
    return " and ".join(experiment.spec.variant_title(side.cell.variant) for side in (pair.candidate, pair.baseline))
