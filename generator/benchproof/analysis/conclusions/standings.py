"""An entrant's place in a ranking, in words."""

import math
from collections import Counter

from benchproof.analysis.compare.comparisons import bad_requests
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.rank import Entrant, Obstacle, Outcome, quality_judgements, worst_attainment
from benchproof.analysis.report import Report
from benchproof.analysis.stats.intervals import LogRatio
from benchproof.metrics import METRICS
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

OUTCOMES: dict[Outcome, str] = {
    "best": "best",
    "tied": "tied",
    "beaten": "beaten",
    "slo": "misses the SLO",
    "flawed": "not ranked",
    "quality": "fails a check",
}
_FATES: dict[Outcome, str] = {
    "tied": "can't be told from it",
    "beaten": "fell behind",
    "slo": "missed the SLO",
    "quality": "failed a quality claim",
    "flawed": "had failed requests, or no figure",
}


def why(report: Report, entrant: Entrant, metric: str) -> str:
    """Why it is not the best, as words that follow its name. Empty for the best, and for a plain tie."""
    if entrant.exclusion:
        return _why_excluded(report, entrant, metric)
    if entrant.obstacle:
        return _obstacle(entrant.obstacle)
    if entrant.standing == "behind" and entrant.rival and entrant.gap:
        rival = f"{phrases.variant(report, entrant.rival)} {phrases.load(report, entrant.rival.cell)}".strip()
        return f"was beaten by {rival} ({gap_in_words(entrant.gap, metric)})"
    return ""


def gap_in_words(gap: LogRatio, metric: str) -> str:
    sign = 1 if METRICS[metric].better == "higher" else -1
    text = f"{wording.change(math.expm1(sign * gap.mean) * 100)} over {wording.count(gap.rounds, 'round')}"
    return text if gap.freedom else f"{text}, with no interval"


def fates(entrants: list[Entrant]) -> str:
    """`2 fell behind and 1 missed the SLO`."""
    counts = Counter(entrant.outcome for entrant in entrants)
    return wording.listing((f"{counts[outcome]} {words}" for outcome, words in _FATES.items() if counts[outcome]), 5)


def _why_excluded(report: Report, entrant: Entrant, metric: str) -> str:
    cell = entrant.cell
    match entrant.exclusion:
        case "quality":
            claims = quality_judgements(report, entrant.variant)
            result, judgement = next(claim for claim in claims if claim[1].status == "fails")
            return f"fails the claim that {result.text}, with {judgement.evidence}"
        case "bad-requests":
            return bad_requests([cell], "").strip()
        case "below-search":
            return "missed the SLO at the search's lowest load"
        case "slo":
            text = f"had {wording.share(worst_attainment(cell) or 0)} of a round's requests within the SLO"
            pooled = cell.values["slo_attainment"].value
            return f"{text}, though {wording.share(pooled)} of all" if pooled >= ATTAINMENT else text
        case "slo-unknown":
            return "has no record of how many requests met the SLO"
        case "overload":
            return "had a queue that kept growing"
    return f"has no {wording.title(metric)}"


def _obstacle(obstacle: Obstacle) -> str:
    if obstacle.code == "withheld":
        return f"can't be compared with the best, as {obstacle.comparison.reason}"
    if obstacle.weakness:
        return f"can't be compared with the best: {wording.lowered(obstacle.weakness.title)}"
    return "is behind by no more than a weakness could explain"
