"""Numbers and lists as they stand in sentences and tables."""

import json
import math
from collections.abc import Iterable
from typing import Any

from benchproof.metrics import METRICS

MISSING = "–"
GROUPED_FROM = 10_000


def number(value: float | None, metric: str = "", resolution: float | None = None) -> str:
    return fixed(value, decimals(value or 0, metric, resolution))


def decimals(value: float, metric: str = "", resolution: float | None = None) -> int:
    """About four significant digits, two decimals for a token rate, and no more than its source printed."""
    known, size = METRICS.get(metric), abs(value)
    if (
        size >= 10_000
        or size == 0
        or (float(value).is_integer() and (not known or known.kind in ("count", "capacity")))
    ):
        return 0
    wanted = (2 if size < 1 else 3) - math.floor(math.log10(size))
    if known and size >= 1 and known.unit in ("tok/s", "ms"):
        wanted = 2 if known.unit == "tok/s" else min(wanted, 2)
    return max(0, min(wanted, round(-math.log10(resolution))) if resolution else wanted)


def fixed(value: float | None, places: int, grouped: bool = False) -> str:
    if value is None:
        return MISSING
    if places > 7 or abs(value) >= 1e15:
        return f"{value:.1e}"
    return f"{value:,.{places}f}" if grouped or abs(value) >= GROUPED_FROM else f"{value:.{places}f}"


def quantity(value: float | None, metric: str, resolution: float | None = None) -> str:
    unit = METRICS[metric].unit if metric in METRICS and value is not None else ""
    return f"{number(value, metric, resolution)} {unit}".strip()


def percent(change: float) -> str:
    return f"{change:+.1f}%" if abs(change) < 10_000 else f"{change:+.2g}%"


def interval(low: float, high: float) -> str:
    return f"{percent(low)} to {percent(high)}"


def title(metric: str) -> str:
    """A metric's title for the middle of a sentence."""
    return lowered(METRICS[metric].title if metric in METRICS else metric)


def lowered(text: str) -> str:
    """Without its capital, unless it starts with an abbreviation."""
    return text if text[:2].isupper() and text[1:2] != " " else text[:1].lower() + text[1:]


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    """A user's words, with a full stop if they lack one."""
    return text if text.endswith((".", "!", "?")) else f"{text}."


def count(amount: float, noun: str) -> str:
    digits = fixed(amount, 0, grouped=True) if float(amount).is_integer() else number(amount)
    return f"{digits} {noun}" + ("" if amount == 1 else "es" if noun.endswith("ch") else "s")


def span(values: Iterable[float], places: int = 0) -> str:
    ordered = sorted(values)
    low, high = fixed(ordered[0], places), fixed(ordered[-1], places)
    return low if low == high else f"{low} to {high}"


def listing(items: Iterable[object], most: int = 4) -> str:
    """`a, b and c`, with repeats dropped and a long list cut short."""
    words = list(dict.fromkeys(map(str, items)))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def setting(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "not set", True: "on", False: "off"}[value]
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        return (" " if all(isinstance(item, str) for item in value) else ", ").join(map(str, value))
    if isinstance(value, dict):
        return ", ".join(f"{key}: {setting(item)}" for key, item in value.items())
    if isinstance(value, float):
        return f"{value:.12g}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value)


def rounded(value: float, digits: int = 3) -> str:
    """So many significant digits, and every digit before the point."""
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value) or 1)))}f}"


def duration(ms: float | None, digits: int = 2) -> str:
    if ms is None:
        return MISSING
    if ms < (500 if digits < 3 else 999.5):
        return f"{rounded(ms, digits)} ms"
    return f"{rounded(ms / 1e3, digits)} s" if ms < 100_000 else f"{rounded(ms / 60e3, digits)} min"


def change(pct: float) -> str:
    """For a sentence: `2.3×`, `+14%`, `+1.4%`."""
    return f"{rounded(1 + pct / 100, 2)}×" if pct >= 99.5 else f"{pct:+.0f}%" if abs(pct) >= 9.95 else f"{pct:+.1f}%"


def change_range(low: float, high: float) -> str:
    """Both ends in one form, and rounded as `change` rounds the value between them."""
    if high >= 99.5:
        return " to ".join(f"{rounded(1 + end / 100, 2)}×" for end in (low, high))
    return f"{change(low)} to {change(high)}"


def share(part: float) -> str:
    """It is never rounded to all or to none."""
    places = next((n for n in range(4) if 0 < round(part * 100, n) < 100), 0)
    return f"{part:.{max(places, 1) if 0 < part < 0.1 else places}%}"


def level(confidence: float) -> str:
    """`95%`, `98.75%`. It is never rounded to 100%."""
    return f"{round(confidence * 100, max(2, math.ceil(-math.log10(1 - confidence)))):.10g}%"
