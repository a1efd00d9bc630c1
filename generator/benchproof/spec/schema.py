"""Generates the spec's JSON Schema from its types. `make generated` writes it to schema.json."""

import json
from collections.abc import Mapping
from copy import deepcopy
from functools import cache

import msgspec

from benchproof.spec.model import Spec
from benchproof.spec.parsing.document import PASTED_WORDS, Schema

AddedChecks = Mapping[str, type[msgspec.Struct]]  # the keys of each, by its name


@cache
def spec_schema() -> Schema:
    definitions = msgspec.json.schema(Spec)["$defs"]
    for definition in definitions.values():
        definition.pop("description", None)  # docstrings are for developers
    for section in ("Engine", "Router", "Stage"):
        keys = definitions[section]["properties"]
        keys["args"] = _or_pasted(keys["args"])
    definitions["Variant"] = _variant(definitions["Engine"]["properties"])
    del definitions["Checks"]["properties"]["added"]
    root = definitions.pop("Spec")
    root["properties"]["variants"]["additionalProperties"] = _optional({"$ref": "#/$defs/Variant"})
    root["properties"]["engine"] = {"description": "Defaults for every variant.", "$ref": "#/$defs/Engine"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **root,
        "title": "benchproof spec",
        "$defs": definitions,
    }


def with_checks(added: AddedChecks) -> Schema:
    """The schema with the keys of other packages' checks."""
    schema = deepcopy(spec_schema()) if added else spec_schema()
    for name, keys in added.items():
        (own,), definitions = msgspec.json.schema_components([keys], ref_template=f"#/$defs/{name}.{{name}}")
        schema["$defs"] |= {f"{name}.{title}": definition for title, definition in definitions.items()}
        schema["$defs"]["Checks"]["properties"][name] = _optional(own)
    return schema


def schema_text(added: AddedChecks | None = None) -> str:
    return json.dumps(with_checks(added or {}), indent=1, default=msgspec.to_builtins) + "\n"


def _variant(engine_keys: Schema) -> Schema:
    """A variant as it is written: engine keys side by side with its own."""
    axes = {key: {"type": "array", "minItems": 1, "items": _bare(value)} for key, value in engine_keys.items()}
    own = {
        "title": {
            "description": "The variant's name on the page. In a matrix, the values follow it.",
            "type": "string",
        },
        "description": {"description": "What sets the variant apart.", "type": "string"},
        "matrix": {
            "description": "Engine keys, each with a list of values. Every combination becomes a variant.",
            **_closed(axes),
            "minProperties": 1,
        },
        "run": {
            "description": "Take the variant's results from this earlier run, or from the `previous` comparable one.",
            "type": "string",
        },
        "run_count": {
            "description": "With `run: previous`: how many earlier runs to take. Default: 1.",
            "type": "integer",
            "minimum": 1,
        },
        "run_variant": {"description": "The variant's name in that run, if it had a different one.", "type": "string"},
        "from": {"description": "Take the variant's results from another report.", "$ref": "#/$defs/Origin"},
    }
    return {"title": "Variant", **_closed(own | engine_keys)}


def _or_pasted(words: Schema) -> Schema:
    """A list of words may be written as one text, which is split as it is read."""
    described = {key: words[key] for key in ("description", "default")}
    return described | {"anyOf": [_bare(words), PASTED_WORDS]}


def _closed(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _optional(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def _bare(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key not in ("description", "default")}
