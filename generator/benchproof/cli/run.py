"""`benchproof run`."""

import sys

import click

from benchproof.cli.options import Duration, only_option, set_option


@click.command()
@click.argument("report")
@click.option("--resume", is_flag=True, help="Finish the last run, without repeating its finished rounds.")
@click.option("--extend", type=int, metavar="N", help="Add N rounds to the last run, as a new one that pools with it.")
@only_option
@set_option
@click.option(
    "--time-limit",
    type=Duration(),
    metavar="T",
    help="Begin no round that won't be whole for every variant within T, such as 3h30m.",
)
def run(
    report: str,
    resume: bool,
    extend: int | None,
    only: tuple[str, ...],
    overrides: tuple[str, ...],
    time_limit: float | None,
) -> None:
    """Measure a spec into a new run."""
    from benchproof import api
    from benchproof.cli.summary import print_summary
    from benchproof.measure.run.resume import advice

    done = api.run(report, only=only, overrides=overrides, time_limit_s=time_limit, resume=resume, extend=extend)
    click.echo(f"Stored in runs/{done.report}/{done.run}. `benchproof build` makes its page.\n")
    print_summary(done.results.analysis)
    if done.stop_reason:
        click.echo(f"\nThe run is not whole: {done.stop_reason}. {advice(done.report)}", err=True)
    if done.failures:
        click.echo(f"\nThe run had failures. The first: {done.failures[0]}", err=True)
        sys.exit(1)
