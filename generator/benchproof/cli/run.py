"""`benchproof run`."""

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
    from benchproof.cli.summary import finish_run

    done = api.run(report, only=only, overrides=overrides, time_limit_s=time_limit, resume=resume, extend=extend)
    finish_run(done)
