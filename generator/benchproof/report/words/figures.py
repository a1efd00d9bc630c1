"""The conclusions that give one set-up's figures, in words: its usable load, its peak, its reasoning and its turns."""

from itertools import pairwise

from benchproof.analysis.compare.work_done import loops_far_more
from benchproof.analysis.conclusions.replies import Reasoning, TurnGrowth
from benchproof.analysis.conclusions.trade_off import USABLE_TOK_S, Disowned, OneUser, Peak, UsableLoad
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.record.types import SECOND_COUNT
from benchproof.report.words import grids, phrases
from benchproof.report.words.sentences import Grid, Said, joined
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

_COSTS = {
    "user_tok_s": "each user gets {}",
    "ttft_p50_ms": "the first token takes {}",
    "e2e_p50_ms": "a reply takes {}",
    "slo_attainment": "{} of requests are within the SLO",
}
_LIMITS = {
    "overload": "Its queue was still growing, so those waits would not last.",
    "rate-bound": "That is the rate that was offered, and not the most that it could serve.",
}
_SLOW_ROUNDS = {
    "slow": "Some rounds there fell short.",
    "unknown": "In some rounds there, the speed per user is unknown.",
}


def one_user(experiment: Experiment, conclusion: OneUser) -> Said:
    cells = conclusion.results
    return Said(f"One user{_among(experiment, cells[0])}", f"{_alone(conclusion)}.")


def _alone(conclusion: OneUser) -> str:
    speed = phrases.span((cell.values["user_tok_s"].value for cell in conclusion.results), "user_tok_s")
    return f"{speed} after the first token"


def usable_load(analysis: Analysis, conclusion: UsableLoad) -> Said:
    best, bar, among = conclusion.best, _usable_bar(conclusion), _among(analysis, conclusion.sweeps[0][0])
    failing = [cell.cell for sweep in conclusion.sweeps for cell in sweep if cell.failures]
    more: list[str | None] = [f"Requests failed {phrases.places(analysis, failing)}." if failing else None]
    if analysis.headline and analysis.headline.conclusion is conclusion:
        if conclusion.one_user:
            more.append(f"One user alone gets {_alone(conclusion.one_user)}.")
        more.append(_peak_in_brief(analysis, conclusion.peak) if conclusion.peak.results[0] not in best else None)
    if not best:
        return Said(f"No load that was tried is served at a usable speed{among}", f"none had {bar}.", more=more)
    names = dict.fromkeys(cell.cell.variant for cell in best)
    who = phrases.variants(analysis, names) if len(names) == 1 else "The best variant"
    who = who if len(analysis.variants) > 1 else "The server"
    most, fewest = (end(best, key=lambda cell: cell.load) for end in (max, min))
    if most.load == fewest.load:
        users = joined(_users(most), "or more" if conclusion.sweep_ended else None)
        too_many = f", but not {conclusion.distant_users:,}," if conclusion.distant_users else ""
        subject = f"{who} serves {users}{too_many} at a usable speed"
        total = phrases.span((cell.values["output_tok_s"].value for cell in best), "output_tok_s")
        text = f"{bar}. Together they get {total}." if most.load > 1 else f"{bar}. That user gets {total}."
    else:
        by_context = sorted(best, key=lambda cell: cell.cell.context)
        is_decline = len({cell.sweep for cell in best}) == 1 and all(a.load >= b.load for a, b in pairwise(by_context))
        subject = "The usable load depends on the workload"
        if is_decline:
            subject = "The longer the prompts, the fewer users get a usable speed"
        most, fewest = (by_context[0], by_context[-1]) if is_decline else (most, fewest)
        text = f"{_users(most)} {_work(analysis, most)}, but {_users(fewest)} {_work(analysis, fewest)}."
        more.insert(0, f"Usable means {bar}.")
    if len(best) < len(conclusion.sweeps):
        subject += f" on {phrases.workloads(analysis, best)} only"
    there = f"At {_users(most)}" if most.load == fewest.load else "At those loads"
    waits = [cell.values["ttft_p50_ms"].value for cell in best if "ttft_p50_ms" in cell.values]
    more += [
        f"{there}, the median TTFT is {phrases.span(waits, 'ttft_p50_ms')}." if waits else None,
        phrases.may_be_as_good(analysis, conclusion.close) if conclusion.close else None,
        _untried(conclusion),
        _SLOW_ROUNDS.get(conclusion.slow_rounds or ""),
    ]
    return Said(subject + among, text, more=more, table=_usable_table(analysis, best))


def _work(experiment: Experiment, cell: CellResult) -> str:
    return phrases.place(experiment, cell.work)


def _usable_table(experiment: Experiment, best: list[CellResult]) -> Grid | None:
    if not 1 < len(best) <= grids.MOST_ROWS:
        return None
    has_workloads = len({cell.sweep for cell in best}) > 1
    rows = [
        (
            phrases.workloads(experiment, [cell]) if has_workloads else phrases.point(cell.work),
            [f"{cell.cell.concurrency or 1:,}", phrases.amount(cell.values["output_tok_s"].value)],
        )
        for cell in best
    ]
    return Grid("At a usable speed", ["Users", "Total tokens/s"], rows)


def _untried(conclusion: UsableLoad) -> str | None:
    if conclusion.distant_users:
        return f"The next load that was tried is {conclusion.distant_users:,} users, so the limit lies below that."
    return "No heavier load was tried, so the limit may be higher." if conclusion.sweep_ended else None


def _peak_in_brief(experiment: Experiment, conclusion: Peak) -> str:
    top = conclusion.results[0]
    total, each = phrases.figure(top, "output_tok_s"), phrases.figure(top, "user_tok_s")
    return f"The peak of {total}, {phrases.load(experiment, top.cell)}, leaves each {each}."


def peak(experiment: Experiment, conclusion: Peak) -> Said:
    (best, metric, _), *others = conclusion.cited
    title, figure, sweep = wording.capitalised(phrases.plain(metric)), phrases.figure(best, metric), conclusion.sweep
    if len(experiment.variants) > 1:
        title = f"The {phrases.plain(metric)} of {phrases.variant(experiment, best)}"
    costs = [_COSTS[cost.metric].format(phrases.figure(best, cost.metric)) for cost in others]
    if "tok_s_per_kw" in best.values:
        costs.insert(0, f"a kW gives {phrases.amount(best.values['tok_s_per_kw'].value)} tokens/s")
    if best.failures:
        costs.append(f"{wording.count(best.failures.total(), 'request')} failed")
    more = [
        f"That misses {phrases.slo(best)}, which {ATTAINMENT:.0%} must meet." if conclusion.misses_slo else None,
        _LIMITS.get(conclusion.limit or ""),
        phrases.may_be_as_good(experiment, conclusion.close) if conclusion.close else None,
    ]
    is_one_of_several = sum(cells[0].headline == metric for cells in experiment.sweeps.values()) > 1
    workload = f"on {experiment.spec.workload_title(best.cell.workload)}" if is_one_of_several else None
    if conclusion.is_still_growing:
        is_of_load = sweep[0].load != best.load
        work = phrases.load(experiment, best.work) if is_of_load else None
        subject = joined(title, workload, work, "grows with the", "load" if is_of_load else "context")
        subject += _among(experiment, best)
        _, own = phrases.told_apart(experiment, [sweep[0].cell, best.cell])
        ends = " to ".join(f"{phrases.figure(cell, metric)} {own[cell.cell]}" for cell in (sweep[0], best))
        there = f"There, {wording.listing(costs, 5)}." if costs else None
        return Said(subject, f"from {ends}, the most that was tried.", more=[more[0], there, *more[1:]])
    verb = "is" if not conclusion.has_rivals else "peaks at" if METRICS[metric].better == "higher" else "is best at"
    subject = joined(title, workload, verb, figure, phrases.load(experiment, best.cell))
    subject += _among(experiment, best)
    return Said(subject, f"{wording.listing(costs, 5)}." if costs else "", more=more)


def disowned(experiment: Experiment, _: Disowned) -> Said:
    reasons = joined(*dict.fromkeys(cell.setup.unrepresentative for cell in experiment.cells))
    return Said("This report's speeds must not be compared", wording.lowered(reasons))


def reasoning(experiment: Experiment, conclusion: Reasoning) -> Said:
    cells = conclusion.results
    text = _at_their_load(experiment, {cell: _reasoned(cell) for cell in cells})
    return Said(f"Reasoning in {experiment.spec.sweep_title(*cells[0].sweep)}", text)


def turn_growth(experiment: Experiment, conclusion: TurnGrowth) -> Said:
    text = _at_their_load(experiment, {cell: _grown(cell, *turns) for cell, turns in conclusion.turns.items()})
    return Said(f"By turn in {experiment.spec.sweep_title(*conclusion.results[0].sweep)}", text)


def with_loops(experiment: Experiment) -> str:
    """For the opening sentence, whose speeds may be those of a model that is stuck."""
    rivals = experiment.rivals
    names = [cell.cell.variant for cell in rivals if any(loops_far_more(cell, rival) for rival in rivals[cell])]
    if not names:
        return ""
    replies = [cell.replies for cell in rivals if cell.cell.variant in names]
    share = wording.share(sum(own.looping for own in replies) / sum(own.judged for own in replies))
    return f"Of the replies of {phrases.variants(experiment, names)}, {share} repeat a few words over and over."


def without_answers(experiment: Experiment) -> str:
    """For the opening sentence, whose speeds may be those of nothing but reasoning."""
    counts = [cell.unanswered for cell in experiment.cells if cell.has_reasoning]
    count, valid = sum(count for count, _ in counts), sum(valid for _, valid in counts)
    if not count:
        return ""
    where = "" if len(counts) == len(experiment.cells) else " of the models that reason"
    if count == valid:
        return f"No reply{where} reached an answer."
    return f"Of {valid:,} replies{where}, {count:,} never reached an answer."


def second_count(experiment: Experiment) -> str:
    """For the opening sentence, whose speeds rest on the first count."""
    shares = [
        figure.value / tokens
        for cell in experiment.cells
        for result in cell.results
        for figure in result.header.figures
        if figure.label == SECOND_COUNT and figure.value is not None and (tokens := result.get(figure.metric))
    ]
    if not shares:
        return ""
    ends = " to ".join(dict.fromkeys(f"{end(shares):.0%}" for end in (min, max)))
    where = "The" if len(experiment.cells) == 1 else "In some results, the"
    return f"{where} source's two counts of tokens disagree: by the second, throughput is {ends} of what is shown."


def _among(experiment: Experiment, cell: CellResult) -> str:
    return phrases.of_model(experiment, cell) + phrases.in_group(experiment, cell.cell.group)


def _usable_bar(conclusion: UsableLoad) -> str:
    bars = {
        f"{ATTAINMENT:.0%} of requests within {phrases.slo(cell)}"
        if "slo_attainment" in cell.values
        else f"{USABLE_TOK_S} tokens/s for each user"
        for sweep in conclusion.sweeps
        for cell in sweep
    }
    return f"at least {' or '.join(sorted(bars))}"


def _users(cell: CellResult) -> str:
    return wording.count(cell.cell.concurrency or 1, "user")


def _at_their_load(experiment: Experiment, clauses: dict[CellResult, str]) -> str:
    load = phrases.load(experiment, next(iter(clauses)).cell)
    return ", ".join(filter(None, (load, phrases.by_variant(experiment, clauses)))) + "."


def _reasoned(cell: CellResult) -> str:
    count, valid = cell.unanswered
    if count == valid:
        return "no reply reached an answer"
    times, unit = phrases.in_one_unit([cell.get(m) or 0 for m in ("first_answer_p50_ms", "ttft_p50_ms")], "ttft_p50_ms")
    answer, first = (f"{time} {unit}" for time in times)
    text = f"the answer starts after {answer} and the first token after {first}"
    if share := cell.get("reasoning_share"):
        text += f", with {wording.share(share)} of the tokens spent on reasoning"
    return f"{text}, leaving out {count:,} of {valid:,} replies that reached no answer" if count else text


def _grown(cell: CellResult, first: int, last: int) -> str:
    times, unit = phrases.in_one_unit([cell.turns[n].get("ttft_p50_ms") or 0 for n in (first, last)], "ttft_p50_ms")
    at_first, at_last = (f"{time} {unit}" for time in times)
    text = f"the first token takes {at_first} in turn {first} and {at_last} in turn {last}"
    if tokens := cell.turns[last].prompt_tokens:
        text += f", whose prompts have {tokens:,.0f} tokens"
    hits = cell.turns[last].get("prefix_hit_rate")
    return text if hits is None else f"{text}, {wording.share(hits)} of them cached"
