"""What a column's name says of its numbers: their unit, and the metric that they may be."""

import re
from difflib import get_close_matches
from functools import lru_cache

from benchproof.metrics import METRICS

_TOKENS, _REQUESTS = "(?:tok|toks|tokens?)", "(?:req|reqs|requests?|queries)"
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
    "latency": "response time",
}
# `latency` comes last, since the others may stand before it.
_FAMILIES = {"ttft": "ttft", "tpot": "tpot", "itl": "itl", "inter": "itl", "e2e": "e2e", "latency": "e2e"}
_STATISTICS = {"avg": "mean", "average": "mean", "median": "p50", "med": "p50"}
_STATISTICS |= {name: name for name in ("mean", "p50", "p90", "p95", "p99")}
_SPREADS = re.compile(
    r"std|stdd?ev|dev|deviation|sd|sigma|var|variance|stderr|sem|cv|ci\d*|iqr|mad|range|jitter|sum"
    r"|min|minimum|max|maximum|peak|best|worst|fastest|slowest"
)
_PERCENTILE = re.compile(r"[pq]\d+(p\d+)?")
_STEMS = {"power": "power_w", "energy": "energy_j", "duration": "duration_s", "goodput": "goodput_req_s"}
_OF_SETTINGS = re.compile(
    r"\b(context|ctx|depth|slots?|parallel|u?batch|bs|threads|layers|ngl|size|len|length|limit|budget|seqs|[tpde]p"
    r"|replicas?|workers|nodes|instances|bits|fraction|top [kp])\b"
    r"|^max (num|tokens|new|running|loras)\b|^(num )?(spec|speculative|draft|scheduler) (tokens|steps?)$"
    r"|^gpu memory utilization$|\bper request$"
)
_OF_RESULTS = {"tps", "throughput", "total", "queue", "used", "usage", "free", "seen", "observed", "actual", "measured"}
_OF_RESULTS |= {"accept", "acceptance", "accepted", "hit", "hits", "effective", "final", "last", "time", "speed"}
_LOAD = re.compile(r"(n |num |number of |concurrent )?(users|clients|streams)|concurrent requests")
_RESULTS = [name for name, metric in METRICS.items() if metric.kind != "count"]


def stated_units(name: str) -> list[str]:
    return _split(name)[0]


def words_of(name: str) -> list[str]:
    """All but its units."""
    return _split(name)[1]


@lru_cache(maxsize=4096)
def names_setting(name: str) -> bool:
    """Whether a column of numbers is named like something that one sets, and does not measure."""
    return not names_result(name) and bool(_OF_SETTINGS.search(" ".join(words_of(name))))


def names_load(name: str) -> bool:
    """Whether it is another word for the concurrency."""
    return bool(_LOAD.fullmatch(" ".join(words_of(name))))


def names_result(name: str) -> bool:
    """Whether it has a unit, a statistic or another word of something measured. A leading `max` is often a limit."""
    units, words = _split(name)
    words = words[1:] if words[:1] == ["max"] else words
    return bool(units or {*_FAMILIES, *_OF_RESULTS}.intersection(words) or any(map(is_statistic, words)))


def is_statistic(word: str) -> bool:
    return word in _STATISTICS or bool(_SPREADS.fullmatch(word) or _PERCENTILE.fullmatch(word))


def names_other_statistic(name: str) -> bool:
    """Whether it is a deviation, an extreme, or a percentile for which benchproof has no metric."""
    return any(is_statistic(word) and word not in _STATISTICS for word in words_of(name))


def names_percentile(name: str) -> bool:
    return any(map(_PERCENTILE.fullmatch, words_of(name)))


def latency_metric(name: str, statistic: str | None = None) -> str | None:
    """`statistic` stands in where the name has none."""
    if names_other_statistic(name):
        return None
    words = _split(name)[1]
    family = next((ours for theirs, ours in _FAMILIES.items() if theirs in words), None)
    statistic = next((_STATISTICS[word] for word in words if word in _STATISTICS), statistic)
    return f"{family}_{statistic}_ms" if family and statistic else None


def near_metric(name: str) -> str | None:
    """The metric that a column of numbers seems to be meant for, though that is not its name."""
    units, words = _split(name)
    if {"slo", "limit", "target", "budget"}.intersection(words):  # these are set, and not measured
        return None
    if names_other_statistic(name):
        return None
    stem = "_".join(word for word in words if word not in _STATISTICS)
    if found := latency_metric(name, "p50") or _STEMS.get(stem):
        return found
    if close := get_close_matches(name, _RESULTS, n=1, cutoff=0.82):
        return close[0]
    if {"throughput", "tps"}.intersection(words) or any("tok/" in unit for unit in units):
        return "req_s" if {"request", "req"}.intersection(words) else "output_tok_s"
    return None


def _with_plain_percentiles(text: str) -> str:
    """`99%`, `99th percentile` and `p99.0` become `p99`, and `p99.9` and `p99_9` become `p99p9`."""
    text = re.sub(
        r"(?<![a-z\d.])(\d+(?:\.\d+)?)(?:%(?:ile)?|(?:th)?[ _]?(?:percentile|pctl)|th(?![a-z]))", r" p\1 ", text
    )
    text = re.sub(r"(?<![a-z\d])(p\d+)[.,]0+(?!\d)", r"\1", text)
    return re.sub(r"(?<![a-z\d])(p\d+)[.,_](\d+)(?![a-z\d])", r"\1p\2", text)


@lru_cache(maxsize=4096)
def _split(name: str) -> tuple[list[str], list[str]]:
    """The units in a name, and its other words."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower().replace("/", " per ")
    text = re.sub(r"[(\[](min|h)[)\]]", lambda match: " minutes " if match[1] == "min" else " hours ", text)
    text = " ".join(re.findall(r"[^\W_]+|%", _with_plain_percentiles(text.replace("'s", ""))))
    for word, phrase in _PHRASES.items():
        text = re.sub(rf"\b(?:{phrase})\b", word, text)
    units = []
    for unit, spelling in _SPELLINGS.items():
        text, count = re.subn(rf"(?<!\S)(?<!per )(?:{spelling})(?!\S)", "", text)
        if count:
            units += [unit]
    return units, text.split()
