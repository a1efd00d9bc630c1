"""`benchproof verify`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from benchproof.cli.site import trust_option
from benchproof.errors import InputError, IntegrityError

if TYPE_CHECKING:
    from benchproof.project import Project

_FILES_SHOWN = 40


@click.command()
@click.argument("report", required=False)
@click.option(
    "--site",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also rebuild the site, and compare it byte for byte with the site in this folder.",
)
@trust_option
def verify(report: str | None, site: Path | None, trust_config: bool) -> None:
    """Check every run against its hashes, and name any file that has changed."""
    from benchproof.project import Project

    project = Project.here()
    verify_runs(project, report)
    if site:
        _verify_site(project, site, trust_config)


def verify_runs(project: "Project", report: str | None = None) -> None:
    from benchproof.record.reader import run_folders
    from benchproof.record.verify import audit
    from benchproof.report.site.git.repository import Repository
    from benchproof.spec.load import load_spec
    from benchproof.text.wording import count

    specs = project.reports()
    names = (
        [project.spec_path(report).stem] if report else sorted({*specs, *(f.name for f in run_folders(project.runs))})
    )
    if not names:
        raise InputError("This folder has no specs and no runs. Change to a project's folder.")
    faults = []
    repository = Repository(project.root)
    lost = repository.lost_runs()
    if repository.is_shallow():
        click.echo(
            "This clone is shallow, so a run that an earlier commit deleted may go unseen. "
            "Run `git fetch --unshallow`, or in a workflow, check out with `fetch-depth: 0`."
        )
    names += [] if report else sorted(lost.keys() - set(names))
    for name in names:
        found = audit(
            project.inside(project.runs / name), load_spec(project, name).spec.runs.exclude if name in specs else ()
        )
        faults += found.faults
        notes = found.notes + ([f"runs/{name}: it has no spec, so no page shows it."] if name not in specs else [])
        notes += [
            f"runs/{name}/{run}: git's history has this run, and the tree lacks it." for run in lost.get(name, ())
        ]
        files = sum(len(run.sums) for run in found.runs)
        outcome = count(len(found.faults), "fault") if found.faults else "all match their hashes"
        click.echo("\n".join((*notes, f"{name}: {count(len(found.runs), 'run')}, {count(files, 'file')}, {outcome}")))
    if faults:
        raise IntegrityError("\n".join(faults))


def _verify_site(project: "Project", site: Path, trust_config: bool) -> None:
    from benchproof.report.site.reproduce import check_site

    check = check_site(project, site, trust_config)
    if not check.differing:
        if check.other_tools:
            click.echo(f"{site}: it matches. Every page is identical to a new build, though the tools differ:")
            click.echo("\n".join(f"  {line}" for line in check.other_tools))
        else:
            click.echo(f"{site}: all {check.files} files are identical to a new build")
        return
    rest = len(check.differing) - _FILES_SHOWN
    lines = [*check.differing[:_FILES_SHOWN], *([f"and {rest} more files"] if rest > 0 else []), "", check.cause]
    raise IntegrityError("\n".join((*lines, *(f"  {line}" for line in (*check.other_data, *check.other_tools)))))
