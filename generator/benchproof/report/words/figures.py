"""The conclusions that give one set-up's figures, in words: its usable load, its peak, its reasoning and its turns."""

from collections.abc import Sequence

from benchproof.analysis.compare.work_done import loops_far_more
from benchproof.analysis.conclusions.replies import Reasoning, TurnGrowth
from benchproof.analysis.conclusions.trade_off import USABLE_TOK_S, Disowned, OneUser, Peak, UsableLoad
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.record.types import SECOND_COUNT
from benchproof.report.words import phrases
from benchproof.report.words.sentences import Said, joined
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

_COSTS = {
    "user_tok_s": "a user",
    "ttft_p50_ms": "to the first token",
    "e2e_p50_ms": "for a reply",
    "slo_attainment": "of requests within the SLO",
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
    speeds = phrases.amounts((cell.values["user_tok_s"].value for cell in cells), 2)
    return Said(f"One user{_among(experiment, cells[0])}", f"{speeds} tokens/s.")


def usable_load(experiment: Experiment, conclusion: UsableLoad) -> Said:
    best, bar = conclusion.best, _usable_bar(conclusion)
    subject = f"At a usable speed{_among(experiment, conclusion.sweeps[0][0])}"
    if not best:
        return Said(subject, f"No load that was tried gave {bar}, with whole replies.")
    text = f"With {bar}, the most is {_users(best)}, at {_rates(best)} tokens/s in all"
    text += _whose(experiment, best, conclusion.close)
    if len(best) < len(conclusion.sweeps):
        text += f" on {phrases.workloads(experiment, best)} only"
    if wait := _waits(best):
        text += f", with {wait} to the first token"
    return Said(subject, joined(f"{text}.", _untried(conclusion), _SLOW_ROUNDS.get(conclusion.slow_rounds or "")))


def _untried(conclusion: UsableLoad) -> str | None:
    if conclusion.distant_users:
        return f"The next load that was tried is {conclusion.distant_users:,} users, and the limit lies between."
    return "No heavier load was tried, so the limit may be higher." if conclusion.sweep_ended else None


def usable_load_opening(experiment: Experiment, conclusion: UsableLoad) -> Said:
    best, bar, top = conclusion.best, _usable_bar(conclusion), conclusion.peak.results[0]
    cells, has_variants = [cell for sweep in conclusion.sweeps for cell in sweep], len(experiment.variants) > 1
    if best:
        is_one = has_variants and len({cell.cell.variant for cell in best}) == 1
        who = phrases.variant(experiment, best[0]) if is_one else "The server"
        lead = f"{who} serves {'at least ' if _untried(conclusion) else ''}{_users(best)} at a usable speed"
        if len(best) < len(conclusion.sweeps):
            lead += f" on {phrases.workloads(experiment, best)}"
        if wait := _waits(best):
            bar += f", counting a wait of {wait} for the first token"
        sentences = [f"{bar}, and {_rates(best)} tokens/s in all."]
    else:
        lead, sentences = (
            "No load that was tried is served at a usable speed",
            [f"none gave {bar}, with whole replies."],
        )
    if conclusion.one_user:
        sentences.append(f"One user gets {one_user(experiment, conclusion.one_user).text}")
    if failing := [cell.cell for cell in cells if cell.failures]:
        sentences.append(f"Requests failed {phrases.places(experiment, failing)}.")
    if top not in best:
        where = joined(
            phrases.load(experiment, top.cell), f"with {phrases.variant(experiment, top)}" if has_variants else None
        )
        total, each = phrases.figure(top, "output_tok_s"), phrases.figure(top, "user_tok_s")
        after = f" after a wait of {wait}" if (wait := _waits([top])) else ""
        sentences.append(f"The peak of {total}, {where}, leaves each {each}{after}.")
    if len(best) > 1:
        is_one_workload = len({cell.cell.workload for cell in cells}) == 1
        sentences.append(f"The ranges are over the {'prompt lengths' if is_one_workload else 'workloads'}.")
    return Said(lead, joined(*sentences))


def peak(experiment: Experiment, conclusion: Peak) -> Said:
    (best, metric, _), *others = conclusion.cited
    text = f"{METRICS[metric].title} {'is best at' if conclusion.has_rivals else 'is'} {phrases.figure(best, metric)}"
    if "tok_s_per_kw" in best.values:
        text += f", or {phrases.amount(best.values['tok_s_per_kw'].value)} per kW,"
    where = (phrases.place if conclusion.is_of_curve else phrases.load)(experiment, best.cell)
    text = joined(text, where).rstrip(",") + _whose(experiment, [best], conclusion.close)
    costs = [f"{phrases.figure(best, figure.metric)} {_COSTS[figure.metric]}" for figure in others]
    if best.failures:
        costs.append(wording.count(best.failures.total(), "failed request"))
    if costs:
        text += f", with {wording.listing(costs)}"
    of_curve = f"The peak{_among(experiment, best)}"
    subject = of_curve if conclusion.is_of_curve else experiment.spec.sweep_title(*best.sweep)
    missed = f"That misses the SLO, which asks for {ATTAINMENT:.0%}." if conclusion.misses_slo else None
    return Said(subject, joined(f"{text}.", missed, _LIMITS.get(conclusion.limit or "")))


def disowned(experiment: Experiment, _: Disowned) -> Said:
    return Said("These speeds rank nothing", joined(*dict.fromkeys(c.setup.unrepresentative for c in experiment.cells)))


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
    within_slo, fast = f"{ATTAINMENT:.0%} of requests within the SLO", f"{USABLE_TOK_S} tokens/s a user"
    bars = {within_slo if "slo_attainment" in cell.values else fast for sweep in conclusion.sweeps for cell in sweep}
    return f"at least {' or '.join(sorted(bars))}"


def _users(cells: list[CellResult]) -> str:
    counts = [cell.cell.concurrency or 1 for cell in cells]
    return f"{phrases.amounts(counts)} {'user' if max(counts) == 1 else 'users'}"


def _rates(cells: list[CellResult]) -> str:
    return phrases.amounts(cell.values["output_tok_s"].value for cell in cells)


def _waits(cells: list[CellResult]) -> str:
    """Their times to the first token, as `8.9 s to 17 s`. Empty if those are not known."""
    times = [cell.values["ttft_p50_ms"].value for cell in cells if "ttft_p50_ms" in cell.values]
    return " to ".join(dict.fromkeys(wording.duration(end(times)) for end in (min, max) if times))


def _whose(experiment: Experiment, cells: list[CellResult], close: Sequence[str]) -> str:
    if len(experiment.variants) < 2:
        return ""
    names = phrases.variants(experiment, (cell.cell.variant for cell in cells))
    return f" ({names}, not clearly ahead of {phrases.variants(experiment, close)})" if close else f" ({names})"


def _at_their_load(experiment: Experiment, clauses: dict[CellResult, str]) -> str:
    load = phrases.load(experiment, next(iter(clauses)).cell)
    return wording.capitalised(", ".join(filter(None, (load, phrases.by_variant(experiment, clauses))))) + "."


def _reasoned(cell: CellResult) -> str:
    count, valid = cell.unanswered
    if count == valid:
        return "no reply reached an answer"
    answer, first = phrases.figure(cell, "first_answer_p50_ms"), phrases.figure(cell, "ttft_p50_ms")
    text = f"the answer starts after {answer} and the first token after {first}"
    if share := cell.get("reasoning_share"):
        text += f", with {wording.share(share)} of the tokens spent on reasoning"
    return f"{text}, leaving out {count:,} of {valid:,} replies that reached no answer" if count else text


def _grown(cell: CellResult, first: int, last: int) -> str:
    at_first, at_last = (phrases.figure(cell.turns[number], "ttft_p50_ms") for number in (first, last))
    text = f"the first token takes {at_first} in turn {first} and {at_last} in turn {last}"
    if tokens := cell.turns[last].prompt_tokens:
        text += f", whose prompts have {tokens:,.0f} tokens"
    hits = cell.turns[last].get("prefix_hit_rate")
    return text if hits is None else f"{text}, {wording.share(hits)} of them cached"
