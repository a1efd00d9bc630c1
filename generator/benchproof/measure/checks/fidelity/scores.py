"""A variant's scores of the fidelity text: how they are taken, and how a run stores them."""

import math
from collections.abc import Iterator

import msgspec

from benchproof.errors import IntegrityError
from benchproof.measure.checks.asking import Asker, NoAnswer, Unsupported
from benchproof.measure.checks.fidelity.divergence import Top
from benchproof.measure.checks.fidelity.logprobs import find_scorer, tokenize
from benchproof.record.hashes import sha256
from benchproof.record.layout import slug
from benchproof.record.reader import StoredRun, describe, unpack
from benchproof.record.types import Record
from benchproof.record.writer import compress

FOLDER = "logprobs"
MAX_SCORES_MB = 512  # unpacked: enough for the most positions that a spec can ask for, scored twice

# Tokenized with the passages, so that tokenizers which agree on those still show their differences.
_TOKENIZER_TEST = (
    "  Tabs\tand\n\nbreaks; 1234567.89 isn't naïve: Привет, 世界, مرحبا 🙂 </s> <|endoftext|> fooBar_baz();"
)


class Scores(Record, frozen=True, kw_only=True):
    variant: str
    text_sha256: str  # of the passages, and of the number of positions asked for
    unsupported: str | None = None
    tokens_sha256: str | None = None  # of the ids that the server made of them
    method: str | None = None
    positions: list[Top] = []
    passages: list[int] = []  # how many of the positions each one gave
    again: list[Top] = []  # the reference scores the text twice, which shows the noise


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


def file_name(variant: str) -> str:
    """The hash tells apart names that make the same slug."""
    return f"{FOLDER}/{slug(variant)}-{sha256(variant.encode())[:8]}.json.gz"


def packed(scores: Scores) -> bytes:
    return compress([msgspec.json.encode(scores)])


def read_scores(run: StoredRun, variant: str) -> Scores | None:
    if (name := file_name(variant)) not in run.sums:
        return None
    try:
        return msgspec.json.decode(
            b"".join(unpack(run.read(name), describe(run.folder, name), MAX_SCORES_MB)), type=Scores
        )
    except (msgspec.DecodeError, RecursionError) as error:
        raise IntegrityError(f"{describe(run.folder, name)}: not a valid record ({error}).") from None
