"""`benchproof publish`."""

import click

from benchproof.cli.site import trust_option
from benchproof.cli.verify import verify_runs


@click.command()
@click.argument("version")
@click.option("--push", is_flag=True, help="Push the gh-pages branch to origin.")
@click.option("--force", is_flag=True, help="Replace a version that exists.")
@trust_option
def publish(version: str, push: bool, force: bool, trust_config: bool) -> None:
    """Verify, build, and add a version to the gh-pages branch."""
    from benchproof.project import Project
    from benchproof.report.site.publish import publish

    project = Project.here()
    verify_runs(project)
    done = publish(project, version, push, force, trust_config)
    for difference in done.published.differences:
        click.echo(f"Since {done.published.previous}: {difference}. The home page says so.")
    role = " as latest" if done.is_latest else ""
    click.echo(f"Added {version}{role} to gh-pages, which now holds {done.site_mb:.1f} MB.")
    click.echo("Pushed to origin." if push else "To put it online, run `git push origin gh-pages`.")
