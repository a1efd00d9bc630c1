"""`benchproof render`, `build` and `serve`."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from benchproof.project import Project

trust_option = click.option(
    "--trust-config",
    is_flag=True,
    envvar="BENCHPROOF_TRUST_CONFIG",
    help="Let mkdocs.yml run hooks, plugins and theme overrides.",
)


@click.command()
def render() -> None:
    """Write the pages of every report and article into docs/reports/."""
    from benchproof.project import ARTICLES
    from benchproof.report.cores import using_all_cores
    from benchproof.report.site.render import render, write_pages

    project = _project_with_site()
    with using_all_cores():
        write_pages(project, rendering := render(project))
    folders = (*rendering.reports, *(f"{ARTICLES}/{name}" for name in project.articles()))
    pages = (project.show(project.pages / folder / "index.md") for folder in folders)
    click.echo("\n".join(f"Wrote {page}" for page in pages) or "There are no reports.")


@click.command()
@trust_option
def build(trust_config: bool) -> None:
    """Render the pages, and build the site into site/."""
    from benchproof import api
    from benchproof.project import ARTICLES, FOLDER, Project
    from benchproof.report.cores import using_all_cores

    with using_all_cores():
        built = api.build(trust_config=trust_config)
    _say_written(built.written)
    _warn_of_stray_references(project := Project.here())
    articles = (built.site / FOLDER / ARTICLES / name / "index.html" for name in project.articles())
    click.echo("".join(f"Built {project.show(page)}\n" for page in (*built.pages.values(), *articles)), nl=False)
    click.echo(f"The site is in {project.show(built.site)}/. To read it, run `benchproof serve`.")


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=8123, show_default=True, help="The port, on loopback.")
@trust_option
def serve(port: int, trust_config: bool) -> None:
    """Preview the site, building it again on every change."""
    from benchproof.report.site.preview import preview

    try:
        preview(_project_with_site(), port, trust_config, lambda message: click.echo(message, err=True))
    except KeyboardInterrupt:
        click.echo(err=True)


def _project_with_site() -> "Project":
    from benchproof.project import Project
    from benchproof.scaffold import ensure_site

    _say_written(ensure_site(project := Project.here()))
    _warn_of_stray_references(project)
    return project


def _warn_of_stray_references(project: "Project") -> None:
    from benchproof.report.site.user_pages import stray_references

    for warning in stray_references(project):
        click.echo(f"Warning: {warning}", err=True)


def _say_written(names: list[str]) -> None:
    if names:
        click.echo(f"Wrote {', '.join(names)}", err=True)
