"""YAML results as the values that JSON would give, bounded in depth and in what aliases add.

A result file can be 32 times as large as a spec. So its values are built straight from libyaml's events, and no nodes
are kept.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from benchproof.errors import InputError
from benchproof.spec.parsing.reader import MAX_CHARACTERS, MAX_VALUES, explain
from benchproof.spec.parsing.scalars import UNSEEN, scalar
from benchproof.text.json_values import MAX_DEPTH

MAX_YAML_MB = 32

_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)
_LOSES_A_ZERO = re.compile(r"0\d+|\d+\.\d+0")  # as a number, version 0.30 would be 0.3
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels."


@dataclass
class _Extent:
    values: int = 0
    characters: int = 0


def read_documents(text: str, name: str) -> list[tuple[int, Any]]:
    """Each document with its line. Empty if none is a mapping or a list. No tag builds an object."""
    if len(text) > MAX_YAML_MB * 2**20:
        raise InputError(f"{name}: it is larger than the limit of {MAX_YAML_MB} MB for YAML.")
    if not yaml.__with_libyaml__:
        raise InputError(f"{name}: importing YAML needs a PyYAML that was built with libyaml, as its wheels are.")
    try:
        documents = list(_YamlBuilder(yaml.parse(text, yaml.CSafeLoader), name).documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{name}:{line}: {explain(error, text)}") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InputError(f"{name}: not valid YAML: it has a control character, or a bad escape.") from None
    return documents if any(isinstance(value, dict | list) for _, value in documents) else []


class _YamlBuilder:
    """Builds values from the parser's events. An alias shares its value, and is charged as if it were a copy."""

    def __init__(self, events: Iterator[Any], name: str) -> None:
        self._events, self._name = events, name
        self._anchors: dict[str, tuple[Any, _Extent, int]] = {}  # each with its value, its extent and its depth
        self._all, self._aliased = _Extent(), _Extent()

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)[0]) is not None:
                yield _line(event), value

    def _value(self, event: Any, depth: int, in_mapping: bool = False) -> tuple[Any, int]:
        """The value that starts with the event, and how many levels it has."""
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        values, characters = self._all.values, self._all.characters
        self._all.values += 1
        if isinstance(event, yaml.ScalarEvent):
            self._all.characters += len(event.value)
            value, levels = _scalar(event, in_mapping), 0
        elif depth >= MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        else:
            value, levels = (self._mapping if isinstance(event, yaml.MappingStartEvent) else self._list)(depth + 1)
        if event.anchor:
            extent = _Extent(self._all.values - values, self._all.characters - characters)
            self._anchors[event.anchor] = value, extent, levels
        return value, levels

    def _alias(self, event: Any, depth: int) -> tuple[Any, int]:
        if event.anchor not in self._anchors:
            raise self._error(event, f"*{event.anchor} names no value above it. Quote text that starts with `*`.")
        value, extent, levels = self._anchors[event.anchor]
        for total in (self._all, self._aliased):
            total.values += extent.values
            total.characters += extent.characters
        if self._aliased.values > MAX_VALUES or self._aliased.characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise self._error(event, f"its aliases expand to over {limit}, the limit.")
        if depth + levels > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        return value, levels

    def _list(self, depth: int) -> tuple[Any, int]:
        items = [self._value(event, depth) for event in self._inner()]
        return [value for value, _ in items], 1 + max((levels for _, levels in items), default=0)

    def _mapping(self, depth: int) -> tuple[Any, int]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        deepest = 0
        for event in self._inner():
            key = self._key(event, depth)
            value, levels = self._value(next(self._events), depth, in_mapping=True)
            deepest = max(deepest, levels)
            others = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(other, dict) for other in others):
                for other in others:
                    merged = other | merged
            elif key in own:
                raise self._error(event, f"a mapping has the key '{key}' twice. Keep one.")
            else:
                own[key] = value
        return merged | own, 1 + deepest

    def _key(self, event: Any, depth: int) -> str:
        key, levels = self._value(event, depth)
        if levels:
            raise self._error(event, "a key must be text. Quote a value that starts with `{`.")
        text = str(event.value if isinstance(event, yaml.ScalarEvent) else key)
        if text[:1] in UNSEEN:
            raise self._error(event, f"this line is indented with {UNSEEN[text[0]]}. Retype it.")
        return text

    def _inner(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self._name}:{_line(event)}: {message}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(event: Any, in_mapping: bool) -> Any:
    """By YAML 1.2's rules, under which `no`, `1:30` and a date are text."""
    is_text = bool(event.style) or event.tag == "tag:yaml.org,2002:str"
    if not is_text and _NOT_FINITE.fullmatch(event.value):
        return float(event.value.replace(".", ""))
    return scalar(event.value, is_text or bool(in_mapping and _LOSES_A_ZERO.fullmatch(event.value)), set())
