"""`benchproof tag-key`."""

import click


@click.command("tag-key")
def tag_key() -> None:
    """Print this machine's key for the tags of hidden values.

    Another machine, such as a CI runner, can compare its hidden values with this one's if it has the key in
    BENCHPROOF_TAG_KEY. Keep it secret: with it, a guess at a hidden value can be tested.
    """
    from benchproof.record.tags import Tagger

    click.echo(Tagger().key.hex())
