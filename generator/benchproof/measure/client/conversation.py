"""Sends a job, and then each of its follow-ups once the reply before it has ended."""

import asyncio
from collections.abc import Callable

from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.job import Job
from benchproof.measure.client.session import Session


def converse(session: Session, job: Job, think_s: float | None, on_end: Callable[[Exchange], None]) -> Exchange:
    """Returns the first turn. A failed turn leaves whatever text came, so every variant is sent as many turns."""
    follow_up = job.follow_up
    if follow_up is None:
        return session.send(job, on_end)

    def next_turn(exchange: Exchange) -> None:
        exchange.parse()
        stream = exchange.stream
        following = follow_up(stream.text[stream.reasoning_end :].decode())
        if think_s:
            asyncio.get_running_loop().call_later(think_s, converse, session, following, think_s, on_end)
        else:
            converse(session, following, think_s, on_end)

    return session.send(job, next_turn)
