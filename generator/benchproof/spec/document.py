"""Reads a YAML file by walking its nodes beside a JSON Schema.

The schema says where text is meant, so `0.30` and `off` stay text there. The walk also keeps every
value's position, and refuses duplicate keys.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from benchproof.errors import InputError
from benchproof.spec.fields import KeyPath, Problem
from benchproof.spec.overrides import MERGE, overridden

Schema = dict[str, Any]

MAX_DEPTH = 32
MAX_VALUES = 200_000  # counted after aliases are expanded

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {"true": True, "false": False}
_LOOSE_BOOLEANS = _BOOLEANS | {"yes": True, "no": False, "on": True, "off": False}
_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


class Document:
    """The file's `data`, and the means to point at a place in it."""

    def __init__(self, text: str, name: str, schema: Schema, overrides: Sequence[str] = ()) -> None:
        self.name = name
        self.schema = schema
        self._marks: dict[tuple[KeyPath, bool], yaml.Mark] = {}
        self._values = 0
        self.duplicates: list[Problem] = []
        root = self._compose(text)
        for override in overrides:
            root = root and overridden(root, override)
        self.data: Any = None if root is None else self._value(root, [schema], ())

    def has(self, path: KeyPath) -> bool:
        return (path, False) in self._marks

    def fail_on(self, problems: Iterable[Problem]) -> None:
        """Raises one error that lists all the problems, in the order of the file."""
        if lines := sorted({self._line(problem) for problem in problems}):
            raise InputError("\n".join(text for _, _, text in lines))

    def _line(self, problem: Problem) -> tuple[int, int, str]:
        path = problem.path
        while path and not self.has(path):
            path = path[:-1]
        mark = self._marks.get((path, problem.at_key or path != problem.path)) or self._marks.get((path, False))
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem.path)
        text = f"{place.removeprefix('.')}: {problem.message}" if place else problem.message
        if mark is None:
            return 0, 0, f"{self.name}:1:1: {text}"
        return mark.line, mark.column, f"{self._place(mark)}: {text}"

    def _place(self, mark: Any) -> str:
        return str(mark.name) if mark.name.startswith("--set") else f"{self.name}:{mark.line + 1}:{mark.column + 1}"

    def _compose(self, text: str) -> yaml.Node | None:
        try:
            root: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            hint = "Indent with spaces." if "'\\t'" in str(error.problem) else "Check indentation and quotes."
            cause = ", ".join(filter(None, (error.context, error.problem)))
            raise self._error(error.problem_mark, f"not valid YAML: {cause}. {hint}") from None
        except yaml.reader.ReaderError as error:
            row = text.count("\n", 0, error.position) + 1
            raise InputError(f"{self.name}:{row}: a control character. Remove it.") from None
        except RecursionError:
            raise InputError(f"{self.name}: nested deeper than the limit of {MAX_DEPTH} levels.") from None
        return root

    def _error(self, mark: Any, message: str) -> InputError:
        return InputError(f"{self._place(mark)}: {message}")

    def _count(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise self._error(node.start_mark, f"nested deeper than the limit of {MAX_DEPTH} levels.")
        if self._values > MAX_VALUES:
            raise self._error(node.start_mark, f"the file expands to over {MAX_VALUES:,} values, the limit.")

    def _value(self, node: yaml.Node, schemas: list[Schema], path: KeyPath) -> Any:
        self._count(node, len(path))
        self._marks[path, False] = node.start_mark
        options = [option for schema in schemas for option in branches(schema, self.schema)]
        if isinstance(node, yaml.SequenceNode):
            items = [option["items"] for option in options if isinstance(option.get("items"), dict)]
            return [self._value(item, items, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            data = {}
            for name, (key, value) in self._entries(node, path, len(path)).items():
                self._marks[(*path, name), True] = key.start_mark
                data[name] = self._value(value, list(_members(options, name)), (*path, name))
            return data
        assert isinstance(node, yaml.ScalarNode)
        return node.value if node.style else _scalar(node.value, {kind for o in options for kind in types(o)})

    def _entries(self, node: yaml.Node, path: KeyPath, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's keys and values, with those that `<<` merges in."""
        self._count(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node.start_mark, "`<<` takes a mapping, or a list of mappings.")
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key.start_mark, "a key must be text. Quote a value that starts with `{`.")
            if key.tag == MERGE:
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(other, path, depth + 1) | merged
                continue
            if key.value in own:
                message = f"this key is also on line {own[key.value][0].start_mark.line + 1}. Keep one."
                self.duplicates.append(Problem((*path, key.value), message, at_key=True))
            own[key.value] = (key, value)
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


def _scalar(text: str, kinds: set[str]) -> Any:
    """An unquoted value. Where the schema allows anything, YAML 1.2's plain rules apply."""
    if text in _NULLS and (not text or "null" in kinds or "string" not in kinds):
        return None
    booleans = _LOOSE_BOOLEANS if "boolean" in kinds and "string" not in kinds else _BOOLEANS
    if text.lower() in booleans and ("boolean" in kinds or "string" not in kinds):
        return booleans[text.lower()]
    if _NUMBER.fullmatch(text) and (kinds & {"integer", "number"} or "string" not in kinds):
        with suppress(ValueError):
            return int(text)
        with suppress(ValueError):
            if math.isfinite(number := float(text)):
                return int(number) if "integer" in kinds and number.is_integer() else number
    return text
