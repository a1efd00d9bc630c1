"""What a column of numbers may be, by its name, and what speaks against that."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from benchproof.importers.facts import plain_key
from benchproof.importers.parsing.column_names import latency_metric, stated_units, words_of
from benchproof.importers.parsing.units import convertible
from benchproof.metrics import METRICS

# Words that leave a name's meaning as it is.
_NEUTRAL = {"result", "results", "metrics", "stats", "summary", "quantiles", "percentiles", "value", "mean", "avg"}
_OF_LATENCY = {"ttft", "tpot", "itl", "e2e", "latency", "request", "median", "p50", "p90", "p95", "p99"}
_OF_SPEED = {"tps", "throughput", "tok", "token", "tokens", "per", "s", "sec"}
_OF_OUTPUT = {"output", "out", "agg", "aggregate", "aggregated", "generated"}
# The first of these whose words are in a speed's name tells what it may be.
_SPEEDS = (
    ({"user", "request", "stream"}, "user_tok_s", "one user's speed, if it leaves out the wait for the first token"),
    ({"prefill", "prompt", "input", "pp"}, "prefill_tok_s", "of prompts, which tools time in different ways"),
    ({"total"}, "total_tok_s", "if it counts input and output; if it sums the users' output, it is output_tok_s"),
)
_OF_LAYOUT = {"tensor_parallel", "pp", "dp", "ep", "replicas"}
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


def guess_metric(path: str, facts: Collection[str] = ()) -> Guess | None:
    """`facts` are the keys that the file has beside it."""
    name = plain_key(re.sub(r"\W", " ", path))
    if name in METRICS and name not in ("input_tokens", "output_tokens"):
        return Guess(name, "%" if "%" in path and METRICS[name].is_fraction else None)
    if name in ("errors", "failures"):
        return Guess("failed", doubt="if it counts requests")
    if re.fullmatch(r"requests_per_(rep|run|round)|num_requests", name):
        return Guess("requests", doubt="if each row sent so many")
    return _speed(path, facts) or _latency(path)


def guess_fact(path: str) -> Guess | None:
    """What a setting may be instead."""
    words = " ".join(words_of(path))
    return next((Guess(key, doubt=doubt) for pattern, key, doubt in _SETTINGS if re.search(pattern, words)), None)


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
    unsaid = None if words & _OF_OUTPUT else "it may be one user's speed, or count the input too"
    doubt = _unexplained(words - _OF_SPEED - _OF_OUTPUT - {"gpu"}) or unsaid or doubt
    if "gpu" not in words:
        return Guess("output_tok_s", unit, doubt)
    if _OF_LAYOUT.intersection(facts) and "gpus" not in facts:
        doubt = doubt or "for one GPU: right if it is divided by all the GPUs, whose number the file does not give"
    return Guess("output_tok_s_per_gpu", unit, doubt)


def _unexplained(words: set[str]) -> str | None:
    return f"its name also says '{' '.join(sorted(others))}'" if (others := words - _NEUTRAL) else None
