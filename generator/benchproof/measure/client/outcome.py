"""Turns a finished exchange into a stored request."""

from itertools import pairwise

import numpy as np

from benchproof.measure.client.exchange import Exchange
from benchproof.record.hashes import sha256
from benchproof.record.types import Request


def to_request(exchange: Exchange, zero_ns: int, keep_text: bool, keep_events: bool) -> Request:
    """`zero_ns` is the round's start. Text that the server didn't count is always kept, for a tokenizer."""
    exchange.parse()
    stream, usage = exchange.stream, exchange.stream.usage
    failure, error = exchange.failure() or (None, None)
    # Times are rounded before they are subtracted, so that the gaps add up exactly.
    start_us = ((exchange.due_ns or exchange.start_ns) - zero_ns) // 1000
    times_us = (np.asarray(stream.times_ns, dtype=np.int64) - zero_ns) // 1000 - start_us
    # A reply with text has tokens, so a count of 0 is a placeholder.
    tokens = stream.running_tokens[-1] if exchange.cut else usage.completion_tokens if usage else None
    counted = tokens is not None and bool(tokens or not stream.text)
    running = stream.running_tokens if keep_events and stream.counts_as_it_goes else ()
    return Request(
        start_us=start_us,
        end_us=((exchange.end_ns or exchange.start_ns) - zero_ns) // 1000,
        delay_us=(exchange.start_ns - exchange.due_ns) // 1000 if exchange.due_ns else None,
        failure=failure,
        error=error,
        status=exchange.status,
        finish_reason="window" if exchange.cut else stream.finish_reason,
        ttft_us=int(times_us[0]) if len(times_us) else None,
        e2e_us=int(times_us[-1]) if len(times_us) else None,
        events=len(times_us),
        gaps_us=np.diff(times_us).tolist() if keep_events else [],
        chars=stream.chars.tolist() if keep_events else [],
        event_tokens=[b - a for a, b in pairwise((0, *running))],
        prompt_tokens=(usage.prompt_tokens or None) if usage else None,
        output_tokens=tokens if counted else None,
        tokens_from="usage" if counted else None,
        cached_tokens=usage.prompt_tokens_details.cached_tokens if usage and usage.prompt_tokens_details else None,
        counters=stream.counters,
        replica=exchange.replica,
        retried=exchange.retried,
        text_sha256=sha256(bytes(stream.text)) if stream.text else None,
        text=stream.text.decode() if keep_text or not counted else None,
    )
