"""What a dataset's line says of its request besides the prompt, under the names of OpenAI's chat API."""

import json
import math
from collections.abc import Callable
from typing import Any

from benchproof.measure.prompts.entries import as_number, require_text

Fields = dict[str, Any]
LIMIT_KEYS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def _number(value: Any) -> Any:
    if type(number := as_number(value)) not in (int, float) or not math.isfinite(number):
        raise ValueError("a number")
    return number


def _limit(value: Any) -> Any:
    if type(number := as_number(value)) is not int or number < 1:
        raise ValueError("a whole number, at least 1")
    return number


def _name(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return value.strip()


def _texts(value: Any) -> list[str]:
    if not (isinstance(value, list) and all(isinstance(text, str) and text.strip() for text in value)):
        raise ValueError("a list of texts")
    return value


def _object(value: Any) -> Fields:
    if not isinstance(value, dict):
        raise ValueError("an object")
    return value


def _tools(value: Any) -> list[Fields]:
    """Tables hold the list as JSON text. Each API has its own form of a tool, and any of them is taken."""
    try:
        tools = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        tools = None
    if not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
        raise ValueError('a list of objects such as {"type": "function", "function": {"name": "..."}}')
    return [*map(_chat_tool, tools)]


def _chat_tool(tool: Fields) -> Fields:
    if "name" not in tool or tool.get("type", "function") not in ("function", "custom"):
        return tool
    function = {"parameters" if key == "input_schema" else key: value for key, value in tool.items() if key != "type"}
    return {"type": "function", "function": function}


_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "repetition_penalty")
_AS_THEY_ARE = (
    *("tool_choice", "parallel_tool_calls", "stop", "logit_bias", "response_format", "structured_outputs"),
    *("reasoning_effort", "chat_template_kwargs"),
)
_READERS: dict[str, Callable[[Any], Any]] = {
    "model": _name,
    "tools": _tools,
    "documents": _texts,
    "thinking": _object,
    **dict.fromkeys(LIMIT_KEYS, _limit),
    **dict.fromkeys((*_SAMPLING, "seed", "min_tokens", "dimensions", "top_n"), _number),
    **dict.fromkeys(_AS_THEY_ARE, lambda value: value),
}
KNOWN_KEYS = frozenset(_READERS)
# Datasets also use these names for their own ends. In another form they are no error, and stay unknown.
_WITH_OTHER_MEANINGS = ("documents", "seed", "thinking")


def take_request_fields(line: Fields) -> Fields:
    """Takes them out of the line. A blank value, as a table has for a line without one, is none. Raises ValueError."""
    fields = {}
    for key in sorted(KNOWN_KEYS & line.keys()):
        try:
            value = None if line[key] in (None, "") else _READERS[key](line[key])
        except ValueError as error:
            if key in _WITH_OTHER_MEANINGS:
                continue
            raise ValueError(f"`{key}` must be {error}. If it is not to be sent, list it in `ignore_keys`") from None
        del line[key]
        if value not in (None, "", []):
            fields["max_tokens" if key in LIMIT_KEYS else key] = value
    require_text(fields)
    return fields
