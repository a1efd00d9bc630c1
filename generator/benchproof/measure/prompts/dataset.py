"""Reads a dataset: prompts, whole requests, or ShareGPT."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchproof.measure.prompts.entries import as_number, is_text, lowered_keys, read_entries, require_text
from benchproof.measure.prompts.images import ImageFiles, Marks
from benchproof.measure.prompts.line_fields import Fields, take_request_fields
from benchproof.measure.prompts.messages import Message, Prompt, as_messages, image_urls, with_images
from benchproof.record.types import Source
from benchproof.spec.workload import Workload

__all__ = [
    "Dataset",
    "DatasetEntry",
    "Prompt",
    "Turn",
    "as_messages",
    "load_dataset",
    "overruled_fields",
    "own_prompt",
    "read_request",
]

_SHAREGPT_ROLES = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "assistant", "model", "bot", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
    "system": "system",
}


@dataclass(frozen=True, slots=True)
class Turn:
    """What is added to a conversation for one request, and the reply that the file records for it."""

    prompt: Prompt
    reply: str | int | None = None  # its text, or its length in tokens
    fields: Fields | None = None  # the rest of the request, where the line gives any


@dataclass(frozen=True, slots=True)
class DatasetEntry:
    single: Turn  # as one request
    turns: tuple[Turn, ...]  # as a conversation


@dataclass(frozen=True)
class Dataset:
    entries: list[DatasetEntry]
    source: Source
    unknown_keys: list[str]  # those of its lines that mean nothing to benchproof
    image_marks: Marks

    @property
    def prompts(self) -> list[Prompt]:
        return [entry.single.prompt for entry in self.entries]


def load_dataset(root: Path, name: str, ignored: Collection[str] = ()) -> Dataset:
    files, unknown = ImageFiles((root / Path(name).expanduser()).parent), set[str]()
    left_out = {key.lower() for key in ignored}

    def read(line: Fields) -> DatasetEntry | None:
        line = {key: value for key, value in _unwrapped(line).items() if key not in left_out}
        fields, images = take_request_fields(line), [*map(files.url, _take_images(line))]
        entry = _entry(line, fields)
        unknown.update(line)
        return entry and _completed(entry, fields, images)

    entries, source = read_entries(root, name, "prompts", read)
    for entry in entries:
        for url in image_urls(entry.single.prompt):
            files.note_address(url)
    return Dataset(entries, source, sorted(unknown), files.marks)


def own_prompt(fields: dict[str, Any]) -> Prompt:
    """The `prompt` or the `messages` of a line. Raises ValueError."""
    prompt, messages = fields.get("prompt"), fields.get("messages")
    if (prompt is None) == (messages is None):
        raise ValueError('a line must be either {"prompt": "..."} or {"messages": [...]}')
    require_text([prompt, messages])
    if messages is None:
        if not isinstance(prompt, str) or not prompt.strip():
            raise ValueError("`prompt` must be text, and not empty")
        return prompt
    if not (isinstance(messages, list) and messages and all(isinstance(m, dict) and "role" in m for m in messages)):
        raise ValueError('`messages` must be a list of objects such as {"role": "user", "content": "..."}')
    return messages


def read_request(line: Fields) -> Turn:
    """A line's prompt and the rest of its request, as one turn. Raises ValueError."""
    fields = take_request_fields(line)
    return Turn(_take_prompt(line, fields), None, fields)


def overruled_fields(workload: Workload) -> set[str]:
    """The fields of a line that the workload sets itself."""
    sampling = (key for key in ("temperature", "top_p", "top_k") if getattr(workload, key) is not None)
    limit = ["max_tokens"] if workload.output_tokens not in (None, "dataset") else []
    return {*sampling, *limit, *workload.extra_body}


def _unwrapped(line: Fields) -> Fields:
    """A line of a batch file has its request under `body`."""
    body = line.get("body")
    is_batch = isinstance(body, dict) and not line.keys() & {"prompt", "messages", "conversations"}
    return lowered_keys(body) if is_batch else line


def _take_images(line: Fields) -> list[str]:
    given = [value for key in ("image", "images") if (value := line.pop(key, None))]
    names = [name for value in given for name in (value if isinstance(value, list) else [value])]
    if not all(isinstance(name, str) for name in names):
        raise ValueError("`image` and `images` must be paths or URLs")
    return names


def _take_prompt(line: Fields, fields: Fields) -> Prompt:
    """Under whichever name its API has for it. Further texts of an `input` go to `fields`."""
    given = {key: line.pop(key, None) for key in ("prompt", "messages")}
    if given["messages"] is not None and isinstance(line.get("system"), str | list):
        prompt = as_messages(own_prompt(given))
        return [{"role": "system", "content": system}, *prompt] if (system := line.pop("system")) else prompt
    # Beside an `instruction`, an `input` is only a part of the prompt.
    if given["prompt"] is given["messages"] is None and "instruction" not in line:
        value = line.pop("query", None) or line.pop("input", None)
        if isinstance(value, list) and value and isinstance(value[0], str):
            fields |= {"documents": [own_prompt({"prompt": text}) for text in value[1:]]}
            value = value[0]
        given["messages" if isinstance(value, list) else "prompt"] = value
    return own_prompt(given)


def _completed(entry: DatasetEntry, fields: Fields, images: list[str]) -> DatasetEntry:
    def whole(turn: Turn, is_first: bool) -> Turn:
        prompt = with_images(turn.prompt, images) if images and is_first else turn.prompt
        return replace(turn, prompt=prompt, fields=fields or None)

    if not fields and not images:
        return entry
    return DatasetEntry(whole(entry.single, True), tuple(whole(one, not at) for at, one in enumerate(entry.turns)))


def _entry(line: Fields, fields: Fields) -> DatasetEntry | None:
    """It takes the keys that it reads out of `line`."""
    if "conversations" in line and not line.keys() & {"prompt", "messages"}:
        turns = _turns(_sharegpt_messages(line.pop("conversations")))
        return DatasetEntry(turns[0], turns) if turns else None
    prompt, length = _take_prompt(line, fields), as_number(line.pop("output_tokens", None))
    if length is not None and (type(length) is not int or length < 1):
        raise ValueError("`output_tokens` must be a whole number, at least 1")
    single = Turn(prompt, length)
    turns = _turns(prompt, length) if isinstance(prompt, list) else ()
    return DatasetEntry(single, turns or (single,))


def _sharegpt_messages(conversation: Any) -> list[Message]:
    """Public dumps hold empty and broken conversations, which give no messages and are passed over."""
    if not isinstance(conversation, list) or not all(map(_is_sharegpt_message, conversation)):
        raise ValueError('`conversations` must be a list of objects such as {"from": "human", "value": "..."}')
    if not is_text(conversation):
        return []
    return [
        {"role": _sharegpt_role(message["from"]), "content": message["value"]}
        for message in conversation
        if message["value"].strip()
    ]


def _sharegpt_role(speaker: str) -> str:
    if role := _SHAREGPT_ROLES.get(speaker.strip().lower()):
        return role
    raise ValueError(f"`from` is {speaker[:40]!r}, which could be either side. Write `human`, `gpt` or `system`")


def _is_sharegpt_message(message: Any) -> bool:
    return isinstance(message, dict) and all(isinstance(message.get(key), str) for key in ("from", "value"))


def _turns(messages: list[Message], length: int | None = None) -> tuple[Turn, ...]:
    """A turn for each user message. The system's go with the first; the model's are left for the server to write."""
    turns: list[Turn] = []
    system: list[Message] = []
    for message, following in zip(messages, [*messages[1:], {}], strict=False):
        if message["role"] in ("system", "developer") and not turns:
            system.append(message)
        elif message["role"] == "user":
            text = message.get("content")
            prompt = text if isinstance(text, str) and not system else [*system, message]
            reply = following.get("content") if following.get("role") == "assistant" else None
            turns.append(Turn(prompt, reply if isinstance(reply, str) and not length else length))
            system = []
    return tuple(turns)
