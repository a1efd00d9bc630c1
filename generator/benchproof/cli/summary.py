"""Results and limitations, for a terminal."""

import sys
from dataclasses import replace

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchproof.analysis.assessment import Support
from benchproof.analysis.reduce.cells import CellResult, Sweep
from benchproof.analysis.rules import Limitation
from benchproof.api import Measured
from benchproof.metrics import METRICS
from benchproof.report.words import recommendation
from benchproof.report.words.report import Finding, Report
from benchproof.report.words.verdicts import certainty_words
from benchproof.text import wording

_ISSUES_SHOWN = 3


def finish_run(done: Measured, next_step: str = "") -> None:
    """Prints what a run came to, and exits with 1 if it had failures."""
    from benchproof.measure.run.resume import advice

    click.echo(f"Stored in runs/{done.report}/{done.run}. `benchproof build` makes its page.\n")
    print_summary(done.results.analysis)
    if next_step:
        click.echo(f"\n{next_step}")
    print_limits(done.results.analysis)
    if done.stop_reason:
        click.echo(f"\nThe run is incomplete: {done.stop_reason}. {advice(done.report)}", err=True)
    if done.failures:
        click.echo(f"\nThe run had failures. The first: {done.failures[0]}", err=True)
        sys.exit(1)


def print_summary(report: Report) -> None:
    console = Console(markup=False, highlight=False, emoji=False, color_system=None)
    if not console.is_terminal:
        console.width = 200
    for sweep in report.sweeps:
        console.print(_table(report, sweep))
    grade = report.headline.support if report.headline and report.headline.is_graded else None
    lines = [_graded(report.opening, grade), ""] if report.opening else []
    lines += [f"- {_graded(finding, finding.grade, grade)}" for finding in report.main_findings]
    for finding in report.claim_findings:
        if report.opening is None or finding.conclusion is not report.opening.conclusion:
            lines.append(f"- {_graded(replace(finding, sentences=finding.sentences[:1]), finding.grade, grade)}")
    if commands := recommendation.commands(report.recommendation):
        lines += ["", "It was started with", *(f"  {command}" for command in commands)]
    if report.limitations:
        lines += ["", "Limitations", *limitation_lines(report.limitations)]
    console.print("\n".join(lines), soft_wrap=True)


def print_limits(report: Report) -> None:
    for finding, trial in report.limits:
        click.echo(f"\n{_graded(finding, finding.grade)}")
        if trial:
            click.echo(trial.expected)
        if trial and trial.command:
            click.echo(f"  {trial.command}")


def _graded(finding: Finding, grade: Support | None, above: Support | None = None) -> str:
    """A grade is given only where it is not that of the opening `above`."""
    if grade is None or (above and above.certainty == grade.certainty):
        return str(finding)
    return f"{finding} ({certainty_words(grade.certainty)}.)"


def limitation_lines(limitations: list[Limitation], remedies: bool = False) -> list[str]:
    lines = []
    for limitation in limitations:
        rule, rest = limitation.rule, len(limitation.issues) - _ISSUES_SHOWN
        lines.append(f"  {rule.code} ({limitation.severity})")
        lines += [f"    {issue.text}" for issue in limitation.issues[:_ISSUES_SHOWN]]
        if rest > 0:
            lines.append(f"    And {rest} more.")
        if remedies:
            lines.append(f"    To remove it: {rule.remedy}")
    return lines


def _table(report: Report, sweep: Sweep) -> Table:
    metrics = [name for name in report.main_metrics[sweep] if name != "user_tok_s"]
    title = " / ".join(filter(None, sweep)) + (" (simulated)" if report.simulated else "")
    table = Table(title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True)
    for name in ("Variant", "Point"):
        table.add_column(name, overflow="fold")
    for name in ("Valid", *(f"{METRICS[metric].title}\n{METRICS[metric].unit}" for metric in metrics)):
        table.add_column(name, justify="right", overflow="fold")
    for cell in report.sweeps[sweep]:
        table.add_row(Text(cell.cell.variant), cell.cell.point, *_figures(cell, metrics))
        for name, part in cell.parts.items():
            table.add_row(Text(f"  {name}"), "", *_figures(part, metrics))
    return table


def _figures(cell: CellResult, metrics: list[str]) -> list[str]:
    valid = f"{wording.number(cell.get('completed'))}/{wording.number(cell.get('requests'))}"
    return [valid, *(wording.number(cell.get(metric), metric) for metric in metrics)]
