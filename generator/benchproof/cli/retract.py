"""`benchproof retract`."""

import click

from benchproof.errors import InputError, suggest
from benchproof.text.terminal import printable

LONGEST_REASON = 1000


@click.command()
@click.argument("report")
@click.option("--reason", required=True, metavar="TEXT", help="Why. It stands at the top of the report's pages.")
@click.option("--superseded-by", metavar="REPORT", help="The report to read in its place.")
@click.option("--undo", is_flag=True, help="Take the retraction back. The page keeps both notices, with their reasons.")
def retract(report: str, reason: str, superseded_by: str | None, undo: bool) -> None:
    """Withdraw a report's conclusions, and say why. Its pages keep their addresses.

    To change the reason, or to name a successor later, retract it again.
    """
    from benchproof.project import Project
    from benchproof.record.notices import Notice, write_notice
    from benchproof.record.writer import now
    from benchproof.spec.load import load_spec
    from benchproof.spec.secrets import spec_masker

    project = Project.here()
    file = load_spec(project, report)
    reason = spec_masker(file, project.root).text(" ".join(printable(reason).split()))
    if not 0 < len(reason) <= LONGEST_REASON:
        raise InputError(f"--reason: say why, in up to {LONGEST_REASON:,} characters.")
    if undo and superseded_by:
        raise InputError("Give --undo or --superseded-by, and not both.")
    if undo and not file.retraction:
        raise InputError(f"{file.report} is not retracted, so there is nothing to undo.")
    others = [name for name in project.reports() if name != file.report]
    if superseded_by is not None and superseded_by not in others:
        raise InputError(
            f"--superseded-by: there is no other report '{superseded_by}'. {suggest(superseded_by, others)}"
        )
    notice = Notice(
        kind="reinstatement" if undo else "retraction",
        number=max((earlier.number for earlier in file.notices), default=0) + 1,
        day=now()[:10],
        reason=reason,
        superseded_by=superseded_by,
    )
    path = write_notice(project.inside(project.runs / file.report), notice)
    click.echo(f"{'Reinstated' if undo else 'Retracted'} {file.report}. The notice is {project.show(path)}.")
    click.echo("Commit it, and build or publish again. Versions that are published already stay as they were.")
