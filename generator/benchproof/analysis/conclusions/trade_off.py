"""What a sweep gives one user, how many it serves at a usable speed, and what its peak costs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from benchproof.analysis.compare.comparisons import FEWEST_ROUNDS, flaw
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.change import state, weighed
from benchproof.analysis.conclusions.conclusion import Certainty, Cited, Conclusion, conclude, lowest
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.report import Report, Sweep
from benchproof.analysis.weighing import Reason
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.text import wording

USABLE_TOK_S = 10
USABLE_SHARE = 0.9  # of requests within the SLO
FEWEST_LOADS = 3
MOST_PEAKS = 6
_AS_SAID = 0.1  # a figure that could be further off than this share is no longer the figure that was given


@dataclass(frozen=True)
class Curve:
    """What a group's sweeps over users come to."""

    cells: list[CellResult]
    one_user: Conclusion | None
    usable: Conclusion
    usable_cells: list[CellResult]  # each workload's most throughput at a usable speed
    peak: Conclusion


def trade_offs(report: Report, found: list[Curve]) -> Iterator[Conclusion]:
    yield from (one for curve in found for one in (curve.one_user, curve.usable, curve.peak) if one)
    done = {(cell.cell.group, cell.cell.workload) for curve in found for cell in curve.cells}
    done |= {(cell.group, cell.workload) for cell in report.race.of} if report.race else set()
    others = [
        (sweep, cells)
        for sweep, cells in _like_sweeps(report).items()
        if sweep not in done and not any(cell.cell in report.comparisons_of for cell in cells)
    ]
    for sweep, cells in others[:MOST_PEAKS]:
        if metric := _main_metric(report, cells):
            yield _peak(report, report.spec.sweep_title(*sweep), cells, metric, phrases.load)


def find_curves(report: Report) -> list[Curve]:
    groups: dict[str | None, list[list[CellResult]]] = {}
    for (group, _), cells in _like_sweeps(report).items():
        own = [cell for cell in cells if cell.headline == "output_tok_s" and _shows(report, cell, "user_tok_s")]
        if len({cell.cell.concurrency for cell in own}) >= FEWEST_LOADS and _shows(report, own[0], "output_tok_s"):
            works = dict.fromkeys(map(phrases.work, own))
            groups.setdefault(group, []).extend([cell for cell in own if phrases.work(cell) == one] for one in works)
    return [_curve(report, phrases.in_group(report, group), sweeps) for group, sweeps in groups.items()]


def usable_bar(cells: list[CellResult]) -> str:
    bars = {
        f"{USABLE_SHARE:.0%} of requests within the SLO"
        if "slo_attainment" in cell.values
        else f"{USABLE_TOK_S} tokens/s a user"
        for cell in cells
    }
    return f"at least {' or '.join(sorted(bars))}"


def waits(report: Report, cells: list[CellResult]) -> str:
    """Their times to the first token, as `8.9 s to 17 s`. Empty if those are not shown."""
    times = [cell.values["ttft_p50_ms"].value for cell in cells if _shows(report, cell, "ttft_p50_ms")]
    ends = dict.fromkeys(wording.duration(end(times)) for end in (min, max) if times)
    return " to ".join(ends)


def _like_sweeps(report: Report) -> dict[Sweep, list[CellResult]]:
    """The best of several reports' results would be a ranking of unlike work."""
    return {
        sweep: cells for sweep, cells in report.sweeps.items() if len({c.results[-1].run.lender for c in cells}) == 1
    }


def _curve(report: Report, where: str, sweeps: list[list[CellResult]]) -> Curve:
    cells = [cell for sweep in sweeps for cell in sweep]
    one_user = None
    if single := [cell for cell in cells if cell.cell.concurrency == 1]:
        speed = phrases.amounts((cell.values["user_tok_s"].value for cell in single), 2)
        one_user = on_cells(report, f"One user{where}", f"{speed} tokens/s.", single, "user_tok_s")
    best = [
        max(own, key=lambda c: c.values["output_tok_s"].value)
        for sweep in sweeps
        if (own := [cell for cell in sweep if _is_usable(cell) and _is_whole(report, cell)])
    ]
    usable = _usable(report, f"At a usable speed{where}", sweeps, best)
    return Curve(cells, one_user, usable, best, _peak(report, f"The peak{where}", cells, "output_tok_s", phrases.place))


def _usable(report: Report, subject: str, sweeps: list[list[CellResult]], best: list[CellResult]) -> Conclusion:
    cells = [cell for sweep in sweeps for cell in sweep]
    bar = usable_bar(cells)
    if not best:
        return on_cells(report, subject, f"No load that was tried gave {bar} and no failure.", cells, "user_tok_s")
    users = phrases.amounts(cell.cell.concurrency or 1 for cell in best)
    rates = phrases.amounts(cell.values["output_tok_s"].value for cell in best)
    text = f"With {bar}, the most is {rates} tokens/s in all, at {users} {'user' if users == '1' else 'users'}"
    text += _whose(report, best, "output_tok_s")
    if len(best) < len(sweeps):
        text += f" on {phrases.workloads(report, best)} only"
    text += f", with {wait} to the first token" if (wait := waits(report, best)) else ""
    found = on_cells(report, subject, f"{text}.", best, "output_tok_s")
    others = [result for cell in best for result in cell.rounds if not _is_usable(result)]
    if not others:
        return found
    known = any(one.get(metric) is not None for one in others for metric in ("slo_attainment", "user_tok_s"))
    doubt = "Some rounds there fell short." if known else "In some rounds there, the speed per user is unknown."
    return replace(found, text=f"{found.text} {doubt}", certainty=lowest((found.certainty, "low")))


def _is_whole(report: Report, cell: CellResult) -> bool:
    """An SLO counts a failed request as a miss. Without one, a load at which requests fail serves nobody well."""
    return "slo_attainment" in cell.values or not cell.failures or not flaw(cell, report.spec.tolerance_pct)


def _is_usable(figures: CellResult | Result) -> bool:
    met = figures.get("slo_attainment")
    if met is not None:
        return met >= USABLE_SHARE
    # Quick streams finish more requests than slow ones, so the median request can hide most users.
    return (figures.get("user_tok_s") or 0) >= USABLE_TOK_S and (figures.get("tpot_p90_ms") or 0) <= 1000 / USABLE_TOK_S


def _whose(report: Report, cells: list[CellResult], metric: str) -> str:
    """The variants that gave the figures, and any others that are not shown to be behind them there."""
    if len(report.variants) < 2:
        return ""
    names = [cell.cell.variant for cell in cells]
    others = ((report.selection.cells.get(cell.cell.of(name)), cell) for cell in cells for name in report.variants)
    steps = (weighed(report, one, cell, metric) for one, cell in others if one and one is not cell and one.get(metric))
    close = [step.cell.variant for step in steps if state(report, step) != "worse"]
    doubt = f", not clearly ahead of {phrases.variants(report, close)}" * bool(close)
    return f" ({phrases.variants(report, names)}{doubt})"


def _peak(
    report: Report, subject: str, cells: list[CellResult], metric: str, where: Callable[[Report, Cell], str]
) -> Conclusion:
    sign = 1 if METRICS[metric].better == "higher" else -1
    best = max((cell for cell in cells if metric in cell.values), key=lambda cell: sign * cell.values[metric].value)
    text = f"{METRICS[metric].title} {'is best at' if len(cells) > 1 else 'is'} {phrases.figure(best, metric)}"
    if _shows(report, best, "tok_s_per_kw"):
        text += f", or {phrases.amount(best.values['tok_s_per_kw'].value)} per kW,"
    text = f"{text} {where(report, best.cell)}".rstrip(", ") + _whose(report, [best], metric)
    prices = {
        "user_tok_s": "a user",
        "ttft_p50_ms": "to the first token",
        **({} if "ttft_p50_ms" in best.values else {"e2e_p50_ms": "for a reply"}),
        "slo_attainment": "of requests within the SLO",
    }
    cited = [name for name in prices if name != metric and _shows(report, best, name)]
    costs = [f"{phrases.figure(best, name)} {prices[name]}" for name in cited]
    costs += [wording.count(best.failures.total(), "failed request")] * bool(best.failures)
    text += f", with {wording.listing(costs)}" * bool(costs) + "."
    if best.cell in report.cells_with("overload"):
        text += " Its queue was still growing, so those waits would not last."
    elif best.cell in report.cells_with("rate-bound"):
        text += " That is the rate that was offered, and not the most that it could serve."
    return on_cells(report, subject, text, [best], metric, *cited)


def on_cells(report: Report, subject: str, text: str, cells: list[CellResult], *metrics: str) -> Conclusion:
    cited = [Cited(cell, metric) for cell in cells for metric in metrics]
    return conclude("trade-off", subject, text, cited, *on_figures(report, cells, *metrics))


def on_figures(report: Report, cells: list[CellResult], *metrics: str) -> tuple[list[Reason], Certainty]:
    """What weighs on giving these figures as they are, and the most certainty that their rounds allow."""
    figures = [(cell, metric, cell.values[metric].value) for cell in cells for metric in metrics]
    reasons = [
        reason
        for cell, metric, value in figures
        for reason in report.weighing.on_figure(cell, metric, (value * (1 - _AS_SAID), value * (1 + _AS_SAID)))
    ]
    if any(
        _ceiling(cell, metric) == "low" and cell.cell in report.cells_with("unstable") for cell, metric, _ in figures
    ):
        reasons += report.weighing.named("unstable")
    return reasons, lowest(_ceiling(cell, metric) for cell, metric, _ in figures)


def _ceiling(cell: CellResult, metric: str) -> Certainty:
    rounds = cell.by_round(metric)
    value = cell.values[metric].value
    agree = len(rounds) >= FEWEST_ROUNDS and all(abs(one - value) <= _AS_SAID * value for one in rounds)
    return "very-low" if cell.values[metric].evidence == "stated" else "high" if agree else "low"


def _shows(report: Report, cell: CellResult, metric: str) -> bool:
    return metric in cell.values and metric in report.shown_metrics(cell)


def _main_metric(report: Report, cells: list[CellResult]) -> str | None:
    """Under an SLO, the highest throughput is often an overload."""
    shown = [name for cell in cells for name in report.shown_metrics(cell)]
    wanted = ("goodput_req_s", *(cell.headline for cell in cells), *(n for n in shown if METRICS[n].comparable))
    return next((name for name in wanted if name in shown), None)
