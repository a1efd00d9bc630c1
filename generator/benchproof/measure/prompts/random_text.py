"""Random words that make an exact number of tokens. It is text, since not every engine takes token ids."""

from collections.abc import Iterable

from benchproof.errors import InputError
from benchproof.measure.prompts.seeded_random import random_integers
from benchproof.measure.prompts.tokenizer import Tokenizer

_OPENING_TOKENS = 16


def random_prompt(tokenizer: Tokenizer, tokens: int, key: object, special: bool) -> str:
    for attempt in range(20 if tokenizer.words else 0):
        words = _words(tokenizer, tokens, (key, attempt))
        # The first word, with no space before it, may be several tokens; and the tokenizer may add BOS.
        excess = tokenizer.count(words[0], special) - 1
        text = " ".join(words[: tokens - excess])
        if text and tokenizer.count(text, special) == tokens:
            return text
    raise InputError(f"This tokenizer gives no random prompt of exactly {tokens} tokens. Use a `dataset`.")


def random_blocks(tokenizer: Tokenizer, blocks: Iterable[tuple[int, object]], special: bool) -> str:
    """A text of blocks, each a length and a key. Texts whose first blocks are the same start alike."""
    parts: list[str] = []
    for tokens, key in blocks:
        if tokens and not parts:
            # Only the opening is tokenized, which keeps long texts quick: every later word adds one token.
            parts.append(random_prompt(tokenizer, min(tokens, _OPENING_TOKENS), key, special))
            tokens -= min(tokens, _OPENING_TOKENS)
        parts += _words(tokenizer, tokens, key)
    return " ".join(parts)


def _words(tokenizer: Tokenizer, count: int, key: object) -> list[str]:
    vocabulary = tokenizer.words
    return [vocabulary[index] for index in (random_integers(key, count) % len(vocabulary)).tolist()]
