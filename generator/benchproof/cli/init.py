"""`benchproof init`."""

import shlex
from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--pull-requests",
    is_flag=True,
    help="In place of a site, write a spec and GitHub workflows that measure each pull request against its base, and "
    "comment on it.",
)
def init(folder: Path, pull_requests: bool) -> None:
    """Start a report project. Files that exist are kept."""
    from benchproof.project import Project
    from benchproof.scaffold import SOURCE_FILE, installed_from, start_project, start_pull_request_check

    folder.mkdir(parents=True, exist_ok=True)
    start = start_pull_request_check if pull_requests else start_project
    written = start(Project(folder.resolve()))
    click.echo("\n".join(f"Wrote {folder / name}" for name in written) or "Nothing was missing.")
    if SOURCE_FILE in written and not installed_from():
        click.echo(f"\nFor the workflows, put benchproof's git address in {folder / SOURCE_FILE}.")
    if ".github/workflows/pages.yml" in written and not installed_from():
        click.echo(
            "\nFor the workflow, set the GitHub repository variable BENCHPROOF_SOURCE to benchproof's git address."
        )
    if "specs/pull-request.yml" in written:
        click.echo(
            "\nNext:\n"
            "  Write serve.sh, which starts your server on the port that it is given.\n"
            "  Put your model, load and limits in specs/pull-request.yml.\n"
            "  Merge these files into the default branch. Pull requests after that are measured."
        )
    if "specs/example.yml" in written:
        steps = ([f"cd {shlex.quote(str(folder))}"] if folder != Path() else []) + [
            "benchproof run example",
            "benchproof serve",
        ]
        click.echo("\nNext:\n" + "\n".join(f"  {step}" for step in steps))
