"""The one sentence that a report opens with, and what its picture must show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.matrix import qualifies, rank, rank_matrices
from benchproof.analysis.conclusions import change, phrases, ranking, trade_off
from benchproof.analysis.conclusions.conclusion import CERTAINTIES, Conclusion, foremost, lowest
from benchproof.analysis.conclusions.drawbacks import drawbacks
from benchproof.analysis.goal.recommendation import Recommendation
from benchproof.analysis.history import shifts
from benchproof.analysis.history.steps import SHORTEST
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.analysis.traffic.mixes import Crowding
from benchproof.analysis.traffic.replies import without_answers
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

MOST_BARS = 6
View = Literal["bars", "forest", "frontier", "matrix", "sweep", "unlike", "race", "history", "mix"]


@dataclass(frozen=True)
class Headline:
    lead: str
    rest: str
    conclusion: Conclusion  # what it rests on, and so how certain it is
    view: View
    metric: str | None = None
    cells: Sequence[CellResult] = ()  # those that its picture shows
    marked: dict[CellResult, str] = field(default_factory=dict)  # and points out

    def __str__(self) -> str:
        return f"{self.lead}: {self.rest}"


def headline(
    report: Report, orders: ranking.Orders, curves: list[trade_off.Curve], crowding: list[Crowding]
) -> Headline | None:
    """The first of these that the report has: a recommendation, a shift in a watched set-up, the best setting within
    an SLO, a ranking, a change, what a mix does to its parts, a trade-off."""
    found = _foremost(report, orders) or _of_one_set_up(report, curves, crowding)
    return found and replace(found, rest=found.rest + without_answers(report))


def _foremost(report: Report, orders: ranking.Orders) -> Headline | None:
    if report.cells and all(cell.unrepresentative for cell in report.cells):
        return _unranked(report)
    if report.recommendation:
        return _recommended(report, report.recommendation)
    if report.shifts and (report.spec.following_variants or len(report.variants) == 1):
        return _shifted(report)
    matrices = [found for cells in report.sweeps.values() for found in rank_matrices(report, cells)]
    if with_slo := [found for found in matrices if found.has_slo]:
        return _within_slo(report, with_slo[-1].cells[0].cell.of(""))
    if orders:
        return _surest(
            _ranked(report, own, [one for some in orders.values() for one in some]) for own in orders.values()
        )
    if by_variant := change.comparisons_by_variant(report):
        return _surest(_changed(report, own) for own in by_variant.values())
    if unranked := [found for found in report.answer if found.kind == "ranking"]:
        return _as_it_stands(report, unranked[0])
    return None


def _of_one_set_up(report: Report, curves: list[trade_off.Curve], crowding: list[Crowding]) -> Headline | None:
    if crowding:
        worst = min(crowding, key=lambda one: min(comparison.gain_pct for comparison in one.comparisons))
        found, cells = worst.conclusion, [one.pair.candidate for one in worst.comparisons]
        most = min(worst.comparisons, key=lambda one: one.gain_pct)
        part, mix = map(report.spec.workload_title, (worst.part, most.cell.workload))
        lead = f"{part} is slower within {mix} than alone" if change.state(report, most) == "worse" else found.subject
        return Headline(lead, wording.lowered(found.text), found, "mix", most.metric, cells)
    if curves:
        return _traded(report, curves[0])
    return _as_it_stands(report, (report.answer or report.conclusions)[0]) if report.conclusions else None


def _unranked(report: Report) -> Headline:
    cells = next(iter(report.sweeps.values()))
    metric, reasons = cells[0].headline or "output_tok_s", dict.fromkeys(cell.unrepresentative for cell in report.cells)
    basis = trade_off.on_cells(report, "", "", [cell for cell in cells if metric in cell.values], metric)
    return Headline(
        "These speeds rank nothing", wording.lowered(" ".join(map(str, reasons))), basis, "sweep", metric, cells
    )


def _recommended(report: Report, advice: Recommendation) -> Headline:
    race = advice.race
    cells = [one.cell for one in race.entrants if one.cell.cell.point == race.entrants[0].cell.cell.point]
    is_grid = len(cells) == len(race.by_variant) > MOST_BARS and _is_one_matrix(report, cells)
    order = {cell: index for index, cell in enumerate(report.cells)}
    shown = sorted(cells, key=order.__getitem__) if is_grid else [one.cell for one in race.by_variant]
    return Headline(
        advice.lead, advice.rest, advice.conclusion, "matrix" if is_grid else "race", race.goal.metric, shown
    )


def _shifted(report: Report) -> Headline:
    """The latest shift. A loss in the last run alone is too new to be one, so it is said beside it."""
    latest, *earlier = shifts.together(report)
    lead, rest = shifts.sentence(report, latest)
    rest += f" The history has {wording.count(len(earlier), 'earlier shift')}." * bool(earlier)
    cases = [one for own in change.comparisons_by_variant(report).values() for one in change.telling_changes(own)]
    if worse := [one for one in cases if change.state(report, one) == "worse" and len(latest[0].after) > SHORTEST]:
        rest += f" The latest run has {_amounts(report, worse)}"
    basis = next(found for found in report.conclusions if found.kind == "shift")
    return Headline(lead, rest, basis, "history", latest[0].metric, [report.selection.cells[latest[0].track.cell]])


def _surest(candidates: Iterator[Headline]) -> Headline:
    return max(candidates, key=lambda one: CERTAINTIES.index(one.conclusion.certainty))


def _as_it_stands(report: Report, found: Conclusion) -> Headline:
    if not found.cited:
        return Headline(found.subject, wording.lowered(found.text), found, "sweep")
    first = found.cited[0]
    cells = report.sweeps[first.cell.cell.group, first.cell.cell.workload]
    if all(cell.get("completed") == 0 for cell in report.cells):
        return Headline("Every request failed", "there is nothing to conclude.", found, "sweep", first.metric, cells)
    view: View = "unlike" if found.kind == "ranking" else "sweep"
    return Headline(found.subject, wording.lowered(found.text), found, view, first.metric, cells)


def _within_slo(report: Report, point: Cell) -> Headline:
    """Among all the variants at that load, in a matrix or not."""
    found = rank(report, "", [cell for cell in report.cells if cell.cell.of("") == point and cell.headline])
    where, best, metric = phrases.place(report, point), found.best, found.metric
    limits = wording.setting(found.cells[0].workload.get("slo"))
    tolerance_pct = max(cell.tolerance_pct(report.spec.tolerance_pct) for cell in found.cells)
    flaws = f"at most {tolerance_pct:g}%" if tolerance_pct else "no"
    bar = f"at least {ATTAINMENT:.0%} of requests within the SLO ({limits}) in every round"
    bar += f", with {flaws} failed, short or long replies"
    view: View = "matrix" if _is_one_matrix(report, found.cells) else "bars"
    if best is None:
        judged = [cell for cell in found.cells if "slo_attainment" in cell.values]
        basis = trade_off.on_cells(report, "", "", judged, "slo_attainment")
        return Headline(f"No setting qualifies {where}", f"none had {bar}.", basis, view, metric, found.cells)
    steps = [change.weighed(report, cell, best, metric) for cell in found.eligible if cell is not best]
    tied = [step for step in steps if change.state(report, step) != "worse"]
    closest = tied or sorted(steps, key=lambda step: step.gain_pct)[-1:]
    alone = trade_off.on_cells(report, "", "", [best], metric)
    basis = change.on_comparisons(report, "ranking", "", "", closest) if closest else alone
    rest = phrases.figure(best, metric) + " per GPU" * metric.endswith("_per_gpu") + "."
    if tied:
        rest += f" It is not clearly ahead of {phrases.variants(report, (step.cell.variant for step in tied))}."
    rest += f" Of {len(found.cells)} settings, {len(found.eligible)} had {bar}."
    own = (cell for cell in report.cells if cell.cell.variant == best.cell.variant)
    if missed := [cell.cell for cell in own if not qualifies(report, cell)]:
        rest += f" But it falls short of that {phrases.places(report, missed)}."
    verb = "is among the best settings" if tied else "is the best setting"
    lead = f"{phrases.variant(report, best)} {verb} within the SLO {where}"
    return Headline(lead, rest, basis, view, metric, found.cells)


def _is_one_matrix(report: Report, cells: Sequence[CellResult]) -> bool:
    variants = [report.spec.variants.get(cell.cell.variant) for cell in cells]
    return all(one and one.matrix for one in variants) and len({one and one.written_as for one in variants}) == 1


def _ranked(report: Report, orders: list[ranking.Order], every: list[ranking.Order]) -> Headline:
    """`orders` are those of one group and metric, and `every` all that the report has."""
    metric, basis = orders[0].metric, ranking.best(report, "", orders)
    wins: dict[str, list[ranking.Order]] = {}
    for order in orders:
        if len(ranking.leaders(report, order)) == 1:
            wins.setdefault(order.cells[0].cell.variant, []).append(order)
    shown = orders
    if len(wins) == 1:
        [(name, shown)] = wins.items()
        places = phrases.places(report, (order.cells[0].cell for order in shown))
        lead = f"{report.spec.variant_title(name)} {_verb(metric, 'best')} {places}"
        margins = [change.weighed(report, one.cells[0], _rival(report, one), metric) for one in shown]
        basis = _together(change.on_comparisons(report, "ranking", "", "", margins), basis)
        rest = _amounts(report, margins, with_places=len(margins) > 1)
        rest += _elsewhere(report, name, [order for order in every if all(order is not one for one in shown)])
        rest += drawbacks(report, [one.pair for one in margins]) + ranking.left_out(report, orders, but=name)
    else:
        lead, rest = "No variant wins everywhere" if wins else "There is no clear winner", basis.text
        if ranking.is_last_everywhere(report, orders):
            steps = [order.last_step for order in orders]
            rest += f" {phrases.variant(report, orders[0].cells[-1])} is last, with {_amounts(report, steps)}"
            basis = _together(basis, change.on_comparisons(report, "ranking", "", "", steps))
        shown = [own[0] for own in wins.values()] or orders
    # The picture has the two ends of what the sentence cites, or else a load at which nobody wins.
    ends = sorted(shown, key=lambda one: change.weighed(report, one.cells[0], _rival(report, one), metric).gain_pct)
    chosen = [*dict.fromkeys(map(id, (ends[0], ends[-1], *orders)))][:2]
    if len(ends[-1].cells) > 6 and _is_one_matrix(report, ends[-1].cells) and METRICS[metric].kind == "speed":
        return Headline(lead, rest, basis, "matrix", metric, [*ends[-1].cells, *ends[-1].left_out])
    cells = [cell for order in orders if id(order) in chosen for cell in (*order.cells, *order.left_out)]
    return Headline(lead, rest, basis, "bars", metric, cells)


def _elsewhere(report: Report, name: str, orders: list[ranking.Order]) -> str:
    """Of the loads, workloads and groups that the sentence has not spoken of."""
    led = [order.cells[0] for order in orders if len(ranking.leaders(report, order)) == 1]
    names = phrases.variants(report, (cell.cell.variant for cell in led))
    others = f" Elsewhere the lead goes to {names}, {phrases.places(report, (cell.cell for cell in led))}." * bool(led)
    steps = (step for order in orders for step in order.against_best if step.cell.variant == name)
    if behind := [step for step in steps if change.state(report, step) == "worse"]:
        return f" Elsewhere it trails, with {_amounts(report, behind)}"
    return others or " Elsewhere no variant is clearly ahead." * bool(orders)


def _rival(report: Report, order: ranking.Order) -> CellResult:
    """The baseline, or else the runner-up."""
    return next((cell for cell in order.cells[1:] if cell.cell.variant == report.spec.baseline), order.cells[1])


def _changed(report: Report, comparisons: list[Comparison]) -> Headline:
    cases = change.telling_changes(comparisons)
    states = {one: change.state(report, one) for one in cases}
    better, worse = ([one for one in cases if states[one] == word] for word in ("better", "worse"))
    name, baseline = (phrases.variant(report, side) for side in (cases[0].pair.candidate, cases[0].pair.baseline))
    metric, moved = cases[0].metric, better or worse
    if better and worse:
        lead = f"{name} beats {baseline} in some cases, and trails it in others"
        rest = _amounts(report, [max(better, key=lambda c: c.gain_pct), min(worse, key=lambda c: c.gain_pct)])
    elif moved:
        others = [one for one in cases if one not in moved]
        heavy = bool(others) and all(_is_lighter(one, moved) for one in others)
        extent = " under load" if heavy else f" in {len(moved)} of {len(cases)} cases" * bool(others)
        lead = f"{name} {_verb(metric, 'better' if better else 'worse')} than {baseline}{extent}"
        rest = _amounts(report, moved, with_name=False) + _remainder(report, others, states)
    else:
        found = set(states.values())
        verb = (
            "is level with"
            if found == {"level"}
            else "can't be compared with"
            if found == {"withheld"}
            else "is not shown to differ from"
        )
        lead, rest = f"{name} {verb} {baseline}", wording.lowered(change.sentences(report, cases))
        if found == {"withheld"}:
            rest = f"{change.why_withheld(report, cases)}."
    rest += _contrary(report, cases, {*states.values()})
    joint = "Also," if "worse" in states.values() and "better" not in states.values() else "But"
    rest += drawbacks(report, [one.pair for one in cases], metric, joint) * any(
        one.change_pct is not None for one in cases
    )
    basis = change.on_comparisons(report, "change", "", "", cases)
    return Headline(lead, rest, basis, "forest", metric, [one.pair.candidate for one in cases])


def _is_lighter(case: Comparison, moved: list[Comparison]) -> bool:
    """Than every case that moved, of which its own workload must have one."""
    is_swept = any(one.cell.workload == case.cell.workload for one in moved)
    return is_swept and 0 < change.load_of(case) < min(map(change.load_of, moved))


def _remainder(report: Report, cases: list[Comparison], states: dict[Comparison, change.State]) -> str:
    words = {"level": "It is level", "unclear": "No difference is proven", "withheld": "There is no ratio"}
    own = {said: [one.cell for one in cases if states[one] == state] for state, said in words.items()}
    return "".join(f" {said} {phrases.places(report, cells)}." for said, cells in own.items() if cells)


def _contrary(report: Report, cases: list[Comparison], said: set[change.State]) -> str:
    """Another group's cases that go against the sentence, and other variants that it does not speak of."""
    first, text = cases[0].cell, ""
    by_variant = change.comparisons_by_variant(report)
    for (group, name), own in by_variant.items():
        if name == first.variant and group != first.group:
            for word in ("worse", "better"):
                if word not in said and (
                    n := sum(change.state(report, one) == word for one in change.telling_changes(own))
                ):
                    where = report.spec.group_title(group) if group else "the main results"
                    text += f" In {where} it is {word} in {wording.count(n, 'case')}."
    others = {name: None for _, name in by_variant if name != first.variant}
    return text + f" The findings also cover {phrases.variants(report, others)}." * bool(others)


def _traded(report: Report, curve: trade_off.Curve) -> Headline:
    best, peak = curve.usable_cells, curve.peak.cited[0].cell
    is_one = len({cell.cell.workload for cell in curve.cells}) == 1
    bar, marked = trade_off.usable_bar(curve.cells), {peak: "peak"}
    if best:
        names = {cell.cell.variant for cell in best}
        who = phrases.variant(report, best[0]) if len(names) == 1 < len(report.variants) else "The server"
        users = phrases.amounts(cell.cell.concurrency or 1 for cell in best)
        only = len(best) < len({*map(phrases.work, curve.cells)})
        lead = f"{who} serves {users} {'user' if users == '1' else 'users'} at a usable speed"
        lead += f" on {phrases.workloads(report, best)}" * only
        rates = phrases.amounts(cell.values["output_tok_s"].value for cell in best)
        wait = trade_off.waits(report, best)
        rest = f"{bar}{f' after a wait of {wait} for the first token' * bool(wait)}, and {rates} tokens/s in all."
        marked = {max(best, key=lambda cell: cell.values["output_tok_s"].value): "usable"} | marked
    else:
        lead, rest = "No load that was tried is served at a usable speed", f"none gave {bar} and no failure."
    if curve.one_user:
        rest += f" One user gets {curve.one_user.text}"
        marked.setdefault(
            max((one.cell for one in curve.one_user.cited), key=lambda c: c.values["user_tok_s"].value), "one user"
        )
    if failing := [cell.cell for cell in curve.cells if cell.failures]:
        rest += f" Requests failed {phrases.places(report, failing)}."
    if peak not in best:
        rest += (
            f" The peak of {phrases.figure(peak, 'output_tok_s')}, {phrases.load(report, peak.cell)}"
            + f" with {phrases.variant(report, peak)}" * (len(report.variants) > 1)
            + f", leaves each {phrases.figure(peak, 'user_tok_s')}."
        )
    rest += f" The ranges are over the {'prompt lengths' if is_one else 'workloads'}." * (len(best) > 1)
    basis = _together(*filter(None, (curve.usable, curve.one_user, curve.peak)))
    return Headline(lead, rest, basis, "frontier", "output_tok_s", curve.cells, marked)


def _together(first: Conclusion, *others: Conclusion) -> Conclusion:
    every = (first, *others)
    return replace(
        first,
        certainty=lowest(one.certainty for one in every),
        cells=list(dict.fromkeys(cell for one in every for cell in one.cells)),
        reasons=foremost(reason for one in every for reason in one.reasons),
    )


def _amounts(report: Report, cases: list[Comparison], with_name: bool = True, with_places: bool = True) -> str:
    """`2.3× the throughput of A for one user, and 14% more at 16 users.` Of more than two cases, the extremes."""
    ends = sorted(cases, key=lambda one: abs(one.gain_pct))
    chosen = cases if len(cases) <= 2 else [ends[0], ends[-1]]
    parts, before = [], None
    for one in chosen:
        pct, about = one.change_pct or 0, (one.metric, one.pair.baseline.cell.variant)
        other, noun = phrases.variant(report, one.pair.baseline), _noun(one)
        size = wording.change(pct).lstrip("+-")
        if pct >= 99.5:
            text = size + (f" the {noun}" + f" of {other}" * with_name) * (about != before)
        else:
            text = f"{size} {'more' if pct > 0 else 'less'}" + (f" {noun}" + f" than {other}" * with_name) * (
                about != before
            )
        alike = len({case.cell.workload for case in cases}) == 1 and with_name
        where = (phrases.load if alike or len(report.sweeps) == 1 else phrases.place)(report, one.cell)
        parts.append(f"{text} {where * with_places}".strip())
        before = about
    return ("from {} to {}." if len(cases) > 2 else "{}, and {}." if len(cases) == 2 else "{}.").format(*parts)


def _noun(comparison: Comparison) -> str:
    """Between equal numbers of GPUs, a ratio per GPU is the ratio in all."""
    counts = {side.gpu_count for side in (comparison.pair.candidate, comparison.pair.baseline)}
    return phrases.plain(comparison.metric).removesuffix(" per GPU" * (len(counts) == 1))


def _verb(metric: str, degree: Literal["best", "better", "worse"]) -> str:
    index = ("best", "better", "worse").index(degree)
    if metric.startswith("capacity_"):
        return f"has {('the most', 'more', 'less')[index]} capacity"
    if METRICS[metric].kind in ("speed", "latency"):
        return f"is {('fastest', 'faster', 'slower')[index]}" + " per GPU" * metric.endswith("_per_gpu")
    return f"is {degree} in {wording.title(metric)}"
