"""The `benchproof` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys
from importlib import import_module
from typing import Any

import click

from benchproof import __version__
from benchproof.cli.streams import guard_streams
from benchproof.errors import BenchproofError

# A command's name -> its module in this package, in the order of the help.
_COMMANDS = {
    "quick": "quick",
    "init": "init",
    "plan": "plan",
    "run": "run",
    "import": "imports",
    "convert": "convert",
    "list": "listing",
    "diff": "diff",
    "render": "site",
    "build": "site",
    "serve": "site",
    "export": "export",
    "gate": "gate",
    "verify": "verify",
    "replicate": "replicate",
    "publish": "publish",
    "retract": "retract",
    "tag-key": "tag_key",
    "schema": "schema",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        members = vars(import_module(f"{__name__}.{_COMMANDS[cmd_name]}")).values()
        return next(item for item in members if isinstance(item, click.Command) and item.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Gives each command's whole first sentence, which click would cut to one line."""
        commands = filter(None, (self.get_command(ctx, name) for name in _COMMANDS))
        with formatter.section("Commands"):
            formatter.write_dl([(str(command.name), command.get_short_help_str(limit=200)) for command in commands])

    def main(self, *args: Any, **options: Any) -> Any:
        guard_streams()
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except BenchproofError as error:
            click.echo(str(error), err=True)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(f"{error.filename or 'benchproof'}: {error.strerror or error}.", err=True)
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="benchproof")
def cli() -> None:
    """LLM serving benchmarks that a stranger can check.

    Commands work on the project in the current folder. REPORT is the stem of a file in specs/, or its path.
    """


def main() -> None:
    # A request to end, or a closed terminal, cleans up as Ctrl-C does. Under nohup, SIGHUP stays ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    cli(prog_name="benchproof")
