"""The steps from a spec and its runs to conclusions."""

from dataclasses import dataclass, fields

from benchproof.analysis.assess import Judge
from benchproof.analysis.assessment import Change, CheckChange
from benchproof.analysis.claims import judge_claim
from benchproof.analysis.claims.results import ClaimResult
from benchproof.analysis.compare.comparisons import AgainstBaseline
from benchproof.analysis.conclusions.bottlenecks import bottlenecks
from benchproof.analysis.conclusions.causes import with_causes
from benchproof.analysis.conclusions.change import cases_of, changes, telling_changes
from benchproof.analysis.conclusions.conclusion import Conclusion, claimed
from benchproof.analysis.conclusions.contexts import crossovers, with_context_curves
from benchproof.analysis.conclusions.headline import Headline, find_headline
from benchproof.analysis.conclusions.headroom import headrooms
from benchproof.analysis.conclusions.leading import main_findings
from benchproof.analysis.conclusions.mixes import PartChanges, mix_conclusions, part_changes
from benchproof.analysis.conclusions.quality import quality_conclusions
from benchproof.analysis.conclusions.ranking import at_each_load, choices
from benchproof.analysis.conclusions.recommendation import Recommendation, recommend
from benchproof.analysis.conclusions.replication import replication
from benchproof.analysis.conclusions.replies import reply_conclusions
from benchproof.analysis.conclusions.shifts import shift_conclusions
from benchproof.analysis.conclusions.trade_off import disowned, trade_offs
from benchproof.analysis.contests import hold_contests
from benchproof.analysis.doubts import Doubts
from benchproof.analysis.experiment import Experiment, Surroundings, gather_experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.ranking import Contests
from benchproof.analysis.reduce.runs import Run, reduce_in
from benchproof.analysis.rules import Limitation, authors_issues, find_limitations
from benchproof.analysis.select.history import Shift, find_shifts
from benchproof.record.types import Cell, Manifest, Round
from benchproof.spec.file import SpecFile


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis(Experiment):
    """An experiment with all that was decided about it. Nothing after this judges, ranks or concludes."""

    limitations: list[Limitation]
    authors_issues: list[Issue]
    changes: AgainstBaseline[Change]
    part_changes: dict[tuple[Cell, str], PartChanges]
    check_changes: list[CheckChange]
    claims: list[ClaimResult]
    contests: Contests
    shifts: list[Shift]
    recommendation: Recommendation | None
    conclusions: list[Conclusion]
    headline: Headline | None
    main_conclusions: list[Conclusion]  # the few that stand under the headline


def analyse(experiment: Experiment) -> Analysis:
    spec = experiment.spec
    limitations, authors = find_limitations(experiment), authors_issues(experiment)
    judge = Judge(experiment, Doubts(spec, limitations, authors))
    claims = [judge_claim(judge, claim) for claim in spec.claims]
    contests = hold_contests(judge, claims)
    shifts, telling, parts = find_shifts(spec, experiment.tracks), telling_changes(judge), part_changes(judge)
    cases = {subject: cases_of(patterns) for subject, patterns in telling.items()}
    advice = recommend(judge, claims, spec.goal, contests.for_goal) if spec.goal and contests.for_goal else None
    conclusions = [
        *filter(None, [replication(judge, contests)]),
        *map(claimed, claims),
        *disowned(judge),
        *filter(None, [advice]),
        *shift_conclusions(judge, shifts, [change for of_variant in cases.values() for change in of_variant]),
        *choices(judge, contests),
        *crossovers(judge),
        *at_each_load(judge, claims, contests),
        *with_causes(judge, claims, [*changes(judge, claims, telling)]),
        *headrooms(judge),
        *with_context_curves(judge, trade_offs(judge, contests)),
        *mix_conclusions(judge, parts),
        *reply_conclusions(judge),
        *quality_conclusions(judge),
        *bottlenecks(judge),
    ]
    headline = None if experiment.file.retraction else find_headline(judge, conclusions, cases)
    return Analysis(
        **{field.name: getattr(experiment, field.name) for field in fields(Experiment)},
        limitations=limitations,
        authors_issues=authors,
        changes=judge.changes,
        part_changes=parts,
        check_changes=judge.check_changes,
        claims=claims,
        contests=contests,
        shifts=shifts,
        recommendation=advice,
        conclusions=conclusions,
        headline=headline,
        main_conclusions=main_findings(conclusions, headline),
    )


def judge_claims(experiment: Experiment) -> list[ClaimResult]:
    """As `analyse` does, for a run of which nothing else is wanted."""
    judge = Judge(experiment, Doubts(experiment.spec, find_limitations(experiment), authors_issues(experiment)))
    return [judge_claim(judge, claim) for claim in experiment.spec.claims]


def foresee(
    file: SpecFile, manifest: Manifest, rounds: list[Round], earlier: list[Run], around: Surroundings
) -> list[Limitation]:
    """The limitations that a rehearsed design will earn, whatever its results.

    It refuses what would stop the analysis once they are in, such as a variant that is bound to no run.
    """
    reduced = [(str(index), reduce_in(manifest, round_)) for index, round_ in enumerate(rounds)]
    run = Run(manifest.run, manifest, rounds=reduced, rehearsed=True)
    with file.naming():
        return find_limitations(gather_experiment(file, [*earlier, run], run.id, around))
