"""Sums a trace up: as figures that a run may keep, and as lines for its owner's terminal."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from benchproof.measure.prompts.traces.cells import BLANK, Counts, part_name
from benchproof.measure.prompts.traces.columns import WHOLE_ROW
from benchproof.measure.prompts.traces.times import Times
from benchproof.measure.prompts.traces.trace import REST, Trace
from benchproof.record.types import Lengths, TraceShape
from benchproof.text import wording
from benchproof.text.terminal import printable, shortened
from benchproof.text.traces import extent, time_span

_WINDOWS_S = (1, 10, 60, 600)
_FEWEST_IN_A_WINDOW = 10  # on average. With fewer, the peak would show only chance


def shape_of(trace: Trace) -> TraceShape:
    """Of the longest stretch that any of the workload's rounds replays."""
    size = max(map(trace.size, trace.workload.possible_cells("")))
    log, rows = trace.log, trace.rows[:size]
    times_s = None if trace.times_s is None else trace.times_s[:size]
    span_s = None if times_s is None else round(float(times_s[-1]), 6)
    peak_req_s, window_s = _peak(times_s) if times_s is not None and span_s else (None, None)
    sessions, replies = log.sessions[rows], trace.replies(rows)
    return TraceShape(
        requests=size,
        logged=len(trace.rows),
        left_out=len(log.times) - len(trace.rows),
        span_s=span_s,
        mean_req_s=float(f"{(size - 1) / span_s:.6g}") if span_s else None,
        peak_req_s=peak_req_s,
        peak_window_s=window_s,
        prompts=_lengths(log.prompts[rows], "characters" if log.has_bodies else "tokens"),
        replies=_lengths(replies[replies != BLANK], "tokens")
        if trace.uses_logged_replies and (replies != BLANK).any()
        else None,
        sessions=len(np.unique(sessions[sessions != BLANK])),
        parts=_part_sizes(trace, log.parts[rows]),
    )


def trace_lines(trace: Trace, shape: TraceShape) -> Iterator[str]:
    """They name the log's parts, so they are never stored."""
    log, workload = trace.log, trace.workload
    yield f"{log.source.name}: {extent(shape.requests, shape.logged, shape.span_s)}"
    if shape.mean_req_s and shape.peak_req_s:
        mean, peak = wording.rounded(shape.mean_req_s), wording.rounded(shape.peak_req_s)
        yield f"rate: {mean} req/s on average, and {peak} in the busiest {shape.peak_window_s} s"
        if search := workload.search:
            low, high = (wording.rounded(rate / shape.mean_req_s, 2) for rate in (search.min, search.max))
            yield f"search: from {low} to {high} times this pace"
    for name, lengths in (("prompts", shape.prompts), ("replies", shape.replies)):
        if lengths:
            yield f"{name}: median {lengths.median:,} {lengths.unit}, p99 {lengths.p99:,}, longest {lengths.most:,}"
    if shape.sessions:
        yield f"sessions: {shape.sessions:,}, by `{log.columns.session}`"
    if shape.parts:
        names = {label: shortened(printable(log.part_names[place]), 40) for place, label in trace.labels.items()}
        shown = {label: f"{name} as {label}" for label, name in names.items() if name != part_name(label)}
        parts = (f"{shown.get(label, label)} ({count:,})" for label, count in shape.parts.items())
        yield f"parts, by `{log.columns.part}`: {', '.join(parts)}"
    yield from _how_it_was_read(trace, shape)


def _how_it_was_read(trace: Trace, shape: TraceShape) -> Iterator[str]:
    log, columns, workload = trace.log, trace.log.columns, trace.workload
    yield f"times: `{columns.time}`, read as {log.clock.reason if log.clock.unit else 'numbers in any unit'}"
    if log.has_bodies:
        yield f"The log's own prompts are sent{'' if columns.body == WHOLE_ROW else f', from `{columns.body}`'}."
    if trace.spread_over_s:
        yield f"Times are rounded to {time_span(trace.spread_over_s)}, so requests that share one are spread over it."
    if shape.left_out:
        yield f"Left out: {wording.count(shape.left_out, 'row')} with no prompt or no reply."
    if trace.unsent_keys:
        keys = wording.listing((f"`{key}`" for key in sorted(trace.unsent_keys)), 12)
        yield f"Not sent, as the workload sets them or `api: {workload.api}` has none: {keys}."
    if trace.uses_logged_replies and (unknown := int((trace.replies(trace.rows[: shape.requests]) == BLANK).sum())):
        yield f"With no length in the log, {wording.count(unknown, 'request')} may take {workload.reply_tokens} tokens."
    if trace.uses_logged_replies and columns.output_tokens and not workload.ignore_eos:
        yield "A reply may end before its logged length. `ignore_eos: true` forces that length."
    if columns.unused_session:
        yield f"Turns don't wait for each other. For that, give `trace_map: {{session: {columns.unused_session}}}`."


def _peak(times_s: Times) -> tuple[float, int]:
    """The highest rate in a sliding window, and that window's length."""
    span_s = times_s[-1]
    fitting = [window for window in _WINDOWS_S if 4 * window <= span_s] or [_WINDOWS_S[0]]
    window_s = next((one for one in fitting if one * len(times_s) / span_s >= _FEWEST_IN_A_WINDOW), fitting[-1])
    inside = np.searchsorted(times_s, times_s + window_s - 1e-6) - np.arange(len(times_s))
    # A log that is shorter than the window has no stretch that is busier than itself.
    return float(f"{max(inside.max() / window_s, (len(times_s) - 1) / span_s):.6g}"), window_s


def _lengths(lengths: Counts, unit: Literal["tokens", "characters"]) -> Lengths:
    median, p99 = np.percentile(lengths, (50, 99)).tolist()
    return Lengths(median=round(median), p99=round(p99), most=int(lengths.max()), unit=unit)


def _part_sizes(trace: Trace, parts: Counts) -> dict[str, int]:
    sizes = {label: int((parts == place).sum()) for place, label in trace.labels.items()}
    if sizes:
        sizes[REST] = sizes.get(REST, 0) + len(parts) - sum(sizes.values())
    return {label: size for label, size in sizes.items() if size}
