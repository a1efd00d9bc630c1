"""Reads a YAML file by walking its nodes beside a JSON Schema.

The schema says where text is meant, so `0.30` and `off` stay text there. The walk also keeps every
value's position, and refuses duplicate keys.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from benchproof.errors import InputError
from benchproof.spec.fields import KeyPath, Problem
from benchproof.spec.parsing.overrides import MERGE, overridden
from benchproof.spec.parsing.reader import (
    MAX_CHARACTERS,
    MAX_DEPTH,
    MAX_VALUES,
    TOO_DEEP,
    TOO_MANY_VALUES,
    error_at,
    place,
    read_nodes,
)
from benchproof.spec.parsing.scalars import UNSEEN, has_separators, scalar, split_numbers
from benchproof.text.shell import split_words
from benchproof.text.textfile import CONFLICT, conflict_line

Schema = dict[str, Any]
Entries = dict[str, tuple[yaml.Node, yaml.Node]]

PASTED_WORDS: Schema = {"type": "string", "contentMediaType": "application/x-sh"}

_SHOWN = 100


class Document:
    """The file's `data`, and the means to point at a place in it."""

    def __init__(self, text: str, name: str, schema: Schema, overrides: Sequence[str] = ()) -> None:
        self.name = name
        self.schema = schema
        self._marks: dict[tuple[KeyPath, bool], yaml.Mark] = {}
        self._values = self._characters = 0
        self.problems: list[Problem] = []  # those that the data no longer shows
        self._readings: list[Problem] = []
        if marker := conflict_line(text):
            raise InputError(f"{name}:{marker}: {CONFLICT}")
        root = read_nodes(text, name)
        for override in overrides:
            root = root and overridden(root, override)
        self.data: Any = None if root is None else self._value(root, [schema], ())

    @property
    def notes(self) -> list[str]:
        """How each number was read that its author may have meant as several, such as `128,256`."""
        return [text for _, _, text in sorted(set(map(self._line, self._readings)))]

    def has(self, path: KeyPath) -> bool:
        return (path, False) in self._marks

    def fail_on(self, problems: Iterable[Problem]) -> None:
        """Raises one error that lists all the problems, in the order of the file."""
        if lines := sorted({self._line(problem) for problem in problems}):
            more = [f"And {len(lines) - _SHOWN:,} more."] if len(lines) > _SHOWN else []
            raise InputError("\n".join([text for _, _, text in lines[:_SHOWN]] + more))

    def _line(self, problem: Problem) -> tuple[int, int, str]:
        path = problem.path
        while path and not self.has(path):
            path = path[:-1]
        mark = self._marks.get((path, problem.at_key or path != problem.path)) or self._marks.get((path, False))
        keys = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem.path)
        text = f"{keys.removeprefix('.')}: {problem.message}" if keys else problem.message
        if mark is None:
            return 0, 0, f"{self.name}:1:1: {text}"
        return mark.line, mark.column, f"{place(mark)}: {text}"

    def _count(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise error_at(node.start_mark, TOO_DEEP)
        if self._values > MAX_VALUES:
            raise error_at(node.start_mark, TOO_MANY_VALUES)
        if isinstance(node, yaml.ScalarNode):
            self._characters += len(node.value)
        if self._characters > MAX_CHARACTERS:
            raise error_at(node.start_mark, f"the file expands to over {MAX_CHARACTERS:,} characters, the limit.")

    def _value(self, node: yaml.Node, schemas: list[Schema], path: KeyPath) -> Any:
        self._count(node, len(path))
        self._marks[path, False] = node.start_mark
        options = [option for schema in schemas for option in branches(schema, self.schema)]
        if isinstance(node, yaml.SequenceNode):
            items = [option["items"] for option in options if isinstance(option.get("items"), dict)]
            if any({"integer", "number"} & set(types(o)) for item in items for o in branches(item, self.schema)):
                self._check_commas(node, path)
            return [self._value(item, items, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            data = {}
            for name, (key, value) in self._entries(node, options, path, len(path)).items():
                self._marks[(*path, name), True] = key.start_mark
                data[name] = self._value(value, list(_members(options, name)), (*path, name))
            return data
        assert isinstance(node, yaml.ScalarNode)
        return self._words(node, path) if PASTED_WORDS in options else self._scalar(node, options, path)

    def _words(self, node: yaml.ScalarNode, path: KeyPath) -> list[str] | None:
        if scalar(text := self._text(node), bool(node.style), set()) is None:
            return None
        try:
            words = split_words(text)
        except ValueError as error:
            self.problems.append(Problem(path, f"it can't be split into words: {error}."))
            return []
        for _ in words:
            self._count(yaml.Node(node.tag, None, node.start_mark, node.end_mark), len(path))
        self._marks |= {((*path, index), False): node.start_mark for index in range(len(words))}
        return words

    def _scalar(self, node: yaml.ScalarNode, options: list[Schema], path: KeyPath) -> Any:
        kinds = {kind for option in options for kind in types(option)}
        no_free_text = all("enum" in option or "string" not in types(option) for option in options)
        quoted = bool(node.style) and not (no_free_text and {"integer", "string"} <= kinds)
        value = scalar(self._text(node), quoted, kinds)
        if type(value) in (int, float) and has_separators(node.value):
            advice = "" if any("array" in types(option) for option in options) else " This key takes no list."
            self._readings.append(Problem(path, f"`{node.value}` is read as the one number {value}.{advice}"))
        if isinstance(value, str) and no_free_text:
            return _known(value, (choice for option in options for choice in option.get("enum", [])))
        return value

    def _text(self, node: yaml.ScalarNode) -> str:
        """Escapes can give what no file or command can hold. JSON writes an emoji as two of them."""
        with suppress(UnicodeError):
            if "\0" not in node.value:
                return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
        raise error_at(node.start_mark, "an escape here names no printable character. Write a backslash as \\\\.")

    def _check_commas(self, node: yaml.SequenceNode, path: KeyPath) -> None:
        chunks: list[list[str]] = []
        end = None
        for item in (item for item in node.value if isinstance(item, yaml.ScalarNode) and item.end_mark):
            if item.start_mark.index - 1 != end:
                chunks.append([])
            chunks[-1].append(item.value)
            end = item.end_mark.index
        if number := split_numbers([",".join(chunk) for chunk in chunks]):
            message = f"`{number}` may be one number or several. Write 1024 and 0.5, and a space after each comma."
            self.problems.append(Problem(path, message))

    def _entries(self, node: yaml.Node, options: list[Schema], path: KeyPath, depth: int) -> Entries:
        """A mapping's keys and values, with those that `<<` merges in."""
        self._count(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise error_at(node.start_mark, "`<<` takes a mapping, or a list of mappings.")
        merged: Entries = {}
        own: Entries = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise error_at(key.start_mark, "a key must be text. Quote a value that starts with `{`.")
            if key.tag == MERGE:
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(other, options, path, depth + 1) | merged
                continue
            self._count(key, depth)
            if key.value[:1] in UNSEEN:
                raise error_at(key.start_mark, f"this line is indented with {UNSEEN[key.value[0]]}. Retype it.")
            if (name := _key(self._text(key), options)) in own:
                message = f"this key is also on line {own[name][0].start_mark.line + 1}. Keep one."
                self.problems.append(Problem((*path, name), message, at_key=True))
            own[name] = (key, value)
        return merged | own


def branches(schema: Schema, root: Schema) -> Iterator[Schema]:
    """The plain schemas that a value may satisfy, with references and unions resolved."""
    if "$ref" in schema:
        yield from branches(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    elif "anyOf" in schema:
        for option in schema["anyOf"]:
            yield from branches(option, root)
    else:
        yield schema


def types(schema: Schema) -> list[str]:
    if "enum" in schema:
        return ["string" if isinstance(schema["enum"][0], str) else "integer"]
    kind = schema.get("type", [])
    return [kind] if isinstance(kind, str) else kind


def _members(options: list[Schema], name: str) -> Iterator[Schema]:
    for option in options:
        member = option.get("properties", {}).get(name, option.get("additionalProperties"))
        if isinstance(member, dict):
            yield member


def _known(text: str, names: Iterable[Any]) -> str:
    """The schema's own spelling of a key or a choice that was typed in another case."""
    names = [name for name in names if isinstance(name, str)]
    return text if text in names else next((name for name in names if name.lower() == text.lower()), text)


def _key(text: str, options: list[Schema]) -> str:
    if any(isinstance(option.get("additionalProperties"), dict) for option in options):
        return text  # a name of the user's own
    return _known(text, (name for option in options for name in option.get("properties", {})))
