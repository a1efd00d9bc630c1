"""What a sweep gives one user, how many it serves at a usable speed, and what its peak costs."""

from collections.abc import Iterator
from dataclasses import replace

from benchproof.analysis.compare.comparisons import FEWEST_ROUNDS, Pair, compare
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.change import state
from benchproof.analysis.conclusions.conclusion import Certainty, Conclusion, conclude, lowest
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.text import wording

USABLE_TOK_S = 10
USABLE_SHARE = 0.9  # of requests within the SLO
FEWEST_LOADS = 3
MOST_PEAKS = 6
_AS_SAID = 0.1  # a figure that could be further off than this share is no longer the figure that was given


def trade_offs(report: Report) -> Iterator[Conclusion]:
    curves: dict[str | None, list[list[CellResult]]] = {}
    others = []
    for (group, _), cells in report.sweeps.items():
        usable = [cell for cell in cells if cell.headline == "output_tok_s" and _shows(report, cell, "user_tok_s")]
        if len({cell.cell.concurrency for cell in usable}) >= FEWEST_LOADS and _shows(
            report, usable[0], "output_tok_s"
        ):
            curves.setdefault(group, []).append(usable)
        elif not any(cell.cell in report.comparisons_of for cell in cells):
            others.append(cells)
    for group, sweeps in curves.items():
        where, cells = phrases.in_group(report, group), [cell for sweep in sweeps for cell in sweep]
        if single := [cell for cell in cells if cell.cell.concurrency == 1]:
            speed = phrases.amounts((cell.values["user_tok_s"].value for cell in single), 2)
            yield _on_cells(report, f"One user{where}", f"{speed} tokens/s.", single, "user_tok_s")
        yield _usable(report, f"At a usable speed{where}", sweeps)
        yield _peak(report, f"The peak{where}", cells, "output_tok_s")
    for cells in others[:MOST_PEAKS]:
        if metric := _main_metric(report, cells):
            first = cells[0].cell
            yield _peak(report, f"{first.workload}{phrases.in_group(report, first.group)}", cells, metric)


def _usable(report: Report, subject: str, sweeps: list[list[CellResult]]) -> Conclusion:
    cells = [cell for sweep in sweeps for cell in sweep]
    bars = {
        f"{USABLE_SHARE:.0%} of requests within the SLO"
        if "slo_attainment" in cell.values
        else f"{USABLE_TOK_S} tokens/s a user"
        for cell in cells
    }
    bar = f"at least {' or '.join(sorted(bars))}"
    best = [
        max(own, key=lambda c: c.values["output_tok_s"].value)
        for sweep in sweeps
        if (own := [*filter(_is_usable, sweep)])
    ]
    if not best:
        return _on_cells(report, subject, f"No load that was tried gave {bar}.", cells, "user_tok_s")
    users = phrases.amounts(cell.cell.concurrency or 1 for cell in best)
    rates = phrases.amounts(cell.values["output_tok_s"].value for cell in best)
    text = f"With {bar}, the most is {rates} tokens/s in all, at {users} {'user' if users == '1' else 'users'}"
    text += _whose(report, best, "output_tok_s")
    text += f" on {wording.listing(cell.cell.workload for cell in best)} only" * (len(best) < len(sweeps))
    if waits := [c.values["ttft_p50_ms"].value for c in best if _shows(report, c, "ttft_p50_ms")]:
        ends = dict.fromkeys(wording.duration(end(waits)) for end in (min, max))
        text += f", with {' to '.join(ends)} to the first token"
    found = _on_cells(report, subject, f"{text}.", best, "output_tok_s")
    if all(_is_usable(result) for cell in best for result in cell.rounds):
        return found
    return replace(
        found, text=f"{found.text} Some rounds there fell short.", certainty=lowest((found.certainty, "low"))
    )


def _is_usable(figures: CellResult | Result) -> bool:
    met = figures.get("slo_attainment")
    return (figures.get("user_tok_s") or 0) >= USABLE_TOK_S if met is None else met >= USABLE_SHARE


def _whose(report: Report, cells: list[CellResult], metric: str) -> str:
    """The variants that gave the figures, and any others that are not shown to be behind them there."""
    if len(report.variants) < 2:
        return ""
    names = [cell.cell.variant for cell in cells]
    others = ((report.selection.cells.get(cell.cell.of(name)), cell) for cell in cells for name in report.variants)
    pairs = (Pair(other, cell) for other, cell in others if other and other is not cell and metric in other.values)
    close = [
        pair.candidate.cell.variant
        for pair in pairs
        if state(report, report.weighing.qualified(compare(report.spec, pair, metric), report.spec.noise_band_pct))
        != "worse"
    ]
    return f" ({wording.listing(names)}{f', not clearly ahead of {wording.listing(close)}' * bool(close)})"


def _peak(report: Report, subject: str, cells: list[CellResult], metric: str) -> Conclusion:
    sign = 1 if METRICS[metric].better == "higher" else -1
    best = max((cell for cell in cells if metric in cell.values), key=lambda cell: sign * cell.values[metric].value)
    text = f"{METRICS[metric].title} {'is best at' if len(cells) > 1 else 'is'} {phrases.figure(best, metric)}"
    if _shows(report, best, "tok_s_per_kw"):
        text += f", or {phrases.amount(best.values['tok_s_per_kw'].value)} per kW,"
    where = (
        phrases.load(report, best.cell) if subject.startswith(best.cell.workload) else phrases.place(report, best.cell)
    )
    text = f"{text} {where}".rstrip(", ") + _whose(report, [best], metric)
    prices = {
        "user_tok_s": "a user",
        "ttft_p50_ms": "to the first token",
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
    return _on_cells(report, subject, text, [best], metric, *cited)


def _on_cells(report: Report, subject: str, text: str, cells: list[CellResult], *metrics: str) -> Conclusion:
    figures = [(cell, metric, cell.values[metric].value) for cell in cells for metric in metrics]
    reasons = [
        reason
        for cell, metric, value in figures
        for reason in report.weighing.on_figure(cell, metric, (value * (1 - _AS_SAID), value * (1 + _AS_SAID)))
    ]
    ceiling = lowest(_ceiling(cell, metric) for cell, metric, _ in figures)
    return conclude("trade-off", subject, text, (cell.cell for cell in cells), reasons, ceiling)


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
