"""Reads a JSONL file of prompts."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchproof import textfile
from benchproof.errors import InputError
from benchproof.record.hashes import sha256
from benchproof.record.types import Source

MAX_DATASET_MB = 2048
_PROBLEMS_SHOWN = 10

Prompt = str | list[dict[str, Any]]


@dataclass(frozen=True)
class Dataset:
    prompts: list[Prompt]
    source: Source


def load_dataset(root: Path, name: str) -> Dataset:
    data = textfile.read_bytes(root / Path(name).expanduser(), name, MAX_DATASET_MB)
    prompts, problems = [], []
    # Not splitlines(): U+2028 may stand unescaped inside a JSON string.
    for number, line in enumerate(textfile.decode(data, name).split("\n"), 1):
        try:
            if line := line.strip().removeprefix("\ufeff"):
                prompts.append(_prompt(json.loads(line)))
        except json.JSONDecodeError as error:
            problems.append(f"{name}:{number}:{error.colno}: not JSON ({error.msg}). Put one object on each line.")
        except (ValueError, RecursionError) as error:
            problems.append(f"{name}:{number}: {error}.")
    if len(problems) > _PROBLEMS_SHOWN:
        problems[_PROBLEMS_SHOWN:] = [f"{name}: and {len(problems) - _PROBLEMS_SHOWN} more lines."]
    if problems or not prompts:
        raise InputError("\n".join(problems) or f"{name}: the file has no prompts.")
    return Dataset(prompts, Source(name=name, kind="dataset", sha256=sha256(data)))


def _prompt(entry: Any) -> Prompt:
    fields = {key.strip().lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}
    prompt, messages = fields.get("prompt"), fields.get("messages")
    if (prompt is None) == (messages is None):
        raise ValueError('a line must be either {"prompt": "..."} or {"messages": [...]}')
    try:
        json.dumps([prompt, messages], ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise ValueError("it holds half of a surrogate pair, which is not text") from None
    if messages is None:
        if not isinstance(prompt, str) or not prompt.strip():
            raise ValueError("`prompt` must be text, and not empty")
        return prompt
    if not (isinstance(messages, list) and messages and all(isinstance(m, dict) and "role" in m for m in messages)):
        raise ValueError('`messages` must be a list of objects such as {"role": "user", "content": "..."}')
    return messages
