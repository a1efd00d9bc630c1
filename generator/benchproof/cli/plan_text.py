"""A plan in words."""

import shlex
from collections.abc import Iterator
from itertools import groupby

from benchproof.analysis import wording
from benchproof.engines.driver import Driver
from benchproof.engines.server import launch_command
from benchproof.spec.model import Spec
from benchproof.spec.plan import Plan

_PORT = 65_432  # stands in for the free port that a launch picks


def plan_lines(spec: Spec, plan: Plan, drivers: dict[str, Driver]) -> Iterator[str]:
    launches = sum(not drivers[turn.variant].engine.url for turn in plan.turns)
    counts = ((len(plan.cells), "cell"), (spec.rounds, "round"), (launches, "launch"))
    yield spec.title
    yield ", ".join(wording.count(*count) for count in counts)
    yield from ("", "Variants")
    for name, variant in spec.variants.items():
        yield f"  {name}{' (baseline)' if name == spec.baseline else ''}"
        yield f"    {_start(drivers[name])}" if name in drivers else f"    from run {variant.run}"
    yield from ("", "Cells")
    for cell in plan.cells:
        yield f"  {cell}: {wording.count(spec.workloads[cell.workload].requests_at(cell), 'request')} a round"
    yield from ("", "Order")
    for numbers, turns in groupby(plan.turns, lambda turn: wording.span(step.number for step in turn.steps)):
        yield f"  round{'s' * (' ' in numbers)} {numbers}: {', '.join(turn.variant for turn in turns)}"


def _start(driver: Driver) -> str:
    if driver.engine.url:
        return f"attach to {driver.engine.url}"
    variables = [f"{name}={shlex.quote(value)}" for name, value in driver.engine.env.items()]
    return " ".join((*variables, shlex.join(launch_command(driver, _PORT)))).replace(str(_PORT), "PORT")
