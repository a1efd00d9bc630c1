"""A spec's checks, as the runner sees them. What is done is read from the run, so a resumed one repeats nothing."""

from collections.abc import Callable
from pathlib import Path

from benchproof.measure.checks.asking import Asker, Unsupported
from benchproof.measure.checks.cases import CaseCheck
from benchproof.measure.checks.fidelity.check import Fidelity
from benchproof.measure.checks.fidelity.scores import file_name, packed
from benchproof.measure.checks.json_replies import JsonReplies
from benchproof.measure.checks.retrieval import Retrieval
from benchproof.measure.checks.tool_calls import ToolCalls
from benchproof.measure.target import Target
from benchproof.record.reader import open_run
from benchproof.record.types import Check, Findings, Source
from benchproof.record.writer import RunWriter
from benchproof.spec.checks import JsonCheck, RetrievalCheck, ToolCheck
from benchproof.spec.model import Spec

Say = Callable[[str], None]


class Checks:
    """Making one reads the case files and any stored reference, so that bad input shows before a launch."""

    def __init__(self, spec: Spec, root: Path, report_folder: Path) -> None:
        self._spec = spec
        self._by_case: list[CaseCheck] = []
        self._fidelity: Fidelity | None = None
        for keys in spec.checks.chosen():
            if isinstance(keys, JsonCheck):
                self._by_case.append(JsonReplies(keys, spec.seed, root))
            elif isinstance(keys, ToolCheck):
                self._by_case.append(ToolCalls(keys, spec.seed, root))
            elif isinstance(keys, RetrievalCheck):
                self._by_case.append(Retrieval(keys, spec.seed, root))
            else:
                self._fidelity = Fidelity(keys, spec, root, report_folder)

    @property
    def sources(self) -> list[Source]:
        sources = [check.source for check in self._by_case] + [self._fidelity.source if self._fidelity else None]
        return list(dict.fromkeys(filter(None, sources)))

    def summary(self) -> list[str]:
        return self._spec.checks.summary()

    def pending(self, variant: str, writer: RunWriter) -> bool:
        return bool(self._cases_left(variant, writer) or self._scoring_left(variant, writer))

    def run(self, variant: str, target: Target, writer: RunWriter, say: Say) -> None:
        """Seals each check as it ends. Raises EngineError if the server goes away."""
        asker = Asker(target, self._spec.checks)
        for check in self._cases_left(variant, writer):
            result = _run(check, variant, asker)
            writer.add_findings(Findings(checks=[result]))
            outcome = (
                f"not supported: {result.unsupported}" if result.unsupported else f"{result.passed}/{result.total}"
            )
            say(writer.redactor.text(f"check {check.name}, {variant}: {outcome}"))
        if fidelity := self._scoring_left(variant, writer):
            try:
                _require_model(target)
                scores = fidelity.score(asker, variant)
                say(f"check fidelity, {variant}: {len(scores.positions)} positions scored")
            except Unsupported as reason:
                scores = fidelity.unscored(variant, writer.redactor.text(str(reason)))
            writer.add_file(file_name(variant), packed(scores))

    def finish(self, writer: RunWriter, say: Say) -> None:
        """Compares the fidelity scores that the run has."""
        if self._fidelity is None:
            return
        run = open_run(writer.folder)
        findings = self._fidelity.compare(run, list(self._spec.variants))
        if findings.figures and findings not in [stored for _, stored in run.findings()]:
            writer.add_findings(findings)
            for figure in (figure for figure in findings.figures if figure.metric == "kl"):
                outcome = figure.note if figure.value is None else f"KL {figure.value:.3g}"
                say(f"check fidelity, {figure.variant}: {outcome}")

    def _cases_left(self, variant: str, writer: RunWriter) -> list[CaseCheck]:
        if not self._by_case:
            return []
        stored = (check for _, findings in open_run(writer.folder).findings() for check in findings.checks)
        done = {check.name for check in stored if check.variant == variant}
        return [check for check in self._by_case if check.name not in done]

    def _scoring_left(self, variant: str, writer: RunWriter) -> Fidelity | None:
        return self._fidelity if self._fidelity and file_name(variant) not in open_run(writer.folder).sums else None


def _run(check: CaseCheck, variant: str, asker: Asker) -> Check:
    source = check.source.name if check.source else None
    try:
        _require_model(asker.target)
        answers = check.run(asker)
    except Unsupported as reason:
        return Check(name=check.name, variant=variant, unsupported=str(reason), source=source)
    return Check(
        name=check.name,
        variant=variant,
        passed=sum(case.passed for case in answers.cases),
        total=len(answers.cases),
        source=source,
        note=" ".join(answers.notes),
        cases=answers.cases,
    )


def _require_model(target: Target) -> None:
    if target.driver.engine.driver == "sim":
        raise Unsupported("the simulated server has no model to check.")
