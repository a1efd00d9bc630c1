"""Splits a load among workers, and merges their records into those of one round."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from benchproof.measure.client.job import Job
from benchproof.measure.loads.load import Load, Sent
from benchproof.record.types import ClientLoad, Request


def split(load: Load, workers: int) -> list[Load]:
    """Streams, or in open loop arrivals, are dealt out in turn. Each stream takes its even share of the jobs."""
    places = len(load.jobs) if load.arrivals_s else load.streams
    workers = min(workers, places)
    shares: list[Load] = []
    for worker in range(workers):
        own = [index for index in range(len(load.jobs)) if index % places % workers == worker]
        # Each worker's first replica follows the last one's streams, so that together they load all evenly.
        first = sum(share.streams for share in shares) % len(load.endpoints)
        share = replace(
            load,
            endpoints=load.endpoints[first:] + load.endpoints[:first],
            jobs=[load.jobs[index] for index in own],
            requests=max(1, load.requests * len(own) // len(load.jobs)),
            streams=1 if load.arrivals_s else len(range(worker, load.streams, workers)),
            arrivals_s=load.arrivals_s and [load.arrivals_s[index] for index in own],
            rotate=bool(load.arrivals_s) or workers == 1,
        )
        shares.append(share)
    return shares


def stand_ins(share: Load, error: str, end_us: int) -> list[Sent]:
    """A failed request for each that a lost worker was given, so that the round still accounts for all."""
    jobs = share.jobs[: share.streams] if share.hold_s else share.jobs
    failed = Request(start_us=0, end_us=end_us, failure="client", error=error)
    return [(turn.sent_for, failed) for job in jobs for turn in _turns(job)]


def _turns(job: Job) -> Iterator[Job]:
    yield job
    while job.follow_up:
        yield (job := job.follow_up(""))


def merge(load: Load, parts: list[tuple[Load, list[Sent]]]) -> tuple[list[Sent], int]:
    """The requests in order of starting, with times from the first; and how long after the cue that one came."""
    first_us = min(request.start_us or 0 for _, sent in parts for _, request in sent)
    merged = []
    for share, sent in parts:
        shift = load.endpoints.index(share.endpoints[0])
        for sent_for, request in sent:
            start_us, end_us = (request.start_us or 0) - first_us, (request.end_us or 0) - first_us
            replica = (request.replica + shift) % len(load.endpoints)
            merged.append((sent_for, structs.replace(request, start_us=start_us, end_us=end_us, replica=replica)))
    return sorted(merged, key=lambda sent: sent[1].start_us or 0), first_us


def worst(loads: list[ClientLoad]) -> ClientLoad | None:
    if not loads:
        return None
    return ClientLoad(**{name: max(getattr(load, name) for load in loads) for name in ClientLoad.__struct_fields__})
