"""Which variant wins, where there are more than a baseline and one other to choose from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchproof.analysis.compare.comparisons import Comparison, flaw
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.change import on_comparisons, state, weighed
from benchproof.analysis.conclusions.conclusion import Cited, Conclusion
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.text import wording


@dataclass(frozen=True)
class Order:
    """The variants at one load, best first."""

    metric: str
    cells: list[CellResult]
    against_best: list[Comparison]  # of each other one
    last_step: Comparison  # of the last against the one before it
    left_out: list[CellResult]  # for their failed, short or long requests


Orders = dict[tuple[str | None, str], list[Order]]  # by group and metric


def order_variants(report: Report) -> Orders:
    found: Orders = {}
    for cells in _contests(report):
        if order := _order(report, cells):
            found.setdefault((cells[0].cell.group, order.metric), []).append(order)
    return found


def leaders(report: Report, order: Order) -> tuple[str, ...]:
    """The best, and those that are not shown to be behind it."""
    tied = {step.cell.variant for step in order.against_best if state(report, step) != "worse"}
    return tuple(name for name in report.variants if name in (order.cells[0].cell.variant, *tied))


def rankings(report: Report, found: Orders) -> Iterator[Conclusion]:
    for (group, metric), orders in found.items():
        where = phrases.in_group(report, group)
        yield best(report, f"Best in {wording.title(metric)}{where}", orders)
        if is_last_everywhere(report, orders):
            yield _last(report, f"Last in {wording.title(metric)}{where}", orders)
    if not found and (unranked := _no_ranking(report)):
        yield unranked


def is_last_everywhere(report: Report, orders: list[Order]) -> bool:
    last = {order.cells[-1].cell.variant for order in orders}
    return len(last) == 1 and all(len(o.cells) > 2 and state(report, o.last_step) == "worse" for o in orders)


def _no_ranking(report: Report) -> Conclusion | None:
    """Why variants that share a load have no order, and what each gave there. With a baseline, the changes say so."""
    cells = max(_contests(report), key=len, default=[])
    if report.spec.baseline or not cells or not (metric := cells[0].headline):
        return None
    cells = [cell for cell in cells if metric in cell.values]
    steps = [weighed(report, cell, cells[0], metric) for cell in cells[1:]]
    if not (reasons := [step.reason for step in steps if step.change_pct is None]):
        return None
    figures = (f"{phrases.figure(cell, metric)} from {phrases.variant(report, cell)}" for cell in cells)
    unlike = next(step.cause for step in steps if step.change_pct is None) == "undeclared-difference"
    why = "They did different work" if unlike else "They can't be compared"
    text = (
        f"{why}, as {reasons[0]}. Each in its own conditions, "
        f"{wording.title(metric)} {phrases.place(report, cells[0].cell)} was {wording.listing(figures, 5)}."
    )
    return on_comparisons(report, "ranking", "These results can't be ranked", text, steps)


def _contests(report: Report) -> list[list[CellResult]]:
    points: dict[Cell, list[CellResult]] = {}
    for cell in report.cells:
        if not (report.race and cell.cell in report.race.of):  # the race ranks those
            points.setdefault(cell.cell.of(""), []).append(cell)
    return [cells for cells in points.values() if len(cells) > 1 + bool(report.spec.baseline)]


def _order(report: Report, cells: list[CellResult]) -> Order | None:
    """By the goal's metric, or the workload's main speed, per GPU where their numbers differ. If that can't tell them
    apart, by latency."""
    sound = [cell for cell in cells if not flaw(cell, report.spec.tolerance_pct)]
    if len(sound) < 2 or not (main := sound[0].headline):
        return None
    per_gpu = f"{main}_per_gpu" if len({cell.gpu_count for cell in sound}) > 1 else main
    goal = [report.spec.goal.metric] if report.spec.goal else []
    for metric in dict.fromkeys((*goal, per_gpu, main, "e2e_p50_ms")):
        if not all(metric in report.shown_metrics(cell) for cell in sound):
            continue
        ordered = sorted(sound, key=lambda cell: cell.values[metric].value, reverse=METRICS[metric].better == "higher")
        steps = [weighed(report, cell, ordered[0], metric) for cell in ordered[1:]]
        last = weighed(report, ordered[-1], ordered[-2], metric)
        if all(step.change_pct is not None for step in steps):
            return Order(metric, ordered, steps, last, [cell for cell in cells if cell not in sound])
    return None


def best(report: Report, subject: str, orders: list[Order]) -> Conclusion:
    by_leaders: dict[tuple[str, ...], list[Order]] = {}
    deciding = []
    for order in orders:
        tied = [step for step in order.against_best if state(report, step) != "worse"]
        by_leaders.setdefault(leaders(report, order), []).append(order)
        deciding += [*tied, *[step for step in order.against_best if step not in tied][:1]]
    clauses = []
    for names, own in by_leaders.items():
        places = phrases.places(report, (order.cells[0].cell for order in own))
        verb = "leads" if len(names) == 1 else "can't be told apart at the top"
        clauses.append(f"{phrases.variants(report, names)} {verb} {places}")
    text = f"{'; '.join(clauses)}.{left_out(report, orders)}"
    found = on_comparisons(report, "ranking", subject, text, deciding)
    return replace(found, cited=[Cited(order.cells[0], order.metric, order.cells[1]) for order in orders])


def left_out(report: Report, orders: list[Order], but: str | None = None) -> str:
    names = [cell.cell.variant for order in orders for cell in order.left_out if cell.cell.variant != but]
    text = f" Where its requests failed or had the wrong length, {phrases.variants(report, names)} is not ranked."
    return text * bool(names)


def _last(report: Report, subject: str, orders: list[Order]) -> Conclusion:
    steps = [order.last_step for order in orders]
    places = phrases.places(report, (step.cell for step in steps))
    word = "slowest" if _is_slowest(orders) else "last"
    text = f"{phrases.variant(report, steps[0].pair.candidate)} is {word} {places}."
    found = on_comparisons(report, "ranking", subject, text, steps)
    if confounded := [r for r in found.reasons if r.bearing == "confounds" and r.code != "simulated"]:
        return replace(found, text=f"{text} That is confounded by {wording.lowered(confounded[0].title)}.")
    return found


def _is_slowest(orders: list[Order]) -> bool:
    """The last for each GPU may be the fastest in all."""
    totals = ([cell.get(order.metric.removesuffix("_per_gpu")) or 0 for cell in order.cells] for order in orders)
    return not orders[0].metric.endswith("_per_gpu") or all(own[-1] == min(own) for own in totals)
