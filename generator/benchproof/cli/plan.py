"""`benchproof plan`."""

import click


@click.command()
@click.argument("report")
def plan(report: str) -> None:
    """Validate a spec, and show what it will run."""
    from benchproof.analysis.report import foresee
    from benchproof.cli.plan_text import plan_lines
    from benchproof.cli.summary import limitation_lines
    from benchproof.measure.rehearsal import rehearse
    from benchproof.measure.runner import checked_plan
    from benchproof.project import Project
    from benchproof.record.redact import Redactor, find_secrets
    from benchproof.report.load import load_runs, naming
    from benchproof.spec.load import load_spec

    project = Project.here()
    file = load_spec(project, report)
    order, drivers = checked_plan(file)
    manifest, rounds = rehearse(file.spec, order, drivers, project.root)
    earlier = load_runs(project, file) if any(variant.run for variant in file.spec.variants.values()) else []
    with naming(file):
        limitations = foresee(file.spec, manifest, rounds, earlier)
    lines = [*plan_lines(file.spec, order, drivers), "", "Limitations that this design will earn"]
    lines += limitation_lines(limitations, remedies=True) or ["  none"]
    click.echo(Redactor(project.root, find_secrets(file.document.data)).text("\n".join(lines)))
