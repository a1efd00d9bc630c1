"""Reads a report's spec and runs, refusing altered data, and has them analysed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from msgspec import json

from benchproof.analysis.experiment import Surroundings, gather_experiment
from benchproof.analysis.pipeline import analyse, judge_claims
from benchproof.analysis.reduce.rounds import Reduced
from benchproof.analysis.reduce.runs import Run, reduce_in
from benchproof.analysis.select.borrowing import Lender, Lenders
from benchproof.analysis.select.past_claims import PastClaim
from benchproof.errors import BenchproofError, InputError, IntegrityError, suggest
from benchproof.project import Project
from benchproof.record import layout
from benchproof.record.disclosure import Disclosure
from benchproof.record.hashes import sha256
from benchproof.record.reader import StoredRun, in_order, run_folders
from benchproof.record.secrets import MASK
from benchproof.record.types import BUILTIN
from benchproof.record.verify import audit
from benchproof.record.withholding import Withholder, public_round
from benchproof.report.cache import Cached
from benchproof.report.cores import on_all_cores
from benchproof.report.words.claims import as_past
from benchproof.report.words.report import Report, put_into_words
from benchproof.scoring import fidelity
from benchproof.scoring.recount import Recounted, recount
from benchproof.spec.file import SpecFile
from benchproof.spec.load import load_spec, stored_spec
from benchproof.spec.model import Spec
from benchproof.spec.secrets import is_public_text, public_override


class Loader:
    """Analyses a project's reports. What several of them need, it reads once, so it must not outlive a command."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._lenders: dict[str, Lender] = {}

    def report(self, file: SpecFile) -> Report:
        return self._analyse(file, load_runs(self._project, file), None, ())

    def run(self, file: SpecFile, run: str | None) -> Report:
        """One run, judged alone. By default the latest."""
        runs = load_runs(self._project, file)
        ids = [stored.id for stored in runs]
        if not ids:
            raise BenchproofError(f"There is no run to judge. Measure one with `benchproof run {file.report}`.")
        if run is not None and run not in ids:
            raise InputError(f"--run: {file.report} has no run '{run}'. {suggest(run, ids[-5:])}")
        return self._analyse(file, runs, run or ids[-1], ())

    def lenders(self, file: SpecFile, borrowers: tuple[str, ...] = ()) -> Lenders:
        """The reports that its variants come `from`, each analysed as its own page is."""
        origins = {key: variant.origin.report for key, variant in file.spec.variants.items() if variant.origin}
        chain = (*borrowers, file.report)
        for variant, name in origins.items():
            where = f"{file.document.name}: variants.{variant}.from"
            if name in chain:
                raise InputError(f"{where}: reports can't take results in a circle: {', '.join((*chain, name))}.")
            if name not in (reports := self._project.reports()):
                raise InputError(f"{where}: there is no report '{name}'. {suggest(name, reports)}")
            if name not in self._lenders:
                lender = load_spec(self._project, name)
                runs = [replace(run, lender=name) for run in load_runs(self._project, lender)]
                self._lenders[name] = _as_lender(self._analyse(lender, runs, None, chain))
        return {name: self._lenders[name] for name in origins.values()}

    def _analyse(self, file: SpecFile, runs: list[Run], only: str | None, borrowers: tuple[str, ...]) -> Report:
        return make_report(file, runs, only, self.lenders(file, borrowers), self._strays)

    @cached_property
    def _strays(self) -> dict[str, list[Run]]:
        """The runs in folders that no spec names. `verify` tells of any that are damaged."""
        named = self._project.reports()
        folders = (folder for folder in run_folders(self._project.runs) if folder.name not in named)
        audits = {folder.name: audit(self._project.inside(folder)) for folder in folders}
        sound = {name: found.runs for name, found in audits.items() if not found.faults}
        return {name: reduce_runs(runs, Withholder(name, Disclosure())) for name, runs in sound.items()}


def load_report(project: Project, name: str) -> Report:
    return Loader(project).report(load_spec(project, name))


def load_run(project: Project, file: SpecFile, run: str | None) -> Report:
    return Loader(project).run(file, run)


def load_runs(project: Project, file: SpecFile) -> list[Run]:
    found = audit(project.inside(project.runs / file.report), file.spec.runs.exclude)
    if found.faults:
        raise IntegrityError("\n".join(found.faults))
    return reduce_runs(found.runs, Withholder(file.report, file.spec.disclosure))


def make_report(
    file: SpecFile, runs: list[Run], only: str | None, lenders: Lenders, strays: Mapping[str, list[Run]]
) -> Report:
    """`runs` are oldest first. With `only`, that run is judged alone."""

    def judge_past(then: SpecFile, seen: list[Run], run: str | None) -> list[PastClaim]:
        def judge() -> list[PastClaim]:
            experiment = gather_experiment(then, seen, run, Surroundings(lenders))
            return [as_past(experiment, result) for result in judge_claims(experiment)]

        # A closed run's digest stands for all of it. But what another report lends can change, though these runs can't.
        if any(variant.origin for variant in then.spec.variants.values()) or not all(
            r.closed and r.digest for r in seen
        ):
            return judge()
        inputs = [(run.digest, run.lender, run.disclosure_sha256) for run in seen]
        return Cached(list[PastClaim], file.report, inputs).get_or(judge)

    with file.naming():
        return put_into_words(analyse(gather_experiment(file, runs, only, Surroundings(lenders, strays, judge_past))))


def _as_lender(report: Report) -> Lender:
    found = [issue for limitation in report.limitations for issue in limitation.issues]
    stated = [replace(issue, text=report.text_of(issue)) for issue in report.authors_issues]
    texts, own_count = report.prose.limitations, len(report.spec.limitations)
    return Lender(
        name=report.file.report,
        title=report.spec.title,
        cells=report.selection.cells,
        issues=[*found, *stated],
        claims=[as_past(report, result) for result in report.claims],
        authors_texts=[*(f"From “{report.spec.title}”: {text}" for text in texts[:own_count]), *texts[own_count:]],
        retractions=report.retractions,
    )


def reduce_runs(runs: list[StoredRun], withholder: Withholder) -> list[Run]:
    by_id = {stored.id: stored for stored in runs}
    return [_reduce_run(stored, by_id, withholder) for stored in in_order(runs)]


def _reduce_run(stored: StoredRun, by_id: dict[str, StoredRun], withholder: Withholder) -> Run:
    """The run's files must have been checked against their hashes, which stand for them in the cache."""
    disclosure = withholder.disclosure_for(stored.manifest)

    def reduce(name: str) -> tuple[str, Reduced, bool]:
        round_ = stored.round(name)
        public = public_round(round_, stored.manifest, disclosure)
        return name, reduce_in(stored.manifest, public), public is round_

    allowed = (sorted(disclosure.kinds), disclosure.keeps_prompts)
    rounds = Cached(list[tuple[str, Reduced, bool]], stored.digest, stored.manifest, allowed).get_or(
        lambda: on_all_cores(reduce, stored.files("rounds"), least=100)
    )
    again = Recounted([], [])
    if stored.files(layout.FINDINGS):
        named = (figure.reference_run for _, findings in stored.findings() for figure in findings.figures)
        references = [by_id[run].digest for run in named if run in by_id]
        again = Cached(Recounted, stored.digest, references).get_or(lambda: recount(stored, by_id))
    manifest = withholder.manifest(stored.manifest, public_override)
    findings = [(name, withholder.findings(found, stored.manifest)) for name, found in again.findings]
    spec = spec_then(stored)
    withheld = {
        *(name for name, _, is_public in rounds if not is_public),
        *(name for (name, found), (_, public) in zip(again.findings, findings, strict=True) if public != found),
        *withholder.whole_files(stored),
        *_private_by_spec(stored, spec, disclosure),
    }
    if manifest != stored.manifest:
        withheld.add(layout.MANIFEST)
    return Run(
        id=stored.id,
        manifest=manifest,
        digest=stored.digest,
        closed=stored.closed,
        sums=stored.sums,
        rounds=[(name, reduced) for name, reduced, _ in rounds],
        findings=findings,
        recounts=dict(again.recounts),
        journal=stored.journal(),
        unsealed=stored.unsealed(),
        spec=spec,
        original=stored.original(),
        withheld=frozenset(withheld & stored.sums.keys()),
        disclosure_sha256=sha256(json.encode((allowed, manifest, sorted(withheld)))),
        spec_masked=layout.SPEC in stored.sums and MASK.encode() in stored.read(layout.SPEC),
    )


def _private_by_spec(stored: StoredRun, spec: Spec | None, disclosure: Disclosure) -> Iterator[str]:
    """The run's spec if it has private text, and the scores of a fidelity text that was the user's own."""
    if layout.SPEC in stored.sums:
        text = stored.read(layout.SPEC).decode(errors="replace")
        if spec is None or not is_public_text(text, disclosure):
            yield layout.SPEC
    fidelity_keys = spec.checks.chosen().get("fidelity", {}) if spec else {"file": "unknown"}
    if disclosure.hides_cases("fidelity", [fidelity_keys.get("file", BUILTIN)]):
        yield from stored.files(fidelity.FOLDER)


def spec_then(stored: StoredRun) -> Spec | None:
    if layout.SPEC not in stored.sums:
        return None
    overrides = stored.manifest.overrides if stored.manifest.kind == "measured" else ()
    return stored_spec(stored.read(layout.SPEC).decode(errors="replace"), tuple(overrides))
