"""`benchproof run`."""

import click

from benchproof.cli.options import Duration, only_option, set_option


@click.command()
@click.argument("report")
@click.option("--resume", is_flag=True, help="Finish the last run, without repeating its finished rounds.")
@click.option("--extend", type=int, metavar="N", help="Measure N more rounds, and pool them with the last run.")
@only_option
@set_option
@click.option(
    "--time-limit",
    type=Duration(),
    metavar="T",
    help="Stop within T, such as 3h30m. A round starts only if every variant is likely to finish it in time.",
)
def run(
    report: str,
    resume: bool,
    extend: int | None,
    only: tuple[str, ...],
    overrides: tuple[str, ...],
    time_limit: float | None,
) -> None:
    """Measure what a spec describes, and store the results as a new run."""
    from benchproof import api
    from benchproof.cli.summary import finish_run

    done = api.run(report, only=only, overrides=overrides, time_limit_s=time_limit, resume=resume, extend=extend)
    finish_run(done)
