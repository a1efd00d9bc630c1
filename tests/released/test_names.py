"""Whatever could be written against the release still has its name.

names.txt lists the names that the release's manual shows, one on each line.
"""

import dataclasses
import inspect
import json
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import click
import pytest

from benchproof.analysis.rules import RULES
from benchproof.cli import cli
from benchproof.importers.maps.load import map_schema
from benchproof.metrics import METRICS

HERE = Path(__file__).parent
RELEASED = HERE / "names.txt"
MODULES = ("benchproof.engines", "benchproof.importers", "benchproof.record.types")


def released(kind):
    return {line for line in RELEASED.read_text().splitlines() if line.startswith(f"{kind} ")}


def commands():
    root = click.Context(cli)
    for name in cli.list_commands(root):
        yield f"command {name}"
        for parameter in cli.get_command(root, name).params:
            for option in parameter.opts if isinstance(parameter, click.Option) else ():
                yield f"command {name} {option}"
                yield from (f"command {name} {option} {choice}" for choice in getattr(parameter.type, "choices", ()))


def keys(kind, schema, root, path=(), within=()):
    """Every path of keys that a schema allows, with the choices that it lists."""
    if (reference := schema.get("$ref")) and within.count(reference) < 1:
        yield from keys(kind, root["$defs"][reference.rpartition("/")[2]], root, path, (*within, reference))
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from keys(kind, inner, root, path, within)
    yield from (f"{kind} {'.'.join(path)} {choice}" for choice in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield f"{kind} {'.'.join((*path, name))}"
        yield from keys(kind, inner, root, (*path, name), within)


def python_names():
    for module in map(import_module, MODULES):
        own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        aliases = ("FORMAT_VERSION", "Evidence", "FailureKind", "Settings")
        for name in getattr(module, "__all__", None) or [*own, *(name for name in aliases if hasattr(module, name))]:
            value = getattr(module, name)
            yield from signature(f"python {module.__name__}.{name}", value)
            if inspect.isclass(value) and name not in aliases:
                for member in {*dir(value), *getattr(value, "__annotations__", ())}:
                    if not member.startswith("_"):
                        yield from signature(f"python {module.__name__}.{name}.{member}", getattr(value, member, None))


def signature(name, value):
    yield name
    if inspect.isfunction(value) or dataclasses.is_dataclass(value) or hasattr(value, "__struct_fields__"):
        for position, parameter in enumerate(inspect.signature(value).parameters.values()):
            yield f"{name}({parameter.name})" + ("" if parameter.kind == parameter.KEYWORD_ONLY else f" at {position}")


def registered():
    yield from (f"registered metric {name}" for name in METRICS)
    yield from (f"registered limitation {code}" for code in RULES)
    for group in ("benchproof.engines", "benchproof.importers"):
        yield from (f"registered {group} {point.name}" for point in entry_points(group=group) if point.load())


def test_commands_and_flags():
    assert released("command") - set(commands()) == set()


def test_spec_keys(workspace):
    schema = json.loads(workspace.cli("schema").stdout)
    assert released("spec") - set(keys("spec", schema, schema)) == set()


def test_map_keys():
    assert released("map") - set(keys("map", map_schema(), map_schema())) == set()


def test_python_names():
    assert released("python") - set(python_names()) == set()


def test_metrics_codes_drivers_and_importers():
    assert released("registered") - set(registered()) == set()


@pytest.mark.parametrize("kind", ["command", "spec", "map", "python", "registered"])
def test_each_kind_of_name_is_listed(kind):
    assert len(released(kind)) > 30
