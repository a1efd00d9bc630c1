"""A plan in words."""

from collections.abc import Iterator
from itertools import groupby

from benchproof.api import Planned
from benchproof.cli.summary import limitation_lines
from benchproof.measure.run.progress import duration
from benchproof.spec.secrets import masking_note
from benchproof.spec.workload import LONGEST_OPEN_LOOP_S, OPEN_LOOP_S, REPLY_TIMES
from benchproof.text import wording

_SALTED = "The prompts get a salt, since an attached server may have them from an earlier run or another variant."


def plan_lines(plan: Planned) -> Iterator[str]:
    counts = (
        (len(plan.cells), len(plan.cells), "cell"),
        (plan.rounds, plan.looks[-1], "round"),
        (plan.launches, plan.most_launches, "launch"),
    )
    yield plan.title
    yield ", ".join(
        (f"{least} to " if least < most else "") + wording.count(most, noun) for least, most, noun in counts
    )
    sections = {
        "Numbers with separators": plan.notes,
        "Variants": list(_variants(plan)),
        "Private values": [masking_note(plan.masked)] if plan.masked else [],
        "Cells": [f"{cell}: {summary}" for cell, summary in plan.cells.items()],
        "Traces": list(_traces(plan)),
        "Datasets": plan.unsent,
        "Caches": [_SALTED] if plan.is_salted else [],
        "Order": list(_order(plan)),
        "Stopping": list(_stopping(plan)),
        "Checks": plan.checks,
        "Time": list(_time(plan)),
        "Before it can run on this machine": plan.lacking,
        "Left for `run` to check": plan.unchecked,
        "Cited, but not metrics: the build will fail unless an import brings them": plan.awaited,
    }
    for heading, lines in sections.items():
        yield from ("", heading, *(f"  {line}" for line in lines)) if lines else ()
    yield from ("", "Limitations that this design will earn")
    yield from limitation_lines(plan.limitations, remedies=True) or ["  none"]


def _variants(plan: Planned) -> Iterator[str]:
    for name, lines in plan.variants.items():
        yield f"{name}{' (baseline)' if name == plan.baseline else ''}"
        yield from (f"  {line}" for line in lines)


def _traces(plan: Planned) -> Iterator[str]:
    for name in dict.fromkeys(cell.workload for cell in plan.cells if cell.workload in plan.traces):
        yield name
        yield from (f"  {line}" for line in plan.traces[name])


def _order(plan: Planned) -> Iterator[str]:
    for numbers, visits in groupby(plan.order, lambda visit: wording.span(visit[1])):
        yield f"round{'s' if ' ' in numbers else ''} {numbers}: {', '.join(variant for variant, _ in visits)}"


def _stopping(plan: Planned) -> Iterator[str]:
    if plan.goal:
        yield f"The goal is {plan.goal}."
    if len(plan.looks) > 1:
        yield f"It looks after {wording.listing(plan.looks, 20)} rounds, and goes on with what is still open."
        yield f"Each interval is at {wording.level(plan.confidence)}, to allow for those looks."
    elif plan.goal:
        yield "Every setting gets every round. With `max_rounds`, those that are out are dropped early."


def _time(plan: Planned) -> Iterator[str]:
    known = ((plan.starting_s, "starting engines"), (plan.measuring_s, "measuring"))
    if parts := [f"{duration(seconds)} {what}" for seconds, what in known if seconds]:
        bound = "at least" if plan.untimed_starts or plan.untimed_cells else "about"
        least = f"{duration(plan.starting_s + plan.measuring_s)}: {', '.join(parts)}"
        if len(plan.looks) == 1:
            yield f"{bound} {least}"
        else:
            yield f"the least, if all is settled at the first look, is {bound} {least}"
            yield f"the most, if nothing stops early, is {bound.replace('at least', 'over')} {duration(plan.most_s)}"
    if cells := plan.cells_timed_by_imports:
        yield f"The time of {wording.count(cells, 'cell')} is worked out from the report's imported speeds."
    if plan.untimed_starts:
        yield f"The start-up time of {wording.listing(plan.untimed_starts)} is unknown. Give `startup_s`, or run once."
    if cells := len(plan.untimed_cells):
        yield f"The time for {wording.count(cells, 'cell')} is unknown until the first run."
    if cells := len(plan.cells_sized_by_replies):
        yield (
            f"The rounds of {wording.count(cells, 'cell')} can be longer: arrivals last {REPLY_TIMES} times as long as "
            f"a reply, from {OPEN_LOOP_S} s to {LONGEST_OPEN_LOOP_S // 60} min."
        )
    if plan.checks:
        yield "Not counted: the checks."
