"""Strict JSON, judged against a JSON Schema."""

import json
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from benchproof.spec.parsing.document import Schema

_REASON_CHARS = 300


def closed_object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def parse_json(text: str) -> Any:
    """Raises ValueError. Nothing is mended first: a program that reads the reply would not strip a code fence."""

    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    try:
        return json.loads(text, parse_constant=refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def violation(value: Any, schema: Schema) -> str | None:
    # With an empty registry, no `$ref` is ever fetched.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(value))
    except RecursionError:
        return "it is nested too deeply to validate"
    return f"at {error.json_path}, {error.message}"[:_REASON_CHARS] if error else None


def checked_schema(schema: Any, key: str) -> Schema:
    """A user's schema, or a ValueError that says what is wrong with it."""
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise ValueError(f"`{key}` must be a JSON Schema object")
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"`{key}` is not a valid JSON Schema: at {error.json_path}, {error.message}") from None
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except (Unresolvable, ValueError):
            raise ValueError(f"`{key}` refers to '{reference}', which it doesn't hold. Put it in `$defs`") from None
    return schema


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from (node[key] for key in ("$ref", "$dynamicRef") if isinstance(node.get(key), str))
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(child)
