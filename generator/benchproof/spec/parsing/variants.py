"""Expands the variants as written into whole engines, one for each place in a `matrix`."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from benchproof.record.secrets import SecretFinder
from benchproof.spec.engine import MERGED_KEYS, SECRET_FORMS
from benchproof.spec.fields import Problem

MAX_VARIANTS = 5_000
MAX_SETTINGS_MB = 32  # of all variants together: each has its own copy of the defaults
_FINDER = SecretFinder(forms=SECRET_FORMS)  # a name is never masked, so none is made from a secret
_OWN_KEYS = ("description", "run", "run_variant")

Data = dict[str, Any]


def expand(data: Data) -> tuple[dict[str, Data], list[Problem]]:
    """The data for each Variant, by name. It bears with data that the schema will refuse."""
    defaults = mapping(data.get("engine"))
    written = mapping(data.get("variants")) or ({"default": {}} if defaults else {})
    variants: dict[str, Data] = {}
    problems = []
    size, shared = 0, len(str(defaults))
    for key, entry in written.items():
        overrides = dict(mapping(entry))
        axes = {k: v for k, v in mapping(overrides.pop("matrix", None)).items() if isinstance(v, list)}
        count = math.prod(map(len, axes.values()))
        if len(variants) + count > MAX_VARIANTS:
            problems.append(Problem(("variants", key), f"over the limit of {MAX_VARIANTS:,} variants.", True))
            break
        if (size := size + count * (shared + len(str(overrides)))) > MAX_SETTINGS_MB * 2**20:
            problems.append(Problem(("variants", key), f"over the limit of {MAX_SETTINGS_MB} MB of settings.", True))
            break
        problems += [
            Problem(("variants", key, axis), "this key is in the matrix too. Keep one.", True)
            for axis in axes.keys() & overrides.keys()
        ]
        own = {name: overrides.pop(name) for name in _OWN_KEYS if name in overrides}
        for name, place in _grid(key, axes):
            if name in variants:
                problems.append(Problem(("variants", key), f"two variants would be named '{name}'.", True))
            engine = _merge(defaults, overrides | place)
            variants[name] = {"engine": engine, "written_as": key, "matrix": place, **own}
    return variants, problems


def mapping(value: Any) -> Data:
    return value if isinstance(value, dict) else {}


def _grid(name: str, axes: dict[str, list[Any]]) -> Iterator[tuple[str, Data]]:
    for picks in product(*map(enumerate, axes.values())):
        place = dict(zip(axes, (value for _, value in picks), strict=True))
        yield "-".join((name, *(_label(key, *pick) for key, pick in zip(axes, picks, strict=True)))), place


def _label(key: str, index: int, value: Any) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "on", False: "off", None: "none"}[value]
    if isinstance(value, dict | list) or len(str(value)) > 40 or _FINDER.find(value, key):
        return str(index + 1)
    return str(value)


def _merge(defaults: Data, overrides: Data) -> Data:
    merged = {k: mapping(defaults.get(k)) | mapping(overrides[k]) for k in MERGED_KEYS if k in overrides}
    engine = defaults | overrides | merged
    if isinstance(driver := engine.get("driver"), str):
        engine["driver"] = driver.lower()
    return _detached(engine) if engine.get("driver") == "sim" else engine


def _detached(engine: Data) -> Data:
    """A simulation starts its own server, and must neither load a real one nor report its power."""
    real = ("power_exporter", "url", "api_key_env", "headers") if engine.get("url") else ("power_exporter",)
    return {key: value for key, value in engine.items() if key not in real}
