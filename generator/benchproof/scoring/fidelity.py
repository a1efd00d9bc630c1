"""A variant's scores of the fidelity text as a run stores them, and how they are set against a reference's."""

import math
from dataclasses import dataclass
from statistics import fmean

import msgspec
import numpy as np
from msgspec import structs

from benchproof.distributions import t_margin
from benchproof.errors import IntegrityError
from benchproof.record.hashes import sha256
from benchproof.record.layout import slug
from benchproof.record.reader import StoredRun, describe, unpack
from benchproof.record.types import Figure, Record
from benchproof.record.writer import compress
from benchproof.scoring.divergence import Top, divergence

FOLDER = "logprobs"
MAX_SCORES_MB = 512  # unpacked: enough for the most positions that a spec can ask for, scored twice


class Scores(Record, frozen=True, kw_only=True):
    variant: str
    text_sha256: str  # of the passages, and of the number of positions asked for
    unsupported: str | None = None
    tokens_sha256: str | None = None  # of the ids that the server made of them
    method: str | None = None
    positions: list[Top] = []
    passages: list[int] = []  # how many of the positions each one gave
    again: list[Top] = []  # the reference scores the text twice, which shows the noise


@dataclass(frozen=True)
class FidelityFigures:
    kl: float
    interval: tuple[float, float] | None
    unlisted: float
    agreeing: int
    positions: int

    def applied_to(self, figure: Figure) -> Figure:
        """The figure, which is `kl` or `top1_agreement`, with these numbers."""
        if figure.metric != "kl":
            return structs.replace(figure, value=self.agreeing / self.positions, samples=self.positions)
        return structs.replace(
            figure, value=self.kl, samples=self.positions, interval=self.interval, unlisted=self.unlisted
        )


def compare(scores: Scores, reference: Scores, itself: bool) -> FidelityFigures:
    """With `itself`, the reference's second scoring is set against its first."""
    own = scores.again if itself else scores.positions
    found = [divergence(p, q) for p, q in zip(reference.positions, own, strict=True)]
    kls, unlisted = [one.kl for one in found], fmean(one.missing_mass for one in found)
    return FidelityFigures(
        fmean(kls), _interval(kls, scores.passages), unlisted, sum(one.agrees for one in found), len(found)
    )


def _interval(values: list[float], passages: list[int]) -> tuple[float, float] | None:
    """Student's t over passages, as neighbouring positions go together. Under 3 passages, over quarters."""
    parts = np.split(values, np.cumsum(passages)[:-1]) if len(passages) >= 3 else np.array_split(values, 4)
    if not all(map(len, parts)):
        return None
    mean, count = fmean(values), len(parts)
    spread = math.fsum((part.sum() - mean * len(part)) ** 2 for part in parts) * count / (count - 1)
    half = t_margin(count - 1, 0.95) * math.sqrt(spread) / len(values)
    return max(0.0, mean - half), mean + half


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
