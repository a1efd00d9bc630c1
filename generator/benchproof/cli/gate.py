"""`benchproof gate`."""

import sys
from typing import TYPE_CHECKING

import click

from benchproof.errors import InputError

if TYPE_CHECKING:
    from benchproof.analysis.assessment import Certainty


@click.command()
@click.argument("report")
@click.option("--run", "run_id", metavar="ID", help="The run to judge. Default: the latest.")
@click.option("--allow-not-shown", is_flag=True, help="Pass when the results are too noisy to say.")
@click.option(
    "--certainty",
    type=click.Choice(["high", "moderate", "low", "very-low"], case_sensitive=False),
    help="Pass only if every claim has at least this certainty.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "junit"], case_sensitive=False),
    default="markdown",
    show_default=True,
    help="junit is XML, with a test for each case of each claim.",
)
def gate(report: str, run_id: str | None, allow_not_shown: bool, certainty: "Certainty | None", form: str) -> None:
    """Judge the claims on one run, and print a comment for a pull request.

    Exits with 0 if all hold, 1 if one fails or lacks its cells, and 3 if the run can't say.
    """
    from benchproof.analysis.claims.gate import decide
    from benchproof.project import Project
    from benchproof.report.export.junit import gate_junit
    from benchproof.report.load import load_run
    from benchproof.report.retractions import refuse_retracted
    from benchproof.report.synopsis.comment import gate_comment
    from benchproof.spec.load import load_spec

    project = Project.here()
    file = load_spec(project, report)
    if not file.spec.claims:
        raise InputError(f"{file.document.name}: there is nothing to judge. Add `claims`.")
    judged = load_run(project, file, run_id)
    refuse_retracted(judged)
    outcome = decide(judged.claims, allow_not_shown, certainty)
    if form == "junit":
        click.echo(gate_junit(judged, outcome, allow_not_shown, certainty), nl=False)
    else:
        click.echo(gate_comment(judged, outcome), nl=False)
    sys.exit(outcome.exit_code)
