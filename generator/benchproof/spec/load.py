"""From a spec file to a validated Spec."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from benchproof import textfile
from benchproof.errors import InputError
from benchproof.project import Project
from benchproof.record.hashes import sha256
from benchproof.spec.document import Document
from benchproof.spec.fields import KeyPath, Problem
from benchproof.spec.model import SPEC_VERSION, Spec
from benchproof.spec.references import reference_problems
from benchproof.spec.schema import spec_schema
from benchproof.spec.validate import schema_problems
from benchproof.spec.variants import expand

MAX_SPEC_MB = 4


@dataclass(frozen=True)
class SpecFile:
    report: str
    text: str
    sha256: str
    document: Document
    spec: Spec  # with the overrides, which `text` doesn't have
    overrides: tuple[str, ...] = ()

    def engine_path(self, variant: str, path: KeyPath) -> KeyPath:
        """Where a variant's engine key was written: in its matrix, in the variant, or in the defaults."""
        own = ("variants", self.spec.variants[variant].written_as)
        places = ((*own, "matrix", *path), (*own, *path), ("engine", *path), own, ("engine",))
        return next((place for place in places[0 if path else 3 :] if self.document.has(place)), own)


def load_spec(project: Project, report: str, overrides: Sequence[str] = ()) -> SpecFile:
    """Loads the report that a command line names. Each override is `PATH=VALUE`."""
    path = project.spec_path(report)
    name = project.show(path)
    data = textfile.read_bytes(path, name, MAX_SPEC_MB)
    text = textfile.decode(data, name)
    document = Document(text, name, spec_schema(), overrides)
    return SpecFile(path.stem, text, sha256(data), document, _build(document), tuple(overrides))


def parse_spec(text: str, name: str = "spec.yml", overrides: Sequence[str] = ()) -> Spec:
    return _build(Document(text, name, spec_schema(), overrides))


def _build(document: Document) -> Spec:
    data = document.data
    if not isinstance(data, dict):
        raise InputError(f"{document.name}:1:1: a spec starts with `version: 1` and a `title`.")
    if isinstance(data.get("version"), int) and data["version"] > SPEC_VERSION:
        message = f"this benchproof reads specs up to version {SPEC_VERSION}. Upgrade benchproof."
        document.fail_on([Problem(("version",), message)])
    variants, problems = expand(data)
    document.fail_on([*schema_problems(document), *problems, *reference_problems(data, variants)])
    varies = [*data.get("varies", []), *(key for variant in variants.values() for key in variant["matrix"])]
    fields = {key: value for key, value in data.items() if key != "engine"}
    return msgspec.convert(fields | {"variants": variants, "varies": list(dict.fromkeys(varies))}, Spec)
