"""Who wins, in words."""

from collections.abc import Sequence

from benchproof.analysis.conclusions.ranking import Choice, LastPlace, LoadWinners, Unranked
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.ranking import Ranking
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report.words import changes, phrases, standings, verdicts
from benchproof.report.words.sentences import Said, joined
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

_LEFT_OUT = {
    "bad-requests": "Where its requests failed or had the wrong length",
    "no-figure": "Where it has no such figure",
}


def choice(analysis: Analysis, conclusion: Choice) -> Said:
    ranking, metric = conclusion.ranking, conclusion.metric
    first, others = ranking.entrants[0].cell, ranking.by_variant[1:]
    subject = f"Best in {wording.title(metric)}"
    if first.setup.slo or "slo_attainment" in first.values:
        subject += " within the SLO"
    if len(analysis.contests.across_loads) > 1:
        subject += f" on {phrases.workloads(analysis, [first])}{phrases.in_group(analysis, first.cell.group)}"
    if conclusion.best is None:
        return Said(subject, none_qualifies(analysis, conclusion))
    rest = f"Of the other {wording.count(len(others), 'setting')}" if len(others) > 1 else "Of the rest"
    sentences = [f"{phrases.variant(analysis, first)} leads. {rest}, {standings.fates(others)}."]
    for faster in ranking.excluded_but_ahead[:1]:
        label, figure = phrases.label(analysis, faster.cell.cell), phrases.figure(faster.cell, metric)
        sentences.append(f"{label} gave {figure}, but {standings.why(analysis, faster, metric)}.")
    return Said(subject, joined(*sentences))


def none_qualifies(analysis: Analysis, conclusion: Choice) -> str:
    entrants, nearest = conclusion.ranking.by_variant, conclusion.nearest
    assert nearest
    label = phrases.label(analysis, nearest.cell.cell) + (", the nearest," if nearest.outcome == "slo" else "")
    why = standings.why(analysis, nearest, conclusion.metric)
    return f"Of {wording.count(len(entrants), 'setting')}, {standings.fates(entrants)}. {label} {why}."


def choice_opening(analysis: Analysis, conclusion: Choice) -> Said:
    ranking, bar = conclusion.ranking, _bar(analysis, conclusion.ranking)
    if conclusion.best is None:
        workloads = phrases.workloads(analysis, (entrant.cell for entrant in ranking.entrants))
        return Said(f"No setting qualifies on {workloads}", f"none had {bar}.")
    best = ranking.cells[0]
    figure = phrases.figure(best, conclusion.metric)
    sentences = [f"{figure} per GPU." if METRICS[conclusion.metric].over_all_gpus else f"{figure}."]
    if conclusion.ties:
        sentences.append(f"It is not clearly ahead of {phrases.variants(analysis, conclusion.ties)}.")
    qualifying = sum(entrant.qualifies for entrant in ranking.by_variant)
    sentences.append(f"Of {len(ranking.by_variant)} settings, {qualifying} had {bar}.")
    if conclusion.unproven_slo:
        sentences.append(f"{wording.capitalised(unproven_slo(conclusion.unproven_slo))}.")
    if conclusion.shortfalls:
        places = phrases.places(analysis, (cell.cell for cell in conclusion.shortfalls))
        sentences.append(f"But it falls short of that {places}.")
    verb = "is among the best settings" if conclusion.ties else "is the best setting"
    lead = f"{phrases.variant(analysis, best)} {verb} within the SLO {phrases.place(analysis, best.cell)}"
    return Said(lead, joined(*sentences))


def unproven_slo(share: Estimate) -> str:
    measured, least = wording.share(share.value), wording.share(share.ends[0])
    return f"{measured} of its requests met the SLO, which shows only that at least {least} would"


def load_winners(analysis: Analysis, conclusion: LoadWinners) -> Said:
    by_leaders: dict[tuple[str, ...], list[Cell]] = {}
    for ranking in conclusion.rankings:
        names = {cell.cell.variant for cell in ranking.cells[: 1 + len(ranking.ties)]}
        by_leaders.setdefault(tuple(filter(names.__contains__, analysis.variants)), []).append(ranking.cells[0].cell)
    clauses = []
    for leaders, cells in by_leaders.items():
        verb = "leads" if len(leaders) == 1 else "can't be told apart at the top"
        clauses.append(f"{phrases.variants(analysis, leaders)} {verb} {phrases.places(analysis, cells)}")
    text = joined(f"{'; '.join(clauses)}.", _left_out(analysis, conclusion.rankings))
    return Said(f"Best in {_metric_in_group(analysis, conclusion.rankings[0])}", text)


def load_winners_opening(analysis: Analysis, conclusion: LoadWinners) -> Said:
    if not (conclusion.best and conclusion.drawbacks):
        sentences = [load_winners(analysis, conclusion).text]
        for last in analysis.headline.also if analysis.headline else ():
            assert isinstance(last, LastPlace)
            name = phrases.variant(analysis, last.steps[0].pair.candidate)
            sentences.append(f"{name} is last, with {changes.amounts(analysis, last.steps)}")
        return Said("No variant wins everywhere" if conclusion.wins else "There is no clear winner", joined(*sentences))
    margins = [conclusion.margins[ranking] for ranking in conclusion.wins[conclusion.best]]
    places = phrases.places(analysis, (margin.cell for margin in margins))
    text = joined(
        changes.amounts(analysis, margins, with_places=len(margins) > 1),
        _elsewhere(analysis, conclusion),
        changes.drawbacks(analysis, conclusion.drawbacks),
        _left_out(analysis, conclusion.rankings, but=conclusion.best),
    )
    return Said(
        f"{analysis.spec.variant_title(conclusion.best)} {changes.verb(conclusion.metric, 'best')} {places}", text
    )


def last_place(analysis: Analysis, conclusion: LastPlace) -> Said:
    name = phrases.variant(analysis, conclusion.steps[0].pair.candidate)
    places = phrases.places(analysis, (step.cell for step in conclusion.steps))
    text = f"{name} is {'slowest' if conclusion.is_slowest_in_all else 'last'} {places}."
    confounds = (doubt.issue for doubt in conclusion.support.doubts if doubt.is_confound)
    if issue := next((issue for issue in confounds if issue.code != "simulated"), None):
        text += f" That is confounded by {wording.lowered(issue.title)}."
    return Said(f"Last in {_metric_in_group(analysis, conclusion.rankings[0])}", text)


def unranked(analysis: Analysis, conclusion: Unranked) -> Said:
    metric, steps = conclusion.metric, conclusion.steps
    cells = [steps[0].pair.baseline, *(step.pair.candidate for step in steps)]
    figures = wording.listing((f"{phrases.figure(c, metric)} from {phrases.variant(analysis, c)}" for c in cells), 5)
    gave = f"{wording.title(metric)} {phrases.place(analysis, cells[0].cell)} was {figures}."
    if issue := next((step.invalidated_by for step in steps if step.invalidated_by), None):
        why = "They did different work" if issue.code == "undeclared-difference" else "They can't be compared"
        text = f"{why}, as {verdicts.why_invalid(issue)}. Each in its own conditions, {gave}"
    else:
        text = joined(wording.capitalised(gave), _left_out(analysis, [conclusion.ranking]))
    return Said("These results can't be ranked", text)


def _bar(analysis: Analysis, ranking: Ranking) -> str:
    """What a setting had to meet."""
    setups = [entrant.cell.setup for entrant in ranking.entrants]
    bar = f"at least {ATTAINMENT:.0%} of requests within the SLO"
    if setups[0].slo:
        bar += f" ({wording.setting(setups[0].slo)})"
    tolerance_pct = max(analysis.spec.tolerance_pct, *(setup.tolerance_pct for setup in setups))
    tolerated = f"at most {tolerance_pct:g}%" if tolerance_pct else "no"
    bar += f", with {tolerated} failed, short or long replies"
    if any(entrant.failed_claim for entrant in ranking.entrants):
        bar += " and no failed claim on quality"
    return bar


def _metric_in_group(analysis: Analysis, ranking: Ranking) -> str:
    return wording.title(ranking.metric) + phrases.in_group(analysis, ranking.cells[0].cell.group)


def _left_out(analysis: Analysis, rankings: Sequence[Ranking], but: str | None = None) -> str:
    excluded = [entrant for ranking in rankings for entrant in ranking.entrants if entrant.variant != but]
    names = {
        why: [entrant.variant for entrant in excluded if entrant.exclusion == code] for code, why in _LEFT_OUT.items()
    }
    return joined(*(f"{why}, {phrases.variants(analysis, names[why])} is not ranked." for why in names if names[why]))


def _elsewhere(analysis: Analysis, conclusion: LoadWinners) -> str:
    """The loads, workloads and groups that the opening has not spoken of."""
    if conclusion.trailing:
        return f"Elsewhere it trails, with {changes.amounts(analysis, conclusion.trailing)}"
    if not (led := [ranking.cells[0].cell for ranking in conclusion.elsewhere if not ranking.ties]):
        return "Elsewhere no variant is clearly ahead." if conclusion.elsewhere else ""
    if all(cell.variant == conclusion.best for cell in led):
        return f"It also leads {phrases.places(analysis, led)}."
    names = phrases.variants(analysis, (cell.variant for cell in led))
    return f"Elsewhere the lead goes to {names}, {phrases.places(analysis, led)}."
