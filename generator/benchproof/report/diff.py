"""Sets one stored run against another.

Each variant that they share becomes a report of its own, with two variants that are bound to the two runs. So its
verdicts, certainty and causes are those that a spec with `run:` would get.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from benchproof.analysis.compare.setups import differences
from benchproof.analysis.experiment import Surroundings, gather_experiment
from benchproof.analysis.pipeline import analyse
from benchproof.analysis.reduce.runs import Run, pooled
from benchproof.errors import InputError, IntegrityError, suggest
from benchproof.record import layout
from benchproof.record.disclosure import Disclosure
from benchproof.record.notices import Notice, read_notices
from benchproof.record.reader import StoredRun, run_folders
from benchproof.record.types import Cell, Findings, Launch
from benchproof.record.verify import audit_run
from benchproof.record.withholding import Withholder
from benchproof.report.load import reduce_runs, spec_then
from benchproof.report.words.report import Report, put_into_words
from benchproof.spec.engine import Engine
from benchproof.spec.file import SpecFile
from benchproof.spec.model import Spec, Variant
from benchproof.spec.page import RunChoice
from benchproof.spec.parsing.document import Document
from benchproof.spec.schema import spec_schema
from benchproof.text import wording

BEFORE, AFTER = "A", "B"
_TEXT = "version: 1\ntitle: Two runs\n"


@dataclass(frozen=True)
class Side:
    name: str  # its folder, as it was given
    runs: list[Run]  # those that it extends, and then itself
    retraction: Notice | None  # of its report
    compared: Sequence[str] = ()  # those of its variants that are set against the other's
    unmatched: Sequence[str] = ()  # its variants and cells that the other lacks

    @property
    def cells(self) -> list[Cell]:
        return list(pooled(self.runs))

    @property
    def variants(self) -> list[str]:
        checks = (check for run in self.runs for _, findings in run.findings_for_all for check in findings.checks)
        return list(dict.fromkeys((*(cell.variant for cell in self.cells), *(check.variant for check in checks))))

    def launches(self, variant: str) -> list[Launch]:
        """The last in each group."""
        launches = (launch for run in self.runs for launch in run.manifest.launches if launch.variant == variant)
        return list({launch.group: launch for launch in launches}.values())


@dataclass(frozen=True)
class Diff:
    before: Side
    after: Side
    reports: list[Report]  # one for each variant


def diff_runs(first: Path, second: Path, variants: Sequence[str] = ()) -> Diff:
    """Each of `variants` is a name that both runs have, or `NAME=NAME` where they call it differently."""
    before, after = _load(first, second)
    matches = _chosen(before, after, variants) if variants else _matched(before, after)
    is_one_experiment = before.runs[0].digest == after.runs[0].digest
    if is_one_experiment and (before.runs[-1].id != after.runs[-1].id or any(old == new for old, new in matches)):
        raise InputError(
            f"{first} and {second} have the same rounds, as they are one run or one extends the other. "
            "To compare two variants of a run, give it twice, with `--variant NAME=NAME`."
        )
    if is_one_experiment:
        after = replace(after, runs=before.runs)
    reports = [_compare(before, old, after, new, is_named=len(matches) > 1) for old, new in matches]
    if not any(report.pairs or report.check_pairs for report in reports):
        raise InputError(
            "The runs share no workload at the same load, and no check.\n"
            + "\n".join(f"{side.name} has {_contents(side)}." for side in (before, after))
        )
    return Diff(
        _against(before, after, matches, is_chosen=bool(variants)),
        _against(after, before, [(new, old) for old, new in matches], is_chosen=bool(variants)),
        reports,
    )


def _load(first: Path, second: Path) -> tuple[Side, Side]:
    stored = [_with_extended(folder) for folder in (first, second)]
    specs = [spec_then(runs[-1]) for runs in stored]
    # One withholder numbers the hidden values of both, so that those which are equal stay so.
    withholder = Withholder(stored[1][-1].manifest.report, specs[1].disclosure if specs[1] else Disclosure())
    before, after = ([*map(_alone, reduce_runs(runs, withholder))] for runs in stored)
    if before[-1].manifest.report != after[-1].manifest.report:
        before = [replace(run, lender=run.manifest.report) for run in before]
    if before[0].digest != after[0].digest and {run.id for run in before} & {run.id for run in after}:
        before = [*map(_renamed, before)]
    return Side(str(first), before, _retraction(stored[0][-1])), Side(str(second), after, _retraction(stored[1][-1]))


def _retraction(run: StoredRun) -> Notice | None:
    return next((notice for notice in read_notices(run.folder.parent)[-1:] if notice.kind == "retraction"), None)


def _with_extended(folder: Path) -> list[StoredRun]:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. Give a run's folder, as `benchproof list` does.")
    if not any((folder / name).exists() for name in (layout.MANIFEST, layout.SUMS)):
        inside = [str(run) for run in run_folders(folder) if (run / layout.MANIFEST).exists()]
        advice = f"Its runs are {wording.listing(inside[::-1])}." if inside else "`benchproof list` gives the runs."
        raise InputError(f"{folder}: this is not a run's folder. {advice}")
    run = _audited(folder.resolve())
    return [*(_audited(run.folder.parent / Path(earlier).name) for earlier in run.manifest.extends), run]


def _audited(folder: Path) -> StoredRun:
    found = audit_run(folder)
    if found.faults:
        raise IntegrityError("\n".join(found.faults))
    return found.runs[0]


def _alone(run: Run) -> Run:
    """Without its report's other runs, which would pass for deleted, and its claims, which are not judged here."""
    return replace(
        run, manifest=structs.replace(run.manifest, earlier_runs={}, earlier_count=0, replaces=[], design={})
    )


def _renamed(run: Run) -> Run:
    """Runs of two reports can have one id, if they began in the same second."""
    stopping = run.manifest.stopping
    stopping = stopping and structs.replace(stopping, extends=[f"{name} ({BEFORE})" for name in stopping.extends])
    name = f"{run.id} ({BEFORE})"
    return replace(run, id=name, manifest=structs.replace(run.manifest, run=name, stopping=stopping))


def _matched(before: Side, after: Side) -> list[tuple[str, str]]:
    for side in (before, after):
        if not side.variants:
            raise InputError(f"{side.name} has no results.")
    if shared := [(name, name) for name in after.variants if name in before.variants]:
        return shared
    if len(before.variants) == len(after.variants) == 1:
        return [(before.variants[0], after.variants[0])]
    raise InputError(
        f"The runs share no variant: {before.name} has {wording.listing(before.variants, 8)}, and {after.name} has "
        f"{wording.listing(after.variants, 8)}. Say which to compare, as in "
        f"`--variant {before.variants[0]}={after.variants[0]}`."
    )


def _chosen(before: Side, after: Side, given: Sequence[str]) -> list[tuple[str, str]]:
    matches = []
    for text in given:
        # The name of a matrix's variant has `=` in it too.
        splits = [(text, text), *((text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == "=")]
        old, new = max(splits, key=lambda split: (split[0] in before.variants) + (split[1] in after.variants))
        for side, name in ((before, old), (after, new)):
            if name not in side.variants:
                raise InputError(f"--variant: {side.name} has no variant '{name}'. {suggest(name, side.variants)}")
        matches.append((old, new))
    return list(dict.fromkeys(matches))


def _compare(before: Side, old: str, after: Side, new: str, *, is_named: bool) -> Report:
    """Whatever differs in the set-ups is declared, since it is what a diff asks about."""
    name = old if old == new else f"{old}={new}"
    variants, runs = {}, list[Run]()
    for key, side, variant in ((BEFORE, before, old), (AFTER, after, new)):
        declared = Variant(engine=Engine(), written_as=key, title=f"{name} in {key}" if is_named else key)
        if any(cell.variant == variant for cell in side.cells):
            variants[key] = structs.replace(declared, run=side.runs[-1].id, run_variant=variant)
            runs += [run for run in side.runs if run not in runs]
        else:
            variants[key] = declared
            runs += [_checks_alone(run, variant, key) for run in side.runs]
    then = after.runs[-1].spec or Spec(version=1, title="-")
    pairs = ((a, b) for a in before.launches(old) for b in after.launches(new) if a.group == b.group)
    spec = Spec(
        version=1,
        title=name,
        variants=variants,
        baseline=BEFORE,
        varies=list({key: None for a, b in pairs for key in differences(a, b)}),
        noise_band_pct=then.noise_band_pct,
        tolerance_pct=then.tolerance_pct,
        # A run that is left out lends its bound variant, and none of its others.
        runs=RunChoice(exclude=[run.id for run in runs if run.results]),
    )
    file = SpecFile(after.runs[-1].manifest.report, _TEXT, _TEXT.encode(), Document(_TEXT, "diff", spec_schema()), spec)
    file = replace(file, notices=tuple(side.retraction for side in (before, after) if side.retraction))
    return put_into_words(analyse(gather_experiment(file, runs, None, Surroundings())))


def _checks_alone(run: Run, variant: str, name: str) -> Run:
    """A variant with no cell can't be bound, so its checks are shown as a run of their own, under the new name."""
    findings = [
        (file, Findings(checks=[structs.replace(one, variant=name) for one in found.checks if one.variant == variant]))
        for file, found in run.findings_for_all
    ]
    launches = [structs.replace(one, variant=name) for one in run.manifest.launches if one.variant == variant]
    manifest = structs.replace(run.manifest, launches=launches, planned=[], checked_as={})
    recounts = {key._replace(variant=name): one for key, one in run.recounts.items() if key.variant == variant}
    return replace(run, manifest=manifest, rounds=[], journal=[], findings=findings, recounts=recounts, lender=None)


def _against(side: Side, other: Side, matches: Sequence[tuple[str, str]], *, is_chosen: bool) -> Side:
    names, theirs = dict(matches), set(other.cells)
    variants = [f"the variant {variant}" for variant in side.variants if variant not in names and not is_chosen]
    cells = [str(cell) for cell in side.cells if cell.variant in names and cell.of(names[cell.variant]) not in theirs]
    return replace(side, compared=list(names), unmatched=[*variants, *cells])


def _contents(side: Side) -> str:
    return wording.listing((cell.of("") for cell in side.cells), 4) or "only checks"
