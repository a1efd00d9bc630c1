"""Finds the spec's keys among a server's flags, by running its driver backwards.

A key is guessed from the flags, and kept only if the driver then writes exactly those flags. So a key never adds a flag
or changes a value, and this module needs no table of its own.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import product

import msgspec

from benchproof.convert.commands.arguments import Argument, json_object, read_arguments
from benchproof.engines.deploy.launch_keys import launch_problems
from benchproof.engines.driver import Driver
from benchproof.engines.flags import flag_names
from benchproof.engines.registry import make_driver
from benchproof.engines.weights import is_path
from benchproof.spec.engine import Engine
from benchproof.spec.parsing.variants import Data

_SWITCHES = [{key: on} for key in ("prefix_caching", "continuous_batching") for on in (True, False)]
_METHODS = ("ngram", "draft", "mtp", "eagle3")
_OF_TEXT = ("revision", "dtype")
_COUNT = re.compile(r"(\d{1,12}(?:\.\d{1,6})?)(k|K|Ki|m)?", re.ASCII)
# vLLM's and SGLang's suffixes. They disagree on `M`, so a value with that stays in `args`.
_UNITS = {None: 1, "k": 1000, "K": 1024, "Ki": 1024, "m": 10**6}


def count(text: str) -> int | None:
    """`32k` is 32,000, and `32K` is 32,768."""
    match = _COUNT.fullmatch(text)
    return int(Decimal(match[1]) * _UNITS[match[2]]) if match and (match[2] or "." not in text) else None


def driver_spellings(name: str) -> dict[str, str]:
    """Each flag that the driver may write, and its aliases."""
    base = {"driver": name, "model": "org/model"}
    driver = _driver(base)
    samples: list[Data] = [*_SWITCHES, {"speculative": {"method": "draft", "model": "./draft", "tokens": 1}}]
    written = (argument.flag for keys in samples for argument in _written(_driver(base | keys), {}))
    return {flag: flag for flag in (*written, *flag_names(driver.key_flags.values()))} | driver.aliases


def portable_keys(
    base: Data, given: list[Argument], spellings: Mapping[str, str], local_drafts: bool
) -> tuple[Data, list[Argument]]:
    """The keys, and the flags that have none. `base` has the driver and the model."""
    finder = _Finder(base, given, spellings)
    for key, flag in _driver(base).key_flags.items():
        values = finder.values(re.escape(*flag_names([flag])))
        finder.take({key: value if key in _OF_TEXT else count(value)} for value in values)
    slots = finder.keys.get("max_num_seqs", 1)
    # llama.cpp's slots divide the context, unless they share it.
    if slots == 1 or not any(one.flag in ("-kvu", "--kv-unified") for one in given):
        finder.take({"max_model_len": (count(value) or 0) // slots} for value in finder.values("--ctx-size"))
    for switch in _SWITCHES:
        finder.take(iter([switch]))
    guesses = (
        speculation
        for speculation in _speculations(finder)
        if local_drafts or not is_path(str(speculation.get("model")))
    )
    finder.take({"speculative": one} for one in guesses)
    return finder.keys, finder.rest


class _Finder:
    def __init__(self, base: Data, given: list[Argument], spellings: Mapping[str, str]) -> None:
        self.keys: Data = {}
        self.rest = given
        self._base, self._spellings = base, spellings

    def values(self, pattern: str) -> list[str]:
        """The last value of each flag that fits."""
        last = {one.flag: one.values for one in self.rest if re.fullmatch(pattern, one.flag)}
        return [values[0] for values in last.values() if len(values) == 1]

    def take(self, guesses: Iterator[Data]) -> None:
        """Keeps the first of the guesses that stand for the most flags."""
        fitting = [(guess, rest) for guess in guesses if (rest := self._without(guess)) is not None]
        if fitting:
            guess, self.rest = min(fitting, key=lambda pair: len(pair[1]))
            self.keys |= guess

    def _without(self, guess: Data) -> list[Argument] | None:
        """The flags that are left once the guess stands for its own. None if it is wrong."""
        keys = self._base | self.keys
        with suppress(msgspec.ValidationError, KeyError):
            before = _written(_driver(keys), self._spellings)
            added = [one for one in _written(_driver(keys | guess), self._spellings) if one not in before]
            rest = [one for one in self.rest if one.flag not in {own.flag for own in added}]
            # A driver leaves some flags out if `args` has them.
            driver = _driver(keys | guess | {"args": [word for one in rest for word in one.words]})
            given = {one.flag: _meaning(one) for one in self.rest}
            if added and all(given.get(one.flag) == _meaning(one) for one in added):
                return None if any(launch_problems(driver)) else rest
        return None


def _speculations(finder: _Finder) -> Iterator[Data]:
    for text in finder.values("--speculative-config"):
        with suppress(ValueError, KeyError):
            options = json_object(text)
            names = {"tokens": "num_speculative_tokens", "model": "model", "revision": "revision"}
            own = {key: options.pop(name) for key, name in names.items() if name in options}
            for method in (*_METHODS, options.pop("method")):
                yield {"method": method, **own} | ({"options": options} if options else {})
    methods = [name.lower() for name in finder.values("--speculative-algorithm|--spec-type")]
    models = finder.values("--speculative-draft-model-path|--spec-draft-(model|hf)")
    lengths = map(count, finder.values(r"--speculative-num-draft-tokens|--spec-draft-n-max|--spec-.*-size-m"))
    tokens = [length - less for length in lengths if length for less in (0, 1)]  # SGLang counts one more
    for method, length, model in product([*_METHODS, *methods] if methods else [], [None, *tokens], [None, *models]):
        yield {key: value for key, value in {"method": method, "tokens": length, "model": model}.items() if value}


def _driver(keys: Data) -> Driver:
    return make_driver(msgspec.convert(keys, Engine))


def _written(driver: Driver, spellings: Mapping[str, str]) -> list[Argument]:
    return [argument for argument in read_arguments(driver.command(0), spellings, abbreviates=False) if argument.flag]


def _meaning(argument: Argument) -> list[object]:
    """Its values, so that `8k` equals `8000`, `eagle` equals `EAGLE`, and the order of JSON's keys is of no account."""

    def meaning(value: str) -> object:
        with suppress(ValueError):
            return json_object(value)
        return count(value) or value.lower()

    return [*map(meaning, argument.values)]
