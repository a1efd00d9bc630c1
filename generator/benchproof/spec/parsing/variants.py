"""Expands the variants as written into whole engines, one for each place in a `matrix`."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from benchproof.record.disclosure import Disclosure
from benchproof.record.secrets import SecretFinder
from benchproof.spec.engine import MERGED_KEYS, SECRET_FORMS
from benchproof.spec.fields import Problem
from benchproof.text import wording

MAX_VARIANTS = 5_000
MAX_SETTINGS_MB = 32  # of all variants together: each has its own copy of the defaults
_FINDER = SecretFinder(forms=SECRET_FORMS)  # a name is never masked, so none is made from a secret
COUNTED = {"replicas": "replica", "max_num_seqs": "slot"}  # a title says `2 replicas` for these
_OWN_KEYS = ("title", "description", "run", "run_variant", "run_count", "from")
_OF_A_REAL_SERVER = ("url", "metrics_urls", "up", "down", "api_key_env", "basic_auth_env", "headers")

Data = dict[str, Any]


def expand(data: Data) -> tuple[dict[str, Data], list[Problem]]:
    """The data for each Variant, by name. It bears with data that the schema will refuse."""
    defaults = mapping(data.get("engine"))
    written = mapping(data.get("variants")) or ({"default": {}} if defaults else {})
    variants: dict[str, Data] = {}
    problems = []
    size, shared = 0, len(str(defaults))
    masking = mapping(data.get("masking"))
    finder = SecretFinder(_texts(masking.get("mask")), forms=SECRET_FORMS)
    disclosure = Disclosure.of(_texts(data.get("disclose")), _texts(masking.get("show")))
    matrices = sum("matrix" in mapping(entry) for entry in written.values())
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
        if "from" in own and (clash := next(iter([*axes, *overrides, *own.keys() & {"run", "run_variant"}]), None)):
            message = f"its results and settings come from the other report, so it can't have `{clash}`."
            problems.append(Problem(("variants", key, "from"), message, True))
        family = own.get("title") or (key if matrices > 1 else "")
        for name, place, values in _grid(key, axes, finder, disclosure):
            if name in variants:
                problems.append(Problem(("variants", key), f"two variants would be named '{name}'.", True))
            engine = _merge(defaults, overrides | place)
            variants[name] = {"engine": engine, "written_as": key, "matrix": place, **own}
            if place:
                variants[name]["title"] = f"{family} ({values})" if family else values
    return variants, [*problems, *_shared_titles(variants)]


def _shared_titles(variants: dict[str, Data]) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, variant in variants.items():
        title = str(variant.get("title") or name)
        if owners.setdefault(title, name) != name:
            message = f"'{title}' would stand for both {owners[title]} and {name} on the page. Give another `title`."
            yield Problem(("variants", variant["written_as"]), message, True)


def mapping(value: Any) -> Data:
    return value if isinstance(value, dict) else {}


def _texts(value: Any) -> list[Any]:
    return [*map(str, value)] if isinstance(value, list) else []


def _grid(
    name: str, axes: dict[str, list[Any]], finder: SecretFinder, disclosure: Disclosure
) -> Iterator[tuple[str, Data, str]]:
    """Each combination's name, its values, and those in words."""
    words = {key: _words(key, values, finder, disclosure) for key, values in axes.items()}
    for picks in product(*map(enumerate, axes.values())):
        chosen = dict(zip(axes, picks, strict=True))
        labels = (_label(key, index, value, disclosure) for key, (index, value) in chosen.items())
        title = ", ".join(_in_words(key, value, words[key][index]) for key, (index, value) in chosen.items())
        yield "-".join((name, *labels)), {key: value for key, (_, value) in chosen.items()}, title


def _in_words(key: str, value: Any, shown: str) -> str:
    return wording.count(value, COUNTED[key]) if key in COUNTED and type(value) is int else f"{key}={shown}"


def _words(key: str, values: list[Any], finder: SecretFinder, disclosure: Disclosure) -> list[str]:
    """Values that are long, alike in words or not to be shown go by their numbers."""
    texts = [*map(wording.setting, values)]
    hidden = (
        finder.find(value, key)
        or disclosure.hides(key, value)
        or (isinstance(value, dict | list) and "/" in str(value))
        for value in values
    )
    if len(set(texts)) < len(texts) or not all(0 < len(text) <= 40 for text in texts) or any(hidden):
        return [f"#{number}" for number in range(1, len(values) + 1)]
    return texts


def _label(key: str, index: int, value: Any, disclosure: Disclosure) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "on", False: "off", None: "none"}[value]
    if (
        isinstance(value, dict | list)
        or len(str(value)) > 40
        or _FINDER.find(value, key)
        or disclosure.hides(key, value)
    ):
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
    real = ("power_exporter", *(_OF_A_REAL_SERVER if engine.get("url") else ()))
    return {key: value for key, value in engine.items() if key not in real}
