"""A round's energy, mean power and throttling, from readings that span it."""

from collections.abc import Iterator

import numpy as np

from benchproof.measure.telemetry.readings import Reading, Readings, Window
from benchproof.record.types import Figure

# GPUs refresh their meters about ten times a second.
SHORTEST_S = 0.5
LONGEST_GAP_S = 15


def power_figures(taken: Readings, window: Window, source: str) -> Iterator[Figure]:
    readings = [reading for reading in (taken.before, *taken.during, taken.after) if reading]
    seconds = window[1] - window[0]
    if reason := _why_not(readings, window, taken.error):
        yield Figure(metric="power_w", value=None, source=source, note=f"Power could not be read: {reason}.")
        return
    counted = _counted_joules(readings, window)
    joules = counted or _integrated_joules(readings, window)
    if not joules:
        note = f"Power could not be read: {taken.error or 'the meter gave nothing'} for the whole round or a part."
        yield Figure(metric="power_w", value=None, source=source, note=note)
        return
    steady = not counted and len({reading.values.get("watts") for reading in readings}) == 1
    stale = "Every power reading was the same, so the source may refresh too seldom for this round." if steady else None
    yield Figure(metric="power_w", value=joules / seconds, source=source, samples=len(readings), note=stale)
    yield Figure(metric="energy_j", value=joules, source=source, samples=len(readings))


def throttling_figures(taken: Readings, window: Window, source: str) -> Iterator[Figure]:
    for metric in ("throttled_share", "power_capped_share"):
        if shares := taken.within(window, metric):
            yield Figure(metric=metric, value=float(np.mean(shares)), source=source, samples=len(shares))


def _why_not(readings: list[Reading], window: Window, error: str | None) -> str | None:
    if not readings or readings[0].time > window[0] or readings[-1].time < window[1]:
        return error or "the readings don't span the round"
    return f"the round was shorter than {SHORTEST_S:g} s" if window[1] - window[0] < SHORTEST_S else None


def _counted_joules(readings: list[Reading], window: Window) -> float | None:
    """None if the counter is missing or was reset."""
    totals = np.array([reading.values.get("joules", np.nan) for reading in readings])
    if not np.all(np.diff(totals) >= 0):
        return None
    start, end = np.interp(window, [reading.time for reading in readings], totals)
    return float(end - start)


def _integrated_joules(readings: list[Reading], window: Window) -> float | None:
    """Trapezoids, interpolated at the window's edges. None if too much would be guessed."""
    times = [reading.time for reading in readings if "watts" in reading.values]
    watts = [reading.values["watts"] for reading in readings if "watts" in reading.values]
    knots = [window[0], *(time for time in times if window[0] < time < window[1]), window[1]]
    if not times or max(np.diff(knots)) > LONGEST_GAP_S:
        return None
    return float(np.trapezoid(np.interp(knots, times, watts), knots))
