"""Generates the spec's JSON Schema from its types. `make generated` writes it to schema.json."""

import json
from functools import cache
from typing import Any

import msgspec

from benchproof.spec.model import Spec

Schema = dict[str, Any]


@cache
def spec_schema() -> Schema:
    definitions = msgspec.json.schema(Spec)["$defs"]
    for definition in definitions.values():
        definition.pop("description", None)  # docstrings are for developers
    definitions["Variant"] = _variant(definitions["Engine"]["properties"])
    root = definitions.pop("Spec")
    root["properties"]["variants"]["additionalProperties"] = _optional({"$ref": "#/$defs/Variant"})
    root["properties"]["engine"] = {"description": "Defaults for every variant.", "$ref": "#/$defs/Engine"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **root,
        "title": "benchproof spec",
        "$defs": definitions,
    }


def schema_text() -> str:
    return json.dumps(spec_schema(), indent=1, default=msgspec.to_builtins) + "\n"


def _variant(engine_keys: Schema) -> Schema:
    """A variant as it is written: engine keys side by side with its own."""
    axes = {key: {"type": "array", "minItems": 1, "items": _bare(value)} for key, value in engine_keys.items()}
    own = {
        "description": {"description": "What sets the variant apart.", "type": "string"},
        "matrix": {
            "description": "Engine keys, each with a list of values. Every combination becomes a variant.",
            **_closed(axes),
            "minProperties": 1,
        },
        "run": {"description": "Take the variant's results from this earlier run.", "type": "string"},
        "run_variant": {"description": "Its name in that run, if it had another.", "type": "string"},
    }
    return {"title": "Variant", **_closed(own | engine_keys)}


def _closed(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _optional(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def _bare(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key not in ("description", "default")}
