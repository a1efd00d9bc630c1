"""A log as one workload replays it: which of its requests, when, and as which parts and turns."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import json

from benchproof.errors import InputError, suggest
from benchproof.measure.apis import APIS
from benchproof.measure.prompts.arrivals import at_rate
from benchproof.measure.prompts.dataset import Turn, overruled_fields
from benchproof.measure.prompts.traces.cells import BLANK, Counts, part_name
from benchproof.measure.prompts.traces.columns import MOONCAKE
from benchproof.measure.prompts.traces.log import Log
from benchproof.measure.prompts.traces.times import PER_SECOND, Times
from benchproof.record.types import Cell
from benchproof.spec.workload import MAX_TURNS, TraceMap, Workload
from benchproof.spec.workload_rules import MAX_REQUESTS
from benchproof.text.traces import time_span

BLOCK_TOKENS = 512
MAX_SPAN_S = 86_400
MOST_NUMBERED_PARTS = 8
_BODIES_COUNTED = 200
_CHARS_IN_A_TOKEN = 4
REST = "the rest"  # the part of the requests that are in no other

Block = tuple[int, tuple[object, ...]]  # a length in tokens, and what tells its text from any other


@dataclass(frozen=True, slots=True)
class TracedRequest:
    blocks: list[Block]  # prompts that start with the same blocks start with the same text
    body: Turn | None  # in place of the blocks
    output_tokens: int | None  # None: the workload decides
    session: int | None
    turn: int | None
    part: str | None


class Trace:
    def __init__(self, log: Log, name: str, workload: Workload) -> None:
        """`name` is the workload's."""
        self.log = log
        self.workload = workload
        self._name = name
        self.uses_logged_replies = workload.has_tokens and workload.output_tokens is None
        self.rows = self._usable_rows()
        # In seconds if the log counts milliseconds. A round that is scaled to a rate needs no more than these.
        self._gaps = log.times[self.rows] / 1e3 - log.times[self.rows[0]] / 1e3
        self._seconds_in_each = 1e3 / PER_SECOND[log.clock.unit] if log.clock.unit else None
        self.spread_over_s = self._resolution_s()
        if self.spread_over_s and self._seconds_in_each:
            self._gaps = _spread(self._gaps, self.spread_over_s / self._seconds_in_each)
        if "messages" in log.body_keys and not APIS[workload.api].takes_messages:
            raise InputError(f"{log.source.name} has `messages`, which workload '{name}' can't send. Set `api: chat`.")
        self.labels = self._labels()

    @cached_property
    def times_s(self) -> Times | None:
        """At its own pace, from the first request. None if their unit is not known."""
        return None if self._seconds_in_each is None else self._gaps * self._seconds_in_each

    def size(self, cell: Cell) -> int:
        """The requests in a round. They are the log's first."""
        file = self.log.source.name
        size = min(len(self.rows), self.workload.requests_given(cell) or len(self.rows))
        if cell.rate and not self._gaps[size - 1]:
            raise InputError(f"{file}: these requests all have one time, so they can't take a `rate`.")
        if not cell.rate:
            times_s = self._own_times_s()
            size = min(size, int(np.searchsorted(times_s, self.workload.duration_s or math.inf, side="right")))
            if (span_s := times_s[size - 1]) > MAX_SPAN_S:
                raise InputError(
                    f"{file}: it lasts {time_span(span_s)}, with its times read as {self.log.clock.reason}, and a "
                    "round can last a day. Replay its start with `duration_s` or `requests`, or set `rate`."
                )
        if size > MAX_REQUESTS:
            raise InputError(
                f"{file}: a round of {size:,} requests is over the limit of {MAX_REQUESTS:,}. Replay its start with "
                "`duration_s` or `requests`."
            )
        return size

    def span_s(self, cell: Cell) -> float:
        size = self.size(cell)
        return (size - 1) / cell.rate if cell.rate else float(self._own_times_s()[size - 1])

    def arrivals_s(self, cell: Cell, size: int) -> list[float]:
        """Every gap is scaled alike to reach a rate, which keeps the bursts."""
        return at_rate(self._gaps[:size], cell.rate) if cell.rate else self._own_times_s()[:size].tolist()

    def requests(self, size: int, period: int | None = None) -> Iterator[TracedRequest]:
        """The log's first. After `period` of them, it starts again."""
        log, rows = self.log, np.resize(self.rows[: min(size, period or size)], size)
        turns: dict[int, int] = {}
        said: dict[int, list[Block]] = {}  # by session: its latest prompt
        columns = (
            column.tolist()
            for column in (rows, log.prompts[rows], self.replies(rows), log.sessions[rows], log.parts[rows])
        )
        for index, (row, length, reply, session, part) in enumerate(zip(*columns, strict=True)):
            detail, blocks = log.details[row], []
            if not log.has_bodies:
                blocks = self._logged_blocks(detail, length) if detail else _continued(said.get(session, []), length)
                blocks.append((length - sum(tokens for tokens, _ in blocks), (index,)))
            turn = None
            if session != BLANK:
                turn = turns[session] = turns.get(session, 0) + 1
                said[session] = blocks
            yield TracedRequest(
                blocks=blocks,
                body=self._body(detail) if detail and log.has_bodies else None,
                output_tokens=None if reply == BLANK else reply,
                session=None if session == BLANK else session,
                turn=turn if turn and turn <= MAX_TURNS else None,
                part=self.labels.get(part, REST) if self.labels else None,
            )

    def longest_tokens(self, size: int) -> int:
        """Of prompt and output, in a log of lengths."""
        rows, own = self.rows[:size], self.workload.most_reply_tokens or 0
        return int(np.max(self.log.prompts[rows] + (self.log.replies[rows] if self.uses_logged_replies else own)))

    def longest_bodies(self, size: int) -> Iterator[Turn]:
        """Those that may take the most tokens, each with its reply's limit. To count them all could take an hour."""
        rows = self.rows[:size]
        replies = self.replies(rows)
        for index in np.argsort(self.log.prompts[rows] + _CHARS_IN_A_TOKEN * replies)[-_BODIES_COUNTED:].tolist():
            limit = {"max_tokens": int(replies[index])} if replies[index] != BLANK else None
            yield replace(self._body(self.log.details[rows[index]] or b""), fields=limit)

    def replies(self, rows: Counts) -> Counts:
        """The lengths that the log gives these rows' replies. BLANK where the workload decides."""
        return self.log.replies[rows] if self.workload.output_tokens is None else np.full(len(rows), BLANK)

    @cached_property
    def unsent_keys(self) -> frozenset[str]:
        """The fields of its bodies that the API can't carry, or that the workload sets itself."""
        carries, overruled = APIS[self.workload.api].carries, overruled_fields(self.workload)
        return frozenset(key for key in self.log.body_keys - {"messages"} if not carries(key) or key in overruled)

    def _own_times_s(self) -> Times:
        if self.times_s is None:
            raise InputError(self.log.clock.reason)
        return self.times_s

    def _usable_rows(self) -> Counts:
        """A request that failed when it was logged has no prompt or no reply, and did not load the server."""
        log, file = self.log, self.log.source.name
        usable = log.prompts > 0
        if self.uses_logged_replies and log.has_bodies:
            usable &= log.replies != 0
        elif self.uses_logged_replies:
            if log.columns.output_tokens is None:
                raise InputError(
                    f"{file}: found no column for the length of a reply. Give workload '{self._name}' "
                    "`trace_map: {output_tokens: NAME}`, or one length for all with `output_tokens`."
                )
            usable &= log.replies > 0
        if not usable.any():
            raise InputError(f"{file}: no request has both a prompt and a reply.")
        return np.flatnonzero(usable)

    def _resolution_s(self) -> int | None:
        """A second or a minute, if the log rounds its times to that and some requests share one. Sent together, these
        would be a burst that never happened. Mooncake's format is replayed to the letter, as other tools do."""
        if self._seconds_in_each is None or self.log.columns.format is MOONCAKE:
            return None
        distinct = np.unique(self._gaps) * self._seconds_in_each
        if not 1 < len(distinct) < len(self._gaps):
            return None
        return next(
            (step for step in (60, 1) if np.allclose(distinct, np.round(distinct / step) * step, 0, 1e-5)), None
        )

    def _labels(self) -> dict[int, str]:
        """What the page calls each part, by its place in the log's `part_names`, with the largest first. A name from
        the log is used only if the spec has it too."""
        log, given = self.log, self.workload.trace_map or TraceMap()
        named = {part_name(name): name for name in given.named_parts}
        for name in named:
            if log.columns.part is None:
                raise InputError(f"{log.source.name}: `named_parts` needs a column. Give it as `part` in `trace_map`.")
            if name not in log.part_names:
                raise InputError(
                    f"{log.source.name}: no request has '{name}' as its `{log.columns.part}`. "
                    f"{suggest(name, log.part_names)}"
                )
        parts = log.parts[self.rows]
        if log.columns.part is None or (len(np.unique(parts)) < 2 and not named):
            return {}
        counts = np.bincount(parts[parts != BLANK])
        noun = re.sub(r"[\W_]*(id|name)$", "", log.columns.part.rpartition(".")[2].lower()).replace("_", " ") or "part"
        labels, numbered = {}, 0
        for place in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
            if log.part_names[place] in named:
                labels[place] = named[log.part_names[place]]
            elif numbered < MOST_NUMBERED_PARTS:
                numbered += 1
                labels[place] = f"{noun} {numbered}"
        return labels

    def _logged_blocks(self, ids: bytes, length: int) -> list[Block]:
        size = self.workload.trace_block_tokens or BLOCK_TOKENS
        return [(max(0, min(size, length - at * size)), ("block", str(one))) for at, one in enumerate(json.decode(ids))]

    def _body(self, detail: bytes) -> Turn:
        prompt, fields = json.decode(detail)
        return Turn(prompt, None, {key: value for key, value in fields.items() if key not in self.unsent_keys} or None)


def _continued(earlier: list[Block], length: int) -> list[Block]:
    """A longer turn starts with the prompt before it, as a conversation's does. Any other starts afresh."""
    return list(earlier) if sum(tokens for tokens, _ in earlier) < length else []


def _spread(times: Times, step: float) -> Times:
    """Those that share a time go evenly over the step that follows it."""
    _, firsts, groups, counts = np.unique(times, return_index=True, return_inverse=True, return_counts=True)
    return times + step * (np.arange(len(times)) - firsts[groups]) / counts[groups]
