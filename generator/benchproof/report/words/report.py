"""A report as pages, exports and the terminal read it: its analysis, with the words for each conclusion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from benchproof.analysis.conclusions.bottlenecks import Bottleneck
from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.change import MainChange, OtherChanges
from benchproof.analysis.conclusions.conclusion import Claimed, Conclusion
from benchproof.analysis.conclusions.contexts import ContextCurve, Crossover
from benchproof.analysis.conclusions.mixes import Crowding, PartChange, PartSpeed
from benchproof.analysis.conclusions.quality import Accuracy, Fidelity, PassCounts
from benchproof.analysis.conclusions.ranking import Choice, LastPlace, LoadWinners, Unranked
from benchproof.analysis.conclusions.recommendation import Recommendation
from benchproof.analysis.conclusions.replies import Reasoning, TurnGrowth
from benchproof.analysis.conclusions.shifts import Shifted, Steady
from benchproof.analysis.conclusions.trade_off import Disowned, OneUser, Peak, UsableLoad
from benchproof.analysis.issues import Issue
from benchproof.analysis.pipeline import Analysis
from benchproof.report.words import (
    bottlenecks,
    causes,
    changes,
    claims,
    contexts,
    figures,
    mixes,
    quality,
    rankings,
    recommendation,
    shifts,
)
from benchproof.report.words.citations import Prose, cite_all
from benchproof.report.words.experiments import Trial, trial_of
from benchproof.report.words.sentences import Record, Said, joined
from benchproof.text import wording

Wording = Callable[[Analysis, Any], Said]

_FINDINGS: dict[type[Conclusion], Wording] = {
    Claimed: claims.claimed,
    Recommendation: recommendation.recommendation,
    Choice: rankings.choice,
    LoadWinners: rankings.load_winners,
    Crossover: contexts.crossover,
    ContextCurve: contexts.context_curve,
    LastPlace: rankings.last_place,
    Unranked: rankings.unranked,
    MainChange: changes.main_change,
    OtherChanges: changes.other_changes,
    Cause: causes.cause,
    Bottleneck: bottlenecks.bottleneck,
    Crowding: mixes.crowding,
    PartChange: mixes.part_change,
    PartSpeed: mixes.part_speed,
    OneUser: figures.one_user,
    UsableLoad: figures.usable_load,
    Peak: figures.peak,
    Disowned: figures.disowned,
    Reasoning: figures.reasoning,
    TurnGrowth: figures.turn_growth,
    Shifted: shifts.shifted,
    Steady: shifts.steady,
    Accuracy: quality.accuracy,
    PassCounts: quality.pass_counts,
    Fidelity: quality.fidelity,
}
# A page that opens with any other type opens with its finding.
_OPENINGS: dict[type[Conclusion], Wording] = {
    Choice: rankings.choice_opening,
    Crossover: contexts.crossover,
    LoadWinners: rankings.load_winners_opening,
    MainChange: changes.main_change_opening,
    Crowding: mixes.crowding_opening,
    UsableLoad: figures.usable_load_opening,
    Shifted: shifts.shifted_opening,
}


@dataclass(frozen=True)
class Finding:
    conclusion: Conclusion
    subject: str
    text: str
    records: Sequence[Record] = ()

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Report(Analysis):
    prose: Prose

    @cached_property
    def findings(self) -> list[Finding]:
        return [Finding(c, *_FINDINGS[type(c)](self, c)) for c in self.conclusions]

    @property
    def answer(self) -> list[Finding]:
        """What the data say of themselves, apart from the author's claims and from what limits each set-up."""
        return [finding for finding in self.findings if finding.conclusion.kind not in ("claim", "bottleneck")]

    @property
    def limits(self) -> list[tuple[Finding, Trial | None]]:
        """Each bottleneck, with the experiment that would test it."""
        return [(f, trial_of(self, f.conclusion)) for f in self.findings if isinstance(f.conclusion, Bottleneck)]

    @cached_property
    def opening(self) -> Finding | None:
        """The sentence that the page opens with."""
        if self.headline is None:
            return None
        conclusion = self.headline.conclusion
        if self.headline.all_failed:
            return Finding(conclusion, "Every request failed", "there is nothing to conclude.")
        if word := _OPENINGS.get(type(conclusion)):
            subject, text, _ = word(self, conclusion)
        else:
            subject, text, _ = _FINDINGS[type(conclusion)](self, conclusion)
            text = wording.lowered(text)
        caveats = (figures.with_loops(self), figures.without_answers(self), figures.second_count(self))
        return Finding(conclusion, subject, joined(text, *caveats))

    def text_of(self, issue: Issue) -> str:
        """An author's limitation has its references filled in."""
        is_cited = issue.author_index is not None and self.prose.limitations
        return self.prose.limitations[issue.author_index or 0] if is_cited else issue.text


def put_into_words(analysis: Analysis) -> Report:
    """A run that is judged alone gets no prose, which may cite the others."""
    prose = Prose("", [], {}) if analysis.selection.judged else cite_all(analysis)
    return Report(**{field.name: getattr(analysis, field.name) for field in fields(Analysis)}, prose=prose)
