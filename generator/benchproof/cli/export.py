"""`benchproof export`."""

import sys

import click


@click.command()
@click.argument("report")
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "csv", "markdown", "html", "summary"]),
    help="Default: json, or csv for the table of requests. html is one file that works offline, and summary is a few "
    "lines for a chat.",
)
@click.option(
    "--table",
    type=click.Choice(
        [
            "cells",
            "rounds",
            "probes",
            "comparisons",
            "requests",
            "history",
            "shifts",
            "decisions",
            "check_comparisons",
            "flips",
        ]
    ),
    default="cells",
    show_default=True,
    help="The table that CSV gives.",
)
def export(report: str, form: str | None, table: str) -> None:
    """Print the analysed report, or an article as one HTML file.

    REPORT is a report's name, or an article's: NAME, or specs/articles/NAME.md where a report has that name too.
    """
    from benchproof import api
    from benchproof.project import Project
    from benchproof.report.export.tables import columns_when_empty, export_json, write_csv

    if table == "requests" and form not in (None, "csv"):
        raise click.UsageError("The table of requests is given only as CSV. The runs have them as JSON.")
    if article := (project := Project.here()).article_path(report):
        from benchproof.report.export.single_file import article_html

        if form not in (None, "html") or table != "cells":
            raise click.UsageError("An article is exported only as HTML. For its data, export the reports it cites.")
        click.echo(article_html(project, article), nl=False)
        return
    results = api.load(report)
    if form == "markdown":
        from benchproof.report.export.summaries import report_markdown

        click.echo(report_markdown(results.analysis), nl=False)
    elif form == "summary":
        from benchproof.report.synopsis.chat import chat_summary

        click.echo(chat_summary(results.analysis), nl=False)
    elif form == "html":
        click.echo(results.html(), nl=False)
    elif form == "csv" or table == "requests":
        write_csv(results.rows(table), sys.stdout, columns_when_empty(table))
    else:
        click.echo(export_json(results.analysis).decode(), nl=False)
