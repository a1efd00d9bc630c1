"""How speed changes as the context grows, in words."""

from benchproof.analysis.conclusions.contexts import ContextCurve, Crossover
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import CellResult
from benchproof.report.words import amounts, phrases
from benchproof.report.words.sentences import Said, joined
from benchproof.text import wording

_KEPT_WITHIN_PCT = 3


def context_curve(experiment: Experiment, conclusion: ContextCurve) -> Said:
    metric, first, last, turn = conclusion.metric, conclusion.first, conclusion.last, conclusion.turn
    before, after = (cell.values[metric].value for cell in (first, last))
    if conclusion.is_level:
        way = "ends where it began" if turn else "holds"
    else:
        way = "falls" if after < before else "rises"
    lead = joined(wording.capitalised(wording.title(metric)), way, "as the context grows")
    where = _where(experiment, first)
    ends = [f"{phrases.figure(cell, metric)} {_at(experiment, cell)}" for cell in (first, last)]
    size = "" if conclusion.is_level else f" ({wording.change((after / before - 1) * 100)})"
    between = f"Between them it is {phrases.figure(turn, metric)}, {_at(experiment, turn)}." if turn else None
    return Said(lead, joined(where and f"{where},", f"from {ends[0]} to {ends[1]}{size}."), more=[between])


def crossover(experiment: Experiment, conclusion: Crossover) -> Said:
    (short, long), metric = conclusion.early[0], conclusion.metric
    early, late = (phrases.variant(experiment, ends[0][0]) for ends in (conclusion.early, conclusion.late))
    tied = map(experiment.spec.variant_title, conclusion.level_with_late)
    later = f"{wording.listing((late, *tied))} {'lead' if conclusion.level_with_late else 'leads'}"
    subject = joined(
        f"{early} {amounts.verb(metric, 'best')} on short contexts, but {later} on long ones",
        _where(experiment, short, with_load=len(conclusion.early) == 1),
    )
    fates = f"{early} {_fate(conclusion.early, metric)}, and {late} {_fate(conclusion.late, metric)}"
    more = [f"{early} is already behind {_at(experiment, conclusion.behind_from)}."]
    text = f"by {_context(experiment, long)}, {fates}."
    return Said(subject + phrases.of_model(experiment, short), text, more=more)


def _fate(ends: list[tuple[CellResult, CellResult]], metric: str) -> str:
    """`loses 73% of its speed`, with a range if the loads differ in that."""
    losses = [100 - 100 * long.values[metric].value / short.values[metric].value for short, long in ends]
    if max(map(abs, losses)) <= _KEPT_WITHIN_PCT:
        return "keeps its speed"
    if min(losses) < 0 < max(losses):
        return f"changes by {wording.change_range(-max(losses), -min(losses))}"
    size = " to ".join(dict.fromkeys(f"{end(map(abs, losses)):.0f}%" for end in (min, max)))
    return f"loses {size} of its speed" if max(losses) > 0 else f"gains {size}"


def _at(experiment: Experiment, cell: CellResult) -> str:
    return (
        "with an empty context" if cell.cell.depth == 0 and not cell.cell.length else f"at {_context(experiment, cell)}"
    )


def _context(experiment: Experiment, cell: CellResult) -> str:
    if len({other.cell.depth for other in experiment.sweeps[cell.sweep]}) > 1:
        return f"{cell.cell.depth or 0:,} tokens of context"
    return f"{cell.cell.length or 0:,} prompt tokens"


def _where(experiment: Experiment, cell: CellResult, with_load: bool = True) -> str:
    """Its load and its workload, each only if there are several."""
    loads = {other.load for other in experiment.sweeps[cell.sweep]}
    users, rate = cell.cell.concurrency, cell.cell.rate
    load = f"at {rate:g} req/s" if rate else f"at {users:,} users" if users and users > 1 else "for one user"
    workload = f"on {experiment.spec.sweep_title(*cell.sweep)}" if len(experiment.sweeps) > 1 else None
    return joined(load if with_load and len(loads) > 1 else None, workload)
