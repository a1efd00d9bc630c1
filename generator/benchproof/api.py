"""benchproof from Python. The commands are thin clients of these five functions.

Each takes the project's folder as `project`, and raises a BenchproofError where the command would print one,
or an OSError where the system refuses something.
Heavy modules are imported as they are needed, so that reading results loads no client, and measuring no MkDocs.
"""

import io
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from benchproof.analysis.experiment import Surroundings, gather_experiment
from benchproof.analysis.pipeline import foresee
from benchproof.analysis.rules import Limitation
from benchproof.analysis.stats.intervals import CONFIDENCE, MOST_ROUNDS
from benchproof.analysis.stopping import Extension, FixedRounds, Sequential
from benchproof.errors import BenchproofError, InputError, suggest
from benchproof.metrics import METRICS
from benchproof.project import Project
from benchproof.record.masking import Masker
from benchproof.record.reader import StoredRun
from benchproof.record.types import Cell
from benchproof.record.writer import measuring
from benchproof.report.export.tables import TABLES, columns_when_empty, export_data, request_rows
from benchproof.report.load import Loader, load_report, load_run, load_runs
from benchproof.report.retractions import marked_if_retracted
from benchproof.report.words.citations import review
from benchproof.report.words.report import Report
from benchproof.report.words.standings import why_stopped
from benchproof.spec.file import SpecFile
from benchproof.spec.load import load_spec
from benchproof.spec.model import Variant
from benchproof.spec.secrets import masked_keys, masking_note, spec_masker

if TYPE_CHECKING:
    import pandas

    from benchproof.measure.run.preparation import Preparation

__all__ = [
    "BenchproofError", "Built", "Imported", "InputError", "Measured", "Planned", "Results",
    "build", "import_files", "load", "plan", "run",
]  # fmt: skip

AnyPath = str | os.PathLike[str]


class Results:
    """A report's analysis, as `benchproof export` gives it."""

    tables = (*TABLES, "requests")

    def __init__(self, project: Project, report: Report) -> None:
        self.analysis = report  # for the commands; it may change in any release
        self._project = project

    @cached_property
    def export(self) -> dict[str, Any]:
        """All that the JSON export has."""
        return export_data(self.analysis)

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        """The rows of one of `tables`. Requests are read from the runs as they are asked for."""
        if name not in self.tables:
            raise InputError(f"There is no table '{name}'. {suggest(name, self.tables)}")
        rows = request_rows(self.analysis, self._project.runs) if name == "requests" else iter(self.export[name])
        return marked_if_retracted(self.analysis, rows)

    def frame(self, name: str = "cells") -> "pandas.DataFrame":
        """One of `tables` as a pandas frame. A figure that was not measured is NaN."""
        try:
            import pandas
        except ImportError:
            raise InputError('A frame needs pandas: `pip install ".[pandas]"` in a clone of benchproof.') from None
        rows = list(self.rows(name))
        frame = pandas.DataFrame(rows, columns=None if rows else columns_when_empty(name))
        unmeasured = (key for key in frame if key in METRICS or str(key).endswith(("_ms", "_us", "_pct", "_tokens")))
        return frame.astype({key: float for key in unmeasured if frame[key].isna().all()})

    def html(self) -> str:
        """The report's pages as one file that works offline."""
        from benchproof.report.export.single_file import report_html

        return report_html(self._project, self.analysis)

    def __repr__(self) -> str:
        return f"<Results of {self.analysis.file.report}: {', '.join(self.tables)}>"


@dataclass(frozen=True, kw_only=True)
class Planned:
    """What `run` would do."""

    title: str
    baseline: str | None
    variants: dict[str, list[str]]  # each one's commands, or where its servers or results are
    cells: dict[Cell, str]  # what a round of each is
    rounds: int
    order: list[tuple[str, list[int]]]  # each variant in turn, with the rounds that it takes then
    launches: int
    checks: list[str]
    starting_s: float  # these two leave out what has never been timed
    measuring_s: float
    looks: list[int]  # the rounds after which it may stop; all the above is the least that it does
    confidence: float  # of each interval
    most_launches: int
    most_s: float  # starting and measuring, if no cell stops early
    goal: str | None
    cells_timed_by_imports: int
    untimed_starts: list[str]
    untimed_cells: list[Cell]
    cells_sized_by_replies: list[Cell]  # open loops whose rounds last longer if their replies are slow
    is_salted: bool  # whether its prompts are changed, since an attached server has been sent them before
    notes: list[str]  # how numbers such as `128,256` were read
    traces: dict[str, list[str]]  # by workload: what its request log holds, and how that was read
    unsent: list[str]  # the keys of datasets' lines that are not sent
    masked: list[str]  # the keys that are taken for secrets
    lacking: list[str]  # what this machine lacks; `run` would refuse
    unchecked: list[str]  # what only `run` can check, since it takes a download
    awaited: list[str]  # figures that the prose cites, and that only an import can bring
    limitations: list[Limitation]  # those that the design earns, whatever the results


@dataclass(frozen=True, kw_only=True)
class Measured:
    report: str
    run: str  # its id
    failures: list[str]  # engines that died, and rounds with no valid request
    stop_reason: str | None  # why it is not whole; `resume` finishes it
    results: Results  # of this run alone, with any that it extends


@dataclass(frozen=True, kw_only=True)
class Imported:
    report: str
    run: str | None  # None after a dry run, or if all was imported before
    cells: list[Cell]
    skipped: dict[str, str]  # a file's name -> what is wrong with it
    summary: str = field(repr=False)  # how the files were grouped, and what became of them


@dataclass(frozen=True, kw_only=True)
class Built:
    site: Path
    pages: dict[str, Path]  # by report
    written: list[str]  # the files that a project without a site was given


def plan(
    report: str, *, project: AnyPath = ".", only: Iterable[str] = (), overrides: Mapping[str, Any] | Iterable[str] = ()
) -> Planned:
    """Refuses whatever `run` would refuse in the spec, and tells what it would do. It starts and fetches nothing.

    `only` names variants or workloads. `overrides` maps dotted paths to values, or lists `PATH=VALUE` as `--set` does.
    """
    prepared, masker, limitations, awaited = _prepare(Project.here(project), report, _words(only), _pairs(overrides))
    spec, forecast, starts = prepared.spec, prepared.forecast, prepared.plan.starts(prepared.visits)
    most = prepared.most_visits()
    most_starts, stopping = prepared.plan.starts(most), prepared.rule.record
    outlines = {name: [_binding(one)] for name, one in spec.variants.items() if one.run} | prepared.outlines
    shared = [f"{name} takes the results of {taker}" for name, taker in prepared.plan.checked_as.items()]
    outlines |= {name: [f"from report {one.origin.report}"] for name, one in spec.variants.items() if one.origin}
    return Planned(
        title=spec.title,
        baseline=spec.baseline,
        variants={name: [*map(masker.text, outlines[name])] for name in spec.variants if name in outlines},
        cells={cell: spec.workloads[cell.workload].summary(cell) for cell in prepared.plan.cells},
        rounds=spec.rounds,
        order=[(visit.variant, sorted({step.number for step in visit.steps})) for visit in prepared.visits],
        launches=sum(prepared.deployments[name].restarts for name in starts),
        checks=[*prepared.checks.summary(), *shared] if prepared.plan.checked else [],
        starting_s=sum(forecast.startups.get(name, 0) for name in starts),
        measuring_s=sum(forecast.rounds.get(step.cell, 0) for visit in prepared.visits for step in visit.steps),
        looks=prepared.looks,
        confidence=stopping.confidence if stopping else CONFIDENCE,
        most_launches=sum(prepared.deployments[name].restarts for name in most_starts),
        most_s=sum(forecast.startups.get(name, 0) for name in most_starts)
        + sum(forecast.rounds.get(step.cell, 0) for visit in most for step in visit.steps),
        goal=f"the best {spec.goal.metric} on {spec.goal_workload}" if spec.goal else None,
        cells_timed_by_imports=forecast.from_imports,
        untimed_starts=[name for name in prepared.plan.variants if name not in forecast.startups],
        untimed_cells=[cell for cell in prepared.plan.cells if cell not in forecast.rounds],
        cells_sized_by_replies=[
            cell for cell in prepared.plan.cells if spec.workloads[cell.workload].is_sized_by_replies
        ],
        is_salted=bool(prepared.salts),
        lacking=[*map(masker.text, prepared.lacking.lines())],
        unchecked=[*map(masker.text, prepared.unchecked.lines())],
        awaited=awaited,
        notes=[*map(masker.text, prepared.file.document.notes)],
        traces={name: [*map(masker.text, lines)] for name, lines in prepared.workloads.trace_lines().items()},
        unsent=[*map(masker.text, prepared.workloads.notes)],
        masked=list(masked_keys(spec, masker)),
        limitations=limitations,
    )


def run(
    report: str,
    *,
    project: AnyPath = ".",
    only: Iterable[str] = (),
    overrides: Mapping[str, Any] | Iterable[str] = (),
    time_limit_s: float | None = None,
    resume: bool = False,
    extend: int | None = None,
    quiet: bool = False,
    _sealed_first: Mapping[str, bytes] | None = None,  # for `replicate`: files that the run gets before its first round
) -> Measured:
    """Measures a spec into a new run. `resume` finishes the last one, and `extend` adds so many rounds to it.

    Progress goes to standard error. An engine that fails raises nothing: the other variants go on, and `failures` says
    what happened.
    """
    from benchproof.measure.run import resume as resuming
    from benchproof.measure.run import runner

    if time_limit_s is not None and not (isinstance(time_limit_s, Real) and time_limit_s > 0):
        raise InputError(f"time_limit_s: expected a number of seconds above 0, but found {time_limit_s!r}.")
    if extend is not None and (
        isinstance(extend, bool) or not isinstance(extend, Integral) or not 1 <= extend <= MOST_ROUNDS
    ):
        raise InputError(f"--extend: expected a number of rounds from 1 to {MOST_ROUNDS}, but found {extend!r}.")
    if extend and resume:
        raise InputError("Give --resume or --extend, not both. --resume alone finishes an extension.")
    deadline = None if time_limit_s is None else time.monotonic() + time_limit_s
    root, out = Project.here(project), io.StringIO() if quiet else sys.stderr
    folder = root.inside(root.runs / root.spec_path(report).stem)
    with runner.minding_the_disk(), measuring(folder):
        earlier = resuming.unfinished_run(folder) if resume else None
        extended = resuming.extended_by(earlier) if earlier else resuming.runs_to_extend(folder) if extend else []
        # A run that is continued keeps its overrides and its choice of cells, unless they are given again.
        picked, changed = _words(only), _pairs(overrides)
        if followed := earlier or next(iter(extended), None):
            picked = picked or followed.manifest.only
            changed = changed or resuming.recorded_overrides(followed, "--resume" if resume else "--extend")
        added = int((earlier.manifest.planned_rounds if earlier else extend) or 0)
        prepared, masker, _, _ = _prepare(root, report, picked, changed, extended, added)
        say = partial(print, file=out, flush=True)
        for note in prepared.file.document.notes:
            say(masker.text(note))
        if masked := masked_keys(prepared.spec, masker):
            say(masking_note(masked))
        with closing(prepared):
            with _masked_errors(masker):
                prepared.claim_machine(say, deadline)
                writer = runner.reopen(prepared, earlier, masker) if earlier else runner.create(prepared, masker)
            for name, data in (_sealed_first or {}).items():
                writer.add_file(name, data)
            ending = runner.measure(prepared, writer, earlier, deadline, out)
    results = Results(root, load_run(root, prepared.file, ending.run))
    return Measured(
        report=folder.name, run=ending.run, failures=ending.failures, stop_reason=ending.stop_reason, results=results
    )


def import_files(
    paths: AnyPath | Iterable[AnyPath],
    report: str,
    *,
    project: AnyPath = ".",
    variant: str | None = None,
    settings: Mapping[str, Any] | Iterable[str] = (),
    pattern: str | None = None,
    map: AnyPath | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["day-first", "month-first"] | None = None,
    where: Mapping[str, Any] | Iterable[str] = (),
    hash_only: bool = False,
    skip_bad: bool = False,
    replace: bool = False,
    add: bool = False,
    dry_run: bool = False,
    mask: Iterable[str] = (),
    show: Iterable[str] = (),
) -> Imported:
    """Turns other tools' result files, or folders of them, into a new run. Paths start at the current folder.

    The options are those of `benchproof import`; `settings` is its `--set`. With no paths, it mends those facts.
    """
    from benchproof.importers.author_facts import AuthorFacts
    from benchproof.importers.store.destination import Destination
    from benchproof.importers.store.draft import Options
    from benchproof.importers.store.summary import grouping_lines, outcome_lines

    if decimal not in (None, "point", "comma"):
        raise InputError(f"decimal: expected 'point' or 'comma', but found {decimal!r}.")
    if replace and add:
        raise InputError("Give --replace or --add, and not both.")
    root = Project.here(project)
    options = Options(
        paths=[_from_here(root, path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)],
        author=AuthorFacts.parse(_pairs(settings, quote=False), variant, pattern),
        map=None if map is None else _from_here(root, map),
        decimal=decimal,
        date_order=date_order,
        where=_pairs(where, quote=False),
        keep_sources=not hash_only,
        skip_bad=skip_bad,
        changed="replace" if replace else "add" if add else None,
        mask=_words(mask),
        show=_words(show),
    )
    destination = Destination.find(root, report)
    draft, stored, new_spec = destination.take(options, dry_run)
    outcome = [] if dry_run else ["", *outcome_lines(destination, draft, stored, new_spec)]
    return Imported(
        report=destination.report,
        run=stored,
        cells=list(dict.fromkeys(placement.cell for file in draft.files for placement in file.entry.placements)),
        skipped=draft.reading.bad,
        summary="\n".join((*grouping_lines(draft), *outcome)),
    )


def load(report: str, *, project: AnyPath = ".", run: str | None = None) -> Results:
    """A report's results as its page has them, or with `run` those of that run alone. Every file's hash is checked."""
    root = Project.here(project)
    return Results(root, load_report(root, report) if run is None else load_run(root, load_spec(root, report), run))


def build(*, project: AnyPath = ".", trust_config: bool = False) -> Built:
    """Renders every report, and builds the site. `trust_config` lets mkdocs.yml run hooks, plugins and overrides."""
    from benchproof.report.site.stamp import FOLDER
    from benchproof.report.site.unchanged import LastBuild
    from benchproof.scaffold import ensure_site

    written = ensure_site(root := Project.here(project))
    # A trusted configuration can bring code, and read files that are not hashed.
    last = None if trust_config else LastBuild(root)
    if not (last and last.stands()):
        from benchproof.report.site.build import replace_site
        from benchproof.report.site.render import render, write_pages

        write_pages(root, rendering := render(root))
        replace_site(root, rendering, trust_config)
        if last:
            last.note()
    pages = {name: root.site / FOLDER / name / "index.html" for name in root.reports()}
    return Built(site=root.site, pages=pages, written=written)


def _prepare(
    project: Project,
    report: str,
    only: list[str],
    overrides: list[str],
    extended: Sequence[StoredRun] = (),
    added: int = 0,
) -> tuple["Preparation", Masker, list[Limitation], list[str]]:
    """All the checks that `plan` and `run` share, those of the analysis included.

    An extension adds `added` rounds to the runs `extended`.
    """
    from benchproof.engines.validate import unknown_drivers
    from benchproof.measure.checks.suite import added_checks
    from benchproof.measure.run.plan import Only
    from benchproof.measure.run.preparation import Preparation

    file = load_spec(project, report, overrides, unknown_drivers, added_checks)
    masker = spec_masker(file, project.root)
    with _masked_errors(masker):
        rule = Extension(added, [run.manifest for run in extended]) if extended else _rule(project, file)
        prepared = Preparation(project, file, Only.parse(file.spec, only), rule, extended)
        stored, around = load_runs(project, file), Surroundings(Loader(project).lenders(file))
        with file.naming():
            figures = cache(lambda: {f.figure.metric for f in gather_experiment(file, stored, None, around).figures})
            awaited = review(file.spec, figures)
        manifest, rounds = prepared.rehearse()
        return prepared, masker, foresee(file, masker.record(manifest), rounds, stored, around), awaited


def _rule(project: Project, file: SpecFile) -> FixedRounds | Sequential:
    spec = file.spec
    if spec.max_rounds is None or spec.max_rounds <= spec.rounds:
        return FixedRounds(spec.rounds)
    return Sequential(spec.rounds, spec.max_rounds, partial(load_run, project, file), why_stopped)


def _binding(variant: Variant) -> str:
    if not variant.follows:
        return f"from run {variant.run}"
    return f"from the last {f'{variant.run_count} comparable runs' if variant.run_count > 1 else 'comparable run'}"


@contextmanager
def _masked_errors(masker: Masker) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(masker.text(str(error))) from None


def _words(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _pairs(given: Mapping[str, Any] | Iterable[str], quote: bool = True) -> list[str]:
    """As `--set` takes them. Values go as JSON, which is YAML too, so that each keeps its type."""
    if not isinstance(given, Mapping):
        return _words(given)
    return [f"{key}={json.dumps(value, default=_plain) if quote else value}" for key, value in given.items()]


def _plain(value: Any) -> Any:
    """A notebook's numbers and lists are often NumPy's."""
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, range) else str(value)


def _from_here(project: Project, path: AnyPath) -> Path:
    """Messages repeat a path as it was given, where that can be done."""
    return Path(path) if project.root == Path.cwd().resolve() else Path(path).resolve()
