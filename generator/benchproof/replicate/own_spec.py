"""Turns another project's spec into one of the user's own, without what only its author could say or allow."""

import re
from collections.abc import Sequence
from typing import Any

import yaml

from benchproof.errors import InputError
from benchproof.spec.fields import Role, keys_with
from benchproof.spec.file import SpecFile
from benchproof.spec.load import parse_spec
from benchproof.spec.model import Spec
from benchproof.spec.parsing.document import Document
from benchproof.spec.parsing.variants import mapping
from benchproof.spec.schema import spec_schema

Data = dict[str, Any]

# The author's prose and choice of runs are about their results, and would pass for the user's.
_THEIR_WORDS = keys_with(Spec, Role.DESCRIPTIVE) - {"title", "question", "groups", "page"}
# What may be public is for the owner of the secrets to say.
_PERMISSIONS = ("disclose", "store_text")
_THEIR_MACHINE = ("hardware", "gpu_peak", "assumed")
_PLAIN = re.compile(r"[A-Za-z][\w./ -]*|--?[a-z][\w-]*", re.ASCII)


class _Dumper(yaml.SafeDumper):
    """Quotes all text that could be read as anything else, such as `1,000`."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if _PLAIN.fullmatch(text) else '"')

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)


def adopted(theirs: SpecFile) -> tuple[Data, list[str]]:
    """The spec's data for the user's project, and the permissions that were taken out of it."""
    data = {key: value for key, value in theirs.document.data.items() if key not in _THEIR_WORDS}
    dropped = [key for key in _PERMISSIONS if data.pop(key, None)]
    masking = dict(mapping(data.pop("masking", None)))
    if masking.pop("show", None):
        dropped.append("masking.show")
    if masking:
        data["masking"] = masking
    stated = [key for key in _THEIR_MACHINE if key not in theirs.spec.varies]

    def without_their_machine(engine: Any) -> Data:
        return {key: value for key, value in mapping(engine).items() if key not in stated}

    if "engine" in data:
        data["engine"] = without_their_machine(data["engine"])
    if "variants" in data:
        data["variants"] = {name: without_their_machine(keys) for name, keys in mapping(data["variants"]).items()}
    if isinstance(fidelity := mapping(data.get("checks")).get("fidelity"), dict):  # the user has none of their runs
        data["checks"] = data["checks"] | {"fidelity": {key: value for key, value in fidelity.items() if key != "run"}}
    return data | {"title": f"Replication: {theirs.spec.title}"[:200]}, dropped


def as_yaml(data: Data) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120, default_flow_style=None)


def as_file(text: str, report: str, name: str, overrides: Sequence[str]) -> SpecFile:
    """For a spec that is not in the project yet. Errors give `name` as its place."""
    document, spec = Document(text, name, spec_schema(), overrides), parse_spec(text, name, overrides)
    return SpecFile(report, text, text.encode(), document, spec, tuple(overrides))


def require_measurable(spec: Spec) -> None:
    for name, variant in spec.variants.items():
        if variant.is_bound:
            where = "another report" if variant.origin else "an earlier run"
            raise InputError(
                f"Their variant '{name}' takes its results from {where}, so the spec doesn't say how to measure it. "
                f"Give its settings, as in `--set 'variants.{variant.written_as}={{image: IMAGE}}'`."
            )
    if not spec.workloads or not spec.variants or not all(one.engine.driver for one in spec.variants.values()):
        raise InputError(
            "Their spec doesn't say how to measure its results: that takes a `driver` for each variant, and a "
            "workload. Give what it lacks with --set."
        )
