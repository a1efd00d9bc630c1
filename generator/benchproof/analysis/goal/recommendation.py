"""Words the goal's ranking: the setting to ship, those tied with it, and what it takes to serve the goal's rate."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchproof.analysis.conclusions import phrases, standings
from benchproof.analysis.conclusions.conclusion import Cited, Conclusion, conclude
from benchproof.analysis.conclusions.drawbacks import weaker_checks
from benchproof.analysis.conclusions.ranking import near_misses, none_qualifies, support, winner
from benchproof.analysis.goal.sizing import Sizing, size_for
from benchproof.analysis.rank import Ranking, quality_judgements, serves
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.record.types import Cell, Placed
from benchproof.spec.page import Goal
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

_SLO = "slo_attainment"
_FEWEST_REQUESTS = round(1 / (1 - ATTAINMENT))  # with fewer, a single miss would be too many to have shown


@dataclass(frozen=True)
class Recommendation:
    goal: Goal
    ranking: Ranking
    conclusion: Conclusion
    sizing: Sizing | None = None

    @property
    def commands(self) -> list[str]:
        """What started the best, as it was recorded. Empty if benchproof did not start it."""
        launch = self.ranking.best.cell.launch if self.ranking.best else None
        if launch is None:
            return []
        older = [Placed(name="", env=launch.settings.get("env") or {})] * len(launch.commands)
        return [
            " ".join((*(f"{name}={shlex.quote(str(value))}" for name, value in process.env.items()), shlex.join(words)))
            for process, words in zip(launch.processes or older, launch.commands, strict=True)
            if process.name != "down"
        ]


def recommend(report: Report) -> Recommendation | None:
    goal, ranking = report.spec.goal, report.contests.for_goal
    if goal is None or ranking is None:
        return None
    if ranking.best is None:
        subject = f"No setting qualifies on {phrases.workloads(report, [ranking.entrants[0].cell])}"
        return Recommendation(goal, ranking, replace(none_qualifies(report, ranking, subject), kind="recommendation"))

    cell, name = ranking.best.cell, phrases.variant(report, ranking.best.cell)
    sizing = size_for(cell, goal.rate) if goal.rate else None
    sentences = [_figure(report, ranking), *_ties(report, ranking)]
    if goal.rate:
        sentences += _for_the_rate(cell, goal.rate, sizing)
    if drawbacks := [*_drawbacks(report, ranking)]:
        sentences.append(f"But {wording.listing(drawbacks, 6)}.")
    if goal.rate and sizing:
        sentences += _cheaper(report, ranking, goal.rate, sizing)
    rivals = ranking.by_variant[1:]
    has_no_comparable_rival = bool(rivals) and all(rival.obstacle for rival in rivals)
    subject = f"{name} qualifies, but can't be ranked" if has_no_comparable_rival else f"Ship {name}"

    reasons, ceiling = support(report, ranking)
    if sizing:
        reasons += report.weighing.named("linear-scaling")
    if _too_few_requests(cell) or _open_quality_claims(report, cell):
        ceiling = "very-low" if ceiling == "very-low" else "low"
    cited = [Cited(cell, goal.metric)]
    if cell.by_round(_SLO):
        cited.append(Cited(cell, _SLO))
    conclusion = conclude("recommendation", subject, " ".join(sentences), cited, reasons, ceiling)
    return Recommendation(goal, ranking, replace(conclusion, facts=winner([ranking])), sizing)


def _figure(report: Report, ranking: Ranking) -> str:
    cell, metric = ranking.cells[0], ranking.metric
    what = f"{phrases.plain(metric)} within the SLO" if cell.workload.get("slo") else phrases.plain(metric)
    figure = f"{phrases.figure(cell, metric)} {phrases.place(report, cell.cell)}"
    if cell.unbracketed and METRICS[metric].better == "higher":
        figure = f"at least {figure}"
    return f"It has the best {what}, {figure}." if len(ranking.by_variant) > 1 else f"Its best {what} is {figure}."


def _ties(report: Report, ranking: Ranking) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    if plain := [entrant.variant for entrant in ranking.ties if not entrant.obstacle]:
        yield f"Tied with it: {phrases.variants(report, plain)}."
    for entrant in ranking.ties:
        if entrant.obstacle:
            by_reason.setdefault(standings.why(report, entrant, ranking.metric), []).append(entrant.variant)
    for why, names in by_reason.items():
        listed = phrases.variants(report, names)
        yield f"Of {listed}, each {why}." if len(names) > 1 else f"{listed} {why}."


def _for_the_rate(cell: CellResult, rate: float, sizing: Sizing | None) -> Iterator[str]:
    if sizing is None:
        yield f"Its workload tells no rate of requests, so it can't be sized for {rate:g} req/s."
        return
    condition = " within the SLO" if cell.workload.get("slo") else ", with no SLO set,"
    fleet = f"at most {_in_words(sizing)}" if cell.unbracketed else _in_words(sizing)
    each = phrases.amount(sizing.req_s_each)
    yield f"{rate:g} req/s{condition} takes {fleet}, if capacity scales linearly from {each} req/s for each."
    if sizing.usd_per_hour is None and "usd_per_gpu_hour" in cell.settings:
        yield "There is no cost, as its price is for each GPU, and it has none."
    elif sizing.usd_per_hour is None:
        yield "There is no cost, as no price is given."


def _in_words(sizing: Sizing) -> str:
    text = wording.count(sizing.replicas, "whole set-up" if sizing.is_whole else "replica")
    if sizing.gpus:
        text += f" on {wording.count(sizing.gpus, 'GPU')}"
    if sizing.usd_per_hour:
        text += f", at ${sizing.usd_per_hour:,.2f} an hour"
    return text


def _cheaper(report: Report, ranking: Ranking, rate: float, sizing: Sizing) -> Iterator[str]:
    """The best in the goal's metric need not be the cheapest way to serve the rate, nor at its cheapest load."""

    def cost(fleet: Sizing) -> float:
        return (fleet.usd_per_hour if sizing.usd_per_hour else fleet.gpus) or math.inf

    best, *others = ranking.cells
    others.sort(key=lambda cell: cell.cell.variant != best.cell.variant)  # so that a rival must cost less to be named
    fleets = [(cell, fleet) for cell in others if (fleet := size_for(cell, rate))]
    cell, cheapest = min(fleets, key=lambda pair: cost(pair[1]), default=(best, sizing))
    if cost(cheapest) < cost(sizing) < math.inf:
        who = phrases.variant(report, cell)
        if cell.cell.point != best.cell.point:
            who += f" {phrases.load(report, cell.cell)}"
        yield f"{who} seems to serve that rate with less: {_in_words(cheapest)}."


def _drawbacks(report: Report, ranking: Ranking) -> Iterator[str]:
    best = ranking.cells[0]
    if not best.results[-1].run.finished:
        yield "its run did not finish"
    works: dict[Cell, list[CellResult]] = {}
    for cell in report.cells:
        if cell.cell.variant == best.cell.variant:
            works.setdefault(cell.work, []).append(cell)
    if missed := [cells[0] for cells in works.values() if not any(serves(report, cell) for cell in cells)]:
        yield f"it misses the SLO, or has failures, at every load on {phrases.workloads(report, missed)}"
    if count := _too_few_requests(best):
        yield f"its {count:.0f} requests are too few to show that {ATTAINMENT:.0%} meet the SLO"
    if claims := _open_quality_claims(report, best):
        yield f"it is not shown that {wording.listing(claims, 2)}"
    yield from weaker_checks(report, best.cell.variant)
    for rival in near_misses(ranking)[:1]:
        label, figure = phrases.label(report, rival.cell.cell), phrases.figure(rival.cell, ranking.metric)
        yield f"{label} gave {figure}, and missed the SLO in a round though not overall"


def _open_quality_claims(report: Report, cell: CellResult) -> list[str]:
    judged = quality_judgements(report, cell.cell.variant)
    return [result.text for result, judgement in judged if judgement.status != "holds"]


def _too_few_requests(cell: CellResult) -> float | None:
    """The number of requests, if there are too few to show the SLO; otherwise None."""
    count = sum(result.get("requests") or 0 for result in cell.at_capacity)
    is_judged = cell.workload.get("slo") and not cell.results[-1].search
    return count if is_judged and 0 < count < _FEWEST_REQUESTS else None
