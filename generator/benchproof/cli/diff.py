"""`benchproof diff`."""

from pathlib import Path

import click


@click.command()
@click.argument("first", metavar="RUN", type=click.Path(path_type=Path))
@click.argument("second", metavar="RUN", type=click.Path(path_type=Path))
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="NAME[=NAME]",
    help="Only this variant, or one of the first run against one of the second. Default: those of the same name.",
)
@click.option("--all", "everything", is_flag=True, help="Give every figure, cause, setting and limitation.")
def diff(first: Path, second: Path, variants: tuple[str, ...], everything: bool) -> None:
    """Tell what moved from one run to another, why, and what differed in the set-up.

    Each RUN is a run's folder, as `list` gives it. They may be of different reports or projects, measured or imported.
    """
    from benchproof.report.diff import diff_runs
    from benchproof.report.synopsis.screen import diff_screen

    click.echo(diff_screen(diff_runs(first, second, variants), everything=everything), nl=False)
