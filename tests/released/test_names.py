"""Whatever could be written against the release still has its name.

names.txt lists the release's public names, one on each line. Lines are added with a release, and never removed.
"""

import dataclasses
import inspect
import json
from importlib import import_module
from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path

import click
import pytest

from benchproof.analysis.limitations import RULES
from benchproof.cli import cli
from benchproof.importers.maps.load import map_schema
from benchproof.metrics import METRICS
from benchproof.record.types import Case, Check, Figure
from benchproof.report.pages.templating import SECTIONS, Templates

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


def variables(name, value, depth=0):
    """A template's variable, and the attributes under it."""
    yield name
    if isinstance(value, list):
        for item in value:
            yield from variables(name, item, depth)
    elif dataclasses.is_dataclass(value) and depth < 3:
        for field in dataclasses.fields(value):
            if field.name != "check":  # a rule's function, which the sandbox won't call on anything
                yield from variables(f"{name}.{field.name}", getattr(value, field.name), depth + 1)


def template_variables(workspace, lab, monkeypatch):
    found, render = set(), Templates.render

    def recording(self, template, **values):
        for name, value in values.items() if template in SECTIONS else ():
            found.update(variables(f"template {template} {name}", value))
        return render(self, template, **values)

    monkeypatch.setattr(Templates, "render", recording)
    full_report(lab)
    workspace.cli("render")
    return found


def full_report(lab):
    """One with every section."""
    lab.spec(about="Why.", claims=[{"metric": "output_tok_s", "better_by_pct": 1}], page={"charts": ["history"]})
    case = Case(name="1", passed=False, reason="no")
    checks = [Check(name="json", variant=name, passed=0, total=1, cases=[case]) for name in "ab"]
    findings = {"checks": checks, "figures": [Figure(metric="kv_cache_tokens", value=5, variant="a")]}
    for speed in (1, 1.28):  # a figure that ends in 8 once looked like the mark of a snippet
        lab.run(b={"speed": speed}, findings=findings)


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


def test_template_variables(workspace, lab, monkeypatch):
    assert released("template") - template_variables(workspace, lab, monkeypatch) == set()


@pytest.mark.parametrize("kind", ["command", "spec", "map", "python", "registered", "template"])
def test_each_kind_of_name_is_listed(kind):
    assert len(released(kind)) > 30


@pytest.mark.parametrize(
    "folder", [HERE / "templates", files("benchproof.report") / "templates"], ids=["released", "stock"]
)
def test_the_sections_templates_work_as_overrides(workspace, lab, folder):
    full_report(lab)
    for section in SECTIONS:
        workspace.write(f"specs/templates/{section}.md.j2", (folder / f"{section}.md.j2").read_bytes())
    workspace.cli("render")
    page = (workspace.root / "docs/reports/r/index.md").read_text()
    headings = ("The author's notes", "Set-up", "Results", "Other figures", "Quality", "History", "Reproduce it")
    assert "8</small>" in page
    assert [heading for heading in headings if f"\n## {heading}\n" not in page] == []
