"""The fidelity check: each variant scores one fixed text, and its scores are compared with the reference's.

As the text is fixed, variants can be scored in any order, and a stored reference is as good as a live one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from benchproof.errors import InputError, suggest
from benchproof.measure.checks.asking import Asker, Unsupported
from benchproof.measure.checks.check import QualityCheck
from benchproof.measure.checks.fidelity.scores import take_scores, text_hash
from benchproof.measure.prompts.entries import require_text
from benchproof.record.reader import StoredRun, open_run, open_runs
from benchproof.record.types import Check, Figure, Findings
from benchproof.record.writer import RunWriter
from benchproof.scoring.divergence import REFERENCE_TOKENS
from benchproof.scoring.fidelity import Scores, compare, file_name, packed, read_scores
from benchproof.spec.checks import FidelityKeys

_FEWEST_POSITIONS = 32  # in a passage: with fewer, the model has next to no context


@dataclass(frozen=True)
class _Reference:
    scores: Scores
    run: str | None  # None: this run

    def __str__(self) -> str:
        return self.scores.variant + (f" as stored in run {self.run}" if self.run else "")


class Fidelity(QualityCheck[FidelityKeys]):
    Keys = FidelityKeys

    def prepare(self) -> None:
        keys, spec = self.keys, self.spec
        passages = self.read_file(keys.file, _read_passage, "passages")
        self._passages = passages[: max(1, keys.positions // _FEWEST_POSITIONS)]
        self._text_sha256 = text_hash(self._passages, keys.positions, self.is_private)
        self._reference = str(keys.reference or spec.baseline)
        self._stored: _Reference | None = None
        variant = spec.variants.get(self._reference)
        if keys.run:
            self._stored = self._from_run(keys.run, self._reference)
        elif variant and variant.follows:
            earlier = (run for run in reversed(open_runs(self.report_folder)) if run.id not in spec.runs.exclude)
            self._stored = self._newest_of((run for run in earlier if run.finished), spec.followed(self._reference))
        elif variant and variant.run:
            self._stored = self._from_run(variant.run, variant.run_variant or self._reference, or_only=True)

    def summary(self) -> str:
        keys = self.keys
        reference = (keys.reference or "the baseline") + (f" in run {keys.run}" if keys.run else "")
        return f"up to {keys.positions} positions of {keys.file}, against {reference}"

    def is_done(self, variant: str, run: StoredRun) -> bool:
        return file_name(variant) in run.sums

    def take(self, variant: str, asker: Asker, writer: RunWriter) -> str | None:
        twice = variant == self._reference and not self._stored
        try:
            asker.require_model()
            if self.is_private:
                asker.target.private_texts.add(self._passages)
            direct = asker.past_the_router()
            scores = take_scores(direct, variant, self._passages, self.keys.positions, twice, self.is_private)
        except Unsupported as reason:
            scores = Scores(variant=variant, text_sha256=self._text_sha256, unsupported=writer.masker.text(str(reason)))
        writer.add_file(file_name(variant), packed(scores))
        return None if scores.unsupported else f"{len(scores.positions)} positions scored"

    def conclude(self, writer: RunWriter) -> Iterator[tuple[str, str]]:
        run = open_run(writer.folder)
        findings = self._compare(run)
        if findings.figures and findings not in [stored for _, stored in run.findings()]:
            writer.add_findings(findings)
            for figure in (figure for figure in findings.figures if figure.metric == "kl"):
                yield str(figure.variant), str(figure.note) if figure.value is None else f"KL {figure.value:.3g}"

    def _compare(self, run: StoredRun) -> Findings:
        """The results of those variants that the run has scores for."""
        reference = self._stored or self._newest_reference(run)
        figures: list[Figure] = []
        checks: list[Check] = []
        for scores in filter(None, (read_scores(run, variant) for variant in self.spec.variants)):
            if reason := _obstacle(scores, reference):
                figures += _missing(scores.variant, f"Not supported: {reason}")
                checks.append(Check(name=self.name, variant=scores.variant, unsupported=reason))
            elif reference is None:
                figures += _missing(scores.variant, f"No run has the scores of the reference, {self._reference}.")
            else:
                figures += _figures(scores, reference, self.keys.file)
        return Findings(figures=figures, checks=checks)

    def _newest_reference(self, current: StoredRun) -> _Reference | None:
        """This run's, or if it left the reference out, the newest that scored the same text."""
        earlier = (run for run in reversed(open_runs(self.report_folder)) if run.id != current.id)
        found = self._newest_of((current, *earlier), self._reference)
        return _Reference(found.scores, None) if found and found.run == current.id else found

    def _newest_of(self, runs: Iterable[StoredRun], variant: str) -> _Reference | None:
        for run in runs:
            scores = read_scores(run, variant)
            if scores and scores.text_sha256 == self._text_sha256:
                return _Reference(scores, run.id)
        return None

    def _from_run(self, run_id: str, variant: str, or_only: bool = False) -> _Reference:
        runs = {run.id: run for run in open_runs(self.report_folder)}
        if run_id not in runs:
            raise InputError(f"checks.fidelity: this report has no run '{run_id}'. {suggest(run_id, list(runs)[-5:])}")
        names = {launch.variant for launch in runs[run_id].manifest.launches}
        scores = read_scores(runs[run_id], names.pop() if or_only and len(names) == 1 else variant)
        if scores is None or scores.unsupported:
            raise InputError(f"checks.fidelity: run {run_id} has no scores for '{variant}'. Name a run that has.")
        if scores.text_sha256 != self._text_sha256:
            raise InputError(
                f"checks.fidelity: run {run_id} scored another text. Use its `file` and `positions`, and disclose "
                "`questions` only if that run keeps them."
            )
        return _Reference(scores, run_id)


def _read_passage(fields: dict[str, Any]) -> str:
    text = fields.get("text", fields.get("prompt"))
    if not isinstance(text, str) or not text.strip():
        raise ValueError('a line must be {"text": "..."}, and not empty')
    require_text(text)
    return text


def _obstacle(scores: Scores, reference: _Reference | None) -> str | None:
    if scores.unsupported or reference is None:
        return scores.unsupported
    if reference.scores.unsupported:
        return f"the reference, {reference}, could not be scored."
    if scores.tokens_sha256 != reference.scores.tokens_sha256:
        return f"its tokenizer differs from that of {reference}: the same text gave other token ids."
    return None


def _missing(variant: str, note: str) -> list[Figure]:
    metrics = ("kl", "top1_agreement")
    return [Figure(metric=metric, value=None, evidence="requests", variant=variant, note=note) for metric in metrics]


def _figures(scores: Scores, reference: _Reference, text: str) -> list[Figure]:
    itself = reference.run is None and scores.variant == reference.scores.variant
    found = compare(scores, reference.scores, itself)
    against = "a second scoring by itself, which shows the noise" if itself else str(reference)
    notes = {
        "kl": f"Against {against}, teacher-forced on {text}. Tokens of the reference's top {REFERENCE_TOKENS} that "
        f"the variant did not list hold {100 * found.unlisted:.2g}% of the probability; they get the values most in "
        "its favour, so KL is a lower bound. It is not task accuracy.",
        "top1_agreement": f"At {found.agreeing} of {found.positions} positions, against {against}.",
    }
    about: dict[str, Any] = {
        "evidence": "requests",
        "source": file_name(scores.variant),
        "variant": scores.variant,
        "reference_variant": reference.scores.variant,
        "reference_run": reference.run,
    }
    return [found.applied_to(Figure(metric=metric, value=None, note=note, **about)) for metric, note in notes.items()]
