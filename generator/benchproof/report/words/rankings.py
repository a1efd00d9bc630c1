"""Who wins, in words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from benchproof.analysis.assessment import Change
from benchproof.analysis.conclusions.ranking import Choice, LastPlace, LoadWinners, Unranked
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.ranking import Ranking
from benchproof.analysis.reduce.estimate import Estimate
from benchproof.metrics import METRICS
from benchproof.report.words import amounts, causes, grids, phrases, standings, verdicts
from benchproof.report.words.drawbacks import drawbacks, gpu_counts
from benchproof.report.words.sentences import Grid, Said, joined
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

_MOST_WORDS = 24  # in a list of leaders
_MOSTLY = 2 / 3  # a variant that wins this share of the cases is the rule, and the others are exceptions
_LEFT_OUT = {
    "bad-requests": "its requests failed or had the wrong length",
    "other-work": "it cut the prompts, or another model answered",
    "loops": "its replies fell into loops",
    "no-figure": "it has no such figure",
}


def choice(analysis: Analysis, conclusion: Choice) -> Said:
    if conclusion.best is None:
        return none_qualifies(analysis, conclusion)
    best = conclusion.ranking.cells[0]
    verb = "is among the best settings" if conclusion.ties else "is the best setting"
    subject = f"{phrases.variant(analysis, best)} {verb}{phrases.of_model(analysis, best)}"
    shortfalls = phrases.places(analysis, (cell.cell for cell in conclusion.shortfalls))
    more = [
        *ties(analysis, conclusion.ranking),
        shortfalls and f"But it misses the SLO, or has failures, {shortfalls}.",
        unproven_slo(conclusion.unproven_slo),
        *the_others(analysis, conclusion.ranking),
    ]
    return Said(subject + phrases.in_group(analysis, best.cell.group), reached(analysis, conclusion.ranking), more=more)


def reached(analysis: Analysis, ranking: Ranking) -> str:
    """What the best of a ranking gives, and under which SLO."""
    cell, metric = ranking.cells[0], ranking.metric
    figure = phrases.figure(cell, metric)
    if cell.unbracketed and METRICS[metric].better == "higher":
        figure = f"at least {figure}"
    if METRICS[metric].family in ("throughput", "capacity"):
        gives = joined("it serves", figure, "per GPU" if METRICS[metric].over_all_gpus else None)
    else:
        gives = f"its {phrases.plain(metric)} is {figure}"
    has_slo = cell.setup.slo or "slo_attainment" in cell.values
    return f"{joined(gives, phrases.place(analysis, cell.cell), f'within {phrases.slo(cell)}' if has_slo else None)}."


def ties(analysis: Analysis, ranking: Ranking) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    if plain := [entrant.variant for entrant in ranking.ties if not entrant.obstacle]:
        yield phrases.may_be_as_good(analysis, plain)
    for entrant in ranking.ties:
        if entrant.obstacle:
            by_reason.setdefault(standings.why(analysis, entrant, ranking.metric), []).append(entrant.variant)
    for why, names in by_reason.items():
        listed = phrases.variants(analysis, names)
        yield f"Of {listed}, each {why}." if len(names) > 1 else f"{listed} {why}."


def the_others(analysis: Analysis, ranking: Ranking) -> Iterator[str]:
    """What became of the settings that did not win, and what a setting had to meet."""
    if len(others := ranking.by_variant[1:]) > 1:
        yield f"Of the other {len(others)} settings, {standings.fates(others)}."
    for faster in ranking.excluded_but_ahead[:1]:
        label, figure = phrases.label(analysis, faster.cell.cell), phrases.figure(faster.cell, ranking.metric)
        yield f"{label} gave {figure}, but {standings.why(analysis, faster, ranking.metric)}."
    tolerance_pct = max(analysis.spec.tolerance_pct, *(e.cell.setup.tolerance_pct for e in ranking.entrants))
    if tolerance_pct:
        yield f"A setting could have at most {tolerance_pct:g}% failed, short or long replies."


def none_qualifies(analysis: Analysis, conclusion: Choice) -> Said:
    entrants, nearest = conclusion.ranking.by_variant, conclusion.nearest
    assert nearest
    subject = f"No setting qualifies on {phrases.workloads(analysis, [nearest.cell])}"
    label = phrases.label(analysis, nearest.cell.cell)
    if nearest.outcome == "slo" and nearest.cell.get("slo_attainment"):
        label += ", the nearest,"
    more = [
        f"{ATTAINMENT:.0%} of requests must meet {phrases.slo(nearest.cell)}." if nearest.cell.setup.slo else None,
        f"{label} {standings.why(analysis, nearest, conclusion.metric)}.",
    ]
    text = f"of {wording.count(len(entrants), 'setting')}, {standings.fates(entrants)}."
    return Said(subject + phrases.of_model(analysis, nearest.cell), text, more=more)


def unproven_slo(share: Estimate | None) -> str | None:
    if share is None:
        return None
    measured, least = wording.share(share.value), wording.share(share.ends[0])
    return (
        f"{measured} of the best setting's requests met the SLO, "
        f"but with so few requests the true share could be as low as {least}."
    )


def load_winners(analysis: Analysis, conclusion: LoadWinners) -> Said:
    rankings, first = conclusion.rankings, conclusion.rankings[0].cells[0]
    if conclusion.best and conclusion.drawbacks:
        said = _sole_winner(analysis, conclusion)
    else:
        said = _several_winners(analysis, conclusion) if conclusion.wins else _shared_lead(analysis, conclusion)
        said = said._replace(table=_table(analysis, rankings))
    model = phrases.of_model(analysis, first)
    more = [*said.more, *_left_out(analysis, rankings, but=conclusion.best), model and "Other models are ranked apart."]
    return said._replace(subject=said.subject + model + phrases.in_group(analysis, first.cell.group), more=more)


def _sole_winner(analysis: Analysis, conclusion: LoadWinners) -> Said:
    assert conclusion.best and conclusion.drawbacks
    margins = [conclusion.margins[ranking] for ranking in conclusion.wins[conclusion.best]]
    name, places = analysis.spec.variant_title(conclusion.best), phrases.places(analysis, (m.cell for m in margins))
    more = [
        gpu_counts(conclusion.drawbacks),
        *drawbacks(analysis, conclusion.drawbacks),
        _elsewhere(analysis, conclusion),
        causes.in_brief(analysis, conclusion),
    ]
    subject = f"{name} {amounts.verb(conclusion.metric, 'best')} {places}"
    return Said(subject, amounts.amounts(analysis, margins, are_placed=True), more=more)


def _several_winners(analysis: Analysis, conclusion: LoadWinners) -> Said:
    rankings, title = conclusion.rankings, analysis.spec.variant_title
    (first, most), *others = sorted(conclusion.wins.items(), key=lambda item: -len(item[1]))
    more = [f"In total throughput, {_leaders(analysis, conclusion.in_all)}."] if conclusion.in_all else []
    more += _absences(analysis, conclusion)
    if len(rankings) > grids.FEWEST_CASES and len(most) >= _MOSTLY * len(rankings) and len(others) == 1:
        [(rival, won)] = others
        subject = f"{title(first)} {amounts.verb(conclusion.metric, 'best')} in {len(most)} of {len(rankings)} cases"
        margins = [conclusion.margins[ranking] for ranking in won]
        where = phrases.places(analysis, (margin.cell for margin in margins))
        text = (
            f"the exception is {where}, where {title(rival)} has {amounts.amounts(analysis, margins, are_placed=True)}"
        )
        return Said(subject, text, more=more)
    per_gpu = "per GPU, " if METRICS[conclusion.metric].over_all_gpus else ""
    subject = f"The lead in {wording.title(METRICS[conclusion.metric].over_all_gpus or conclusion.metric)}"
    text = f"{per_gpu}{_leaders(analysis, rankings, conclusion.margins)}."
    return Said(f"{subject} depends on the {_what_differs(rankings)}", text, more=more)


def _absences(analysis: Analysis, conclusion: LoadWinners) -> Iterator[str]:
    """A winner may seem to lose where it was not measured."""
    for winner in conclusion.wins:
        lacking = (one for one in conclusion.rankings if all(entrant.variant != winner for entrant in one.entrants))
        if cells := [ranking.cells[0].cell for ranking in lacking]:
            yield f"{analysis.spec.variant_title(winner)} has no result {phrases.places(analysis, cells)}."


def _shared_lead(analysis: Analysis, conclusion: LoadWinners) -> Said:
    if not (conclusion.best and conclusion.ties):
        subject = f"No variant is clearly ahead in {wording.title(conclusion.metric)}"
        return Said(subject, f"{_leaders(analysis, conclusion.rankings)}.")
    leaders = filter({conclusion.best, *conclusion.ties}.__contains__, analysis.variants)
    subject = f"{phrases.variants(analysis, leaders)} share the lead in {wording.title(conclusion.metric)}"
    margins = [margin for margin in conclusion.margins.values() if margin.has_moved]
    ahead = [margin for margin in margins if margin.cell.variant == conclusion.best]
    name = analysis.spec.variant_title(conclusion.best)
    more = [f"{name} has {amounts.amounts(analysis, ahead)}"] if ahead else []
    return Said(subject, f"{'neither' if len(conclusion.ties) == 1 else 'none of them'} is clearly ahead.", more=more)


def _what_differs(rankings: Sequence[Ranking]) -> str:
    cells = [ranking.cells[0] for ranking in rankings]
    works, loads = len({cell.work for cell in cells}), len({cell.load for cell in cells})
    work = "workload" if len({cell.sweep for cell in cells}) > 1 else "length of the context"
    return "load" if works == 1 else work if loads == 1 else f"load and the {work}"


def _at_the_top(analysis: Analysis, ranking: Ranking) -> tuple[str, ...]:
    names = {cell.cell.variant for cell in ranking.cells[: 1 + len(ranking.ties)]}
    return tuple(filter(names.__contains__, analysis.variants))


def _leaders(analysis: Analysis, rankings: Sequence[Ranking], margins: Mapping[Ranking, Change] | None = None) -> str:
    """Who leads where, with the margin of a single win. If that takes too many words, how often each leads."""
    by_leaders: dict[tuple[str, ...], list[Ranking]] = {}
    for ranking in rankings:
        by_leaders.setdefault(_at_the_top(analysis, ranking), []).append(ranking)
    clauses: list[str] = []
    for leaders, led in by_leaders.items():
        verb = "share the lead" if len(leaders) > 1 else "leads"
        size = None
        if margins and len(leaders) == len(led) == 1:
            margin = margins[led[0]]
            rival = phrases.variant(analysis, margin.pair.baseline)
            size = f"({amounts.amount(margin.sign * margin.gain_pct, margin.metric, rival=rival)})"
        places = phrases.places(analysis, (ranking.cells[0].cell for ranking in led))
        clauses.append(joined(phrases.variants(analysis, leaders), verb, places, size))
    if len((text := (", and " if len(clauses) == 2 else "; ").join(clauses)).split()) <= _MOST_WORDS:
        return text
    wins = Counter({leaders[0]: len(led) for leaders, led in by_leaders.items() if len(leaders) == 1})
    if not wins:
        return f"the lead is shared in all {wording.count(len(rankings), 'case')}"
    (first, most), *others = ((analysis.spec.variant_title(name), count) for name, count in wins.most_common())
    counts = [f"{first} leads in {most} of {len(rankings)} cases", *(f"{name} in {count}" for name, count in others)]
    tied = len(rankings) - wins.total()
    return wording.listing(counts) + (f", and the lead is shared in {tied}" if tied else "")


def _table(analysis: Analysis, rankings: Sequence[Ranking]) -> Grid | None:
    tops = {ranking.cells[0].cell: _at_the_top(analysis, ranking) for ranking in rankings}
    texts = {cell: analysis.spec.variant_title(top[0]) if len(top) == 1 else "shared" for cell, top in tops.items()}
    return grids.of_cases(analysis, "Best", texts) if len(set(texts.values())) > 1 else None


def last_place(analysis: Analysis, conclusion: LastPlace) -> Said:
    last = conclusion.steps[0].pair.candidate
    place = "slowest" if conclusion.is_slowest_in_all else "last per GPU"
    subject = (
        f"{phrases.variant(analysis, last)} is {place} {phrases.places(analysis, (s.cell for s in conclusion.steps))}"
    )
    confounds = (doubt.issue for doubt in conclusion.support.doubts if doubt.is_confound)
    more = [f"That is confounded: {wording.lowered(issue.title)}." for issue in confounds if issue.code != "simulated"]
    subject += phrases.of_model(analysis, last) + phrases.in_group(analysis, last.cell.group)
    return Said(subject, amounts.amounts(analysis, conclusion.steps, are_placed=True), more=more[:1])


def unranked(analysis: Analysis, conclusion: Unranked) -> Said:
    metric, steps = conclusion.metric, conclusion.steps
    cells = [steps[0].pair.baseline, *(step.pair.candidate for step in steps)]
    figures = wording.listing((f"{phrases.figure(c, metric)} from {phrases.variant(analysis, c)}" for c in cells), 5)
    gave = f"{phrases.plain(metric)} {phrases.place(analysis, cells[0].cell)} was {figures}."
    subject = "These results can't be ranked"
    if issue := next((step.invalidated_by for step in steps if step.invalidated_by), None):
        so = ", so they did different work" if issue.code == "undeclared-difference" else ""
        return Said(subject, f"{verdicts.why_invalid(issue)}{so}.", more=[wording.capitalised(gave)])
    return Said(subject, gave, more=[*_left_out(analysis, [conclusion.ranking])])


def _left_out(analysis: Analysis, rankings: Sequence[Ranking], but: str | None = None) -> Iterator[str]:
    excluded = [entrant for ranking in rankings for entrant in ranking.entrants if entrant.variant != but]
    for code, why in _LEFT_OUT.items():
        if names := {entrant.variant: None for entrant in excluded if entrant.exclusion == code}:
            verb = "is" if len(names) == 1 else "are each"
            yield f"{phrases.variants(analysis, names)} {verb} not ranked where {why}."


def _elsewhere(analysis: Analysis, conclusion: LoadWinners) -> str | None:
    """The loads, workloads and groups at which the sole winner of some does not win."""
    if conclusion.trailing:
        return f"Elsewhere it trails, with {amounts.amounts(analysis, conclusion.trailing)}"
    if not conclusion.elsewhere:
        return None
    if not (led := [ranking.cells[0].cell for ranking in conclusion.elsewhere if not ranking.ties]):
        places = phrases.places(analysis, (ranking.cells[0].cell for ranking in conclusion.elsewhere))
        return f"{wording.capitalised(places)}, no single variant is clearly ahead."
    if all(cell.variant == conclusion.best for cell in led):
        return f"It also leads {phrases.places(analysis, led)}."
    names = phrases.variants(analysis, (cell.variant for cell in led))
    return f"The lead goes to {names} {phrases.places(analysis, led)}."
