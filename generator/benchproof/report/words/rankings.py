"""Who wins, in words."""

import math
from collections import Counter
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

_MOST_WORDS = 32  # in an opening's list of leaders
_LEFT_OUT = {
    "bad-requests": "Where its requests failed or had the wrong length",
    "other-work": "Where it cut the prompts, or another model answered",
    "loops": "Where its replies fell into loops",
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
    subject += phrases.of_model(analysis, first)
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
    lead = f"{phrases.variant(analysis, best)} {verb}"
    lead += f"{phrases.of_model(analysis, best)} within the SLO {phrases.place(analysis, best.cell)}"
    return Said(lead, joined(*sentences))


def unproven_slo(share: Estimate) -> str:
    measured, least = wording.share(share.value), wording.share(share.ends[0])
    return f"{measured} of its requests met the SLO, which shows only that at least {least} would"


def load_winners(analysis: Analysis, conclusion: LoadWinners) -> Said:
    text = joined(f"{_leaders(analysis, conclusion.rankings)}.", _left_out(analysis, conclusion.rankings))
    return Said(f"Best in {_metric_in_group(analysis, conclusion.rankings[0])}", text)


def _leaders(analysis: Analysis, rankings: Sequence[Ranking], most_words: float = math.inf) -> str:
    """Who leads where. If that takes too many words, how often each leads."""
    by_leaders: dict[tuple[str, ...], list[Cell]] = {}
    for ranking in rankings:
        names = {cell.cell.variant for cell in ranking.cells[: 1 + len(ranking.ties)]}
        by_leaders.setdefault(tuple(filter(names.__contains__, analysis.variants)), []).append(ranking.cells[0].cell)
    clauses = []
    for leaders, cells in by_leaders.items():
        verb = "leads" if len(leaders) == 1 else "can't be told apart at the top"
        clauses.append(f"{phrases.variants(analysis, leaders)} {verb} {phrases.places(analysis, cells)}")
    wins = Counter({leaders[0]: len(cells) for leaders, cells in by_leaders.items() if len(leaders) == 1})
    if len((text := "; ".join(clauses)).split()) <= most_words or not wins:
        return text
    (first, most), *others = ((analysis.spec.variant_title(name), count) for name, count in wins.most_common())
    counts = [f"{first} leads in {most} of {len(rankings)} cases", *(f"{name} in {count}" for name, count in others)]
    tied = len(rankings) - wins.total()
    return wording.listing(counts) + (f", with a tie in {tied}" if tied else "")


def _in_all_and_per_gpu(analysis: Analysis, conclusion: LoadWinners) -> str:
    """With the lead for each GPU at the heaviest load that has a winner."""
    in_all, each = (_leaders(analysis, own, _MOST_WORDS / 2) for own in (conclusion.in_all, conclusion.rankings))
    won = [conclusion.margins[ranking] for rankings in conclusion.wins.values() for ranking in rankings]
    lead = max(won, key=lambda margin: margin.pair.candidate.load)
    winner, rival = (phrases.variant(analysis, side) for side in lead.pair.sides)
    size = wording.change(lead.gain_pct).lstrip("+")
    amount = f"{size} as much as" if lead.gain_pct >= 99.5 else f"{size} more than"
    where = phrases.place(analysis, lead.cell)
    last = "," if each.endswith(f"{winner} leads {where}") else f". {winner} leads {where},"
    return f"in all, {in_all}. Per GPU, {each}{last} with {amount} {rival}."


def load_winners_opening(analysis: Analysis, conclusion: LoadWinners) -> Said:
    model = phrases.of_model(analysis, conclusion.rankings[0].cells[0])
    others = "Other models are ranked apart." if model else None
    if not (conclusion.best and conclusion.drawbacks):
        lead = ("No variant wins everywhere" if conclusion.wins else "There is no clear winner") + model
        left_out = joined(_left_out(analysis, conclusion.rankings), others)
        if conclusion.wins and conclusion.in_all:
            return Said(lead, joined(_in_all_and_per_gpu(analysis, conclusion), left_out))
        sentences = [f"{_leaders(analysis, conclusion.rankings, _MOST_WORDS)}.", left_out]
        for last in analysis.headline.also if analysis.headline else ():
            assert isinstance(last, LastPlace)
            name = phrases.variant(analysis, last.steps[0].pair.candidate)
            sentences.append(f"{name} is last, with {changes.amounts(analysis, last.steps)}")
        return Said(lead, joined(*sentences))
    margins = [conclusion.margins[ranking] for ranking in conclusion.wins[conclusion.best]]
    places = phrases.places(analysis, (margin.cell for margin in margins))
    text = joined(
        changes.amounts(analysis, margins, with_places=len(margins) > 1),
        _elsewhere(analysis, conclusion),
        changes.drawbacks(analysis, conclusion.drawbacks),
        _left_out(analysis, conclusion.rankings, but=conclusion.best),
        others,
    )
    name = analysis.spec.variant_title(conclusion.best)
    return Said(f"{name} {changes.verb(conclusion.metric, 'best')}{model} {places}", text)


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
    best = ranking.cells[0]
    return (
        wording.title(ranking.metric) + phrases.of_model(analysis, best) + phrases.in_group(analysis, best.cell.group)
    )


def _left_out(analysis: Analysis, rankings: Sequence[Ranking], but: str | None = None) -> str:
    excluded = [entrant for ranking in rankings for entrant in ranking.entrants if entrant.variant != but]
    names = {
        why: [entrant.variant for entrant in excluded if entrant.exclusion == code] for code, why in _LEFT_OUT.items()
    }
    return joined(*(f"{why}, {_not_ranked(analysis, names[why])}." for why in names if names[why]))


def _not_ranked(analysis: Analysis, names: Sequence[str]) -> str:
    return f"{phrases.variants(analysis, names)} {'is' if len(set(names)) == 1 else 'are'} not ranked"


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
