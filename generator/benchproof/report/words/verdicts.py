"""A change's verdict, and the doubts about a statement, in words."""

from collections.abc import Callable

from benchproof.analysis.assessment import Certainty, Change, CheckChange, Doubt
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.issues import Issue
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.report.words.sentences import joined
from benchproof.text import wording

STATED = "a figure is stated, not measured"
NONE_PASSED = "the baseline passed no case"
FEW_ROUNDS = f"under {FEWEST_ROUNDS} rounds a side"


def reason(change: Change) -> str | None:
    """Why it is withheld, is only indicative, or has a wider interval than its rounds give."""
    if change.invalidated_by:
        return why_invalid(change.invalidated_by)
    if change.verdict == "indicative":
        return STATED if change.is_stated else FEW_ROUNDS
    if [issue.code for issue in change.widened_for] == ["few-runs"]:
        return "the noise between runs is unknown"
    if change.widened_for:
        return f"the interval is widened for {wording.listing(issue.code for issue in change.widened_for)}"
    return None


def why_invalid(issue: Issue) -> str:
    return issue.text if issue.scope == "statement" else wording.lowered(issue.title)


def with_verdict(change: Change) -> str:
    if change.change_pct is None:
        return f"withheld ({reason(change)})"
    if change.low_pct is None or change.high_pct is None:
        return f"{wording.percent(change.change_pct)} (indicative)"
    interval = wording.interval(change.low_pct, change.high_pct)
    return f"{wording.percent(change.change_pct)} ({interval}, {change.verdict})"


def check_reason(change: CheckChange) -> str | None:
    """Why it has no verdict, where its interval doesn't show that."""
    if change.verdict == "inconclusive" and change.turns_on_unanswered:
        return "the baseline's errors and cut-off or unmarked replies could explain the gain"
    return change.invalidated_by.text if change.invalidated_by else None


def counts(pair: CheckPair) -> str:
    return " against ".join(f"{side.check.passed}/{side.check.total}" for side in pair.sides)


def flips(pair: CheckPair) -> str:
    lost, gained = pair.outcomes.lost, pair.outcomes.gained
    return f"{wording.count(lost, 'case')} lost and {gained} gained" if pair.flips else "no case flipped"


def effect(doubt: Doubt, titled: Callable[[str], str] = str) -> str:
    """`could favour B by 12%`. Empty if neither the side nor the size is known."""
    size = None if doubt.size_pct is None else f"by {wording.rounded(doubt.size_pct, 2)}%"
    if doubt.favours:
        return joined("could favour", titled(doubt.favours), size)
    return f"could move the result {size}" if size else ""


def certainty_words(certainty: Certainty) -> str:
    return f"{wording.capitalised(certainty.replace('-', ' '))} certainty"
