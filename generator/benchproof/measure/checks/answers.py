"""The answers check: the user's own questions, each scored by the answer that its reply marks."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from string import ascii_uppercase
from typing import Any, get_args

from msgspec import json

from benchproof.measure.checks.asking import Answer, Asker, Unsupported
from benchproof.measure.checks.check import ByRule, CaseCheck, Question, case_name
from benchproof.measure.prompts.dataset import Prompt, as_messages, own_prompt
from benchproof.measure.prompts.entries import require_text
from benchproof.measure.prompts.messages import content_parts
from benchproof.scoring.marked_answer import asks_for_a_mark, plain, whole_number
from benchproof.spec.checks import AnswerKeys, AnswerKind
from benchproof.text import wording

_LETTER = re.compile(r"\(?([A-Za-z])[).]?")
_KEYS = ("question", "prompt", "messages", "system", "answer", "choices", "options", "kind", "tolerance", "name")
_USUAL_LETTER = re.compile(r"\(?[A-J][).]?")
_MARK_REQUEST = 'End your reply with a line that says "Final answer:" and then only {}.'
_WANTED = {"marked-number": "the number", "marked-choice": "the letter of your choice", "marked-text": "the answer"}


class Answers(CaseCheck[AnswerKeys]):
    Keys = AnswerKeys
    keeps_questions = True

    def prepare(self) -> None:
        self.concurrency = self.keys.concurrency
        self._by_prompt: dict[bytes, Question] = {}
        self._lines = 0
        self._unused: dict[str, None] = {}
        self.read_file(self.keys.file, self._add, "questions")
        self._questions = list(self._by_prompt.values())[: self.keys.cases]

    def summary(self) -> str:
        rules = [question.judge.expected.rule for question in self._questions if isinstance(question.judge, ByRule)]
        counts = {kind: rules.count(f"marked-{kind}") for kind in get_args(AnswerKind)}
        kinds = wording.listing(f"{count} by {kind}" for kind, count in counts.items() if count)
        return f"{wording.count(len(rules), 'question')} in {self.keys.file}, {kinds}{self._on_unused('. ')}"

    def questions(self, asker: Asker) -> list[Question]:
        return self._questions

    def notes(self, asker: Asker, answers: list[Answer]) -> Iterator[str]:
        if all(answer.cut_off for answer in answers):
            raise Unsupported(f"every reply was cut off at max_tokens, {self.keys.max_tokens}. Raise it.")
        yield f"{self.origin} A reply passes if the answer that it marks is right."
        if self._unused:
            yield f"{self._on_unused()}."
        if len(self._questions) < len(self._by_prompt):
            yield f"Only the first {len(self._questions)} of its {len(self._by_prompt)} questions were asked."
        if repeats := self._lines - len(self._by_prompt):
            yield f"Left out for repeating an earlier question: {wording.count(repeats, 'line')}."

    def _on_unused(self, joint: str = "") -> str:
        return (
            f"{joint}Keys of its lines that are not sent: {wording.listing(self._unused, 12)}" if self._unused else ""
        )

    def _add(self, fields: dict[str, Any]) -> Question:
        """A question that is asked twice would count as twice the evidence."""
        self._lines += 1
        for key in (key for key in fields if key not in _KEYS):
            if (near := get_close_matches(key, _KEYS, 1, 0.85)) and near[0] not in fields:
                raise ValueError(f"it has `{key}`, which should probably be `{near[0]}`")
            self._unused[key] = None
        question = _read_question(fields, self.keys)
        question = replace(question, name=question.name or f"case {self._lines}")
        first = self._by_prompt.setdefault(json.encode(question.prompt), question)
        if first.judge != question.judge:
            raise ValueError(f"it repeats the question of {first.name}, with another answer")
        return question


def _read_question(fields: dict[str, Any], keys: AnswerKeys) -> Question:
    require_text(fields)
    if all(fields.get(key) is None for key in ("question", "prompt", "messages")):
        raise ValueError('a line must be such as {"question": "...", "answer": "..."}')
    if fields.get("prompt") is None and fields.get("messages") is None:
        fields = fields | {"prompt": fields["question"]}
    choices = _choices(fields.get("choices", fields.get("options")))
    lettered = "\n".join(f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False))
    asked, judge = own_prompt(fields), _judge(fields, choices, keys.kind)
    request = None if asks_for_a_mark(keys.instruction or "") else _MARK_REQUEST.format(_WANTED[judge.expected.rule])
    prompt = _followed_by(asked, "\n\n".join(filter(None, (lettered, keys.instruction, request))))
    if system := fields.get("system"):
        prompt = [{"role": "system", "content": _as_text(system, "system")}, *as_messages(prompt)]
    return Question(case_name(fields) or "", prompt, judge)


def _followed_by(prompt: Prompt, words: str) -> Prompt:
    if isinstance(prompt, str):
        return f"{prompt}\n\n{words}"
    last = prompt[-1]
    if last["role"] != "user":
        return [*prompt, {"role": "user", "content": words}]
    if isinstance(content := last.get("content"), str):
        return [*prompt[:-1], last | {"content": f"{content}\n\n{words}"}]
    return [*prompt[:-1], last | {"content": [*content_parts(last), {"type": "text", "text": words}]}]


def _choices(given: Any) -> list[str]:
    if given is None:
        return []
    if not isinstance(given, list) or not 2 <= len(given) <= len(ascii_uppercase):
        raise ValueError("`choices` must be a list of 2 to 26 texts")
    return [_as_text(choice, "choices") for choice in given]


def _judge(fields: dict[str, Any], choices: list[str], default: AnswerKind | None) -> ByRule:
    given = fields.get("answer")
    # A worked solution ends with its answer, after ####.
    texts = [_as_text(one, "answer") for one in (given if isinstance(given, list) and given else [given])]
    answers = [text.rpartition("####")[2].strip() for text in texts]
    kind = str(fields.get("kind") or default or _kind_of(answers, choices)).strip().lower()
    if kind not in get_args(AnswerKind):
        raise ValueError("`kind` must be number, choice or text")
    if fields.get("tolerance") is not None and kind != "number":
        raise ValueError(f"`tolerance` is for a number, and this answer is compared as a {kind}")
    if kind == "text":
        if not all(map(plain, answers)):
            raise ValueError("`answer` has nothing but punctuation")
        return ByRule.of("marked-text", answers=answers)
    if len(answers) > 1:
        raise ValueError(f"`answer` must be one {kind}. Only a text can have several spellings")
    if kind == "choice":
        return ByRule.of(
            "marked-choice", answer=_letter(answers[0], choices, given), **{"choices": choices} if choices else {}
        )
    numbers = {"answer": answers[0], "tolerance": fields.get("tolerance")}
    return ByRule.of(
        "marked-number", **{key: _number(value, key) for key, value in numbers.items() if value is not None}
    )


def _kind_of(answers: list[str], choices: list[str]) -> AnswerKind:
    if choices or (len(answers) == 1 and _USUAL_LETTER.fullmatch(answers[0])):
        return "choice"
    return "number" if len(answers) == 1 and whole_number(answers[0]) is not None else "text"


def _as_text(value: Any, key: str) -> str:
    if not isinstance(value, str | int | float) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"`{key}` must be a number or a text" if value is not None else f"it has no `{key}`")
    if not (text := str(value).strip()):
        raise ValueError(f"`{key}` is empty")
    return text


def _number(value: Any, key: str) -> str:
    """Exactly, as a fraction."""
    number = whole_number(_as_text(value, key))
    if number is None or (key == "tolerance" and (number < 0 or "%" in str(value))):
        raise ValueError(
            f"`{key}` must be a {'plain, positive ' if key == 'tolerance' else ''}number, and is {value!r}"
        )
    return str(number)


def _letter(answer: str, choices: list[str], given: Any) -> str:
    letters = ascii_uppercase[: len(choices) or 10]
    spelt = {letter for letter, choice in zip(letters, choices, strict=False) if plain(choice) == plain(answer)}
    named = {match[1].upper()} & set(letters) if (match := _LETTER.fullmatch(answer)) else set()
    if not isinstance(given, str | bool) and choices and given in range(len(choices) + 1):
        raise ValueError(f"`answer` is {answer}, which could count the choices from 0 or from 1. Give the letter")
    if len(found := named or spelt) != 1:
        raise ValueError(
            f"`answer` must be a letter from A to {letters[-1]}{', or one of `choices`' if choices else ''}"
        )
    return found.pop()
