"""A report as pages, exports and the terminal read it: its analysis, with the words for each conclusion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from benchproof.analysis.assessment import Support
from benchproof.analysis.conclusions.bottlenecks import Bottleneck
from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.change import MainChange, OtherChanges
from benchproof.analysis.conclusions.conclusion import Claimed, Conclusion
from benchproof.analysis.conclusions.contexts import ContextCurve, Crossover
from benchproof.analysis.conclusions.headroom import Headroom
from benchproof.analysis.conclusions.mixes import Crowding, PartChange, PartSpeed
from benchproof.analysis.conclusions.quality import Accuracy, Fidelity, PassCounts
from benchproof.analysis.conclusions.ranking import Choice, LastPlace, LoadWinners, Unranked
from benchproof.analysis.conclusions.recommendation import Recommendation
from benchproof.analysis.conclusions.replication import Replication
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
    headroom,
    mixes,
    quality,
    rankings,
    recommendation,
    replication,
    shifts,
)
from benchproof.report.words.citations import Prose, cite_all
from benchproof.report.words.experiments import Trial, trial_of
from benchproof.report.words.sentences import Grid, Record, Said, joined

MOST_OPENING_WORDS = 44

Wording = Callable[[Analysis, Any], Said]

_FINDINGS: dict[type[Conclusion], Wording] = {
    Claimed: claims.claimed,
    Replication: replication.replication,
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
    Headroom: headroom.headroom,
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


@dataclass(frozen=True)
class Finding:
    conclusion: Conclusion
    subject: str
    sentences: Sequence[str]  # the first follows the subject's colon
    records: Sequence[Record] = ()
    table: Grid | None = None

    @property
    def text(self) -> str:
        return joined(*self.sentences)

    @property
    def lead(self) -> str:
        """The subject, with the mark that ends it."""
        return f"{self.subject}{':' if self.sentences[0] else '.'}"

    @property
    def grade(self) -> Support | None:
        return self.conclusion.support if self.conclusion.is_graded else None

    def within(self, most_words: int, kept: int = 1) -> "Finding":
        """With as many of its sentences as there is room for, and at least the first `kept`."""
        count = len(self.sentences)
        while count > kept and len(joined(self.lead, *self.sentences[:count]).split()) > most_words:
            count -= 1
        return replace(self, sentences=self.sentences[:count])

    def __str__(self) -> str:
        return joined(self.lead, self.text)


@dataclass(frozen=True, eq=False, kw_only=True)
class Report(Analysis):
    prose: Prose

    @cached_property
    def findings(self) -> list[Finding]:
        """One for each conclusion."""
        return [_finding(conclusion, _FINDINGS[type(conclusion)](self, conclusion)) for conclusion in self.conclusions]

    @cached_property
    def opening(self) -> Finding | None:
        """The headline's finding, with as many of its sentences as there is room for."""
        if self.headline is None:
            return None
        whole = self.finding_of(self.headline.conclusion)
        if self.headline.all_failed:
            return Finding(whole.conclusion, "Every request failed", ["there is nothing to conclude."])
        caveats = [*filter(None, (figures.with_loops(self), figures.without_answers(self), figures.second_count(self)))]
        first, *rest = whole.sentences
        opening = Finding(whole.conclusion, whole.subject, [first, *caveats, *rest])
        return opening.within(MOST_OPENING_WORDS, kept=1 + len(caveats))

    @cached_property
    def main_findings(self) -> list[Finding]:
        """What the opening had no room for, and then the few findings that tell something else."""
        if self.headline is None or self.opening is None:
            return []
        whole = self.finding_of(self.headline.conclusion)
        main = [*map(self.finding_of, self.main_conclusions)]
        rest = [sentence for sentence in whole.sentences[1:] if sentence not in self.opening.sentences]
        table = None if self.headline.picture.view == "forest" else whole.table  # that picture has every case
        has_own_table = whole.conclusion.kind in ("claim", "replication")
        if has_own_table or self.headline.all_failed or not (rest or table):
            return main
        return [
            replace(whole, subject="In more detail" if rest else "Case by case", sentences=["", *rest], table=table),
            *main,
        ]

    @property
    def has_failed_claim(self) -> bool:
        return any(result.status == "fails" for result in self.claims)

    @property
    def data_findings(self) -> list[Finding]:
        """What the data say of themselves, apart from the author's claims and from what limits each set-up."""
        return [finding for finding in self.findings if finding.conclusion.kind not in ("claim", "bottleneck")]

    @property
    def claim_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.conclusion.kind == "claim"]

    @property
    def other_findings(self) -> list[Finding]:
        """Those that matter less, or tell again what another tells."""
        told = [*self.main_conclusions, self.headline.conclusion] if self.headline else []
        return [finding for finding in self.data_findings if finding.conclusion not in told]

    @property
    def limits(self) -> list[tuple[Finding, Trial | None]]:
        """Each bottleneck that is known or can be tested, with the experiment that would test it."""
        found = ((f, f.conclusion) for f in self.findings if isinstance(f.conclusion, Bottleneck))
        tested = ((finding, limit, trial_of(self, limit)) for finding, limit in found)
        return [(finding, trial) for finding, limit, trial in tested if trial or limit.is_explained]

    def finding_of(self, conclusion: Conclusion) -> Finding:
        return self.findings[self.conclusions.index(conclusion)]

    def text_of(self, issue: Issue) -> str:
        """An author's limitation has its references filled in."""
        is_cited = issue.author_index is not None and self.prose.limitations
        return self.prose.limitations[issue.author_index or 0] if is_cited else issue.text


def _finding(conclusion: Conclusion, said: Said) -> Finding:
    return Finding(conclusion, said.subject, [said.text, *filter(None, said.more)], said.records, said.table)


def put_into_words(analysis: Analysis) -> Report:
    """A run that is judged alone gets no prose, which may cite the others."""
    prose = Prose("", [], {}) if analysis.selection.judged else cite_all(analysis)
    return Report(**{field.name: getattr(analysis, field.name) for field in fields(Analysis)}, prose=prose)
