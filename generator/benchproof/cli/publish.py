"""`benchproof publish`."""

import click

from benchproof.cli.site import trust_option
from benchproof.cli.verify import verify_runs


@click.command()
@click.argument("version")
@click.option("--push", is_flag=True, help="Push the gh-pages branch to origin.")
@click.option("--force", is_flag=True, help="Replace a version that exists.")
@click.option(
    "--latest/--no-latest",
    "as_latest",
    default=None,
    help="Whether the site opens at this version. Default: yes, unless its number or its commit is older than "
    "the latest version's.",
)
@click.option(
    "--private",
    is_flag=True,
    help="Copy every raw file into the site, because readers can't open the repository. With --push, "
    "benchproof finds this out from GitHub.",
)
@trust_option
def publish(version: str, push: bool, force: bool, as_latest: bool | None, private: bool, trust_config: bool) -> None:
    """Verify, build, and add a version to the gh-pages branch."""
    from benchproof.project import Project
    from benchproof.report.cores import using_all_cores
    from benchproof.report.site.publish import prepare

    project = Project.here()
    verify_runs(project)
    with using_all_cores():
        ready = prepare(
            project, version, fetch=push, force=force, as_latest=as_latest, private=private, trust_config=trust_config
        )
    click.echo("\n".join(ready.contents))
    for difference in ready.published.differences:
        click.echo(f"Since {ready.published.previous}: {difference}. The home page says so.")
    # Up to here no branch has moved, and nothing has left this machine.
    ready.branch.move_to(ready.commit, push)
    role = "" if ready.why_not_latest else " as latest"
    click.echo(f"Added {version}{role} to gh-pages, which now holds {ready.site_mb:.1f} MB.")
    if ready.why_not_latest:
        click.echo(f"It is not the latest: {ready.why_not_latest}. To make it so, run this again with --latest.")
    click.echo("Pushed to origin." if push else "To put it online, run `git push origin gh-pages`.")
