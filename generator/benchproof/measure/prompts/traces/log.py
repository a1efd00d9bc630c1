"""Reads a request log into arrays, in order of time."""

import gc
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from benchproof.errors import InputError
from benchproof.measure.prompts.entries import MAX_FILE_MB
from benchproof.measure.prompts.traces.bodies import read_bodies
from benchproof.measure.prompts.traces.cells import BLANK, Counts, part_name, read_blocks, read_ids, read_lengths
from benchproof.measure.prompts.traces.columns import Columns, find_columns
from benchproof.measure.prompts.traces.rows import Batch, batches
from benchproof.measure.prompts.traces.times import Clock, TimeReader, Times
from benchproof.record.hashes import sha256
from benchproof.record.types import Source
from benchproof.spec.workload import TraceMap
from benchproof.text import archives, textfile

_NOT_TEXT = (archives.ZIP, b"PAR1")  # a workbook, and Parquet


@dataclass(frozen=True, eq=False, kw_only=True)
class Log:
    """Each array has a value for each row, which is BLANK where the row has none."""

    source: Source
    columns: Columns
    clock: Clock
    times: Times  # in the clock's unit
    prompts: Counts  # in tokens; those of bodies in characters
    replies: Counts  # as logged, or else as the body limits them
    sessions: Counts
    parts: Counts  # places in `part_names`
    part_names: list[str]
    details: list[bytes | None]  # as JSON: a body's prompt and fields, or else the ids of the prompt's blocks
    body_keys: frozenset[str]  # the fields that any body has, and `messages` if any has those

    @property
    def has_bodies(self) -> bool:
        return self.columns.body is not None


def read_log(root: Path, name: str, given: TraceMap, ignored_keys: Collection[str]) -> Log:
    source, rows = _open(root, name)
    if (first := next(rows, None)) is None:
        raise InputError(f"{name}: the file has no requests.")
    reader = _Reader(find_columns(first, given), ignored_keys)
    with _without_collecting():
        arrays = [np.concatenate(column) for column in zip(*map(reader.read, chain([first], rows)), strict=True)]
    order = np.argsort(arrays[0], kind="stable")
    times, prompts, replies, sessions, parts = (array[order] for array in arrays)
    return Log(
        source=source,
        columns=reader.columns,
        clock=reader.times.clock(name, times, given.time_unit),
        times=times,
        prompts=prompts,
        replies=replies,
        sessions=sessions,
        parts=parts,
        part_names=list(reader.parts),
        details=[reader.details[index] for index in order.tolist()],
        body_keys=frozenset(reader.body_keys),
    )


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Rows make no cycles, and the collector's search for some would take a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _open(root: Path, name: str) -> tuple[Source, Iterator[Batch]]:
    data = textfile.read_bytes(root / Path(name).expanduser(), name, MAX_FILE_MB)
    source = Source(name=name, kind="dataset", sha256=sha256(data))
    if data.startswith(archives.GZIP):
        data = archives.gunzipped(data, name, MAX_FILE_MB)
    if data.startswith(_NOT_TEXT):
        raise InputError(f"{name}: a log must be CSV or JSON Lines, plain or in gzip. Save it as one of those.")
    return source, batches(textfile.decode(data, name), name)


class _Reader:
    def __init__(self, columns: Columns, ignored_keys: Collection[str]) -> None:
        self.columns = columns
        self.times = TimeReader(columns)
        self.details: list[bytes | None] = []
        self.parts: dict[str, int] = {}
        self.body_keys: set[str] = set()
        self._sessions: dict[str, int] = {}
        self._ignored_keys = ignored_keys

    def read(self, batch: Batch) -> tuple[Times, Counts, Counts, Counts, Counts]:
        columns, blank = self.columns, np.full(len(batch), BLANK)
        times = self.times.read(batch)
        replies = read_lengths(batch, columns.output_tokens) if columns.output_tokens else blank
        if columns.body is None:
            prompts = read_lengths(batch, str(columns.input_tokens))
            self.details += read_blocks(batch, str(columns.blocks))
        else:
            bodies = read_bodies(batch, columns.body, self._ignored_keys)
            prompts, replies = bodies.characters, np.where(replies == BLANK, bodies.limits, replies)
            self.details += bodies.details
            self.body_keys |= bodies.keys
        sessions = read_ids(batch, columns.session, self._sessions) if columns.session else blank
        parts = read_ids(batch, columns.part, self.parts, part_name) if columns.part else blank
        return times, prompts, replies, sessions, parts
