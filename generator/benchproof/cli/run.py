"""`benchproof run`."""

import sys

import click

from benchproof.cli.options import Duration, only_option, set_option


@click.command()
@click.argument("report")
@click.option("--resume", is_flag=True, help="Finish the last run, without repeating its finished rounds.")
@only_option
@set_option
@click.option(
    "--time-limit",
    type=Duration(),
    metavar="T",
    help="Begin no round that won't be whole for every variant within T, such as 3h30m.",
)
def run(report: str, resume: bool, only: tuple[str, ...], overrides: tuple[str, ...], time_limit: float | None) -> None:
    """Measure a spec into a new run."""
    from benchproof.analysis.report import analyse
    from benchproof.cli.summary import print_summary
    from benchproof.measure.run.resume import advice
    from benchproof.measure.run.runner import Order, run_report
    from benchproof.project import Project
    from benchproof.report.load import load_runs, naming

    project = Project.here()
    outcome = run_report(project, Order(report, overrides, only, time_limit, resume), sys.stderr)
    file = outcome.file
    click.echo(f"Stored in runs/{file.report}/{outcome.run}. `benchproof build` makes its page.\n")
    runs = load_runs(project, file)
    with naming(file):
        print_summary(analyse(file.spec, runs, only=outcome.run))
    if outcome.stop_reason:
        click.echo(f"\nThe run is not whole: {outcome.stop_reason}. {advice(file.report)}", err=True)
    if outcome.failures:
        click.echo(f"\nThe run had failures. The first: {outcome.failures[0]}", err=True)
        sys.exit(1)
