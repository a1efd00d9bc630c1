"""The whole analysis of one report."""

from dataclasses import dataclass

from msgspec import structs

from benchproof.analysis.conclusions import answer
from benchproof.analysis.conclusions.citations import cite
from benchproof.analysis.conclusions.claims import ClaimResult, judge
from benchproof.analysis.limitations import Limitation, find_limitations
from benchproof.analysis.reduce.runs import Run, reduce_in
from benchproof.analysis.study import Study, make_study
from benchproof.record.types import Manifest, Round
from benchproof.spec.model import Spec
from benchproof.spec.page import RunChoice


@dataclass(frozen=True)
class Prose:
    """The author's words, with their references filled in."""

    about: str
    limitations: list[str]
    replies: dict[str, str]


@dataclass(frozen=True)
class Report:
    study: Study
    claims: list[ClaimResult]
    limitations: list[Limitation]
    findings: list[answer.Finding]

    @property
    def simulated(self) -> bool:
        return any(limitation.rule.code == "simulated" for limitation in self.limitations)

    def prose(self) -> Prose:
        """Raises InputError for a reference to nothing."""
        study, spec = self.study, self.study.spec
        return Prose(
            cite(study, spec.about or "", "about"),
            [cite(study, text, f"limitations[{index}]") for index, text in enumerate(spec.limitations)],
            {code: cite(study, text, f"replies.{code}") for code, text in spec.replies.items()},
        )


def analyse(spec: Spec, runs: list[Run], only: str | None = None) -> Report:
    """`runs` are oldest first. With `only`, that run is judged alone."""
    study = make_study(spec, runs, only)
    return Report(
        study, [judge(study, claim) for claim in spec.claims], find_limitations(study), answer.findings(study)
    )


def foresee(spec: Spec, manifest: Manifest, rounds: list[Round], earlier: list[Run]) -> list[Limitation]:
    """The limitations that a rehearsed design will earn, whatever its results."""
    run = Run(
        manifest.run, manifest, rounds=[(str(index), reduce_in(manifest, one)) for index, one in enumerate(rounds)]
    )
    return find_limitations(make_study(structs.replace(spec, runs=RunChoice()), [*earlier, run], run.id, planned=True))
