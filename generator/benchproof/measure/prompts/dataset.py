"""Reads a file of prompts: benchproof's own JSONL, or ShareGPT."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchproof.measure.prompts.entries import as_number, is_text, read_entries, require_text
from benchproof.record.types import Source

Message = dict[str, Any]
Prompt = str | list[Message]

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


@dataclass(frozen=True, slots=True)
class DatasetEntry:
    single: Turn  # as one request
    turns: tuple[Turn, ...]  # as a conversation


@dataclass(frozen=True)
class Dataset:
    entries: list[DatasetEntry]
    source: Source

    @property
    def prompts(self) -> list[Prompt]:
        return [entry.single.prompt for entry in self.entries]


def load_dataset(root: Path, name: str) -> Dataset:
    return Dataset(*read_entries(root, name, "prompts", _entry))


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


def as_messages(prompt: Prompt) -> list[Message]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def _entry(fields: dict[str, Any]) -> DatasetEntry | None:
    if "conversations" in fields and not fields.keys() & {"prompt", "messages"}:
        turns = _turns(_sharegpt_messages(fields["conversations"]))
        return DatasetEntry(turns[0], turns) if turns else None
    prompt, length = own_prompt(fields), as_number(fields.get("output_tokens"))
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
