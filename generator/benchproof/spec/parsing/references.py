"""Checks that the names in a spec refer to something. It bears with data that the schema will refuse,
so that one message can list both kinds of mistake."""

from collections.abc import Collection, Iterator
from typing import Any

from benchproof.errors import suggest
from benchproof.metrics import METRICS, Metric
from benchproof.spec.engine import Engine
from benchproof.spec.fields import KeyPath, Problem
from benchproof.spec.model import PREVIOUS
from benchproof.spec.page import THRESHOLDS
from benchproof.spec.parsing.variants import Data, mapping
from benchproof.spec.workload import Workload


def reference_problems(data: Data, variants: dict[str, Data]) -> Iterator[Problem]:
    # A spec that declares no variants or workloads takes them from its imports.
    workloads = mapping(data.get("workloads"))
    yield from _known(("baseline",), data.get("baseline"), variants, "variant")
    yield from _all_known(("page", "metrics"), mapping(data.get("page")).get("metrics"), METRICS, "metric")
    for index, claim in enumerate(_list(data.get("claims"))):
        if isinstance(claim, dict):
            yield from _claim(("claims", index), claim, data.get("baseline"))
            yield from _known(("claims", index, "variant"), claim.get("variant"), variants, "variant")
            yield from _known(("claims", index, "workload"), claim.get("workload"), workloads, "workload")
            yield from _part(("claims", index, "part"), claim, workloads)
    yield from _goal(mapping(data.get("goal")), workloads)
    yield from _following(variants)
    names = [*variants, *(variant["written_as"] for variant in variants.values())]
    for name, workload in workloads.items():
        path = ("workloads", name)
        yield from _all_known((*path, "variants"), mapping(workload).get("variants"), names, "variant")
        for part in mapping(mapping(workload).get("mix")):
            yield from _known((*path, "mix", part), part, workloads, "workload")
        yield from _assumed(path, workload, Workload.__struct_fields__)
    yield from _fidelity(mapping(data.get("checks")), data.get("baseline"), variants)
    yield from _retrieval(mapping(mapping(data.get("checks")).get("retrieval")))
    yield from _assumed(("engine",), data.get("engine"), Engine.__struct_fields__)
    for name, variant in mapping(data.get("variants")).items():
        yield from _assumed(("variants", name), variant, Engine.__struct_fields__)
        origin = mapping(mapping(variant).get("from"))
        if origin.get("as_workload") and not origin.get("workload"):
            yield Problem(("variants", name, "from", "as_workload"), "give the `workload` to be renamed.", at_key=True)


def _claim(path: KeyPath, claim: Data, baseline: Any) -> Iterator[Problem]:
    metric = claim.get("metric")
    yield from _known((*path, "metric"), metric, METRICS, "metric")
    given = [key for key in THRESHOLDS if claim.get(key) is not None]
    if len(given) != 1:
        yield Problem(path, f"give exactly one of {', '.join(THRESHOLDS)}.")
    elif given[0].endswith("_pct"):
        if baseline is None:
            yield Problem((*path, given[0]), "a relative claim needs the spec's `baseline`.", at_key=True)
        elif claim.get("variant") == baseline:
            yield Problem((*path, "variant"), "the baseline can't be compared with itself.")
        if isinstance(metric, str) and metric in METRICS and not METRICS[metric].has_a_change:
            yield Problem((*path, "metric"), "this metric gets no ratio. Use `at_most` or `at_least`.")
    elif isinstance(metric, str) and metric in METRICS and isinstance(limit := claim[given[0]], int | float):
        yield from _limit((*path, given[0]), METRICS[metric], limit)


def _part(path: KeyPath, claim: Data, workloads: Data) -> Iterator[Problem]:
    if claim.get("part") is None:
        return
    named = (mapping(keys) for name, keys in workloads.items() if claim.get("workload") in (None, name))
    chosen = [keys for keys in named if "search" not in keys]
    if any("trace" in keys for keys in chosen):  # only the log tells its parts
        return
    if parts := [part for keys in chosen for part in mapping(keys.get("mix"))]:
        yield from _known(path, claim["part"], parts, "part")
    else:
        yield Problem(path, "it needs a workload with a `mix` or a `trace`, at a set load.", at_key=True)


def _goal(goal: Data, workloads: Data) -> Iterator[Problem]:
    metric = goal.get("metric")
    yield from _known(("goal", "metric"), metric, METRICS, "metric")
    yield from _known(("goal", "workload"), goal.get("workload"), workloads, "workload")
    if isinstance(metric, str) and metric in METRICS and not METRICS[metric].can_be_a_goal:
        yield Problem(
            ("goal", "metric"), "a goal is a speed, a latency, a capacity under an SLO, an efficiency or a cost."
        )


def _following(variants: dict[str, Data]) -> Iterator[Problem]:
    measured = [name for name, variant in variants.items() if not variant.keys() & {"run", "from"}]
    for variant in variants.values():
        path = ("variants", variant["written_as"])
        if variant.get("run") != PREVIOUS:
            if "run_count" in variant:
                yield Problem((*path, "run_count"), f"it needs `run: {PREVIOUS}`.", at_key=True)
        elif not measured:
            yield Problem((*path, "run"), "add the variant that is measured in each run.")
        elif "run_variant" in variant:
            yield from _known((*path, "run_variant"), variant["run_variant"], measured, "measured variant")
        elif len(measured) > 1:
            yield Problem(
                (*path, "run"), "several variants are measured. Say whose earlier results with `run_variant`."
            )


def _limit(path: KeyPath, metric: Metric, limit: float) -> Iterator[Problem]:
    """A limit outside the metric's range would decide the claim before anything is measured."""
    if limit < 0:
        yield Problem(path, f"{metric.name} is never below 0.")
    elif metric.is_fraction and limit > 1:
        example = f" For {limit:g}%, write {limit / 100:g}." if limit <= 100 else ""
        yield Problem(path, f"{metric.name} is a fraction, from 0 to 1.{example}")


def _fidelity(checks: Data, baseline: Any, variants: dict[str, Data]) -> Iterator[Problem]:
    keys = mapping(checks.get("fidelity"))
    if "fidelity" in checks and keys.get("reference") is None and baseline is None:
        yield Problem(("checks", "fidelity"), "give `reference`, or the spec's `baseline`.", at_key=True)
    if keys.get("run") is None:  # an earlier run may have had other variants
        yield from _known(("checks", "fidelity", "reference"), keys.get("reference"), variants, "variant")
        if "fidelity" in checks and "from" in variants.get(str(keys.get("reference") or baseline), {}):
            yield Problem(("checks", "fidelity"), "its reference can't come from another report.", at_key=True)


def _retrieval(keys: Data) -> Iterator[Problem]:
    for key in ("lengths", "depths_pct"):
        if keys.get("file") is not None and keys.get(key) is not None:
            message = f"give `file` or `{key}`, not both: the file's prompts are sent as they are."
            yield Problem(("checks", "retrieval", key), message, at_key=True)


def _assumed(path: KeyPath, section: Any, keys: Collection[str]) -> Iterator[Problem]:
    return _all_known((*path, "assumed"), mapping(section).get("assumed"), keys, "key")


def _all_known(path: KeyPath, names: Any, known: Collection[str], noun: str) -> Iterator[Problem]:
    for index, name in enumerate(_list(names)):
        yield from _known((*path, index), name, known, noun)


def _known(path: KeyPath, name: Any, known: Collection[str], noun: str) -> Iterator[Problem]:
    if known and isinstance(name, str) and name not in known:
        yield Problem(path, f"there is no {noun} '{name}'. {suggest(name, known)}")


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
