"""The setting to ship, those tied with it, and what it takes to serve the goal's rate, in words."""

import shlex
from collections.abc import Iterator

from benchproof.analysis.conclusions.recommendation import Recommendation
from benchproof.analysis.conclusions.sizing import Sizing
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.ranking import Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.report.words import changes, claims, phrases, rankings, standings
from benchproof.report.words.sentences import Said, joined
from benchproof.text import wording


def recommendation(analysis: Analysis, advice: Recommendation) -> Said:
    ranking = advice.ranking
    if advice.best is None:
        workload = phrases.workloads(analysis, [ranking.entrants[0].cell])
        return Said(f"No setting qualifies on {workload}", rankings.none_qualifies(analysis, advice))
    best, name = ranking.cells[0], analysis.spec.variant_title(advice.best)
    sentences = [_figure(analysis, ranking), *_ties(analysis, ranking)]
    if advice.goal.rate:
        sentences += _for_the_rate(best, advice.goal.rate, advice.sizing)
    if drawbacks := [*_drawbacks(analysis, advice)]:
        sentences.append(f"But {wording.listing(drawbacks, 6)}.")
    if advice.cheaper:
        cell, sizing = advice.cheaper
        load = phrases.load(analysis, cell.cell) if cell.cell.point != best.cell.point else None
        sentences.append(
            joined(phrases.variant(analysis, cell), load, f"seems to serve that rate with less: {_fleet(sizing)}.")
        )
    return Said(
        f"{name} qualifies, but can't be ranked" if advice.is_unrankable else f"Ship {name}", joined(*sentences)
    )


def commands(advice: Recommendation | None) -> list[str]:
    """What started the best, as it was recorded. Empty if benchproof did not start it."""
    launch = advice.ranking.cells[0].launch if advice and advice.best else None
    return [
        joined(*(f"{name}={shlex.quote(str(value))}" for name, value in process.env.items()), shlex.join(words))
        for process, words in (zip(launch.processes, launch.commands, strict=True) if launch else ())
        if process.name != "down"
    ]


def _figure(analysis: Analysis, ranking: Ranking) -> str:
    cell, metric = ranking.cells[0], ranking.metric
    what = f"{phrases.plain(metric)} within the SLO" if cell.setup.slo else phrases.plain(metric)
    figure = f"{phrases.figure(cell, metric)} {phrases.place(analysis, cell.cell)}"
    if cell.unbracketed and METRICS[metric].better == "higher":
        figure = f"at least {figure}"
    return f"It has the best {what}, {figure}." if len(ranking.by_variant) > 1 else f"Its best {what} is {figure}."


def _ties(analysis: Analysis, ranking: Ranking) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    if plain := [entrant.variant for entrant in ranking.ties if not entrant.obstacle]:
        yield f"Tied with it: {phrases.variants(analysis, plain)}."
    for entrant in ranking.ties:
        if entrant.obstacle:
            by_reason.setdefault(standings.why(analysis, entrant, ranking.metric), []).append(entrant.variant)
    for why, names in by_reason.items():
        listed = phrases.variants(analysis, names)
        yield f"Of {listed}, each {why}." if len(names) > 1 else f"{listed} {why}."


def _for_the_rate(cell: CellResult, rate: float, sizing: Sizing | None) -> Iterator[str]:
    if sizing is None:
        yield f"Its rounds tell no rate that it can sustain, so it can't be sized for {rate:g} req/s."
        return
    condition = " within the SLO" if cell.setup.slo else ", with no SLO set,"
    fleet = f"at most {_fleet(sizing)}" if cell.unbracketed else _fleet(sizing)
    each = phrases.amount(sizing.req_s_each)
    yield f"{rate:g} req/s{condition} takes {fleet}, if capacity scales linearly from {each} req/s for each."
    if sizing.is_from_queue:
        yield "That is what its recorded times would give under random arrivals."
    if sizing.usd_per_hour is None and cell.setup.price:
        yield "There is no cost, as its price is for each GPU, and it has none."
    elif sizing.usd_per_hour is None:
        yield "There is no cost, as no price is given."


def _fleet(sizing: Sizing) -> str:
    text = wording.count(sizing.replicas, "whole set-up" if sizing.is_whole else "replica")
    if sizing.gpus:
        text += f" on {wording.count(sizing.gpus, 'GPU')}"
    if sizing.usd_per_hour:
        text += f", at ${sizing.usd_per_hour:,.2f} an hour"
    return text


def _drawbacks(analysis: Analysis, advice: Recommendation) -> Iterator[str]:
    if not advice.ranking.cells[0].results[-1].run.finished:
        yield "its run did not finish"
    if advice.unserved:
        yield f"it misses the SLO, or has failures, at every load on {phrases.workloads(analysis, advice.unserved)}"
    if advice.unproven_slo:
        yield rankings.unproven_slo(advice.unproven_slo)
    if advice.open_claims:
        statements = (claims.statement(analysis.spec, result.claim) for result in advice.open_claims)
        yield f"it is not shown that {wording.listing(statements, 2)}"
    if advice.checks:
        yield from changes.weaker_checks(analysis, advice.checks)
