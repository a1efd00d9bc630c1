"""Reads the whole requests in a batch of a log's rows."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct, ValidationError, convert, json

from benchproof.measure.prompts.dataset import read_request
from benchproof.measure.prompts.line_fields import KNOWN_KEYS, Fields, take_request_fields
from benchproof.measure.prompts.messages import as_messages, message_text
from benchproof.measure.prompts.traces.cells import BLANK, MAX_TOKENS, Counts
from benchproof.measure.prompts.traces.columns import PROMPT_KEYS, WHOLE_ROW
from benchproof.measure.prompts.traces.rows import Batch, Objects, as_json

_HOLD_JSON = ("messages", "input", *sorted(KNOWN_KEYS))


@dataclass(frozen=True)
class Bodies:
    """A value for each row. One with no prompt has BLANK, or None."""

    characters: Counts  # of the prompt
    limits: Counts  # on the reply
    details: Sequence[bytes | None]  # the prompt and the other fields, as JSON
    keys: set[str]  # the fields that any body has, and `messages` if any has those


class _TextMessage(Struct, gc=False):
    role: Any
    content: str


_Chats = list[Annotated[list[_TextMessage], Meta(min_length=1)]]


def read_bodies(batch: Batch, column: str, ignored: Collection[str]) -> Bodies:
    """A body's `model` is left out, since each variant serves its own."""
    wanted = {*KNOWN_KEYS, *PROMPT_KEYS, "system", "query"} - {"model", *(key.lower() for key in ignored)}
    values = batch.rows.as_objects() if column == WHOLE_ROW else batch.column(column)
    bodies = [value if isinstance(value, dict) else _as_body(as_json(value)) for value in values]
    with suppress(ValidationError, ValueError, RecursionError):  # `_one_by_one` takes any form, and places a mistake
        return _as_columns(Objects(bodies), wanted)
    return _one_by_one(batch, bodies, wanted, has_json_text=bool(batch.delimiter) and column == WHOLE_ROW)


def _as_body(value: Any) -> Fields:
    return value if isinstance(value, dict) else {"messages" if isinstance(value, list) else "prompt": value}


def _as_columns(bodies: Objects, wanted: set[str]) -> Bodies:
    """The usual batch, in half the time: chats of text, whose other fields repeat. Raises an error for any other."""
    names = {name: key for name in bodies.names if (key := name.strip().lower()) in wanted}
    if names.pop("messages", None) is None or not KNOWN_KEYS.issuperset(names.values()):
        raise ValueError("the prompts are not `messages` alone")
    prompts = bodies.under("messages")
    characters = [sum([len(message.content) for message in chat]) for chat in convert(prompts, _Chats)]
    rows = [*zip(*map(bodies.under, names), strict=True)] or [()] * len(prompts)
    settings = [*map(json.encode, rows)]
    fields, limits = {}, {}
    for setting, row in dict(zip(settings, rows, strict=True)).items():
        given = {key: value for key, value in zip(names.values(), row, strict=True) if value not in (None, "")}
        fields[setting] = take_request_fields(given)
        limits[setting] = _take_limit(fields[setting])
    return Bodies(
        np.maximum(1, characters),
        np.array([*map(limits.__getitem__, settings)]),
        [*map(json.encode, zip(prompts, map(fields.__getitem__, settings), strict=True))],
        {"messages"}.union(*fields.values()),
    )


def _one_by_one(batch: Batch, bodies: list[Fields], wanted: set[str], has_json_text: bool) -> Bodies:
    characters, limits, keys = [BLANK] * len(batch), [BLANK] * len(batch), set[str]()
    details: list[bytes | None] = [None] * len(batch)
    for index, body in enumerate(bodies):
        given = {
            name: own for key, own in body.items() if (name := key.strip().lower()) in wanted and own not in (None, "")
        }
        if has_json_text:
            given |= {key: as_json(given[key]) for key in _HOLD_JSON if key in given}
        if "text_input" in given:
            given.setdefault("prompt", given["text_input"])
        if not any(map(given.get, PROMPT_KEYS)):
            continue
        try:
            turn = read_request(given)
        except (ValueError, RecursionError) as error:
            raise batch.error(index, str(error)) from None
        fields = turn.fields or {}
        limits[index] = _take_limit(fields)
        characters[index] = max(1, sum(map(len, map(message_text, as_messages(turn.prompt)))))
        details[index] = json.encode((turn.prompt, fields))
        keys.update(fields, ["messages"] if isinstance(turn.prompt, list) else [])
    return Bodies(np.array(characters), np.array(limits), details, keys)


def _take_limit(fields: Fields) -> int:
    return min(int(fields.pop("max_tokens", BLANK)), MAX_TOKENS)
