"""The keys that say what a result is of. `--set`, path patterns, maps and importers all use them."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import msgspec

from benchproof.metrics import METRICS
from benchproof.spec.engine import CEILING_KEYS, Engine
from benchproof.spec.workload import Workload
from benchproof.text.numerals import Mark, describe, is_numeral, read_numeral
from benchproof.text.terminal import without_escapes

Facts = dict[str, Any]

NAMES = ("group", "variant", "workload")
POINT = ("concurrency", "rate", "length", "depth")
OF_ROUND = ("round", "started", "status", "fingerprint", "source", "source_sha256")
OF_RUN = ("credit", "measured_on", "interleaved")
# A key with this prefix describes the workload. Any key that is left describes the engine.
WORKLOAD = "workload."
# A key with this prefix is from an engine's dump of its whole configuration.
REPORTED = "reported."

_NOT_SETTINGS = (*NAMES, *POINT, *OF_ROUND, *OF_RUN)
_WORKLOAD_KEYS = frozenset(Workload.__struct_fields__) - {*_NOT_SETTINGS, "variants", "description", "assumed"}
KNOWN = (*_NOT_SETTINGS, *sorted(_WORKLOAD_KEYS), *Engine.__struct_fields__, "image_digest")

_ALIASES = {
    "engine": "driver",
    "framework": "driver",
    "hw": "hardware",
    "model_id": "model",
    "conc": "concurrency",
    "max_concurrency": "concurrency",
    "request_rate": "rate",
    "engine_version": "version",
    "model_revision": "revision",
    "gpu_count": "gpus",
    "num_gpus": "gpus",
    "tp": "tensor_parallel",
    "tp_size": "tensor_parallel",
    "tensor_parallel_size": "tensor_parallel",
    "enable_prefix_caching": "prefix_caching",
    "dataset_name": "dataset",
    **dict.fromkeys(("isl", "input_len", "random_input_len"), "input_tokens"),
    **dict.fromkeys(("osl", "output_len", "random_output_len"), "output_tokens"),
}
_TEXT = frozenset(
    {*NAMES, "status", "fingerprint", "source", "source_sha256", "credit", "workload.dataset"}
    | {"driver", "model", "version", "revision", "hardware", "image_digest"}
)
_LEAST = {"concurrency": 1, "length": 1, "depth": 0, "round": 0, "gpus": 0}
_LEAST |= {"workload.input_tokens": 0, "workload.output_tokens": 0}
_POSITIVE = frozenset({"rate", "usd_per_gpu_hour", "usd_per_hour"})
_SWITCHES = frozenset({"interleaved", "prefix_caching", "workload.ignore_eos"})
_BOOLEANS = {"true": True, "false": False}
_LOOSE_BOOLEANS = _BOOLEANS | {"yes": True, "no": False, "on": True, "off": False, "1": True, "0": False}
# These say which repeat it was, or where it was kept, and nothing about what was measured.
_BOOKKEEPING = re.compile(
    r"date|time|timestamp|seed|file_?(name|path)?|path|notes?|remarks?|comments?|benchmark_name|id|index|uuid|unnamed:_\d+"
    r"|(run|job|trial|rep|repeat|repetition|iteration|attempt)(_(id|number|index))?"
)
# A tool may list these among a request's fields. They say who serves it, and not what is asked.
_ADDRESS = re.compile(
    r"\.((?:api_|base_|endpoint_)?url|api_(?:base|key)|endpoint|host|port|(?:custom_llm_)?provider(?:\..*)?)$"
)
_SPLIT = re.compile(r"(?<![a-z])tp[-_=]?([1-9]\d{0,2})(?!\d)", re.IGNORECASE)
_UNPRINTED = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")
_COUNTED = re.compile(r"(?<=\d) ?(users?|streams?|clients?|tok(ens?)?|gpus?|req/s|rps|qps)$", re.IGNORECASE)
_LONGEST_NAME = 200
_MOST = 100_000_000


@lru_cache(maxsize=4096)
def plain_key(key: str) -> str:
    """A key without the differences of case and punctuation that people make."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", key).strip().lower()).strip("_")


@lru_cache(maxsize=4096)
def canonical(key: str) -> str:
    name = plain_key(key).removeprefix("engine.")
    name = _ALIASES.get(name, name)
    if name.startswith(WORKLOAD) and (address := _ADDRESS.search(name)):
        return address[1]
    return WORKLOAD + name if name in _WORKLOAD_KEYS else name


def is_known(key: str) -> bool:
    return key.removeprefix(WORKLOAD).partition(".")[0] in KNOWN


@lru_cache(maxsize=4096)
def is_bookkeeping(key: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(key))


def checked_key(key: str) -> str:
    """A key that the user typed. Any name can be a setting, unless it looks like a slip. Raises ValueError."""
    name = canonical(key)
    if is_known(name) or plain_key(key).startswith(("engine.", WORKLOAD)):
        return name
    if name in METRICS:
        raise ValueError("this is a metric, and not a fact about the results. A map reads it under `figures`.")
    if near := get_close_matches(name, (*KNOWN, *_ALIASES), n=1, cutoff=0.8):
        raise ValueError(f"did you mean '{near[0]}'? For a setting of this very name, write engine.{name}.")
    return name


def split_in_name(name: str) -> int | None:
    """The tensor parallelism that a file's name gives, as `tp4` does."""
    sizes = {int(size) for size in _SPLIT.findall(name)}
    return sizes.pop() if len(sizes) == 1 else None


def identity(value: Any) -> str:
    """Text that is equal for equal data, whatever the order of its keys."""
    return msgspec.json.encode(value, order="sorted").decode()


def typed(key: str, value: Any, mark: Mark | None = "point") -> Any:
    """The value in its key's type, or None if it is blank. Raises ValueError."""
    if isinstance(value, str):
        value = printed(value)
    if value is None or value == "":
        return None
    if key in _TEXT:
        return _text(key, value)
    if key in _LEAST or key in _POSITIVE:
        return _quantity(key, value, mark)
    if key in _SWITCHES:
        return switch(value)
    if key in ("started", "measured_on"):
        return _time(key, value)
    return _setting(value, mark)


def printed(text: str) -> str:
    """macOS saves an accent apart from its letter, and a paste from a terminal brings its colours along."""
    return _UNPRINTED.sub("", without_escapes(unicodedata.normalize("NFC", text))).strip()


def engine_facts(facts: Facts) -> Facts:
    return {key: value for key, value in facts.items() if key not in _NOT_SETTINGS and not key.startswith(WORKLOAD)}


def ceiling_facts(facts: Facts, declared: Collection[str]) -> Facts:
    """What the author gives for the ceiling. It describes, and so tells no set-ups apart."""
    return {key: value for key, value in facts.items() if key in declared and key.partition(".")[0] in CEILING_KEYS}


def workload_facts(facts: Facts) -> Facts:
    """The analysis acts on a workload's `search` and `slo`, and another tool's keys of those names only describe."""
    own = {key.removeprefix(WORKLOAD): value for key, value in facts.items() if key.startswith(WORKLOAD)}
    return {f"source_{key}" if key in ("search", "slo") else key: value for key, value in own.items()}


def _text(key: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"expected text, but found {describe(value)}.")
    text = " ".join(str(value).split())
    if key in NAMES and len(text) > _LONGEST_NAME:
        raise ValueError(f"a name has at most {_LONGEST_NAME} characters.")
    if key == "source_sha256" and not re.fullmatch("[0-9a-f]{64}", text := text.lower()):
        raise ValueError(f"expected a SHA-256 of 64 hexadecimal digits, but found {describe(value)}.")
    return text


def _quantity(key: str, value: Any, mark: Mark | None) -> float | None:
    numeral = read_numeral(_COUNTED.sub("", value) if isinstance(value, str) else value, mark)
    if numeral is None:
        return None
    if key in _POSITIVE:
        if numeral.value <= 0:
            raise ValueError(f"expected a number above 0, but found {describe(value)}.")
        return numeral.value
    if not numeral.value.is_integer() or not _LEAST[key] <= numeral.value <= _MOST:
        raise ValueError(f"expected a whole number from {_LEAST[key]} to {_MOST:,}, but found {describe(value)}.")
    return int(numeral.value)


def switch(value: Any) -> bool:
    if (word := str(value).lower()) not in _LOOSE_BOOLEANS:
        raise ValueError(f"expected true or false, but found {describe(value)}.")
    return _LOOSE_BOOLEANS[word]


def _time(key: str, value: Any) -> str | None:
    """A date that isn't ISO 8601 or Unix seconds could be read two ways, so it stays the source's own text."""
    text = str(value)
    with suppress(ValueError, OverflowError, OSError):
        if re.fullmatch(r"\d{10}(\.\d*)?", text):
            moment = datetime.fromtimestamp(float(text), UTC)
        else:
            moment = datetime.fromisoformat(re.sub(r"^(\d{8})-(\d{6})$", r"\1T\2", text))
        exact = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return exact if key == "started" else moment.date().isoformat()
    return None if key == "started" else text


def _setting(value: Any, mark: Mark | None) -> Any:
    """Text that spells a number or a switch equals that number or switch. "0.30" may be a version, so it stays."""
    if isinstance(value, dict):
        return {key: _setting(item, mark) for key, item in value.items()}
    if isinstance(value, list):
        return [_setting(item, mark) for item in value]
    if isinstance(value, str) and value.lower() in _BOOLEANS:
        return _BOOLEANS[value.lower()]
    spells_number = isinstance(value, str) and is_numeral(value) and not re.search(r"^0\d|[eE%]|^\d+\.\d+0$", value)
    if spells_number or (isinstance(value, int | float) and not isinstance(value, bool)):
        with suppress(ValueError):
            if (numeral := read_numeral(value, mark)) and abs(numeral.value) < 2**53:
                return int(numeral.value) if numeral.value.is_integer() else numeral.value
        return str(value)
    return value
