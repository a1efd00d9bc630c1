"""AIPerf's `server_metrics_export.json`, which has what it read from the engine's page of metrics.

Its `metrics` are those of the profiling phase. The warm-up's stand under another key, and are not read.
"""

from collections.abc import Iterator
from dataclasses import replace

from benchproof.engines.driver import Counters
from benchproof.engines.drivers.sglang import SglangDriver
from benchproof.engines.drivers.vllm import VllmDriver
from benchproof.engines.prometheus import is_miscounted, joined, selector
from benchproof.importers import Entry, Row
from benchproof.importers.formats.companions import companion
from benchproof.importers.parsing.units import make_figure
from benchproof.record.types import Figure
from benchproof.spec.engine import Engine
from benchproof.text.numerals import Numeral

_DRIVERS = {"vllm": VllmDriver, "sglang": SglangDriver}
_TIMES = ("server_queue_ms", "server_prefill_ms", "server_decode_ms")


def read_server_metrics(export: Entry) -> Row:
    """It has no figure if the engine is another."""
    metrics = export.child("metrics")
    engine = next((name for name in _DRIVERS if any(key.startswith(f"{name}:") for key in metrics.fields)), None)
    if engine is None:
        return companion()
    driver = _DRIVERS[engine](Engine(driver=engine))
    counters = driver.counters or Counters()
    listed = (name for name in counters.names if _values(metrics, selector(name)[0], _statistic(name)))
    counts = driver.interpret({name: sum(_values(metrics, name, _statistic(name))) for name in listed}, cut=False)
    phase = export.child("summary", "phase_time_ranges", "profiling")
    seconds = ((phase.number("end_ns") or 0) - (phase.number("start_ns") or 0)) / 1e9
    values = dict(_counted(counters, counts, seconds)) | dict(_sampled(counters, metrics, seconds))
    if {"server_prefill_ms", "server_decode_ms"} <= values.keys():
        values.pop("running_batch", None)  # those times give it exactly
    finished = round(counts.get(counters.finished or "", 0))
    with export.reading("metrics"):
        return companion(
            figures=[
                make_figure(metric, Numeral(value), samples=finished if metric in _TIMES else None)
                for metric, value in values.items()
            ]
        )


def with_server_metrics(result: Row, server: Row) -> Row:
    """The engine's times are kept only if it counted these requests, and no others."""
    completed = result.value("completed") or sum(request.failure is None for request in result.requests)
    finished = next((figure.samples for figure in server.figures if figure.samples), completed)
    if not is_miscounted(finished, completed):
        return replace(result, figures=result.figures + server.figures)
    note = (
        f"In {server.file} the engine counted {finished:,.0f} requests, and AIPerf {completed:,.0f}, "
        "so the engine's times are left out."
    )
    others: list[Figure] = [figure for figure in server.figures if figure.metric not in _TIMES]
    return replace(result, figures=result.figures + others, notes=[*result.notes, note])


def _counted(counters: Counters, counts: dict[str, float], seconds: float) -> Iterator[tuple[str, float]]:
    if finished := counts.get(counters.finished or ""):
        for metric, name in zip(_TIMES, (counters.waited_s, counters.prefill_s, counters.decode_s), strict=True):
            if name in counts:
                yield metric, 1000 * counts[name] / finished
    if counters.waited_s in counts and seconds > 0:
        yield "queue_depth", counts[counters.waited_s] / seconds  # by Little's law, where no gauge gives it
    if counters.preemptions in counts:
        yield "preemptions", counts[counters.preemptions]
    if queried := counts.get(counters.prefix_queries or ""):
        yield "prefix_hit_rate", counts.get(counters.prefix_hits or "", 0) / queried


def _sampled(counters: Counters, metrics: Entry, seconds: float) -> Iterator[tuple[str, float]]:
    """AIPerf samples on for a while after the last reply. That idle time is taken out of each mean."""
    stretch = max(1, _sampled_seconds(counters, metrics) / seconds) if seconds > 0 else 1
    gauges = {"running_batch": counters.running, "kv_usage": counters.kv_usage, "queue_depth": counters.waiting}
    for metric, name in gauges.items():
        means, lows, highs = (_values(metrics, name, key) if name else [] for key in ("avg", "min", "max"))
        if means and highs:
            mean, idle, most = (joined(values, is_share=metric == "kv_usage") for values in (means, lows, highs))
            yield metric, min(most, idle + (mean - idle) * stretch)
            if metric == "kv_usage" or len(highs) == 1:  # several servers need not peak together
                yield f"{metric}_max", most


def _sampled_seconds(counters: Counters, metrics: Entry) -> float:
    counts, rates = (_values(metrics, counters.finished or "", key) for key in ("count", "count_rate"))
    return sum(counts) / sum(rates) if sum(rates) else 0


def _statistic(name: str) -> str:
    ending = selector(name)[0].rpartition("_")[2]
    return ending if ending in ("sum", "count") else "total"


def _values(metrics: Entry, name: str, statistic: str) -> list[float]:
    """One for each of its series. AIPerf names a counter or a histogram without its samples' ending."""
    sample, label, wanted = selector(name)
    stem, _, ending = sample.rpartition("_")
    family = metrics.child(stem if ending in ("total", "sum", "count") and metrics.has(stem) else sample)
    series = (one for one in family.children("series") if not label or one.child("labels").get(label) == wanted)
    return [value for one in series if (value := one.child("stats").number(statistic)) is not None]
