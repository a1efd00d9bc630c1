"""What a sweep gives one user, how many it serves at a usable speed, and what its peak costs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.conclusion import Certainty, Cited, Conclusion, conclude, lowest
from benchproof.analysis.conclusions.facts import UsableLoad
from benchproof.analysis.rank import order, serves
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.report import Report, Sweep
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.analysis.weighing import Reason
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

USABLE_TOK_S = 10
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
    done |= {ranking.entrants[0].cell.sweep for ranking in report.contests.across_loads}
    others = [
        (sweep, cells)
        for sweep, cells in _like_sweeps(report).items()
        if sweep not in done and not any(cell.cell in report.comparisons_of for cell in cells)
    ]
    for sweep, cells in others[:MOST_PEAKS]:
        if metric := _main_metric(cells):
            yield _peak(report, report.spec.sweep_title(*sweep), cells, metric, phrases.load)


def find_curves(report: Report) -> list[Curve]:
    groups: dict[str | None, list[list[CellResult]]] = {}
    for (group, _), cells in _like_sweeps(report).items():
        own = [cell for cell in cells if cell.headline == "output_tok_s" and "user_tok_s" in cell.values]
        if len({cell.cell.concurrency for cell in own}) >= FEWEST_LOADS:
            works = dict.fromkeys(cell.work for cell in own)
            groups.setdefault(group, []).extend([cell for cell in own if cell.work == work] for work in works)
    return [_curve(report, phrases.in_group(report, group), sweeps) for group, sweeps in groups.items()]


def usable_bar(cells: list[CellResult]) -> str:
    bars = {
        f"{ATTAINMENT:.0%} of requests within the SLO"
        if "slo_attainment" in cell.values
        else f"{USABLE_TOK_S} tokens/s a user"
        for cell in cells
    }
    return f"at least {' or '.join(sorted(bars))}"


def waits(cells: list[CellResult]) -> str:
    """Their times to the first token, as `8.9 s to 17 s`. Empty if those are not known."""
    times = [cell.values["ttft_p50_ms"].value for cell in cells if "ttft_p50_ms" in cell.values]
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
    usable_loads = [[cell for cell in sweep if _is_fast_enough(cell) and serves(report, cell)] for sweep in sweeps]
    best = [cell for loads in usable_loads for cell in order(report, loads, "output_tok_s").cells[:1]]
    usable = _usable(report, f"At a usable speed{where}", sweeps, best)
    usable = replace(usable, facts=_usable_load(sweeps, best))
    return Curve(cells, one_user, usable, best, _peak(report, f"The peak{where}", cells, "output_tok_s", phrases.place))


def _usable_load(sweeps: list[list[CellResult]], best: list[CellResult]) -> UsableLoad:
    if len(best) < len(sweeps):
        return UsableLoad(None, sweep_ended=False)
    users = [cell.cell.concurrency or 1 for cell in best]
    heaviest = [
        max(cell.cell.concurrency or 1 for cell in sweep if cell.cell.variant == chosen.cell.variant)
        for sweep, chosen in zip(sweeps, best, strict=True)
    ]
    limiting = (tried for tried, served in zip(heaviest, users, strict=True) if served == min(users))
    return UsableLoad(min(users), sweep_ended=all(tried == min(users) for tried in limiting))


def _usable(report: Report, subject: str, sweeps: list[list[CellResult]], best: list[CellResult]) -> Conclusion:
    cells = [cell for sweep in sweeps for cell in sweep]
    bar = usable_bar(cells)
    if not best:
        return on_cells(report, subject, f"No load that was tried gave {bar}, with whole replies.", cells, "user_tok_s")
    users = phrases.amounts(cell.cell.concurrency or 1 for cell in best)
    rates = phrases.amounts(cell.values["output_tok_s"].value for cell in best)
    text = f"With {bar}, the most is {rates} tokens/s in all, at {users} {'user' if users == '1' else 'users'}"
    text += _whose(report, best, "output_tok_s")
    if len(best) < len(sweeps):
        text += f" on {phrases.workloads(report, best)} only"
    text += f", with {wait} to the first token" if (wait := waits(best)) else ""
    found = on_cells(report, subject, f"{text}.", best, "output_tok_s")
    others = [result for cell in best for result in cell.rounds if not _is_fast_enough(result)]
    if not others:
        return found
    known = any(result.get("user_tok_s") is not None for result in others)
    doubt = "Some rounds there fell short." if known else "In some rounds there, the speed per user is unknown."
    return replace(found, text=f"{found.text} {doubt}", certainty=lowest((found.certainty, "low")))


def _is_fast_enough(figures: CellResult | Result) -> bool:
    """An SLO takes the place of this test."""
    if figures.get("slo_attainment") is not None:
        return True
    # Quick streams finish more requests than slow ones, so the median request can hide most users.
    return (figures.get("user_tok_s") or 0) >= USABLE_TOK_S and (figures.get("tpot_p90_ms") or 0) <= 1000 / USABLE_TOK_S


def _whose(report: Report, cells: list[CellResult], metric: str) -> str:
    """The variants that gave the figures, and any others that are not shown to be behind them there."""
    if len(report.variants) < 2:
        return ""
    names = phrases.variants(report, (cell.cell.variant for cell in cells))
    close = []
    for cell in cells:
        rivals = filter(None, (report.selection.cells.get(cell.cell.of(name)) for name in report.variants))
        at_its_load = order(report, [rival for rival in rivals if serves(report, rival) or rival is cell], metric)
        close += [e.variant for e in at_its_load.entrants if e.standing != "behind" and e.cell is not cell]
    return f" ({names}, not clearly ahead of {phrases.variants(report, close)})" if close else f" ({names})"


def _peak(
    report: Report, subject: str, cells: list[CellResult], metric: str, where: Callable[[Report, Cell], str]
) -> Conclusion:
    having = [cell for cell in cells if metric in cell.values]
    best = next(iter(order(report, having, metric).cells), having[0])
    text = f"{METRICS[metric].title} {'is best at' if len(cells) > 1 else 'is'} {phrases.figure(best, metric)}"
    if "tok_s_per_kw" in best.values:
        text += f", or {phrases.amount(best.values['tok_s_per_kw'].value)} per kW,"
    text = f"{text} {where(report, best.cell)}".rstrip(", ") + _whose(report, [best], metric)
    prices = {
        "user_tok_s": "a user",
        "ttft_p50_ms": "to the first token",
        **({} if "ttft_p50_ms" in best.values else {"e2e_p50_ms": "for a reply"}),
        "slo_attainment": "of requests within the SLO",
    }
    cited = [name for name in prices if name != metric and name in best.values]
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


def _main_metric(cells: list[CellResult]) -> str | None:
    """Under an SLO, the highest throughput is often an overload."""
    if any("goodput_req_s" in cell.values for cell in cells):
        return "goodput_req_s"
    return next((cell.headline for cell in cells if cell.headline), None)
