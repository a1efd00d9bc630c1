"""How long a cell would take at the speeds that its report has imported."""

import math
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import numpy as np

from benchproof.record.reader import StoredRun
from benchproof.record.types import Cell, Figure, Round, Settings
from benchproof.spec.workload import Range, Workload


class ImportedSpeeds:
    def __init__(self, runs: list[StoredRun]) -> None:
        replaced = {earlier for run in runs for earlier in run.manifest.replaces}
        self._known = [
            (cell, run.manifest.workloads.get(cell.workload, {}), figures)
            for run in runs
            if run.id not in replaced
            for cell, figures in _results(run)
        ]

    def seconds(self, workload: Workload, cell: Cell) -> float | None:
        """For a closed loop, with its warm-up and with replies at their limit. Another variant's speeds stand in where
        its own are missing."""
        tokens = workload.reply_tokens
        reply = (tokens.min + tokens.max) / 2 if isinstance(tokens, Range) else tokens
        if isinstance(reply, str) or not cell.concurrency:
            return None
        known = [
            (other, each_s)
            for other, asked, figures in self._known
            if _is_alike(workload, cell, other, asked) and (each_s := _request_s(figures, reply, other.concurrency))
        ]
        if not known:
            return None
        own = [(other, each_s) for other, each_s in known if other.variant == cell.variant] or known
        # Only the warm-up's first requests are of full length, and they run alone, or nearly.
        warm_up_s = _at(known, 1) * math.ceil(workload.scripted_warmup / cell.concurrency)
        return workload.requests_at(cell) * workload.mean_turns * _at(own, cell.concurrency) + warm_up_s


def _at(known: list[tuple[Cell, float]], streams: int) -> float:
    """Interpolated on logarithmic scales. Beyond the loads that are known, it is that of the nearest."""
    by_streams = defaultdict(list)
    for cell, seconds in known:
        by_streams[math.log(cell.concurrency or 1)].append(math.log(seconds))
    loads = sorted(by_streams)
    return math.exp(np.interp(math.log(streams), loads, [median(by_streams[load]) for load in loads]))


def _is_alike(workload: Workload, cell: Cell, other: Cell, asked: Settings) -> bool:
    """Of the same lengths where the import states them, and otherwise of the same name."""
    theirs = (other.length or asked.get("input_tokens"), asked.get("output_tokens"))
    ours = (cell.length or workload.input_tokens, workload.reply_tokens)
    agree = [one == own for one, own in zip(theirs, ours, strict=True) if one and own]
    return all(agree) and (len(agree) == 2 or other.workload == cell.workload)


def _request_s(figures: dict[str, float], reply_tokens: float, streams: int | None) -> float | None:
    """The time by which one more request lengthens a round. An open loop doesn't tell."""
    if not streams:
        return None
    if speed := figures.get("output_tok_s"):
        return reply_tokens / speed
    return figures["ttft_p50_ms"] / 1e3 / streams if reply_tokens == 1 and "ttft_p50_ms" in figures else None


def _results(run: StoredRun) -> Iterator[tuple[Cell, dict[str, float]]]:
    for _, round_ in run.rounds():
        yield round_.cell, _recomputed(round_) | _values(round_.figures)
    for _, findings in run.findings():
        yield from ((figure.cell, _values([figure])) for figure in findings.figures if figure.cell)


def _recomputed(round_: Round) -> dict[str, float]:
    span_us = max((request.end_us or 0 for request in round_.requests), default=0)
    tokens = sum(request.output_tokens or 0 for request in round_.requests)
    return {"output_tok_s": tokens * 1e6 / span_us} if span_us else {}


def _values(figures: list[Figure]) -> dict[str, float]:
    return {figure.metric: figure.value for figure in figures if figure.value and figure.label is None}
