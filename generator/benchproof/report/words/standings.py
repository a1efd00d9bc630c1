"""An entrant's place in a ranking, and why a run gave a cell no more rounds, in words."""

import math
from collections import Counter

from benchproof.analysis.compare.comparability import count_bad_requests
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.ranking import Entrant, Outcome
from benchproof.analysis.stats.intervals import LogRatio
from benchproof.analysis.stopping import Reason
from benchproof.metrics import METRICS
from benchproof.report.words import claims, phrases, verdicts
from benchproof.report.words.sentences import joined
from benchproof.text import wording

OUTCOMES: dict[Outcome, str] = {
    "best": "best",
    "tied": "tied",
    "beaten": "beaten",
    "slo": "misses the SLO",
    "open": "may miss the SLO",
    "flawed": "not ranked",
    "quality": "fails a check",
}
_FATES: dict[Outcome, str] = {
    "tied": "can't be told from the best",
    "beaten": "fell behind",
    "slo": "missed the SLO",
    "open": "may miss the SLO",
    "quality": "failed a quality claim",
    "flawed": "had failed requests, or no figure",
}


def why(experiment: Experiment, entrant: Entrant, metric: str) -> str:
    """Why it is not the best, as words that follow its name. Empty for the best, and for a plain tie."""
    if entrant.exclusion:
        return _why_excluded(experiment, entrant, metric)
    if entrant.obstacle and entrant.obstacle.unbounded:
        joint = ", as" if entrant.obstacle.issue.scope == "statement" else ":"
        return f"can't be compared with the best{joint} {verdicts.why_invalid(entrant.obstacle.issue)}"
    if entrant.obstacle:
        return "is behind by no more than a weakness could explain"
    if entrant.standing == "behind" and entrant.rival and entrant.gap:
        rival = joined(phrases.variant(experiment, entrant.rival), phrases.load(experiment, entrant.rival.cell))
        return f"was beaten by {rival} ({gap_in_words(entrant.gap, metric)})"
    return ""


def gap_in_words(gap: LogRatio, metric: str) -> str:
    change = wording.change(math.expm1(METRICS[metric].sign * gap.mean) * 100)
    text = f"{change} over {wording.count(gap.rounds, 'round')}"
    return text if gap.freedom else f"{text}, with no interval"


def fates(entrants: list[Entrant]) -> str:
    """`2 fell behind and 1 missed the SLO`."""
    counts = Counter(entrant.outcome for entrant in entrants)
    return wording.listing((f"{counts[outcome]} {words}" for outcome, words in _FATES.items() if counts[outcome]), 5)


def why_stopped(analysis: Analysis, reason: Reason) -> str:
    """As words that follow the cell's name."""
    if reason.claim:
        result, case = reason.claim
        if reason.cause == "limit":
            return f"reached max_rounds while the claim that {claims.statement(analysis.spec, result.claim)} was open"
        return f"has a claim that more rounds won't settle: {claims.case_evidence(result.claim, case)}"
    if reason.cause == "limit":
        return "reached max_rounds while the goal was open"
    if reason.entrant and analysis.spec.goal:
        settled = {
            "best": "was the best, and no other could be far ahead",
            "tied": "was tied with the best, and more rounds would not change the choice",
        }
        return settled.get(reason.entrant.outcome) or why(analysis, reason.entrant, analysis.spec.goal.metric)
    if reason.cause == "settled":
        return "had its claims settled"
    return "is part of no claim and no goal" if reason.cell in analysis.selection.cells else "has no result"


def _why_excluded(experiment: Experiment, entrant: Entrant, metric: str) -> str:
    cell = entrant.cell
    if entrant.failed_claim:
        result, case = entrant.failed_claim
        statement, evidence = claims.statement(experiment.spec, result.claim), claims.case_evidence(result.claim, case)
        return f"fails the claim that {statement}, with {evidence}"
    match entrant.exclusion:
        case "bad-requests":
            return f"has {count_bad_requests([cell])}"
        case "other-work":
            return "cut its prompts, or answered with another model"
        case "loops":
            return "gave replies that repeat a few words over and over"
        case "below-search":
            return "missed the SLO at the search's lowest load"
        case "slo":
            return f"had {wording.share(cell.values['slo_attainment'].value)} of its requests within the SLO"
        case "slo-open":
            share = wording.share(cell.values["slo_attainment"].value)
            return f"had {share} of its requests within the SLO, which may be chance"
        case "slo-unknown":
            return "has no record of how many requests met the SLO"
        case "overload":
            return "had a queue that kept growing"
    return f"has no {wording.title(metric)}"
