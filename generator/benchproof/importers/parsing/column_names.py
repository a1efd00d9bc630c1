"""What a column's name says of its numbers: their unit, and the metric that they may be."""

import re
from difflib import get_close_matches
from functools import lru_cache

from benchproof.metrics import METRICS

_TOKENS, _REQUESTS = "(?:tok|toks|tokens?)", "(?:req|reqs|requests?)"
_SECOND, _MINUTE = "(?:s|secs?|seconds?)", "(?:mins?|minutes?)"
# Longer spellings come first, and use up their words. A bare `min` is more often a minimum.
_SPELLINGS = {
    "tok/s/kW": f"{_TOKENS} (?:per )?{_SECOND} per kw",
    "tok/J": f"{_TOKENS} (?:per )?{_SECOND} per (?:w|watt)|{_TOKENS} per (?:j|joule)",
    "ktok/s": f"k ?{_TOKENS} (?:per )?{_SECOND}",
    "tok/s": f"(?:{_TOKENS}|t) per {_SECOND}|toks? {_SECOND}",
    "tok/min": f"{_TOKENS} per {_MINUTE}|tpm",
    "tok/ms": f"{_TOKENS} per ms",
    "req/s": f"{_REQUESTS} per {_SECOND}|req s|rps|qps",
    "req/min": f"{_REQUESTS} per {_MINUTE}|rpm",
    "ns": "ns|nanos|nanoseconds?",
    "us": "us|usecs?|[µμ]s|micros|microseconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "s": _SECOND,
    "min": "mins|minutes",
    "h": "hours|hrs",
    "kW": "kw|kilowatts?",
    "mW": "mw|milliwatts?",
    "W": "watts|w$",
    "mJ": "mj|millijoules?",
    "J": "joules|j$",
    "%": "%|pct|percent|percentage",
}
_PHRASES = {
    "ttft": "time to first token|first token (?:latency|time)",
    "tpot": "time per output token",
    "e2e": "end to end|e2el",
}
# `latency` comes last, since the others may stand before it.
_FAMILIES = {"ttft": "ttft", "tpot": "tpot", "itl": "itl", "inter": "itl", "e2e": "e2e", "latency": "e2e"}
_STATISTICS = {"avg": "mean", "median": "p50"} | {name: name for name in ("mean", "p50", "p90", "p95", "p99")}
_STEMS = {"power": "power_w", "energy": "energy_j", "duration": "duration_s", "goodput": "goodput_req_s"}
_OF_SETTINGS = re.compile(
    r"\b(context|ctx|depth|slots?|parallel|batch|threads|layers|ngl|size|len|length|limit|budget|seqs|[tpde]p)\b"
    r"|^max |\bper request$"
)
_RESULTS = [name for name, metric in METRICS.items() if metric.kind != "count"]


def stated_units(name: str) -> list[str]:
    return _split(name)[0]


def words_of(name: str) -> list[str]:
    """All but its units."""
    return _split(name)[1]


@lru_cache(maxsize=4096)
def names_setting(name: str) -> bool:
    """Whether a column of numbers is named like something that one sets, and does not measure."""
    units, words = _split(name)
    is_measured = units or {*_STATISTICS, *_FAMILIES, "std", "tps", "peak", "total"}.intersection(words)
    return not is_measured and bool(_OF_SETTINGS.search(" ".join(words)))


def latency_metric(name: str, statistic: str | None = None) -> str | None:
    """`statistic` stands in where the name has none."""
    words = _split(name)[1]
    family = next((ours for theirs, ours in _FAMILIES.items() if theirs in words), None)
    statistic = next((_STATISTICS[word] for word in words if word in _STATISTICS), statistic)
    return f"{family}_{statistic}_ms" if family and statistic else None


def near_metric(name: str) -> str | None:
    """The metric that a column of numbers seems to be meant for, though that is not its name."""
    units, words = _split(name)
    if {"slo", "limit", "target", "budget"}.intersection(words):  # these are set, and not measured
        return None
    stem = "_".join(word for word in words if word not in _STATISTICS)
    if found := latency_metric(name, "p50") or _STEMS.get(stem):
        return found
    if close := get_close_matches(name, _RESULTS, n=1, cutoff=0.82):
        return close[0]
    if {"throughput", "tps"}.intersection(words) or any("tok/" in unit for unit in units):
        return "req_s" if {"request", "req"}.intersection(words) else "output_tok_s"
    return None


def _split(name: str) -> tuple[list[str], list[str]]:
    """The units in a name, and its other words."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower().replace("/", " per ")
    text = re.sub(r"[(\[](min|h)[)\]]", lambda match: " minutes " if match[1] == "min" else " hours ", text)
    text = " ".join(re.findall(r"[^\W_]+|%", re.sub(r"'s\b|(?<=\d)%", "", text)))
    for word, phrase in _PHRASES.items():
        text = re.sub(rf"\b(?:{phrase})\b", word, text)
    units = []
    for unit, spelling in _SPELLINGS.items():
        text, count = re.subn(rf"(?<!\S)(?<!per )(?:{spelling})(?!\S)", "", text)
        if count:
            units += [unit]
    return units, text.split()
