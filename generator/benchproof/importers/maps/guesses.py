"""What a column of numbers may be, by its name, and what speaks against that."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from benchproof.importers.facts import canonical, plain_key
from benchproof.importers.parsing.units import convertible
from benchproof.metrics import METRICS
from benchproof.text.column_names import (
    is_statistic,
    latency_metric,
    names_load,
    names_other_statistic,
    stated_units,
    words_of,
)

# Words that leave a name's meaning as it is.
_NEUTRAL = {"result", "results", "metrics", "stats", "summary", "quantiles", "percentiles", "value", "mean", "avg"}
_NEUTRAL |= {"average"}
_OF_LATENCY = {"ttft", "tpot", "itl", "e2e", "latency", "request", "median", "med", "p50", "p90", "p95", "p99"}
_OF_SPEED = {"tps", "throughput", "tok", "token", "tokens", "per", "s", "sec", "speed"}
_OF_OUTPUT = {"output", "out", "agg", "aggregate", "aggregated", "generated"}
# The first of these whose words are in a speed's name tells what it may be.
_SPEEDS = (
    ({"user", "request", "stream"}, "user_tok_s", "one user's speed, if it leaves out the wait for the first token"),
    ({"prefill", "prompt", "input", "pp"}, "prefill_tok_s", "of prompts, which tools time in different ways"),
    ({"total"}, "total_tok_s", "if it counts input and output; if it sums the users' output, it is output_tok_s"),
)
_OF_MEASURES = {*_NEUTRAL, *_OF_LATENCY, *_OF_SPEED, *_OF_OUTPUT, *(word for words, _, _ in _SPEEDS for word in words)}
_OF_MEASURES |= {"time", "to", "first", "end", "inter", "gpu", "power", "rate", "eval", "decode", "generation"}
_OF_MEASURES |= {"queue", "load", "wait", "network", "server", "client", "tokenization", "requests", "req"}
# Names that a well-known tool has given one meaning.
_OF_TOOLS = {
    "output_throughput": "output_tok_s",
    "total_token_throughput": "total_tok_s",
    "request_throughput": "req_s",
    "eval_rate": "user_tok_s",
}
_OF_LAYOUT = {"tensor_parallel", "pp", "dp", "ep", "replicas"}
WHOSE_SPEED = "it may be one user's speed, or count the input too"
_SETTINGS = (
    (r"^(?!.*\b(per|max)\b).*(slots|parallel$|batch size$)", "concurrency", "if so many requests ran at once"),
    (r"^(?!.*\b(max|slot)\b).*\b(context|ctx|depth)\b", "depth", "if each request had so many tokens before it"),
    (r"^tokens per request", "output_tokens", "if each reply had this length"),
)


@dataclass(frozen=True)
class Guess:
    key: str  # a metric, or a fact
    unit: str | None = None
    doubt: str | None = None


def guess_metric(path: str, facts: Collection[str] = (), cell_unit: str | None = None) -> Guess | None:
    """`facts` are the keys that the file has beside it, and `cell_unit` is the one that its cells have."""
    name = plain_key(re.sub(r"\W", " ", path))
    if names_other_statistic(path) and name not in METRICS:
        return None
    if (metric := _OF_TOOLS.get("_".join(words_of(path)))) and stated_units(path) in ([], [METRICS[metric].unit]):
        return Guess(metric)
    if name in METRICS and name not in ("input_tokens", "output_tokens"):
        return Guess(name, "%" if "%" in path and METRICS[name].is_fraction else None)
    if name in ("errors", "failures", "failure_count"):
        return Guess("failed", doubt="if it counts requests")
    if re.fullmatch(r"requests_per_(rep|run|round)|num_requests|num_prompts|request_count", name):
        return Guess("requests", doubt="if each row sent so many")
    named = f"{path} ({cell_unit})" if cell_unit and not stated_units(path) else path
    return _speed(named, facts) or _latency(named) or _power(named)


def renames(keys: Collection[str], own: str, fact: str) -> bool:
    """Whether a file lacks a tool's `own` key for a fact, and seems to have that fact under another."""
    if own in keys:
        return False
    others = (key for key in keys if canonical(key) != fact)
    return any(map(names_load, others)) if fact == "concurrency" else any(_is_guessed(key, fact) for key in others)


def _is_guessed(key: str, fact: str) -> bool:
    return (guess := guess_fact(key)) is not None and guess.key == fact


def is_of_measures(word: str) -> bool:
    """Whether a word of a column's name tells what was measured, and not of which set-up."""
    return word in _OF_MEASURES or is_statistic(word)


def guess_fact(path: str) -> Guess | None:
    """What a setting may be instead."""
    words = " ".join(words_of(path))
    return next((Guess(key, doubt=doubt) for pattern, key, doubt in _SETTINGS if re.search(pattern, words)), None)


def guess_text_fact(path: str) -> Guess | None:
    """What a column of names may be instead."""
    if re.fullmatch(r"(gpu|accelerator|device)( type| name| model)?", " ".join(words_of(path))):
        return Guess("hardware", doubt="if it names the GPU's model")
    return None


def _latency(path: str) -> Guess | None:
    if (metric := latency_metric(path, "mean")) is None:
        return None
    words = set(words_of(path))
    unit = next((unit for unit in stated_units(path) if convertible(unit, "ms")), None)
    if "inter" in words:
        return Guess(metric, unit or "UNIT", "some tools mean tpot by this name: a mean for each request")
    if unit is None:
        return Guess(metric, "UNIT", "its name has no unit")
    no_statistic = None if latency_metric(path) else "its name has no statistic"
    return Guess(metric, unit, _unexplained(words - _OF_LATENCY) or no_statistic)


def _speed(path: str, facts: Collection[str]) -> Guess | None:
    words, units = set(words_of(path)), stated_units(path)
    if unit := next((unit for unit in units if convertible(unit, "req/s")), None):
        return Guess("req_s", None if unit == "req/s" else unit, "if it was measured; if it was offered, it is `rate`")
    unit = next((unit for unit in units if convertible(unit, "tok/s")), None)
    if not (unit or words & {"tps", "throughput"}):
        return None
    doubt = None if unit or "tps" in words else "its name has no unit"
    unit = None if unit == "tok/s" else unit
    for own, metric, why in _SPEEDS:
        if words & own:
            return Guess(metric, unit, why)
    unsaid = None if words & _OF_OUTPUT else WHOSE_SPEED
    doubt = _unexplained(words - _OF_SPEED - _OF_OUTPUT - {"gpu"}) or unsaid or doubt
    if "gpu" not in words:
        return Guess("output_tok_s", unit, doubt)
    if _OF_LAYOUT.intersection(facts) and "gpus" not in facts:
        doubt = doubt or "for one GPU: right if it is divided by all the GPUs, whose number the file does not give"
    return Guess("output_tok_s_per_gpu", unit, doubt)


def _power(path: str) -> Guess | None:
    words = set(words_of(path))
    unit = next((unit for unit in stated_units(path) if convertible(unit, "W")), None)
    if not unit or "power" not in words:
        return None
    return Guess("power_w", unit, _unexplained(words - {"power", "draw", "gpu"}))


def _unexplained(words: set[str]) -> str | None:
    return f"its name also says '{' '.join(sorted(others))}'" if (others := words - _NEUTRAL) else None
