"""`benchproof init`."""

import shlex
from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Start a report project. Files that exist are kept."""
    from benchproof.project import Project
    from benchproof.scaffold import installed_from, start_project

    folder.mkdir(parents=True, exist_ok=True)
    written = start_project(Project(folder.resolve()))
    click.echo("\n".join(f"Wrote {folder / name}" for name in written) or "Nothing was missing.")
    if ".github/workflows/pages.yml" in written and not installed_from():
        click.echo(
            "\nFor the workflow, set the GitHub repository variable BENCHPROOF_SOURCE to benchproof's git address."
        )
    if "specs/example.yml" in written:
        steps = ([f"cd {shlex.quote(str(folder))}"] if folder != Path() else []) + [
            "benchproof run example",
            "benchproof serve",
        ]
        click.echo("\nNext:\n" + "\n".join(f"  {step}" for step in steps))
