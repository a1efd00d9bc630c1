"""One request's latencies, and whether they meet an SLO. The search and the analysis must judge alike."""

from collections.abc import Mapping, Sequence
from typing import Protocol


class Timed(Protocol):
    @property
    def failure(self) -> str | None: ...
    @property
    def ttft_us(self) -> int | None: ...
    @property
    def e2e_us(self) -> int | None: ...
    @property
    def events(self) -> int | None: ...
    @property
    def output_tokens(self) -> int | None: ...


def tpot_us(request: Timed) -> float | None:
    if request.ttft_us is None or request.e2e_us is None or (request.output_tokens or 0) < 2:
        return None
    if request.events is not None and request.events < 2:
        return None
    return (request.e2e_us - request.ttft_us) / ((request.output_tokens or 0) - 1)


def count_within(requests: Sequence[Timed], slo: Mapping[str, float]) -> int | None:
    """The valid requests that met every limit. None if a latency that the SLO names was not measured."""
    met = 0
    for request in requests:
        if request.failure is None:
            # A reply of one token or one event kept nobody waiting between tokens.
            at_once = 1 in (request.output_tokens, request.events)
            found = {
                "ttft_ms": request.ttft_us,
                "tpot_ms": 0 if at_once else tpot_us(request),
                "e2e_ms": request.e2e_us,
            }
            verdicts = [value <= limit * 1e3 for name, limit in slo.items() if (value := found.get(name)) is not None]
            if len(verdicts) < len(slo):
                return None
            met += all(verdicts)
    return met
