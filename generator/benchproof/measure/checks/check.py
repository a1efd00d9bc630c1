"""The interface of a quality check, and of the usual kind: questions are put, and each reply passes or fails."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from msgspec import Struct, json, structs, to_builtins

from benchproof.measure.checks.asking import Answer, Asker, NoAnswer, Unsupported
from benchproof.measure.prompts.dataset import Prompt, as_messages
from benchproof.measure.prompts.entries import read_entries
from benchproof.measure.prompts.seeded_random import SeededRandom
from benchproof.record.hashes import sha256
from benchproof.record.masking import Masker
from benchproof.record.reader import StoredRun
from benchproof.record.types import BUILTIN, MOST_QUESTION_CHARS, Case, Check, Expected, Findings, Source
from benchproof.record.writer import RunWriter
from benchproof.scoring.rules import MALFORMED, Verdict, is_unmarked, judge
from benchproof.spec.checks import CaseKeys
from benchproof.spec.model import Spec
from benchproof.text import wording
from benchproof.text.terminal import shortened

T = TypeVar("T")
K = TypeVar("K", bound=Struct)
C = TypeVar("C", bound=CaseKeys)


class CheckFailed(Exception):
    """The check could not be finished, for a reason that may pass. The run goes on, and `--resume` takes it again."""


class QualityCheck(ABC, Generic[K]):
    """A package registers a subclass under the entry point group `benchproof.checks`. Its name there is the spec's."""

    Keys: ClassVar[type[Struct]]  # what the spec may say under its name

    def __init__(self, name: str, keys: K, spec: Spec, root: Path, report_folder: Path) -> None:
        self.name = name
        self.keys = keys
        self.spec = spec
        self.root = root
        self.report_folder = report_folder
        self.sources: list[Source] = []

    def prepare(self) -> None:
        """Reads what it needs, so that bad input shows before a launch. `plan` calls it too. Raises InputError."""
        return

    def read_file(self, name: str, convert: Callable[[dict[str, Any]], T], noun: str = "cases") -> list[T]:
        """A JSONL file of the project, whose hash the run then records. `convert` raises ValueError for a bad line."""

        def checked(fields: dict[str, Any]) -> T:
            try:
                return convert(fields)
            except KeyError as key:
                raise ValueError(f"it has no {key}") from None

        entries, source = read_entries(self.root, name, noun, checked)
        self.sources.append(source)
        return entries

    @property
    def is_private(self) -> bool:
        return self.spec.disclosure.hides_cases(self.name, (source.name for source in self.sources))

    @abstractmethod
    def summary(self) -> str:
        """What it will do, for the plan."""

    def is_done(self, variant: str, run: StoredRun) -> bool:
        stored = (check for _, findings in run.findings() for check in findings.checks)
        return any((check.suite or check.name, check.variant) == (self.name, variant) for check in stored)

    @abstractmethod
    def take(self, variant: str, asker: Asker, writer: RunWriter) -> str | None:
        """Checks a variant, and seals what it found. Returns the outcome in a few words."""

    def conclude(self, writer: RunWriter) -> Iterator[tuple[str, str]]:
        """Called once every variant has had its turn. Yields a variant and an outcome for whatever it adds then."""
        return iter(())


@dataclass(frozen=True)
class Question:
    name: str
    prompt: Prompt
    judge: Callable[[Answer], tuple[bool, str] | bool]  # whether a reply passes, and why
    fields: dict[str, Any] = field(default_factory=dict)  # further fields of the request


@dataclass(frozen=True)
class ByRule:
    """A judge that the run stores, so that each build can judge the reply again."""

    expected: Expected

    @classmethod
    def of(cls, rule: str, **values: Any) -> Self:
        return cls(Expected(rule=rule, values=values))

    def __call__(self, answer: Answer) -> Verdict:
        case = _replied(Case(name="", passed=False, reason="", expected=self.expected), answer)
        return judge(case) or (False, f"there is no rule '{self.expected.rule}'")


class CaseCheck(QualityCheck[C]):
    """A subclass gives `questions`. A case that gets no answer fails; if none gets one, the check is not supported."""

    Keys: ClassVar[type[CaseKeys]] = CaseKeys
    keeps_questions = False  # in the run, beside the replies, where the spec discloses them
    concurrency = 1  # the questions that are out at once

    @abstractmethod
    def questions(self, asker: Asker) -> Iterable[Question]:
        """Called for each variant. Raises Unsupported if its engine can't do the check."""

    def notes(self, asker: Asker, answers: list[Answer]) -> Iterable[str]:
        """Sentences for the page, once the answers are in. It too may raise Unsupported."""
        return ()

    def random(self, *key: object) -> SeededRandom:
        """Random choices that depend on the spec's `seed`, the check's name and the key alone."""
        return SeededRandom(self.spec.seed, self.name, *key)

    @property
    def origin(self) -> str:
        if self.sources:
            return f"The cases are from {self._files}."
        return f"The cases are generated from seed {self.spec.seed}."

    def summary(self) -> str:
        return f"the cases in {self._files}" if self.sources else "its own cases"

    def take(self, variant: str, asker: Asker, writer: RunWriter) -> str:
        about: dict[str, Any] = {
            "name": self.name,
            "variant": variant,
            # The user's own file comes first, as it is by this name that the writer knows private cases.
            "source": min((s.name for s in self.sources), key=lambda name: name.startswith(BUILTIN), default=None),
        }
        try:
            asker.require_model()
            asker.require_support(self.name)
            cases, answers = self._put(asker, writer.masker)
            notes = [said] if isinstance(said := self.notes(asker, answers), str) else list(said)
        except (Unsupported, NoAnswer) as reason:
            writer.add_findings(Findings(checks=[Check(**about, unsupported=str(reason))]))
            return f"not supported: {reason}"
        if unanswered := len(cases) - len(answers):
            notes.insert(1, f"{unanswered} of the cases got no answer, and count as failed.")
        if thinking := sum(answer.ended_in_reasoning for answer in answers):
            notes.append(f"{thinking} of the replies ran out of tokens while reasoning, and never answered.")
        passed = sum(case.passed for case in cases)
        check = Check(**about, passed=passed, total=len(cases), note=" ".join(notes) or None, cases=cases)
        writer.add_findings(Findings(checks=[check]))
        return f"{passed}/{len(cases)}"

    @property
    def _files(self) -> str:
        return wording.listing(source.name for source in self.sources)

    def _put(self, asker: Asker, masker: Masker) -> tuple[list[Case], list[Answer]]:
        cases, answers, max_tokens = [], [], self.keys.max_tokens
        shared = [max_tokens, masker.shown(self.spec.checks.extra_body)]
        for question, answer in self._ask(asker):
            if self.is_private:
                asker.target.private_texts.add([question.prompt, question.fields])
            expected = question.judge.expected if isinstance(question.judge, ByRule) else None
            fingerprint = sha256(json.encode([question.prompt, expected, shared], order="sorted"))[:16]
            case = Case(name=str(question.name), passed=False, reason="", expected=expected, fingerprint=fingerprint)
            if self.keeps_questions:
                asked = str(as_messages(question.prompt)[-1].get("content"))
                case = structs.replace(case, question=shortened(asked, MOST_QUESTION_CHARS))
            if isinstance(answer, NoAnswer):
                cases.append(structs.replace(case, reason=str(answer)))
                continue
            verdict = question.judge(answer)
            passed, why = verdict if isinstance(verdict, tuple) else (verdict, None)
            reason = str(why or ("it passed" if passed else "it failed"))
            if answer.cut_off and not passed:
                reason += f"; the reply was cut off at max_tokens, {question.fields.get('max_tokens', max_tokens)}"
                if answer.ended_in_reasoning:
                    reason += ", while it was still reasoning"
            case = structs.replace(_replied(case, answer), passed=bool(passed), reason=reason)
            cases.append(_fit_to_mask(structs.replace(case, unmarked=is_unmarked(case)), masker))
            answers.append(answer)
        if not answers:
            raise Unsupported(f"no case got an answer. The first: {cases[0].reason}" if cases else "it has no cases.")
        if all(answer.ended_in_reasoning for answer in answers):
            raise Unsupported(
                f"every reply ran out of its {max_tokens} tokens while it was still reasoning. "
                "Raise the check's `max_tokens`, or switch reasoning off in `checks.extra_body`."
            )
        return cases, answers

    def _ask(self, asker: Asker) -> Iterator[tuple[Question, Answer | NoAnswer]]:
        def ask(numbered: tuple[int, Question]) -> tuple[Question, Answer | NoAnswer]:
            turn, question = numbered
            try:
                fields = {"max_tokens": self.keys.max_tokens, "turn": turn} | question.fields
                return question, asker.chat(question.prompt, **fields)
            except NoAnswer as error:
                return question, error

        if self.concurrency == 1:
            yield from map(ask, enumerate(self.questions(asker)))
            return
        with ThreadPool(self.concurrency) as pool:  # unlike an executor's, its threads don't hold up Ctrl-C
            yield from pool.imap(ask, list(enumerate(self.questions(asker))))


def _replied(case: Case, answer: Answer) -> Case:
    return structs.replace(case, reply=answer.stored(), calls=to_builtins(answer.calls), cut_off=answer.cut_off)


def _fit_to_mask(case: Case, masker: Masker) -> Case:
    """If masking a secret in it would change its verdict, it is stored with no rule to be judged by again."""
    masked = masker.record(case)
    if masked == case:
        return case
    try:
        verdict = judge(masked)
    except MALFORMED:
        verdict = None
    return case if verdict and verdict[0] == case.passed else structs.replace(case, expected=None)


def case_name(fields: dict[str, Any]) -> str | None:
    """The name that a line of a user's file gives itself."""
    return None if fields.get("name") is None else str(fields["name"])
