"""`benchproof import`."""

from pathlib import Path
from typing import Literal

import click

from benchproof.text.terminal import printable


@click.command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--report", required=True, metavar="REPORT", help="The report. If it has no spec, one is written.")
@click.option("--variant", metavar="NAME", help="The variant's name. It can cite a key in the files: `tp{tp}`.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A fact that the files don't state.")
@click.option(
    "--where", multiple=True, metavar="KEY=VALUE", help="With no PATH: mend only these results. KEY can be file or run."
)
@click.option("--pattern", metavar="PATTERN", help="Facts from each path: `{variant}/c{concurrency}-r{round}.json`.")
@click.option("--map", "map_", metavar="FILE", type=click.Path(path_type=Path), help="Read the files through a map.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, if the files don't show it.")
@click.option(
    "--date-order", type=click.Choice(["day-first", "month-first"]), help="How to read 05/01/2026, if no date shows it."
)
@click.option("--hash-only", is_flag=True, help="Record each file's SHA-256, and keep nothing else of it.")
@click.option("--skip-bad", is_flag=True, help="Import the files that can be read, and name the others on the page.")
@click.option("--replace", is_flag=True, help="A file that has changed since its last import corrects that import.")
@click.option("--add", is_flag=True, help="A file that has changed since its last import is a new measurement.")
@click.option("--dry-run", is_flag=True, help="Print how the files would be grouped, and write nothing.")
@click.option("--mask", multiple=True, metavar="NAME", help="A key or a column whose values are secret.")
@click.option("--show", multiple=True, metavar="NAME", help="A key or a column whose values are no secret.")
def import_(
    paths: tuple[Path, ...],
    report: str,
    variant: str | None,
    settings: tuple[str, ...],
    where: tuple[str, ...],
    pattern: str | None,
    map_: Path | None,
    decimal: Literal["point", "comma"] | None,
    date_order: Literal["day-first", "month-first"] | None,
    hash_only: bool,
    skip_bad: bool,
    replace: bool,
    add: bool,
    dry_run: bool,
    mask: tuple[str, ...],
    show: tuple[str, ...],
) -> None:
    """Turn other tools' result files, or folders of them, into a new run.

    With no PATH, --set and --variant mend that fact of the report's imports, and the page shows the correction.
    """
    from benchproof import api

    done = api.import_files(
        paths,
        report,
        variant=variant,
        settings=settings,
        where=where,
        pattern=pattern,
        map=map_,
        decimal=decimal,
        date_order=date_order,
        hash_only=hash_only,
        skip_bad=skip_bad,
        replace=replace,
        add=add,
        dry_run=dry_run,
        mask=mask,
        show=show,
    )
    for message in done.skipped.values():
        click.echo(f"Skipped {printable(message).splitlines()[0]}", err=True)
    click.echo(printable(done.summary))
    if done.run:
        _warn(done.report)


def _warn(report: str) -> None:
    """Tells now what the page would: what a history shows and the grave limitations, or why it can't be made."""
    from benchproof import api
    from benchproof.analysis.select.history import FEWEST_TO_SEARCH
    from benchproof.cli.summary import limitation_lines
    from benchproof.engines.hosts.occupancy import taking_turn
    from benchproof.errors import BenchproofError

    try:
        with taking_turn(f"an import into {report}"):
            analysis = api.load(report).analysis
    except BenchproofError as error:
        click.echo(f"\nThe run is stored, but its page can't be made yet.\n{printable(str(error))}", err=True)
        return
    if any(track.is_dated for track in analysis.tracks):
        told = [f"{finding}" for finding in analysis.findings if finding.conclusion.kind == "shift"][:1]
        click.echo("\n".join(["", *map(printable, told or [f"A search for shifts needs {FEWEST_TO_SEARCH} days."])]))
    if grave := [limitation for limitation in analysis.limitations if limitation.severity == "grave"]:
        click.echo("\n".join(["", "The page will state these grave limitations:", *limitation_lines(grave)]))
