"""The JSON check: replies parse, and satisfy their schema."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from benchproof.measure.checks.asking import Answer, Asker, NoAnswer, Unsupported
from benchproof.measure.checks.check import ByRule, CaseCheck, Question, case_name
from benchproof.measure.checks.words import CITIES, COLOURS, NAMES, THINGS
from benchproof.measure.prompts.dataset import Prompt, own_prompt
from benchproof.measure.prompts.entries import require_text
from benchproof.measure.prompts.seeded_random import SeededRandom
from benchproof.scoring.schemas import checked_schema, closed_object
from benchproof.spec.checks import JSON_CASES, JsonKeys
from benchproof.spec.parsing.document import Schema

_TEXT = {"type": "string"}
_WHOLE = {"type": "integer"}


@dataclass(frozen=True)
class _JsonCase:
    name: str | None
    prompt: Prompt
    schema: Schema


class JsonReplies(CaseCheck[JsonKeys]):
    Keys = JsonKeys

    def prepare(self) -> None:
        if self.keys.file:
            self._cases = self.read_file(self.keys.file, _read_case)[: self.keys.cases]
        else:
            self._cases = [_generate(self.random(index), index) for index in range(self.keys.cases or JSON_CASES)]

    def summary(self) -> str:
        return (
            f"{len(self._cases)} cases in {self.keys.file}" if self.keys.file else f"{len(self._cases)} generated cases"
        )

    def questions(self, asker: Asker) -> Iterator[Question]:
        if self.keys.constrain and "response_format" in asker.ignored_fields:
            raise Unsupported("the engine ignores `response_format`. Set `constrain: false` to check the model alone.")
        for number, case in enumerate(self._cases, 1):
            fields = _constraint(case.schema) if self.keys.constrain else {}
            yield Question(case.name or f"case {number}", case.prompt, ByRule.of("json", schema=case.schema), fields)

    def notes(self, asker: Asker, answers: list[Answer]) -> Iterator[str]:
        yield self.origin
        yield _enforcement(asker) if self.keys.constrain else "No schema was sent for the engine to enforce."
        yield "Only the form of a reply is judged, not whether its values are right."


def _constraint(schema: Schema) -> dict[str, Any]:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}


def _enforcement(asker: Asker) -> str:
    """A key that only the schema names can be in the reply only if the server used the schema."""
    with suppress(NoAnswer):
        reply = asker.chat("Say hello.", 64, **_constraint(closed_object(quillon={"type": "boolean"})))
        if "quillon" in reply.text:
            return "The engine enforced the schemas, so a pass says more about it than about the model."
        if reply.text.strip(" \t\r\n{"):
            return "The engine did not enforce a test schema, so the replies may be the model's unaided."
    return "The schemas were sent as `response_format`; whether the engine enforced them could not be told."


def _read_case(fields: dict[str, Any]) -> _JsonCase:
    require_text(fields)
    return _JsonCase(case_name(fields), own_prompt(fields), checked_schema(fields.get("schema"), "schema"))


def _generate(random: SeededRandom, index: int) -> _JsonCase:
    kind, make = list(_KINDS.items())[index % len(_KINDS)]
    facts, schema = make(random)
    prompt = f"{facts}\nGive this as JSON, and nothing else, with this schema: {json.dumps(schema)}"
    return _JsonCase(f"{index + 1}: {kind}", prompt, schema)


def _flat(random: SeededRandom) -> tuple[str, Schema]:
    return f"{random.pick(NAMES)} is {random.between(18, 90)} years old.", closed_object(name=_TEXT, age=_WHOLE)


def _choice(random: SeededRandom) -> tuple[str, Schema]:
    colours = random.shuffled(COLOURS)[:3]
    facts = f"The {random.pick(THINGS)} is {random.pick(colours)}."
    return facts, closed_object(item=_TEXT, colour={"type": "string", "enum": colours})


def _list(random: SeededRandom) -> tuple[str, Schema]:
    cities = random.shuffled(CITIES)[: random.between(2, 4)]
    stops = {"type": "array", "items": _TEXT, "minItems": len(cities), "maxItems": len(cities)}
    return f"The tour stops in {', then '.join(cities)}.", closed_object(stops=stops)


def _nested(random: SeededRandom) -> tuple[str, Schema]:
    facts = f"{random.pick(NAMES)} lives in {random.pick(CITIES)}."
    return facts, closed_object(name=_TEXT, address=closed_object(city=_TEXT))


def _bounded(random: SeededRandom) -> tuple[str, Schema]:
    top = random.pick((5, 10, 20))
    thing, score, sold = random.pick(THINGS), random.between(1, top), random.pick(("sold", "not sold"))
    facts = f"The {thing} scored {score} out of {top}, and is {sold}."
    return facts, closed_object(score=_WHOLE | {"minimum": 1, "maximum": top}, sold={"type": "boolean"})


def _escaped(random: SeededRandom) -> tuple[str, Schema]:
    facts = f'{random.pick(NAMES)} wrote: the "{random.pick(THINGS)}" is in the café.'
    return facts, closed_object(author=_TEXT, message=_TEXT)


_KINDS: dict[str, Callable[[SeededRandom], tuple[str, Schema]]] = {
    "flat object": _flat,
    "enum": _choice,
    "list of a set length": _list,
    "nested object": _nested,
    "bounded number and boolean": _bounded,
    "text with quotes": _escaped,
}
