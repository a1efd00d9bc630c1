"""`benchproof gate`."""

import sys

import click

from benchproof.errors import BenchproofError, InputError, suggest


@click.command()
@click.argument("report")
@click.option("--run", "run_id", metavar="ID", help="The run to judge. Default: the latest.")
@click.option("--allow-not-shown", is_flag=True, help="Pass when the results are too noisy to say.")
def gate(report: str, run_id: str | None, allow_not_shown: bool) -> None:
    """Judge the claims on one run, and print Markdown.

    Exits with 0 if all hold, 1 if one fails or lacks its cells, and 3 if the run can't say.
    """
    from benchproof.analysis.conclusions.gate import decide
    from benchproof.analysis.report import analyse
    from benchproof.project import Project
    from benchproof.report.export.summaries import gate_markdown
    from benchproof.report.load import load_runs, naming
    from benchproof.spec.load import load_spec

    project = Project.here()
    file = load_spec(project, report)
    if not file.spec.claims:
        raise InputError(f"{file.document.name}: there is nothing to judge. Add `claims`.")
    runs = {run.id: run for run in load_runs(project, file)}
    if not runs:
        raise BenchproofError(f"There is no run to judge. Measure one with `benchproof run {file.report}`.")
    if run_id is not None and run_id not in runs:
        raise InputError(f"--run: {file.report} has no run '{run_id}'. {suggest(run_id, list(runs)[-5:])}")
    run = runs[run_id or list(runs)[-1]]
    with naming(file):
        judged = analyse(file.spec, list(runs.values()), only=run.id)
    outcome = decide(judged.claims, allow_not_shown)
    click.echo(gate_markdown(judged, run, outcome), nl=False)
    sys.exit(outcome.exit_code)
