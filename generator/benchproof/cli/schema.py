"""`benchproof schema`."""

import click


@click.command()
def schema() -> None:
    """Print the spec's JSON Schema, for editors. It has the keys of any checks that other packages add."""
    from benchproof.measure.checks.suite import added_checks
    from benchproof.spec.schema import schema_text

    click.echo(schema_text(added_checks()), nl=False)
