"""`benchproof plan`."""

import click

from benchproof.cli.options import only_option, set_option


@click.command()
@click.argument("report")
@only_option
@set_option
def plan(report: str, only: tuple[str, ...], overrides: tuple[str, ...]) -> None:
    """Validate a spec, and show what it will run and how long that will take."""
    from benchproof import api
    from benchproof.cli.plan_text import plan_lines

    click.echo("\n".join(plan_lines(api.plan(report, only=only, overrides=overrides))))
