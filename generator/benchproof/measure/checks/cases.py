"""What the pass-or-fail checks share: questions are put, and each reply is judged and kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from benchproof.measure.checks.asking import Asker, NoAnswer, Reply, Unsupported
from benchproof.measure.prompts.dataset import Prompt
from benchproof.measure.prompts.entries import read_entries
from benchproof.record.types import Case, Source
from benchproof.spec.checks import JsonCheck, ToolCheck

T = TypeVar("T")


@dataclass(frozen=True)
class Question:
    name: str
    prompt: Prompt
    fields: dict[str, Any]  # further fields of the request
    judge: Callable[[Reply], tuple[bool, str]]  # whether a reply passes, and why


@dataclass(frozen=True)
class Answers:
    cases: list[Case]
    replies: list[Reply]  # those that came
    notes: list[str]


class CaseCheck(Protocol):
    name: str
    source: Source | None

    def run(self, asker: Asker) -> Answers:
        """Raises Unsupported if the engine can't do it."""


def load_cases(
    keys: JsonCheck | ToolCheck,
    root: Path,
    read: Callable[[dict[str, Any]], T],
    generate: Callable[[int], T],
    usual_count: int,
) -> tuple[list[T], Source | None]:
    """The cases of the user's file, with that file; or generated ones."""
    if not keys.file:
        return [generate(index) for index in range(keys.cases or usual_count)], None
    cases, source = read_entries(root, keys.file, "cases", read)
    return cases[: keys.cases], source


def put(asker: Asker, questions: Sequence[Question], max_tokens: int, note: str) -> Answers:
    """A case that gets no answer fails. If none gets one, the engine can't do the check."""
    cases, replies = [], []
    for turn, question in enumerate(questions):
        try:
            reply = asker.chat(question.prompt, max_tokens, turn, **question.fields)
        except NoAnswer as error:
            cases.append(Case(name=question.name, passed=False, reason=str(error)))
            continue
        passed, reason = question.judge(reply)
        if reply.cut_off and not passed:
            reason += f"; the reply was cut off at max_tokens, {max_tokens}"
        cases.append(Case(name=question.name, passed=passed, reason=reason, reply=reply.stored()))
        replies.append(reply)
    if not replies:
        raise Unsupported(f"no case got an answer. The first: {cases[0].reason}")
    unanswered = len(cases) - len(replies)
    notes = [note, f"{unanswered} of the cases got no answer, and count as failed."]
    return Answers(cases, replies, notes if unanswered else notes[:1])


def origin(source: Source | None, seed: int) -> str:
    return f"The cases are from {source.name}." if source else f"The cases are generated from seed {seed}."


def case_name(fields: dict[str, Any]) -> str | None:
    """The name that a line of a user's file gives itself."""
    return None if fields.get("name") is None else str(fields["name"])
