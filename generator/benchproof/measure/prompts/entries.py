"""Reads a user's file of JSON objects: one on each line, or one array. Every bad entry is named."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from msgspec import json

from benchproof.errors import InputError, suggest
from benchproof.record.hashes import sha256
from benchproof.record.types import BUILTIN, Source
from benchproof.text import textfile
from benchproof.text.json_values import json_values
from benchproof.text.numerals import readings

T = TypeVar("T")

MAX_FILE_MB = 2048
_BUILTIN_FOLDER = Path(__file__).parent / "data"
_PROBLEMS_SHOWN = 10


def read_entries(
    root: Path, name: str, noun: str, convert: Callable[[dict[str, Any]], T | None]
) -> tuple[list[T], Source]:
    """`convert` gets each object with its keys in lower case. It raises ValueError, or skips it with None."""
    data = textfile.read_bytes(_path(root, name), name, MAX_FILE_MB)
    entries: list[T] = []
    problems: list[str] = []
    for where, value in _values(textfile.decode(data, name), name, problems):
        try:
            if (entry := convert(lowered_keys(value))) is not None:
                entries.append(entry)
        except (ValueError, RecursionError) as error:
            problems.append(f"{where}: {error}.")
    problems = list(dict.fromkeys(problems))
    if len(problems) > _PROBLEMS_SHOWN:
        problems[_PROBLEMS_SHOWN:] = [f"{name}: and {len(problems) - _PROBLEMS_SHOWN} more."]
    if problems or not entries:
        raise InputError("\n".join(problems) or f"{name}: the file has no {noun}.")
    return entries, Source(name=name, kind="dataset", sha256=sha256(data))


def _path(root: Path, name: str) -> Path:
    if not name.startswith(BUILTIN):
        return root / Path(name).expanduser()
    known = {BUILTIN + path.stem: path for path in sorted(_BUILTIN_FOLDER.glob("*.jsonl"))}
    if name not in known:
        raise InputError(f"There is no built-in set '{name}'. {suggest(name, known)}")
    return known[name]


def _values(text: str, name: str, problems: list[str]) -> Iterator[tuple[str, Any]]:
    """The lines' values, or the items of a file that is one array."""
    for index, (line, value) in enumerate(json_values(text, name, problems)):
        if index == 0 and isinstance(value, list):
            yield from ((f"{name}: entry {number}", entry) for number, entry in enumerate(value, 1))
        else:
            yield f"{name}:{line}", value


def lowered_keys(value: Any) -> dict[str, Any]:
    return {key.strip().lower(): field for key, field in value.items()} if isinstance(value, dict) else {}


def as_number(value: Any) -> Any:
    """Data frames write 52 as 52.0, and converted tables as "52". Text that could mean two numbers stays text."""
    if isinstance(value, str) and len(numbers := set(readings(value).values())) == 1:
        value = float(number) if (number := numbers.pop()) != number.to_integral_value() else int(number)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def require_text(value: Any) -> None:
    if not is_text(value):
        raise ValueError("it holds half of a surrogate pair, which is not text")


def is_text(value: Any) -> bool:
    """False for half of a surrogate pair, which JSON can spell and UTF-8 can't."""
    try:
        json.encode(value)
    except UnicodeEncodeError:
        return False
    return True
