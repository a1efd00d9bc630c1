"""Reduces a stored round to its metrics, so that only one round's requests are ever in memory."""

from collections import Counter
from statistics import fmean

import numpy as np
from msgspec import Struct, structs

from benchproof.analysis.reduce.consistency import contradictions
from benchproof.analysis.reduce.loads import load_kind, request_metrics
from benchproof.analysis.reduce.values import Value, Values, launch_values, weakest, with_derived
from benchproof.metrics import METRICS
from benchproof.record.types import Evidence, Figure, Launch, Request, Round, Settings

QUANTILES = (*range(0, 100, 5), 97.5, 99, 100)


class Reduced(Struct, frozen=True, kw_only=True):
    """The results of one round, or of a cell for which the source gives only a median."""

    header: Round  # without its requests
    evidence: Evidence
    values: Values
    failures: dict[str, int] = {}
    first_error: str | None = None
    estimated: int = 0  # valid requests whose tokens were counted by a tokenizer
    uncounted: int = 0  # valid requests whose tokens nobody counted
    prompt_lengths: tuple[float, float] | None = None  # the means of asked and of counted
    ttft_quantiles_ms: list[float] = []
    contradictions: list[str] = []


def reduce_round(round_: Round, launch: Launch | None, workload: Settings) -> Reduced:
    """Where both exist, a value recomputed from requests stands in place of the reported one."""
    reported = {f.metric: Value.of(f) for f in round_.figures if is_plain(f) and f.value is not None}
    kind = load_kind(round_, workload, imported=launch is not None and launch.mode == "imported")
    recomputed: Values = {}
    if round_.requests:
        duration = reported.get("duration_s")
        metrics = request_metrics(round_, kind, workload, duration.value if duration else None)
        recomputed = {name: Value(value) for name, value in metrics.items()}
    # An engine's counters see more than its replies tell, so they come first and can't be contradicted.
    recomputed = {k: v for k, v in recomputed.items() if k not in reported or METRICS[k].kind != "engine"}
    values = with_derived(reported | recomputed, launch)
    valid = [request for request in round_.requests if request.failure is None]
    ttfts = [request.ttft_us / 1e3 for request in valid if request.ttft_us is not None]
    return Reduced(
        header=structs.replace(round_, requests=[], load_kind=kind),
        evidence="requests" if round_.requests else weakest(value.evidence for value in reported.values()),
        values=values,
        failures=_failures(round_, values),
        first_error=next((request.error for request in round_.requests if request.error), None),
        estimated=sum(request.tokens_from == "tokenizer" for request in valid),
        uncounted=sum(request.output_tokens is None for request in valid),
        prompt_lengths=_prompt_lengths(valid, values, round_.cell.length or workload.get("input_tokens")),
        ttft_quantiles_ms=np.percentile(ttfts, QUANTILES).tolist() if ttfts else [],
        contradictions=contradictions(reported, recomputed, launch_values(launch)),
    )


def is_plain(figure: Figure) -> bool:
    """Whether it fills a metric's column. Any other figure is listed on its own."""
    return figure.label is None and figure.metric in METRICS


def _failures(round_: Round, values: Values) -> dict[str, int]:
    if round_.requests:
        return dict(Counter(request.failure for request in round_.requests if request.failure))
    kinds = {f.label: int(f.value) for f in round_.figures if f.metric == "failed" and f.label and f.value}
    rest = int(values["failed"].value) - sum(kinds.values()) if "failed" in values else 0
    return kinds | ({"unknown": rest} if rest > 0 else {})


def _prompt_lengths(valid: list[Request], values: Values, nominal: object) -> tuple[float, float] | None:
    pairs = [(r.asked_prompt_tokens, r.prompt_tokens) for r in valid if r.asked_prompt_tokens and r.prompt_tokens]
    if pairs:
        return fmean(asked for asked, _ in pairs), fmean(counted for _, counted in pairs)
    tokens, completed = values.get("input_tokens"), values.get("completed")
    if isinstance(nominal, int) and tokens and completed and completed.value:
        return nominal, tokens.value / completed.value
    return None
