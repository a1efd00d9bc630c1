"""The pages behind the numbers: each cell's rounds, and each run's launches and files."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from benchproof.analysis.reduce.cells import CellResult, Sweep
from benchproof.analysis.reduce.runs import Result, Run
from benchproof.record import layout
from benchproof.record.secrets import MASK
from benchproof.record.types import Cell, Launch
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import Picture
from benchproof.report.pages.sections.history import figures_by_run
from benchproof.report.pages.sections.sources import ROLES, source_name
from benchproof.report.pages.tables import TURN_METRICS, heading, numbers, part_metrics, some_turns, valid_share
from benchproof.report.words import phrases
from benchproof.text import wording

MOST_COLUMNS = 6
MOST_FILES_LEFT_OUT = 1000  # of the runs that a page leaves out, the site holds this many files
_MAIN_FILES = (layout.MANIFEST, layout.SPEC, layout.JOURNAL)


@dataclass(frozen=True)
class CellTrace:
    title: str
    anchor: Md
    figures: Md
    files: Md
    probes: Md
    notes: list[str]
    timelines: list[Picture]
    slices: Md


@dataclass(frozen=True)
class RoundsPage:
    title: str
    results: Md
    has_requests: bool
    has_summaries: bool
    cells: list[CellTrace]


@dataclass(frozen=True)
class RunTrace:
    id: str
    anchor: Md
    summary: str
    figures: Md  # its part in the report's histories
    files: Md
    launches: Md
    engine_settings: list[tuple[str, Md]]
    other_files: Md
    withheld: str  # which of its files the site lacks
    elsewhere: Md


def rounds_pages(folder: ReportFolder, sweep: Sweep, timelines: dict[Cell, list[Picture]]) -> dict[str, RoundsPage]:
    report, pages = folder.report, {}
    by_page: dict[str, list[CellResult]] = {}
    for cell in report.sweeps[sweep]:
        by_page.setdefault(folder.links.rounds_page(cell.cell), []).append(cell)
    for number, (place, cells) in enumerate(by_page.items(), 1):
        title = report.spec.sweep_title(*sweep) + (f", part {number}" if len(by_page) > 1 else "")
        traces = [_cell(folder, cell, report.main_metrics[sweep], timelines.get(cell.cell, [])) for cell in cells]
        recorded = {result.reduced.evidence == "requests" for cell in cells for result in cell.timed or cell.results}
        results = folder.links.results(sweep, "its results")
        pages[place] = RoundsPage(title, results, True in recorded, False in recorded, traces)
    return pages


def run_traces(folder: ReportFolder) -> list[RunTrace]:
    """A shown round's file is linked beside its figures. Other files are listed here, newest run first."""
    linked = {(sent.run, sent.file) for cell in folder.report.cells for sent in (*cell.results, *cell.timed)}
    room, traces, figures = MOST_FILES_LEFT_OUT, [], figures_by_run(folder.report)
    for run in reversed(folder.report.selection.roles):
        names = [name for name in run.sums if name not in _MAIN_FILES and (run, name) not in linked]
        if run not in folder.report.selection.used:
            room -= len(names)
        has_room = room >= 0 or run in folder.report.selection.used
        traces.append(_run(folder, run, figures.get(run, Md("")), names if has_room else None))
    return traces


def _cell(folder: ReportFolder, cell: CellResult, main: list[str], timelines: list[Picture]) -> CellTrace:
    results, links = cell.results, folder.links
    names = Column("Round", [result.header.number or "median" for result in results], numeric=True)
    # A summary's few figures all fit; of a full record's, the CSV and the raw file have the rest.
    others = [
        name for name in folder.report.shown_metrics(cell) if name not in (*main, "requests", "completed", "failed")
    ]
    metrics = [*main, *(others if len(main) + len(others) <= MOST_COLUMNS + 2 else ["duration_s"])]
    figures = md.table(
        names,
        *(Column(heading(m), numbers(m, [result.reduced.values.get(m) for result in results]), True) for m in metrics),
        Column("Valid", [valid_share(result.get("requests"), result.get("completed")) for result in results], True),
        Column("Failures", [_failures(result) for result in results]),
        Column("Status", [result.header.status or "" for result in results]),
    )
    files = md.table(
        names,
        Column("Raw file and SHA-256", [_raw(folder, result) for result in results]),
        Column("Run", [md.stacked(links.run(r.run), r.header.launch if r.run.measured else "") for r in results]),
        Column("Source and SHA-256", [_source(folder, result) for result in results]),
        Column("Prompts", [md.code(mark[:12]) if (mark := result.header.fingerprint) else None for result in results]),
    )
    notes = [f"Round {result.header.number}: {note}" for result in results for note in _notes(result)]
    title = ", ".join(filter(None, (phrases.variant(folder.report, cell), phrases.point(cell.cell))))
    anchor = Md(links.anchor(cell.cell))
    return CellTrace(title, anchor, figures, files, _probes(folder, cell), notes, timelines, _slices(folder, cell))


def _slices(folder: ReportFolder, cell: CellResult) -> Md:
    """Each round's figures for the parts of a mix, or for a conversation's turns."""
    named = {folder.report.spec.workload_title(name): part for name, part in cell.parts.items()}
    slices = named or {str(number): cell.turns[number] for number in some_turns(cell)}
    rows = [(name, result) for name, one in slices.items() for result in one.rounds]
    return md.table(
        Column("Part" if named else "Turn", [name for name, _ in rows]),
        Column("Round", [one.header.number for _, one in rows], numeric=True),
        *(
            Column(heading(m), numbers(m, [one.reduced.values.get(m) for _, one in rows]), numeric=True)
            for m in (part_metrics([cell]) if named else TURN_METRICS)
        ),
        Column("Valid", [valid_share(one.get("requests"), one.get("completed")) for _, one in rows], True),
    )


def _probes(folder: ReportFolder, cell: CellResult) -> Md:
    sent = [sent for result in cell.rounds for sent in result.probes]
    probes = [probe for result in cell.rounds if result.search for probe in result.search.probes]
    metrics = ("slo_attainment", "ttft_p50_ms", "tpot_p50_ms")
    return md.table(
        Column("Round", [one.header.number for one in sent], numeric=True),
        Column("Probe at", [f"{probe.load:g}" for probe in probes], numeric=True),
        Column("Passed", ["yes" if probe.passed else "no" for probe in probes]),
        *(Column(heading(m), numbers(m, [one.reduced.values.get(m) for one in sent]), True) for m in metrics),
        Column("Valid", [valid_share(one.get("requests"), one.get("completed")) for one in sent], True),
        Column("Raw file and SHA-256", [_raw(folder, one) for one in sent]),
    )


def _raw(folder: ReportFolder, result: Result) -> Md:
    return md.stacked(folder.links.raw(result.run, result.file), md.digest(result.run.sums.get(result.file)))


def _failures(result: Result) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in result.reduced.failures.items())


def _source(folder: ReportFolder, result: Result) -> Md | None:
    source = next((source for source in result.run.manifest.sources if source.name == result.header.source), None)
    return md.stacked(source_name(folder, result.run, source), md.digest(source.sha256)) if source else None


def _notes(result: Result) -> list[str]:
    unread = [f"{wording.title(f.metric)}: {f.note}" for f in result.header.figures if f.note and f.label is None]
    error = result.reduced.first_error
    return [
        *result.header.notes,
        *unread,
        *result.reduced.contradictions,
        *([f"first error: {error}"] if error else []),
    ]


def _run(folder: ReportFolder, run: Run, figures: Md, other_files: list[str] | None) -> RunTrace:
    links, manifest, used = folder.links, run.manifest, run in folder.report.selection.used
    state = "finished" if run.finished else "did not finish"
    role = ROLES[folder.report.selection.roles[run]]
    first_launches = {launch.variant: launch for launch in reversed(manifest.launches) if launch.engine_settings}
    main_files = [name for name in _MAIN_FILES if name in run.sums and other_files is not None]
    rest = md.join(" ", ("The files that it lists are in the project, under", md.code(links.folder(run))))
    return RunTrace(
        id=links.run_name(run),
        anchor=Md(links.run_anchor(run)),
        summary=f"{manifest.kind.capitalize()} {manifest.started[:19].replace('T', ' ')} UTC; {state}; {role}.",
        figures=figures,
        files=md.join(", ", (links.raw(run, name) for name in (*main_files, layout.SUMS))),
        launches=_launches(folder, run) if used and run.measured else Md(""),
        engine_settings=[(name, _engine_settings(launch)) for name, launch in sorted(first_launches.items()) if used],
        other_files=md.long_list(", ", (links.raw(run, name) for name in other_files or ())),
        withheld=wording.listing([name for name in run.sums if links.is_withheld(run, name)], 6),
        elsewhere=rest if other_files is None else Md(""),
    )


def _launches(folder: ReportFolder, run: Run) -> Md:
    launches = run.manifest.launches
    return md.table(
        Column("Launch", [launch.id for launch in launches]),
        Column(
            "Command",
            [md.join("<br>", _commands(launch)) or launch.mode for launch in launches],
        ),
        Column(md.stacked("Ready after", "s"), [wording.fixed(launch.startup_s, 1) for launch in launches], True),
        Column(
            "Log", [md.join(" ", (folder.links.raw(run, log, "log") for log in launch.logs)) for launch in launches]
        ),
        Column("Notes", [" ".join(filter(None, (launch.error, *launch.notes))) for launch in launches]),
    )


def _commands(launch: Launch) -> Iterator[Md]:
    named = len(launch.processes) > 1 or any(process.host for process in launch.processes)
    for words, process in zip_longest(launch.commands, launch.processes if named else ()):
        where = process and process.name + (f", on host {process.host.id[-6:]}" if process.host else "") + ":"
        yield md.join(" ", (where or "", md.code(shlex.join(words))))
    for path, digest in launch.files.items():
        if not path.startswith(f"{MASK}-"):
            yield md.join(" ", ("SHA-256 of", md.code(path), md.code(digest)))
    for path in launch.outputs:
        if not path.startswith(f"{MASK}-"):
            yield md.join(" ", ("Not hashed, since it was written during the launch:", md.code(path)))


def _engine_settings(launch: Launch) -> Md:
    pairs = (
        md.join(" ", (md.code(key), wording.setting(value)[:200])) for key, value in launch.engine_settings.items()
    )
    return md.join(" · ", pairs)
