"""What a round's replies said of themselves: their model, their prompt's length, and whether they looped."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from benchproof.metrics.latency import streamed_tokens
from benchproof.record.types import Request

LOOPING = 2 / 3  # a reply's `repetition` from which it is a loop. Prose is under a half
# A word is at least one token to any usual tokenizer. A prompt that was counted at under the first of these shares of
# its words was cut, whatever the tokenizer. Under the second, it was cut if the same model elsewhere counts it in full.
_SURELY_CUT, _PERHAPS_CUT = 0.8, 0.97
_SLACK_TOKENS = 1
_LONGEST_KEPT = 32


class Naming(NamedTuple):
    asked: str | None
    replica: int
    given: str


class Streamed(NamedTuple):
    """Totals over the replies that are plain text."""

    tokens: int = 0
    events: int = 0
    chars: int = 0

    @classmethod
    def of(cls, request: Request) -> "Streamed":
        hides_reasoning = request.summary_events or request.has_uncounted_reasoning
        if request.tool_calls or hides_reasoning or request.tokens_from != "usage":
            return cls()
        chars = request.text_chars or sum(request.chars)
        return cls(streamed_tokens(request), request.events or 0, chars) if chars else cls()

    @classmethod
    def total(cls, parts: Iterable["Streamed"]) -> "Streamed":
        return cls(*map(sum, zip(*parts, strict=True)))


class Replies(Struct, frozen=True, kw_only=True):
    """Counts of valid replies. Imports and the runs of earlier releases have none."""

    namings: list[tuple[Naming, int]] = []
    sized: int = 0  # those whose prompt has both a count of words and the server's count of tokens
    cut: int = 0
    perhaps_cut: int = 0
    worst_cut: tuple[int, int] | None = None  # the words and the tokens of the prompt that lost most
    longest_prompts: list[int] = []  # the server's largest counts for first turns, the largest first
    shortest_prompt: int = 0  # likewise, its smallest
    prompt_words: int = 0  # in all first turns
    streamed: Streamed = Streamed()
    judged: int = 0  # those that were long enough to show a loop
    looping: int = 0
    disputed: int = 0  # those whose usage the stream contradicted

    @classmethod
    def of(cls, valid: Sequence[Request]) -> "Replies":
        namings = Counter((request.asked_model, request.replica, request.model) for request in valid)
        sized = [request for request in valid if request.prompt_words and request.prompt_tokens]
        short = [request for request in sized if _is_counted_under(request, _PERHAPS_CUT)]
        cut = [(r.prompt_words or 0, r.prompt_tokens or 0) for r in short if _is_counted_under(r, _SURELY_CUT)]
        first_turns = [request for request in sized if (request.turn or 1) == 1]
        lengths = sorted((request.prompt_tokens or 0 for request in first_turns), reverse=True)
        repetitions = [request.repetition for request in valid if request.repetition is not None]
        return cls(
            namings=[(Naming(asked, replica, given), n) for (asked, replica, given), n in namings.items() if given],
            sized=len(sized),
            cut=len(cut),
            perhaps_cut=len(short),
            worst_cut=max(cut, key=_lost, default=None),
            longest_prompts=lengths[:_LONGEST_KEPT],
            shortest_prompt=min(lengths, default=0),
            prompt_words=sum(request.prompt_words or 0 for request in first_turns),
            streamed=Streamed.total(map(Streamed.of, valid)),
            judged=len(repetitions),
            looping=sum(repetition >= LOOPING for repetition in repetitions),
            disputed=sum(request.disputed_tokens is not None for request in valid),
        )

    @classmethod
    def pooled(cls, rounds: Sequence["Replies"]) -> "Replies":
        namings = Counter[Naming]()
        for replies in rounds:
            namings.update(dict(replies.namings))
        longest = (tokens for replies in rounds for tokens in replies.longest_prompts)
        return cls(
            namings=namings.most_common(),
            sized=sum(replies.sized for replies in rounds),
            cut=sum(replies.cut for replies in rounds),
            perhaps_cut=sum(replies.perhaps_cut for replies in rounds),
            worst_cut=max((replies.worst_cut for replies in rounds if replies.worst_cut), key=_lost, default=None),
            longest_prompts=sorted(longest, reverse=True)[:_LONGEST_KEPT],
            shortest_prompt=min((replies.shortest_prompt for replies in rounds if replies.sized), default=0),
            prompt_words=sum(replies.prompt_words for replies in rounds),
            streamed=Streamed.total(replies.streamed for replies in rounds),
            judged=sum(replies.judged for replies in rounds),
            looping=sum(replies.looping for replies in rounds),
            disputed=sum(replies.disputed for replies in rounds),
        )


def _is_counted_under(request: Request, share: float) -> bool:
    """Some servers leave cached tokens out of their count. So those are added, in case."""
    tokens, cached, least = request.prompt_tokens or 0, request.cached_tokens or 0, request.prompt_words or 0
    return tokens + cached + _SLACK_TOKENS < share * least


def _lost(words_and_tokens: tuple[int, int]) -> int:
    words, tokens = words_and_tokens
    return words - tokens
