"""`benchproof run`."""

import sys

import click


@click.command()
@click.argument("report")
def run(report: str) -> None:
    """Measure a spec into a new run."""
    from benchproof.analysis.report import analyse
    from benchproof.cli.summary import print_summary
    from benchproof.measure.runner import run_spec
    from benchproof.project import Project
    from benchproof.report.load import load_runs, naming
    from benchproof.spec.load import load_spec

    project = Project.here()
    file = load_spec(project, report)
    outcome = run_spec(project, file, sys.stderr)
    click.echo(f"Stored in runs/{file.report}/{outcome.run}. `benchproof build` makes its page.\n")
    runs = load_runs(project, file)
    with naming(file):
        print_summary(analyse(file.spec, runs, only=outcome.run))
    if outcome.failures:
        click.echo(f"\nThe run had failures. The first: {outcome.failures[0]}", err=True)
        sys.exit(1)
