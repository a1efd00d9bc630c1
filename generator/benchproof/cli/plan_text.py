"""A plan in words."""

from collections.abc import Iterator
from itertools import groupby

from benchproof.analysis import wording
from benchproof.engines.deploy.launcher import Launcher
from benchproof.engines.gpus.shares import replica_count
from benchproof.measure.run.forecast import Forecast
from benchproof.measure.run.plan import Plan
from benchproof.measure.run.progress import duration
from benchproof.spec.model import Spec

_PORT = 987_654_321  # stands in for the free port that a launch picks


def plan_lines(spec: Spec, plan: Plan, launchers: dict[str, Launcher]) -> Iterator[str]:
    launches = sum(not spec.variants[variant].engine.url for variant in plan.starts)
    counts = ((len(plan.cells), "cell"), (spec.rounds, "round"), (launches, "launch"))
    yield spec.title
    yield ", ".join(wording.count(*count) for count in counts)
    yield from ("", "Variants")
    for name, variant in spec.variants.items():
        if name in launchers or variant.run:
            yield f"  {name}{' (baseline)' if name == spec.baseline else ''}"
            lines = _starts(launchers[name]) if name in launchers else [f"from run {variant.run}"]
            yield from (f"    {line}" for line in lines)
    if plan.cells:
        yield from _rounds(spec, plan)
    if plan.checked:
        yield from ("", "Checks", *(f"  {line}" for line in spec.checks.summary()))


def _rounds(spec: Spec, plan: Plan) -> Iterator[str]:
    yield from ("", "Cells")
    for cell in plan.cells:
        yield f"  {cell}: {spec.workloads[cell.workload].summary(cell)}"
    yield from ("", "Order")
    for numbers, turns in groupby(plan.turns, lambda turn: wording.span(step.number for step in turn.steps)):
        yield f"  round{'s' * (' ' in numbers)} {numbers}: {', '.join(turn.variant for turn in turns)}"


def time_lines(plan: Plan, forecast: Forecast) -> Iterator[str]:
    starting = [forecast.startups.get(variant) for variant in plan.starts]
    measuring = [forecast.rounds.get(step.cell) for step in plan.steps]
    start_s, measure_s = sum(filter(None, starting)), sum(filter(None, measuring))
    yield "Time"
    if start_s or measure_s:
        total = f"{'at least' if None in starting or None in measuring else 'about'} {duration(start_s + measure_s)}"
        parts = [f"{duration(s)} {what}" for s, what in ((start_s, "starting engines"), (measure_s, "measuring")) if s]
        yield f"  {total}: {', '.join(parts)}"
    if variants := [variant for variant in plan.variants if variant not in forecast.startups]:
        yield f"  Not known: the start of {wording.listing(variants)}. Give `startup_s`, or run once."
    if cells := sum(cell not in forecast.rounds for cell in plan.cells):
        yield f"  Not known: the rounds of {wording.count(cells, 'cell')}, until they have been measured once."
    if plan.checked:
        yield "  Not counted: the checks."


def _starts(launcher: Launcher) -> Iterator[str]:
    engine = launcher.driver.engine
    if engine.url:
        yield f"attach to {', '.join(engine.urls)}"
        return
    for replica in range(replica_count(engine)):
        yield str(launcher.invocation(replica, _PORT)).replace(str(_PORT), "PORT")
    for name, text in launcher.driver.files().items():
        yield f"where {name} holds {text}"
