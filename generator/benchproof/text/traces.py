"""Words for a request log's shape, which the plan and the page share."""

from benchproof.text import wording

_UNITS = ((86_400, "days", 2), (3600, "h", 2), (60, "min", 2), (1, "s", 1), (1e-3, "ms", 1))


def time_span(seconds: float) -> str:
    """From milliseconds to days, with two digits."""
    for size, unit, least in _UNITS:
        if seconds >= least * size:
            return f"{wording.rounded(seconds / size, 2)} {unit}"
    return "under 1 ms"


def extent(requests: int, logged: int, span_s: float | None) -> str:
    text = f"{logged:,} request{'' if logged == 1 else 's'}"
    if requests < logged:
        text = f"the first {requests:,} of {text}"
    if span_s is None:
        return text
    return f"{text} over {time_span(span_s)}" if span_s else f"{text} at one time"
