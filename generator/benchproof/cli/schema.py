"""`benchproof schema`."""

from importlib.resources import files

import click


@click.command()
def schema() -> None:
    """Print the spec's JSON Schema, for editors."""
    click.echo((files("benchproof.spec") / "schema.json").read_text(encoding="utf-8"), nl=False)
