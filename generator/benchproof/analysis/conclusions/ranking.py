"""Concludes from the rankings which variant wins, and how certain that is."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.conclusions import phrases, standings
from benchproof.analysis.conclusions.change import on_comparisons, state, weighed
from benchproof.analysis.conclusions.conclusion import Certainty, Cited, Conclusion, conclude, lowest
from benchproof.analysis.conclusions.facts import Winner
from benchproof.analysis.conclusions.trade_off import on_figures
from benchproof.analysis.contests import has_a_choice, is_comparable
from benchproof.analysis.rank import Entrant, Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.analysis.weighing import ANYTHING, Reason
from benchproof.record.types import Cell
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

MOST_WITHIN_SLO = 6  # rankings that become conclusions
_SLO = "slo_attainment"

LoadRankings = dict[tuple[str | None, str], list[Ranking]]  # by group and metric


def load_rankings(report: Report) -> LoadRankings:
    """The rankings at single loads that say more than a change does."""
    grouped: LoadRankings = {}
    for ranking in report.contests.by_load:
        if has_a_choice(report, (entrant.cell for entrant in ranking.entrants)) and is_comparable(report, ranking):
            grouped.setdefault((ranking.cells[0].cell.group, ranking.metric), []).append(ranking)
    return grouped


def ranking_conclusions(report: Report, by_load: LoadRankings) -> Iterator[Conclusion]:
    race = report.contests.for_goal
    if race and race.best and len(race.by_variant) > 1:
        yield across_loads(report, race)
    yield from (across_loads(report, ranking) for ranking in report.contests.within_slo[:MOST_WITHIN_SLO])
    for (group, metric), rankings in by_load.items():
        where = phrases.in_group(report, group)
        yield best(report, f"Best in {wording.title(metric)}{where}", rankings)
        if is_last_everywhere(report, rankings):
            yield _last(report, f"Last in {wording.title(metric)}{where}", rankings)
    if not by_load and (unranked := _no_ranking(report)):
        yield unranked


def winner(rankings: list[Ranking]) -> Winner:
    """Over several loads, the best is the only variant with an outright win, or with none, one that is never behind."""
    metric, outright = rankings[0].metric, outright_wins(rankings)
    if outright:
        return Winner(metric, next(iter(outright)) if len(outright) == 1 else None, [])
    leaders = [[entrant.variant for entrant in (ranking.best, *ranking.ties) if entrant] for ranking in rankings]
    firsts = Counter(names[0] for names in leaders if names)
    never_behind = [name for name in leaders[0] if all(name in names for names in leaders)]
    never_behind.sort(key=lambda name: -firsts[name])
    return Winner(metric, next(iter(never_behind), None), never_behind[1:])


def outright_wins(rankings: list[Ranking]) -> dict[str, list[Ranking]]:
    wins: dict[str, list[Ranking]] = {}
    for ranking in rankings:
        if ranking.best and not ranking.ties:
            wins.setdefault(ranking.best.variant, []).append(ranking)
    return wins


def across_loads(report: Report, ranking: Ranking) -> Conclusion:
    """The conclusion from a ranking in which every variant entered at each of its loads."""
    metric, first, others = ranking.metric, ranking.entrants[0].cell, ranking.by_variant[1:]
    subject = f"Best in {wording.title(metric)}"
    if first.workload.get("slo") or _SLO in first.values:
        subject += " within the SLO"
    if len(report.contests.across_loads) > 1:
        subject += f" on {phrases.workloads(report, [first])}{phrases.in_group(report, first.cell.group)}"
    if ranking.best is None:
        return none_qualifies(report, ranking, subject)
    rest = f"Of the other {wording.count(len(others), 'setting')}" if len(others) > 1 else "Of the rest"
    text = f"{phrases.variant(report, first)} leads. {rest}, {standings.fates(others)}."
    for faster in ranking.excluded_but_ahead[:1]:
        label, figure = phrases.label(report, faster.cell.cell), phrases.figure(faster.cell, metric)
        text += f" {label} gave {figure}, but {standings.why(report, faster, metric)}."
    at_its_load = (other.cell for other in others if other.qualifies and other.cell.cell.point == first.cell.point)
    cited = [Cited(first, metric, next(at_its_load, None))]
    conclusion = conclude("ranking", subject, text, cited, *support(report, ranking))
    return replace(conclusion, cells=[entrant.cell.cell for entrant in ranking.by_variant], facts=winner([ranking]))


def none_qualifies(report: Report, ranking: Ranking, subject: str) -> Conclusion:
    nearest = max(ranking.entrants, key=lambda entrant: entrant.cell.get(_SLO) or 0)
    label = phrases.label(report, nearest.cell.cell)
    if nearest.outcome == "slo":
        label += ", the nearest,"
    text = f"Of {wording.count(len(ranking.by_variant), 'setting')}, {standings.fates(ranking.by_variant)}. "
    text += f"{label} {standings.why(report, nearest, ranking.metric)}."
    cited, reasons = [], []
    if _SLO in nearest.cell.values:
        cited = [Cited(nearest.cell, _SLO)]
        reasons = report.weighing.on_figure(nearest.cell, _SLO, (-math.inf, ATTAINMENT), broken=True)
    has_rounds = all(len(entrant.cell.rounds) >= FEWEST_ROUNDS for entrant in ranking.entrants)
    conclusion = conclude("ranking", subject, text, cited, reasons, "high" if has_rounds else "low")
    return replace(conclusion, cells=list(ranking.of), facts=winner([ranking]))


def support(report: Report, ranking: Ranking) -> tuple[list[Reason], Certainty]:
    """The weaknesses of a choice of the best, and the most certainty that its rounds allow.

    It is as sure as the best's own figure, its keeping to the SLO, and its lead over the nearest that it beat.
    """
    cell, metric = ranking.cells[0], ranking.metric
    reasons, ceiling = on_figures(report, [cell], metric)
    if ranking is report.contests.for_goal:
        reasons += report.weighing.on_claims()
    if _SLO in cell.values:
        reasons += report.weighing.on_figure(cell, _SLO, (ATTAINMENT, math.inf))
    for entrant in near_misses(ranking):
        reasons += report.weighing.on_figure(entrant.cell, _SLO, (-math.inf, ATTAINMENT), broken=True)
        ceiling = lowest((ceiling, "low"))
    behind = [entrant for entrant in ranking.by_variant if entrant.standing == "behind"]
    for rival in (*ranking.ties, *behind[:1]):
        has_interval = rival.gap is not None and rival.gap.freedom > 0
        weaknesses = report.weighing.on_change(weighed(report, rival.cell, cell, metric), ANYTHING)
        # The ranking has judged the gap itself, by the pooled noise.
        reasons += [reason for reason in weaknesses if reason.code != "few-rounds" or not has_interval]
        if not has_interval or rival.obstacle:
            ceiling = lowest((ceiling, "low"))
        if len(rival.cell.rounds) < FEWEST_ROUNDS:
            reasons += report.weighing.named("stopped-early")
    return reasons, ceiling


def near_misses(ranking: Ranking) -> list[Entrant]:
    """Those that would have won, if the SLO were judged over all their requests and not in each round."""
    missed = (entrant for entrant in ranking.excluded_but_ahead if entrant.exclusion == "slo")
    return [entrant for entrant in missed if entrant.cell.values[_SLO].value >= ATTAINMENT]


def best(report: Report, subject: str, rankings: list[Ranking]) -> Conclusion:
    """The conclusion from the rankings at each load of a group."""
    by_leaders: dict[tuple[str, ...], list[Cell]] = {}
    deciding = []
    for ranking in rankings:
        leaders = ranking.cells[: 1 + len(ranking.ties)]
        names = {cell.cell.variant for cell in leaders}
        by_leaders.setdefault(tuple(filter(names.__contains__, report.variants)), []).append(leaders[0].cell)
        rivals = ranking.cells[1 : len(leaders) + 1]  # those that are tied, and the nearest behind
        deciding += [weighed(report, rival, leaders[0], ranking.metric) for rival in rivals]
    clauses = []
    for leading, cells in by_leaders.items():
        verb = "leads" if len(leading) == 1 else "can't be told apart at the top"
        clauses.append(f"{phrases.variants(report, leading)} {verb} {phrases.places(report, cells)}")
    text = f"{'; '.join(clauses)}.{left_out(report, rankings)}"
    cited = [Cited(ranking.cells[0], ranking.metric, ranking.cells[1]) for ranking in rankings]
    return replace(on_comparisons(report, "ranking", subject, text, deciding), cited=cited, facts=winner(rankings))


def left_out(report: Report, rankings: list[Ranking], but: str | None = None) -> str:
    """Sentences, each after a space, that name the excluded variants."""
    excluded = [entrant for ranking in rankings for entrant in ranking.entrants if not entrant.qualifies]
    text = ""
    for code, why in (
        ("bad-requests", "Where its requests failed or had the wrong length"),
        ("no-figure", "Where it has no such figure"),
    ):
        if names := [entrant.variant for entrant in excluded if entrant.exclusion == code and entrant.variant != but]:
            text += f" {why}, {phrases.variants(report, names)} is not ranked."
    return text


def last_steps(report: Report, rankings: list[Ranking]) -> list[Comparison]:
    """At each load, the last against the one before it."""
    return [weighed(report, ranking.cells[-1], ranking.cells[-2], ranking.metric) for ranking in rankings]


def is_last_everywhere(report: Report, rankings: list[Ranking]) -> bool:
    if len({ranking.cells[-1].cell.variant for ranking in rankings}) > 1 or any(len(r.cells) < 3 for r in rankings):
        return False
    return all(state(report, step) == "worse" for step in last_steps(report, rankings))


def _last(report: Report, subject: str, rankings: list[Ranking]) -> Conclusion:
    steps = last_steps(report, rankings)
    places = phrases.places(report, (step.cell for step in steps))
    word = "slowest" if all(map(_is_last_in_all, rankings)) else "last"
    text = f"{phrases.variant(report, steps[0].pair.candidate)} is {word} {places}."
    conclusion = on_comparisons(report, "ranking", subject, text, steps)
    confounds = [
        reason for reason in conclusion.reasons if reason.bearing == "confounds" and reason.code != "simulated"
    ]
    if confounds:
        text += f" That is confounded by {wording.lowered(confounds[0].title)}."
    return replace(conclusion, text=text, facts=winner(rankings))


def _is_last_in_all(ranking: Ranking) -> bool:
    """The last for each GPU may be the fastest in all."""
    totals = [cell.get(ranking.metric.removesuffix("_per_gpu")) or 0 for cell in ranking.cells]
    return not ranking.metric.endswith("_per_gpu") or totals[-1] == min(totals)


def _no_ranking(report: Report) -> Conclusion | None:
    """Why variants that share a load have no order, and what each gave there. With a baseline, the changes say so."""
    widest = max(report.contests.by_load, key=lambda ranking: len(ranking.entrants), default=None)
    if report.spec.baseline or widest is None:
        return None
    cells: list[CellResult] = [cell for cell in report.cells if cell.cell in widest.of]
    if not (metric := cells[0].headline):
        return None
    cells = [cell for cell in cells if metric in cell.values]
    steps = [weighed(report, cell, cells[0], metric) for cell in cells[1:]]
    figures = wording.listing((f"{phrases.figure(c, metric)} from {phrases.variant(report, c)}" for c in cells), 5)
    gave = f"{wording.title(metric)} {phrases.place(report, cells[0].cell)} was {figures}."
    if withheld := next((step for step in steps if step.change_pct is None), None):
        why = "They did different work" if withheld.cause == "undeclared-difference" else "They can't be compared"
        text = f"{why}, as {withheld.reason}. Each in its own conditions, {gave}"
    elif steps:
        text = f"{wording.capitalised(gave)}{left_out(report, [widest])}"
    else:
        return None
    conclusion = on_comparisons(report, "ranking", "These results can't be ranked", text, steps)
    return replace(conclusion, facts=Winner(metric, None, []))
