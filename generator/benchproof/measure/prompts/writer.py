"""Writes a workload's conversations for one round, from random words, a dataset's entries or a trace."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from benchproof.measure.apis import APIS
from benchproof.measure.prompts.dataset import Turn
from benchproof.measure.prompts.draws import draw_count, draw_seconds
from benchproof.measure.prompts.images import seeded_name
from benchproof.measure.prompts.line_fields import Fields
from benchproof.measure.prompts.messages import Prompt, as_messages, message_text, with_images
from benchproof.measure.prompts.random_text import random_blocks, random_prompt
from benchproof.measure.prompts.seeded_random import SeededRandom
from benchproof.measure.prompts.tokenizer import Tokenizer
from benchproof.measure.prompts.traces.trace import TracedRequest
from benchproof.measure.step import Step
from benchproof.spec.workload import Range, Workload

QUERY_TOKENS = 16  # of a random query for `rerank`
_FILLER_TOKENS = 32


@dataclass(frozen=True, slots=True)
class ScriptedRequest:
    """One request. In a conversation's later turns, `prompt` is what is added to the history."""

    prompt: Prompt
    max_tokens: int
    prompt_tokens: int | None = None  # where the prompt was made to a length
    fields: Fields | None = None  # its own, beside the workload's
    tool_result: str | None = None  # sent in place of `prompt`, if the reply before it called tools
    part: str | None = None  # in a mix: the workload that it belongs to
    trace_part: str | None = None  # the label under which a trace's request is reported
    turn: int | None = None  # in a conversation, from 1
    session: int | None = None  # in a trace: it is sent only once the session's request before it has ended
    think_s: float | None = None  # the pause before it
    tool_delay_s: float | None = None  # the pause before it, if it brings a tool's result
    cancel_s: float | None = None  # it is abandoned if it is still open after so long
    is_private: bool = False  # its prompt is the user's own text
    is_filler: bool = False  # it only brings the warm-up to the round's load, and its reply is cut short


Conversation = list[ScriptedRequest]


class ConversationWriter:
    def __init__(
        self,
        workload: Workload,
        step: Step,
        seed: int,
        tokenizer: Callable[[], Tokenizer],
        part: str | None = None,
        salt: str | None = None,
    ) -> None:
        """`part` is the workload's name, where the step is that of a mix. `salt` gives other random words of the same
        lengths, and goes before a dataset's prompt that has none."""
        unsalted = round_key(seed, step) + ((part,) if part else ())
        self.key = (*unsalted, "salt", salt) if salt else unsalted
        self._salt = salt
        self._workload = workload
        self._cell = step.cell
        self._tokenizer = tokenizer
        self._part = part
        self._special = not APIS[workload.api].takes_messages
        self._unsalted = unsalted
        self._lengths = SeededRandom(unsalted, "lengths")

    def random(self, index: int) -> Conversation:
        turns = self._random_batch(index) if self._workload.further_texts else self._random_turns(index)
        return self._completed([*turns], index)

    def from_dataset(self, turns: list[Turn], index: int) -> Conversation:
        turns = turns[: self._turns(index)]
        prompts = [turn.prompt for turn in turns]
        if context := self._context(index):
            prompts[0] = _after(random_blocks(self._tokenizer(), context, self._special), prompts[0])
        else:
            prompts[0] = self._salted(prompts[0])
        requests = [
            ScriptedRequest(text, self._limit(one), fields=self._salted_batch(one.fields), is_private=True)
            for text, one in zip(prompts, turns, strict=True)
        ]
        return self._completed(requests, index)

    def from_trace(self, request: TracedRequest, phase: str) -> Conversation:
        """Each phase has its own text, so that the warm-up leaves no timed prompt in the server's cache."""
        limit, body = request.output_tokens or self._max_tokens(None), request.body
        if body:
            prompt = self._salted(body.prompt if phase == "timed" else _after(f"({phase})", body.prompt))
            scripted = ScriptedRequest(prompt, limit, fields=self._salted_batch(body.fields), is_private=True)
        else:
            blocks = [(tokens, (self.key, phase, *key)) for tokens, key in request.blocks]
            text = random_blocks(self._tokenizer(), blocks, self._special)
            scripted = ScriptedRequest(text, limit, sum(tokens for tokens, _ in blocks))
        return [replace(scripted, session=request.session, turn=request.turn, trace_part=request.part)]

    def filler(self, model: ScriptedRequest, index: int) -> ScriptedRequest:
        """A further request for the warm-up, as long as `model`. It starts unlike any timed prompt, and takes none."""
        if self._workload.further_texts and not self._workload.dataset:
            return replace(self.random(-index)[0], is_filler=True)
        if model.prompt_tokens:
            blocks = [(model.prompt_tokens, (self.key, "filler", index))]
            prompt: Prompt = random_blocks(self._tokenizer(), blocks, self._special)
        else:
            prompt = _after(f"({index})", model.prompt)
        limit = min(model.max_tokens, _FILLER_TOKENS)
        return replace(model, prompt=prompt, max_tokens=limit, prompt_tokens=None, is_filler=True)

    def length(self, turns: list[Turn]) -> int:
        texts = (message_text(message) for turn in turns for message in as_messages(turn.prompt))
        results = (len(turns) - 1) * self._workload.most_tool_result_tokens
        return sum(map(self._tokenizer().count, texts)) + sum(map(self._limit, turns)) + results

    def _salted(self, prompt: Prompt) -> Prompt:
        """All prompts get the same start, so that they share with each other what they share in the dataset."""
        return _after(self._salt, prompt) if self._salt else prompt

    def _salted_batch(self, fields: Fields | None) -> Fields | None:
        """A server caches each text of a batch by itself."""
        if not fields or not isinstance(texts := fields.get("documents"), list):
            return fields
        return fields | {"documents": [self._salted(text) if isinstance(text, str) else text for text in texts]}

    def _turns(self, index: int) -> int:
        return draw_count(self._workload.turns, self._unsalted, "turns", index) or 1

    def _random_turns(self, index: int) -> Iterator[ScriptedRequest]:
        for turn in range(self._turns(index)):
            key = (self.key, index, turn) if turn else (self.key, index)
            text, tokens = self._random_text(key, [] if turn else self._context(index))
            yield ScriptedRequest(text, self._max_tokens(None), None if turn else tokens)

    def _random_batch(self, index: int) -> Iterator[ScriptedRequest]:
        """Servers count a query once, or once for each document, so a `rerank` has no length to expect."""
        keys = [(self.key, index, "text", number) for number in range(1 + self._workload.further_texts)]
        texts, lengths = zip(*(self._random_text(key, self._context(index)) for key in keys), strict=True)
        fields = {"documents": list(texts[1:])}
        if self._workload.api == "rerank":
            yield ScriptedRequest(
                random_prompt(self._tokenizer(), QUERY_TOKENS, keys[0], self._special), 0, None, fields
            )
        else:
            yield ScriptedRequest(texts[0], 0, sum(lengths), fields)

    def _random_text(self, key: object, context: list[tuple[int, object]]) -> tuple[str, int]:
        tokens = self._input_tokens()
        if not context:
            return random_prompt(self._tokenizer(), tokens, key, self._special), tokens
        blocks = [*context, (tokens, key)]
        return random_blocks(self._tokenizer(), blocks, self._special), sum(length for length, _ in blocks)

    def _completed(self, turns: Conversation, index: int) -> Conversation:
        """With its images, its tools' results, its pauses, and its place in a mix."""
        workload = self._workload
        if images := workload.images:
            names = (seeded_name((self.key, index, number)) for number in range(images.count))
            turns[0] = replace(turns[0], prompt=with_images(turns[0].prompt, names), prompt_tokens=None)
        if workload.extra_body.get("tools") or "tools" in (turns[0].fields or ()):
            turns[1:] = [replace(one, tool_result=self._tool_result(index, at)) for at, one in enumerate(turns[1:])]
        if not (workload.turns or self._part):
            return turns
        turns[1:] = [self._with_pauses(one, index, at) for at, one in enumerate(turns[1:])]
        return [replace(one, part=self._part, turn=at if workload.turns else None) for at, one in enumerate(turns, 1)]

    def _with_pauses(self, request: ScriptedRequest, index: int, turn: int) -> ScriptedRequest:
        return replace(
            request,
            think_s=draw_seconds(self._workload.think_s, self._unsalted, "think", index, turn),
            tool_delay_s=draw_seconds(self._workload.tool_delay_s, self._unsalted, "tool delay", index, turn),
        )

    def _tool_result(self, index: int, turn: int) -> str:
        tokens = draw_count(self._workload.tool_result_tokens, self._unsalted, "tool result", index, turn)
        return random_blocks(self._tokenizer(), [(tokens, (self.key, "tool", index, turn))], False) if tokens else "ok"

    def _limit(self, turn: Turn) -> int:
        return (turn.fields or {}).get("max_tokens") or self._max_tokens(turn.reply)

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


def round_key(seed: int, step: Step) -> tuple[object, ...]:
    """What all of a round's random choices follow from."""
    return seed, step.cell.of("").key, step.number


def _after(context: str, prompt: Prompt) -> Prompt:
    if isinstance(prompt, str):
        return f"{context}\n\n{prompt}"
    content = prompt[0].get("content")
    if isinstance(content, str):
        return [prompt[0] | {"content": f"{context}\n\n{content}"}, *prompt[1:]]
    return [{"role": "system", "content": context}, *prompt]
