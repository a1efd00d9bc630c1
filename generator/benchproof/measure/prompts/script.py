"""Decides each round's prompts and arrivals. They depend on the spec, the round, the tokenizer and any salt,
and on nothing else about the variant. A longer round has the prompts of a shorter one, and then more."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path

from msgspec import json

from benchproof.measure.prompts.arrivals import continued, draw_arrivals
from benchproof.measure.prompts.dataset import Turn
from benchproof.measure.prompts.dataset_order import DatasetOrder
from benchproof.measure.prompts.draws import cancel_times
from benchproof.measure.prompts.messages import Prompt
from benchproof.measure.prompts.seeded_random import SeededRandom
from benchproof.measure.prompts.tokenizer import Tokenizer
from benchproof.measure.prompts.traces.log import Log, read_log
from benchproof.measure.prompts.traces.shape import shape_of, trace_lines
from benchproof.measure.prompts.traces.trace import Trace
from benchproof.measure.prompts.writer import Conversation, ConversationWriter, round_key
from benchproof.measure.step import Step
from benchproof.record.hashes import sha256
from benchproof.record.types import Settings, Source
from benchproof.spec.model import Spec
from benchproof.spec.workload import TraceMap, Workload

_MOST_OPEN_WARMUP = 32


@dataclass(frozen=True)
class Script:
    """All that one round sends."""

    warmup: list[Conversation]
    timed: list[Conversation]
    arrivals_s: list[float] | None

    def fingerprint(self) -> str:
        """It covers the prompts and, where they vary from request to request, reply lengths, arrivals and pauses; and
        whatever else a request has of its own, where any has something."""
        requests = [request for conversation in self.timed for request in conversation]
        lengths = [request.max_tokens for request in requests]
        own = [(request.fields, request.tool_result, request.part) for request in requests]
        varying: list[object] = [lengths if len(set(lengths)) > 1 else None, self.arrivals_s]
        varying += [own if any(map(any, own)) else None]
        pauses = [(later.part, later.think_s, later.tool_delay_s) for turns in self.timed for later in turns[1:]]
        are_drawn = len(set(pauses)) > len({part for part, _, _ in pauses})
        pacing = [(request.session, request.cancel_s) for request in requests]
        varying += [pauses if are_drawn else None, pacing if set(pacing) - {(None, None)} else None]
        parts = [prompt_hash(request.prompt) for request in requests] + [
            json.encode(part).decode() for part in varying if part
        ]
        return sha256("".join(parts).encode())


class Scripts:
    """A spec's datasets and traces, read."""

    def __init__(self, spec: Spec, root: Path) -> None:
        self._spec = spec
        self._order = DatasetOrder(spec, root)
        self.image_marks = self._order.image_marks
        self._traces = dict(_read_traces(spec, root))  # by workload
        self.trace_shapes = {name: shape_of(trace) for name, trace in self._traces.items()}

    @property
    def sources(self) -> list[Source]:
        return [*self._order.sources.values(), *dict.fromkeys(trace.log.source for trace in self._traces.values())]

    @property
    def notes(self) -> list[str]:
        return self._order.notes

    def trace_lines(self) -> dict[str, list[str]]:
        return {name: list(trace_lines(trace, self.trace_shapes[name])) for name, trace in self._traces.items()}

    def has_bodies(self, name: str) -> bool:
        """Whether the workload replays a log's own prompts."""
        return name in self._traces and self._traces[name].log.has_bodies

    def settings(self, name: str) -> Settings:
        """A workload's own, and what is known only from its dataset or from the workloads that it mixes."""
        workload = self._spec.workloads[name]
        settings = workload.settings() | ({"output_tokens": "dataset"} if self._order.lines_give_limits(name) else {})
        if self.has_bodies(name):
            settings["trace_bodies"] = True
        if workload.mix:
            del settings["api"]
            parts = [part.settings() for part in self._spec.parts(name).values()]
            alike = (key for key in ("api", "ignore_eos") if len({part.get(key) for part in parts}) == 1)
            settings |= {key: parts[0][key] for key in alike if key in parts[0]}
        return settings

    def sizes(self, step: Step, total: int | None = None) -> dict[str, int]:
        """A round's timed conversations, by the workload that gives them."""
        workload, total = self._spec.workloads[step.cell.workload], total or self.size(step)
        return workload.shares(total) if workload.mix else {step.cell.workload: total}

    def size(self, step: Step) -> int:
        """The timed conversations in a round."""
        workload = self._spec.workloads[step.cell.workload]
        if workload.trace:
            return self._traces[step.cell.workload].size(step.cell)
        return workload.requests_at(step.cell)

    def span_s(self, step: Step) -> float:
        """From an open loop's first arrival to its last."""
        workload = self._spec.workloads[step.cell.workload]
        if workload.trace:
            return self._traces[step.cell.workload].span_s(step.cell)
        return (self.size(step) - 1) / (step.cell.rate or 1)

    def longest(self, step: Step, part: str, tokenizer: Callable[[], Tokenizer]) -> int:
        """The most tokens of prompt and output in a request of a trace or a dataset."""
        workload, writer = self._spec.workloads[part], self._writer(step, part, tokenizer)
        if trace := self._traces.get(part):
            if not trace.log.has_bodies:
                return trace.longest_tokens(self.size(step))
            return max(map(writer.length, ([body] for body in trace.longest_bodies(self.size(step)))))
        return workload.context_tokens(step.cell) + max(map(writer.length, self.entries(step, part) or ()))

    def entries(self, step: Step, part: str) -> list[list[Turn]] | None:
        """The round's entries from a workload's dataset, warm-up first."""
        count = self._spec.workloads[step.cell.workload].scripted_warmup + self.sizes(step)[part]
        return self._order.take(step, part, count) if self._spec.workloads[part].dataset else None

    def write(
        self,
        step: Step,
        tokenizer: Callable[[], Tokenizer],
        limit: int | None = None,
        salt: str | None = None,
        lengthened_to: int | None = None,
    ) -> Script:
        """`tokenizer` is called only if one is needed. `limit` makes a sample, of so many conversations.
        `lengthened_to` goes on after an open round's usual conversations, until there are so many."""
        workload, sizes = self._spec.workloads[step.cell.workload], self.sizes(step, limit)
        writers = {part: self._writer(step, part, tokenizer, salt) for part in sizes}
        if workload.trace:
            script = self._from_trace(step, writers[step.cell.workload], sum(sizes.values()))
        else:
            script = self._from_blocks(step, writers, sizes, lengthened_to or sum(sizes.values()))
        script = replace(script, timed=self._with_cancels(step, script.timed))
        if workload.warmup is not None:
            return script
        # In open loop, the arrivals of a second stand in for the concurrency.
        arriving = min(math.ceil(step.cell.rate or 1), _MOST_OPEN_WARMUP, workload.max_concurrency or _MOST_OPEN_WARMUP)
        streams, commonest = (
            min(step.cell.concurrency or arriving, len(script.timed)),
            max(sizes, key=sizes.__getitem__),
        )
        writer = self._writer(step, commonest, tokenizer, salt)
        model = script.warmup[list(sizes).index(commonest)][0]
        fillers = ([writer.filler(model, index)] for index in range(len(script.warmup), streams))
        return replace(script, warmup=[*script.warmup, *fillers])

    def _with_cancels(self, step: Step, timed: list[Conversation]) -> list[Conversation]:
        """Each part of a mix has its own `cancel`. The warm-up has none, since it shows how long a reply takes."""
        key, parts = round_key(self._spec.seed, step), self._spec.parts(step.cell.workload)
        times = {name: cancel_times(part.cancel, (key, name)) for name, part in parts.items() if part.cancel}
        is_mix = step.cell.workload not in parts

        def chosen(conversation: Conversation) -> Conversation:
            own = times.get(str(conversation[0].part) if is_mix else step.cell.workload)
            return [replace(request, cancel_s=next(own)) for request in conversation] if own else conversation

        return [*map(chosen, timed)]

    def _from_trace(self, step: Step, writer: ConversationWriter, size: int) -> Script:
        trace = self._traces[step.cell.workload]
        # A warm-up that is longer than the round takes the round's requests again.
        repeated = trace.requests(trace.workload.scripted_warmup, period=trace.size(step.cell))
        warmup = [writer.from_trace(request, "warm-up") for request in repeated]
        timed = [writer.from_trace(request, "timed") for request in trace.requests(size)]
        return Script(warmup, timed, trace.arrivals_s(step.cell, size))

    def _from_blocks(
        self, step: Step, writers: dict[str, ConversationWriter], sizes: dict[str, int], total: int
    ) -> Script:
        """A block has `sizes` conversations. However many follow it, it stays the same."""
        workload, key = self._spec.workloads[step.cell.workload], round_key(self._spec.seed, step)
        first, size = workload.scripted_warmup, sum(sizes.values())
        warmup: list[Conversation] = []
        timed: list[Conversation] = []
        for block in range(math.ceil(total / size)):
            warming = 0 if block else first
            conversations: list[Conversation] = []
            for part, count in sizes.items():
                end = first + (block + 1) * count
                written = self._conversations(step, part, writers[part], range(end - count - warming, end), block)
                warmup += written[:warming]
                conversations += written[warming:]
            order = SeededRandom(key, "mix", block) if block else SeededRandom(key, "mix")
            timed += order.shuffled(conversations) if workload.mix else conversations
        arrivals = None
        if rate := step.cell.rate:
            arrivals = continued(draw_arrivals(workload, rate, size, key), workload, rate, total, key)
        return Script(warmup, timed[:total], arrivals)

    def _conversations(
        self, step: Step, part: str, writer: ConversationWriter, indexes: range, block: int
    ) -> list[Conversation]:
        if not self._spec.workloads[part].dataset:
            return [*map(writer.random, indexes)]
        return [*map(writer.from_dataset, self._order.take(step, part, len(indexes), block), indexes)]

    def _writer(
        self, step: Step, part: str, tokenizer: Callable[[], Tokenizer], salt: str | None = None
    ) -> ConversationWriter:
        mixed = None if part == step.cell.workload else part
        return ConversationWriter(self._spec.workloads[part], step, self._spec.seed, tokenizer, mixed, salt)


def _read_traces(spec: Spec, root: Path) -> Iterator[tuple[str, Trace]]:
    """Workloads that read a log alike share it."""
    logs: dict[bytes, Log] = {}
    for name, workload in spec.workloads.items():
        if workload.trace:
            reading = (workload.trace, workload.trace_map or TraceMap(), workload.ignore_keys)
            if (key := json.encode(reading)) not in logs:
                logs[key] = read_log(root, *reading)
            yield name, Trace(logs[key], name, workload)


def has_random_words(workload: Workload) -> bool:
    return bool(workload.dataset is None or workload.prefix_tokens or workload.depth)


def prompt_hash(prompt: Prompt) -> str:
    return sha256(json.encode(prompt))


def shared_share(prompts: list[Prompt], earlier: list[Prompt] | None = None) -> float:
    """The share of the prompts' text that repeats the start of another, or of an `earlier` one: what a prefix
    cache could save."""
    texts, before = [*map(_text, prompts)], [*map(_text, earlier or ())]
    return round((_repeated(before + texts) - _repeated(before)) / sum(map(len, texts)), 4)


def _text(prompt: Prompt) -> bytes:
    return prompt.encode() if isinstance(prompt, str) else json.encode(prompt)


def _repeated(texts: list[bytes]) -> int:
    return sum(len(commonprefix(pair)) for pair in pairwise(sorted(texts)))  # noqa: RUF071  (these are not paths)
