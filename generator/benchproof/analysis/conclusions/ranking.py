"""Which variant wins, where there are more than a baseline and one other to choose from."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchproof.analysis.compare.comparisons import Comparison, Pair, compare, flaw
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.change import on_comparisons, state
from benchproof.analysis.conclusions.conclusion import Conclusion
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.text import wording


@dataclass(frozen=True)
class _Order:
    """The variants at one load, best first."""

    metric: str
    cells: list[CellResult]
    against_best: list[Comparison]  # of each other one
    last_step: Comparison  # of the last against the one before it
    left_out: list[str]


def rankings(report: Report) -> Iterator[Conclusion]:
    points: dict[Cell, list[CellResult]] = {}
    for cell in report.cells:
        points.setdefault(cell.cell.of(""), []).append(cell)
    found: dict[tuple[str | None, str], list[_Order]] = {}
    for point, cells in points.items():
        if len(cells) > 1 + bool(report.spec.baseline) and (order := _order(report, cells)):
            found.setdefault((point.group, order.metric), []).append(order)
    for (group, metric), orders in found.items():
        where = phrases.in_group(report, group)
        yield _best(report, f"Best in {wording.title(metric)}{where}", orders)
        last = {order.cells[-1].cell.variant for order in orders}
        if len(last) == 1 and all(len(o.cells) > 2 and state(report, o.last_step) == "worse" for o in orders):
            yield _last(report, f"Last in {wording.title(metric)}{where}", orders)


def _order(report: Report, cells: list[CellResult]) -> _Order | None:
    """By the workload's main speed, per GPU where their numbers differ. If that can't tell them apart, by latency."""
    sound = [cell for cell in cells if not flaw(cell, report.spec.tolerance_pct)]
    if len(sound) < 2 or not (main := sound[0].headline):
        return None
    per_gpu = f"{main}_per_gpu" if len({cell.launch and cell.launch.gpu_count for cell in sound}) > 1 else main
    for metric in dict.fromkeys((per_gpu, main, "e2e_p50_ms")):
        if not all(metric in report.shown_metrics(cell) for cell in sound):
            continue
        ordered = sorted(sound, key=lambda cell: cell.values[metric].value, reverse=METRICS[metric].better == "higher")
        pairs = [*(Pair(cell, ordered[0]) for cell in ordered[1:]), Pair(ordered[-1], ordered[-2])]
        *steps, last = (
            report.weighing.qualified(compare(report.spec, p, metric), report.spec.noise_band_pct) for p in pairs
        )
        if all(step.change_pct is not None for step in steps):
            return _Order(metric, ordered, steps, last, [cell.cell.variant for cell in cells if cell not in sound])
    return None


def _best(report: Report, subject: str, orders: list[_Order]) -> Conclusion:
    by_leaders: dict[tuple[str, ...], list[_Order]] = {}
    deciding = []
    for order in orders:
        tied = [step for step in order.against_best if state(report, step) != "worse"]
        leaders = {order.cells[0].cell.variant, *(step.cell.variant for step in tied)}
        by_leaders.setdefault(tuple(name for name in report.variants if name in leaders), []).append(order)
        deciding += [*tied, *[step for step in order.against_best if step not in tied][:1]]
    clauses = []
    for names, own in by_leaders.items():
        places = phrases.places(report, (order.cells[0].cell for order in own))
        verb = "leads" if len(names) == 1 else "can't be told apart at the top"
        clauses.append(f"{wording.listing(names)} {verb} {places}")
    text = f"{'; '.join(clauses)}."
    if left_out := [name for order in orders for name in order.left_out]:
        text += f" Where its requests failed or had the wrong length, {wording.listing(left_out)} is not ranked."
    return on_comparisons(report, "ranking", subject, text, deciding)


def _last(report: Report, subject: str, orders: list[_Order]) -> Conclusion:
    steps = [order.last_step for order in orders]
    places = phrases.places(report, (step.cell for step in steps))
    text = f"{steps[0].cell.variant} is {'slowest' if _is_slowest(orders) else 'last'} {places}."
    found = on_comparisons(report, "ranking", subject, text, steps)
    if confounded := [r for r in found.reasons if r.bearing == "confounds" and r.code != "simulated"]:
        return on_comparisons(report, "ranking", subject, f"{text} That is confounded: {confounded[0].text}", steps)
    return found


def _is_slowest(orders: list[_Order]) -> bool:
    """The last for each GPU may be the fastest in all."""
    totals = ([cell.get(order.metric.removesuffix("_per_gpu")) or 0 for cell in order.cells] for order in orders)
    return not orders[0].metric.endswith("_per_gpu") or all(own[-1] == min(own) for own in totals)
