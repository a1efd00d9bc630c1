"""A variant's scores of the fidelity text: how they are taken."""

import math
from collections.abc import Iterator

import msgspec

from benchproof.measure.checks.asking import Asker, NoAnswer, Unsupported
from benchproof.measure.checks.fidelity.logprobs import find_scorer, tokenize
from benchproof.record.hashes import sha256
from benchproof.scoring.divergence import Top
from benchproof.scoring.fidelity import Scores

# Tokenized with the passages, so that tokenizers which agree on those still show their differences.
_TOKENIZER_TEST = (
    "  Tabs\tand\n\nbreaks; 1234567.89 isn't naïve: Привет, 世界, مرحبا 🙂 </s> <|endoftext|> fooBar_baz();"
)


def text_hash(passages: list[str], positions: int) -> str:
    return sha256(msgspec.json.encode([passages, positions]))


def take_scores(asker: Asker, variant: str, passages: list[str], positions: int, twice: bool) -> Scores:
    """Raises Unsupported."""
    tokenized = [tokenize(asker, passage) for passage in passages]
    parts = list(_shares(tokenized, positions))
    if not parts:
        raise Unsupported("no passage has two tokens, so there is no position to score.")
    method, scorer = find_scorer(asker, parts[0])

    def score(first_turn: int) -> list[Top]:
        try:
            return [top for turn, part in enumerate(parts, first_turn) for top in scorer(part, turn)]
        except NoAnswer as error:
            raise Unsupported(f"a passage could not be scored: {error}") from None

    return Scores(
        variant=variant,
        text_sha256=text_hash(passages, positions),
        tokens_sha256=sha256(msgspec.json.encode([*tokenized, tokenize(asker, _TOKENIZER_TEST, special=False)])),
        method=method,
        positions=score(0),
        passages=[len(part) - 1 for part in parts],
        again=score(1) if twice else [],
    )


def _shares(tokenized: list[list[int]], positions: int) -> Iterator[list[int]]:
    """The start of each passage, with the positions shared out evenly. A passage's first token is not one."""
    for index, tokens in enumerate(tokenized):
        share = min(len(tokens) - 1, math.ceil(positions / (len(tokenized) - index)))
        positions -= share
        if share:
            yield tokens[: share + 1]
