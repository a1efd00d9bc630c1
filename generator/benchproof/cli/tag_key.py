"""`benchproof tag-key`."""

import click


@click.command("tag-key")
def tag_key() -> None:
    """Print the key with which this machine hashes private values.

    Set BENCHPROOF_TAG_KEY to it on other machines, such as a CI runner, so that their runs can be compared with this
    machine's. Keep it secret: anyone who has it can test guesses at a private value."""
    from benchproof.record.tags import Tagger

    click.echo(Tagger().key.hex())
