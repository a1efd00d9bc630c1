"""`benchproof export`."""

import click


@click.command()
@click.argument("report")
@click.option("--format", "form", type=click.Choice(["json", "csv", "markdown"]), default="json", show_default=True)
@click.option(
    "--table",
    type=click.Choice(["cells", "rounds", "probes", "comparisons"]),
    default="cells",
    show_default=True,
    help="The table that CSV gives.",
)
def export(report: str, form: str, table: str) -> None:
    """Print the analysed report."""
    from benchproof.project import Project
    from benchproof.report.export.tables import export_data, export_json, to_csv
    from benchproof.report.load import load_report

    loaded = load_report(Project.here(), report)
    if form == "markdown":
        from benchproof.report.export.summaries import report_markdown

        click.echo(report_markdown(loaded), nl=False)
    else:
        click.echo(export_json(loaded) if form == "json" else to_csv(export_data(loaded)[table]), nl=False)
