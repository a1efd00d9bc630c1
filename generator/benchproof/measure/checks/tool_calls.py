"""The tool check: one call, to the right tool, with valid and correct arguments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from benchproof.measure.checks.asking import Answer, Asker, NoAnswer, Unsupported
from benchproof.measure.checks.check import ByRule, CaseCheck, Question, case_name
from benchproof.measure.checks.words import CITIES, NAMES, THINGS
from benchproof.measure.prompts.dataset import Prompt, own_prompt
from benchproof.measure.prompts.entries import require_text
from benchproof.measure.prompts.seeded_random import SeededRandom
from benchproof.scoring.schemas import checked_schema, closed_object
from benchproof.spec.checks import TOOL_CASES, ToolKeys
from benchproof.spec.parsing.document import Schema

Arguments = dict[str, Any]

_TEXT = {"type": "string"}
_WHOLE = {"type": "integer"}
_OFFERED = 3


@dataclass(frozen=True)
class _ToolCase:
    name: str | None
    prompt: Prompt
    tools: list[dict[str, Any]]
    tool: str
    arguments: Arguments

    @property
    def schema(self) -> Schema:
        functions = (tool["function"] for tool in self.tools)
        return next(dict(f.get("parameters", {})) for f in functions if f["name"] == self.tool)


class ToolCalls(CaseCheck[ToolKeys]):
    Keys = ToolKeys

    def prepare(self) -> None:
        if self.keys.file:
            self._cases = self.read_file(self.keys.file, _read_case)[: self.keys.cases]
        else:
            self._cases = [_generate(self.random(index), index) for index in range(self.keys.cases or TOOL_CASES)]

    def summary(self) -> str:
        return (
            f"{len(self._cases)} cases in {self.keys.file}" if self.keys.file else f"{len(self._cases)} generated cases"
        )

    def questions(self, asker: Asker) -> Iterator[Question]:
        if self.keys.required and "tool_choice" in asker.ignored_fields:
            raise Unsupported("the engine ignores `tool_choice`. Set `required: false`.")
        for number, case in enumerate(self._cases, 1):
            fields = {"tools": case.tools, "tool_choice": "required" if self.keys.required else "auto"}
            judge = ByRule.of("call", tool=case.tool, schema=case.schema, arguments=case.arguments)
            yield Question(case.name or f"case {number}", case.prompt, judge, fields)

    def notes(self, asker: Asker, answers: list[Answer]) -> Iterator[str]:
        if not any(answer.calls for answer in answers) and _drops_tools(asker, self._cases[0]):
            raise Unsupported("the model never sees the tools: the prompt is as long without them. Check the template.")
        yield self.origin
        yield "The engine was told to force a call." if self.keys.required else "The model was free not to call."


def _drops_tools(asker: Asker, case: _ToolCase) -> bool:
    """Some chat templates leave tools out, and the server says nothing."""
    try:
        plain = asker.chat(case.prompt, 1).prompt_tokens
        offered = asker.chat(case.prompt, 1, tools=case.tools).prompt_tokens
        other = asker.chat("Hi", 1).prompt_tokens  # shows that the count is a real one
    except NoAnswer:
        return False
    return plain is not None and offered == plain != other


def _read_case(fields: dict[str, Any]) -> _ToolCase:
    require_text(fields)
    tools, call = fields.get("tools"), fields.get("call")
    if not isinstance(tools, list) or not all(map(_is_tool, tools)):
        raise ValueError('`tools` must be a list of objects such as {"type": "function", "function": {"name": ...}}')
    for tool in tools:
        checked_schema(tool["function"].get("parameters", {}), "parameters")
    if not isinstance(call, dict) or not isinstance(call.get("arguments", {}), dict):
        raise ValueError('`call` must be an object such as {"name": "...", "arguments": {...}}')
    if call.get("name") not in [tool["function"]["name"] for tool in tools]:
        raise ValueError("`call` must name one of the line's `tools`")
    return _ToolCase(case_name(fields), own_prompt(fields), tools, call["name"], call.get("arguments", {}))


def _is_tool(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(f := tool.get("function"), dict) and isinstance(f.get("name"), str)


def _generate(random: SeededRandom, index: int) -> _ToolCase:
    name = list(_TOOLS)[index % len(_TOOLS)]
    others = random.shuffled([other for other in _TOOLS if other != name])[: _OFFERED - 1]
    tools = [
        {"type": "function", "function": {"name": n, "description": _TOOLS[n][0], "parameters": _TOOLS[n][1]}}
        for n in random.shuffled([name, *others])
    ]
    prompt, arguments = _TOOLS[name][2](random)
    return _ToolCase(f"{index + 1}: {name}", prompt, tools, name, arguments)


def _weather(random: SeededRandom) -> tuple[str, Arguments]:
    city, unit = random.pick(CITIES), random.pick(("celsius", "fahrenheit"))
    return f"What is the weather in {city} now, in {unit}?", {"city": city, "unit": unit}


def _timer(random: SeededRandom) -> tuple[str, Arguments]:
    minutes = random.between(2, 55)
    return f"Start a timer for {minutes} minutes.", {"minutes": minutes}


def _order(random: SeededRandom) -> tuple[str, Arguments]:
    item, quantity, express = random.pick(THINGS), random.between(2, 30), random.pick((True, False))
    prompt = f'Order {quantity} of the item "{item}", {"with" if express else "without"} express delivery.'
    return prompt, {"item": item, "quantity": quantity, "express": express}


def _invitation(random: SeededRandom) -> tuple[str, Arguments]:
    guests = random.shuffled(NAMES)[:2]
    return f"Invite {guests[0]} and {guests[1]} to the meeting.", {"guests": guests}


_TOOLS: dict[str, tuple[str, Schema, Callable[[SeededRandom], tuple[str, Arguments]]]] = {
    "get_weather": (
        "The weather now in a city, given by its name alone.",
        closed_object(city=_TEXT, unit=_TEXT | {"enum": ["celsius", "fahrenheit"]}),
        _weather,
    ),
    "start_timer": ("Starts a countdown.", closed_object(minutes=_WHOLE), _timer),
    "place_order": (
        "Orders an item from the shop.",
        closed_object(item=_TEXT, quantity=_WHOLE, express={"type": "boolean"}),
        _order,
    ),
    "invite": (
        "Invites guests to the meeting, in the order given.",
        closed_object(guests={"type": "array", "items": _TEXT}),
        _invitation,
    ),
}
