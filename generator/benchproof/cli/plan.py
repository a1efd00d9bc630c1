"""`benchproof plan`."""

import os
from functools import cache

import click

from benchproof.cli.options import only_option, set_option


@click.command()
@click.argument("report")
@only_option
@set_option
def plan(report: str, only: tuple[str, ...], overrides: tuple[str, ...]) -> None:
    """Validate a spec, and show what it will run and how long that will take."""
    from benchproof.analysis.conclusions.citations import review
    from benchproof.analysis.report import analyse, foresee
    from benchproof.cli.plan_text import plan_lines, time_lines
    from benchproof.cli.summary import limitation_lines
    from benchproof.engines.deploy.launcher import Launcher
    from benchproof.engines.gpus.pool import Pool
    from benchproof.engines.validate import unknown_drivers
    from benchproof.measure.checks.suite import Checks
    from benchproof.measure.run.forecast import forecast
    from benchproof.measure.run.only import Only
    from benchproof.measure.run.preflight import obstacles
    from benchproof.measure.run.rehearsal import rehearse
    from benchproof.measure.run.runner import checked_plan, redacted_errors
    from benchproof.measure.run.workloads import Workloads
    from benchproof.project import Project
    from benchproof.report.load import load_runs, naming
    from benchproof.spec.load import load_spec
    from benchproof.spec.secrets import spec_redactor

    project = Project.here()
    file = load_spec(project, report, overrides, unknown_drivers)
    spec, redactor = file.spec, spec_redactor(file, project.root)
    with redacted_errors(redactor):
        order, drivers = checked_plan(file, Only.parse(spec, only))

    stored_runs = cache(lambda: load_runs(project, file))

    @cache
    def stored_figures() -> set[str]:
        return {found.figure.metric for found in analyse(spec, stored_runs()).study.figures}

    with naming(file):
        awaited = review(spec, stored_figures)
    Checks(spec, project.root, project.runs / file.report)  # reads the case files
    pool, workloads = Pool.find(os.environ), Workloads(spec, project.root)
    launchers = {name: Launcher.imagined(driver, project.root, pool) for name, driver in drivers.items()}
    manifest, rounds = rehearse(spec, order, launchers, workloads)
    earlier = stored_runs() if any(variant.run for variant in spec.variants.values()) else []
    with naming(file):
        limitations = foresee(spec, manifest, rounds, earlier)
    lines = [*plan_lines(spec, order, launchers), ""]
    lines += time_lines(order, forecast(spec, order, workloads, project.runs / file.report))
    if lacking := obstacles(drivers, project, pool).lines():
        lines += ["", "Before it can run on this machine", *(f"  {line}" for line in lacking)]
    if awaited:
        lines += ["", "Cited, but not metrics: the build will fail unless an import brings them"]
        lines += [f"  {name}" for name in awaited]
    lines += [
        "",
        "Limitations that this design will earn",
        *(limitation_lines(limitations, remedies=True) or ["  none"]),
    ]
    click.echo(redactor.text("\n".join(lines)))
