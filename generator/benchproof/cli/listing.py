"""`benchproof list`."""

import click

RUNS_SHOWN = 5


@click.command("list")
@click.argument("report", required=False)
def list_reports(report: str | None) -> None:
    """List the reports and their latest runs, with their dates, states and outcomes.

    With REPORT, list all of that report's runs.
    """
    from benchproof.project import Project
    from benchproof.report.listing import list_project

    for index, lines in enumerate(list_project(Project.here(), report, None if report else RUNS_SHOWN)):
        click.echo("\n".join(("", *lines) if index else lines))
