"""A variant's scores of the fidelity text: how they are taken."""

import hashlib
import hmac
import math
from collections.abc import Iterator

import msgspec

from benchproof.measure.checks.asking import Asker, NoAnswer, Unsupported
from benchproof.measure.checks.fidelity.logprobs import find_scorer, tokenize
from benchproof.record.hashes import sha256
from benchproof.scoring.divergence import Top
from benchproof.scoring.fidelity import Scores

_HIDDEN_ID_BYTES = 5  # two of a position's tokens get one id at about one position in 100 million
# Tokenized with the passages, so that tokenizers which agree on those still show their differences.
_TOKENIZER_TEST = (
    "  Tabs\tand\n\nbreaks; 1234567.89 isn't naïve: Привет, 世界, مرحبا 🙂 </s> <|endoftext|> fooBar_baz();"
)


def text_hash(passages: list[str], positions: int, is_private: bool = False) -> str:
    """Equal for scores that can be compared. Those of a private text go by other token ids."""
    return sha256(msgspec.json.encode([passages, positions, "private"] if is_private else [passages, positions]))


def take_scores(
    asker: Asker, variant: str, passages: list[str], positions: int, twice: bool, is_private: bool = False
) -> Scores:
    """Raises Unsupported."""
    tokenized = [tokenize(asker, passage) for passage in passages]
    parts = list(_shares(tokenized, positions))
    if not parts:
        raise Unsupported("no passage has two tokens, so there is no position to score.")
    method, scorer = find_scorer(asker, parts[0])

    def score(first_turn: int) -> list[Top]:
        try:
            tops = [top for turn, part in enumerate(parts, first_turn) for top in scorer(part, turn)]
        except NoAnswer as error:
            raise Unsupported(f"a passage could not be scored: {error}") from None
        return _with_hidden_ids(tops, passages) if is_private else tops

    return Scores(
        variant=variant,
        text_sha256=text_hash(passages, positions, is_private),
        tokens_sha256=sha256(msgspec.json.encode([*tokenized, tokenize(asker, _TOKENIZER_TEST, special=False)])),
        method=method,
        positions=score(0),
        passages=[len(part) - 1 for part in parts],
        again=score(1) if twice else [],
    )


def _with_hidden_ids(tops: list[Top], passages: list[str]) -> list[Top]:
    """The likeliest tokens at each position would spell out most of the text, and KL needs only to match them up.

    So each id is replaced by its hash with the position, under a key that only those who have the text can make.
    """
    key = hashlib.sha256(b"token ids" + msgspec.json.encode(passages)).digest()

    def hidden(position: int, token: int) -> int:
        return int.from_bytes(hmac.digest(key, b"%d %d" % (position, token), "sha256")[:_HIDDEN_ID_BYTES])

    return [{hidden(position, token): top[token] for token in top} for position, top in enumerate(tops)]


def _shares(tokenized: list[list[int]], positions: int) -> Iterator[list[int]]:
    """The start of each passage, with the positions shared out evenly. A passage's first token is not one."""
    for index, tokens in enumerate(tokenized):
        share = min(len(tokens) - 1, math.ceil(positions / (len(tokenized) - index)))
        positions -= share
        if share:
            yield tokens[: share + 1]
