"""`benchproof convert`."""

import sys

import click

from benchproof.errors import InputError

MAX_SCRIPT_MB = 1


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def convert(command: tuple[str, ...]) -> None:
    """Turn a server's or a benchmark's command line into a spec.

    It reads the commands of vLLM, SGLang, llama.cpp, TensorRT-LLM and AIPerf. Put `--` before COMMAND. Quote it to give
    several commands, or give `-` to read a script from standard input. Nothing is run, and no project is needed. Flags
    that can't be converted are listed on standard error, and in the spec's comments."""
    from benchproof.convert import conversion
    from benchproof.convert.commands.script import as_script

    converted = conversion.convert(_piped() if command == ("-",) else as_script(command))
    click.echo(converted.spec, nl=False)
    click.echo(converted.remarks, nl=False, err=True)


def _piped() -> str:
    from benchproof.text import textfile

    data = sys.stdin.buffer.read(MAX_SCRIPT_MB * 2**20 + 1)
    if len(data) > MAX_SCRIPT_MB * 2**20:
        raise InputError(f"Standard input is over the limit of {MAX_SCRIPT_MB} MB.")
    return textfile.decode(data, "standard input")
