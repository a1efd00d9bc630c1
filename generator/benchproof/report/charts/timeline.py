"""The chart of one round over time."""

from collections.abc import Callable
from statistics import fmean

from benchproof.analysis.reduce.course import Course, Track
from benchproof.analysis.reduce.runs import Result
from benchproof.report.charts.shapes import Chart, Strip, Strips, Tip
from benchproof.report.words import phrases

STRETCHES = 10


def timeline(result: Result, course: Course, title: str, caption: str, look: int) -> Chart:
    reduced = result.reduced
    # Each with how several slices make one figure, and whether a line joins them.
    tracks: list[tuple[str, Track, Callable[[list[float]], float], bool]] = [
        ("Tokens/s", course.tok_s, fmean, True),
        ("Longest wait for a first token, ms, by when it began", course.ttft_ms, max, False),
        ("Open requests", course.open_requests, fmean, True),
        ("Failures", course.failures, sum, False),
        ("Requests in the engine's queue", course.queue_depth, fmean, True),
        ("Power, W", course.power_w, fmean, True),
    ]
    tracks = [track for track in tracks if _known(track[1])]
    spans = [(stall.start_s, stall.start_s + stall.seconds, "stall") for stall in reduced.stalls]
    if course.cold_until_s:
        spans.insert(0, (0, course.cold_until_s, "cold start"))
    tips = []
    for index in range(STRETCHES):
        start, end = (phrases.amount(course.seconds * edge / STRETCHES) for edge in (index, index + 1))
        lines = [f"{start} to {end} s"]
        for label, values, combined, _ in tracks:
            size = len(values) // STRETCHES
            if own := _known(values[index * size : (index + 1) * size]):
                lines.append(f"{label}: {phrases.amount(combined(own))}")
        tips.append(Tip(lines))
    strips = [Strip(label, values, joined) for label, values, _, joined in tracks]
    return Chart(
        "timeline", title, caption, Strips(course.seconds, look, strips, spans, tips), f"Round {result.header.number}"
    )


def _known(values: Track) -> list[float]:
    return [value for value in values if value is not None]
