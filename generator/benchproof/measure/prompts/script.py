"""Decides each round's prompts and arrivals. They depend on the spec, the round and the tokenizer, and on
nothing else about the variant."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path

from msgspec import json

from benchproof.measure.apis import APIS
from benchproof.measure.prompts.arrivals import draw_arrivals
from benchproof.measure.prompts.dataset import Prompt, Turn, as_messages
from benchproof.measure.prompts.dataset_order import DatasetOrder
from benchproof.measure.prompts.random_text import random_blocks, random_prompt
from benchproof.measure.prompts.seeded_random import SeededRandom
from benchproof.measure.prompts.tokenizer import Tokenizer
from benchproof.measure.prompts.trace import BLOCK_TOKENS, TracedRequest, load_trace
from benchproof.measure.step import Step
from benchproof.record.hashes import sha256
from benchproof.record.types import Source
from benchproof.spec.model import Spec
from benchproof.spec.workload import Range, Workload

_FILLER_TOKENS = 32
_MOST_OPEN_WARMUP = 32


@dataclass(frozen=True, slots=True)
class ScriptedRequest:
    """One request. In a conversation's later turns, `prompt` is what is added to the history."""

    prompt: Prompt
    max_tokens: int
    prompt_tokens: int | None = None  # where the prompt was made to a length


Conversation = list[ScriptedRequest]


@dataclass(frozen=True)
class Script:
    """All that one round sends."""

    warmup: list[Conversation]
    timed: list[Conversation]
    arrivals_s: list[float] | None

    def fingerprint(self) -> str:
        """It covers the prompts and, where they vary from request to request, reply lengths and arrivals."""
        requests = [request for conversation in self.timed for request in conversation]
        lengths = [request.max_tokens for request in requests]
        varying = [lengths if len(set(lengths)) > 1 else None, self.arrivals_s]
        parts = [prompt_hash(request.prompt) for request in requests] + [
            json.encode(part).decode() for part in varying if part
        ]
        return sha256("".join(parts).encode())


class Scripts:
    """A spec's datasets and traces, read."""

    def __init__(self, spec: Spec, root: Path) -> None:
        self._spec = spec
        self._order = DatasetOrder(spec, root)
        self._traces = {w.trace: load_trace(root, w.trace) for w in spec.workloads.values() if w.trace}

    @property
    def sources(self) -> list[Source]:
        return [d.source for d in self._order.datasets.values()] + [t.source for t in self._traces.values()]

    def size(self, step: Step) -> int:
        """The timed conversations in a round."""
        workload = self._spec.workloads[step.cell.workload]
        if workload.trace:
            return len(self._traces[workload.trace].replay(workload, step.cell)[0])
        return workload.requests_at(step.cell)

    def span_s(self, step: Step) -> float:
        """From an open loop's first arrival to its last."""
        workload = self._spec.workloads[step.cell.workload]
        if workload.trace:
            return self._traces[workload.trace].replay(workload, step.cell)[1][-1]
        return (self.size(step) - 1) / (step.cell.rate or 1)

    def longest(self, step: Step, tokenizer: Callable[[], Tokenizer]) -> int:
        """The most tokens of prompt and output in a request of a trace or a dataset."""
        workload = self._spec.workloads[step.cell.workload]
        if workload.trace:
            traced, _ = self._traces[workload.trace].replay(workload, step.cell)
            return max(request.input_tokens + request.output_tokens for request in traced)
        writer = _Writer(workload, step, self._spec.seed, tokenizer)
        return workload.context_tokens(step.cell) + max(map(writer.length, self.entries(step) or ()))

    def entries(self, step: Step) -> list[list[Turn]] | None:
        """The round's entries from its dataset, warm-up first."""
        workload = self._spec.workloads[step.cell.workload]
        return self._order.take(step, workload.scripted_warmup + self.size(step)) if workload.dataset else None

    def write(self, step: Step, tokenizer: Callable[[], Tokenizer], limit: int | None = None) -> Script:
        """`tokenizer` is called only if one is needed. `limit` makes a sample, of so many conversations."""
        workload, script = self._spec.workloads[step.cell.workload], self._write(step, tokenizer, limit)
        if workload.warmup is not None:
            return script
        # In open loop, the arrivals of a second stand in for the concurrency.
        streams = step.cell.concurrency or min(math.ceil(step.cell.rate or 1), _MOST_OPEN_WARMUP)
        writer, model = _Writer(workload, step, self._spec.seed, tokenizer), script.warmup[0][0]
        fillers = ([writer.filler(model, index)] for index in range(1, min(streams, len(script.timed))))
        return replace(script, warmup=[*script.warmup, *fillers])

    def _write(self, step: Step, tokenizer: Callable[[], Tokenizer], limit: int | None) -> Script:
        workload = self._spec.workloads[step.cell.workload]
        writer = _Writer(workload, step, self._spec.seed, tokenizer)
        first, size, arrivals = workload.scripted_warmup, limit or self.size(step), None
        if workload.trace:
            traced, arrivals = self._traces[workload.trace].replay(workload, step.cell)
            warmup = [writer.from_trace(traced[i % len(traced)], i, "warm-up") for i in range(first)]
            return Script(warmup, [writer.from_trace(t, i, "timed") for i, t in enumerate(traced[:size])], arrivals)
        if step.cell.rate:
            arrivals = draw_arrivals(workload, step.cell.rate, size, writer.key)
        if workload.dataset:
            written = [writer.from_dataset(turns, i) for i, turns in enumerate(self._order.take(step, first + size))]
        else:
            written = [list(writer.random(index)) for index in range(first + size)]
        return Script(written[:first], written[first:], arrivals)


def needs_tokenizer(workload: Workload) -> bool:
    return bool(workload.dataset is None or workload.prefix_tokens or workload.depth)


class _Writer:
    """Makes one round's conversations."""

    def __init__(self, workload: Workload, step: Step, seed: int, tokenizer: Callable[[], Tokenizer]) -> None:
        self.key = (seed, step.cell.of("").key, step.number)
        self._workload = workload
        self._cell = step.cell
        self._tokenizer = tokenizer
        self._special = not APIS[workload.api].takes_messages
        self._lengths = SeededRandom(self.key, "lengths")

    def random(self, index: int) -> Iterator[ScriptedRequest]:
        for turn in range(self._workload.turns or 1):
            tokens = self._input_tokens()
            key = (self.key, index, turn) if turn else (self.key, index)
            if not turn and (context := self._context(index)):
                text = random_blocks(self._tokenizer(), [*context, (tokens, key)], self._special)
                tokens += sum(length for length, _ in context)
            else:
                text = random_prompt(self._tokenizer(), tokens, key, self._special)
            yield ScriptedRequest(text, self._max_tokens(None), None if turn else tokens)

    def from_dataset(self, turns: list[Turn], index: int) -> Conversation:
        prompts = [turn.prompt for turn in turns]
        if context := self._context(index):
            prompts[0] = _after(random_blocks(self._tokenizer(), context, self._special), prompts[0])
        return [
            ScriptedRequest(prompt, self._max_tokens(turn.reply)) for prompt, turn in zip(prompts, turns, strict=True)
        ]

    def from_trace(self, request: TracedRequest, index: int, phase: str) -> Conversation:
        size, left = self._workload.trace_block_tokens or BLOCK_TOKENS, request.input_tokens
        blocks: list[tuple[int, object]] = []
        for block in request.blocks:
            blocks.append((min(size, left), (self.key, phase, "block", str(block))))
            left -= min(size, left)
        text = random_blocks(self._tokenizer(), [*blocks, (left, (self.key, phase, index))], self._special)
        return [ScriptedRequest(text, request.output_tokens, request.input_tokens)]

    def filler(self, model: ScriptedRequest, index: int) -> ScriptedRequest:
        """A further request for the warm-up, as long as `model`. It starts unlike any timed prompt, and takes none."""
        if model.prompt_tokens:
            blocks = [(model.prompt_tokens, (self.key, "filler", index))]
            prompt: Prompt = random_blocks(self._tokenizer(), blocks, self._special)
        else:
            prompt = _after(f"({index})", model.prompt)
        return ScriptedRequest(prompt, min(model.max_tokens, _FILLER_TOKENS))

    def length(self, turns: list[Turn]) -> int:
        texts = (str(message.get("content") or "") for turn in turns for message in as_messages(turn.prompt))
        return sum(map(self._tokenizer().count, texts)) + sum(self._max_tokens(turn.reply) for turn in turns)

    def _context(self, index: int) -> list[tuple[int, object]]:
        """The blocks that go before a prompt. The warm-up shares the round's prefixes on purpose."""
        workload = self._workload
        depth = workload.context_tokens(self._cell) - (workload.prefix_tokens or 0)
        blocks = (
            (workload.prefix_tokens, (self.key, "prefix", index % (workload.prefixes or 1))),
            (depth, (self.key, "depth", index)),
        )
        return [(tokens, key) for tokens, key in blocks if tokens]

    def _input_tokens(self) -> int:
        tokens = self._workload.input_tokens
        if isinstance(tokens, Range):
            return self._lengths.between(tokens.min, tokens.max)
        return tokens if isinstance(tokens, int) else self._cell.length or 0

    def _max_tokens(self, reply: str | int | None) -> int:
        tokens = self._workload.reply_tokens
        if isinstance(tokens, Range):
            return self._lengths.between(tokens.min, tokens.max)
        if isinstance(tokens, int):
            return tokens
        return max(1, self._tokenizer().count(reply) if isinstance(reply, str) else reply or 0)


def _after(context: str, prompt: Prompt) -> Prompt:
    if isinstance(prompt, str):
        return f"{context}\n\n{prompt}"
    content = prompt[0].get("content")
    if isinstance(content, str):
        return [prompt[0] | {"content": f"{context}\n\n{content}"}, *prompt[1:]]
    return [{"role": "system", "content": context}, *prompt]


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
