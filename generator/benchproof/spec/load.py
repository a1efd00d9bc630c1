"""From a spec file to a validated Spec."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache

import msgspec

from benchproof.errors import InputError
from benchproof.project import Project
from benchproof.record.notices import Notice, read_notices
from benchproof.spec.checks import Checks
from benchproof.spec.fields import Problem, traits
from benchproof.spec.file import SpecFile
from benchproof.spec.model import SPEC_VERSION, Spec
from benchproof.spec.parsing.document import Document, Schema
from benchproof.spec.parsing.key_advice import key_advice
from benchproof.spec.parsing.references import reference_problems
from benchproof.spec.parsing.schema_errors import schema_problems
from benchproof.spec.parsing.variants import MAX_VARIANTS, Data, expand, mapping
from benchproof.spec.schema import AddedChecks, spec_schema, with_checks
from benchproof.text import textfile

MAX_SPEC_MB = 1
MAX_CELLS = 20_000

_SWEEPS = ("input_tokens", "depth", "rate", "concurrency")

# Finds further mistakes in the expanded variants of a spec that is being refused.
Review = Callable[[Document, dict[str, Data]], Iterable[Problem]]


def load_spec(
    project: Project,
    report: str,
    overrides: Sequence[str] = (),
    review: Review | None = None,
    added: Callable[[Collection[str]], AddedChecks] | None = None,
) -> SpecFile:
    """Loads the report that a command line names. Each override is `PATH=VALUE`.

    `added` gives the keys of the named checks of other packages. Without it any check's name and keys are taken as they
    stand, since a stranger must be able to render a report without them.
    """
    path = project.spec_path(report)
    name = project.show(path)
    data = textfile.read_bytes(path, name, MAX_SPEC_MB)
    text = textfile.decode(data, name)
    document = Document(text, name, spec_schema(), overrides)
    if added and (keys := added(mapping(mapping(document.data).get("checks")))):
        document = Document(text, name, with_checks(keys), overrides)
    spec = _build(document, review, any_check=added is None)
    return SpecFile(path.stem, text, data, document, spec, tuple(overrides), tuple(_notices(project, path.stem)))


def _notices(project: Project, report: str) -> Iterator[Notice]:
    """A successor that has since been deleted is left out, so that no page links to it."""
    for notice in read_notices(project.runs / report):
        is_gone = notice.superseded_by and notice.superseded_by not in project.reports()
        yield msgspec.structs.replace(notice, superseded_by=None) if is_gone else notice


def parse_spec(text: str, name: str = "spec.yml", overrides: Sequence[str] = (), schema: Schema | None = None) -> Spec:
    return _build(Document(text, name, schema or spec_schema(), overrides))


@lru_cache(maxsize=64)
def stored_spec(text: str, overrides: tuple[str, ...]) -> Spec | None:
    """The spec that a run keeps. None if it can't be read, as when an earlier release masked part of it."""
    try:
        return _build(Document(text, "spec.yml", spec_schema(), overrides), any_check=True)
    except InputError:
        return None


def _build(document: Document, review: Review | None = None, any_check: bool = False) -> Spec:
    data = document.data
    if not isinstance(data, dict):
        raise InputError(f"{document.name}:1:1: a spec starts with `version: 1` and a `title`.")
    if isinstance(data.get("version"), int) and data["version"] > SPEC_VERSION:
        message = f"this benchproof reads specs up to version {SPEC_VERSION}. Upgrade benchproof."
        document.fail_on([Problem(("version",), message)])
    variants, problems = expand(data)
    # These come first, since so much would take long to check.
    document.fail_on(problems if len(mapping(data.get("variants"))) > MAX_VARIANTS else _too_many_cells(data, variants))
    checks = mapping(data.get("checks"))
    added = {name: keys or {} for name, keys in checks.items() if _is_added(name, keys)}
    forgiven = {("checks", name) for name in added if any_check}
    in_schema = (problem for problem in schema_problems(document, key_advice) if problem.path not in forgiven)
    if problems := [*in_schema, *problems, *reference_problems(data, variants)]:
        document.fail_on([*problems, *(review(document, variants) if review else ())])
    varies = [*data.get("varies", []), *(key for variant in variants.values() for key in variant["matrix"])]
    fields = {key: value for key, value in data.items() if key != "engine"}
    fields["checks"] = {key: value for key, value in checks.items() if key not in added} | {"added": added}
    return msgspec.convert(fields | {"variants": variants, "varies": list(dict.fromkeys(varies))}, Spec)


def _is_added(name: str, keys: object) -> bool:
    return name not in traits(Checks) and isinstance(keys, dict | None)


def _too_many_cells(data: Data, variants: dict[str, Data]) -> Iterator[Problem]:
    """Counted by arithmetic, since a few short lists multiply to more cells than could be listed."""
    known_as = Counter(name for key, variant in variants.items() for name in {key, variant["written_as"]})
    cells = 0
    for name, entry in mapping(data.get("workloads")).items():
        workload = mapping(entry)
        chosen = workload.get("variants")
        takers = sum(known_as[str(variant)] for variant in chosen) if isinstance(chosen, list) else len(variants)
        points = math.prod(len(workload[key]) for key in _SWEEPS if isinstance(workload.get(key), list))
        if (cells := cells + max(1, takers) * points) > MAX_CELLS:
            yield Problem(("workloads", name), f"over the limit of {MAX_CELLS:,} cells. Split the spec.", at_key=True)
            return
