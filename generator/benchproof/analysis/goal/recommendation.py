"""Words a race's outcome: the setting to ship, those tied with it, and what it takes to serve the goal's rate."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchproof.analysis.compare.comparisons import FEWEST_ROUNDS
from benchproof.analysis.conclusions import change, phrases, trade_off
from benchproof.analysis.conclusions.conclusion import Certainty, Cited, Conclusion, conclude, lowest
from benchproof.analysis.conclusions.drawbacks import weaker_checks
from benchproof.analysis.goal.race import Entrant, Race, quality_judgements, serves
from benchproof.analysis.goal.sizing import Sizing, size_for
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.analysis.weighing import Reason
from benchproof.metrics import METRICS
from benchproof.record.types import Placed
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

_SLO = "slo_attainment"
_FEWEST_REQUESTS = round(1 / (1 - ATTAINMENT))  # with fewer, a single miss would be too many to have shown
_FATES = {
    "tied": "can't be told from it",
    "beaten": "fell behind",
    "slo": "missed the SLO",
    "quality": "failed a quality claim",
    "flawed": "had failed requests, or no figure",
}


@dataclass(frozen=True)
class Recommendation:
    race: Race
    lead: str
    rest: str
    conclusion: Conclusion
    ranking: Conclusion | None = None
    sizing: Sizing | None = None

    @property
    def commands(self) -> list[str]:
        """What started the best, as it was recorded. Empty if benchproof did not start it."""
        launch = self.race.best.cell.launch if self.race.best else None
        if launch is None:
            return []
        older = [Placed(name="", env=launch.settings.get("env") or {})] * len(launch.commands)
        return [
            " ".join((*(f"{name}={shlex.quote(str(value))}" for name, value in process.env.items()), shlex.join(words)))
            for process, words in zip(launch.processes or older, launch.commands, strict=True)
            if process.name != "down"
        ]


def recommend(report: Report, race: Race) -> Recommendation:
    if (best := race.best) is None:
        return _nothing(report, race)
    cell, metric, rate = best.cell, race.goal.metric, race.goal.rate
    sizing = size_for(cell, rate, race.luck) if rate else None
    unranked = [one for one in race.ties if one.why]
    sentences = (
        _figure(report, race, best),
        _ties(report, race),
        _for_the_rate(report, cell, rate, sizing) if rate else "",
        f"But {wording.listing(buts, 6)}." if (buts := [*_drawbacks(report, cell), *_near_miss(report, race)]) else "",
        _cheaper(report, race, cell, sizing) if sizing else "",
    )
    rest, name = " ".join(filter(None, sentences)), phrases.variant(report, cell)
    lead = (
        f"{name} qualifies, but can't be ranked"
        if unranked and len(unranked) == len(race.by_variant) - 1
        else f"Ship {name}"
    )
    reasons, ceiling = _weighed(report, race, best)
    cited = [Cited(cell, metric), *(Cited(cell, _SLO) for _ in cell.by_round(_SLO)[:1])]
    scaling = report.weighing.named("linear-scaling") if sizing else []
    doubtful = _too_few_requests(cell) or any(
        one.status != "holds" for _, one in quality_judgements(report, cell.cell.variant)
    )
    found = conclude(
        "recommendation", lead, wording.capitalised(rest), cited, [*reasons, *scaling], "low" if doubtful else ceiling
    )
    return Recommendation(race, lead, rest, found, _ranking(report, race, best, reasons, ceiling), sizing)


def _figure(report: Report, race: Race, best: Entrant) -> str:
    cell, metric = best.cell, race.goal.metric
    within = " within the SLO" * bool(cell.workload.get("slo"))
    best_of = len(race.by_variant) > 1
    text = (
        f"it has the best {phrases.plain(metric)}{within},"
        if best_of
        else f"its best {phrases.plain(metric)}{within} is"
    )
    text += f" {'at least ' * (bool(cell.unbracketed) and METRICS[metric].better == 'higher')}"
    text += f"{phrases.quantity(race.expected or 0, metric)} {phrases.place(report, cell.cell)}"
    measured = phrases.bare(best.value or 0, metric)
    if measured != phrases.bare(race.expected or 0, metric):
        text += f" ({measured} as measured, before allowing for the luck of a winner)"
    return f"{text}."


def _ties(report: Report, race: Race) -> str:
    tied = phrases.variants(report, (one.cell.cell.variant for one in race.ties if not one.why))
    text = f"Tied with it: {tied}." * bool(tied)
    for why in dict.fromkeys(one.why for one in race.ties if one.why):
        names = phrases.variants(report, (one.cell.cell.variant for one in race.ties if one.why == why))
        text += f" Of {names}, each {why}." if " and " in names else f" {names} {why}."
    return text.strip()


def _for_the_rate(report: Report, cell: CellResult, rate: float, sizing: Sizing | None) -> str:
    if sizing is None:
        return f"Its workload tells no rate of requests, so it can't be sized for {rate:g} req/s."
    bar = " within the SLO" if cell.workload.get("slo") else ", with no SLO set,"
    text = f"{rate:g} req/s{bar} takes {'at most ' * bool(cell.unbracketed)}{_in_words(sizing)},"
    text += f" if capacity scales linearly from {phrases.amount(sizing.req_s_each)} req/s for each."
    if sizing.usd_per_hour is None:
        per_gpu = "usd_per_gpu_hour" in cell.settings
        text += (
            f" There is no cost, as {'its price is for each GPU, and it has none' if per_gpu else 'no price is given'}."
        )
    return text


def _in_words(sizing: Sizing) -> str:
    text = wording.count(sizing.replicas, "whole set-up" if sizing.is_whole else "replica")
    text += f" on {wording.count(sizing.gpus, 'GPU')}" if sizing.gpus else ""
    return text + (f", at ${sizing.usd_per_hour:,.2f} an hour" if sizing.usd_per_hour else "")


def _cheaper(report: Report, race: Race, best: CellResult, sizing: Sizing) -> str:
    """The best in the goal's metric need not be the cheapest way to serve the rate, nor at its cheapest load."""

    def cost(one: Sizing) -> float:
        return (one.usd_per_hour if sizing.usd_per_hour else one.gpus) or math.inf

    others = [one.cell for one in race.entrants if one.qualifies and one.cell is not best]
    others.sort(key=lambda cell: cell.cell.variant != best.cell.variant)  # so that a rival must cost less to be named
    sized = [(cell, own) for cell in others if (own := size_for(cell, race.goal.rate or 0, race.luck))]
    cell, cheapest = min(sized, key=lambda pair: cost(pair[1]), default=(None, sizing))
    if cell is None or not cost(cheapest) < cost(sizing) < math.inf:
        return ""
    load = phrases.load(report, cell.cell) * (cell.cell.point != best.cell.point)
    who = f"{phrases.variant(report, cell)} {load}".strip()
    return f"{who} seems to serve that rate with less: {_in_words(cheapest)}."


def _drawbacks(report: Report, best: CellResult) -> Iterator[str]:
    name = best.cell.variant
    if not best.results[-1].run.finished:
        yield "its run did not finish"
    works: dict[object, list[CellResult]] = {}
    for cell in (cell for cell in report.cells if cell.cell.variant == name):
        works.setdefault(phrases.work(cell), []).append(cell)
    if missed := [own[0] for own in works.values() if not any(serves(report, cell) for cell in own)]:
        yield f"it misses the SLO, or has failures, at every load on {phrases.workloads(report, missed)}"
    if count := _too_few_requests(best):
        yield f"its {count:.0f} requests are too few to show that {ATTAINMENT:.0%} meet the SLO"
    if open_ := [result.text for result, one in quality_judgements(report, name) if one.status != "holds"]:
        yield f"it is not shown that {wording.listing(open_, 2)}"
    yield from weaker_checks(report, name)


def _near_miss(report: Report, race: Race) -> Iterator[str]:
    for one in _near_misses(race)[:1]:
        gave = phrases.quantity(one.value or 0, race.goal.metric)
        yield f"{phrases.label(report, one.cell.cell)} gave {gave}, and missed the SLO in a round though not overall"


def _near_misses(race: Race) -> list[Entrant]:
    """Those that would have won, if the SLO were judged over all their requests."""
    missed = (one for one in _ahead_but_out(race) if one.outcome == "slo")
    return [one for one in missed if min(one.cell.by_round(_SLO), default=1) < ATTAINMENT <= (one.cell.get(_SLO) or 0)]


def _ahead_but_out(race: Race) -> list[Entrant]:
    sign = 1 if METRICS[race.goal.metric].better == "higher" else -1
    best = race.entrants[0].value or 0
    return [one for one in race.by_variant if not one.qualifies and one.value and sign * (one.value - best) > 0]


def _too_few_requests(cell: CellResult) -> float | None:
    """How many it has, if so."""
    count = sum(result.get("requests") or 0 for result in cell.at_capacity)
    is_judged = cell.workload.get("slo") and not cell.results[-1].search
    return count if is_judged and 0 < count < _FEWEST_REQUESTS else None


def _weighed(report: Report, race: Race, best: Entrant) -> tuple[list[Reason], Certainty]:
    """It is as sure as its own figure, its keeping to the SLO, and its lead over the nearest that it beat."""
    cell, metric = best.cell, race.goal.metric
    own, ceiling = trade_off.on_figures(report, [cell], metric)
    reasons = [*own, *report.weighing.on_claims()]
    if _SLO in cell.values:
        reasons += report.weighing.on_figure(cell, _SLO, (ATTAINMENT, math.inf))
    for one in _near_misses(race):
        reasons += report.weighing.on_figure(one.cell, _SLO, (-math.inf, ATTAINMENT), True)
        ceiling = lowest((ceiling, "low"))
    for one in [*race.ties, *[one for one in race.by_variant if one.outcome == "beaten"][:1]]:
        comparison = change.weighed(report, one.cell, cell, metric)
        # The race has judged the gap itself, by the pooled noise.
        reasons += [
            r
            for r in report.weighing.on_change(comparison, (-math.inf, math.inf))
            if r.code != "few-rounds" or not (one.gap and one.gap.freedom)
        ]
        has_interval = one.gap is not None and one.gap.freedom > 0 and not (one.outcome == "tied" and one.why)
        ceiling = lowest((ceiling, "high" if has_interval else "low"))
        reasons += report.weighing.named("stopped-early") if len(one.cell.rounds) < FEWEST_ROUNDS else []
    return reasons, ceiling


def _ranking(report: Report, race: Race, best: Entrant, reasons: list[Reason], ceiling: Certainty) -> Conclusion | None:
    if len(race.by_variant) < 2:
        return None
    metric, others = race.goal.metric, race.by_variant[1:]
    rest = f"Of the other {wording.count(len(others), 'setting')}" if len(others) > 1 else "Of the rest"
    text = f"{phrases.variant(report, best.cell)} leads. {rest}, {_fates(others)}."
    for faster in _ahead_but_out(race)[:1]:
        gave = phrases.quantity(faster.value or 0, metric)
        text += f" {phrases.label(report, faster.cell.cell)} gave {gave}, but {faster.why}."
    rival = next((one.cell for one in others if one.qualifies and one.cell.cell.point == best.cell.cell.point), None)
    subject = f"Best in {wording.title(metric)}" + " within the SLO" * bool(best.cell.workload.get("slo"))
    found = conclude("ranking", subject, text, [Cited(best.cell, metric, rival)], reasons, ceiling)
    return replace(found, cells=[one.cell.cell for one in race.by_variant])


def _fates(entrants: list[Entrant]) -> str:
    counts = Counter[str](one.outcome for one in entrants)
    return wording.listing((f"{counts[outcome]} {words}" for outcome, words in _FATES.items() if counts[outcome]), 5)


def _nothing(report: Report, race: Race) -> Recommendation:
    cells = [one.cell for one in race.entrants]
    nearest = max(race.entrants, key=lambda one: one.cell.get(_SLO) or 0)
    lead = f"No setting qualifies on {phrases.workloads(report, cells)}"
    rest = f"of {wording.count(len(race.by_variant), 'setting')}, {_fates(race.by_variant)}. "
    rest += f"{phrases.label(report, nearest.cell.cell)}{', the nearest,' * (nearest.outcome == 'slo')} {nearest.why}."
    judged = [cell for cell in [nearest.cell] if _SLO in cell.values]
    reasons = [r for cell in cells for r in report.weighing.on_figure(cell, _SLO, (-math.inf, ATTAINMENT), True)]
    ceiling: Certainty = "high" if all(len(cell.rounds) >= FEWEST_ROUNDS for cell in cells) else "low"
    cited = [Cited(cell, _SLO) for cell in judged]
    found = conclude("recommendation", lead, wording.capitalised(rest), cited, reasons, ceiling)
    return Recommendation(race, lead, rest, replace(found, cells=[cell.cell for cell in cells]))
