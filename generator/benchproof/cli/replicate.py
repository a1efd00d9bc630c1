"""`benchproof replicate`."""

import sys

import click

from benchproof.errors import BenchproofError, InputError


@click.command()
@click.argument("source")
@click.argument("report")
@click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="PATH=VALUE",
    help="Change a key of their spec for this machine, such as engine.executable. The page says what differed.",
)
@click.option("--yes", is_flag=True, help="Don't ask. Their spec can run any command as you.")
def replicate(source: str, report: str, overrides: tuple[str, ...], yes: bool) -> None:
    """Measure another project's report again, and judge whether its findings hold.

    SOURCE is that project's folder, or its git address, which may end in #COMMIT, #TAG or #BRANCH. Its runs are
    verified, and all that its spec would start, reach and read is shown before any of it is done.
    """
    from benchproof.cli.replicate_text import proposal_text, question, retest_lines
    from benchproof.cli.summary import finish_run
    from benchproof.project import Project
    from benchproof.replicate import carry_out, propose
    from benchproof.replicate.source import opened

    project = Project.here()
    with opened(source, project) as theirs:
        proposal = propose(theirs, report, project, overrides)
        click.echo(proposal_text(proposal))
        if not yes and not sys.stdin.isatty():
            raise InputError("\nThere is no terminal to ask in, so nothing was done. To agree to all this, add --yes.")
        if not yes and not click.confirm(f"\n{question(proposal)}", default=False):
            raise BenchproofError("Nothing was started, and nothing was written.")
    click.echo()
    done = carry_out(proposal)
    finish_run(done, "\n".join(retest_lines(done.results.analysis, done.report)))
