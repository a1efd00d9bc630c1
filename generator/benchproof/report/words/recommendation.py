"""The setting to ship, those tied with it, and what it takes to serve the goal's rate, in words."""

import shlex
from collections.abc import Iterator

from benchproof.analysis.conclusions.recommendation import Recommendation
from benchproof.analysis.conclusions.sizing import Sizing
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.reduce.cells import CellResult
from benchproof.report.words import claims, drawbacks, phrases, rankings
from benchproof.report.words.sentences import Said, joined
from benchproof.text import wording


def recommendation(analysis: Analysis, advice: Recommendation) -> Said:
    if advice.best is None:
        return rankings.none_qualifies(analysis, advice)
    ranking, name = advice.ranking, analysis.spec.variant_title(advice.best)
    fleet, *assumptions = _for_the_rate(ranking.cells[0], advice.goal.rate, advice.sizing) if advice.goal.rate else [""]
    more = [
        *drawbacks.against([*_drawbacks(analysis, advice)]),
        fleet,
        *rankings.ties(analysis, ranking),
        rankings.unproven_slo(advice.unproven_slo),
        *assumptions,
        *_cheaper(analysis, advice),
        *rankings.the_others(analysis, ranking),
    ]
    subject = f"{name} qualifies, but can't be ranked" if advice.is_unrankable else f"Use {name}"
    return Said(subject, rankings.reached(analysis, ranking), more=more)


def commands(advice: Recommendation | None) -> list[str]:
    """What started the best, as it was recorded. Empty if benchproof did not start it."""
    launch = advice.ranking.cells[0].launch if advice and advice.best else None
    return [
        joined(*(f"{name}={shlex.quote(str(value))}" for name, value in process.env.items()), shlex.join(words))
        for process, words in (zip(launch.processes, launch.commands, strict=True) if launch else ())
        if process.name != "down"
    ]


def _for_the_rate(cell: CellResult, rate: float, sizing: Sizing | None) -> Iterator[str]:
    """What the rate would take, and then what that rests on."""
    if sizing is None:
        yield f"Its rounds tell no rate that it can sustain, so it can't be sized for {rate:g} req/s."
        return
    fleet = f"at most {_fleet(sizing)}" if cell.unbracketed else _fleet(sizing)
    yield f"{rate:g} req/s{'' if cell.setup.slo else ', with no SLO set,'} would take {fleet}."
    each = f"{phrases.amount(sizing.req_s_each * sizing.together)} req/s"
    if sizing.is_from_queue:
        each += ", the most that keeps the SLO when requests arrive at random"
    yield f"The sizing assumes that each {_unit(sizing)} adds {each}."
    if sizing.usd_per_hour is None and cell.setup.price:
        yield "There is no cost, as its price is for each GPU, and it has none."
    elif sizing.usd_per_hour is None:
        yield "There is no cost, as no price is given."


def _unit(sizing: Sizing) -> str:
    return "copy" if sizing.is_whole or sizing.together > 1 else "replica"


def _fleet(sizing: Sizing) -> str:
    count = sizing.replicas // sizing.together
    text = wording.count(count, "replica")
    if _unit(sizing) != "replica":
        text = f"{count:,} {'copy' if count == 1 else 'copies'} of this set-up"
    if sizing.gpus:
        text += f" on {wording.count(sizing.gpus, 'GPU')}"
    if sizing.usd_per_hour:
        text += f", at ${sizing.usd_per_hour:,.2f} an hour in total"
    return text


def _cheaper(analysis: Analysis, advice: Recommendation) -> Iterator[str]:
    if advice.cheaper:
        cell, sizing = advice.cheaper
        load = phrases.load(analysis, cell.cell) if cell.cell.point != advice.ranking.cells[0].cell.point else None
        yield joined(phrases.variant(analysis, cell), load, f"seems to serve that rate with less: {_fleet(sizing)}.")


def _drawbacks(analysis: Analysis, advice: Recommendation) -> Iterator[str]:
    if not advice.ranking.cells[0].results[-1].run.finished:
        yield "its run did not finish"
    if advice.unserved:
        yield f"it misses the SLO, or has failures, at every load on {phrases.workloads(analysis, advice.unserved)}"
    if advice.open_claims:
        statements = (claims.statement(analysis.spec, result.claim) for result in advice.open_claims)
        yield f"it is not shown that {wording.listing(statements, 2)}"
    if advice.checks:
        yield from drawbacks.weaker_checks(analysis, advice.checks)
