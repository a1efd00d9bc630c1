"""Turns JSON Schema errors into messages that say how to mend the file."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from benchproof.errors import suggest
from benchproof.spec.fields import Problem
from benchproof.spec.parsing.document import Document, Schema, branches, types

Advice = Callable[[str, Collection[str]], str]  # for an unknown key, given the known ones

_ENGINE_TEXTS = frozenset({"args", "env", "headers", "extra_body"})
_KINDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "keys with values",
}
_BOUNDS = {
    "minimum": "must be at least {}.",
    "maximum": "must be at most {}.",
    "exclusiveMinimum": "must be more than {}.",
    "exclusiveMaximum": "must be less than {}.",
    "minLength": "must not be empty.",
    "maxLength": "must be at most {} characters long.",
    "minItems": "must list at least {}.",
    "minProperties": "must not be empty.",
    "uniqueItems": "lists a value twice.",
}


def schema_problems(document: Document, advise: Advice = suggest) -> list[Problem]:
    """Every duplicate key, and every way in which the data breaks its schema."""
    errors = Draft202012Validator(document.schema).iter_errors(document.data)
    return [*document.problems, *(problem for error in errors for problem in _explain(error, document.schema, advise))]


def _explain(error: ValidationError, root: Schema, advise: Advice) -> Iterator[Problem]:
    path = tuple(error.absolute_path)
    schema: Any = error.schema
    value: Any = error.instance
    if error.validator == "anyOf" and (causes := _causes(error)):
        for cause in causes:
            yield from _explain(cause, root, advise)
    elif error.validator in ("anyOf", "type"):
        expected = _expected(schema, root)
        # Arguments, variables or headers that were written as one text may hold a secret.
        found = "text" if isinstance(value, str) and not _ENGINE_TEXTS.isdisjoint(path) else _found(value)
        yield Problem(path, f"expected {expected}, but found {found}.{_separators(value)}")
    elif error.validator == "additionalProperties":
        known = schema.get("properties", {})
        for key in value.keys() - known.keys():
            yield Problem((*path, key), f"unknown key. {advise(key, known)}", at_key=True)
    elif error.validator == "required":
        for key in set(schema["required"]) - value.keys():
            yield Problem(path, f"`{key}` is missing.", at_key=True)
    elif error.validator == "enum":
        union: Any = error.parent.schema if error.parent and not error.relative_path else {}
        takes_number = any("integer" in types(one) for one in branches(union, root))
        advice = suggest(str(value), map(str, schema["enum"])) + (" It also takes a number." if takes_number else "")
        yield Problem(path, f"{_found(value)} is not allowed. {advice}")
    elif error.validator in _BOUNDS:
        yield Problem(path, _BOUNDS[str(error.validator)].format(error.validator_value))
    else:
        yield Problem(path, f"{error.message}.")


def _causes(error: ValidationError) -> list[ValidationError]:
    """The errors of the first alternative whose type fits the value."""
    by_branch: dict[str | int, list[ValidationError]] = {}
    for cause in error.context:
        by_branch.setdefault(cause.relative_schema_path[0], []).append(cause)
    fitting = (causes for causes in by_branch.values() if not any(map(_wrong_type, causes)))
    return next(fitting, [])


def _wrong_type(error: ValidationError) -> bool:
    if error.relative_path:
        return False
    return error.validator == "type" or (error.validator == "anyOf" and not _causes(error))


def _expected(schema: Schema, root: Schema) -> str:
    kinds = [_KINDS[kind] for option in branches(schema, root) for kind in types(option) if kind in _KINDS]
    return " or ".join(dict.fromkeys(kinds))


def _separators(value: Any) -> str:
    ambiguous = isinstance(value, str) and re.fullmatch(r"\d+(?:[,.; ] ?\d+)+", value)
    return " Write a number as 1024 or 0.5, and a list as [1, 16]." if ambiguous else ""


def _found(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "keys with values (quote text that holds `: ` or `{`)"
    return "nothing" if value is None else json.dumps(value, ensure_ascii=False)[:60]
