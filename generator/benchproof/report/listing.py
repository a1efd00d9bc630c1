"""A project's reports and runs, as lines for a terminal. What can't be read is told of, and hides nothing else."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchproof.analysis.select.attempts import Attempt
from benchproof.errors import BenchproofError, InputError
from benchproof.project import Project
from benchproof.record.reader import StoredRun, in_order, run_folders
from benchproof.record.verify import audit_run
from benchproof.report.load import Loader
from benchproof.report.retractions import retractions_in_words
from benchproof.report.words.report import Report
from benchproof.report.words.verdicts import certainty_words
from benchproof.spec.load import load_spec
from benchproof.text import wording
from benchproof.text.terminal import clipped, columns

WIDTH = 110
_SENTENCE_CHARS = 300
_CLAIMS = {"fails": "failed", "not-shown": "not shown", "holds": "held"}


def list_project(project: Project, only: str | None, most_runs: int | None) -> Iterator[list[str]]:
    """The lines of each report in turn, and then of the folders of runs that no spec names."""
    folders = [folder.name for folder in run_folders(project.runs)]
    try:
        specs = project.reports()
    except InputError as error:
        yield _wrapped(f"No spec can be read: {error}")
        yield from ([clipped(name, WIDTH), *_runs(project, name, None, most_runs)] for name in folders)
        return
    names = [*specs, *(name for name in folders if name not in specs)]
    if only:
        names = [only if only in names else project.spec_path(only).stem]
    if not names:
        raise InputError("This folder has no specs and no runs. Start a project with `benchproof init`.")
    loader = Loader(project)
    for name in names:
        title, report, outcome = "", None, "It has no spec, so no page shows its runs."
        try:
            if name in specs:
                file = load_spec(project, name)
                title = file.spec.title
                report = loader.report(file)
                outcome = _outcome(report)
        except (BenchproofError, OSError) as error:
            first, *others = str(error).splitlines()
            outcome = f"It can't be shown: {first}" + (f" (`benchproof verify {name}` has more.)" if others else "")
        heading = clipped(f"{name}: {title}" if title not in ("", name) else name, WIDTH)
        yield [heading, *_wrapped(outcome, "  "), *_runs(project, name, report, most_runs)]


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(clipped(text, _SENTENCE_CHARS), WIDTH, initial_indent=indent, subsequent_indent=indent)


def _outcome(report: Report) -> str:
    if retractions := retractions_in_words(report):
        return str(retractions[0])
    if report.opening is None or report.headline is None:
        return "It has no conclusion." if report.attempts else f"Not run yet: `benchproof run {report.file.report}`."
    facts = (
        certainty_words(report.headline.support.certainty) if report.headline.is_graded else "",
        "simulated" if report.simulated else "",
        _counted([result.status for result in report.claims]),
    )
    told = wording.capitalised("; ".join(filter(None, facts)))
    return f"{report.opening.subject}. {told}." if told else f"{report.opening.subject}."


def _counted(statuses: Sequence[str]) -> str:
    """`1 claim failed, 2 held`."""
    counts = [(count, word) for status, word in _CLAIMS.items() if (count := Counter(statuses)[status])]
    return ", ".join(
        f"{count if index else wording.count(count, 'claim')} {word}" for index, (count, word) in enumerate(counts)
    )


def _runs(project: Project, name: str, report: Report | None, most: int | None) -> list[str]:
    """Newest first, after any that can't be read."""
    attempts = {one.run.id: one for one in report.attempts if one.report == name} if report else {}
    sound, rows = list[StoredRun](), list[tuple[str, ...]]()
    for folder in run_folders(project.runs / name):
        if isinstance(found := _opened(folder), StoredRun):
            sound.append(found)
        else:
            rows.append((clipped(project.show(folder), WIDTH), "", "", "unreadable", clipped(found, WIDTH)))
    is_retracted = bool(report and report.file.retraction)
    for run in in_order(sound)[::-1][:most]:
        manifest, attempt = run.manifest, attempts.get(run.id)
        date = (manifest.measured_on or manifest.started)[:10]
        time = manifest.started[11:16] if manifest.kind == "measured" else ""
        state, outcome = ("retracted", "") if is_retracted else (_state(run, attempt), _run_outcome(attempt))
        cells = (project.show(run.folder), f"{date} {time}", manifest.kind, state, outcome)
        rows.append(tuple(clipped(cell, WIDTH) for cell in cells))
    lines = columns(rows)
    if most and len(sound) > most:
        lines.append(f"And {len(sound) - most:,} earlier: `benchproof list {clipped(name, WIDTH)}`.")
    return [f"  {line}" for line in lines]


def _opened(folder: Path) -> StoredRun | str:
    """The run, or the first thing that is wrong with it."""
    try:
        found = audit_run(folder)
    except (BenchproofError, OSError) as error:
        return str(error)
    return found.faults[0].removeprefix(f"runs/{folder.parent.name}/{folder.name}/") if found.faults else found.runs[0]


def _state(run: StoredRun, attempt: Attempt | None) -> str:
    state = run.manifest.status if run.closed else "running or killed"
    if attempt is None:
        return state
    return attempt.role if run.finished else f"{state}, {attempt.role}"


def _run_outcome(attempt: Attempt | None) -> str:
    if attempt is None:
        return ""
    failed = sum(sum(result.reduced.failures.values()) for own in attempt.run.results.values() for result in own)
    outcomes = (
        _counted([past.status for past in attempt.claims or ()]),
        wording.count(failed, "failed request") if failed else "",
        "an engine failed" if any(launch.error for launch in attempt.run.manifest.launches) else "",
    )
    return "; ".join(filter(None, outcomes))
